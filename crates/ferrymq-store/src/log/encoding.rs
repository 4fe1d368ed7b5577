//! The pieces that every file is made of: numbers, byte strings, checksums and the preamble.

use bytes::{Buf, BufMut};

use super::disk::File;
use crate::StoreError;

pub const FORMAT_VERSION: u32 = 1;
pub const CHECKSUM_LEN: usize = 4;
/// Magic, version and their checksum. Every format version starts its files this way.
pub const PREAMBLE_LEN: usize = 8 + 4 + CHECKSUM_LEN;

/// A random number for each segment. Checksums start from it, so that neither another file's
/// bytes nor a message body can pass as part of the segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Salt(pub u64);

impl Salt {
    /// For files that belong to no segment.
    pub const NONE: Self = Self(0);

    pub fn hasher(self) -> crc32fast::Hasher {
        crc32fast::Hasher::new_with_initial(self.0 as u32)
    }

    pub fn checksum(self, bytes: &[u8]) -> u32 {
        let mut hasher = self.hasher();
        hasher.update(bytes);
        hasher.finalize()
    }

    /// Appends the checksum of `out[start..]`.
    pub fn seal(self, out: &mut Vec<u8>, start: usize) {
        out.put_u32_le(self.checksum(&out[start..]));
    }

    /// The bytes before a trailing checksum, if it matches.
    pub fn unseal(self, sealed: &[u8]) -> Option<&[u8]> {
        let (bytes, checksum) = sealed.split_last_chunk()?;
        (self.checksum(bytes) == u32::from_le_bytes(*checksum)).then_some(bytes)
    }
}

/// A preamble, then whatever `write_body` appends, then the body's checksum.
pub fn wrap(magic: &[u8; 8], write_body: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut out = magic.to_vec();
    out.put_u32_le(FORMAT_VERSION);
    Salt::NONE.seal(&mut out, 0);
    write_body(&mut out);
    Salt::NONE.seal(&mut out, PREAMBLE_LEN);
    out
}

/// Checks the output of [`wrap`], found at the start of `file`, and decodes its body.
pub fn unwrap<T>(
    magic: &[u8; 8],
    file: &File,
    bytes: &[u8],
    read_body: impl FnOnce(&mut Decoder) -> Option<T>,
) -> Result<T, StoreError> {
    let version = (bytes.get(..PREAMBLE_LEN))
        .and_then(|preamble| Salt::NONE.unseal(preamble)?.strip_prefix(magic))
        .and_then(|version| Decoder(version).u32())
        .ok_or_else(|| file.damaged(0, "the preamble is not valid"))?;
    if version > FORMAT_VERSION {
        return Err(StoreError::NewerFormat {
            file: file.path().to_owned(),
            found: version,
            supported: FORMAT_VERSION,
        });
    }
    (Salt::NONE.unseal(&bytes[PREAMBLE_LEN..]))
        .and_then(|body| read_body(&mut Decoder(body)))
        .ok_or_else(|| file.damaged(PREAMBLE_LEN as u64, "the contents fail their check"))
}

/// Appends an unsigned LEB128 number.
pub fn put_number(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

pub fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    put_number(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

/// Appends a count and then each item.
pub fn put_list<T>(
    out: &mut Vec<u8>,
    items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
    mut put_item: impl FnMut(&mut Vec<u8>, T),
) {
    let items = items.into_iter();
    put_number(out, items.len() as u64);
    items.for_each(|item| put_item(out, item));
}

/// The bytes that are left to decode. Each method gives `None` if they do not fit.
pub struct Decoder<'a>(pub &'a [u8]);

impl<'a> Decoder<'a> {
    pub fn u8(&mut self) -> Option<u8> {
        self.0.try_get_u8().ok()
    }

    pub fn u32(&mut self) -> Option<u32> {
        self.0.try_get_u32_le().ok()
    }

    pub fn u64(&mut self) -> Option<u64> {
        self.0.try_get_u64_le().ok()
    }

    pub fn number<T: TryFrom<u64>>(&mut self) -> Option<T> {
        let mut number = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let byte = self.u8()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return number.try_into().ok();
            }
        }
        None
    }

    pub fn bytes(&mut self) -> Option<&'a [u8]> {
        let len: usize = self.number()?;
        self.0.split_off(..len)
    }

    pub fn list<T, C: FromIterator<T>>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Option<T>,
    ) -> Option<C> {
        (0..self.number::<usize>()?).map(|_| item(self)).collect()
    }
}

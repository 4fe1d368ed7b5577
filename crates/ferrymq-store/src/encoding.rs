//! The pieces that every file is made of: numbers, byte strings, checksums and the preamble.

use bytes::{Buf, BufMut, Bytes};

use crate::Attributes;

const HAS_EXPIRES_AT: u8 = 1;
const HAS_DELIVER_AT: u8 = 2;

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

pub fn preamble(magic: &[u8; 8], version: u32) -> Vec<u8> {
    let mut out = magic.to_vec();
    out.put_u32_le(version);
    Salt::NONE.seal(&mut out, 0);
    out
}

/// The version that `bytes` state, if they start with a valid preamble with this magic.
pub fn version_in(magic: &[u8; 8], bytes: &[u8]) -> Option<u32> {
    Decoder(Salt::NONE.unseal(bytes.get(..PREAMBLE_LEN)?)?.strip_prefix(magic)?).u32()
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

pub fn put_attributes(out: &mut Vec<u8>, attributes: &Attributes) {
    out.push(attributes.priority);
    let flag = |time: Option<u64>, flag| time.map_or(0, |_| flag);
    let (expires_at, deliver_at) = (attributes.expires_at, attributes.deliver_at);
    out.push(flag(expires_at, HAS_EXPIRES_AT) | flag(deliver_at, HAS_DELIVER_AT));
    for time in expires_at.into_iter().chain(deliver_at) {
        put_number(out, time);
    }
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

    pub fn owned_bytes(&mut self) -> Option<Bytes> {
        self.bytes().map(Bytes::copy_from_slice)
    }

    pub fn attributes(&mut self) -> Option<Attributes> {
        let (priority, flags) = (self.u8()?, self.u8()?);
        let mut time = |flag: u8| match flags & flag {
            0 => Some(None),
            _ => self.number().map(Some),
        };
        let (expires_at, deliver_at) = (time(HAS_EXPIRES_AT)?, time(HAS_DELIVER_AT)?);
        Some(Attributes { priority, expires_at, deliver_at })
    }

    pub fn list<T, C: FromIterator<T>>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Option<T>,
    ) -> Option<C> {
        (0..self.number::<usize>()?).map(|_| item(self)).collect()
    }
}

//! The format version, and the preamble and checksum around a small structure.

use super::disk::File;
use crate::StoreError;
use crate::encoding::{Decoder, PREAMBLE_LEN, Salt, preamble, version_in};

pub const FORMAT_VERSION: u32 = 1;

/// A preamble, then whatever `write_body` appends, then the body's checksum.
pub fn wrap(magic: &[u8; 8], write_body: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut out = preamble(magic, FORMAT_VERSION);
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
    check_preamble(magic, file, bytes)?;
    (Salt::NONE.unseal(&bytes[PREAMBLE_LEN..]))
        .and_then(|body| read_body(&mut Decoder(body)))
        .ok_or_else(|| file.damaged(PREAMBLE_LEN as u64, "the contents fail their check"))
}

/// Checks the first `bytes` of `file`.
pub fn check_preamble(magic: &[u8; 8], file: &File, bytes: &[u8]) -> Result<(), StoreError> {
    match version_in(magic, bytes) {
        None => Err(file.damaged(0, "the preamble is not valid")),
        Some(found) if found > FORMAT_VERSION => {
            let file = file.path().to_owned();
            Err(StoreError::NewerFormat { file, found, supported: FORMAT_VERSION })
        }
        Some(_) => Ok(()),
    }
}

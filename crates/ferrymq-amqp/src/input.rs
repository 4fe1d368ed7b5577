//! Received bytes that have not been handled yet.

use std::fmt;

use bytes::{Buf, Bytes, BytesMut};
use ferrymq_codec::frame::{FrameHeader, HEADER_SIZE};

use crate::error;
use crate::types::definitions::{ConnectionError, Error};

/// A quiet connection keeps a small buffer. A busy one grows it until a read holds about as much
/// as stays in a core's cache.
const MIN_READ: usize = 4 << 10;
const MAX_READ: usize = 256 << 10;

#[derive(Default)]
pub(crate) struct Input {
    bytes: BytesMut,
    read_size: usize,
}

/// The bytes are left out, since they may hold a password.
impl fmt::Debug for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} unread bytes", self.bytes.len())
    }
}

impl Input {
    pub fn unread(&self) -> &[u8] {
        &self.bytes
    }

    /// The buffer, with room for one read.
    pub fn buffer(&mut self) -> &mut BytesMut {
        let wanted = self.read_size.max(MIN_READ);
        if self.bytes.capacity() - self.bytes.len() < wanted / 2 {
            self.bytes.reserve(wanted);
        }
        &mut self.bytes
    }

    pub fn note_read(&mut self, count: usize) {
        self.read_size = self.read_size.max(count * 2).min(MAX_READ);
    }

    pub fn take_protocol_header(&mut self) -> Option<[u8; HEADER_SIZE]> {
        let header = *self.bytes.first_chunk()?;
        self.skip(HEADER_SIZE);
        Some(header)
    }

    /// The header of the next frame, once all of the frame is here.
    #[inline]
    pub fn peek_frame(&self, max_size: u32) -> Result<Option<FrameHeader>, Box<Error>> {
        let Some(bytes) = self.bytes.first_chunk() else { return Ok(None) };
        let problem = match FrameHeader::parse(bytes) {
            Ok(header) if header.size <= max_size as usize => {
                return Ok((header.size <= self.bytes.len()).then_some(header));
            }
            Ok(header) => {
                format!("a frame of {} bytes is over the limit of {max_size}", header.size)
            }
            Err(cause) => cause.to_string(),
        };
        Err(error(ConnectionError::FramingError, problem).into())
    }

    #[inline]
    pub fn skip(&mut self, count: usize) {
        self.bytes.advance(count);
    }

    #[inline]
    pub fn take(&mut self, count: usize) -> Bytes {
        self.bytes.split_to(count).freeze()
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
    }
}

//! Places within a payload, which let a message own its bytes and still point into them.

use ferrymq_codec::Encoded;

/// A range of a payload smaller than 4 GiB.
#[derive(Debug, Clone, Copy, Default)]
pub struct Span {
    start: u32,
    end: u32,
}

impl Span {
    /// Where `part`, a slice of `payload`, lies within it.
    #[inline]
    pub fn of(part: &[u8], payload: &[u8]) -> Self {
        let start = part.as_ptr().addr() - payload.as_ptr().addr();
        Self::between(start, start + part.len())
    }

    #[inline]
    pub fn between(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    #[inline]
    pub fn bytes(self, payload: &[u8]) -> &[u8] {
        &payload[self.start as usize..self.end as usize]
    }

    /// The text here, which was valid when the span was made.
    #[inline]
    pub fn text(self, payload: &[u8]) -> &str {
        str::from_utf8(self.bytes(payload)).unwrap_or_default()
    }

    /// The value of the section here, if there is one.
    #[inline]
    pub fn section(self, payload: &[u8]) -> Option<Encoded<'_>> {
        let (_, value) = Encoded::take(&mut self.bytes(payload)).ok()?.described().ok()?;
        Some(value)
    }
}

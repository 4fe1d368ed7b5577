//! Frames that wait to be written, with dispositions merged into ranges.

use std::fmt;

use ferrymq_codec::Encode;
use ferrymq_codec::frame::{self, Control, Layer};

use crate::types::definitions::Role;
use crate::types::messaging::{DeliveryState, Outcome};
use crate::types::performatives::Disposition;

/// No transfer starts above this. It is large enough to make a write's fixed cost negligible.
const HIGH_WATER: usize = 256 << 10;
/// Above this nothing more is read, since the peer asks for answers and takes none.
const HARD_LIMIT: usize = 16 << 20;

#[derive(Default)]
pub(crate) struct Output {
    bytes: Vec<u8>,
    written: usize,
    /// The last disposition, which may still grow.
    range: Option<(u16, Disposition)>,
}

/// The bytes are left out, since they may hold a password.
impl fmt::Debug for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} unwritten bytes", self.len())
    }
}

impl Output {
    pub fn unwritten(&mut self) -> &[u8] {
        self.finish_range();
        &self.bytes[self.written..]
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0 && self.range.is_none()
    }

    pub fn consume(&mut self, count: usize) {
        self.written += count;
        if self.written >= self.len() {
            self.bytes.drain(..self.written);
            self.written = 0;
        }
    }

    #[inline]
    pub fn is_congested(&self) -> bool {
        self.len() >= HIGH_WATER
    }

    pub fn is_overflowing(&self) -> bool {
        self.len() >= HARD_LIMIT
    }

    pub fn put_bytes(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    pub fn put_sasl(&mut self, body: &impl serde::Serialize) {
        frame::write(&mut self.bytes, Layer::Sasl, 0, |out| Control(body).encode(out));
    }

    /// Appends an AMQP frame and returns its size.
    #[inline]
    pub fn put_frame(&mut self, channel: u16, body: impl FnOnce(&mut Vec<u8>)) -> usize {
        self.finish_range();
        frame::write(&mut self.bytes, Layer::Amqp, channel, body)
    }

    /// Takes back the frame of `size` bytes that was appended last.
    pub fn retract(&mut self, size: usize) {
        self.bytes.truncate(self.bytes.len() - size);
    }

    #[inline]
    pub fn put_disposition(
        &mut self,
        channel: u16,
        role: Role,
        id: u32,
        settled: bool,
        state: &DeliveryState,
    ) {
        if let Some((range_channel, range)) = &mut self.range
            && *range_channel == channel
            && range.last.unwrap_or(range.first).wrapping_add(1) == id
            && (&range.role, range.settled) == (&role, settled)
            && range.state.as_ref().is_some_and(|known| can_merge(known, state))
        {
            range.last = Some(id);
            return;
        }
        self.finish_range();
        let state = Some(state.clone());
        let range = Disposition { role, first: id, last: None, settled, state, batchable: false };
        self.range = Some((channel, range));
    }

    #[inline]
    fn len(&self) -> usize {
        self.bytes.len() - self.written
    }

    #[inline]
    pub fn finish_range(&mut self) {
        if let Some((channel, range)) = &self.range {
            frame::write(&mut self.bytes, Layer::Amqp, *channel, |out| range.encode(out));
            self.range = None;
        }
    }
}

#[inline]
fn can_merge(a: &DeliveryState, b: &DeliveryState) -> bool {
    use DeliveryState::{Accepted, Released, TransactionalState};
    match (a, b) {
        (Accepted(_), Accepted(_)) | (Released(_), Released(_)) => true,
        (TransactionalState(a), TransactionalState(b)) => {
            a.txn_id == b.txn_id
                && [a, b].iter().all(|state| matches!(state.outcome, Some(Outcome::Accepted(_))))
        }
        _ => false,
    }
}

//! One message in one queue.

use std::sync::Arc;

use ferrymq_store::{Attempts, MessageId};

use super::pages::Item;
use crate::message::{HIGHEST_PRIORITY, Message};

/// Orders a queue: by priority, and then by the order in which messages became available.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Position(u64);

impl Position {
    /// One lane for each priority, the most urgent first.
    pub const LANES: usize = HIGHEST_PRIORITY as usize + 1;
    const SEQUENCE_BITS: u32 = 60;

    /// Sequences count from 1.
    pub fn new(priority: u8, sequence: u64) -> Self {
        Self(Self::lane_start(HIGHEST_PRIORITY.saturating_sub(priority).into()).0 | sequence)
    }

    pub fn lane_start(lane: usize) -> Self {
        Self((lane as u64) << Self::SEQUENCE_BITS)
    }

    pub fn lane(self) -> usize {
        (self.0 >> Self::SEQUENCE_BITS) as usize
    }

    pub fn sequence(self) -> u64 {
        self.0 & ((1 << Self::SEQUENCE_BITS) - 1)
    }

    pub fn offset(self, steps: i64) -> Self {
        Self(self.0.wrapping_add_signed(steps))
    }

    pub fn steps_from(self, other: Self) -> i64 {
        self.0.wrapping_sub(other.0).cast_signed()
    }
}

/// Where a message is on disk: its id, and in the lowest bit whether that is the spill's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Location(u64);

impl Location {
    pub fn stored(id: MessageId) -> Self {
        Self(id.0 << 1)
    }

    pub fn spilled(id: MessageId) -> Self {
        Self(id.0 << 1 | 1)
    }

    pub fn id(self) -> MessageId {
        MessageId(self.0 >> 1)
    }

    pub fn is_spilled(self) -> bool {
        self.0 & 1 == 1
    }

    pub fn offset(self, steps: i64) -> Self {
        Self(self.0.wrapping_add_signed(steps))
    }

    pub fn steps_from(self, other: Self) -> i64 {
        self.0.wrapping_sub(other.0).cast_signed()
    }
}

/// A message on its way into a queue.
#[derive(Debug, Clone)]
pub(crate) struct Arrival {
    pub message: Arc<Message>,
    pub location: Option<Location>,
    pub attempts: Attempts,
}

/// Whoever holds this holds the message: the queue, a consumer's connection or a transaction.
#[derive(Debug, Clone)]
pub(crate) struct Entry {
    pub message: Arc<Message>,
    pub position: Position,
    pub location: Option<Location>,
    pub attempts: Attempts,
    /// What counts against the queue's `max_bytes`; zero if it has none.
    pub size: u32,
    /// How often a consumer vanished while it had this message.
    pub losses: u8,
}

impl Entry {
    /// What can stand in for this entry, if the disk has its message.
    #[inline]
    pub(super) fn to_item(&self) -> Option<Item> {
        Some(Item {
            position: self.position,
            location: self.location.filter(|_| !self.message.is_altered)?,
            expires_at: self.message.attributes.expires_at,
            attempts: self.attempts,
            size: self.size,
            losses: self.losses,
        })
    }
}

//! One message in one queue.

use std::sync::Arc;

use ferrymq_store::{Attempts, MessageId};

use crate::message::{HIGHEST_PRIORITY, Message};

/// Orders a queue: by priority, and then by the order in which messages became available.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Position(u64);

impl Position {
    /// One lane for each priority, the most urgent first.
    pub const LANES: usize = HIGHEST_PRIORITY as usize + 1;
    const SEQUENCE_BITS: u32 = 60;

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

    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

/// A message on its way into a queue.
#[derive(Debug, Clone)]
pub(crate) struct Arrival {
    pub message: Arc<Message>,
    pub stored: Option<MessageId>,
    pub attempts: Attempts,
}

/// Whoever holds this holds the message: the queue, a consumer's connection or a transaction.
#[derive(Debug, Clone)]
pub(crate) struct Entry {
    pub message: Arc<Message>,
    pub position: Position,
    pub stored: Option<MessageId>,
    pub attempts: Attempts,
    /// The size that counts against the queue's limit.
    pub size: u32,
    /// How often a consumer vanished while it had this message.
    pub losses: u8,
}

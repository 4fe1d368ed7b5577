//! Ids, and what the store keeps about a message.

use bytes::Bytes;

/// A durable queue or durable subscription. The caller chooses the number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct QueueId(pub u64);

/// A stored message. The store assigns ids in commit order, from 1, and never reuses one.
/// They may jump ahead at a restart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MessageId(pub u64);

/// What decides when a message is delivered. The store keeps these and does not act on them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Attributes {
    /// Higher is more urgent.
    pub priority: u8,
    /// When the message expires, in milliseconds since the Unix epoch.
    pub expires_at: Option<u64>,
    /// The earliest delivery, in milliseconds since the Unix epoch.
    pub deliver_at: Option<u64>,
}

/// How often one queue has tried to deliver one message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Attempts {
    /// Deliveries so far.
    pub delivered: u32,
    /// Deliveries that failed.
    pub failed: u32,
}

/// A message as one queue holds it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredMessage {
    /// The same in every queue that the message was appended to.
    pub id: MessageId,
    /// The bytes that were appended.
    pub body: Bytes,
    /// The attributes that were appended.
    pub attributes: Attributes,
    /// The last value set for this queue, or zero.
    pub attempts: Attempts,
}

/// The size of a page. A page holds at least one message, if there is one, whatever the limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PageLimit {
    /// The most messages.
    pub messages: usize,
    /// The most bytes of bodies. A store may count some overhead with each.
    pub bytes: usize,
}

impl Default for PageLimit {
    /// 1,024 messages or 4 MiB.
    fn default() -> Self {
        Self { messages: 1024, bytes: 4 << 20 }
    }
}

/// How much of a [`PageLimit`] is used.
pub(crate) struct PageBudget {
    messages: usize,
    bytes: usize,
    limit: PageLimit,
}

impl PageBudget {
    pub fn new(limit: PageLimit) -> Self {
        Self { messages: 0, bytes: 0, limit }
    }

    pub fn has_room_for(&self, len: usize) -> bool {
        self.messages == 0
            || (self.messages < self.limit.messages && self.bytes + len <= self.limit.bytes)
    }

    /// Counts a message of `len` bytes, if there is room for it.
    pub fn admit(&mut self, len: usize) -> bool {
        let has_room = self.has_room_for(len);
        if has_room {
            self.messages += 1;
            self.bytes += len;
        }
        has_room
    }
}

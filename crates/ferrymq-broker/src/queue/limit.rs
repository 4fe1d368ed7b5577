//! A policy's limit on what one queue holds.

use parking_lot::Mutex;

use crate::WhenFull;
use crate::mailbox::{Signal, Waiters};
use crate::policy::Rules;

/// Counts a message from its arrival, before it is synced or committed, until it is gone for good.
#[derive(Debug)]
pub(crate) struct Limit {
    max_messages: u64,
    max_bytes: u64,
    when_full: WhenFull,
    usage: Mutex<Usage>,
}

/// What a producer's open transaction has sent.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Uncommitted {
    pub messages: u64,
    pub bytes: u64,
}

#[derive(Debug, Default)]
struct Usage {
    messages: u64,
    bytes: u64,
    waiters: Waiters,
    /// The queue has been deleted.
    is_lifted: bool,
}

impl Limit {
    pub fn of(rules: &Rules) -> Option<Self> {
        rules.max_messages.or(rules.max_bytes).map(|_| Self {
            max_messages: rules.max_messages.unwrap_or(u64::MAX),
            max_bytes: rules.max_bytes.unwrap_or(u64::MAX),
            when_full: rules.when_full,
            usage: Mutex::default(),
        })
    }

    /// Counts a producer's message, unless the policy is to reject it.
    pub fn try_reserve(&self, size: usize) -> bool {
        let mut usage = self.usage.lock();
        let fits =
            usage.messages < self.max_messages && usage.bytes + size as u64 <= self.max_bytes;
        let is_taken = fits || self.when_full != WhenFull::Reject;
        if is_taken {
            usage.add(self.counted(size));
        }
        is_taken
    }

    /// Counts a message that the broker already has, and so cannot refuse.
    pub fn reserve(&self, size: usize) {
        self.usage.lock().add(self.counted(size));
    }

    pub fn release(&self, size: usize) {
        let mut usage = self.usage.lock();
        usage.messages -= 1;
        usage.bytes -= u64::from(self.counted(size));
        usage.waiters.wake_all();
    }

    /// What a message of `size` bytes counts. Sizes cost memory, so they are kept only if needed.
    pub(super) fn counted(&self, size: usize) -> u32 {
        if self.max_bytes == u64::MAX { 0 } else { size as u32 }
    }

    pub(super) fn lift(&self) {
        let mut usage = self.usage.lock();
        usage.is_lifted = true;
        usage.waiters.wake_all();
    }

    /// How many more messages of `size` bytes a producer may send. If none, `signal` is sent later.
    ///
    /// What it has `uncommitted` does not count, or it would wait for room that only its own commit
    /// can make.
    pub fn room(&self, size: u64, uncommitted: Uncommitted, signal: &Signal) -> u64 {
        let mut usage = self.usage.lock();
        if self.when_full != WhenFull::Block || usage.is_lifted {
            return u64::MAX;
        }
        let by_size = self
            .max_bytes
            .saturating_sub(usage.bytes.saturating_sub(uncommitted.bytes))
            .div_ceil(size);
        let room = self
            .max_messages
            .saturating_sub(usage.messages.saturating_sub(uncommitted.messages))
            .min(by_size);
        if room == 0 {
            usage.waiters.add(signal);
        }
        room
    }

    /// Whether the policy calls for dropping one of `messages` that total `bytes`. Reservations
    /// do not count here, since they may yet be rolled back.
    pub(super) fn must_drop(&self, (messages, bytes): (usize, u64)) -> bool {
        self.when_full == WhenFull::DropOldest
            && messages > 1
            && (messages as u64 > self.max_messages || bytes > self.max_bytes)
    }
}

impl Usage {
    fn add(&mut self, size: u32) {
        self.messages += 1;
        self.bytes += u64::from(size);
    }
}

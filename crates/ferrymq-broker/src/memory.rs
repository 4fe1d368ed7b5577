//! The one account of the memory that messages take.
//!
//! Above the cache size memory is *tight*, and queues move messages to disk. At the limit,
//! producers wait.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::mailbox::{Signal, Waiters};

#[derive(Debug)]
pub(crate) struct Memory {
    limit: u64,
    cache: u64,
    used: AtomicU64,
    /// The part of `used` that lists messages on disk. Paging cannot free it.
    indexes: AtomicU64,
    waiters: Mutex<Waiters>,
    pressure: Notify,
}

/// Memory in use, until this is dropped.
#[derive(Debug)]
pub(crate) struct Charge {
    memory: Arc<Memory>,
    bytes: u64,
    is_index: bool,
}

impl Memory {
    /// Without a `cache`, there is no disk to page to.
    pub fn new(limit: u64, cache: Option<u64>) -> Arc<Self> {
        Arc::new(Self {
            limit,
            cache: cache.map_or(u64::MAX, |cache| cache.min(limit / 2)),
            used: AtomicU64::new(0),
            indexes: AtomicU64::new(0),
            waiters: Mutex::default(),
            pressure: Notify::new(),
        })
    }

    /// Never refuses: what has been sent on credit is taken.
    #[inline]
    pub fn charge(self: &Arc<Self>, bytes: usize) -> Charge {
        let mut charge = Charge { memory: self.clone(), bytes: 0, is_index: false };
        charge.set(bytes);
        charge
    }

    pub fn charge_index(self: &Arc<Self>) -> Charge {
        Charge { memory: self.clone(), bytes: 0, is_index: true }
    }

    #[inline]
    pub fn is_tight(&self) -> bool {
        self.used.load(Relaxed).saturating_sub(self.indexes.load(Relaxed)) > self.cache
    }

    /// Whether more than `margin` bytes beyond the limit are in use.
    pub fn is_overrun(&self, margin: u64) -> bool {
        self.used.load(Relaxed) > self.limit.saturating_add(margin)
    }

    /// Has [`pressure`](Self::pressure) complete, if memory is tight.
    #[inline]
    pub fn report_pressure(&self) {
        if self.is_tight() {
            self.pressure.notify_one();
        }
    }

    pub async fn pressure(&self) {
        self.pressure.notified().await;
    }

    /// The bytes that are free. If there are none, `signal` is sent when there are.
    pub fn free(&self, signal: &Signal) -> u64 {
        let free = || self.limit.saturating_sub(self.used.load(SeqCst));
        if let bytes @ 1.. = free() {
            return bytes;
        }
        self.waiters.lock().add(signal);
        // Again, since it may have been freed before the signal was in the list.
        free()
    }
}

impl Charge {
    #[inline]
    pub fn set(&mut self, bytes: usize) {
        let change = (bytes as u64).wrapping_sub(std::mem::replace(&mut self.bytes, bytes as u64));
        if change == 0 {
            return;
        }
        let Memory { limit, used, indexes, waiters, .. } = &*self.memory;
        if self.is_index {
            indexes.fetch_add(change, Relaxed);
        }
        let before = used.fetch_add(change, SeqCst);
        if before >= *limit && before.wrapping_add(change) < *limit {
            waiters.lock().wake_all();
        }
    }

    pub fn bytes(&self) -> usize {
        self.bytes as usize
    }

    pub fn memory(&self) -> &Arc<Memory> {
        &self.memory
    }
}

impl Drop for Charge {
    #[inline]
    fn drop(&mut self) {
        self.set(0);
    }
}

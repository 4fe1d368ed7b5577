//! The memory that all messages share.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use parking_lot::Mutex;

use crate::mailbox::{Signal, Waiters};

#[derive(Debug)]
pub(crate) struct Memory {
    limit: u64,
    used: AtomicU64,
    waiters: Mutex<Waiters>,
}

/// Memory in use, until this is dropped.
#[derive(Debug)]
pub(crate) struct Charge {
    memory: Arc<Memory>,
    bytes: u64,
}

impl Memory {
    pub fn new(limit: u64) -> Arc<Self> {
        Arc::new(Self { limit, used: AtomicU64::new(0), waiters: Mutex::default() })
    }

    /// Never refuses: what has been sent on credit is taken.
    pub fn charge(self: &Arc<Self>, bytes: usize) -> Charge {
        let bytes = bytes as u64;
        self.used.fetch_add(bytes, SeqCst);
        Charge { memory: self.clone(), bytes }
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

impl Drop for Charge {
    fn drop(&mut self) {
        let Memory { limit, used, waiters } = &*self.memory;
        let before = used.fetch_sub(self.bytes, SeqCst);
        if before >= *limit && before - self.bytes < *limit {
            waiters.lock().wake_all();
        }
    }
}

//! When the writer has something to do although no batch is waiting.

use std::time::Instant;

use super::tuning::Tuning;

pub struct Schedule {
    /// When what has been written must be synced and durably marked.
    pub settle_at: Option<Instant>,
    /// The removals from closed segments since the active one began.
    pub old_removals: u64,
    /// The largest message in a closed segment: no such removal frees more.
    largest_old: u64,
    /// Whether the last segment filled up, so that a spare is being kept.
    is_busy: bool,
    began_at: Instant,
    written_at: Instant,
    tuning: Tuning,
}

impl Schedule {
    /// For a segment that begins at `now`.
    pub fn new(now: Instant, largest_old: u64, is_busy: bool, tuning: Tuning) -> Self {
        Self {
            settle_at: None,
            old_removals: 0,
            largest_old,
            is_busy,
            began_at: now,
            written_at: now,
            tuning,
        }
    }

    pub fn note_write(&mut self, now: Instant) {
        self.written_at = now;
    }

    pub fn note_unsettled(&mut self, now: Instant) {
        self.settle_at.get_or_insert(now + self.tuning.settle_after);
    }

    /// When to close the active segment early, because only a checkpoint gives back space.
    pub fn reclaim_at(&self, active_len: u64) -> Option<Instant> {
        let Tuning { segment_bytes, reclaim_after, .. } = self.tuning;
        let freed = self.old_removals.saturating_mul(self.largest_old);
        if freed >= segment_bytes / 2 {
            // Draining a backlog frees much and writes little, so it cannot wait for a pause.
            Some(self.began_at + reclaim_after)
        } else if self.is_busy || freed + active_len >= segment_bytes / 8 {
            Some(self.written_at + reclaim_after)
        } else {
            None
        }
    }
}

//! The log's sizes and intervals. Tests shrink them to reach every path with little data.

use std::time::Duration;

#[derive(Clone, Copy)]
pub struct Tuning {
    /// A segment is closed at this size, which bounds what a restart reads.
    pub segment_bytes: u64,
    /// It is also closed at this many messages, which bounds its index in memory.
    pub segment_messages: usize,
    /// No batch joins a frame of this size, which bounds the memory that replay needs.
    pub frame_bytes: usize,
    /// Larger frames are written in pieces, which stay in the processor's cache.
    pub buffer_bytes: usize,
    /// The zeros written ahead of small frames.
    pub padding_bytes: usize,
    /// The longest that a written frame waits to be synced and durably marked.
    pub settle_after: Duration,
    /// A segment is closed to give back space only at this age, or after this long a pause.
    pub reclaim_after: Duration,
    /// Nothing will be recovered, so there is no marker and no checkpoint.
    pub is_disposable: bool,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            segment_bytes: 64 << 20,
            segment_messages: 1 << 18,
            frame_bytes: 4 << 20,
            buffer_bytes: 256 << 10,
            padding_bytes: 256 << 10,
            settle_after: Duration::from_millis(200),
            reclaim_after: Duration::from_secs(5),
            is_disposable: false,
        }
    }
}

//! What the tools tell their caller: progress, and the findings of a check.

use std::ops::{Range, RangeInclusive};
use std::path::PathBuf;

use bytes::Bytes;

use crate::backup::Totals;
use crate::{QueueId, StoreError};

/// How far a long task is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// The work so far, in the task's unit.
    pub done: u64,
    /// All of its work.
    pub total: u64,
}

/// The result of [`LogStore::check`](crate::LogStore::check).
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// What can be read.
    pub readable: Totals,
    /// Each damaged place, as a [`StoreError::Damaged`], or a [`StoreError::Io`] for a failed read.
    /// The folder is sound if there is none.
    pub damage: Vec<StoreError>,
    /// What the damage has made unreadable.
    pub losses: Vec<Loss>,
    /// Files and offsets of writes that are not complete: a crash interrupted them, or a broker is
    /// at work. The store repairs them when it is opened.
    pub unfinished: Vec<(PathBuf, u64)>,
}

/// Something that cannot be salvaged.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Loss {
    /// Messages that a queue is known to hold.
    Messages {
        /// The queue.
        queue: QueueId,
        /// Its definition, or `None` if that is what is lost.
        definition: Option<Bytes>,
        /// The ids, as ascending runs.
        ids: Vec<RangeInclusive<u64>>,
    },
    /// Whole batches, whose contents are not known. Messages that they added are lost, and those
    /// that they removed are back.
    Batches {
        /// The segment.
        file: PathBuf,
        /// Where they were. The range ends at `u64::MAX` if the rest of the file is lost.
        bytes: Range<u64>,
    },
}

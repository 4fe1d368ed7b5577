//! Choosing sparse segments, and copying their survivors into one new segment.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::appender::Appender;
use super::header::{SegmentHeader, SegmentName};
use super::segment::{OpenSegment, Segment};
use super::state::Shared;
use super::tuning::Tuning;
use crate::batch::Operation;
use crate::id_set::IdSet;
use crate::{MessageId, StoreError};

/// Nothing is copied for space until this many segments' worth is dead. A queue that is drained
/// in order stays below it, and frees whole segments without any copying.
const TOLERATED_DEAD_SEGMENTS: u64 = 2;
/// This many small neighbours are merged even if little in them is dead.
const SMALL_NEIGHBOURS: usize = 8;
/// A copied message takes about this much more, at most: its operation, index entry and outline.
const OVERHEAD_BYTES: u64 = 64;

/// How much of one or more segments is still needed.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub messages: u64,
    pub live_bytes: u64,
    pub dead_bytes: u64,
}

impl Usage {
    pub fn of(segment: &Segment, messages: u64, live_bytes: u64) -> Self {
        Self { messages, live_bytes, dead_bytes: segment.len - live_bytes }
    }

    /// Whether a segment may become part of a merge.
    pub fn is_candidate(self, tuning: &Tuning) -> bool {
        self.is_sparse() || self.fits(tuning, 2)
    }

    fn plus(self, other: Self) -> Self {
        Self {
            messages: self.messages + other.messages,
            live_bytes: self.live_bytes + other.live_bytes,
            dead_bytes: self.dead_bytes + other.dead_bytes,
        }
    }

    fn is_sparse(self) -> bool {
        self.dead_bytes >= self.live_bytes
    }

    /// Whether the survivors fit in one `divisor`th of a segment.
    fn fits(self, tuning: &Tuning, divisor: u64) -> bool {
        self.live_bytes <= tuning.segment_bytes / divisor
            && self.messages <= tuning.segment_messages as u64 / divisor
    }
}

/// The runs of neighbours that are worth merging. Only neighbours merge, which keeps id order.
pub fn plan(segments: &[Usage], tuning: &Tuning, is_short_of_space: bool) -> Vec<Range<usize>> {
    // Small merges need little room, and make room for the next.
    let divisor = if is_short_of_space { 2 } else { 1 };
    let mut runs: Vec<(Range<usize>, Usage)> = Vec::new();
    for (position, &usage) in segments.iter().enumerate() {
        if !usage.is_candidate(tuning) {
            continue;
        }
        match runs.last_mut() {
            Some((run, total))
                if run.end == position && total.plus(usage).fits(tuning, divisor) =>
            {
                run.end += 1;
                *total = total.plus(usage);
            }
            _ => runs.push((position..position + 1, usage)),
        }
    }
    let dead_bytes: u64 = segments.iter().map(|usage| usage.dead_bytes).sum();
    let needs_space = match is_short_of_space {
        true => dead_bytes > tuning.segment_bytes / 8,
        false => dead_bytes > TOLERATED_DEAD_SEGMENTS * tuning.segment_bytes,
    };
    runs.into_iter()
        .filter(|(run, total)| run.len() >= SMALL_NEIGHBOURS || (needs_space && total.is_sparse()))
        .map(|(run, _)| run)
        .collect()
}

/// Whether `free_bytes` hold the copy of `run` and its index, with a segment left for the writer.
pub fn has_room(run: &[Usage], free_bytes: u64, tuning: &Tuning) -> bool {
    let needed = run.iter().map(|usage| usage.live_bytes + usage.messages * OVERHEAD_BYTES);
    needed.sum::<u64>() + tuning.segment_bytes <= free_bytes
}

/// Writes and syncs a segment with the `live` messages of `run`, under the same ids.
pub fn merge(
    shared: &Shared,
    run: &[Arc<Segment>],
    live: &IdSet,
) -> Result<Option<Segment>, StoreError> {
    let name = SegmentName { generation: run[0].name.generation + 1, ..run[0].name };
    let header = SegmentHeader::new(name, 1, MessageId(*run[0].ids.start()));
    let tuning = Tuning { padding_bytes: 0, ..shared.tuning };
    let mut appender = Appender::create(&shared.folder, header, tuning)?;
    let mut merged = OpenSegment::new(header);
    for segment in run {
        let entries = segment.locate(&shared.folder, live.within(segment.ids.clone()))?;
        segment.read(&shared.folder, &entries, |message| {
            // The checkpoint says which queues hold the message.
            let append = Operation::Append(message.body, message.attributes, SmallVec::new());
            appender.push(&append, message.id, &mut merged.listing)?;
            if appender.payload_len() >= tuning.frame_bytes {
                appender.end_frame()?;
                // A small sync holds up the writer's own syncs less than one large one.
                appender.sync()?;
            }
            Ok(())
        })?;
    }
    appender.end_frame()?;
    appender.sync()?;
    Ok(merged.close(appender.len))
}

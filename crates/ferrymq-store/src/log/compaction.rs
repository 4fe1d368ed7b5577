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

/// How much of one or more segments is still needed.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub messages: u64,
    pub live_bytes: u64,
    pub dead_bytes: u64,
}

impl Usage {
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
pub fn plan(segments: &[Usage], tuning: &Tuning) -> Vec<Range<usize>> {
    let mut runs: Vec<(Range<usize>, Usage)> = Vec::new();
    for (position, &usage) in segments.iter().enumerate() {
        if !usage.is_sparse() && !usage.fits(tuning, 2) {
            continue;
        }
        match runs.last_mut() {
            Some((run, total)) if run.end == position && total.plus(usage).fits(tuning, 1) => {
                run.end += 1;
                *total = total.plus(usage);
            }
            _ => runs.push((position..position + 1, usage)),
        }
    }
    let dead_bytes: u64 = segments.iter().map(|usage| usage.dead_bytes).sum();
    let needs_space = dead_bytes > TOLERATED_DEAD_SEGMENTS * tuning.segment_bytes;
    runs.into_iter()
        .filter(|(run, total)| run.len() >= SMALL_NEIGHBOURS || (needs_space && total.is_sparse()))
        .map(|(run, _)| run)
        .collect()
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

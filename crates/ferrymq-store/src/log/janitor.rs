//! The background thread: it seals segments, writes checkpoints and gives back space.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::checkpoint::{self, Snapshot};
use super::compaction::{self, Usage};
use super::disk::Access;
use super::header::SegmentName;
use super::index::SparseIndex;
use super::segment::{Index, Segment};
use super::state::Shared;
use crate::StoreError;
use crate::id_set::IdSet;

/// With less than this many segments' worth of free space, nothing dead is kept.
const AMPLE_SEGMENTS: u64 = 16;

/// What the writer hands over whenever it begins a segment.
pub struct Chore {
    pub snapshot: Snapshot,
    /// Whether the last segment filled up, which makes a spare file worth its space.
    pub is_busy: bool,
}

pub struct Janitor {
    shared: Arc<Shared>,
    /// As last measured. It holds for as long as the number of live messages stays the same.
    usage: HashMap<SegmentName, Usage>,
}

impl Janitor {
    pub fn new(shared: Arc<Shared>) -> Self {
        Self { shared, usage: HashMap::new() }
    }

    /// Runs until the store is closed or has failed.
    pub fn run(mut self) -> Result<(), StoreError> {
        while let Some(chore) = self.shared.mailbox.take_chore() {
            self.tidy(&chore)?;
        }
        Ok(())
    }

    /// Brings the segments before the snapshot into line with it. What is dead in a snapshot stays
    /// dead, so the writer can go on meanwhile.
    pub fn tidy(&mut self, chore: &Chore) -> Result<(), StoreError> {
        let snapshot = &chore.snapshot;
        let live = snapshot.contents.live_messages();
        let mut segments = Vec::new();
        let closed = self.shared.state.lock().closed.clone();
        for segment in closed {
            if segment.name.number < snapshot.next_segment
                && live.count_within(segment.ids.clone()) > 0
            {
                segments.push(self.seal(segment, &live, snapshot)?);
            }
        }
        let Shared { folder, tuning, spare, .. } = &*self.shared.clone();
        let is_short_of_space = folder.free_bytes()? < AMPLE_SEGMENTS * tuning.segment_bytes;
        let wants_spare = chore.is_busy && !is_short_of_space;
        if !wants_spare {
            spare.discard(folder)?;
        }
        self.publish(snapshot, &segments, wants_spare)?;

        let usage = self.measure(&segments, &live)?;
        // From the back, so that a merge does not move the runs that are still to do.
        for run in compaction::plan(&usage, tuning, is_short_of_space).into_iter().rev() {
            if !compaction::has_room(&usage[run.clone()], folder.free_bytes()?, tuning) {
                continue;
            }
            let merged = compaction::merge(&self.shared, &segments[run.clone()], &live)?;
            let sealed = merged.map(|merged| self.seal(Arc::new(merged), &live, snapshot));
            segments.splice(run, sealed.transpose()?);
            self.publish(snapshot, &segments, wants_spare)?;
            if self.shared.mailbox.calls_janitor() {
                break;
            }
        }
        Ok(())
    }

    /// Moves the index of the segment's live messages to disk, unless it is there already.
    fn seal(
        &self,
        segment: Arc<Segment>,
        live: &IdSet,
        snapshot: &Snapshot,
    ) -> Result<Arc<Segment>, StoreError> {
        let Index::Memory(listing) = &segment.index else {
            return Ok(segment);
        };
        // A file that was reused, or padded, may be much longer than its frames.
        self.shared.folder.open(&segment.name.log(), Access::Write)?.truncate(segment.len)?;
        let folder = &self.shared.folder;
        let index = SparseIndex::write(folder, &segment, listing, live, &snapshot.contents)?;
        Ok(Arc::new(Segment { ids: segment.ids.clone(), index: Index::Sealed(index), ..*segment }))
    }

    /// Makes `segments` the only ones before the snapshot: on disk, then for readers. Only then
    /// are the others deleted.
    fn publish(
        &self,
        snapshot: &Snapshot,
        segments: &[Arc<Segment>],
        wants_spare: bool,
    ) -> Result<(), StoreError> {
        let folder = &self.shared.folder;
        let is_covered = |name: SegmentName| name.number < snapshot.next_segment;
        let kept: HashSet<_> = segments.iter().map(|segment| segment.name).collect();
        let is_unused = |name| is_covered(name) && !kept.contains(&name);
        let mut unused = folder.list()?;
        unused.retain(|file| SegmentName::of_file(file).is_some_and(is_unused));
        if !self.shared.tuning.is_disposable {
            // New index files must be durable before a checkpoint names them.
            folder.sync()?;
            checkpoint::write(folder, checkpoint::FILE, snapshot, segments)?;
            if !unused.is_empty() {
                checkpoint::write(folder, checkpoint::COPY, snapshot, segments)?;
            }
        }

        let mut state = self.shared.state.lock();
        let covered = state.closed.partition_point(|closed| is_covered(closed.name));
        state.closed.splice(..covered, segments.iter().cloned());
        drop(state);
        drop(self.shared.readable.write());

        // A view that begins after this question reads the new checkpoint.
        let may_reuse = wants_spare && !folder.0.is_viewed();
        for file in unused {
            if may_reuse && file.ends_with(".log") {
                self.shared.spare.keep_or_remove(folder, &file, &self.shared.tuning)?;
            } else {
                folder.remove(&file)?;
            }
        }
        Ok(())
    }

    fn measure(
        &mut self,
        segments: &[Arc<Segment>],
        live: &IdSet,
    ) -> Result<Vec<Usage>, StoreError> {
        let measure = |segment: &Arc<Segment>| {
            let messages = live.count_within(segment.ids.clone());
            let known = self.usage.get(&segment.name);
            if let Some(known) = known.filter(|known| known.messages == messages) {
                return Ok(*known);
            }
            // Mostly the summary is enough to show that the segment stays as it is.
            if let Index::Sealed(index) = &segment.index {
                let removed = index.entries as u64 - messages;
                let least = index.listed_bytes.saturating_sub(removed * u64::from(segment.largest));
                let usage = Usage::of(segment, messages, least);
                if removed == 0 || !usage.is_candidate(&self.shared.tuning) {
                    return Ok(usage);
                }
            }
            let entries = segment.locate(&self.shared.folder, live.within(segment.ids.clone()))?;
            let live_bytes = entries.iter().map(|entry| u64::from(entry.len)).sum();
            Ok(Usage::of(segment, messages, live_bytes))
        };
        let usage = segments.iter().map(measure).collect::<Result<Vec<_>, _>>()?;
        let names = segments.iter().map(|segment| segment.name);
        self.usage = names.zip(usage.iter().copied()).collect();
        Ok(usage)
    }
}

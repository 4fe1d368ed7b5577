//! Reading every byte of a folder, going on past damage, to find what is left of the store.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use bytes::Bytes;

use super::checkpoint::{self, Snapshot};
use super::contents::Contents;
use super::disk::{Access, Folder};
use super::header::{FrameHeader, SegmentHeader, SegmentName};
use super::index::SparseIndex;
use super::listing::Listing;
use super::marker::{self, Mark};
use super::recovery::{self, Recovered};
use super::replay::Replayed;
use super::segment::{Index, Segment};
use crate::backup::Totals;
use crate::id_set::IdSet;
use crate::{Loss, MessageId, Progress, QueueId, Report, StoreError};

/// Returns the findings, and what can still be read. Progress counts segments.
pub fn examine(
    folder: &Folder,
    progress: &mut dyn FnMut(Progress),
) -> Result<(Report, Recovered), StoreError> {
    let files = folder.list()?;
    let mut examination = Examination { folder, report: Report::default() };
    let mark = examination.mark()?;
    let (Snapshot { next_segment, mut contents }, sealed) = examination.checkpoint(&files)?;
    let last = recovery::last_segment(&files, next_segment, mark);
    let total = sealed.len() as u64 + (last + 1).saturating_sub(next_segment);
    let mut steps = (1..).map(|done| Progress { done, total });

    let (live, mut lost) = (contents.live_messages(), IdSet::default());
    let mut segments = Vec::new();
    for segment in sealed {
        segments.push(examination.sealed(segment, &live, &mut lost)?);
        steps.next().map(&mut *progress);
    }
    for number in next_segment..=last {
        let mark = (number == last).then_some(mark);
        segments.extend(examination.unsealed(number, mark, &mut contents)?.map(Arc::new));
        steps.next().map(&mut *progress);
    }
    let mut report = examination.report;
    report.losses.extend(take_out(&mut contents, &lost));
    report.readable = Totals {
        queues: contents.queues.len() as u64,
        records: contents.records.len() as u64,
        messages: contents.live_messages().len(),
    };
    Ok((report, Recovered::finished(contents, segments)))
}

struct Examination<'a> {
    folder: &'a Folder,
    report: Report,
}

impl Examination<'_> {
    /// Notes damage, and passes on what makes it pointless to go on.
    fn note<T>(&mut self, result: Result<T, StoreError>) -> Result<Option<T>, StoreError> {
        match result {
            Ok(value) => Ok(Some(value)),
            Err(error @ (StoreError::Damaged { .. } | StoreError::Io { action: "read", .. })) => {
                self.report.damage.push(error);
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    fn mark(&mut self) -> Result<Mark, StoreError> {
        let Some((mark, torn_slot)) = self.note(Mark::read_slots(self.folder))? else {
            return Ok(Mark::default());
        };
        let path = self.folder.0.path().join(marker::FILE);
        self.report.unfinished.extend(torn_slot.map(|offset| (path, offset)));
        Ok(mark)
    }

    /// The checkpoint, or else its copy, or else the start of the log.
    fn checkpoint(
        &mut self,
        files: &[String],
    ) -> Result<(Snapshot, Vec<Arc<Segment>>), StoreError> {
        let mut copy = None;
        if files.iter().any(|file| file == checkpoint::COPY) {
            copy = self.note(checkpoint::read(self.folder, checkpoint::COPY))?;
        }
        let newest = self.note(checkpoint::read(self.folder, checkpoint::FILE))?;
        Ok(newest.or(copy).unwrap_or_else(|| (Snapshot::empty(), Vec::new())))
    }

    /// Returns the segment with an index that lists only what can be read.
    fn sealed(
        &mut self,
        segment: Arc<Segment>,
        live: &IdSet,
        lost: &mut IdSet,
    ) -> Result<Arc<Segment>, StoreError> {
        let known_damage = self.report.damage.len();
        if let Index::Sealed(index) = &segment.index {
            self.index(&segment, index)?;
        }
        let mut scanned = Listing::default();
        if let Some(mut log) = self.open(segment.name, Some(&segment))? {
            let is_early = |log: &Replayed, _: &[_]| log.len < segment.len;
            self.scan(&mut log, &mut Contents::default(), is_early)?;
            scanned = log.segment.listing;
        }
        if self.report.damage.len() == known_damage {
            return Ok(segment);
        }

        // A message in a bad frame may pass its own check, and the index says where it is.
        let mut listing = Listing::default();
        for id in live.within(segment.ids.clone()) {
            if scanned.contains(id) {
                listing.push(scanned.entry(id), &scanned.attributes(id));
            } else if self.list_by_index(&segment, id, &mut listing).is_err() {
                lost.push(id);
            }
        }
        Ok(Arc::new(Segment {
            ids: segment.ids.clone(),
            index: Index::Memory(listing),
            ..*segment
        }))
    }

    fn index(&mut self, segment: &Segment, index: &SparseIndex) -> Result<(), StoreError> {
        let Some(file) = self.note(self.folder.open(&segment.name.index(), Access::Read))? else {
            return Ok(());
        };
        if self.note(file.require_len(index.file_len()))?.is_some() {
            for number in 0..index.block_starts.len() {
                self.note(index.read_block(&file, segment.salt, number))?;
            }
            for section in index.outline.sections() {
                self.note(section.read(&file, segment.salt))?;
            }
        }
        Ok(())
    }

    fn list_by_index(
        &self,
        segment: &Segment,
        id: MessageId,
        listing: &mut Listing,
    ) -> Result<(), StoreError> {
        let entries = segment.locate(self.folder, [id].into_iter())?;
        segment.read(self.folder, &entries, |message| {
            listing.push(entries[0], &message.attributes);
            Ok(())
        })
    }

    /// Replays a segment after the checkpoint. Only the last one has a `mark`.
    fn unsealed(
        &mut self,
        number: u64,
        mark: Option<Mark>,
        contents: &mut Contents,
    ) -> Result<Option<Segment>, StoreError> {
        let name = SegmentName::original(number);
        let Some(mut log) = self.open(name, None)? else {
            self.lose_batches(name, Some(0..u64::MAX));
            contents.has_every_queue = true;
            return Ok(None);
        };
        let next = SegmentName::original(number + 1);
        let next = (self.folder.open(&next.log(), Access::Read))
            .and_then(|file| SegmentHeader::read(&file, next));
        let synced = match mark {
            Some(mark) => Some(mark.sequence),
            None => next.ok().map(|next| next.first_sequence - 1),
        };
        let is_early = |log: &Replayed, headers: &[_]| match synced {
            Some(synced) => log.stops_short(synced, headers),
            // The segment was closed, so all of it was synced.
            None => !log.is_at_end_mark() && !log.file.len().is_ok_and(|len| len == log.len),
        };
        let gaps = self.scan(&mut log, contents, is_early)?;
        let ends_in_gap = gaps.last().is_some_and(|gap| gap.end == u64::MAX);
        if mark.is_some() && !ends_in_gap && !log.is_at_end_mark() {
            self.report.unfinished.push((log.file.path().to_owned(), log.len));
        }
        self.lose_batches(name, gaps);
        Ok(log.segment.close(log.len))
    }

    fn lose_batches(&mut self, name: SegmentName, gaps: impl IntoIterator<Item = Range<u64>>) {
        let file = self.folder.0.path().join(name.log());
        let losses = gaps.into_iter().map(|bytes| Loss::Batches { file: file.clone(), bytes });
        self.report.losses.extend(losses);
    }

    /// Opens a segment. If its header is bad, the frames may still say how to read them.
    fn open(
        &mut self,
        name: SegmentName,
        sealed: Option<&Segment>,
    ) -> Result<Option<Replayed>, StoreError> {
        let Some(file) = self.note(self.folder.open(&name.log(), Access::Read))? else {
            return Ok(None);
        };
        let header = SegmentHeader::read(&file, name).and_then(|header| match sealed {
            Some(sealed) if sealed.salt != header.salt => {
                Err(file.damaged(0, "it belongs to another store"))
            }
            _ => Ok(header),
        });
        let header = self.note(header)?;
        let salt = sealed.map(|sealed| sealed.salt);
        let header = header.or_else(|| SegmentHeader::from_first_frame(&file, name, salt));
        Ok(header.map(|header| Replayed::new(file, header)))
    }

    /// Replays every valid frame for as long as the log `is_early` in stopping, given the frame
    /// headers in the rest of the file. Returns the gaps.
    fn scan(
        &mut self,
        log: &mut Replayed,
        contents: &mut Contents,
        is_early: impl Fn(&Replayed, &[(u64, FrameHeader)]) -> bool,
    ) -> Result<Vec<Range<u64>>, StoreError> {
        let mut gaps = Vec::new();
        let mut is_noted = self.note(log.advance(0, contents))?.is_none();
        let headers = self.note(log.later_headers())?.unwrap_or_default();
        while is_early(log, &headers) {
            // A running broker may have written the frame since.
            if !is_noted && self.note(log.advance(0, contents))? == Some(true) {
                continue;
            }
            if !is_noted {
                self.report.damage.push(log.lost_frame());
            }
            // What is lost may have defined queues, whose messages must not vanish unreported.
            contents.has_every_queue = true;
            let is_later = |(at, header): &&(u64, FrameHeader)| {
                *at > log.len && header.sequence > log.next_sequence
            };
            let later = headers.iter().find(is_later);
            gaps.push(log.len..later.map_or(u64::MAX, |(at, _)| *at));
            let Some((at, header)) = later else { break };
            (log.len, log.next_sequence) = (*at, header.sequence);
            is_noted = self.note(log.advance(0, contents))?.is_none();
        }
        Ok(gaps)
    }
}

/// Removes the `lost` messages, and the queues that have no definition.
fn take_out(contents: &mut Contents, lost: &IdSet) -> Vec<Loss> {
    let mut losses = Vec::new();
    contents.queues.retain(|id, queue| {
        if queue.is_implied {
            losses.extend(loss(*id, None, queue.messages.within(0..=u64::MAX)));
            return false;
        }
        let ids = lost.within(0..=u64::MAX).filter(|id| queue.messages.remove(*id));
        losses.extend(loss(*id, Some(queue.definition.clone()), ids));
        true
    });
    losses
}

fn loss(
    queue: QueueId,
    definition: Option<Bytes>,
    lost: impl Iterator<Item = MessageId>,
) -> Option<Loss> {
    let mut ids: Vec<RangeInclusive<u64>> = Vec::new();
    for MessageId(id) in lost {
        match ids.last_mut() {
            Some(run) if *run.end() + 1 == id => *run = *run.start()..=id,
            _ => ids.push(id..=id),
        }
    }
    (!ids.is_empty()).then_some(Loss::Messages { queue, definition, ids })
}

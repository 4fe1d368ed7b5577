//! The one thread that appends: write what is waiting, sync once, confirm.

use std::mem;
use std::sync::Arc;
use std::time::Instant;

use super::appender::Appender;
use super::checkpoint::Snapshot;
use super::disk::Folder;
use super::header::{SegmentHeader, SegmentName};
use super::janitor::Chore;
use super::listing::Listing;
use super::mailbox::{self, Job};
use super::marker::{Mark, Marker};
use super::recovery;
use super::schedule::Schedule;
use super::segment::OpenSegment;
use super::state::Shared;
use super::tuning::Tuning;
use crate::batch::Operation;
use crate::{MessageId, StoreError};

pub struct Writer {
    pub shared: Arc<Shared>,
    appender: Appender,
    /// A disposable store has none.
    marker: Option<Marker>,
    jobs: Vec<Job>,
    /// The messages in the open frame.
    listing: Listing,
    next_message: MessageId,
    schedule: Schedule,
}

impl Writer {
    /// Recovers the folder and starts a new segment in it.
    pub fn open(folder: Folder, tuning: Tuning) -> Result<Self, StoreError> {
        let recovered = recovery::recover(&folder)?;
        Self::begin(Shared::new(folder, tuning, recovered))
    }

    /// Creates the file of the active segment.
    pub fn begin(shared: Arc<Shared>) -> Result<Self, StoreError> {
        let (next, tuning) = (shared.state.lock().active.header, shared.tuning);
        let appender = Appender::create(&shared.folder, next, tuning)?;
        let create_marker = || Marker::create(&shared.folder, synced_mark(&appender));
        let marker = (!tuning.is_disposable).then(create_marker).transpose()?;
        let mut writer = Self {
            shared,
            appender,
            marker,
            jobs: Vec::new(),
            listing: Listing::default(),
            next_message: next.first_message,
            schedule: Schedule::new(Instant::now(), 0, false, tuning),
        };
        writer.begin_segment(false);
        Ok(writer)
    }

    /// Runs until the store is closed or has failed.
    pub fn run(mut self) -> Result<(), StoreError> {
        while self.write_waiting(self.deadline())? {
            self.keep_time(Instant::now())?;
        }
        self.settle()
    }

    /// When [`Self::keep_time`] next has something to do. An idle writer has no deadline.
    pub fn deadline(&self) -> Option<Instant> {
        self.schedule.settle_at.into_iter().chain(self.reclaim_at()).min()
    }

    /// Waits until `deadline` for batches and writes them. Returns false once there will be no more.
    pub fn write_waiting(&mut self, deadline: Option<Instant>) -> Result<bool, StoreError> {
        let mut jobs = mem::take(&mut self.jobs);
        if !self.shared.mailbox.take_jobs(&mut jobs, deadline) {
            return Ok(false);
        }
        let result = self.write(&jobs);
        if let Err(error) = &result {
            // Whoever sees a commit fail must find the store failed.
            self.shared.mailbox.fail(error.clone());
        }
        mailbox::complete(&mut jobs, &result);
        result?;
        if jobs.iter().any(|job| !job.batch.is_empty()) {
            self.schedule.note_write(Instant::now());
        }
        if let Some(marker) = &mut self.marker {
            // After the confirmations, so that nobody waits for it.
            marker.write(synced_mark(&self.appender))?;
            if marker.synced().sequence < self.appender.written {
                self.schedule.note_unsettled(Instant::now());
            }
        }
        jobs.clear();
        self.jobs = jobs;
        Ok(true)
    }

    /// Does what is due at `now`.
    pub fn keep_time(&mut self, now: Instant) -> Result<(), StoreError> {
        if self.reclaim_at().is_some_and(|reclaim_at| now >= reclaim_at) {
            self.roll(false)?;
        }
        if self.schedule.settle_at.is_some_and(|settle_at| now >= settle_at) {
            self.settle()?;
        }
        Ok(())
    }

    fn write(&mut self, jobs: &[Job]) -> Result<(), StoreError> {
        let mut frame_start = 0;
        for (position, job) in jobs.iter().enumerate() {
            for (operation, id) in numbered(job) {
                self.appender.push(operation, id, &mut self.listing)?;
            }
            self.next_message = MessageId(job.first_message.0 + job.batch.appends() as u64);
            let is_last = position + 1 == jobs.len();
            if is_last || self.appender.payload_len() >= self.shared.tuning.frame_bytes {
                self.end_frame(&jobs[frame_start..=position])?;
                frame_start = position + 1;
            }
        }
        if jobs.iter().any(|job| job.completion.is_some()) {
            self.appender.sync()?;
        }
        Ok(())
    }

    /// Writes the frame that holds `jobs`, and then shows them to readers.
    fn end_frame(&mut self, jobs: &[Job]) -> Result<(), StoreError> {
        self.appender.end_frame()?;
        let old_below = self.appender.header.first_message;
        let mut state = self.shared.state.lock();
        for (operation, id) in jobs.iter().flat_map(numbered) {
            self.schedule.old_removals += state.contents.apply(operation, id, old_below);
        }
        state.active.listing.append(&mut self.listing);
        let messages = state.active.listing.entries.len();
        drop(state);

        let tuning = &self.shared.tuning;
        if self.appender.len >= tuning.segment_bytes || messages >= tuning.segment_messages {
            self.roll(true)?;
        }
        Ok(())
    }

    fn settle(&mut self) -> Result<(), StoreError> {
        self.schedule.settle_at = None;
        self.appender.sync()?;
        let Some(marker) = &mut self.marker else { return Ok(()) };
        marker.write(synced_mark(&self.appender))?;
        marker.sync()
    }

    /// Closes the active segment and starts the next.
    fn roll(&mut self, is_full: bool) -> Result<(), StoreError> {
        self.appender.sync()?;
        let name = SegmentName::original(self.appender.header.name.number + 1);
        let header = SegmentHeader::new(name, self.appender.written + 1, self.next_message);
        let next = self.create_segment(header, is_full)?;
        let len = mem::replace(&mut self.appender, next).len;
        self.settle()?;

        let mut state = self.shared.state.lock();
        let finished = mem::replace(&mut state.active, OpenSegment::new(header));
        state.closed.extend(finished.close(len).map(Arc::new));
        drop(state);
        self.begin_segment(is_full);
        Ok(())
    }

    fn create_segment(&self, header: SegmentHeader, is_busy: bool) -> Result<Appender, StoreError> {
        let Shared { folder, spare, tuning, .. } = &*self.shared;
        if is_busy
            && let Some(file) = spare.reuse(folder, &header.name.log(), &header.empty_segment())?
        {
            return Appender::new(file, header, *tuning);
        }
        Appender::create(folder, header, *tuning)
    }

    /// Asks for a checkpoint at the start of the active segment, which must still be empty.
    fn begin_segment(&mut self, is_busy: bool) {
        let state = self.shared.state.lock();
        let next_segment = self.appender.header.name.number;
        let snapshot = Snapshot { next_segment, contents: state.contents.clone() };
        let largest = state.closed.iter().map(|segment| segment.largest).max();
        drop(state);
        self.shared.mailbox.offer_chore(Chore { snapshot, is_busy });
        let largest = largest.unwrap_or(0).into();
        self.schedule = Schedule::new(Instant::now(), largest, is_busy, self.shared.tuning);
    }

    fn reclaim_at(&self) -> Option<Instant> {
        self.schedule.reclaim_at(self.appender.len)
    }
}

fn synced_mark(appender: &Appender) -> Mark {
    Mark { segment: appender.header.name.number, sequence: appender.synced }
}

/// Each operation with the id that it gets if it is an append.
fn numbered(job: &Job) -> impl Iterator<Item = (&Operation, MessageId)> {
    let mut next = job.first_message;
    job.batch.operations.iter().map(move |operation| {
        let id = next;
        next.0 += u64::from(matches!(operation, Operation::Append(..)));
        (operation, id)
    })
}

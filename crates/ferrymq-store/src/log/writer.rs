//! The one thread that appends: write what is waiting, sync once, confirm.

use std::mem;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::{Mutex, RwLock};

use super::appender::Appender;
use super::checkpoint::Snapshot;
use super::disk::Folder;
use super::header::{SegmentHeader, SegmentName};
use super::index::Entry;
use super::mailbox::{self, Job, Mailbox};
use super::marker::{Mark, Marker};
use super::recovery::{self, Recovered};
use super::segment::OpenSegment;
use super::state::{Shared, State};
use super::tuning::Tuning;
use crate::batch::Operation;
use crate::{MessageId, StoreError};

pub struct Writer {
    pub shared: Arc<Shared>,
    appender: Appender,
    marker: Marker,
    jobs: Vec<Job>,
    /// The places of the messages in the open frame.
    entries: Vec<Entry>,
    next_message: MessageId,
    /// When what has been written must be synced and durably marked.
    settle_at: Option<Instant>,
    /// The earliest time to close the segment for the sake of a checkpoint.
    reclaim_at: Instant,
    /// The removals from closed segments since the last snapshot.
    old_removals: u64,
    /// The largest message in a closed segment: no such removal frees more.
    largest_old: u64,
}

impl Writer {
    /// Recovers the folder and starts a new segment in it.
    pub fn open(folder: Folder, tuning: Tuning) -> Result<Self, StoreError> {
        let Recovered { contents, segments, next } = recovery::recover(&folder)?;
        let appender = Appender::create(&folder, next, tuning)?;
        let marker = Marker::create(&folder, synced_mark(&appender))?;
        let shared = Shared {
            folder,
            tuning,
            mailbox: Mailbox::new(next.first_message),
            state: Mutex::new(State { contents, closed: segments, active: OpenSegment::new(next) }),
            readable: RwLock::new(true),
        };
        let mut writer = Self {
            shared: Arc::new(shared),
            appender,
            marker,
            jobs: Vec::new(),
            entries: Vec::new(),
            next_message: next.first_message,
            settle_at: None,
            reclaim_at: Instant::now(),
            old_removals: 0,
            largest_old: 0,
        };
        writer.offer_snapshot();
        Ok(writer)
    }

    /// Runs until the store is closed or has failed.
    pub fn run(mut self) -> Result<(), StoreError> {
        loop {
            let reclaim_at = self.wants_to_reclaim().then_some(self.reclaim_at);
            if !self.write_waiting(self.settle_at.into_iter().chain(reclaim_at).min())? {
                return self.settle();
            }
            self.keep_time(Instant::now())?;
        }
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
        self.marker.write(synced_mark(&self.appender))?;
        jobs.clear();
        self.jobs = jobs;
        Ok(true)
    }

    /// Does what is due at `now`.
    pub fn keep_time(&mut self, now: Instant) -> Result<(), StoreError> {
        if self.wants_to_reclaim() && now >= self.reclaim_at {
            self.roll()?;
        }
        if self.settle_at.is_some_and(|settle_at| now >= settle_at) {
            self.settle()?;
        }
        if self.marker.synced().sequence < self.appender.written {
            let settle_at = now + self.shared.tuning.settle_after;
            self.settle_at.get_or_insert(settle_at);
        }
        Ok(())
    }

    fn write(&mut self, jobs: &[Job]) -> Result<(), StoreError> {
        let mut frame_start = 0;
        for (position, job) in jobs.iter().enumerate() {
            for (operation, id) in numbered(job) {
                self.entries.extend(self.appender.push(operation, id)?);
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
            self.old_removals += state.contents.apply(operation, id, old_below);
        }
        state.active.entries.append(&mut self.entries);
        let messages = state.active.entries.len();
        drop(state);

        let tuning = &self.shared.tuning;
        if self.appender.len >= tuning.segment_bytes || messages >= tuning.segment_messages {
            self.roll()?;
        }
        Ok(())
    }

    fn settle(&mut self) -> Result<(), StoreError> {
        self.settle_at = None;
        self.appender.sync()?;
        self.marker.write(synced_mark(&self.appender))?;
        self.marker.sync()
    }

    /// Closes the active segment and starts the next.
    fn roll(&mut self) -> Result<(), StoreError> {
        self.appender.sync()?;
        let name = SegmentName::original(self.appender.header.name.number + 1);
        let header = SegmentHeader::new(name, self.appender.written + 1, self.next_message);
        let next = Appender::create(&self.shared.folder, header, self.shared.tuning)?;
        let len = mem::replace(&mut self.appender, next).len;
        self.settle()?;

        let mut state = self.shared.state.lock();
        let finished = mem::replace(&mut state.active, OpenSegment::new(header));
        state.closed.extend(finished.close(len).map(Arc::new));
        drop(state);
        self.offer_snapshot();
        Ok(())
    }

    /// Asks for a checkpoint. The active segment must be empty.
    fn offer_snapshot(&mut self) {
        let mut state = self.shared.state.lock();
        // The copy stays, because unlike the original it has no spare capacity.
        let copy = state.contents.clone();
        let snapshot = Snapshot {
            next_segment: self.appender.header.name.number,
            contents: mem::replace(&mut state.contents, copy),
        };
        let largest = state.closed.iter().map(|segment| segment.largest).max();
        drop(state);
        self.shared.mailbox.offer_snapshot(snapshot);
        self.largest_old = largest.unwrap_or(0).into();
        self.old_removals = 0;
        self.reclaim_at = Instant::now() + self.shared.tuning.reclaim_after;
    }

    /// Draining a backlog frees much and writes little, so it cannot wait for a full segment.
    fn wants_to_reclaim(&self) -> bool {
        self.old_removals.saturating_mul(self.largest_old) >= self.shared.tuning.segment_bytes / 2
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

//! A log store without its threads, so that a test decides what happens when.

use std::time::{Duration, Instant};

use super::simulated_disk::SimulatedDisk;
use crate::log::LogStore;
use crate::log::janitor::Janitor;
use crate::log::tuning::Tuning;
use crate::log::writer::Writer;
use crate::{Attributes, Batch, MessageId, QueueId, Store, StoreError};

/// Small enough that a few kilobytes reach every path.
pub const TINY: Tuning = Tuning {
    segment_bytes: 2048,
    segment_messages: 100,
    frame_bytes: 512,
    buffer_bytes: 384,
    padding_bytes: 384,
    settle_after: Duration::from_secs(1000),
    reclaim_after: Duration::from_secs(2000),
    is_disposable: false,
};

pub const QUEUE: QueueId = QueueId(1);

/// Dropping it is a kill: nothing more is written.
pub struct Rig {
    pub store: LogStore,
    pub writer: Writer,
    janitor: Janitor,
}

impl Rig {
    pub fn open(disk: &SimulatedDisk, tuning: Tuning) -> Result<Self, StoreError> {
        let writer = Writer::open(disk.folder(), tuning)?;
        let store = LogStore::new(writer.shared.clone(), None);
        Ok(Self { store, janitor: Janitor::new(writer.shared.clone()), writer })
    }

    /// A new store that has [`QUEUE`], and nothing left to do.
    pub fn with_queue(tuning: Tuning) -> (SimulatedDisk, Self) {
        let disk = SimulatedDisk::new(Default::default());
        let mut rig = Self::open(&disk, tuning).unwrap();
        let mut batch = Batch::default();
        batch.define_queue(QUEUE, "queue".into());
        rig.commit(batch);
        rig.rest().unwrap();
        (disk, rig)
    }

    /// Writes what is waiting as one group.
    pub fn write(&mut self) -> Result<(), StoreError> {
        self.writer.write_waiting(Some(Instant::now())).map(drop)
    }

    pub fn commit(&mut self, batch: Batch) -> MessageId {
        let commit = self.store.commit(batch);
        let first = commit.first_message();
        self.write().unwrap();
        commit.wait().unwrap();
        first
    }

    /// Gives the janitor its turn.
    pub fn tidy(&mut self) -> Result<(), StoreError> {
        let mailbox = &self.store.shared.mailbox;
        match mailbox.calls_janitor().then(|| mailbox.take_chore()).flatten() {
            Some(chore) => self.janitor.tidy(&chore),
            None => Ok(()),
        }
    }

    /// Lets the time pass after which everything is synced and marked.
    pub fn settle(&mut self) -> Result<(), StoreError> {
        self.writer.keep_time(Instant::now() + self.store.shared.tuning.settle_after)
    }

    /// Does all that an idle store does.
    pub fn rest(&mut self) -> Result<(), StoreError> {
        self.writer.keep_time(Instant::now() + self.store.shared.tuning.reclaim_after)?;
        self.tidy()
    }
}

/// A batch that appends `body` to [`QUEUE`].
pub fn appending(body: impl AsRef<[u8]>) -> Batch {
    let mut batch = Batch::default();
    batch.append(body.as_ref().to_vec().into(), Attributes::default(), &[QUEUE]);
    batch
}

pub fn removing(ids: impl IntoIterator<Item = MessageId>) -> Batch {
    let mut batch = Batch::default();
    ids.into_iter().for_each(|id| batch.remove(QUEUE, id));
    batch
}

//! Putting items into a store, in batches of bounded size.

use std::mem;

use smallvec::SmallVec;

use super::item::{Item, Message};
use super::{BackupError, Totals};
use crate::{Attempts, Batch, Commit, MessageId, QueueId, Store, StoreError};

const BATCH_BYTES: usize = 2 << 20;

pub struct Loader<'a> {
    /// What has been pushed.
    pub totals: Totals,
    store: &'a dyn Store,
    batch: Batch,
    /// For appends of `batch`, by position. They go into the next batch, when ids are known.
    attempts: Vec<(u64, QueueId, Attempts)>,
    /// One batch is being written while the next is filled.
    in_flight: Option<Commit>,
}

impl<'a> Loader<'a> {
    pub fn new(store: &'a dyn Store) -> Result<Self, BackupError> {
        if !store.queues()?.is_empty() || !store.records()?.is_empty() {
            return Err(BackupError::NotEmpty);
        }
        let (totals, batch) = Default::default();
        Ok(Self { totals, store, batch, attempts: Vec::new(), in_flight: None })
    }

    pub fn push(&mut self, item: Item) -> Result<(), StoreError> {
        match item {
            Item::Totals(_) => {}
            Item::Queue(queue, definition) => {
                self.totals.queues += 1;
                self.batch.define_queue(queue, definition);
            }
            Item::Record(key, value) => {
                self.totals.records += 1;
                self.batch.put_record(key, value);
            }
            Item::Message(message) => self.push_message(message)?,
        }
        if self.batch.size() >= BATCH_BYTES { self.commit() } else { Ok(()) }
    }

    pub fn finish(mut self) -> Result<(), StoreError> {
        self.commit()?;
        self.store.commit(self.batch).wait()
    }

    fn push_message(&mut self, message: Message) -> Result<(), StoreError> {
        // A message near the limit of a batch needs one to itself.
        while message.body.len() >= BATCH_BYTES && !self.batch.is_empty() {
            self.commit()?;
        }
        self.totals.messages += 1;
        let position = self.batch.appends() as u64;
        let tried = message.holders.iter().filter(|(_, tried)| *tried != Attempts::default());
        self.attempts.extend(tried.map(|(queue, attempts)| (position, *queue, *attempts)));
        let queues: SmallVec<[_; 2]> = message.holders.iter().map(|(queue, _)| *queue).collect();
        self.batch.append(message.body, message.attributes, &queues);
        Ok(())
    }

    fn commit(&mut self) -> Result<(), StoreError> {
        let commit = self.store.commit(mem::take(&mut self.batch));
        for (position, queue, attempts) in self.attempts.drain(..) {
            let id = MessageId(commit.first_message().0 + position);
            self.batch.set_attempts(queue, id, attempts);
        }
        self.in_flight.replace(commit).map_or(Ok(()), Commit::wait)
    }
}

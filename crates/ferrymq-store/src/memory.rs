//! The store that keeps everything in memory.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fmt, future};

use bytes::Bytes;
use parking_lot::{Mutex, MutexGuard};

use crate::batch::Operation;
use crate::message::PageBudget;
use crate::store::report_refusal;
use crate::{
    Attempts, Attributes, Batch, Commit, Failure, MessageId, PageLimit, QueueId, Store, StoreError,
    StoredMessage,
};

/// A [`Store`] in memory. Commits complete at once, and bodies are shared, not copied.
#[derive(Default)]
pub struct MemoryStore {
    contents: Arc<Mutex<Contents>>,
    closed: AtomicBool,
}

#[derive(Default)]
struct Contents {
    appended: u64,
    queues: BTreeMap<QueueId, Queue>,
    records: BTreeMap<Bytes, Bytes>,
}

#[derive(Default)]
struct Queue {
    definition: Bytes,
    messages: BTreeMap<MessageId, StoredMessage>,
}

impl MemoryStore {
    /// An empty store.
    pub fn new() -> Self {
        Self::default()
    }

    /// An open store on the same contents, also after this one is closed: a restart with data kept.
    pub fn reopen(&self) -> Self {
        Self { contents: self.contents.clone(), closed: AtomicBool::new(false) }
    }

    fn contents(&self) -> Result<MutexGuard<'_, Contents>, StoreError> {
        let contents = self.contents.lock();
        if self.closed.load(Ordering::Relaxed) {
            return Err(StoreError::Closed);
        }
        Ok(contents)
    }

    fn apply(&self, batch: Batch) -> Result<MessageId, StoreError> {
        batch.check_size()?;
        let mut contents = self.contents()?;
        let first_message = MessageId(contents.appended + 1);
        for operation in batch.operations {
            contents.apply(operation);
        }
        Ok(first_message)
    }
}

impl Contents {
    fn apply(&mut self, operation: Operation) {
        match operation {
            Operation::DefineQueue(queue, definition) => {
                self.queues.entry(queue).or_default().definition = definition;
            }
            Operation::DeleteQueue(queue) => drop(self.queues.remove(&queue)),
            Operation::Append(body, attributes, queues) => {
                self.appended += 1;
                let message = StoredMessage {
                    id: MessageId(self.appended),
                    body,
                    attributes,
                    attempts: Attempts::default(),
                };
                for queue in queues {
                    if let Some(queue) = self.queues.get_mut(&queue) {
                        queue.messages.insert(message.id, message.clone());
                    }
                }
            }
            Operation::Remove(queue, id) => {
                if let Some(queue) = self.queues.get_mut(&queue) {
                    queue.messages.remove(&id);
                }
            }
            Operation::SetAttempts(queue, id, attempts) => {
                let queue = self.queues.get_mut(&queue);
                if let Some(message) = queue.and_then(|queue| queue.messages.get_mut(&id)) {
                    message.attempts = attempts;
                }
            }
            Operation::PutRecord(key, value) => drop(self.records.insert(key, value)),
            Operation::DeleteRecord(key) => drop(self.records.remove(&key)),
        }
    }
}

impl Store for MemoryStore {
    fn commit(&self, batch: Batch) -> Commit {
        match self.apply(batch) {
            Ok(first_message) => Commit::ready(first_message, Ok(())),
            Err(error) => Commit::ready(MessageId(self.contents.lock().appended + 1), Err(error)),
        }
    }

    fn submit(&self, batch: Batch) {
        if let Err(error) = self.apply(batch) {
            report_refusal(&error);
        }
    }

    fn queues(&self) -> Result<Vec<(QueueId, Bytes)>, StoreError> {
        let contents = self.contents()?;
        let queues = contents.queues.iter();
        Ok(queues.map(|(id, queue)| (*id, queue.definition.clone())).collect())
    }

    fn records(&self) -> Result<Vec<(Bytes, Bytes)>, StoreError> {
        Ok(self.contents()?.records.clone().into_iter().collect())
    }

    fn survey(
        &self,
        queue: QueueId,
        visit: &mut dyn FnMut(MessageId, Attributes),
    ) -> Result<(), StoreError> {
        if let Some(queue) = self.contents()?.queues.get(&queue) {
            queue.messages.values().for_each(|message| visit(message.id, message.attributes));
        }
        Ok(())
    }

    fn read(
        &self,
        queue: QueueId,
        ids: &[MessageId],
        max_bytes: usize,
    ) -> Result<Vec<StoredMessage>, StoreError> {
        let contents = self.contents()?;
        let queue = contents.queues.get(&queue);
        let mut budget = PageBudget::new(PageLimit { messages: ids.len(), bytes: max_bytes });
        Ok((ids.iter().map_while(|id| queue?.messages.get(id)))
            .take_while(|message| budget.admit(message.body.len()))
            .cloned()
            .collect())
    }

    fn read_page(
        &self,
        queue: QueueId,
        after: Option<MessageId>,
        limit: PageLimit,
    ) -> Result<Vec<StoredMessage>, StoreError> {
        let contents = self.contents()?;
        let Some(queue) = contents.queues.get(&queue) else {
            return Ok(Vec::new());
        };
        let start = after.map_or(Bound::Unbounded, Bound::Excluded);
        let mut budget = PageBudget::new(limit);
        Ok((queue.messages.range((start, Bound::Unbounded)))
            .map(|(_, message)| message)
            .take_while(|message| budget.admit(message.body.len()))
            .cloned()
            .collect())
    }

    fn failed(&self) -> Failure {
        Box::pin(future::pending())
    }

    fn close(&self) -> Result<(), StoreError> {
        let _no_batch_in_progress = self.contents.lock();
        self.closed.store(true, Ordering::Relaxed);
        Ok(())
    }
}

impl fmt::Debug for MemoryStore {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("MemoryStore")
    }
}

//! The unit of atomic change.

use bytes::Bytes;
use smallvec::SmallVec;

use crate::{Attempts, Attributes, MessageId, QueueId, StoreError};

/// The largest [`Batch::size`] that a store accepts: 1 GiB.
pub const MAX_BATCH_BYTES: usize = 1 << 30;

/// Counted for each operation on top of its data; no operation needs more in the log.
const OPERATION_BYTES: usize = 64;
/// Counted for each queue of an append.
const QUEUE_BYTES: usize = 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Operation {
    DefineQueue(QueueId, Bytes),
    DeleteQueue(QueueId),
    Append(Bytes, Attributes, SmallVec<[QueueId; 2]>),
    Remove(QueueId, MessageId),
    SetAttempts(QueueId, MessageId, Attempts),
    PutRecord(Bytes, Bytes),
    DeleteRecord(Bytes),
}

/// Changes that take effect in order, and all together or not at all.
///
/// An operation that names an unknown queue or message does nothing.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub(crate) operations: Vec<Operation>,
    appends: usize,
    size: usize,
}

impl Batch {
    /// An empty batch with room for this many operations.
    pub fn with_capacity(operations: usize) -> Self {
        Self { operations: Vec::with_capacity(operations), ..Self::default() }
    }

    /// Whether there are no operations.
    pub fn is_empty(&self) -> bool {
        self.operations.is_empty()
    }

    /// The number of operations.
    pub fn len(&self) -> usize {
        self.operations.len()
    }

    /// The number of appends. The next append's id is this much above
    /// [`Commit::first_message`](crate::Commit::first_message).
    pub fn appends(&self) -> usize {
        self.appends
    }

    /// The bytes of all bodies, definitions, keys and values, plus 64 for each operation and 10
    /// for each queue of an append.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Creates a queue, or replaces its definition and keeps its messages.
    pub fn define_queue(&mut self, queue: QueueId, definition: Bytes) {
        self.push(definition.len(), Operation::DefineQueue(queue, definition));
    }

    /// Deletes a queue and drops its messages.
    pub fn delete_queue(&mut self, queue: QueueId) {
        self.push(0, Operation::DeleteQueue(queue));
    }

    /// Adds one message to the end of each of `queues`. The body is stored once.
    /// The append takes an id even if none of the queues is defined.
    pub fn append(&mut self, body: Bytes, attributes: Attributes, queues: &[QueueId]) {
        self.appends += 1;
        let size = body.len() + queues.len() * QUEUE_BYTES;
        let queues = SmallVec::from_slice(queues);
        self.push(size, Operation::Append(body, attributes, queues));
    }

    /// Takes a message out of one queue.
    pub fn remove(&mut self, queue: QueueId, message: MessageId) {
        self.push(0, Operation::Remove(queue, message));
    }

    /// Records how often a queue has tried to deliver a message.
    pub fn set_attempts(&mut self, queue: QueueId, message: MessageId, attempts: Attempts) {
        self.push(0, Operation::SetAttempts(queue, message, attempts));
    }

    /// Inserts or replaces a record in the store's small key-value space.
    pub fn put_record(&mut self, key: Bytes, value: Bytes) {
        self.push(key.len() + value.len(), Operation::PutRecord(key, value));
    }

    /// Deletes a record.
    pub fn delete_record(&mut self, key: Bytes) {
        self.push(key.len(), Operation::DeleteRecord(key));
    }

    /// Moves the operations of `later` to the end of this batch.
    pub fn extend(&mut self, mut later: Batch) {
        self.operations.append(&mut later.operations);
        self.appends += later.appends;
        self.size += later.size;
    }

    pub(crate) fn check_size(&self) -> Result<(), StoreError> {
        if self.size > MAX_BATCH_BYTES {
            return Err(StoreError::BatchTooLarge { size: self.size });
        }
        Ok(())
    }

    fn push(&mut self, data_len: usize, operation: Operation) {
        self.size += OPERATION_BYTES + data_len;
        self.operations.push(operation);
    }
}

//! What the log amounts to: queues, the ids waiting in each, and records. Bodies stay on disk.

use std::collections::BTreeMap;

use bytes::Bytes;

use crate::batch::Operation;
use crate::id_set::IdSet;
use crate::{Attempts, MessageId, QueueId};

#[derive(Clone, Default)]
pub struct Contents {
    pub queues: BTreeMap<QueueId, Queue>,
    pub records: BTreeMap<Bytes, Bytes>,
    /// Whether every queue counts as defined. Those that are not last while they hold messages.
    pub has_every_queue: bool,
}

#[derive(Clone, Default)]
pub struct Queue {
    pub definition: Bytes,
    /// Whether it was never defined: see [`Contents::has_every_queue`].
    pub is_implied: bool,
    pub messages: IdSet,
    /// Only for the messages that have some.
    pub attempts: BTreeMap<MessageId, Attempts>,
}

impl Contents {
    /// Applies an operation; only an append uses `id`. Returns at least the number of messages
    /// with ids below `old_below` that this took out of a queue.
    ///
    /// Bytes are copied, because a slice would pin the buffer that it came from.
    pub fn apply(&mut self, operation: &Operation, id: MessageId, old_below: MessageId) -> u64 {
        match operation {
            Operation::DefineQueue(queue, definition) => {
                let queue = self.queues.entry(*queue).or_default();
                queue.definition = Bytes::copy_from_slice(definition);
                queue.is_implied = false;
            }
            Operation::DeleteQueue(queue) => {
                let queue = self.queues.remove(queue);
                return queue.map_or(0, |queue| queue.messages.len());
            }
            Operation::Append(_, _, queues) => {
                for queue in queues {
                    if let Some(queue) = self.queues.get_mut(queue) {
                        queue.messages.push(id);
                    } else if self.has_every_queue {
                        let implied = Queue { is_implied: true, ..Queue::default() };
                        self.queues.entry(*queue).or_insert(implied).messages.push(id);
                    }
                }
            }
            Operation::Remove(queue_id, message) => {
                if let Some(queue) = self.queues.get_mut(queue_id) {
                    queue.attempts.remove(message);
                    let was_there = queue.messages.remove(*message);
                    if queue.is_implied && queue.messages.is_empty() {
                        self.queues.remove(queue_id);
                    }
                    return u64::from(was_there && *message < old_below);
                }
            }
            Operation::SetAttempts(queue, message, attempts) => {
                if let Some(queue) = self.queues.get_mut(queue)
                    && queue.messages.contains(*message)
                {
                    queue.attempts.insert(*message, *attempts);
                }
            }
            Operation::PutRecord(key, value) => {
                let (key, value) = (Bytes::copy_from_slice(key), Bytes::copy_from_slice(value));
                self.records.insert(key, value);
            }
            Operation::DeleteRecord(key) => drop(self.records.remove(key)),
        }
        0
    }

    /// The messages that some queue holds. One that has left this set never returns to it.
    pub fn live_messages(&self) -> IdSet {
        IdSet::union(self.queues.values().map(|queue| &queue.messages))
    }
}

//! What the log amounts to: queues, the ids waiting in each, and records. Bodies stay on disk.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use bytes::Bytes;
use roaring::{MultiOps, RoaringTreemap};

use crate::batch::Operation;
use crate::{Attempts, MessageId, QueueId};

#[derive(Clone, Default)]
pub struct Contents {
    pub queues: BTreeMap<QueueId, Queue>,
    pub records: BTreeMap<Bytes, Bytes>,
}

#[derive(Clone, Default)]
pub struct Queue {
    pub definition: Bytes,
    pub messages: RoaringTreemap,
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
            }
            Operation::DeleteQueue(queue) => {
                let queue = self.queues.remove(queue);
                return queue.map_or(0, |queue| queue.messages.len());
            }
            Operation::Append(_, _, queues) => {
                for queue in queues {
                    if let Some(queue) = self.queues.get_mut(queue) {
                        queue.messages.insert(id.0);
                    }
                }
            }
            Operation::Remove(queue, message) => {
                if let Some(queue) = self.queues.get_mut(queue) {
                    queue.attempts.remove(message);
                    return u64::from(queue.messages.remove(message.0) && *message < old_below);
                }
            }
            Operation::SetAttempts(queue, message, attempts) => {
                if let Some(queue) = self.queues.get_mut(queue)
                    && queue.messages.contains(message.0)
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
    pub fn live_messages(&self) -> RoaringTreemap {
        self.queues.values().map(|queue| &queue.messages).union()
    }
}

/// The members of `set` within `range`, ascending.
pub fn ids_within(
    set: &RoaringTreemap,
    range: RangeInclusive<u64>,
) -> impl Iterator<Item = MessageId> {
    let (first, last) = range.into_inner();
    set.bitmaps()
        .map(|(high, bitmap)| (u64::from(high) << 32, bitmap))
        .filter_map(move |(base, bitmap)| {
            let from = u32::try_from(first.saturating_sub(base)).ok()?;
            Some(bitmap.range(from..).map(move |low| base | u64::from(low)))
        })
        .flatten()
        .take_while(move |id| *id <= last)
        .map(MessageId)
}

//! Moving a message that failed or expired to another queue.

use std::sync::Arc;

use ferrymq_jms::Destination;
use ferrymq_store::{Attempts, Attributes, Batch};

use crate::clock::Now;
use crate::hub::Hub;
use crate::message::Message;
use crate::queue::{Arrival, Effects, Entry, Location, Queue};

#[derive(Debug)]
pub(crate) struct DeadLetter {
    pub origin: Arc<Queue>,
    pub target: Destination,
    pub entry: Entry,
    pub reason: String,
}

impl DeadLetter {
    /// Removes and appends in one batch. Nobody waits for its sync: a crash before that leaves the
    /// message where it was.
    pub fn deliver(self, hub: &Hub, now: Now, effects: &mut Effects) {
        let Some(original) = hub.whole_message(&self.origin, &self.entry) else { return };
        let target = hub.registry.lock().ensure_queue(&self.target, hub);
        let message = self.rewritten(original, target.rules.default_expiry(now), hub);
        tracing::debug!(from = ?self.origin.destination.name(), to = ?self.target.name(), reason = ?self.reason, "moved a message");

        let mut batch = Batch::default();
        match self.entry.location {
            Some(location) if location.is_spilled() => {
                effects.spill_batch.remove(self.origin.id, location.id())
            }
            Some(location) => batch.remove(self.origin.id, location.id()),
            None => {}
        }
        let mut location = None;
        if message.durable && target.is_durable {
            batch.append(message.bytes.clone(), message.attributes, &[target.id]);
            location = Some(Location::stored(hub.store.commit(batch).first_message()));
        }
        if let Some(limit) = &target.limit {
            limit.reserve(message.bytes.len());
        }
        let arrival = Arrival { message, location, attempts: Attempts::default() };
        target.enqueue([arrival].into_iter(), now, effects);
    }

    /// The message with its reason and origin, and a new deadline. One whose properties are malformed
    /// moves as it is.
    fn rewritten(
        &self,
        original: Arc<Message>,
        expires_at: Option<u64>,
        hub: &Hub,
    ) -> Arc<Message> {
        let origin = &self.origin;
        let attributes =
            Attributes { priority: original.attributes.priority, expires_at, deliver_at: None };
        let subscription = origin.subscription.as_deref();
        ferrymq_jms::dead_letter(&original.bytes, &origin.destination, subscription, &self.reason)
            .and_then(|bytes| Message::restored(bytes.into(), attributes, &hub.memory))
            .or_else(|_| Message::restored(original.bytes.clone(), attributes, &hub.memory))
            .unwrap_or(original)
    }
}

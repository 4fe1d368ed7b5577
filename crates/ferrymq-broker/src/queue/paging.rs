//! Moving a queue's messages out of memory and back.

use std::sync::Arc;

use ferrymq_store::{Attempts, Attributes, MessageId};
use rustc_hash::FxHashMap;

use super::backlog::ENTRY_COST;
use super::entry::{Entry, Location, Position};
use super::pages::Item;
use super::{Effects, Operation, Queue};
use crate::clock::Now;
use crate::message::Message;

/// What a queue with consumers keeps at its head while memory is tight.
const KEPT_FOR_CONSUMERS: usize = 16 << 10;
/// Below this size a body is not worth dropping while it is in flight.
const MIN_SHED_SIZE: usize = 512;

/// A request to read messages back.
#[derive(Debug)]
pub(crate) struct Load {
    pub queue: Arc<Queue>,
    pub items: Vec<Item>,
}

/// A message that has been read, and the attempts that the store has for it.
pub(crate) type Loaded = (Arc<Message>, Attempts);

impl Queue {
    /// Takes in what the store holds, without reading it. `survey` names each message in order.
    pub fn restore<R>(
        self: &Arc<Self>,
        now: Now,
        effects: &mut Effects,
        survey: impl FnOnce(&mut dyn FnMut(MessageId, Attributes)) -> R,
    ) -> R {
        self.operate(now, effects, |operation| {
            survey(&mut |id, attributes| operation.restore(id, attributes))
        })
    }

    /// Answers a [`Load`]. `messages` has a place for each item; those not read stay on disk.
    pub fn finish_load(
        self: &Arc<Self>,
        items: &[Item],
        messages: Vec<Option<Loaded>>,
        now: Now,
        effects: &mut Effects,
    ) {
        self.operate(now, effects, |operation| operation.finish_load(items, messages));
    }

    /// Pages out what the disk has, and returns what it does not have, if memory is still tight.
    pub fn unspilled(
        self: &Arc<Self>,
        now: Now,
        effects: &mut Effects,
    ) -> Vec<(Position, Arc<Message>)> {
        self.operate(now, effects, |operation| {
            operation.trim();
            let mut found = Vec::new();
            operation.locate(|entry| {
                found.extend(
                    (!entry.message.is_altered).then(|| (entry.position, entry.message.clone())),
                );
                None
            });
            found
        })
    }

    /// Takes note of where [`unspilled`](Self::unspilled) messages have been written.
    pub fn note_spilled(
        self: &Arc<Self>,
        mut spilled: FxHashMap<Position, Location>,
        now: Now,
        effects: &mut Effects,
    ) {
        self.operate(now, effects, |operation| {
            operation.locate(|entry| spilled.remove(&entry.position))
        });
        // These have been delivered in the meantime.
        spilled
            .into_values()
            .for_each(|location| effects.spill_batch.remove(self.id, location.id()));
    }

    pub fn is_deleted(&self) -> bool {
        self.state.lock().is_deleted
    }

    /// Lets go of the body of a message that has been delivered, if memory is tight.
    #[inline]
    pub fn shed(&self, entry: &mut Entry) {
        if entry.message.bytes.len() >= MIN_SHED_SIZE
            && self.should_page()
            && entry.to_item().is_some()
        {
            entry.message = entry.message.without_body();
        }
    }

    /// A last-value queue must know the value of each waiting message, and is bounded by them.
    pub fn can_page(&self) -> bool {
        self.rules.last_value_key.is_none()
    }

    #[inline]
    fn should_page(&self) -> bool {
        self.memory.is_tight() && self.can_page()
    }
}

impl Operation<'_> {
    pub(super) fn start_load(&mut self, start: Position) {
        if let Some(items) = self.state.backlog.pages.start_load(start) {
            self.effects.loads.push(Load { queue: self.queue.clone(), items });
        }
    }

    /// Pages out under pressure, and brings the memory account up to date.
    #[inline]
    pub(super) fn trim(&mut self) {
        let state = &mut *self.state;
        // Behind a backlog on disk that nobody reads, the cache would only crowd out other queues.
        let is_unread = state.consumers.is_empty() && !state.backlog.pages.is_empty();
        if is_unread || self.queue.should_page() {
            state.backlog.page_out(if state.consumers.is_empty() { 0 } else { KEPT_FOR_CONSUMERS });
        }
        state.entry_charge.set((state.backlog.resident() + state.schedule.resident()) * ENTRY_COST);
        state.index_charge.set(state.backlog.pages.memory() + state.schedule.index_memory());
    }

    fn restore(&mut self, id: MessageId, attributes: Attributes) {
        if let Some(limit) = &self.queue.limit {
            limit.reserve(0);
        }
        let location = Location::stored(id);
        match attributes.deliver_at {
            Some(time) if time > self.now.epoch_ms => {
                let position = self.next_position(attributes.priority);
                self.state.schedule.delay_on_disk(position, location, attributes, 0);
            }
            _ => self.append_on_disk(location, attributes.priority, attributes.expires_at, 0),
        }
    }

    /// Makes a new message available without having it in memory.
    pub(super) fn append_on_disk(
        &mut self,
        location: Location,
        priority: u8,
        expires_at: Option<u64>,
        size: u32,
    ) {
        let position = self.next_position(priority);
        let item =
            Item { position, location, expires_at, attempts: Attempts::default(), size, losses: 0 };
        self.state.backlog.pages.insert(item);
        self.state.consumers.recall_unmatched();
    }

    fn finish_load(&mut self, items: &[Item], messages: Vec<Option<Loaded>>) {
        let Some(first) = items.first().filter(|_| !self.state.is_deleted) else { return };
        self.state.backlog.pages.finish_load(first.position);
        let mut has_unread = false;
        for (item, loaded) in items.iter().zip(messages) {
            let Some((message, stored)) = loaded else {
                let pages = &mut self.state.backlog.pages;
                // What is unread keeps the whole page's expiry. Joined to the page before, it would
                // have that one read again and again.
                if std::mem::replace(&mut has_unread, true) {
                    pages.insert(*item)
                } else {
                    pages.insert_apart(*item)
                }
                continue;
            };
            // The store's count is the only one after a restart, and may lag behind otherwise.
            let attempts =
                std::cmp::max_by_key(stored, item.attempts, |attempts| attempts.delivered);
            let Item { position, location, size, losses, .. } = *item;
            self.insert(Entry {
                message,
                position,
                location: Some(location),
                attempts,
                size,
                losses,
            });
        }
        self.state.consumers.recall_unmatched();
        for consumer in self.state.consumers.iter_mut() {
            consumer.set_awaits_page(false, self.effects);
        }
    }

    fn locate(&mut self, mut locate: impl FnMut(&Entry) -> Option<Location>) {
        if self.queue.should_page() {
            self.state.backlog.locate(&mut locate);
            self.state.schedule.locate(&mut locate);
        }
    }
}

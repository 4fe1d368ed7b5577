//! Taking messages in, and handing them to consumers in turn.

use std::collections::VecDeque;

use super::backlog::Cursor;
use super::consumers::Consumer;
use super::entry::{Arrival, Entry, Position};
use super::groups::Groups;
use super::{ConsumerId, Demand, Effects, Operation, Settlement, State, Supply, Verdict};
use crate::message::Message;

impl Operation<'_> {
    #[inline]
    pub(super) fn admit(&mut self, arrival: Arrival) {
        let Arrival { message, stored, attempts } = arrival;
        let entry = Entry {
            position: self.next_position(&message),
            stored: stored.filter(|_| self.queue.is_durable),
            attempts,
            size: message.bytes.len() as u32,
            losses: 0,
            message,
        };
        match entry.message.attributes.deliver_at {
            Some(time) if time > self.now.epoch_ms && !self.state.is_deleted => {
                self.state.schedule.delay(entry, time);
            }
            _ => self.append(entry),
        }
    }

    #[inline]
    pub(super) fn next_position(&mut self, message: &Message) -> Position {
        self.state.last_sequence += 1;
        Position::new(message.attributes.priority, self.state.last_sequence)
    }

    /// Makes a new message available.
    #[inline]
    pub(super) fn append(&mut self, entry: Entry) {
        let State { backlog, consumers, groups, is_deleted, .. } = &mut *self.state;
        consumers.recall_unmatched();
        // Consumers that keep up never cause a message to enter the backlog.
        if backlog.is_empty()
            && !(*is_deleted || self.queue.rules.exclusive || entry.message.is_expired(self.now))
            && let Some(consumer) = consumers.first().filter(|first| !first.browses)
            && consumer.wants(&entry, groups)
            && consumer.isolation.admit(&entry, consumer.in_flight, self.now).is_ok()
        {
            hand_over(entry, consumer, groups, self.effects);
            consumers.rotate();
            return;
        }
        self.insert(entry);
        if let Some(limit) = &self.queue.limit {
            self.dispatch();
            while limit.must_drop(self.state.backlog.len(), self.state.backlog.bytes())
                && let Some(oldest) = self.state.backlog.pop_oldest()
            {
                self.discard(&oldest);
            }
        }
    }

    /// Returns a message to the place that it had.
    pub(super) fn put_back(&mut self, entry: Entry) {
        let consumers = &mut self.state.consumers;
        for consumer in consumers.iter_mut().filter(|consumer| !consumer.browses) {
            consumer.cursor.note_return(entry.position);
        }
        consumers.recall_unmatched();
        self.insert(entry);
    }

    fn insert(&mut self, entry: Entry) {
        if self.state.is_deleted {
            self.forget(&entry);
        } else if entry.message.is_expired(self.now) {
            self.expire(entry);
        } else if let Some(superseded) = self.state.backlog.insert(entry) {
            self.discard(&superseded);
        }
    }

    /// Hands out messages until no consumer with room wants any.
    #[inline]
    pub(super) fn dispatch(&mut self) {
        if self.state.groups.take_freed() {
            let consumers = &mut self.state.consumers;
            consumers.recall_unmatched();
            for consumer in consumers.iter_mut().filter(|consumer| !consumer.browses) {
                consumer.cursor = Cursor::default();
            }
        }
        while !self.state.backlog.is_empty() && self.serve_first() {}
    }

    /// Gives the first consumer in line its turn. False if the line is empty.
    #[inline]
    fn serve_first(&mut self) -> bool {
        let State { backlog, consumers, groups, .. } = &mut *self.state;
        let sole = consumers.senior().filter(|_| self.queue.rules.exclusive);
        let Some(consumer) = consumers.first() else { return false };
        let mut cursor = std::mem::take(&mut consumer.cursor);
        let found = (consumer.browses || sole.is_none_or(|sole| sole == consumer.id))
            .then(|| cursor.find(backlog, |entry| consumer.wants(entry, groups)))
            .and_then(|position| backlog.get(position?));
        consumer.cursor = cursor;
        let Some(entry) = found else {
            consumers.set_first_aside();
            return true;
        };

        if consumer.browses {
            consumer.cursor.pass(entry.position);
            fill_outbox(entry.clone(), consumer, self.effects);
        } else if let Err(retry) = consumer.isolation.admit(entry, consumer.in_flight, self.now) {
            consumers.set_first_aside();
            self.wake_at(retry);
            return true;
        } else if let Some(entry) = backlog.remove(entry.position) {
            hand_over(entry, consumer, groups, self.effects);
        }
        consumers.rotate();
        true
    }

    pub(super) fn collect(
        &mut self,
        id: ConsumerId,
        demand: Demand,
        collected: &mut VecDeque<Entry>,
    ) -> Supply {
        let is_deleted = self.state.is_deleted;
        let Some(consumer) = self.state.consumers.get_mut(id).filter(|_| !is_deleted) else {
            return Supply::Deleted;
        };
        consumer.credit = demand.credit as usize;
        consumer.is_signalled = true;
        consumer.isolation.note_drain(demand.drains && consumer.outbox.is_empty());
        if consumer.outbox.len() > consumer.credit && !consumer.browses {
            for entry in consumer.outbox.split_off(consumer.credit) {
                self.settle(Settlement { consumer: id, entry, verdict: Verdict::Untouched });
            }
        }
        if demand.drains {
            self.state.consumers.recall_unmatched();
        }
        self.state.consumers.line_up(id);
        self.dispatch();

        let Some(consumer) = self.state.consumers.get_mut(id) else { return Supply::Deleted };
        consumer.isolation.note_drain(false);
        let supply = if consumer.is_outbox_full() { Supply::More } else { Supply::Exhausted };
        // Only a browser can have more than it has credit for.
        let surplus = consumer.outbox.split_off(consumer.credit.min(consumer.outbox.len()));
        std::mem::swap(collected, &mut consumer.outbox);
        consumer.outbox.extend(surplus);
        consumer.credit -= collected.len();
        consumer.is_signalled = supply == Supply::More;
        self.state.consumers.line_up(id);
        supply
    }

    pub(super) fn remove_consumer(&mut self, id: ConsumerId) {
        self.state.groups.note_left(id);
        if let Some(consumer) = self.state.consumers.remove(id).filter(|found| !found.browses) {
            consumer.outbox.into_iter().for_each(|entry| self.put_back(entry));
        }
    }
}

#[inline]
fn hand_over(entry: Entry, consumer: &mut Consumer, groups: &mut Groups, effects: &mut Effects) {
    if let Some(group) = entry.message.group {
        groups.note_dispatched(group, consumer.id);
    }
    consumer.in_flight += 1;
    fill_outbox(entry, consumer, effects);
}

#[inline]
fn fill_outbox(entry: Entry, consumer: &mut Consumer, effects: &mut Effects) {
    consumer.outbox.push_back(entry);
    if !std::mem::replace(&mut consumer.is_signalled, true) {
        effects.signals.push(consumer.signal.clone());
    }
}

//! Taking messages in, and handing them to consumers in turn.

use std::collections::VecDeque;

use super::consumers::Consumer;
use super::cursor::{Cursor, Found};
use super::entry::{Arrival, Entry, Position};
use super::groups::Groups;
use super::{ConsumerId, Demand, Effects, Operation, Settlement, State, Supply, Verdict};

impl Operation<'_> {
    #[inline]
    pub(super) fn admit(&mut self, arrival: Arrival) {
        let Arrival { message, location, attempts } = arrival;
        let attributes = message.attributes;
        let size = self.queue.limit.as_ref().map_or(0, |limit| limit.counted(message.bytes.len()));
        let position = self.next_position(attributes.priority);
        let entry = Entry { message, position, location, attempts, size, losses: 0 };
        if self.state.is_deleted
            || attributes.deliver_at.is_none_or(|time| time <= self.now.epoch_ms)
        {
            self.append(entry);
        } else if let Some(location) = location.filter(|_| self.queue.can_page()) {
            self.state.schedule.delay_on_disk(position, location, attributes, size);
        } else {
            self.state.schedule.delay(entry);
        }
    }

    #[inline]
    pub(super) fn next_position(&mut self, priority: u8) -> Position {
        self.state.last_sequence += 1;
        Position::new(priority, self.state.last_sequence)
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
        self.enforce_limit();
    }

    #[inline]
    pub(super) fn enforce_limit(&mut self) {
        if let Some(limit) = &self.queue.limit {
            self.dispatch();
            while limit.must_drop(self.state.backlog.totals())
                && let Some((location, size)) = self.state.backlog.pop_oldest()
            {
                self.discard_at(location, size);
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

    pub(super) fn insert(&mut self, entry: Entry) {
        if self.state.is_deleted {
            self.discard(&entry);
        } else if entry.message.is_expired(self.now) {
            self.expire(entry);
        } else if let Some(item) = entry.to_item().filter(|_| !entry.message.has_body) {
            self.state.backlog.pages.insert(item);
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
        let is_served = consumer.browses || sole.is_none_or(|sole| sole == consumer.id);
        let found = is_served
            .then(|| cursor.find(backlog, |entry| consumer.wants(entry, groups)))
            .flatten();
        consumer.cursor = cursor;
        let held_until = match found {
            Some(Found::OnDisk(next)) => {
                consumer.isolation.held_until(next, consumer.in_flight, self.now)
            }
            _ => None,
        };
        consumer.set_awaits_page(
            matches!(found, Some(Found::OnDisk(_))) && held_until.is_none(),
            self.effects,
        );
        let entry = match found {
            Some(Found::Wanted(position)) => backlog.get(position),
            Some(Found::OnDisk(position)) => {
                // While memory is tight, nothing is read ahead of what the connection collects.
                let may_load = consumer.is_outbox_empty() || !self.queue.memory.is_tight();
                consumers.set_first_aside();
                match held_until {
                    Some(retry) => self.wake_at(retry),
                    None if may_load => self.start_load(position),
                    None => {}
                }
                return true;
            }
            None => None,
        };
        let Some(entry) = entry else {
            consumers.set_first_aside();
            return true;
        };

        if consumer.browses {
            consumer.cursor.pass(entry.position);
            consumer.give(entry.clone(), self.effects);
        } else if let Err(retry) = consumer.isolation.admit(entry, consumer.in_flight, self.now) {
            consumers.set_first_aside();
            self.wake_at(retry);
            return true;
        } else if let Some(entry) = backlog.remove(entry.position) {
            let was_suspect = entry.losses > 0;
            hand_over(entry, consumer, groups, self.effects);
            consumers.rotate();
            // Those who were refused it can go on to the next.
            if was_suspect {
                consumers.recall_unmatched();
            }
            return true;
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
        consumer.is_draining = demand.is_draining;
        consumer.awaits_page &= consumer.has_room();
        if demand.is_new_drain && consumer.is_outbox_empty() {
            consumer.isolation.begin_drain();
        }
        if !consumer.browses {
            for entry in consumer.withdraw(consumer.credit) {
                self.settle(Settlement { consumer: id, entry, verdict: Verdict::Untouched });
            }
        }
        if demand.is_draining {
            self.state.consumers.recall_unmatched();
        }
        self.state.consumers.line_up(id);
        self.dispatch();

        let Some(consumer) = self.state.consumers.get_mut(id) else { return Supply::Deleted };
        if !(consumer.awaits_page && demand.is_draining) {
            consumer.isolation.end_drain();
        }
        let supply = match (consumer.is_outbox_full(), consumer.awaits_page) {
            (true, _) => Supply::More,
            (false, true) => Supply::Loading,
            (false, false) => Supply::Exhausted,
        };
        consumer.empty_outbox(collected);
        consumer.is_signalled = supply == Supply::More;
        if consumer.awaits_page {
            self.state.consumers.recall_unmatched();
        }
        self.state.consumers.line_up(id);
        supply
    }

    pub(super) fn remove_consumer(&mut self, id: ConsumerId) {
        self.state.groups.note_left(id);
        if let Some(mut consumer) = self.state.consumers.remove(id).filter(|found| !found.browses) {
            consumer.withdraw(0).into_iter().for_each(|entry| self.put_back(entry));
        }
    }
}

#[inline]
fn hand_over(entry: Entry, consumer: &mut Consumer, groups: &mut Groups, effects: &mut Effects) {
    if let Some(group) = entry.message.group {
        groups.note_dispatched(group, consumer.id);
    }
    consumer.in_flight += 1;
    consumer.give(entry, effects);
}

//! Messages that wait for a time, and all else in a queue that depends on the clock.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use ferrymq_store::Attributes;
use tokio::time::Instant;

use super::Operation;
use super::entry::{Entry, Location, Position};

#[derive(Debug, Default)]
pub(super) struct Schedule {
    /// Delivery delays, by the time of day and then by arrival.
    delayed: BTreeMap<(u64, u64), Entry>,
    delayed_on_disk: BinaryHeap<Reverse<Delayed>>,
    backed_off: BTreeMap<(Instant, Position), Entry>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Delayed {
    due: u64,
    sequence: u64,
    location: Location,
    size: u32,
    priority: u8,
    can_expire: bool,
}

/// A message that expires before its delivery time is due then, to be found expired.
fn due(attributes: Attributes) -> u64 {
    attributes.deliver_at.into_iter().chain(attributes.expires_at).min().unwrap_or(0)
}

impl Schedule {
    pub fn delay(&mut self, entry: Entry) {
        self.delayed.insert((due(entry.message.attributes), entry.position.sequence()), entry);
    }

    pub fn delay_on_disk(
        &mut self,
        position: Position,
        location: Location,
        attributes: Attributes,
        size: u32,
    ) {
        let (priority, can_expire) = (attributes.priority, attributes.expires_at.is_some());
        self.delayed_on_disk.push(Reverse(Delayed {
            due: due(attributes),
            sequence: position.sequence(),
            location,
            size,
            priority,
            can_expire,
        }));
    }

    pub fn back_off(&mut self, entry: Entry, until: Instant) {
        self.backed_off.insert((until, entry.position), entry);
    }

    /// Lets `locate` put delayed messages on disk, and drops those from memory.
    pub fn locate(&mut self, mut locate: impl FnMut(&Entry) -> Option<Location>) {
        let located = self.delayed.extract_if(.., |_, entry| {
            entry.location = locate(entry);
            entry.location.is_some()
        });
        for (_, entry) in located.collect::<Vec<_>>() {
            entry.location.into_iter().for_each(|at| {
                self.delay_on_disk(entry.position, at, entry.message.attributes, entry.size)
            });
        }
    }

    pub fn resident(&self) -> usize {
        self.delayed.len() + self.backed_off.len()
    }

    pub fn index_memory(&self) -> usize {
        self.delayed_on_disk.len() * size_of::<Delayed>()
    }

    /// When the first delay ends, and whether that message is in memory.
    #[inline]
    fn first_delay(&self) -> Option<(u64, bool)> {
        let resident = self.delayed.first_key_value().map(|(key, _)| (*key, true));
        let on_disk =
            self.delayed_on_disk.peek().map(|Reverse(first)| ((first.due, first.sequence), false));
        resident.into_iter().chain(on_disk).min().map(|((due, _), is_resident)| (due, is_resident))
    }
}

impl Operation<'_> {
    /// Does what has fallen due, so that the rest of the operation need not look at times.
    #[inline]
    pub(super) fn catch_up(&mut self) {
        let now = self.now;
        while let Some(first) = self.state.schedule.backed_off.first_entry()
            && first.key().0 <= now.instant
        {
            let entry = first.remove();
            self.put_back(entry);
        }
        while let Some((_, is_resident)) =
            self.state.schedule.first_delay().filter(|(due, _)| *due <= now.epoch_ms)
        {
            self.end_first_delay(is_resident);
        }
        while let Some(entry) = self.state.backlog.pop_expired(now.epoch_ms) {
            self.expire(entry);
        }
    }

    fn end_first_delay(&mut self, is_resident: bool) {
        let Schedule { delayed, delayed_on_disk, .. } = &mut self.state.schedule;
        if is_resident && let Some((_, mut entry)) = delayed.pop_first() {
            entry.position = self.next_position(entry.message.attributes.priority);
            self.append(entry);
        } else if let Some(Reverse(Delayed { due, location, size, priority, can_expire, .. })) =
            delayed_on_disk.pop()
        {
            if delayed_on_disk.len() < delayed_on_disk.capacity() / 4 {
                delayed_on_disk.shrink_to_fit();
            }
            self.append_on_disk(location, priority, can_expire.then_some(due), size);
            self.enforce_limit();
        }
    }

    /// Reads a page that may hold expired messages, or asks to be woken for the next thing due.
    #[inline]
    pub(super) fn plan_ahead(&mut self) {
        let now = self.now;
        if let Some((_, page)) =
            self.state.backlog.pages.next_expiry().filter(|(time, _)| *time <= now.epoch_ms)
        {
            self.start_load(page);
        }
        let (schedule, backlog) = (&self.state.schedule, &self.state.backlog);
        let times = [
            schedule.first_delay().map(|(time, _)| time),
            backlog.next_expiry(),
            backlog.pages.next_expiry().map(|(time, _)| time),
        ];
        let by_day = times.into_iter().flatten().min().map(|time| now.check_for(time));
        let back_off = schedule.backed_off.first_key_value().map(|((instant, _), _)| *instant);
        if let Some(due) = by_day.into_iter().chain(back_off).min() {
            self.wake_at(due);
        }
    }

    pub(super) fn wake_at(&mut self, due: Instant) {
        if self.state.alarm.is_none_or(|set| due < set) {
            self.state.alarm = Some(due);
            self.effects.alarms.push((due, self.queue.clone()));
        }
    }
}

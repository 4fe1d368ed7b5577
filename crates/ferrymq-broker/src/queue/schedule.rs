//! Messages that wait for a time, and all else in a queue that depends on the clock.

use std::collections::BTreeMap;

use tokio::time::Instant;

use super::Operation;
use super::entry::{Entry, Position};

#[derive(Debug, Default)]
pub(super) struct Schedule {
    /// Delivery delays, by the time of day. One that expires sooner is due then.
    delayed: BTreeMap<(u64, u64), Entry>,
    backed_off: BTreeMap<(Instant, Position), Entry>,
}

impl Schedule {
    pub fn delay(&mut self, entry: Entry, until_ms: u64) {
        let due = entry.message.attributes.expires_at.map_or(until_ms, |time| time.min(until_ms));
        self.delayed.insert((due, entry.position.sequence()), entry);
    }

    pub fn back_off(&mut self, entry: Entry, until: Instant) {
        self.backed_off.insert((until, entry.position), entry);
    }

    pub fn pop_any(&mut self) -> Option<Entry> {
        let delayed = self.delayed.pop_first().map(|(_, entry)| entry);
        delayed.or_else(|| self.backed_off.pop_first().map(|(_, entry)| entry))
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
        while let Some(first) = self.state.schedule.delayed.first_entry()
            && first.key().0 <= now.epoch_ms
        {
            let mut entry = first.remove();
            entry.position = self.next_position(&entry.message);
            self.append(entry);
        }
        while let Some(entry) = self.state.backlog.pop_expired(now.epoch_ms) {
            self.expire(entry);
        }
    }

    #[inline]
    pub(super) fn set_alarm(&mut self) {
        let Schedule { delayed, backed_off } = &self.state.schedule;
        let delay = delayed.first_key_value().map(|((time, _), _)| *time);
        let by_day = delay.into_iter().chain(self.state.backlog.next_expiry()).min();
        let back_off = backed_off.first_key_value().map(|((instant, _), _)| *instant);
        if let Some(due) =
            by_day.map(|time| self.now.check_for(time)).into_iter().chain(back_off).min()
        {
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

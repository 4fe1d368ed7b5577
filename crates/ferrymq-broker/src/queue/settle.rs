//! What becomes of a message after its delivery.

use std::time::Duration;

use ferrymq_jms::Destination;

use super::{ConsumerId, Effects, Entry, Location, Operation};
use crate::dead_letter::DeadLetter;
use crate::policy::{DeadLetters, doubled};

/// A consumer may release a message this often before it has to wait for it. Such releases are
/// never counted as attempts, so without the wait a listener that always throws would spin.
const FREE_RELEASES: u32 = 3;
const FIRST_RELEASE_DELAY: Duration = Duration::from_millis(20);
/// Also the wait for a message that keeps failing where there is no further queue to move it to.
const LONGEST_DELAY: Duration = Duration::from_secs(5);

/// The end of one delivery.
#[derive(Debug)]
pub(crate) struct Settlement {
    pub consumer: ConsumerId,
    pub entry: Entry,
    pub verdict: Verdict,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Verdict {
    Consumed,
    /// The application never saw it.
    Untouched,
    /// The consumer gave it back, and says that nothing failed.
    Released,
    /// The consumer gave it back, with the flags of AMQP's modified outcome.
    Modified {
        failed: bool,
        not_here_again: bool,
    },
    /// The consumer says that nobody can process it, perhaps with a reason.
    Rejected(Option<Box<str>>),
    /// The broker cut the consumer off, so the message may have been seen but is not to blame.
    Interrupted,
    /// The consumer vanished.
    Lost,
}

impl Verdict {
    pub const FAILED: Self = Self::Modified { failed: true, not_here_again: false };
}

impl Operation<'_> {
    #[inline]
    pub(super) fn settle(&mut self, settlement: Settlement) {
        let Settlement { consumer: id, mut entry, verdict } = settlement;
        let mut was_isolated = false;
        if let Some(consumer) = self.state.consumers.get_mut(id) {
            consumer.in_flight -= 1;
            was_isolated = consumer.isolation.note_settled(&entry);
            // It may have been set aside until it had nothing else in hand.
            if was_isolated || consumer.in_flight == 0 && consumer.isolation.is_holding() {
                self.state.consumers.recall_unmatched();
            }
        }
        if let Some(group) = entry.message.group {
            self.state.groups.note_settled(group, id);
        }

        match verdict {
            Verdict::Consumed => self.discard(&entry),
            Verdict::Untouched => self.put_back(entry),
            Verdict::Released => self.release(id, entry),
            Verdict::Modified { failed, not_here_again } => {
                if not_here_again {
                    self.keep_from(id, &entry);
                }
                if failed { self.fail(entry) } else { self.release(id, entry) }
            }
            Verdict::Rejected(_) if self.queue.rules.dead_letters == DeadLetters::Keep => {
                self.keep_from(id, &entry);
                self.fail(entry);
            }
            Verdict::Rejected(Some(reason)) => self.give_up(entry, format!("rejected: {reason}")),
            Verdict::Rejected(None) => self.give_up(entry, "rejected".to_owned()),
            Verdict::Interrupted | Verdict::Lost => {
                entry.losses = entry.losses.saturating_add((verdict == Verdict::Lost).into());
                if was_isolated && verdict == Verdict::Lost {
                    self.fail(entry);
                } else {
                    self.count_delivery(&mut entry);
                    self.put_back(entry);
                }
            }
        }
    }

    /// Removes a message for good.
    #[inline]
    pub(super) fn discard(&mut self, entry: &Entry) {
        self.discard_at(entry.location, entry.size);
    }

    #[inline]
    pub(super) fn discard_at(&mut self, location: Option<Location>, size: u32) {
        if let Some(location) = location {
            let Effects { batch, spill_batch, .. } = self.effects;
            if location.is_spilled() { spill_batch } else { batch }
                .remove(self.queue.id, location.id());
        }
        self.free_room(size);
    }

    #[inline]
    fn free_room(&self, size: u32) {
        if let Some(limit) = &self.queue.limit {
            limit.release(size as usize);
        }
    }

    pub(super) fn expire(&mut self, entry: Entry) {
        match &self.queue.rules.expiry_queue {
            Some(target) => self.move_to(target, entry, "expired".to_owned()),
            None => self.discard(&entry),
        }
    }

    fn release(&mut self, consumer: ConsumerId, entry: Entry) {
        let consumer = self.state.consumers.get_mut(consumer);
        let releases = consumer.map_or(0, |consumer| consumer.count_release(entry.position));
        let excess = releases.checked_sub(FREE_RELEASES + 1);
        let delay = excess.map(|times| doubled(FIRST_RELEASE_DELAY, times, LONGEST_DELAY));
        self.retry(entry, delay.unwrap_or_default());
    }

    fn fail(&mut self, mut entry: Entry) {
        let rules = &self.queue.rules;
        entry.attempts.failed = entry.attempts.failed.saturating_add(1);
        let failures = entry.attempts.failed;
        if entry.message.is_expired(self.now) {
            self.expire(entry);
        } else if failures < rules.max_attempts {
            self.count_delivery(&mut entry);
            self.retry(entry, rules.redelivery_delay(failures));
        } else {
            self.give_up(entry, format!("delivery failed {failures} times"));
        }
    }

    fn give_up(&mut self, mut entry: Entry, reason: String) {
        match &self.queue.rules.dead_letters {
            DeadLetters::MoveTo(target) => self.move_to(target, entry, reason),
            DeadLetters::Discard => self.discard(&entry),
            DeadLetters::Keep => {
                self.count_delivery(&mut entry);
                self.retry(entry, LONGEST_DELAY);
            }
        }
    }

    fn move_to(&mut self, target: &Destination, entry: Entry, reason: String) {
        self.free_room(entry.size);
        let (origin, target) = (self.queue.clone(), target.clone());
        self.effects.dead_letters.push(DeadLetter { origin, target, entry, reason });
    }

    fn retry(&mut self, mut entry: Entry, delay: Duration) {
        if delay.is_zero() || self.state.is_deleted {
            self.put_back(entry);
        } else {
            self.queue.shed(&mut entry);
            self.state.schedule.back_off(entry, self.now.after(delay));
        }
    }

    fn keep_from(&mut self, consumer: ConsumerId, entry: &Entry) {
        if let Some(consumer) = self.state.consumers.get_mut(consumer) {
            consumer.refuse(entry.position);
        }
    }

    fn count_delivery(&mut self, entry: &mut Entry) {
        entry.attempts.delivered = entry.attempts.delivered.saturating_add(1);
        if let Some(location) = entry.location.filter(|location| !location.is_spilled()) {
            self.effects.batch.set_attempts(self.queue.id, location.id(), entry.attempts);
        }
    }
}

//! Finds the message that makes a consumer crash.
//!
//! When a consumer vanishes, all that it had prefetched is suspect. Suspects are delivered one at
//! a time, and a further loss is held only against the one in hand. A consumer that acknowledges
//! in batches would wait for ever, so the isolation gives way to a drain, or after a while.

use std::time::Duration;

use tokio::time::Instant;

use super::entry::{Entry, Position};
use crate::clock::Now;
use crate::policy::doubled;

/// The wait doubles with each loss, until it outlasts the work that leads to the crash.
const FIRST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 3600);

/// The state of one consumer.
#[derive(Debug, Default)]
pub(super) struct Isolation {
    /// The suspect in hand, and its losses.
    tried: Option<(Position, u8)>,
    held_until: Option<Instant>,
    /// The message that it was last refused.
    refused: Option<Position>,
    /// The consumer has drained, so it is done with what it has and may have one more.
    asked_for_more: bool,
    /// The wait ran out. Nothing is isolated until the consumer has settled all that it has.
    is_suspended: bool,
}

impl Isolation {
    /// `Err` with the time at which to ask again, if the consumer must not have `entry` yet.
    #[inline]
    pub fn admit(&mut self, entry: &Entry, in_flight: usize, now: Now) -> Result<(), Instant> {
        if entry.losses == 0 && self.tried.is_none() {
            self.held_until = None;
            return Ok(());
        }
        self.is_suspended &= in_flight > 0;
        if in_flight > 0 && !self.asked_for_more && !self.is_suspended {
            let losses = self.tried.map_or(entry.losses, |(_, losses)| losses);
            let wait = doubled(FIRST_WAIT, u32::from(losses) - 1, LONGEST_WAIT);
            let until = *self.held_until.get_or_insert_with(|| now.after(wait));
            if now.instant < until {
                self.refused = Some(entry.position);
                return Err(until);
            }
            self.is_suspended = true;
        }
        (self.held_until, self.asked_for_more) = (None, false);
        self.tried =
            (entry.losses > 0 && !self.is_suspended).then_some((entry.position, entry.losses));
        Ok(())
    }

    pub fn is_holding(&self) -> bool {
        self.held_until.is_some()
    }

    /// Until when the consumer is known not to get `next`, so that reading it would be in vain.
    pub fn held_until(&self, next: Position, in_flight: usize, now: Now) -> Option<Instant> {
        let applies = self.tried.is_some() || self.refused == Some(next);
        let is_held = applies && in_flight > 0 && !self.asked_for_more;
        self.held_until.filter(|until| is_held && now.instant < *until)
    }

    pub fn begin_drain(&mut self) {
        self.asked_for_more = true;
    }

    pub fn end_drain(&mut self) {
        self.asked_for_more = false;
    }

    /// Notes that `entry` has been settled, and returns whether it was the suspect in hand.
    #[inline]
    pub fn note_settled(&mut self, entry: &Entry) -> bool {
        self.tried.take_if(|(position, _)| *position == entry.position).is_some()
    }
}

//! Heartbeats and time-outs. Traffic only sets flags, so no frame costs a reading of the clock.

use std::time::{Duration, Instant};

/// The shortest idle time-out that a peer may ask for.
pub(crate) const MIN_IDLE_TIMEOUT: Duration = Duration::from_millis(50);

#[derive(Debug)]
pub(crate) struct Timers {
    /// Whether bytes came in, or went out, since the last tick.
    pub heard: bool,
    pub spoke: bool,
    last_heard: Instant,
    last_tick: Instant,
    /// The silence that we tolerate, and that the peer does.
    ours: Option<Duration>,
    theirs: Option<Duration>,
    limit: Option<Limit>,
}

/// The time allowed for the present phase.
#[derive(Debug, Clone, Copy)]
enum Limit {
    /// It runs from the next tick, which is due at once.
    Unstarted(Duration),
    Until(Instant),
}

/// What a tick calls for.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Alarm {
    Heartbeat,
    PeerSilent,
    PhaseOverdue,
}

impl Timers {
    pub fn new(now: Instant, handshake: Duration) -> Self {
        Self {
            heard: false,
            spoke: false,
            last_heard: now,
            last_tick: now,
            ours: None,
            theirs: None,
            limit: now.checked_add(handshake).map(Limit::Until),
        }
    }

    /// Stops heartbeats, and allows the new phase `limit`.
    pub fn start_phase(&mut self, limit: Duration) {
        (self.ours, self.theirs, self.limit) = (None, None, Some(Limit::Unstarted(limit)));
    }

    pub fn start_heartbeats(&mut self, ours: Option<Duration>, theirs: Option<Duration>) {
        (self.ours, self.theirs, self.limit) = (ours, theirs, None);
        self.heard = true;
    }

    pub fn deadline(&self) -> Option<Instant> {
        match self.limit {
            Some(Limit::Unstarted(_)) => Some(self.last_tick),
            Some(Limit::Until(end)) => Some(end),
            // A quarter, so that two ticks with a write just before the first make half.
            None => self.last_tick.checked_add(self.ours.into_iter().chain(self.theirs).min()? / 4),
        }
    }

    pub fn tick(&mut self, now: Instant) -> Option<Alarm> {
        if self.deadline().is_none_or(|deadline| now < deadline) {
            return None;
        }
        self.last_tick = now;
        match self.limit.take() {
            Some(Limit::Until(_)) => return Some(Alarm::PhaseOverdue),
            Some(Limit::Unstarted(limit)) => self.limit = now.checked_add(limit).map(Limit::Until),
            None => {}
        }
        if std::mem::take(&mut self.heard) {
            self.last_heard = now;
        }
        if self.ours.is_some_and(|limit| now - self.last_heard >= limit) {
            return Some(Alarm::PeerSilent);
        }
        (!std::mem::take(&mut self.spoke) && self.theirs.is_some()).then_some(Alarm::Heartbeat)
    }
}

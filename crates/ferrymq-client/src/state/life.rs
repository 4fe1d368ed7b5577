//! What a link, a session and a connection have in common: a phase, a deadline and waiting tasks.

use std::task::{Poll, Waker};

use tokio::time::Instant;

use super::restoration::is_passing;
use crate::backoff::{Backoff, Pauses};
use crate::{Error, Result};

/// How far back a task is looked for, so that thousands waiting on one producer cost linear time.
const RECENT_WATCHERS: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Phase {
    Opening,
    Open,
    /// The application is done with it, and work under way is finishing.
    Closing,
    /// Only the broker's answer to our detach, end or close is missing.
    Leaving,
    Closed,
}

#[derive(Debug)]
pub(super) struct Life {
    pub phase: Phase,
    /// When the answer that we wait for is overdue.
    pub deadline: Option<Instant>,
    /// Why it ended, unless that was on request.
    pub failure: Option<Error>,
    /// How many owners need its key to stay valid.
    pub holders: u32,
    /// When to ask for it again, after the broker has ended it.
    pub retry_at: Option<Instant>,
    pub backoff: Backoff,
    watchers: Vec<Waker>,
}

impl Life {
    pub fn new(deadline: Option<Instant>) -> Self {
        Self {
            phase: Phase::Opening,
            deadline,
            failure: None,
            holders: 1,
            retry_at: None,
            backoff: Backoff::default(),
            watchers: Vec::new(),
        }
    }

    #[inline]
    pub fn is_live(&self) -> bool {
        self.phase <= Phase::Open
    }

    #[inline]
    pub fn check(&self, what: &str) -> Result<()> {
        if self.is_live() { Ok(()) } else { Err(self.why_not_live(what)) }
    }

    #[cold]
    pub fn why_not_live(&self, what: &str) -> Error {
        self.failure.clone().unwrap_or_else(|| Error::closed(what))
    }

    /// Has the task woken at the next change.
    pub fn watch<T>(&mut self, waker: &Waker) -> Poll<T> {
        if !self.watchers.iter().rev().take(RECENT_WATCHERS).any(|known| known.will_wake(waker)) {
            self.watchers.push(waker.clone());
        }
        Poll::Pending
    }

    /// [`watch`](Self::watch) for a consumer's receive, of which there is one at a time. Earlier
    /// ones were cancelled, and their tasks must not pile up while the consumer is idle.
    pub fn watch_alone<T>(&mut self, waker: &Waker) -> Poll<T> {
        self.watchers.clear();
        self.watch(waker)
    }

    #[inline]
    pub fn notify(&mut self, wakeups: &mut Vec<Waker>) {
        if !self.watchers.is_empty() {
            wakeups.append(&mut self.watchers);
        }
    }

    /// Moves on to `phase`, never back. Any earlier deadline is void.
    pub fn enter(&mut self, phase: Phase, wakeups: &mut Vec<Waker>) {
        if phase > self.phase {
            self.phase = phase;
            if phase != Phase::Closing {
                self.deadline = None;
            }
            self.notify(wakeups);
        }
    }

    /// The broker will not answer now. Only one who waits for the opening still has a deadline.
    pub fn interrupt(&mut self, wakeups: &mut Vec<Waker>) {
        if self.phase != Phase::Opening {
            self.deadline = None;
        }
        self.notify(wakeups);
    }

    /// Whether it has been open and is still needed.
    pub fn is_established(&self) -> bool {
        matches!(self.phase, Phase::Open | Phase::Closing)
    }

    pub fn may_return_after(&self, error: &Error) -> bool {
        self.is_established() && is_passing(error)
    }

    pub fn plan_retry(&mut self, pauses: &Pauses) -> Instant {
        *self.retry_at.insert(self.backoff.next_attempt(pauses))
    }

    /// Ends a pause that is over, and returns whether the broker may be asked for it now.
    pub fn is_due(&mut self, now: Instant) -> bool {
        self.retry_at.take_if(|due| *due <= now);
        self.retry_at.is_none() && self.phase < Phase::Leaving
    }

    pub fn poll_opened(&mut self, what: &str, waker: &Waker) -> Poll<Result<()>> {
        if self.phase == Phase::Opening { self.watch(waker) } else { Poll::Ready(self.check(what)) }
    }

    pub fn poll_closed(&mut self, waker: &Waker) -> Poll<Result<()>> {
        match self.phase {
            Phase::Closed => Poll::Ready(self.failure.clone().map_or(Ok(()), Err)),
            _ => self.watch(waker),
        }
    }

    pub fn is_unwanted(&self) -> bool {
        self.holders == 0 && self.phase == Phase::Closed
    }
}

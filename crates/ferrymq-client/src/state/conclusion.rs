//! Commit, rollback and recover: the ways to conclude a session's work.
//!
//! Messages that go back must come again before those that were prefetched behind them. So the
//! consumers of their destinations are halted first, and give back their prefetch too.

use std::collections::HashSet;
use std::task::{Poll, Waker};

use ferrymq_amqp::types::messaging::DeliveryState;
use tokio::sync::oneshot;

use super::outbox::outcome_of;
use super::{LinkKey, Phase, SessionKey, State};
use crate::{Error, ErrorKind, Result, SessionMode};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Goal {
    Commit,
    Rollback,
    /// Also the last step of a rollback and of a failed commit.
    Recover,
}

pub(super) struct Conclusion {
    goal: Goal,
    /// Whether the coordinator's answer is awaited.
    pub is_discharging: bool,
    /// What the caller will be told.
    outcome: Result<()>,
    caller: oneshot::Sender<Result<()>>,
}

impl Conclusion {
    /// The session has ended, and the broker rolls back what it was not told to commit.
    pub fn interrupt(self, error: Error) {
        let outcome = match self.goal {
            Goal::Commit if self.is_discharging => Err(in_doubt(&error)),
            Goal::Commit => Err(error.rolled_back()),
            Goal::Rollback | Goal::Recover => self.outcome.and(Err(error)),
        };
        let _ = self.caller.send(outcome);
    }
}

fn in_doubt(error: &Error) -> Error {
    error.leading_to(ErrorKind::OutcomeUnknown, "the outcome of the commit is unknown")
}

impl State {
    /// Begins a conclusion once any other is over, and returns where its outcome will come.
    pub fn poll_conclude(
        &mut self,
        key: SessionKey,
        goal: Goal,
        waker: &Waker,
    ) -> Poll<Result<oneshot::Receiver<Result<()>>>> {
        let session = &mut self.sessions[key];
        session.life.check("session").map_err(|error| match goal {
            Goal::Commit if error.kind() != ErrorKind::Closed => error.rolled_back(),
            _ => error,
        })?;
        if session.conclusion.is_some() {
            return session.life.watch(waker);
        }
        let (caller, outcome) = oneshot::channel();
        session.conclusion =
            Some(Conclusion { goal, is_discharging: false, outcome: Ok(()), caller });
        self.acknowledge_batch(key);
        self.advance_session(key);
        Poll::Ready(Ok(outcome))
    }

    pub(super) fn advance_conclusion(&mut self, key: SessionKey) {
        let Some(session) = self.sessions.get_mut(key) else { return };
        let Some(conclusion) = &mut session.conclusion else { return };
        // Not every broker refuses to commit after a failed send, so their outcomes come first.
        let awaits_sends = session.mode == SessionMode::Transacted && session.unconfirmed > 0;
        if conclusion.is_discharging || awaits_sends || session.life.phase > Phase::Closing {
            return;
        }
        if let (Goal::Commit, Some(error)) = (conclusion.goal, &session.transaction.doomed) {
            (conclusion.goal, conclusion.outcome) = (Goal::Rollback, Err(error.rolled_back()));
        }
        let (goal, has_work) = (conclusion.goal, session.transaction.has_work);
        if goal != Goal::Commit && !self.halt_participants(key) {
            return;
        }
        if has_work && self.discharge(key, goal != Goal::Commit) {
            self.sessions[key].conclusion.iter_mut().for_each(|found| found.is_discharging = true);
            // Back to back with the discharge. If it fails, the next send or receive tries again.
            let _ = self.declare(key);
        } else {
            self.complete_conclusion(key);
        }
    }

    pub(super) fn on_discharged(&mut self, key: SessionKey, state: Option<DeliveryState>) {
        let is_refusal = matches!(state, Some(DeliveryState::Rejected(_)));
        let outcome = outcome_of(state, "the commit");
        self.end_discharge(
            key,
            outcome
                .map_err(|error| if is_refusal { error.rolled_back() } else { in_doubt(&error) }),
        );
        self.note_coordinator_answered(key);
        self.advance_session(key);
    }

    pub(super) fn on_coordinator_lost(&mut self, key: SessionKey, error: Error, was_sent: bool) {
        let is_known = !was_sent || error.kind() == ErrorKind::TransactionRolledBack;
        self.end_discharge(key, Err(if is_known { error.rolled_back() } else { in_doubt(&error) }));
    }

    fn end_discharge(&mut self, key: SessionKey, outcome: Result<()>) {
        let conclusion = self.sessions[key].conclusion.as_mut();
        let Some(conclusion) = conclusion.filter(|found| found.is_discharging) else { return };
        conclusion.is_discharging = false;
        match conclusion.goal {
            Goal::Commit if outcome.is_ok() => self.complete_conclusion(key),
            Goal::Commit => (conclusion.goal, conclusion.outcome) = (Goal::Recover, outcome),
            // Whatever the answer, a transaction that was never committed is rolled back.
            Goal::Rollback | Goal::Recover => conclusion.goal = Goal::Recover,
        }
    }

    /// The session's consumers of the destinations that its unconcluded messages came from.
    fn participants(&self, key: SessionKey) -> Vec<LinkKey> {
        let consumers = self.sessions[key].links.iter().filter_map(|key| {
            let link = &self.links[*key];
            let consume = link.purpose.consume().filter(|consume| !consume.browse)?;
            Some((*key, &consume.destination, link.inbox.held))
        });
        let holding = consumers.clone().filter(|(.., held)| *held > 0);
        let origins: HashSet<_> = holding.map(|(_, origin, _)| origin).collect();
        consumers.filter(|(_, origin, _)| origins.contains(origin)).map(|(key, ..)| key).collect()
    }

    fn halt_participants(&mut self, key: SessionKey) -> bool {
        let mut are_halted = true;
        for link in self.participants(key) {
            are_halted &= self.halt(link);
        }
        are_halted
    }

    fn complete_conclusion(&mut self, key: SessionKey) {
        let Some(conclusion) = self.sessions[key].conclusion.take() else { return };
        if conclusion.goal != Goal::Commit {
            let participants = self.participants(key);
            self.fail_unacknowledged(key);
            for link in participants {
                if self.links.contains(link) {
                    self.release_prefetched(link);
                }
            }
        }
        for link in self.sessions[key].link_list() {
            self.let_go(link, self.links[link].inbox.held);
        }
        for link in self.sessions[key].link_list() {
            self.replenish(link);
            if self.sessions[key].mode == SessionMode::Transacted {
                // The outcome of the transaction says all that matters of its sends.
                self.links[link].outbox.unreported = None;
            }
        }
        self.sessions[key].life.notify(&mut self.wakeups);
        if let Err(Err(error)) = conclusion.caller.send(conclusion.outcome) {
            tracing::warn!(%error, "a commit failed that nobody waits for");
        }
    }
}

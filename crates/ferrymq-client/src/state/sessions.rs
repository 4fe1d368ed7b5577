//! Beginning and ending sessions.

use std::collections::BTreeSet;
use std::task::{Poll, Waker, ready};

use ferrymq_amqp::SessionId;

use super::acknowledgement::Unacknowledged;
use super::conclusion::Conclusion;
use super::transaction::Transaction;
use super::{Life, LinkKey, Phase, SessionKey, State};
use crate::{Error, Result, SessionMode};

pub(super) struct Session {
    pub id: SessionId,
    pub mode: SessionMode,
    pub life: Life,
    pub links: BTreeSet<LinkKey>,
    /// How many sends of its producers are not complete.
    pub unconfirmed: usize,
    pub unacknowledged: Unacknowledged,
    pub transaction: Transaction,
    /// The commit, rollback or recovery under way. Sends and receives wait for it.
    pub conclusion: Option<Conclusion>,
}

impl Session {
    pub fn link_list(&self) -> Vec<LinkKey> {
        self.links.iter().copied().collect()
    }
}

impl State {
    pub fn begin(&mut self, mode: SessionMode) -> Result<SessionKey> {
        self.life.check("connection")?;
        let id = if self.is_online() { self.engine.begin()? } else { SessionId::NONE };
        let life = Life::new(Some(self.request_deadline()));
        let key = self.sessions.insert(Session {
            id,
            mode,
            life,
            links: BTreeSet::new(),
            unconfirmed: 0,
            unacknowledged: Unacknowledged::default(),
            transaction: Transaction::default(),
            conclusion: None,
        });
        if id != SessionId::NONE {
            self.session_keys.insert(id, key);
        }
        Ok(key)
    }

    /// A transacted session is ready when the broker has shown that it has transactions.
    pub fn poll_begun(&mut self, key: SessionKey, waker: &Waker) -> Poll<Result<()>> {
        ready!(self.sessions[key].life.poll_opened("session", waker))?;
        self.poll_ready_for_work(key, waker)
    }

    /// The automatic session that the connection itself uses, with one more holder.
    pub fn hold_own_session(&mut self) -> Result<SessionKey> {
        let key = match self.own_session.filter(|key| self.sessions[*key].life.is_live()) {
            Some(key) => key,
            None => self.begin(SessionMode::Auto)?,
        };
        if let Some(ended) = self.own_session.replace(key).filter(|earlier| *earlier != key) {
            self.release_session(ended);
        }
        self.sessions[key].life.holders += 1;
        Ok(key)
    }

    /// Begins to close the session, and returns whether it had not ended yet.
    pub fn close_session(&mut self, key: SessionKey) -> bool {
        let Some(session) = self.sessions.get_mut(key) else { return false };
        let had_ended = session.life.phase == Phase::Closed;
        if session.life.is_live() {
            session.life.enter(Phase::Closing, &mut self.wakeups);
            for link in &session.links {
                self.links[*link].life.notify(&mut self.wakeups);
            }
            self.advance_session(key);
        }
        !had_ended
    }

    pub fn poll_ended(&mut self, key: SessionKey, waker: &Waker) -> Poll<Result<()>> {
        self.sessions[key].life.poll_closed(waker)
    }

    pub fn release_session(&mut self, key: SessionKey) {
        self.sessions[key].life.holders -= 1;
        if self.sessions[key].life.holders == 0 {
            self.close_session(key);
            self.forget_session(key);
        }
    }

    pub(super) fn on_begun(&mut self, key: SessionKey) {
        let life = &mut self.sessions[key].life;
        life.backoff.note_success();
        life.enter(Phase::Open, &mut self.wakeups);
        self.note_coordinator_answered(key);
    }

    /// Takes the steps of a conclusion or close that nothing holds up any more.
    pub(super) fn advance_session(&mut self, key: SessionKey) {
        self.advance_conclusion(key);
        if let Some(session) = self.sessions.get(key)
            && session.life.phase == Phase::Closing
            && session.conclusion.is_none()
            && session.unconfirmed == 0
        {
            let is_absent = session.id == SessionId::NONE;
            self.end_session(key);
            if is_absent {
                self.finish_session(key, self.unheard());
            }
            self.advance_close();
        }
    }

    /// Settles what the session holds, and ends it without waiting for anything.
    pub(super) fn end_session(&mut self, key: SessionKey) {
        if self.sessions.get(key).is_none_or(|session| session.life.phase >= Phase::Leaving) {
            return;
        }
        self.acknowledge_batch(key);
        self.fail_unacknowledged(key);
        self.abort_transaction(key);
        let deadline = self.request_deadline();
        let session = &mut self.sessions[key];
        self.engine.end(session.id, None);
        session.life.enter(Phase::Leaving, &mut self.wakeups);
        session.life.deadline = Some(deadline);
        // The broker takes back what they have prefetched.
        for link in session.link_list() {
            if self.links.get(link).is_some_and(|link| link.outbox.is_idle()) {
                let failure = self.sessions[key].life.failure.clone();
                self.finish_link(link, failure);
            }
        }
    }

    /// Gives up on a session whose state at the broker is no longer known.
    pub(super) fn fail_session(&mut self, key: SessionKey, error: Error) {
        self.sessions[key].life.failure = Some(error.clone());
        self.end_session(key);
        self.finish_session(key, Some(error));
    }

    /// Records the end of the session and of its links.
    pub(super) fn finish_session(&mut self, key: SessionKey, failure: Option<Error>) {
        let Some(session) = self.sessions.get_mut(key) else { return };
        if session.life.phase == Phase::Closed {
            return;
        }
        self.session_keys.remove(&session.id);
        session.life.failure.clone_from(&failure);
        session.life.enter(Phase::Closed, &mut self.wakeups);
        if let Some(conclusion) = session.conclusion.take() {
            conclusion.interrupt(session.life.why_not_live("session"));
        }
        for link in session.link_list() {
            self.finish_link(link, failure.clone());
        }
        self.forget_session(key);
        self.advance_close();
    }

    /// Frees the session's key once nothing needs it.
    pub(super) fn forget_session(&mut self, key: SessionKey) {
        let Some(session) = self.sessions.get(key) else { return };
        if session.life.is_unwanted()
            && session.links.iter().all(|link| self.links[*link].life.is_unwanted())
        {
            for link in session.link_list() {
                self.remove_link(link);
            }
            self.sessions.remove(key);
        }
    }
}

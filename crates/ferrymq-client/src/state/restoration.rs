//! Keeping sessions and links while the broker has none for them, and bringing them back.
//!
//! Such a session or link keeps its phase, and has the id `NONE`, with which the engine does nothing.

use ferrymq_amqp::types::definitions::{AmqpError, ErrorCondition, LinkError};
use ferrymq_amqp::{LinkId, SessionId};
use tokio::time::Instant;

use super::{LinkKey, Phase, SessionKey, State};
use crate::{Error, ErrorKind};

impl State {
    /// The connection is lost, and will be made again.
    pub(super) fn interrupt_all(&mut self, error: &Error) {
        for key in self.session_list() {
            self.interrupt_session(key, error);
        }
        for key in self.link_list() {
            if let Some(lost) = self.lost_temporary_of(key) {
                self.finish_link(key, Some(lost));
            }
        }
        self.advance_close();
    }

    /// A broker has opened the connection again.
    pub(super) fn restore_all(&mut self) {
        self.sessions.iter_mut().for_each(|(_, session)| session.life.retry_at = None);
        self.links.iter_mut().for_each(|(_, link)| link.life.retry_at = None);
        self.restore_due(Instant::now());
    }

    /// Asks the broker for the sessions and links whose pause is over.
    pub(super) fn restore_due(&mut self, now: Instant) {
        for key in self.session_list() {
            let Some(session) = self.sessions.get_mut(key) else { continue };
            if session.life.is_due(now) && session.id == SessionId::NONE && self.is_online() {
                self.restore_session(key);
            }
        }
        for key in self.link_list() {
            let Some(link) = self.links.get_mut(key) else { continue };
            if link.life.is_due(now)
                && link.id == LinkId::NONE
                && self.sessions[link.session].id != SessionId::NONE
            {
                self.restore_link(key);
            }
        }
    }

    /// Deals with a session that the broker has ended.
    pub(super) fn lose_session(&mut self, key: SessionKey, failure: Option<Error>) {
        let life = &mut self.sessions[key].life;
        match failure {
            Some(error) if self.settings.failover.is_on && life.may_return_after(&error) => {
                tracing::debug!(%error, "a session will begin again");
                let due = life.plan_retry(&self.settings.failover.pauses);
                self.look_again_at(due);
                self.interrupt_session(key, &error);
            }
            failure => self.finish_session(key, failure),
        }
    }

    /// Deals with a link that the broker has detached.
    pub(super) fn lose_link(&mut self, key: LinkKey, failure: Option<Error>) {
        let link = &mut self.links[key];
        match failure {
            Some(error)
                if self.settings.failover.is_on
                    && link.life.may_return_after(&error)
                    && link.purpose.can_resume() =>
            {
                tracing::debug!(%error, "a link will attach again");
                let (due, session) =
                    (link.life.plan_retry(&self.settings.failover.pauses), link.session);
                self.look_again_at(due);
                self.interrupt_link(key, &error);
                self.advance_link(key);
                self.advance_session(session);
            }
            failure => self.finish_link(key, failure),
        }
    }

    /// What a close reports that could not reach the broker.
    pub(super) fn unheard(&self) -> Option<Error> {
        let outcome = "closed without the broker, which may lack the last acknowledgements";
        let loss = self.dialing.loss.as_ref().filter(|_| !self.is_online())?;
        Some(loss.leading_to(ErrorKind::Connection, outcome))
    }

    fn interrupt_session(&mut self, key: SessionKey, error: &Error) {
        let Some(session) = self.sessions.get_mut(key) else { return };
        if session.life.phase >= Phase::Leaving {
            return self.finish_session(key, Some(error.clone()));
        }
        self.session_keys.remove(&std::mem::replace(&mut session.id, SessionId::NONE));
        session.life.interrupt(&mut self.wakeups);
        // Nothing may advance until every link knows.
        let links = session.link_list();
        for &link in &links {
            self.interrupt_link(link, error);
        }
        self.interrupt_transaction(key, error);
        for key in links {
            let Some(link) = self.links.get(key) else { continue };
            match link.life.phase {
                Phase::Opening => {}
                Phase::Leaving => self.finish_link(key, Some(error.clone())),
                _ if link.purpose.can_resume() => self.advance_link(key),
                _ => self.finish_link(key, Some(link.purpose.loss(error))),
            }
            self.forget_link(key);
        }
        self.advance_session(key);
    }

    fn interrupt_link(&mut self, key: LinkKey, error: &Error) {
        if self.links[key].life.phase == Phase::Closed {
            return;
        }
        self.unlink(key);
        self.links[key].life.interrupt(&mut self.wakeups);
        self.void_held(key, error);
        self.interrupt_sends(key, error);
    }

    fn restore_session(&mut self, key: SessionKey) {
        match self.engine.begin() {
            Ok(id) => {
                let deadline = self.request_deadline();
                let session = &mut self.sessions[key];
                session.id = id;
                session.life.deadline.get_or_insert(deadline);
                self.session_keys.insert(id, key);
            }
            Err(refusal) => self.finish_session(key, Some(refusal.into())),
        }
    }

    fn restore_link(&mut self, key: LinkKey) {
        let link = &self.links[key];
        let (session, purpose, producer) = (link.session, link.purpose.clone(), link.outbox.id);
        let attached = self.check_purpose(&purpose);
        match attached.and_then(|()| self.request_link(session, &purpose, producer)) {
            Ok(id) => {
                let deadline = self.request_deadline();
                let link = &mut self.links[key];
                link.id = id;
                link.life.deadline.get_or_insert(deadline);
                self.link_keys.insert(id, key);
            }
            Err(error) => self.finish_link(key, Some(error)),
        }
    }
}

/// Whether asking for the same session or link again could meet another answer.
pub(super) fn is_passing(error: &Error) -> bool {
    use AmqpError::*;
    !matches!(
        error.amqp_error().map(|error| &error.condition),
        Some(
            ErrorCondition::AmqpError(
                NotFound
                    | ResourceDeleted
                    | UnauthorizedAccess
                    | NotAllowed
                    | NotImplemented
                    | InvalidField
                    | DecodeError
                    | PreconditionFailed
            ) | ErrorCondition::LinkError(LinkError::Stolen | LinkError::MessageSizeExceeded)
        )
    )
}

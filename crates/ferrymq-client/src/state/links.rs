//! Attaching and detaching links.

use std::task::{Poll, Waker};

use ferrymq_amqp::resumption::PRODUCER_ID;
use ferrymq_amqp::types::definitions::{AmqpError, ErrorCondition};
use ferrymq_amqp::types::performatives::Attach;
use ferrymq_amqp::{Cause, LinkId, SessionId};
use ferrymq_jms::link::{DELAYED_DELIVERY, SHARED_SUBSCRIPTIONS, has_capability};
use uuid::Uuid;

use super::broker::uuid_field;
use super::inbox::Inbox;
use super::outbox::Outbox;
use super::{Life, LinkKey, Phase, Purpose, SessionKey, State};
use crate::{Destination, Error, ErrorKind, Result, SessionMode};

pub(super) struct Link {
    pub id: LinkId,
    /// Whether the broker has granted the link with this id.
    pub is_attached: bool,
    pub session: SessionKey,
    pub purpose: Purpose,
    pub life: Life,
    /// Stays empty unless the link is a producer's.
    pub outbox: Outbox,
    /// Stays empty unless the link is a consumer's or a browser's.
    pub inbox: Inbox,
    /// The temporary destination that the link created.
    pub created: Option<Destination>,
}

impl State {
    pub fn attach(&mut self, session: SessionKey, purpose: Purpose) -> Result<LinkKey> {
        self.sessions[session].life.check("session")?;
        self.check_purpose(&purpose)?;
        let owner = &self.sessions[session];
        let resends = self.settings.failover.is_on && owner.mode != SessionMode::Transacted;
        let producer = (resends && purpose.is_producer()).then(Uuid::new_v4);
        let id = match owner.id {
            SessionId::NONE => LinkId::NONE,
            _ => self.request_link(session, &purpose, producer)?,
        };
        let prefetch = match purpose {
            Purpose::Receive { prefetch: Some(prefetch), .. } => prefetch,
            _ => purpose.consume().map_or(0, |consume| self.settings.prefetch.of(consume)),
        };
        let key = self.links.vacant_key();
        let link = Link {
            id,
            is_attached: false,
            session,
            purpose,
            life: Life::new(Some(self.request_deadline())),
            outbox: Outbox::new(producer),
            inbox: Inbox::new(prefetch, self.settings.prefetch_bytes),
            created: None,
        };
        self.links.insert(link);
        if id != LinkId::NONE {
            self.link_keys.insert(id, key);
        }
        self.sessions[session].links.insert(key);
        Ok(key)
    }

    pub fn poll_attached(&mut self, key: LinkKey, waker: &Waker) -> Poll<Result<()>> {
        let link = &mut self.links[key];
        link.life.poll_opened(link.purpose.noun(), waker)
    }

    /// Waits for closed consumers to give back their messages and their names, so that a new one
    /// finds both as they were.
    pub fn poll_consumers_departed(&mut self, waker: &Waker) -> Poll<()> {
        match self.departing.iter().find(|key| !self.links[**key].has_departed()) {
            Some(&key) => self.links[key].life.watch(waker),
            None => Poll::Ready(()),
        }
    }

    pub fn is_usable(&self, key: LinkKey) -> bool {
        self.check_link(key).is_ok()
    }

    /// Begins to close the link, and returns whether it had not ended yet.
    pub fn close_link(&mut self, key: LinkKey) -> bool {
        let link = &mut self.links[key];
        let had_ended = link.life.phase == Phase::Closed;
        if link.life.is_live() {
            link.life.enter(Phase::Closing, &mut self.wakeups);
            if matches!(link.purpose, Purpose::Receive { .. }) {
                self.departing.insert(key);
                let session = link.session;
                self.acknowledge_batch(session);
            }
            self.advance_link(key);
        }
        !had_ended
    }

    pub fn poll_detached(&mut self, key: LinkKey, waker: &Waker) -> Poll<Result<()>> {
        let link = &mut self.links[key];
        if link.has_departed() { Poll::Ready(Ok(())) } else { link.life.poll_closed(waker) }
    }

    pub fn release_link(&mut self, key: LinkKey) {
        self.links[key].life.holders -= 1;
        if self.links[key].life.holders == 0 {
            self.close_link(key);
            self.forget_link(key);
        }
    }

    #[inline]
    pub(super) fn check_link(&self, key: LinkKey) -> Result<()> {
        let link = &self.links[key];
        link.life.check(link.purpose.noun())?;
        self.sessions[link.session].life.check("session")
    }

    /// Sends the attach.
    pub(super) fn request_link(
        &mut self,
        session: SessionKey,
        purpose: &Purpose,
        producer: Option<Uuid>,
    ) -> Result<LinkId> {
        let mut request = self.describe(purpose)?;
        if let Some(id) = producer.filter(|_| self.broker.is_ferrymq) {
            let (name, id) = uuid_field(PRODUCER_ID, id);
            request.properties.get_or_insert_default().insert(name, id);
        }
        let fits = self.broker.check_size(&request);
        let attached =
            fits.and_then(|()| Ok(self.engine.attach(self.sessions[session].id, request)?));
        attached.inspect_err(|_| {
            purpose.subscription().into_iter().for_each(|name| self.link_names.release(name));
        })
    }

    /// Parts the link from the engine's, with all that had come on that.
    pub(super) fn unlink(&mut self, key: LinkKey) {
        let link = &mut self.links[key];
        link.is_attached = false;
        link.inbox.clear();
        let id = std::mem::replace(&mut link.id, LinkId::NONE);
        if self.link_keys.remove(id).is_some()
            && let Some(subscription) = link.purpose.subscription()
        {
            self.link_names.release(subscription);
        }
    }

    pub(super) fn on_attached(&mut self, key: LinkKey, reply: &Attach) {
        let link = &mut self.links[key];
        let has_terminus = match link.purpose {
            Purpose::Send(_) => reply.target.is_some(),
            Purpose::Receive { .. } => reply.source.is_some(),
        };
        // Without one, a detach with the reason follows.
        if !has_terminus || link.life.phase >= Phase::Leaving {
            return;
        }
        let offers =
            |name| self.broker.offers(name) || has_capability(&reply.offered_capabilities, name);
        let mut granted = link.purpose.consume().map_or(Ok(()), |asked| asked.check_reply(reply));
        if link
            .purpose
            .subscription()
            .is_some_and(|asked| asked.shared && !offers(SHARED_SUBSCRIPTIONS))
        {
            granted = Err(ferrymq_jms::Error::Unsupported("shared subscriptions"));
        }
        if let Err(missing) = granted {
            link.life.failure = Some(missing.into());
            self.close_link(key);
            return;
        }
        link.outbox.set_limits(offers(DELAYED_DELIVERY), reply.max_message_size);
        if let Purpose::Send(description) = &link.purpose {
            link.created = description.created(reply);
        }
        (link.is_attached, link.life.deadline) = (true, None);
        link.life.backoff.note_success();
        link.life.enter(Phase::Open, &mut self.wakeups);
        link.life.notify(&mut self.wakeups);
        self.replenish(key);
        self.resend(key);
    }

    pub(super) fn on_detached(&mut self, key: LinkKey, cause: Cause) {
        let link = &self.links[key];
        let has_selector = link.purpose.consume().is_some_and(|asked| asked.selector.is_some());
        let invalid_field = ErrorCondition::from(AmqpError::InvalidField);
        let (verb, fallback) = match (link.life.phase, &cause) {
            (Phase::Opening, Cause::Peer(None)) => ("refused", ErrorKind::InvalidDestination),
            (Phase::Opening, Cause::Peer(Some(error)))
                if has_selector && error.condition == invalid_field =>
            {
                ("refused", ErrorKind::InvalidSelector)
            }
            (Phase::Opening | Phase::Leaving, _) => ("refused", ErrorKind::Refused),
            _ => ("closed", ErrorKind::Refused),
        };
        let what = format_args!("the broker {verb} {}", link.purpose);
        self.lose_link(key, Error::ended(what, cause, fallback));
    }

    /// Takes the steps of a close that nothing holds up any more.
    pub(super) fn advance_link(&mut self, key: LinkKey) {
        let Some(link) = self.links.get(key) else { return };
        if link.life.phase != Phase::Closing || !link.outbox.is_idle() {
            return;
        }
        if link.inbox.held > 0 {
            // Detaching would give back the messages that the application may still acknowledge.
            if self.halt(key) {
                self.release_prefetched(key);
            }
            return;
        }
        if link.id == LinkId::NONE {
            let is_consumer = matches!(link.purpose, Purpose::Receive { .. });
            return self.finish_link(key, self.unheard().filter(|_| is_consumer));
        }
        self.detach(key);
        let deadline = self.request_deadline();
        let life = &mut self.links[key].life;
        life.enter(Phase::Leaving, &mut self.wakeups);
        life.deadline = Some(deadline);
    }

    /// Gives up on a link that the broker does not answer.
    pub(super) fn fail_link(&mut self, key: LinkKey, error: Error) {
        self.detach(key);
        self.finish_link(key, Some(error));
    }

    /// Records the end of the link.
    pub(super) fn finish_link(&mut self, key: LinkKey, failure: Option<Error>) {
        let Some(link) = self.links.get_mut(key) else { return };
        if link.life.phase == Phase::Closed {
            return;
        }
        link.life.failure = link.life.failure.take().or(failure);
        link.life.enter(Phase::Closed, &mut self.wakeups);
        let (session, error) = (link.session, link.life.why_not_live(link.purpose.noun()));
        self.unlink(key);
        self.departing.remove(&key);
        self.blocked.retain(|blocked| *blocked != key);
        self.fail_sends(key, &error);
        self.lose_link_of_transaction(key, error);
        self.forget_link(key);
        self.advance_session(session);
    }

    /// Frees the link's key once nothing needs it.
    pub(super) fn forget_link(&mut self, key: LinkKey) {
        if self.links.get(key).is_some_and(|link| link.life.is_unwanted() && link.inbox.held == 0) {
            self.remove_link(key);
        }
    }

    pub(super) fn remove_link(&mut self, key: LinkKey) {
        let link = self.links.remove(key);
        let session = &mut self.sessions[link.session];
        session.links.remove(&key);
        // In a transaction, the commit reports it.
        if session.mode != SessionMode::Transacted {
            self.unreported = self.unreported.take().or(link.outbox.unreported);
        }
        if let Some(destination) = &link.created {
            self.temporaries.remove(destination);
        }
    }

    fn detach(&mut self, key: LinkKey) {
        let link = &self.links[key];
        let closing = match &link.purpose {
            Purpose::Send(link) => link.closes_on_detach(),
            Purpose::Receive { link, .. } => link.closes_on_detach(),
        };
        self.engine.detach(link.id, closing, None);
        // After the detach, or the broker would send them to this link again.
        self.release_prefetched(key);
    }
}

impl Link {
    /// Whether it is a closed consumer that stays attached only for its unacknowledged messages.
    fn has_departed(&self) -> bool {
        self.life.phase == Phase::Closing && self.inbox.held > 0 && !self.inbox.is_draining()
    }
}

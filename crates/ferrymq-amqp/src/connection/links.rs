//! Attaching and detaching links (AMQP 1.0, 2.6).

use ferrymq_codec::frame::Performative;
use rustc_hash::FxHashMap;

use super::{Connection, Handled, Step, Violation, fatal, find_link, find_session};
use crate::link::Link;
use crate::types::definitions::{AmqpError, ConnectionError, Error, LinkError, Role, SessionError};
use crate::types::performatives::{Attach, Detach};
use crate::{Cause, Detached, Event, LinkId, Refusal, Scope, SessionId, error};

impl<T> Connection<T> {
    /// Asks for a link. The engine sets the handle, delivery count and largest message.
    pub fn attach(&mut self, session: SessionId, attach: Attach) -> Result<LinkId, Refusal> {
        let key = (attach.name.clone(), attach.role == Role::Sender);
        if let Some(earlier) = self.link_named(&key) {
            if !earlier.reported || earlier.remote_handle.is_none() {
                return Err(Refusal::NameInUse);
            }
            // The peer must see the earlier link go before its name comes again.
            self.detach(earlier.id, earlier.closed_by_peer, None);
        }
        let id = self.add_link(session, key)?;
        self.links[id.index as usize].is_ours = true;
        self.accept(id, attach);
        Ok(id)
    }

    /// Answers [`Event::AttachRequested`]. `reply` gives the termini and settle modes, and may be
    /// the request itself: the engine sets the name, role and all that it does in `attach`.
    pub fn accept(&mut self, id: LinkId, mut reply: Attach) {
        let Some(link) = find_link(&mut self.links, id).filter(|link| !link.attach_sent) else {
            return;
        };
        link.complete_attach(&mut reply, self.config.max_message_size);
        let channel = link.session.channel;
        if link.is_attached() && (link.credit.left > 0 || link.credit.drain) {
            self.report(Event::Credit(id));
        }
        self.write(channel, &Performative::Attach(Box::new(reply)));
    }

    /// Answers [`Event::AttachRequested`] without termini, and detaches with `error`.
    pub fn refuse(&mut self, id: LinkId, mut request: Attach, error: Error) {
        (request.source, request.target) = (None, None);
        (request.offered_capabilities, request.desired_capabilities) = (None, None);
        request.properties = None;
        self.accept(id, request);
        self.detach(id, true, Some(error));
    }

    /// Detaches a link, or answers the peer's detach with an error. Without an error,
    /// [`Event::Detached`] waits for the peer's answer, and outcomes are reported until then.
    /// A message that [is partly written](Self::is_sending) is dropped.
    pub fn detach(&mut self, id: LinkId, closed: bool, error: Option<Error>) {
        let Some(link) = find_link(&mut self.links, id) else { return };
        if std::mem::replace(&mut link.detach_sent, true) {
            return;
        }
        let (session, handle) = (link.session, link.handle.into());
        if !link.attach_sent {
            let refusal = link.bare_attach();
            self.accept(id, refusal);
        }
        self.abandon_transfers(id);
        let fitted = error.as_ref().map(|error| self.fit_error(error));
        let detach = Detach { handle, closed, error: fitted };
        self.write(session.channel, &Performative::Detach(detach));
        if error.is_some() {
            self.report_detached(id, false, Cause::Local(error));
        }
    }

    /// Lets the peer settle a sending link's deliveries after a detach that does not close it
    /// (AMQP 1.0, 2.7.6). [`Event::Detached`] then waits for the last of them, the end of the
    /// session, or another attach of that name.
    pub fn allow_suspension(&mut self, id: LinkId) {
        if let Some(link) = find_link(&mut self.links, id) {
            link.can_suspend = true;
        }
    }

    /// Whether a link is detached, and waits for outcomes. [`Event::Credit`] announces that.
    pub fn is_suspended(&self, id: LinkId) -> bool {
        self.link(id).is_some_and(|link| link.is_suspended)
    }

    #[cold]
    pub(super) fn end_suspension(&mut self, id: LinkId) {
        self.report_detached(id, false, Cause::Peer(None));
        self.remove_link(id);
    }

    /// Detaches a link on the engine's own decision. A consumer of ours is not closed, since that
    /// would delete its durable subscription.
    pub(super) fn break_link(&mut self, id: LinkId, error: Error) {
        let is_consumer = self.link(id).is_some_and(|link| link.is_ours && !link.sends);
        self.detach(id, !is_consumer, Some(error));
    }

    /// The session of a link.
    pub fn session_of(&self, id: LinkId) -> Option<SessionId> {
        self.link(id).map(|link| link.session)
    }

    #[inline]
    pub(super) fn link(&self, id: LinkId) -> Option<&Link> {
        self.links.get(id.index as usize).filter(|link| link.id == id)
    }

    fn link_named(&self, key: &(String, bool)) -> Option<&Link> {
        self.link(*self.link_names.get(key)?)
    }

    pub(super) fn handle_max(&self) -> u32 {
        self.config.max_links.saturating_sub(1)
    }

    /// The link that the peer's `handle` names.
    #[inline]
    pub(super) fn link_on(
        &self,
        session: SessionId,
        handle: u32,
    ) -> Result<LinkId, Box<Violation>> {
        let handles = &self.sessions[session.channel.into()].remote_handles;
        handles.get(&handle).copied().ok_or_else(|| {
            let error =
                error(SessionError::UnattachedHandle, format!("handle {handle} has no link"));
            Violation::Session(session, error).into()
        })
    }

    pub(super) fn handle_attach(&mut self, session: SessionId, attach: Box<Attach>) -> Handled<T> {
        let (handle, highest) = (attach.handle.0, self.handle_max());
        if handle > highest {
            let problem = format!("handle {handle} is above the handle-max of {highest}");
            return Err(fatal(ConnectionError::FramingError, problem));
        }
        if self.link_on(session, handle).is_ok() {
            return Err(fatal(SessionError::HandleInUse, format!("handle {handle} is in use")));
        }

        let key = (attach.name.clone(), attach.role == Role::Receiver);
        if let Some(earlier) = self.link_named(&key).filter(|earlier| earlier.is_suspended) {
            self.end_suspension(earlier.id);
        }
        let (id, is_answer) = match self.link_named(&key) {
            Some(ours) if ours.remote_handle.is_none() && ours.session == session => {
                (ours.id, true)
            }
            _ => (self.add_requested_link(session, key)?, false),
        };
        self.sessions[session.channel.into()].remote_handles.insert(handle, id);
        let link = &mut self.links[id.index as usize];
        link.remote_handle = Some(handle);
        if !link.sends {
            link.credit.count = attach.initial_delivery_count.unwrap_or(0);
        }
        match (is_answer, link.reported) {
            (false, _) => self.report(Event::AttachRequested(id, attach)),
            (true, false) => self.report(Event::Attached(id, attach)),
            (true, true) => {}
        }
        Ok(None)
    }

    /// Adds a link that the peer asks for, which takes the place of any namesake (2.6.1).
    fn add_requested_link(
        &mut self,
        session: SessionId,
        key: (String, bool),
    ) -> Result<LinkId, Box<Violation>> {
        let earlier = self.link_named(&key).map(|link| (link.id, link.remote_handle.is_some()));
        if let Some((earlier, true)) = earlier {
            let error = error(LinkError::Stolen, "another link of this name was attached");
            self.break_link(earlier, error);
        }
        let added = self.add_link(session, key.clone());
        let id = added.map_err(|why| fatal(AmqpError::ResourceLimitExceeded, why.to_string()))?;
        if let Some((unanswered, false)) = earlier {
            // Two attaches crossed. Ours keeps the name, or its answer would pass for a request.
            self.link_names.insert(key, unanswered);
        }
        Ok(id)
    }

    pub(super) fn handle_detach(&mut self, session: SessionId, detach: Detach) -> Handled<T> {
        let id = self.link_on(session, detach.handle.0)?;
        let is_sending = self.is_sending(id);
        let link = &mut self.links[id.index as usize];
        (link.detach_received, link.closed_by_peer) = (true, detach.closed);
        let cause = match detach.error {
            None if link.detach_sent => Cause::Local(None),
            error => Cause::Peer(error),
        };
        // The peer cannot settle a delivery that it has only part of.
        link.is_suspended = link.can_suspend
            && link.unsettled > 0
            && !(detach.closed || link.detach_sent || is_sending)
            && cause.is_clean();
        if link.is_suspended {
            self.report(Event::Credit(id));
        } else {
            self.report_detached(id, detach.closed, cause);
        }
        self.steps.push_back(Step::AnswerDetach(id, detach.closed));
        Ok(None)
    }

    pub(super) fn answer_detach(&mut self, id: LinkId, closed: bool) {
        self.detach(id, closed, None);
        if self.link(id).is_some_and(|link| link.is_suspended && !link.reported) {
            self.release_remote_handle(id);
        } else {
            self.remove_link(id);
        }
    }

    /// Ends every link of a session without a detach.
    pub(super) fn drop_links(&mut self, id: SessionId, scope: Scope, cause: &Cause) {
        let Some(session) = find_session(&mut self.sessions, id) else { return };
        let links: Vec<LinkId> = session.links.iter().map(|(_, link)| *link).collect();
        let mut tokens = FxHashMap::<LinkId, Vec<T>>::default();
        for (link, token) in session.unsettled.take_all(|_| true) {
            tokens.entry(link).or_default().push(token);
        }
        for link in links {
            if self.link(link).is_some_and(|link| !link.reported) {
                let (cause, unsettled) = (cause.clone(), tokens.remove(&link).unwrap_or_default());
                let detached = Detached { link, scope, closed: false, cause, unsettled };
                self.report(Event::Detached(Box::new(detached)));
            }
            self.remove_link(link);
        }
    }

    fn report_detached(&mut self, id: LinkId, closed: bool, cause: Cause) {
        let Some(link) = find_link(&mut self.links, id) else { return };
        if std::mem::replace(&mut link.reported, true) {
            return;
        }
        let mut unsettled = Vec::new();
        if link.unsettled > 0 {
            let sent = &mut self.sessions[link.session.channel.into()].unsettled;
            unsettled.extend(sent.take_all(|link| link == id).into_iter().map(|(_, token)| token));
        }
        self.abandon_transfers(id);
        let detached = Detached { link: id, scope: Scope::Link, closed, cause, unsettled };
        self.report(Event::Detached(Box::new(detached)));
    }

    /// Forgets the delivery that the link has partly sent or received.
    fn abandon_transfers(&mut self, id: LinkId) {
        let Some(link) = find_link(&mut self.links, id) else { return };
        self.arriving_bytes -= link.arriving.take().map_or(0, |arriving| arriving.payload.len());
        let session = &mut self.sessions[link.session.channel.into()];
        if session.unfinished.take_if(|unfinished| unfinished.link == id).is_some() {
            self.unfinished.retain(|other| *other != session.id);
        }
    }

    fn add_link(&mut self, session: SessionId, key: (String, bool)) -> Result<LinkId, Refusal> {
        let generation = self.next_generation();
        let owner = find_session(&mut self.sessions, session).filter(|found| found.is_open());
        let owner = owner.ok_or(Refusal::Closed)?;
        let handle = owner.links.vacant_key() as u32;
        if handle > owner.remote_handle_max || self.links.len() >= self.config.max_links as usize {
            return Err(Refusal::TooManyLinks);
        }
        let id = LinkId { index: self.links.vacant_key() as u32, generation };
        owner.links.insert(id);
        self.links.insert(Link::new(id, session, key.0.clone(), key.1, handle));
        self.link_names.insert(key, id);
        Ok(id)
    }

    fn release_name(&mut self, id: LinkId) {
        let Some(link) = self.link(id) else { return };
        let key = (link.name.clone(), link.sends);
        if self.link_names.get(&key) == Some(&id) {
            self.link_names.remove(&key);
        }
    }

    fn release_remote_handle(&mut self, id: LinkId) {
        if let Some(link) = find_link(&mut self.links, id)
            && let Some(handle) = link.remote_handle.take()
        {
            self.sessions[link.session.channel.into()].remote_handles.remove(&handle);
        }
    }

    fn remove_link(&mut self, id: LinkId) {
        if self.link(id).is_none() {
            return;
        }
        self.abandon_transfers(id);
        self.release_name(id);
        self.release_remote_handle(id);
        let link = self.links.remove(id.index as usize);
        self.sessions[link.session.channel.into()].links.remove(link.handle as usize);
    }
}

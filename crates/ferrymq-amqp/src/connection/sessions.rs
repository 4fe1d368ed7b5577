//! Beginning and ending sessions, and flow frames (AMQP 1.0, 2.5).

use ferrymq_codec::frame::Performative;

use super::{Connection, Handled, Phase, Step, Violation, fatal, find_link, find_session};
use crate::session::Session;
use crate::types::definitions::{AmqpError, ConnectionError, Error};
use crate::types::performatives::{Begin, End, Flow};
use crate::{Cause, Event, LinkId, Refusal, Scope, SessionId, error};

/// The flow property that asks for transactional acquisition (4.4.3).
const TXN_ID: &str = "txn-id";

impl<T> Connection<T> {
    /// Begins a session. Links may be attached before the peer has answered.
    pub fn begin(&mut self) -> Result<SessionId, Refusal> {
        let is_live = matches!(self.phase, Phase::Handshake(_) | Phase::AwaitingOpen | Phase::Open);
        if !is_live || !self.open_sent || self.close_sent.is_some() {
            return Err(Refusal::Closed);
        }
        let id = self.add_session()?;
        self.write_begin(id);
        Ok(id)
    }

    /// Ends a session, and with it its links. Without an error, [`Event::Ended`] waits for the
    /// peer's answer.
    pub fn end(&mut self, id: SessionId, error: Option<Error>) {
        let Some(session) = find_session(&mut self.sessions, id) else { return };
        if std::mem::replace(&mut session.end_sent, true) {
            return;
        }
        let fitted = error.as_ref().map(|error| self.fit_error(error));
        self.write(id.channel, &Performative::End(End { error: fitted }));
        let cause = Cause::Local(error);
        self.drop_links(id, Scope::Session, &cause);
        if !cause.is_clean() {
            self.report_ended(id, cause);
        }
    }

    /// The session that the peer's `channel` names; `None` if its frames are to be ignored.
    #[inline]
    pub(super) fn receiving_session(
        &self,
        channel: u16,
    ) -> Result<Option<SessionId>, Box<Violation>> {
        if self.close_sent.is_some() {
            return Ok(None);
        }
        let id = self.session_on(channel)?;
        Ok((!self.sessions[id.channel.into()].end_sent).then_some(id))
    }

    pub(super) fn handle_begin(&mut self, channel: u16, begin: &Begin) -> Handled<T> {
        self.check_channel(channel)?;
        // No answer may go before our open.
        self.open(|_| {});
        if self.close_sent.is_some() {
            return Ok(None);
        }
        if self.remote_channels.contains_key(&channel) {
            return Err(fatal(AmqpError::IllegalState, format!("channel {channel} is in use")));
        }
        let id = match begin.remote_channel {
            None => self
                .add_session()
                .map_err(|refusal| fatal(AmqpError::ResourceLimitExceeded, refusal.to_string()))?,
            Some(ours) => match self.sessions.get(ours.into()) {
                Some(session) if session.remote_channel.is_none() => session.id,
                _ => {
                    let problem = format!("no session on channel {ours} awaits a begin");
                    return Err(fatal(ConnectionError::FramingError, problem));
                }
            },
        };
        self.sessions[id.channel.into()].handle_begin(channel, begin);
        self.remote_channels.insert(channel, id);
        if begin.remote_channel.is_none() {
            self.write_begin(id);
        }
        Ok((!self.sessions[id.channel.into()].reported).then_some(Event::Begun(id)))
    }

    pub(super) fn handle_end(&mut self, channel: u16, end: End) -> Handled<T> {
        let id = self.session_on(channel)?;
        let session = &mut self.sessions[id.channel.into()];
        session.end_received = true;
        let cause = match end.error {
            None if session.end_sent => Cause::Local(None),
            error => Cause::Peer(error),
        };
        self.drop_links(id, Scope::Session, &cause);
        self.report_ended(id, cause);
        self.steps.push_back(Step::AnswerEnd(id));
        Ok(None)
    }

    pub(super) fn answer_end(&mut self, id: SessionId) {
        self.end(id, None);
        self.remove_session(id);
    }

    pub(super) fn handle_flow(&mut self, session: SessionId, flow: &Flow) -> Handled<T> {
        self.sessions[session.channel.into()].handle_flow(flow);
        let Some(handle) = &flow.handle else {
            if flow.echo {
                self.write_flow(session, None);
            }
            return Ok(None);
        };
        let id = self.link_on(session, handle.0)?;
        let link = &mut self.links[id.index as usize];
        if link.is_ending() {
            return Ok(None);
        }
        if flow.properties.iter().flat_map(|fields| fields.keys()).any(|key| key.as_str() == TXN_ID)
        {
            let error =
                error(AmqpError::NotImplemented, "transactional acquisition is not supported");
            return Err(Violation::Link(id, error).into());
        }
        let (is_answered, mut must_reply) = (link.attach_sent, flow.echo);
        if link.sends {
            link.credit.handle_receiver_flow(flow);
            if is_answered {
                self.report(Event::Credit(id));
            }
        } else {
            must_reply |= link.credit.handle_sender_flow(flow);
            self.report_if_drained(id);
        }
        if must_reply && is_answered {
            self.write_flow(session, Some(id));
        }
        Ok(None)
    }

    pub(super) fn write_flow(&mut self, id: SessionId, link: Option<LinkId>) {
        self.write_flow_after(id, link, false);
    }

    /// Writes a flow, which says so if it follows a drain.
    pub(super) fn write_flow_after(&mut self, id: SessionId, link: Option<LinkId>, drained: bool) {
        let Some(session) = find_session(&mut self.sessions, id) else { return };
        if let Some(unfinished) =
            session.unfinished.as_mut().filter(|found| Some(found.link) == link)
        {
            unfinished.flow_due = true;
            unfinished.drained |= drained;
            return;
        }
        let mut flow = session.flow(self.config.incoming_window);
        if let Some(link) = link.and_then(|link| find_link(&mut self.links, link)) {
            link.complete_flow(&mut flow);
        }
        flow.drain |= drained;
        self.write(id.channel, &Performative::Flow(flow));
    }

    pub(super) fn report_ended(&mut self, id: SessionId, cause: Cause) {
        if let Some(session) = find_session(&mut self.sessions, id)
            && !std::mem::replace(&mut session.reported, true)
        {
            self.report(Event::Ended(id, Box::new(cause)));
        }
    }

    pub(super) fn remove_session(&mut self, id: SessionId) {
        if find_session(&mut self.sessions, id).is_some()
            && let Some(channel) = self.sessions.remove(id.channel.into()).remote_channel
        {
            self.remote_channels.remove(&channel);
        }
    }

    fn add_session(&mut self) -> Result<SessionId, Refusal> {
        let highest = self.config.channel_max.min(self.peer_channel_max);
        let free = u16::try_from(self.sessions.vacant_key()).ok();
        let channel = free.filter(|free| *free <= highest).ok_or(Refusal::TooManySessions)?;
        let id = SessionId { channel, generation: self.next_generation() };
        self.sessions.insert(Session::new(id, self.config.incoming_window));
        Ok(id)
    }

    fn write_begin(&mut self, id: SessionId) {
        let begin = self.sessions[id.channel.into()].begin(self.handle_max());
        self.write(id.channel, &Performative::Begin(Box::new(begin)));
    }

    #[inline]
    fn session_on(&self, channel: u16) -> Result<SessionId, Box<Violation>> {
        if let Some(id) = self.remote_channels.get(&channel) {
            return Ok(*id);
        }
        self.check_channel(channel)?;
        Err(fatal(ConnectionError::FramingError, format!("channel {channel} has no session")))
    }

    fn check_channel(&self, channel: u16) -> Result<(), Box<Violation>> {
        if !matches!(self.phase, Phase::Open) {
            return Err(fatal(AmqpError::IllegalState, "the first frame must be an open"));
        }
        let highest = self.config.channel_max;
        if channel > highest {
            let problem = format!("channel {channel} is above the channel-max of {highest}");
            return Err(fatal(ConnectionError::FramingError, problem));
        }
        Ok(())
    }
}

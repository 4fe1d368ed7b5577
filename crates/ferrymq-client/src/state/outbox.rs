//! Sending, and completing sends in order.

use std::borrow::Cow;
use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::task::{Poll, Waker, ready};
use std::time::SystemTime;

use bytes::Bytes;
use ferrymq_amqp::Outgoing;
use ferrymq_amqp::types::messaging::{DeliveryState, Outcome};
use ferrymq_jms::{SendHeaders, WireId};
use tokio::time::Instant;
use uuid::Uuid;

use super::purpose::check_name;
use super::resending::with_duplicate_id;
use super::{LinkKey, SessionKey, State, Token};
use crate::{Destination, Error, ErrorKind, Message, Result, SendOptions, Sent};

/// A larger message is handed to the engine whole, so that it is not copied again and the scratch
/// buffer does not stay large.
const LARGE_MESSAGE: usize = 256 << 10;

#[derive(Default)]
pub(super) struct Outbox {
    /// Names a producer that keeps its messages until they are confirmed, to send them again.
    pub id: Option<Uuid>,
    /// The numbers of the sends that an earlier link had, and this one has not had yet.
    pub to_resend: Range<u64>,
    /// The sends that are not complete, oldest first.
    pending: VecDeque<Pending>,
    /// How many are complete, which is also the number of the oldest pending one.
    pub completed: u64,
    /// The errors of complete sends, until their confirmations claim them.
    failures: HashMap<u64, Error>,
    /// The first error whose confirmation was dropped.
    pub unreported: Option<Error>,
    can_delay: bool,
    max_message_size: Option<u64>,
    is_blocked: bool,
}

struct Pending {
    /// Empty unless it may be sent again.
    payload: Bytes,
    deadline: Instant,
    outcome: Option<Result<()>>,
    waker: Option<Waker>,
    is_abandoned: bool,
}

impl Outbox {
    pub fn new(id: Option<Uuid>) -> Self {
        Self { id, ..Self::default() }
    }

    pub fn unconfirmed_payload(&mut self, number: u64) -> Option<&Bytes> {
        self.find(number).filter(|send| send.outcome.is_none()).map(|send| &send.payload)
    }

    pub fn set_limits(&mut self, can_delay: bool, max_message_size: Option<u64>) {
        self.can_delay = can_delay;
        self.max_message_size = max_message_size.filter(|size| *size > 0);
    }

    pub fn is_idle(&self) -> bool {
        self.pending.is_empty()
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.pending.front().map(|send| send.deadline)
    }

    #[inline]
    pub fn begun(&self) -> u64 {
        self.completed + self.pending.len() as u64
    }

    #[inline]
    fn find(&mut self, number: u64) -> Option<&mut Pending> {
        self.pending.get_mut(number.checked_sub(self.completed)?.try_into().ok()?)
    }

    #[inline]
    fn claim_failure(&mut self, number: u64) -> Option<Error> {
        if self.failures.is_empty() { None } else { self.failures.remove(&number) }
    }

    fn note_unreported(&mut self, error: Error) {
        if self.unreported.is_none() {
            tracing::warn!(%error, "a send failed that nobody waits for");
            self.unreported = Some(error);
        }
    }
}

impl State {
    /// Sends the message if the link can, and returns the send's number.
    #[inline]
    pub fn poll_send(
        &mut self,
        key: LinkKey,
        message: &Message,
        destination: &Destination,
        options: &SendOptions,
        waker: &Waker,
    ) -> Poll<Result<(u64, Sent)>> {
        ready!(self.poll_sendable(key, waker))?;
        check_name(destination)?;
        let link = &mut self.links[key];
        if !options.delivery_delay.is_zero() && !link.outbox.can_delay {
            return Poll::Ready(Err(ferrymq_jms::Error::Unsupported("delivery delay").into()));
        }

        let sent_at = SystemTime::now();
        let (id, id_text) = (!options.disable_message_id).then(|| self.message_ids.next()).unzip();
        let headers = SendHeaders {
            message_id: id_text.map(WireId::String),
            user_id: self.settings.user_id(),
            dialect: &self.broker.dialect,
            ..options.headers(destination, sent_at)
        };
        let number = link.outbox.begun();
        let message = match link.outbox.id {
            Some(producer) if self.broker.is_artemis => {
                with_duplicate_id(message, producer, number)?
            }
            _ => Cow::Borrowed(message),
        };
        self.scratch.clear();
        message.encode(&headers, &mut self.scratch)?;
        let size = self.scratch.len();
        let tail = match size {
            ..LARGE_MESSAGE => Bytes::new(),
            _ => std::mem::take(&mut self.scratch).into(),
        };
        if let Some(limit) = link.outbox.max_message_size.filter(|limit| size as u64 > *limit) {
            let message =
                format_args!("the message has {size} bytes, and the broker takes {limit}");
            return Poll::Ready(Err(Error::new(ErrorKind::ResourceAllocation, message)));
        }

        let session = &mut self.sessions[link.session];
        let (state, token) = (session.transaction.enlist_send(), Some(Token::Send(number)));
        let outgoing = Outgoing { head: &self.scratch, tail: &tail, state, token };
        self.engine.send_numbered(link.id, number, outgoing);
        let payload = match link.outbox.id {
            None => Bytes::new(),
            Some(_) if tail.is_empty() => Bytes::copy_from_slice(&self.scratch),
            Some(_) => tail,
        };
        session.unconfirmed += 1;
        let deadline = Instant::now() + self.settings.send_timeout;
        let send = Pending { payload, deadline, outcome: None, waker: None, is_abandoned: false };
        link.outbox.pending.push_back(send);
        self.look_again_at(deadline);
        self.wake_driver();
        let sent = Sent { destination: destination.clone(), id, sent_at, options: *options };
        Poll::Ready(Ok((number, sent)))
    }

    #[inline]
    pub fn poll_confirmed(&mut self, key: LinkKey, number: u64, waker: &Waker) -> Poll<Result<()>> {
        let outbox = &mut self.links[key].outbox;
        match outbox.find(number) {
            Some(send) => {
                send.waker = Some(waker.clone());
                Poll::Pending
            }
            None => Poll::Ready(outbox.claim_failure(number).map_or(Ok(()), Err)),
        }
    }

    #[inline]
    pub fn abandon_confirmation(&mut self, key: LinkKey, number: u64) {
        let outbox = &mut self.links[key].outbox;
        if let Some(send) = outbox.find(number) {
            send.is_abandoned = true;
        } else if let Some(error) = outbox.claim_failure(number) {
            outbox.note_unreported(error);
        }
    }

    pub fn sends_begun(&self, key: LinkKey) -> u64 {
        self.links[key].outbox.begun()
    }

    /// Waits until `count` sends are complete.
    pub fn poll_flushed(&mut self, key: LinkKey, count: u64, waker: &Waker) -> Poll<Result<()>> {
        let link = &mut self.links[key];
        if link.outbox.completed < count {
            return link.life.watch(waker);
        }
        Poll::Ready(self.take_unreported_of_link(key))
    }

    pub fn take_unreported_of_link(&mut self, key: LinkKey) -> Result<()> {
        self.links[key].outbox.unreported.take().map_or(Ok(()), Err)
    }

    pub fn take_unreported_of_session(&mut self, key: SessionKey) -> Result<()> {
        let links = self.sessions[key].link_list();
        links.into_iter().try_for_each(|link| self.take_unreported_of_link(link))
    }

    pub fn take_unreported(&mut self) -> Result<()> {
        self.unreported.take().map_or(Ok(()), Err)?;
        self.session_list().into_iter().try_for_each(|key| self.take_unreported_of_session(key))
    }

    pub(super) fn on_credit(&mut self, key: LinkKey) {
        let link = &self.links[key];
        let id = link.id;
        if link.purpose.is_coordinator() {
            self.send_transaction_requests(link.session);
        } else if link.outbox.is_blocked && self.engine.credit(id) > 0 {
            return;
        }
        self.engine.finish_drain(id);
    }

    /// Room also comes without an event: from a write, or from the session's window.
    pub(super) fn wake_unblocked(&mut self) {
        for key in std::mem::take(&mut self.blocked) {
            let link = &mut self.links[key];
            link.outbox.is_blocked = !self.engine.can_send(link.id);
            if link.outbox.is_blocked {
                self.blocked.push(key);
            } else if link.purpose.is_coordinator() {
                let session = link.session;
                self.send_transaction_requests(session);
            } else {
                link.life.notify(&mut self.wakeups);
                self.resend(key);
            }
        }
    }

    /// Whether the link can send now. If not, it is looked at after each read and write.
    #[inline]
    pub(super) fn can_send_or_block(&mut self, key: LinkKey) -> bool {
        let link = &mut self.links[key];
        let can_send = self.engine.can_send(link.id);
        if !can_send && !std::mem::replace(&mut link.outbox.is_blocked, true) {
            self.blocked.push(key);
        }
        can_send
    }

    #[inline]
    pub(super) fn on_send_settled(
        &mut self,
        key: LinkKey,
        number: u64,
        state: Option<DeliveryState>,
    ) {
        // A send that timed out is no longer there.
        if let Some(send) = self.links[key].outbox.find(number) {
            send.outcome.get_or_insert_with(|| outcome_of(state, "the message"));
            if self.complete_sends(key) {
                self.advance_after_sends(key);
            }
        }
    }

    pub(super) fn expire_sends(&mut self, key: LinkKey, now: Instant) {
        let Some(link) = self.links.get_mut(key) else { return };
        let what = "the broker did not confirm the message";
        for send in link.outbox.pending.iter_mut().take_while(|send| send.deadline <= now) {
            send.outcome
                .get_or_insert_with(|| Err(Error::timeout(what, self.settings.send_timeout)));
        }
        if self.complete_sends(key) {
            self.advance_after_sends(key);
        }
    }

    pub(super) fn fail_sends(&mut self, key: LinkKey, error: &Error) {
        for send in &mut self.links[key].outbox.pending {
            send.outcome.get_or_insert_with(|| Err(error.clone()));
        }
        self.complete_sends(key);
    }

    #[inline]
    fn poll_sendable(&mut self, key: LinkKey, waker: &Waker) -> Poll<Result<()>> {
        self.check_link(key)?;
        if self.poll_ready_for_work(self.links[key].session, waker)?.is_ready()
            && self.can_send_or_block(key)
            && self.links[key].outbox.to_resend.is_empty()
        {
            return Poll::Ready(Ok(()));
        }
        self.links[key].life.watch(waker)
    }

    /// Completes the oldest sends that have an outcome. True if that left none pending.
    #[inline]
    fn complete_sends(&mut self, key: LinkKey) -> bool {
        let link = &mut self.links[key];
        let (outbox, session) = (&mut link.outbox, &mut self.sessions[link.session]);
        let before = outbox.completed;
        while let Some(send) = outbox.pending.pop_front_if(|send| send.outcome.is_some()) {
            if let Some(Err(error)) = send.outcome {
                session.transaction.doom(&error);
                if send.is_abandoned {
                    outbox.note_unreported(error);
                } else {
                    outbox.failures.insert(outbox.completed, error);
                }
            }
            self.wakeups.extend(send.waker);
            outbox.completed += 1;
            session.unconfirmed -= 1;
        }
        let has_progressed = outbox.completed > before;
        if has_progressed {
            link.life.notify(&mut self.wakeups);
        }
        has_progressed && outbox.is_idle()
    }

    fn advance_after_sends(&mut self, key: LinkKey) {
        let session = self.links[key].session;
        self.advance_link(key);
        self.advance_session(session);
    }
}

/// Only acceptance is success, in a transaction or outside one.
#[inline]
pub(super) fn outcome_of(state: Option<DeliveryState>, what: &str) -> Result<()> {
    let rejection = match state {
        Some(DeliveryState::Accepted(_)) => return Ok(()),
        Some(DeliveryState::Rejected(rejected)) => rejected.error,
        Some(DeliveryState::TransactionalState(state)) => match state.outcome {
            Some(Outcome::Accepted(_)) => return Ok(()),
            Some(Outcome::Rejected(rejected)) => rejected.error,
            _ => None,
        },
        _ => None,
    };
    let what = format_args!("the broker did not accept {what}");
    Err(Error::refused(what, rejection, ErrorKind::Refused))
}

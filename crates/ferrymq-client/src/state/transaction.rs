//! A session's transaction, and its dealings with the broker's coordinator (AMQP 1.0, part 4).

use std::collections::VecDeque;
use std::task::{Poll, Waker};

use bytes::Bytes;
use ferrymq_amqp::types::messaging::{Accepted, DeliveryState, Outcome};
use ferrymq_amqp::types::transaction::{Declare, Discharge, TransactionId, TransactionalState};
use ferrymq_amqp::{Outgoing, SessionId};
use ferrymq_codec::frame::Control;
use ferrymq_codec::{Encode, SectionKind, Writer};
use ferrymq_jms::link::ProducerLink;

use super::outbox::outcome_of;
use super::{LinkKey, Phase, Purpose, SessionKey, State, Token};
use crate::{Error, ErrorKind, Result, SessionMode};

#[derive(Default)]
pub(super) struct Transaction {
    coordinator: Option<LinkKey>,
    status: Status,
    /// Whether anything was sent or received in it.
    pub has_work: bool,
    /// Why it can only roll back.
    pub doomed: Option<Error>,
    /// Requests that wait for the coordinator's credit.
    requests: VecDeque<(Token, Vec<u8>)>,
}

#[derive(Default)]
enum Status {
    #[default]
    Undeclared,
    Declaring,
    Open {
        id: TransactionId,
        /// The state that consumes a message in this transaction.
        consumed: DeliveryState,
    },
    /// The broker refused it, or has dropped it with its work.
    Lost(Error),
}

impl Transaction {
    /// The state of a send, if there is a transaction.
    #[inline]
    pub fn enlist_send(&mut self) -> Option<DeliveryState> {
        let Status::Open { id, .. } = &self.status else { return None };
        self.has_work = true;
        let state = TransactionalState { txn_id: id.clone(), outcome: None };
        Some(DeliveryState::TransactionalState(state))
    }

    /// The state of a received message, if there is a transaction.
    #[inline]
    pub fn enlist_receipt(&mut self) -> Option<&DeliveryState> {
        let Status::Open { consumed, .. } = &self.status else { return None };
        self.has_work = true;
        Some(consumed)
    }

    pub fn doom(&mut self, error: &Error) {
        if self.has_work {
            self.doomed.get_or_insert_with(|| error.clone());
        }
    }

    fn is_declaring(&self) -> bool {
        matches!(self.status, Status::Declaring)
    }

    /// Whether a discharge has been asked for and has not left.
    fn is_discharge_unsent(&self) -> bool {
        self.requests.iter().any(|(token, _)| matches!(token, Token::Discharge))
    }
}

impl State {
    /// Whether the session may send and receive: no conclusion is under way, and a transacted one
    /// has its transaction.
    #[inline]
    pub(super) fn poll_ready_for_work(
        &mut self,
        key: SessionKey,
        waker: &Waker,
    ) -> Poll<Result<()>> {
        let session = &mut self.sessions[key];
        let transaction = &mut session.transaction;
        if session.conclusion.is_none() {
            match &transaction.status {
                _ if session.mode != SessionMode::Transacted => return Poll::Ready(Ok(())),
                Status::Open { .. } => return Poll::Ready(Ok(())),
                Status::Declaring => {}
                Status::Undeclared if session.id == SessionId::NONE => {}
                Status::Undeclared => self.declare(key)?,
                Status::Lost(error) if transaction.has_work => {
                    return Poll::Ready(Err(error.rolled_back()));
                }
                // Nothing was lost, so the next call may try again.
                Status::Lost(error) => {
                    let error = error.clone();
                    transaction.status = Status::Undeclared;
                    return Poll::Ready(Err(error));
                }
            }
        }
        self.sessions[key].life.watch(waker)
    }

    /// Ends the transaction, and returns whether the broker has one and will answer.
    pub(super) fn discharge(&mut self, key: SessionKey, fail: bool) -> bool {
        let transaction = &mut self.sessions[key].transaction;
        (transaction.has_work, transaction.doomed) = (false, None);
        let Status::Open { id, .. } = std::mem::take(&mut transaction.status) else { return false };
        self.request(key, Token::Discharge, Control(&Discharge { txn_id: id, fail: Some(fail) }));
        true
    }

    /// Rolls back before the session ends, so that the broker counts the attempt.
    pub(super) fn abort_transaction(&mut self, key: SessionKey) {
        if self.sessions[key].transaction.has_work {
            self.discharge(key, true);
        }
    }

    pub(super) fn declare(&mut self, key: SessionKey) -> Result<()> {
        if self.sessions[key].transaction.coordinator.is_none() {
            let link = self.attach(key, Purpose::Send(ProducerLink::Coordinator))?;
            // It has no handle, and goes when it ends.
            self.links[link].life.holders = 0;
            self.sessions[key].transaction.coordinator = Some(link);
        }
        self.sessions[key].transaction.status = Status::Declaring;
        self.request(key, Token::Declare, Control(&Declare { global_id: None }));
        Ok(())
    }

    pub(super) fn on_declared(&mut self, key: SessionKey, state: Option<DeliveryState>) {
        let session = &mut self.sessions[key];
        session.transaction.status =
            match state {
                Some(DeliveryState::Declared(declared)) => {
                    let (id, outcome) = (declared.txn_id, Some(Outcome::Accepted(Accepted {})));
                    let state = TransactionalState { txn_id: id.clone(), outcome };
                    Status::Open { id, consumed: DeliveryState::TransactionalState(state) }
                }
                state => Status::Lost(outcome_of(state, "a new transaction").err().unwrap_or_else(
                    || Error::new(ErrorKind::Refused, "the broker gave the transaction no id"),
                )),
            };
        self.note_coordinator_answered(key);
    }

    pub(super) fn send_transaction_requests(&mut self, key: SessionKey) {
        let Some(link) = self.sessions[key].transaction.coordinator else { return };
        while !self.sessions[key].transaction.requests.is_empty()
            && self.can_send_or_block(link)
            && let Some((token, body)) = self.sessions[key].transaction.requests.pop_front()
        {
            let request =
                Outgoing { head: &body, tail: &Bytes::new(), state: None, token: Some(token) };
            self.engine.send(self.links[link].id, request);
        }
    }

    /// A transaction cannot commit without its coordinator, or a consumer that took part.
    pub(super) fn lose_link_of_transaction(&mut self, link: LinkKey, error: Error) {
        let key = self.links[link].session;
        let transaction = &mut self.sessions[key].transaction;
        if transaction.coordinator != Some(link) {
            if self.links[link].inbox.held > 0 {
                transaction.doom(&error);
            }
            return;
        }
        let was_discharge_sent = !transaction.is_discharge_unsent();
        transaction.coordinator = None;
        transaction.requests.clear();
        transaction.doom(&error);
        // Only a refused coordinator is news to a transaction without work.
        let was_refused = transaction.is_declaring() && self.sessions[key].conclusion.is_none();
        let transaction = &mut self.sessions[key].transaction;
        transaction.status = match transaction.has_work || was_refused {
            true => Status::Lost(error.clone()),
            false => Status::Undeclared,
        };
        self.on_coordinator_lost(key, error, was_discharge_sent);
        self.note_coordinator_answered(key);
    }

    /// The broker rolls back when it loses the session. A transaction without work just starts anew.
    pub(super) fn interrupt_transaction(&mut self, key: SessionKey, error: &Error) {
        let transaction = &mut self.sessions[key].transaction;
        let Some(coordinator) = transaction.coordinator else { return };
        if transaction.is_declaring() {
            transaction.status = Status::Undeclared;
        }
        self.finish_link(coordinator, Some(error.clone()));
    }

    /// Lifts the deadline if nothing else is awaited, and wakes those who wait for a transaction.
    pub(super) fn note_coordinator_answered(&mut self, key: SessionKey) {
        let session = &mut self.sessions[key];
        let is_discharging = session.conclusion.as_ref().is_some_and(|found| found.is_discharging);
        if session.life.phase < Phase::Leaving
            && !session.transaction.is_declaring()
            && !is_discharging
        {
            session.life.deadline = None;
        }
        session.life.notify(&mut self.wakeups);
    }

    fn request(&mut self, key: SessionKey, token: Token, request: impl Encode) {
        let mut body = Vec::new();
        Writer::new(&mut body).described(SectionKind::AmqpValue.descriptor(), |value| {
            value.put(request);
        });
        self.sessions[key].life.deadline = Some(self.request_deadline());
        self.sessions[key].transaction.requests.push_back((token, body));
        self.send_transaction_requests(key);
    }
}

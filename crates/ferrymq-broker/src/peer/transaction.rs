//! Local transactions (AMQP 1.0, part 4). Nothing of one reaches a queue or the store before its
//! commit, which is then one batch.

use std::sync::Arc;

use ferrymq_amqp::types::definitions::{AmqpError, Error, ErrorCondition};
use ferrymq_amqp::types::messaging::{Accepted, DeliveryState, Outcome, Rejected};
use ferrymq_amqp::types::transaction::{
    Declare, Declared, Discharge, TransactionError, TransactionId, TransactionalState,
};
use ferrymq_amqp::{Delivery, LinkId, error};
use ferrymq_codec::frame::from_control;
use ferrymq_codec::{DecodeError, Sections};
use tokio::time::Instant;

use super::producer::malformed;
use super::settlements::Settlements;
use super::work::{Answer, Send};
use super::{LinkRole, Peer};
use crate::alarms::Alarm;
use crate::queue::{Queue, Settlement, Uncommitted, Verdict};
use crate::registry::{Refusal, refusal};

/// The most open transactions of one connection: four for each session that it may have.
const MAX_TRANSACTIONS: usize = 16_384;
const CONTROL_CREDIT: u32 = 1000;

#[derive(Debug)]
pub(super) struct Coordinator {
    can_reject: bool,
    /// When it next looks for abandoned transactions.
    alarm: Option<Instant>,
}

impl Coordinator {
    pub fn new(can_reject: bool) -> Self {
        Self { can_reject, alarm: None }
    }
}

#[derive(Debug)]
pub(super) struct Transaction {
    coordinator: LinkId,
    sends: Vec<Send>,
    /// The memory that they take.
    bytes: u64,
    /// The producers whose credit ignores them.
    producers: Vec<LinkId>,
    settlements: Settlements,
    /// When the work that it holds is given up. An empty transaction has no deadline.
    deadline: Option<Instant>,
    /// Why it can no longer commit.
    failure: Option<Refusal>,
}

impl Transaction {
    /// What it has sent, which is not held against `producer` until the discharge.
    pub fn excuse(&mut self, producer: LinkId) -> Uncommitted {
        if !self.producers.contains(&producer) {
            self.producers.push(producer);
        }
        Uncommitted { messages: self.sends.len() as u64, bytes: self.bytes }
    }

    fn roll_back(&mut self, verdict: &Verdict, settlements: &mut Settlements) {
        self.sends.drain(..).for_each(|send| send.abandon());
        settlements.absorb(std::mem::take(&mut self.settlements), Some(verdict));
        self.deadline = None;
    }

    fn add_send(&mut self, send: Result<Send, Refusal>, limit: u64) -> Result<(), Refusal> {
        if let Ok(send) = &send {
            self.bytes += send.message.cost() as u64;
        }
        match send {
            Ok(send) => self.sends.push(send),
            Err(refusal) => drop(self.failure.get_or_insert(refusal)),
        }
        if self.bytes > limit && self.failure.is_none() {
            let problem = format!(
                "the transaction is over the limit of {limit} bytes (max_transaction_size, or half of max_memory)"
            );
            self.failure = Some(refusal(AmqpError::ResourceLimitExceeded, problem));
        }
        let Some(failure) = &self.failure else { return Ok(()) };
        self.sends.drain(..).for_each(|send| send.abandon());
        Err(failure.clone())
    }
}

enum Request {
    Declare(Declare),
    Discharge(Discharge),
}

impl Request {
    fn read(payload: &[u8]) -> Result<Self, DecodeError> {
        let body =
            Sections::parse(payload)?.body().next().ok_or(DecodeError::MissingField("body"))?.value;
        let (descriptor, fields) = body.described()?;
        if descriptor.is(0x31, "amqp:declare:list") {
            let is_local =
                fields.list()?.next().transpose()?.is_none_or(|global_id| global_id.is_null());
            Ok(Self::Declare(if is_local {
                Declare { global_id: None }
            } else {
                from_control(body)?
            }))
        } else if descriptor.is(0x32, "amqp:discharge:list") {
            let mut fields = fields.list()?;
            let txn_id = fields.mandatory::<&[u8]>("txn-id")?.to_vec().into();
            Ok(Self::Discharge(Discharge { txn_id, fail: fields.field()? }))
        } else {
            Err(DecodeError::Malformed("a coordinator takes only declare and discharge"))
        }
    }
}

impl Peer {
    pub(super) fn handle_control(&mut self, delivery: &Delivery) {
        let answer = match Request::read(&delivery.payload) {
            _ if delivery.receipt.is_presettled() => Err(refusal(
                AmqpError::IllegalState,
                "a declare or discharge must not be sent settled",
            )),
            Ok(Request::Declare(Declare { global_id: Some(_) })) => Err(refusal(
                AmqpError::NotImplemented,
                "distributed transactions are not supported",
            )),
            Ok(Request::Declare(_)) => self.declare(delivery.link),
            Ok(Request::Discharge(discharge)) => self.discharge(&discharge),
            Err(cause) => Err(malformed(cause)),
        };
        match answer {
            Ok(answer) => self.work.answers.push((delivery.receipt, answer)),
            Err(refusal) => {
                let can_reject =
                    self.coordinator(delivery.link).is_some_and(|found| found.can_reject);
                self.reject(delivery.link, delivery.receipt, can_reject, *refusal);
            }
        }
    }

    fn declare(&mut self, coordinator: LinkId) -> Result<Answer, Refusal> {
        if self.transactions.len() >= MAX_TRANSACTIONS {
            let problem =
                format!("the connection has its limit of {MAX_TRANSACTIONS} open transactions");
            return Err(refusal(AmqpError::ResourceLimitExceeded, problem));
        }
        self.last_transaction += 1;
        let transaction = Transaction {
            coordinator,
            sends: Vec::new(),
            bytes: 0,
            producers: Vec::new(),
            settlements: Settlements::default(),
            deadline: None,
            failure: None,
        };
        self.transactions.insert(self.last_transaction, transaction);
        let txn_id = self.last_transaction.to_be_bytes().to_vec().into();
        Ok(Answer::Other(Box::new(DeliveryState::Declared(Declared { txn_id }))))
    }

    fn discharge(&mut self, discharge: &Discharge) -> Result<Answer, Refusal> {
        let mut transaction =
            self.transactions.remove(&key(&discharge.txn_id)).ok_or_else(unknown)?;
        transaction.producers.iter().for_each(|producer| self.activate(*producer));
        let is_rollback = discharge.fail == Some(true);
        if is_rollback || transaction.failure.is_some() {
            transaction.roll_back(&Verdict::FAILED, &mut self.settlements);
            let failure = transaction.failure.filter(|_| !is_rollback);
            return failure.map_or(Ok(Answer::Accepted), |cause| Err(self.failed_commit(cause)));
        }
        transaction.sends.into_iter().for_each(|send| self.work.add_send(send));
        self.work.settlements.absorb(transaction.settlements, None);
        // One commit for each transaction keeps every batch within the store's limit.
        self.submit_work();
        Ok(Answer::Accepted)
    }

    /// A failed commit is reported as a transaction error (4.3), but not to Qpid JMS, which takes
    /// `rollback` to mean "in doubt", and every other condition to mean "rolled back".
    fn failed_commit(&self, mut cause: Refusal) -> Refusal {
        if !self.is_qpid_jms && !matches!(cause.condition, ErrorCondition::TransactionError(_)) {
            cause.condition = TransactionError::Rollback.into();
        }
        cause
    }

    /// Returns the state to settle the delivery with, if it is to be settled.
    #[inline]
    pub(super) fn send_in_transaction(
        &mut self,
        txn_id: &TransactionId,
        delivery: &Delivery,
        can_reject: bool,
        send: Result<Send, Refusal>,
    ) -> Option<DeliveryState> {
        // A larger one could wait for memory that only its own commit frees.
        let limit =
            self.hub.settings.max_transaction_size.0.min(self.hub.settings.max_memory.0 / 2);
        let Some(transaction) = self.use_transaction(txn_id) else {
            send.iter().for_each(Send::abandon);
            self.amqp.detach(delivery.link, true, Some(*unknown()));
            return None;
        };
        let outcome = match transaction.add_send(send, limit) {
            // Its sender hears of a failure at the commit.
            _ if delivery.receipt.is_presettled() => return None,
            Ok(()) => Outcome::Accepted(Accepted {}),
            Err(failure) if can_reject => Outcome::Rejected(Rejected { error: Some(*failure) }),
            Err(failure) => {
                self.amqp.detach(delivery.link, true, Some(*failure));
                return None;
            }
        };
        let state = TransactionalState { txn_id: txn_id.clone(), outcome: Some(outcome) };
        Some(DeliveryState::TransactionalState(state))
    }

    pub(super) fn settle_in_transaction(
        &mut self,
        txn_id: &TransactionId,
        link: LinkId,
        queue: Arc<Queue>,
        settlement: Settlement,
    ) {
        match self.use_transaction(txn_id) {
            Some(transaction) => transaction.settlements.add(&queue, settlement),
            None => {
                self.settlements.add(&queue, Settlement { verdict: Verdict::FAILED, ..settlement });
                self.amqp.detach(link, true, Some(*unknown()));
            }
        }
    }

    /// Rolls back the transactions of a coordinator whose unsettled deliveries would get `verdict`.
    pub(super) fn roll_back_all(&mut self, coordinator: LinkId, verdict: Verdict) {
        // The application has seen what a transaction holds.
        let verdict = if verdict == Verdict::Untouched { Verdict::FAILED } else { verdict };
        for (_, mut transaction) in
            self.transactions.extract_if(|_, found| found.coordinator == coordinator)
        {
            transaction.roll_back(&verdict, &mut self.settlements);
        }
    }

    /// Fails the transactions that may have lost a message with a producer that was cut off. That
    /// is any of the connection's, but those of Qpid JMS never span sessions.
    pub(super) fn fail_transactions_beside(&mut self, producer: LinkId, error: Error) {
        let Some(session) = self.amqp.session_of(producer) else { return };
        for transaction in self.transactions.values_mut() {
            if !self.is_qpid_jms || self.amqp.session_of(transaction.coordinator) == Some(session) {
                transaction.failure.get_or_insert_with(|| error.clone().into());
            }
        }
    }

    /// Renews a coordinator's credit, and times out its abandoned transactions.
    pub(super) fn serve_coordinator(&mut self, id: LinkId) {
        if self.amqp.credit(id) <= CONTROL_CREDIT / 2 {
            self.amqp.grant(id, CONTROL_CREDIT);
        }
        let now = self.now.instant;
        if self.coordinator(id).and_then(|found| found.alarm.take_if(|due| *due <= now)).is_none() {
            return;
        }
        let timeout = self.hub.settings.transaction_timeout;
        let mut deadlines = Vec::new();
        for transaction in self.transactions.values_mut().filter(|found| found.coordinator == id) {
            if transaction.deadline.is_some_and(|deadline| deadline <= now) {
                tracing::warn!(?timeout, "rolled back an abandoned transaction");
                transaction.roll_back(&Verdict::FAILED, &mut self.settlements);
                let problem =
                    format!("the transaction was rolled back after {timeout:?} without activity");
                transaction.failure.get_or_insert(error(TransactionError::Timeout, problem).into());
            }
            deadlines.extend(transaction.deadline);
        }
        if let Some(due) = deadlines.into_iter().min() {
            self.set_alarm(id, due);
        }
    }

    /// Finds a transaction, and notes that it has work.
    #[inline]
    fn use_transaction(&mut self, txn_id: &TransactionId) -> Option<&mut Transaction> {
        let due = self.now.after(self.hub.settings.transaction_timeout);
        let transaction = self.transactions.get_mut(&key(txn_id))?;
        if transaction.deadline.replace(due).is_none() {
            let coordinator = transaction.coordinator;
            self.set_alarm(coordinator, due);
        }
        self.transactions.get_mut(&key(txn_id))
    }

    fn set_alarm(&mut self, id: LinkId, due: Instant) {
        if let Some(coordinator) = self.coordinator(id).filter(|found| found.alarm.is_none()) {
            coordinator.alarm = Some(due);
            self.hub.alarms.set(due, Alarm::Link(self.signal(id)));
        }
    }

    fn coordinator(&mut self, id: LinkId) -> Option<&mut Coordinator> {
        match &mut self.links.get_mut(id)?.role {
            LinkRole::Coordinator(coordinator) => Some(coordinator),
            _ => None,
        }
    }
}

/// Our ids count from 1, so 0 stands for any that we did not issue.
pub(super) fn key(txn_id: &TransactionId) -> u64 {
    txn_id.as_slice().try_into().map_or(0, u64::from_be_bytes)
}

fn unknown() -> Box<Error> {
    error(TransactionError::UnknownId, "the connection has no such transaction").into()
}

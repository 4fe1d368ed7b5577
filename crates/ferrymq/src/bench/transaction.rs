//! The transactions of one session. Like Qpid JMS, it sends each commit together with the next
//! declare, and does no work until both are answered.

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use ferrymq_amqp::types::messaging::{DeliveryState, Outcome};
use ferrymq_amqp::types::transaction::{TransactionId, TransactionalState};
use ferrymq_amqp::{Connection, LinkId, Outgoing, SessionId};
use ferrymq_codec::{SectionKind, Writer};
use ferrymq_jms::link::ProducerLink;

use super::wire::{Token, Wire};

const DECLARE: u64 = 0x31;
const DISCHARGE: u64 = 0x32;

pub struct Transactions {
    pub coordinator: LinkId,
    size: u32,
    current: Option<TransactionId>,
    /// The messages in the current transaction.
    work: u32,
    commit_due: Option<TransactionId>,
    declare_due: bool,
    committing: bool,
}

impl Transactions {
    /// Starts transactions of `size` messages, if there is a size.
    pub async fn start(
        wire: &mut Wire,
        session: SessionId,
        size: Option<u32>,
    ) -> Result<Option<Self>> {
        let Some(size) = size else { return Ok(None) };
        let attach = ProducerLink::Coordinator.attach(&mut wire.names);
        let coordinator = wire.attach(session, attach).await.context("cannot use transactions")?;
        Ok(Some(Self {
            coordinator,
            size,
            current: None,
            work: 0,
            commit_due: None,
            declare_due: true,
            committing: false,
        }))
    }

    /// How many more messages may join now.
    pub fn room(&self) -> u32 {
        if self.current.is_none() || self.committing { 0 } else { self.size - self.work }
    }

    pub fn has_work(&self) -> bool {
        self.work > 0
    }

    /// Whether all work is committed.
    pub fn is_settled(&self) -> bool {
        !self.has_work() && !self.committing
    }

    /// The state that makes a transfer or a disposition part of the current transaction.
    pub fn state(&self, outcome: Option<Outcome>) -> Option<DeliveryState> {
        let txn_id = self.current.clone()?;
        Some(DeliveryState::TransactionalState(TransactionalState { txn_id, outcome }))
    }

    /// Counts new work, commits if the transaction is full or the last, and sends what is due.
    pub fn advance(
        &mut self,
        connection: &mut Connection<Token>,
        work: u32,
        is_last: bool,
        now: u64,
    ) {
        self.work += work;
        if self.work == self.size || (is_last && self.has_work()) {
            self.commit_due = self.current.take();
            (self.work, self.committing, self.declare_due) = (0, true, true);
        }
        while self.declare_due && connection.can_send(self.coordinator) {
            let commit = self.commit_due.take();
            self.declare_due = commit.is_some();
            let token =
                if commit.is_some() { Token::Commit { sent_at: now } } else { Token::Declare };
            let (head, tail) = (&request(commit), &Bytes::new());
            connection
                .send(self.coordinator, Outgoing { head, tail, state: None, token: Some(token) });
        }
    }

    /// Takes the coordinator's answer to a request.
    pub fn answered(&mut self, request: Token, state: Option<DeliveryState>) -> Result<()> {
        match (request, state) {
            (Token::Declare, Some(DeliveryState::Declared(new))) => self.current = Some(new.txn_id),
            (Token::Commit { .. }, Some(DeliveryState::Accepted(_))) => self.committing = false,
            (_, state) => bail!("a transaction failed: {state:?}"),
        }
        Ok(())
    }
}

/// The message that commits a transaction, or else declares one.
fn request(commit: Option<TransactionId>) -> Vec<u8> {
    let mut message = Vec::new();
    Writer::new(&mut message).described(SectionKind::AmqpValue.descriptor(), |body| {
        match commit {
            Some(id) => body.composite(DISCHARGE, |fields| {
                fields.put(id.as_slice()).put(false);
            }),
            None => body.composite(DECLARE, |_| {}),
        };
    });
    message
}

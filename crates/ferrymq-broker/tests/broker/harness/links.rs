//! Producers and consumers.

use bytes::Bytes;
use ferrymq_amqp::types::messaging::{self, Accepted, DeliveryState, Modified, Rejected, Released};
use ferrymq_amqp::types::transaction::TransactionalState;
use ferrymq_amqp::{LinkId, Outgoing, error};
use ferrymq_jms::Destination;

use super::wire::{Ticket, verdict};
use super::{AmqpError, Client, Error, Letter, Received, Transaction};

#[derive(Clone)]
pub struct Producer {
    pub client: Client,
    pub id: LinkId,
    pub(super) destination: Option<Destination>,
}

impl Producer {
    pub async fn send(&self, letter: impl Into<Letter>) {
        self.try_send(letter).await.unwrap();
    }

    pub async fn try_send(&self, letter: impl Into<Letter>) -> Result<(), Error> {
        self.outcome(self.post(letter).await).await
    }

    /// Sends in a pipeline, and then waits for every acceptance.
    pub async fn send_all(&self, letters: impl IntoIterator<Item: Into<Letter>>) {
        let mut tickets = Vec::new();
        for letter in letters {
            tickets.push(self.post(letter).await);
        }
        for ticket in tickets {
            self.outcome(ticket).await.unwrap();
        }
    }

    /// Sends one message after another while there is credit, and returns how many that were.
    pub async fn send_until_held_back(&self, letters: impl IntoIterator<Item = Letter>) -> u32 {
        for (sent, letter) in (0..).zip(letters) {
            if self.credit().await == 0 {
                return sent;
            }
            self.send(letter).await;
        }
        panic!("the producer was never held back");
    }

    /// Sends without waiting for the outcome.
    pub async fn post(&self, letter: impl Into<Letter>) -> Ticket {
        let letter = letter.into();
        let state = letter.transaction.as_ref().map(|open: &Transaction| open.state(None));
        let bytes = letter.encode(self.destination.as_ref(), self.client.calendar.now());
        self.transfer(bytes, state, !letter.is_presettled).await
    }

    /// Writes the first `size` bytes of a message's frames, which leaves the client of no more use.
    pub async fn send_only(&self, size: usize, letter: Letter) {
        self.post(letter).await;
        let mut frames = Vec::<u8>::new();
        while !self.client.wire().amqp.output().is_empty() {
            let (amqp, before) = (&mut self.client.wire().amqp, frames.len());
            frames.extend(amqp.output());
            amqp.consume(frames.len() - before);
        }
        self.client.inject(&frames[..size]).await;
    }

    pub async fn post_bytes(&self, bytes: Vec<u8>, state: Option<DeliveryState>) -> Ticket {
        self.transfer(bytes, state, true).await
    }

    async fn transfer(&self, bytes: Vec<u8>, state: Option<DeliveryState>, asks: bool) -> Ticket {
        self.client.until("credit", |wire| wire.amqp.can_send(self.id).then_some(())).await;
        let mut wire = self.client.wire();
        wire.last_ticket += 1;
        let (ticket, tail) = (wire.last_ticket, &Bytes::from(bytes));
        wire.amqp.send(self.id, Outgoing { head: &[], tail, state, token: asks.then_some(ticket) });
        ticket
    }

    pub async fn outcome(&self, ticket: Ticket) -> Result<(), Error> {
        let state = self.state(ticket).await?;
        assert!(matches!(state, DeliveryState::Accepted(_)), "{state:?}");
        Ok(())
    }

    /// The error is that of a rejection, or of the link's end.
    pub(super) async fn state(&self, ticket: Ticket) -> Result<DeliveryState, Error> {
        let state = self.client.until("an outcome", |wire| match wire.outcomes.remove(&ticket) {
            Some(state) => Some(Ok(state.expect("an outcome"))),
            None => verdict(wire.link(self.id).detached.as_ref()?).err().map(Err),
        });
        let state = match state.await? {
            DeliveryState::TransactionalState(TransactionalState { outcome, .. }) => {
                outcome.expect("an outcome").into()
            }
            other => other,
        };
        match state {
            DeliveryState::Rejected(rejected) => Err(rejected.error.expect("a reason")),
            other => Ok(other),
        }
    }

    /// The credit once the broker has dealt with all that was sent.
    pub async fn credit(&self) -> u32 {
        self.client.sync().await;
        self.client.wire().amqp.credit(self.id)
    }

    pub async fn close(&self) {
        self.client.detach(self.id, true).await.unwrap();
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Accepted,
    Released,
    /// Modified, with delivery-failed.
    Failed,
    /// Modified, with delivery-failed and undeliverable-here.
    FailedHere,
    /// With the description "no good".
    Rejected,
}

impl Outcome {
    pub(super) fn on_the_wire(self) -> messaging::Outcome {
        match self {
            Self::Accepted => messaging::Outcome::Accepted(Accepted {}),
            Self::Released => messaging::Outcome::Released(Released {}),
            Self::Failed | Self::FailedHere => messaging::Outcome::Modified(Modified {
                delivery_failed: Some(true),
                undeliverable_here: Some(self == Self::FailedHere),
                message_annotations: None,
            }),
            Self::Rejected => messaging::Outcome::Rejected(Rejected {
                error: Some(error(AmqpError::InternalError, "no good")),
            }),
        }
    }
}

pub struct Consumer {
    pub client: Client,
    pub id: LinkId,
    pub(super) closes: bool,
}

impl Consumer {
    pub fn grant(&self, credit: u32) {
        self.client.wire().amqp.grant(self.id, credit);
    }

    /// Grants credit, and waits until the broker knows.
    pub async fn listen(&self, credit: u32) {
        self.grant(credit);
        self.client.sync().await;
    }

    pub fn credit(&self) -> u32 {
        self.client.wire().amqp.credit(self.id)
    }

    /// What the broker has sent so far.
    pub async fn arrived(&self) -> Vec<Received> {
        self.client.sync().await;
        self.inbox()
    }

    pub fn inbox(&self) -> Vec<Received> {
        std::mem::take(&mut self.client.wire().link(self.id).inbox)
    }

    /// Waits for `count` messages, on credit that has been granted.
    pub async fn receive(&self, count: usize) -> Vec<Received> {
        self.client
            .until("messages", |wire| {
                let inbox = &mut wire.link(self.id).inbox;
                (inbox.len() >= count).then(|| inbox.drain(..count).collect())
            })
            .await
    }

    /// Waits until the inbox has a message.
    pub async fn has_mail(&self) {
        self.client.until("a message", |wire| wire.link(self.id).inbox.first().map(drop)).await;
    }

    /// Drains with a credit of `most`, and leaves the messages in the inbox.
    pub async fn drain(&self, most: u32) {
        self.client.wire().link(self.id).is_drained = false;
        self.client.wire().amqp.drain(self.id, most);
        self.client.until("a drain", |wire| wire.link(self.id).is_drained.then_some(())).await;
    }

    pub async fn take(&self, most: u32) -> Vec<Received> {
        self.drain(most).await;
        self.inbox()
    }

    /// Takes and accepts messages until there are none.
    pub async fn consume_all(&self) -> Vec<Received> {
        let mut all = Vec::new();
        loop {
            let taken = self.take(500).await;
            if taken.is_empty() {
                return all;
            }
            self.accept(&taken);
            all.extend(taken);
            assert!(all.len() < 50_000, "the messages never end");
        }
    }

    pub fn accept(&self, received: &[Received]) {
        self.settle(received, Outcome::Accepted);
    }

    pub fn settle(&self, received: &[Received], outcome: Outcome) {
        let state = outcome.on_the_wire().into();
        for message in received {
            self.client.wire().amqp.settle(message.receipt, &state);
        }
    }

    /// Takes the next message, settles it, and waits until the broker knows.
    pub async fn settle_next(&self, outcome: Outcome) -> Received {
        let mut taken = self.take(1).await;
        self.settle(&taken, outcome);
        self.client.sync().await;
        taken.pop().expect("a message")
    }

    pub async fn close(&self) {
        self.client.detach(self.id, self.closes).await.unwrap();
    }
}

//! A connection with one session, and its transactions.

use std::cell::{RefCell, RefMut};
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Poll, ready};

use ferrymq_amqp::types::messaging::DeliveryState;
use ferrymq_amqp::types::performatives::{Attach, Open};
use ferrymq_amqp::types::primitives::Array;
use ferrymq_amqp::types::transaction::{TransactionId, TransactionalState};
use ferrymq_amqp::{Config, Connection, Credentials, LinkId, SessionId};
use ferrymq_codec::{SectionKind, Writer};
use ferrymq_jms::link::{self, Consume, ConsumerLink, ProducerLink, SubscriptionName};
use ferrymq_jms::{Destination, DestinationKind};
use tokio::io::{AsyncWrite, DuplexStream};

use super::broker::Calendar;
use super::wire::{Wire, promptly, verdict};
use super::{Consumer, Error, Outcome, Producer, Received};

const DECLARE: u64 = 0x31;
const DISCHARGE: u64 = 0x32;

pub struct Login {
    pub config: Config,
    pub credentials: Credentials,
    /// Whether it asks to be the only connection with its client id, as JMS clients do.
    pub is_sole: bool,
}

impl Login {
    pub fn new(client_id: &str) -> Self {
        let config = Config { idle_timeout: None, ..Config::new(client_id) };
        Self { config, credentials: Credentials::Anonymous, is_sole: true }
    }
}

#[derive(Clone)]
pub struct Client {
    wire: Rc<RefCell<Wire>>,
    session: SessionId,
    pub(super) calendar: Calendar,
}

impl Client {
    pub(super) async fn connect(
        stream: DuplexStream,
        login: Login,
        calendar: Calendar,
    ) -> Result<Self, Error> {
        let now = tokio::time::Instant::now().into_std();
        let mut amqp = Connection::client(login.config, login.credentials, now);
        amqp.open(|open| {
            open.desired_capabilities =
                login.is_sole.then(|| Array(vec![link::SOLE_CONNECTION.into()]));
        });
        let session = amqp.begin().unwrap();
        let client = Self { wire: Rc::new(Wire::new(amqp, stream).into()), session, calendar };
        let is_answered = |wire: &mut Wire| wire.open.is_some() || wire.closed.is_some();
        client.until("the open", |wire| is_answered(wire).then_some(())).await;
        client.try_sync().await?;
        Ok(client)
    }

    pub fn wire(&self) -> RefMut<'_, Wire> {
        self.wire.borrow_mut()
    }

    /// Does I/O until `find` has a result.
    pub async fn until<T>(&self, what: &str, mut find: impl FnMut(&mut Wire) -> Option<T>) -> T {
        let found = poll_fn(|context| {
            loop {
                if let Some(found) = find(&mut self.wire()) {
                    return Poll::Ready(found);
                }
                ready!(self.wire().exchange(context));
            }
        });
        promptly(what, found).await
    }

    /// Waits until the broker has dealt with all that was sent, by beginning and ending a session.
    pub async fn sync(&self) {
        self.try_sync().await.unwrap();
    }

    async fn try_sync(&self) -> Result<(), Error> {
        let begun = self.wire().amqp.begin();
        if let Ok(session) = begun {
            self.wire().amqp.end(session, None);
            self.until("a round trip", |wire| wire.ended.take(&session)).await;
        }
        self.wire().closed.as_ref().map_or(Ok(()), verdict)
    }

    /// Writes what is waiting, and waits for no answer.
    pub async fn flush(&self) {
        self.until("room to write", |wire| wire.amqp.output().is_empty().then_some(())).await;
    }

    /// Writes `bytes` past the engine.
    pub async fn inject(&self, mut bytes: &[u8]) {
        self.flush().await;
        let written = poll_fn(|context| {
            while !bytes.is_empty() {
                let result = ready!(Pin::new(&mut self.wire().stream).poll_write(context, bytes));
                bytes = &bytes[result.unwrap_or(bytes.len())..];
            }
            Poll::Ready(())
        });
        promptly("room to write", written).await;
    }

    pub fn broker_open(&self) -> Open {
        self.wire().open.clone().unwrap()
    }

    /// The same connection, with a new session.
    pub fn new_session(&self) -> Self {
        Self { session: self.wire().amqp.begin().unwrap(), ..self.clone() }
    }

    pub async fn end_session(&self) {
        self.wire().amqp.end(self.session, None);
        self.until("the session's end", |wire| wire.ended.take(&self.session)).await;
    }

    pub async fn close(&self) {
        self.wire().amqp.close(None);
        self.closed().await.unwrap();
    }

    /// Waits for the end of the connection.
    pub async fn closed(&self) -> Result<(), Error> {
        verdict(&self.until("the close", |wire| wire.closed.clone()).await)
    }

    /// Hangs up without a close, and waits until the broker has done so too.
    pub async fn vanish(&self) {
        self.flush().await;
        poll_fn(|context| Pin::new(&mut self.wire().stream).poll_shutdown(context)).await.unwrap();
        self.until("the broker to hang up", |wire| wire.has_hung_up.then_some(())).await;
    }

    pub async fn attach(&self, attach: Attach) -> Result<LinkId, Error> {
        let id = self.wire().amqp.attach(self.session, attach).unwrap();
        self.until("an attach", |wire| {
            let link = wire.link(id);
            let reply = link.reply.as_ref();
            if reply.is_some_and(|reply| reply.source.is_some() && reply.target.is_some()) {
                return Some(Ok(id));
            }
            Some(verdict(link.detached.as_ref()?).map(|()| id))
        })
        .await
    }

    pub async fn detach(&self, id: LinkId, closed: bool) -> Result<(), Error> {
        self.wire().amqp.detach(id, closed, None);
        self.detached(id).await
    }

    pub async fn detached(&self, id: LinkId) -> Result<(), Error> {
        verdict(&self.until("a detach", |wire| wire.link(id).detached.clone()).await)
    }

    pub async fn producer(&self, to: &Destination) -> Producer {
        self.try_producer(ProducerLink::To(to.clone())).await.unwrap()
    }

    pub async fn anonymous_producer(&self) -> Producer {
        self.try_producer(ProducerLink::Anonymous).await.unwrap()
    }

    pub async fn try_producer(&self, link: ProducerLink) -> Result<Producer, Error> {
        let attach = link.attach(&mut self.wire().names);
        let id = self.attach(attach).await?;
        let destination = match link {
            ProducerLink::To(destination) => Some(destination),
            other => other.created(self.wire().link(id).reply.as_ref().unwrap()),
        };
        Ok(Producer { client: self.clone(), id, destination })
    }

    /// A temporary destination, and the link that keeps it alive.
    pub async fn temporary(&self, kind: DestinationKind) -> (Destination, Producer) {
        let link = self.try_producer(ProducerLink::Temporary(kind)).await.unwrap();
        (link.destination.clone().unwrap(), link)
    }

    pub async fn consumer(&self, from: &Destination) -> Consumer {
        self.consume(Consume::new(from.clone())).await
    }

    pub async fn consume(&self, consume: Consume) -> Consumer {
        self.try_consume(consume).await.unwrap()
    }

    pub async fn try_consume(&self, consume: Consume) -> Result<Consumer, Error> {
        self.consume_with(consume, |_| {}).await
    }

    pub async fn consume_with(
        &self,
        link: impl Into<ConsumerLink>,
        change: impl FnOnce(&mut Attach),
    ) -> Result<Consumer, Error> {
        let link = link.into();
        let mut attach = link.attach(&mut self.wire().names).unwrap();
        change(&mut attach);
        let id = self.attach(attach).await?;
        Ok(Consumer { client: self.clone(), id, closes: link.closes_on_detach() })
    }

    pub async fn browse(&self, consume: Consume) -> Vec<Received> {
        let browser = self.consume(Consume { browse: true, ..consume }).await;
        let seen = browser.take(1_000_000).await;
        browser.close().await;
        seen
    }

    pub async fn unsubscribe(&self, name: &str, global: bool) -> Result<(), Error> {
        let link = ConsumerLink::Unsubscribe(SubscriptionName { name: name.to_owned(), global });
        let found = self.consume_with(link, |_| {}).await?;
        self.detach(found.id, true).await
    }

    /// Declares a transaction, on a coordinator link of its own.
    pub async fn begin(&self) -> Transaction {
        let coordinator = self.try_producer(ProducerLink::Coordinator).await.unwrap();
        Transaction::declare(coordinator).await.unwrap()
    }
}

#[derive(Clone)]
pub struct Transaction {
    pub coordinator: Producer,
    pub id: TransactionId,
}

impl Transaction {
    pub async fn declare(coordinator: Producer) -> Result<Self, Error> {
        let ticket = Self::post_declare(&coordinator).await;
        match coordinator.state(ticket).await? {
            DeliveryState::Declared(declared) => Ok(Self { coordinator, id: declared.txn_id }),
            other => panic!("a declare was answered with {other:?}"),
        }
    }

    pub async fn post_declare(coordinator: &Producer) -> u64 {
        coordinator.post_bytes(control(DECLARE, |_| {}), None).await
    }

    pub fn accept(&self, received: &[Received]) {
        self.settle(received, Outcome::Accepted);
    }

    pub fn settle(&self, received: &[Received], outcome: Outcome) {
        let state = self.state(Some(outcome));
        for message in received {
            self.coordinator.client.wire().amqp.settle(message.receipt, &state);
        }
    }

    pub async fn commit(&self) -> Result<(), Error> {
        self.coordinator.outcome(self.post_discharge(false).await).await
    }

    pub async fn roll_back(&self) {
        self.coordinator.outcome(self.post_discharge(true).await).await.unwrap();
    }

    pub async fn post_discharge(&self, fail: bool) -> u64 {
        let request = control(DISCHARGE, |fields| {
            fields.put(self.id.as_slice()).put(fail);
        });
        self.coordinator.post_bytes(request, None).await
    }

    pub(super) fn state(&self, outcome: Option<Outcome>) -> DeliveryState {
        let (txn_id, outcome) = (self.id.clone(), outcome.map(Outcome::on_the_wire));
        DeliveryState::TransactionalState(TransactionalState { txn_id, outcome })
    }
}

fn control(descriptor: u64, fields: impl FnOnce(&mut Writer<'_>)) -> Vec<u8> {
    let mut bytes = Vec::new();
    Writer::new(&mut bytes).described(SectionKind::AmqpValue.descriptor(), |body| {
        body.composite(descriptor, fields);
    });
    bytes
}

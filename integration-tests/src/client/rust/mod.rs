//! `ferrymq-client` as a [`Client`].

mod convert;

use std::{cell::RefCell, collections::VecDeque, time::Duration};

use ferrymq_client::{self as ours, ConnectionFactory, SessionMode};
use futures_util::{
    FutureExt,
    future::{self, Shared},
};
use tokio::runtime::{self, Handle, Runtime};

use super::{
    Client, ConnectOptions, Connection, Consumer, Destination, Headers, JmsError, JmsResult,
    Message, Mode, Producer, Received, SendOptions, Session, Source, Subscription, Value,
};
use crate::brokers::Broker;

/// The Rust client, on a runtime of its own.
pub struct Rust(Runtime);

impl Rust {
    /// Starts the runtime.
    pub fn start() -> anyhow::Result<Self> {
        Ok(Self(runtime::Builder::new_multi_thread().enable_all().build()?))
    }
}

impl Client for Rust {
    fn connect(&self, broker: &Broker, options: &ConnectOptions) -> JmsResult<Box<dyn Connection>> {
        // The scenarios expect a lost connection to fail, as it does in Qpid JMS.
        let mut factory = ConnectionFactory::new(broker.url())?.with_failover(false);
        if let Some(id) = &options.client_id {
            factory = factory.with_client_id(id);
        }
        if let Some(prefetch) = options.prefetch {
            factory = factory.with_prefetch(prefetch);
        }
        let connection = self.0.block_on(factory.connect())?;
        // Unlike a JMS connection, it is born started.
        connection.stop()?;
        Ok(Box::new(Blocking { inner: connection, runtime: self.0.handle().clone() }))
    }
}

/// A handle of the client, and the runtime on which its calls are awaited.
struct Blocking<T> {
    inner: T,
    runtime: Handle,
}

impl<T> Blocking<T> {
    fn wait<U>(&self, call: impl IntoFuture<Output = ours::Result<U>>) -> JmsResult<U> {
        Ok(self.runtime.block_on(call.into_future())?)
    }

    fn child<U>(&self, inner: U) -> Box<Blocking<U>> {
        Box::new(Blocking { inner, runtime: self.runtime.clone() })
    }
}

impl Connection for Blocking<ours::Connection> {
    fn session(&self, mode: Mode) -> JmsResult<Box<dyn Session>> {
        let mode = match mode {
            Mode::Auto => SessionMode::Auto,
            Mode::Client => SessionMode::Client,
            Mode::DupsOk => SessionMode::DupsOk,
            Mode::Individual => SessionMode::Individual,
            Mode::Transacted => SessionMode::Transacted,
        };
        Ok(self.child(self.wait(self.inner.session(mode))?))
    }

    fn start(&self) -> JmsResult<()> {
        Ok(self.inner.start()?)
    }

    fn stop(&self) -> JmsResult<()> {
        Ok(self.inner.stop()?)
    }

    fn close(&self) -> JmsResult<()> {
        self.wait(self.inner.close())
    }
}

impl Session for Blocking<ours::Session> {
    fn producer(&self, destination: Option<&Destination>) -> JmsResult<Box<dyn Producer>> {
        let producer = match destination {
            Some(destination) => self.wait(self.inner.producer(destination))?,
            None => self.wait(self.inner.anonymous_producer())?,
        };
        Ok(self.child(Sender { producer, started: RefCell::default() }))
    }

    fn consumer(&self, source: &Source) -> JmsResult<Box<dyn Consumer>> {
        let mut builder = self.inner.consumer(&source.destination);
        if let Some(selector) = &source.selector {
            builder = builder.selector(selector);
        }
        if source.no_local {
            builder = builder.no_local();
        }
        let consumer = self.wait(match &source.subscription {
            Subscription::None => builder,
            Subscription::Durable(name) => builder.durable(name),
            Subscription::Shared(name) => builder.shared(name),
            Subscription::SharedDurable(name) => builder.shared_durable(name),
        })?;
        Ok(self.child(Receiver { consumer: consumer.into(), received: RefCell::default() }))
    }

    fn browse(&self, queue: &Destination, selector: Option<&str>) -> JmsResult<Vec<Received>> {
        let builder = self.inner.browser(queue).selector(selector.unwrap_or_default());
        let mut browser = self.wait(builder)?;
        let mut seen = Vec::new();
        while let Some(message) = self.wait(browser.next_message())? {
            seen.push(convert::received(&message, 0)?);
        }
        self.wait(browser.close()).map(|()| seen)
    }

    fn temporary_queue(&self) -> JmsResult<Destination> {
        Ok((&self.wait(self.inner.connection().temporary_queue())?).into())
    }

    fn temporary_topic(&self) -> JmsResult<Destination> {
        Ok((&self.wait(self.inner.connection().temporary_topic())?).into())
    }

    fn delete(&self, temporary: &Destination) -> JmsResult<()> {
        self.wait(self.inner.connection().delete_temporary(&temporary.into()))
    }

    fn unsubscribe(&self, name: &str) -> JmsResult<()> {
        self.wait(self.inner.connection().unsubscribe(name))
    }

    fn request(
        &self,
        to: &Destination,
        request: &Message,
        timeout: Duration,
    ) -> JmsResult<Option<Received>> {
        let mut requester = self.wait(self.inner.connection().requester(to))?;
        match self.runtime.block_on(requester.request(convert::message(request)?, timeout)) {
            Err(error) if error.kind() == ours::ErrorKind::Timeout => Ok(None),
            reply => convert::received(&reply?, 0).map(Some),
        }
    }

    fn commit(&self) -> JmsResult<()> {
        self.wait(self.inner.commit())
    }

    fn rollback(&self) -> JmsResult<()> {
        self.wait(self.inner.rollback())
    }

    fn recover(&self) -> JmsResult<()> {
        self.wait(self.inner.recover())
    }

    fn close(&self) -> JmsResult<()> {
        self.wait(self.inner.close())
    }
}

struct Sender {
    producer: ours::Producer,
    started: RefCell<VecDeque<Shared<ours::Confirmation>>>,
}

impl Blocking<Sender> {
    fn transmit<T>(
        &self,
        message: &Message,
        options: &SendOptions,
        finish: impl AsyncFnOnce(ours::Sending<'_>) -> ours::Result<T>,
    ) -> JmsResult<T> {
        let to = options.to.as_ref().map(ours::Destination::from);
        let sending = self.inner.producer.send(convert::message(message)?).options(options.into());
        self.wait(finish(match &to {
            Some(to) => sending.to(to),
            None => sending,
        }))
    }
}

impl Producer for Blocking<Sender> {
    fn send(&self, message: &Message, options: &SendOptions) -> JmsResult<Headers> {
        Ok(self.transmit(message, options, async |sending| sending.await)?.into())
    }

    fn start_send(&self, message: &Message, options: &SendOptions) -> JmsResult<()> {
        let confirmation = self.transmit(message, options, async |send| send.pipelined().await)?;
        self.inner.started.borrow_mut().push_back(confirmation.shared());
        Ok(())
    }

    fn next_completion(&self) -> JmsResult<Headers> {
        let mut started = self.inner.started.borrow_mut();
        let first = started.front().ok_or_else(|| JmsError::unexpected("no send was started"))?;
        // Awaiting only the oldest would hide one that completes out of turn.
        let second = started.get(1).unwrap_or(first);
        let _ = self.runtime.block_on(future::select(second.clone(), first.clone()));
        let overtaken = first.clone().now_or_never().is_none();
        let next = started.remove(overtaken.into()).expect("it has just completed");
        Ok(self.wait(next)?.into())
    }

    fn close(&self) -> JmsResult<()> {
        self.wait(self.inner.producer.close())
    }
}

struct Receiver {
    consumer: RefCell<ours::Consumer>,
    /// All that it has received; a handle is an index.
    received: RefCell<Vec<ours::Received>>,
}

impl Consumer for Blocking<Receiver> {
    fn receive(&self, timeout: Duration) -> JmsResult<Option<Received>> {
        let Some(message) = self.wait(self.inner.consumer.borrow_mut().receive_timeout(timeout))?
        else {
            return Ok(None);
        };
        let mut all = self.inner.received.borrow_mut();
        let received = convert::received(&message, all.len())?;
        all.push(message);
        Ok(Some(received))
    }

    fn acknowledge(&self, message: &Received) -> JmsResult<()> {
        Ok(self.inner.received.borrow()[message.handle].acknowledge()?)
    }

    fn reject(&self, message: &Received) -> JmsResult<()> {
        Ok(self.inner.received.borrow()[message.handle].reject("the test rejects it")?)
    }

    fn read_primitives(&self, message: &Received, like: &[Value]) -> JmsResult<Vec<Value>> {
        let mut reader = self.inner.received.borrow()[message.handle].bytes_reader()?;
        like.iter().map(|example| convert::read_primitive(&mut reader, example)).collect()
    }

    fn close(&self) -> JmsResult<()> {
        self.wait(self.inner.consumer.borrow().close())
    }
}

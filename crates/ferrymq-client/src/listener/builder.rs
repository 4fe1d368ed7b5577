//! Describing a listener.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::sync::watch;

use super::worker::{Policy, Worker};
use super::{Delivery, HandlerResult, Listener};
use crate::{Connection, Consumer, Destination, Error, Result, Session, SessionMode};

/// Each concurrent handler takes a session, of which brokers allow a few thousand at most.
const MAX_CONCURRENCY: usize = 1000;

impl Connection {
    /// Describes a listener on `destination`. [`start`](ListenerBuilder::start) gives it a handler.
    pub fn listener(&self, destination: impl Into<Destination>) -> ListenerBuilder {
        ListenerBuilder {
            connection: self.clone(),
            destination: destination.into(),
            selector: String::new(),
            subscription: None,
            concurrency: 1,
            prefetch: None,
            mode: SessionMode::Individual,
            policy: Policy::default(),
        }
    }
}

/// A listener that has not been started yet.
#[derive(Debug, Clone)]
#[must_use = "nothing listens until this is started"]
pub struct ListenerBuilder {
    connection: Connection,
    destination: Destination,
    selector: String,
    subscription: Option<Subscription>,
    concurrency: usize,
    prefetch: Option<u32>,
    mode: SessionMode,
    policy: Policy,
}

#[derive(Debug, Clone)]
enum Subscription {
    Durable(String),
    Shared(String),
    SharedDurable(String),
}

impl ListenerBuilder {
    /// See [`ConsumerBuilder::selector`](crate::ConsumerBuilder::selector).
    pub fn selector(self, selector: impl Into<String>) -> Self {
        Self { selector: selector.into(), ..self }
    }

    /// See [`ConsumerBuilder::durable`](crate::ConsumerBuilder::durable).
    pub fn durable(self, name: impl Into<String>) -> Self {
        Self { subscription: Some(Subscription::Durable(name.into())), ..self }
    }

    /// See [`ConsumerBuilder::shared`](crate::ConsumerBuilder::shared).
    pub fn shared(self, name: impl Into<String>) -> Self {
        Self { subscription: Some(Subscription::Shared(name.into())), ..self }
    }

    /// See [`ConsumerBuilder::shared_durable`](crate::ConsumerBuilder::shared_durable).
    pub fn shared_durable(self, name: impl Into<String>) -> Self {
        Self { subscription: Some(Subscription::SharedDurable(name.into())), ..self }
    }

    /// How many messages are handled at once, from 1 (the default) to 1,000. The messages of one
    /// group are still handled one at a time, in order. On a topic, more than one needs a shared
    /// subscription.
    pub fn concurrency(self, handlers: usize) -> Self {
        Self { concurrency: handlers, ..self }
    }

    /// How many messages may wait for each concurrent handler. The default is the connection's
    /// prefetch for a single handler, and one for several, so that none hoards the work.
    pub fn prefetch(self, messages: u32) -> Self {
        Self { prefetch: Some(messages), ..self }
    }

    /// Handles each message in a transaction, which includes what the handler sends through its
    /// [`Delivery`].
    pub fn transacted(self) -> Self {
        Self { mode: SessionMode::Transacted, ..self }
    }

    /// How long a message is held after its first failure; 100 ms by default. The wait doubles
    /// with each further failure.
    pub fn backoff(mut self, first: Duration) -> Self {
        self.policy.backoff = first;
        self
    }

    /// The limit of that doubling; 5 s by default.
    pub fn max_backoff(mut self, longest: Duration) -> Self {
        self.policy.max_backoff = longest;
        self
    }

    /// Dead-letters a message that fails on this delivery or a later one, with the handler's error
    /// as the reason. Without it, only the broker's own limit applies. A transacted listener cannot
    /// have one, since it cannot reject a message.
    pub fn max_attempts(mut self, attempts: u32) -> Self {
        self.policy.max_attempts = Some(attempts);
        self
    }

    /// How long [`Listener::stop`] lets a handler run on; 30 s by default.
    pub fn stop_timeout(mut self, limit: Duration) -> Self {
        self.policy.stop_timeout = limit;
        self
    }

    /// Creates the consumers, and calls `handler` for each message, in tasks on the current runtime.
    ///
    /// `Ok` acknowledges or commits. An error or a panic is logged, and after the
    /// [back-off](Self::backoff) the message goes back to the broker as a failed attempt.
    ///
    /// Cancel safety: the consumers are closed again, and no handler has run.
    pub async fn start<H, F>(self, handler: H) -> Result<Listener>
    where
        H: Fn(Delivery) -> F + Send + Sync + 'static,
        F: Future<Output = HandlerResult> + Send + 'static,
    {
        self.check()?;
        let consumers = try_join_all((0..self.concurrency).map(|_| self.consumer())).await?;
        let (handler, is_stopping) = (Arc::new(handler), watch::Sender::new(false));
        let workers = consumers.into_iter().map(|(session, consumer)| {
            let worker = Worker::new(session, self.policy, is_stopping.clone());
            tokio::spawn(worker.run(consumer, handler.clone()))
        });
        let workers = workers.collect();
        Ok(Listener::new(self.destination, is_stopping, workers))
    }

    fn check(&self) -> Result<()> {
        let is_shared = matches!(
            self.subscription,
            Some(Subscription::Shared(_) | Subscription::SharedDurable(_))
        );
        let fault = if !(1..=MAX_CONCURRENCY).contains(&self.concurrency) {
            &format!("a listener's concurrency must be from 1 to {MAX_CONCURRENCY}")
        } else if self.concurrency > 1 && self.destination.kind().is_topic() && !is_shared {
            "concurrent handlers on a topic need a shared subscription"
        } else if self.policy.backoff.is_zero() {
            "a listener's backoff must be above zero"
        } else if self.policy.max_attempts == Some(0) {
            "a listener's max_attempts must be above zero"
        } else if self.policy.max_attempts.is_some() && self.mode == SessionMode::Transacted {
            "a transacted listener cannot have max_attempts; set the limit in the broker"
        } else {
            return Ok(());
        };
        Err(Error::invalid_argument(fault))
    }

    async fn consumer(&self) -> Result<(Session, Consumer)> {
        let session = self.connection.session(self.mode).await?;
        let mut consumer = session.consumer(&self.destination);
        if !self.selector.is_empty() {
            consumer = consumer.selector(&self.selector);
        }
        if let Some(messages) = self.prefetch.or((self.concurrency > 1).then_some(1)) {
            consumer = consumer.prefetch(messages);
        }
        let consumer = match &self.subscription {
            None => consumer,
            Some(Subscription::Durable(name)) => consumer.durable(name),
            Some(Subscription::Shared(name)) => consumer.shared(name),
            Some(Subscription::SharedDurable(name)) => consumer.shared_durable(name),
        };
        Ok((session, consumer.await?))
    }
}

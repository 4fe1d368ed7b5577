//! One of a listener's concurrent handlers.
//!
//! Each has its own session and consumer, and one message at a time. A broker gives a group to one
//! consumer, so that is all that order within a group needs.

use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::{OnceCell, watch};
use tokio::time::{sleep, timeout};
use tracing::{Instrument, warn};

use super::delivery::Outlet;
use super::{Delivery, HandlerResult};
use crate::{Consumer, Destination, Error, ErrorKind, Received, Result, Session, SessionMode};

/// What becomes of handlers that fail or linger.
#[derive(Debug, Clone, Copy)]
pub(super) struct Policy {
    pub backoff: Duration,
    pub max_backoff: Duration,
    pub max_attempts: Option<u32>,
    pub stop_timeout: Duration,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            backoff: Duration::from_millis(100),
            max_backoff: Duration::from_secs(5),
            max_attempts: None,
            stop_timeout: Duration::from_secs(30),
        }
    }
}

impl Policy {
    fn backoff_after(&self, failures: u32) -> Duration {
        let factor = 2_u32.saturating_pow(failures.saturating_sub(1));
        self.backoff.saturating_mul(factor).min(self.max_backoff.max(self.backoff))
    }
}

pub(super) struct Worker {
    outlet: Arc<Outlet>,
    policy: Policy,
    is_stopping: watch::Sender<bool>,
}

impl Worker {
    pub fn new(session: Session, policy: Policy, is_stopping: watch::Sender<bool>) -> Self {
        let outlet = Arc::new(Outlet { session, producer: OnceCell::new() });
        Self { outlet, policy, is_stopping }
    }

    pub async fn run<H, F>(self, mut consumer: Consumer, handler: Arc<H>) -> Result<()>
    where
        H: Fn(Delivery) -> F,
        F: Future<Output = HandlerResult>,
    {
        let outcome = self.consume(&mut consumer, &*handler).await;
        if let Err(error) = &outcome {
            tracing::error!(destination = ?consumer.destination(), %error, "a listener has ended");
        }
        // A listener works with all of its handlers, or ends and says why.
        self.is_stopping.send_replace(true);
        outcome.and(self.outlet.session.close().await)
    }

    async fn consume<F: Future<Output = HandlerResult>>(
        &self,
        consumer: &mut Consumer,
        handler: &impl Fn(Delivery) -> F,
    ) -> Result<()> {
        let overdue = async {
            self.stopping().await;
            sleep(self.policy.stop_timeout).await;
        };
        let stopping = self.stopping();
        tokio::pin!(overdue, stopping);
        loop {
            let received = tokio::select! {
                biased;
                () = &mut stopping => return Ok(()),
                received = consumer.receive() => received,
            };
            match received {
                Ok(received) => {
                    let span = received.span();
                    let outcome = tokio::select! {
                        biased;
                        outcome = self.call(handler, &received).instrument(span.clone()) => outcome,
                        () = &mut overdue => {
                            let limit = self.policy.stop_timeout;
                            return Err(Error::timeout("a handler did not finish", limit));
                        }
                    };
                    self.settle(consumer.destination(), &received, outcome).instrument(span).await;
                }
                Err(error) if consumer.is_usable() => self.resume_after(&error).await,
                Err(error) if error.kind() == ErrorKind::Closed => return Ok(()),
                Err(error) => return Err(error),
            }
        }
    }

    /// Runs the handler, and returns why it failed.
    async fn call<F: Future<Output = HandlerResult>>(
        &self,
        handler: &impl Fn(Delivery) -> F,
        received: &Received,
    ) -> Result<(), String> {
        let delivery = Delivery { message: (**received).clone(), outlet: self.outlet.clone() };
        let call = AssertUnwindSafe(async { handler(delivery).await }).catch_unwind();
        let outcome = match call.await {
            Ok(outcome) => outcome.map_err(|error| describe_error(&*error)),
            Err(panic) => Err(describe_panic(&*panic)),
        };
        // Also after a failure, so that no failed send is held against the next message.
        let Some(producer) = self.outlet.producer.get() else { return outcome };
        outcome.and(producer.flush().await.map_err(|error| error.to_string()))
    }

    async fn settle(&self, source: &Destination, received: &Received, outcome: Result<(), String>) {
        let attempt = received.delivery_count();
        let settled = match outcome {
            Ok(()) if self.is_transacted() => self.outlet.session.commit().await,
            Ok(()) => received.acknowledge(),
            Err(reason) if self.policy.max_attempts.is_some_and(|limit| attempt >= limit) => {
                warn!(?source, attempt, ?reason, "a handler failed; its message is dead-lettered");
                received.reject(&reason)
            }
            Err(reason) => {
                warn!(?source, attempt, ?reason, "a handler failed; its message goes back");
                // The message is held meanwhile, so that no other handler takes it at once.
                self.back_off(attempt).await;
                self.give_back().await
            }
        };
        // As after a reconnect. The broker has the message, and the next receive tells whether the
        // consumer lives.
        if let Err(error) = settled {
            warn!(?source, %error, "a message may be delivered again");
            self.back_off(attempt).await;
        }
    }

    /// Clears away a lost transaction.
    async fn resume_after(&self, error: &Error) {
        warn!(%error, "a listener could not receive, and tries again");
        self.back_off(1).await;
        if let Err(error) = self.give_back().await {
            warn!(%error, "a listener could not reset its session");
        }
    }

    /// Unlike [`Received::retry`], this keeps the message ahead of those that were prefetched.
    async fn give_back(&self) -> Result<()> {
        let session = &self.outlet.session;
        if self.is_transacted() { session.rollback().await } else { session.recover().await }
    }

    async fn back_off(&self, failures: u32) {
        let _ = timeout(self.policy.backoff_after(failures), self.stopping()).await;
    }

    async fn stopping(&self) {
        // It cannot fail while this worker holds a sender.
        let _ = self.is_stopping.subscribe().wait_for(|is_stopping| *is_stopping).await;
    }

    fn is_transacted(&self) -> bool {
        self.outlet.session.mode() == SessionMode::Transacted
    }
}

fn describe_error(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

fn describe_panic(panic: &(dyn Any + Send)) -> String {
    let owned = panic.downcast_ref::<String>().map(String::as_str);
    match owned.or(panic.downcast_ref::<&str>().copied()) {
        Some(text) => format!("the handler panicked: {text}"),
        None => "the handler panicked".into(),
    }
}

//! Describing a consumer or subscriber.

use std::fmt;
use std::sync::Arc;

use ferrymq_jms::link::{Consume, Subscription, SubscriptionName};
use ferrymq_selector::Selector;
use futures_util::future::BoxFuture;

use crate::handle::SessionHandle;
use crate::state::Purpose;
use crate::{Consumer, Destination, Error, ErrorKind, Result};

/// A consumer that has not been created yet. Await it to create the [`Consumer`].
///
/// Cancel safety: a consumer that was under way is closed, and takes no message with it.
#[must_use = "no consumer is created until this is awaited"]
pub struct ConsumerBuilder {
    session: Result<Arc<SessionHandle>>,
    pub(crate) consume: Consume,
    prefetch: Option<u32>,
}

impl ConsumerBuilder {
    pub(crate) fn new(session: Result<Arc<SessionHandle>>, destination: Destination) -> Self {
        Self { session, consume: Consume::new(destination), prefetch: None }
    }

    /// Receives only the messages that match a JMS selector. A blank one matches all.
    pub fn selector(mut self, selector: impl Into<String>) -> Self {
        self.consume.selector = Some(selector.into());
        self
    }

    /// Leaves out what this connection publishes. It applies to topics, and not to shared
    /// subscriptions.
    pub fn no_local(mut self) -> Self {
        self.consume.no_local = true;
        self
    }

    /// Uses the durable subscription `name`, which collects messages while it has no consumer and
    /// has at most one. The connection needs a client id.
    pub fn durable(self, name: impl Into<String>) -> Self {
        self.subscription(name.into(), true, false)
    }

    /// Joins the shared subscription `name`, whose consumers compete for its messages. It ends
    /// with the last of them.
    pub fn shared(self, name: impl Into<String>) -> Self {
        self.subscription(name.into(), false, true)
    }

    /// Joins the shared subscription `name`, which also collects messages while it has no consumer.
    pub fn shared_durable(self, name: impl Into<String>) -> Self {
        self.subscription(name.into(), true, true)
    }

    /// Overrides the connection's [prefetch](crate::ConnectionFactory::with_prefetch).
    pub fn prefetch(mut self, messages: u32) -> Self {
        self.prefetch = Some(messages);
        self
    }

    fn subscription(mut self, name: String, durable: bool, shared: bool) -> Self {
        let name = SubscriptionName { name, global: false };
        self.consume.subscription = Some(Subscription { name, durable, shared });
        self
    }

    pub(crate) async fn create(self) -> Result<Consumer> {
        let Self { session, mut consume, prefetch } = self;
        let session = session?;
        if let Some(selector) = &consume.selector {
            Selector::parse(selector)
                .map_err(|error| Error::new(ErrorKind::InvalidSelector, error))?;
        }
        if let Some(subscription) = &mut consume.subscription {
            let global = session.shared().with(|state| state.settings.client_id.is_none());
            if global && !subscription.shared {
                return Err(Error::illegal_state(
                    "an unshared durable subscription needs a client id",
                ));
            }
            if consume.no_local && subscription.shared {
                return Err(Error::invalid_argument("a shared subscription cannot be no-local"));
            }
            subscription.name.global = global;
        }
        let destination = consume.destination.clone();
        let link = session.attach(Purpose::Receive { link: consume.into(), prefetch }).await?;
        Ok(Consumer::new(link, destination))
    }
}

impl IntoFuture for ConsumerBuilder {
    type Output = Result<Consumer>;
    type IntoFuture = BoxFuture<'static, Result<Consumer>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.create())
    }
}

impl fmt::Debug for ConsumerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ConsumerBuilder").field(&self.consume).finish()
    }
}

//! A connection, and what belongs to it rather than to a session.

use std::fmt;
use std::sync::Arc;

use ferrymq_jms::link::{ConsumerLink, ProducerLink, SubscriptionName};

use crate::driver::Driver;
use crate::handle::{ConnectionHandle, LinkHandle, Shared};
use crate::state::{Purpose, State};
use crate::{
    BrowserBuilder, ConnectionEvents, ConnectionFactory, ConsumerBuilder, Destination,
    DestinationKind, Producer, Requester, Result, Session, SessionMode,
};

/// A connection to a broker. Clones share it.
///
/// Its own [`producer`](Self::producer) and [`consumer`](Self::consumer) acknowledge automatically.
/// For any other mode, create a [`session`](Self::session).
///
/// Cancel safety: a cancelled call that creates something closes it again. A cancelled call that
/// closes or deletes something goes on in the background.
#[derive(Clone)]
pub struct Connection {
    pub(crate) handle: Arc<ConnectionHandle>,
}

/// What a broker says of itself.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct BrokerInfo {
    /// Its AMQP container id.
    pub container_id: String,
    /// The name of its software.
    pub product: Option<String>,
    /// The version of its software.
    pub version: Option<String>,
}

impl Connection {
    pub(crate) async fn open(settings: ConnectionFactory) -> Result<Self> {
        let shared = Arc::new(Shared::new(State::new(settings)));
        tokio::spawn(Driver::new(shared.clone()));
        let connection = Self { handle: Arc::new(ConnectionHandle { shared }) };
        connection.shared().wait(State::poll_opened).await?;
        Ok(connection)
    }

    /// Creates a session.
    pub async fn session(&self, mode: SessionMode) -> Result<Session> {
        Session::begin(self.handle.clone(), mode).await
    }

    /// Creates a producer for `destination`, outside any transaction.
    pub async fn producer(&self, destination: impl Into<Destination>) -> Result<Producer> {
        Producer::attach(self.handle.own_session()?, Some(destination.into())).await
    }

    /// Creates a producer whose sends each name their destination, outside any transaction.
    pub async fn anonymous_producer(&self) -> Result<Producer> {
        Producer::attach(self.handle.own_session()?, None).await
    }

    /// Describes a consumer that acknowledges automatically. Await it to create the consumer.
    pub fn consumer(&self, destination: impl Into<Destination>) -> ConsumerBuilder {
        ConsumerBuilder::new(self.handle.own_session(), destination.into())
    }

    /// Describes a browser of `queue`. Await it to create the browser.
    pub fn browser(&self, queue: impl Into<Destination>) -> BrowserBuilder {
        BrowserBuilder::new(self.consumer(queue))
    }

    /// Creates a [`Requester`] that sends to `destination`.
    pub async fn requester(&self, destination: impl Into<Destination>) -> Result<Requester> {
        Requester::new(self, destination.into()).await
    }

    /// Creates a queue that only this connection can consume from. It lasts until it is
    /// [deleted](Self::delete_temporary) or the connection ends or is interrupted.
    pub async fn temporary_queue(&self) -> Result<Destination> {
        self.lasting_temporary(DestinationKind::Queue).await
    }

    /// Creates a topic that only this connection can subscribe to. It lasts until it is
    /// [deleted](Self::delete_temporary) or the connection ends or is interrupted.
    pub async fn temporary_topic(&self) -> Result<Destination> {
        self.lasting_temporary(DestinationKind::Topic).await
    }

    /// Deletes a temporary queue or topic of this connection, with its messages. It must have no
    /// consumer.
    pub async fn delete_temporary(&self, destination: &Destination) -> Result<()> {
        let session = self.handle.own_session()?;
        let key = self.shared().with(|state| state.take_temporary(destination))?;
        LinkHandle { session, key }.close().await
    }

    /// Deletes the durable subscription `name`, shared or not, with its messages. It must have no
    /// consumer. The name is looked up under the client id, if the connection has one.
    pub async fn unsubscribe(&self, name: &str) -> Result<()> {
        let name = SubscriptionName { name: name.to_owned(), global: self.client_id().is_none() };
        let purpose = Purpose::Receive { link: ConsumerLink::Unsubscribe(name), prefetch: Some(0) };
        self.handle.own_session()?.attach(purpose).await?.close().await
    }

    /// Lets consumers hand over messages again after [`stop`](Self::stop).
    pub fn start(&self) -> Result<()> {
        self.shared().with(|state| state.set_started(true))
    }

    /// Makes consumers wait, as if their destinations were empty. Sending and browsing go on.
    pub fn stop(&self) -> Result<()> {
        self.shared().with(|state| state.set_started(false))
    }

    /// The client id, if one was set.
    pub fn client_id(&self) -> Option<String> {
        self.shared().with(|state| state.settings.client_id.clone())
    }

    /// What the broker said of itself.
    pub fn broker(&self) -> BrokerInfo {
        self.shared().with(|state| state.broker.info.clone())
    }

    /// Whether a broker has the connection open now, as far as the client knows.
    pub fn is_connected(&self) -> bool {
        self.shared().with(|state| state.is_online() && !state.has_ended())
    }

    /// The interruptions and restorations from now on.
    pub fn events(&self) -> ConnectionEvents {
        self.shared().with(State::events)
    }

    /// Waits for the connection to end for good: `Ok` after [`close`](Self::close), or else the reason.
    /// This is JMS' exception listener.
    pub async fn closed(&self) -> Result<()> {
        // This wait is long and often cancelled, so it uses a primitive that forgets its waiters.
        self.shared().ended.wait().await;
        self.shared().wait(State::poll_closed).await
    }

    /// Closes every session as [`Session::close`] does, and then the connection. Closing a
    /// connection that has ended does nothing.
    ///
    /// `Ok` from an open connection means that the broker has had every acknowledgement since the
    /// last interruption. During one, the result is [`Connection`](crate::ErrorKind::Connection). An
    /// error may also be that of a pipelined send which nobody waited for.
    pub async fn close(&self) -> Result<()> {
        let was_live = self.shared().with(State::close);
        let closed = self.shared().wait(State::poll_closed).await;
        self.shared().with(State::take_unreported)?;
        if was_live { closed } else { Ok(()) }
    }

    /// A temporary destination that lasts as long as the link.
    pub(crate) async fn temporary(
        &self,
        kind: DestinationKind,
    ) -> Result<(Destination, LinkHandle)> {
        let purpose = Purpose::Send(ProducerLink::Temporary(kind));
        let link = self.handle.own_session()?.attach(purpose).await?;
        Ok((self.shared().with(|state| state.created_by(link.key))?, link))
    }

    async fn lasting_temporary(&self, kind: DestinationKind) -> Result<Destination> {
        let (destination, link) = self.temporary(kind).await?;
        self.shared().with(|state| state.keep_temporary(link.key));
        Ok(destination)
    }

    fn shared(&self) -> &Shared {
        &self.handle.shared
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").field("client_id", &self.client_id()).finish_non_exhaustive()
    }
}

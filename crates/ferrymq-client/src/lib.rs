//! A JMS-style client for AMQP 1.0 brokers, on tokio.
//!
//! ```
//! use ferrymq_client::Destination;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> anyhow::Result<()> {
//! # let broker = ferrymq_broker::Broker::in_memory().await?;
//! # let url = broker.url();
//! let connection = ferrymq_client::connect(url).await?;
//! let queue = Destination::queue("greetings");
//! connection.producer(&queue).await?.send("Hello").await?;
//! let message = connection.consumer(&queue).await?.receive().await?;
//! assert_eq!(message.text()?, "Hello");
//! # connection.close().await?;
//! # Ok(())
//! # }
//! ```
//!
//! A [`ConnectionFactory`] opens a [`Connection`]. Its [`Session`]s decide how messages are
//! acknowledged, and create [`Producer`]s, [`Consumer`]s and [`Browser`]s.
//!
//! A [`Listener`] calls a handler for each message, a [`Directory`] finds factories and destinations
//! by name, and [`blocking`] serves programs without a runtime.
//!
//! # Handles
//!
//! A producer or consumer keeps its session open, and a session its connection. Dropping the last
//! handle closes in the background, after the sends under way are confirmed; it needs no runtime.
//! Call [`Connection::close`] before the program ends to learn that everything reached the broker.
//!
//! # Failover
//!
//! A lost connection comes back behind the same handles, and unconfirmed messages are sent again.
//! What cannot come back is an error: a transaction under way, the acknowledgement of a message
//! from before, a browser, and a temporary destination. See [`Connection::events`].
//!
//! # Deadlines
//!
//! Only waiting for a message has no limit. Every other call ends within the time-outs of the
//! [`ConnectionFactory`], and every call ends when its link, session or connection does.

mod backoff;
pub mod blocking;
mod browser;
mod confirmation;
mod connection;
mod connection_events;
mod consumer;
mod consumer_builder;
mod directory;
mod driver;
mod error;
mod factory;
#[cfg(doctest)]
mod guides;
mod handle;
mod hosts;
mod listener;
mod producer;
mod received;
mod requester;
mod sending;
mod session;
mod state;
mod trace;

pub use browser::{Browser, BrowserBuilder};
pub use confirmation::{Confirmation, Sent};
pub use connection::{BrokerInfo, Connection};
pub use connection_events::{ConnectionEvent, ConnectionEvents};
pub use consumer::Consumer;
pub use consumer_builder::ConsumerBuilder;
pub use directory::Directory;
pub use error::{Error, ErrorKind, Result};
pub use factory::ConnectionFactory;
pub use ferrymq_amqp::Credentials;
/// The mapping layer, for the types that are not exported here.
pub use ferrymq_jms as jms;
pub use ferrymq_jms::{
    Body, BodyKind, BytesReader, BytesWriter, DeliveryMode, Destination, DestinationKind, Map,
    Message, Object, Priority, ReceivedMessage, StreamReader, Value, property,
};
pub use listener::{Delivery, HandlerResult, Listener, ListenerBuilder};
pub use producer::Producer;
pub use received::Received;
pub use requester::Requester;
pub use sending::{IntoMessage, SendOptions, Sending};
pub use session::{Session, SessionMode};

/// Connects to the broker at `url`. See [`ConnectionFactory::new`] for its form.
pub async fn connect(url: impl AsRef<str>) -> Result<Connection> {
    ConnectionFactory::new(url)?.connect().await
}

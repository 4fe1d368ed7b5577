//! JMS producers, consumers and subscriptions as AMQP links, in both directions.
//!
//! A client turns a [`ProducerLink`] or [`ConsumerLink`] into an attach, or into the source and
//! target for fe2o3-amqp's link builders. A broker reads the same description back.
//!
//! ```
//! use ferrymq_jms::Destination;
//! use ferrymq_jms::link::{Consume, ConsumerLink, LinkNames};
//!
//! let link = ConsumerLink::Consume(Consume {
//!     selector: Some("region = 'EU'".into()),
//!     ..Consume::new(Destination::queue("orders"))
//! });
//! let attach = link.attach(&mut LinkNames::default())?;
//! assert_eq!(ConsumerLink::from_attach(&attach), Ok(link));
//! # Ok::<(), ferrymq_jms::Error>(())
//! ```

mod consumer;
mod filter;
mod names;
mod producer;
mod terminus;

pub use consumer::{Consume, ConsumerLink, Subscription, SubscriptionName};
pub use names::LinkNames;
pub use producer::ProducerLink;
pub use terminus::{delete_on_close, has_capability};

/// Connection capability: a second connection with the same container id is refused.
pub const SOLE_CONNECTION: &str = "sole-connection-for-container";
/// Connection or link capability: the broker honours a delivery time.
pub const DELAYED_DELIVERY: &str = "DELAYED_DELIVERY";
/// Connection capability: a link without an address routes each message by its `to`.
pub const ANONYMOUS_RELAY: &str = "ANONYMOUS-RELAY";
/// Connection or link capability: the broker has shared subscriptions.
pub const SHARED_SUBSCRIPTIONS: &str = "SHARED-SUBS";
/// What a JMS client desires in its open, and a JMS broker offers.
pub const CONNECTION_CAPABILITIES: [&str; 4] =
    [SOLE_CONNECTION, DELAYED_DELIVERY, ANONYMOUS_RELAY, SHARED_SUBSCRIPTIONS];

/// Open property: the name of the peer's software.
pub const PRODUCT: &str = "product";
/// Open property: the version of the peer's software.
pub const VERSION: &str = "version";
/// Open property: what the peer runs on.
pub const PLATFORM: &str = "platform";
/// Open property: what the broker wants in front of each queue name.
pub const QUEUE_PREFIX: &str = "queue-prefix";
/// Open property: what the broker wants in front of each topic name.
pub const TOPIC_PREFIX: &str = "topic-prefix";
/// Open property: the connection is refused, and a close with the reason follows.
pub const CONNECTION_ESTABLISHMENT_FAILED: &str = "amqp:connection-establishment-failed";
/// Open property: who gives way under [`SOLE_CONNECTION`]: 0 the new connection, 1 the old one.
pub const SOLE_CONNECTION_POLICY: &str = "sole-connection-enforcement-policy";
/// The key in the error info of a connection that gave way to a new one.
pub const SOLE_CONNECTION_ENFORCED: &str = "sole-connection-enforcement";
/// The key in the error info that names a message which an anonymous link could not route.
pub const DELIVERY_TAG: &str = "delivery-tag";
/// Open property: other brokers to fail over to, as a list of maps.
pub const FAILOVER_SERVER_LIST: &str = "failover-server-list";
/// The key in the error info of a client id clash. Its value is the symbol [`CONTAINER_ID`].
pub const INVALID_FIELD: &str = "invalid-field";
/// The value of [`INVALID_FIELD`] in a client id clash.
pub const CONTAINER_ID: &str = "container-id";

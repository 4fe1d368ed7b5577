//! The settings of connections, sessions, sends and consumers.

use serde::Serialize;

use super::Destination;

/// The settings of a connection.
#[derive(Clone, Debug, Default)]
pub struct ConnectOptions {
    /// The client id.
    pub client_id: Option<String>,
    /// How many messages a consumer fetches ahead, if not the client's default.
    pub prefetch: Option<u32>,
    /// Turns off the client's own checks of selectors and expiry, where it can, so that the
    /// broker's are tested.
    pub leave_checks_to_broker: bool,
}

/// How a session acknowledges.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// On receipt.
    Auto,
    /// On request, for all that the session has received.
    Client,
    /// On receipt, but lazily.
    DupsOk,
    /// On request, for one message.
    Individual,
    /// On commit.
    Transacted,
}

/// The settings of a send. The default is that of JMS.
#[derive(Clone, Debug, Serialize)]
pub struct SendOptions {
    /// The destination, for an anonymous producer.
    #[serde(skip)]
    pub to: Option<Destination>,
    /// The delivery mode.
    pub persistent: bool,
    /// From 0 to 9.
    pub priority: u8,
    /// The time to live; 0 is for ever.
    pub time_to_live_ms: u64,
    /// The delivery delay.
    pub delay_ms: u64,
    /// Whether to assign a message id.
    pub message_id: bool,
    /// Whether to assign a timestamp.
    pub timestamp: bool,
}

impl SendOptions {
    /// Persistent, priority 4, no expiry and no delay.
    pub const DEFAULT: Self = Self {
        to: None,
        persistent: true,
        priority: 4,
        time_to_live_ms: 0,
        delay_ms: 0,
        message_id: true,
        timestamp: true,
    };

    /// The default, for an anonymous producer.
    pub fn to(destination: &Destination) -> Self {
        Self { to: Some(destination.clone()), ..Self::DEFAULT }
    }
}

/// The kind and name of a subscription to a topic.
#[derive(Clone, Debug, Serialize)]
pub enum Subscription {
    /// A queue consumer or a plain subscriber.
    None,
    /// Unshared and durable.
    Durable(String),
    /// Shared, and gone with its last consumer.
    Shared(String),
    /// Shared and durable.
    SharedDurable(String),
}

/// What a consumer receives.
#[derive(Clone, Debug, Serialize)]
pub struct Source {
    /// The queue or topic.
    pub destination: Destination,
    /// The subscription.
    pub subscription: Subscription,
    /// The message selector.
    pub selector: Option<String>,
    /// Whether to leave out what this connection or client id has published.
    pub no_local: bool,
}

impl Source {
    /// All that a queue or topic gets.
    pub fn of(destination: &Destination) -> Self {
        Self {
            destination: destination.clone(),
            subscription: Subscription::None,
            selector: None,
            no_local: false,
        }
    }

    /// Makes it an unshared durable subscription.
    pub fn durable(self, name: &str) -> Self {
        Self { subscription: Subscription::Durable(name.into()), ..self }
    }

    /// Makes it a shared subscription.
    pub fn shared(self, name: &str) -> Self {
        Self { subscription: Subscription::Shared(name.into()), ..self }
    }

    /// Makes it a shared durable subscription.
    pub fn shared_durable(self, name: &str) -> Self {
        Self { subscription: Subscription::SharedDurable(name.into()), ..self }
    }

    /// Adds a selector.
    pub fn selecting(self, selector: &str) -> Self {
        Self { selector: Some(selector.into()), ..self }
    }

    /// Leaves out local messages.
    pub fn no_local(self) -> Self {
        Self { no_local: true, ..self }
    }
}

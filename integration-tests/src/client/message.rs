//! Messages and destinations, described without reference to any client library.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Value;

/// A destination and its name.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq, Serialize)]
pub enum Destination {
    /// A queue.
    Queue(String),
    /// A topic, or a pattern of topics.
    Topic(String),
    /// A temporary queue, which a connection has created or seen in a message.
    TemporaryQueue(String),
    /// A temporary topic, which a connection has created or seen in a message.
    TemporaryTopic(String),
}

impl Destination {
    /// The name, whatever the kind.
    pub fn name(&self) -> &str {
        let (Self::Queue(name)
        | Self::Topic(name)
        | Self::TemporaryQueue(name)
        | Self::TemporaryTopic(name)) = self;
        name
    }
}

/// A body. Serialization leaves out text and bytes, which may be large and travel beside it.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Eq, Serialize)]
pub enum Body {
    /// A plain `Message`.
    #[default]
    None,
    /// A `TextMessage` whose text is null.
    NullText,
    /// A `TextMessage`.
    Text(#[serde(skip)] String),
    /// A `BytesMessage`.
    Bytes(#[serde(skip)] Vec<u8>),
    /// A `BytesMessage` written with `writeInt`, `writeUTF` and so on. It arrives as `Bytes`.
    Primitives(Vec<Value>),
    /// A `MapMessage`.
    Map(BTreeMap<String, Value>),
    /// A `StreamMessage`.
    Stream(Vec<Value>),
    /// An AMQP-typed `ObjectMessage`: null, a string, a list or a map.
    Object(Value),
    /// An `ObjectMessage`, as its Java serialization stream.
    Serialized(#[serde(skip)] Vec<u8>),
}

/// The parts of a message that an application sets.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Eq, Serialize)]
pub struct Message {
    /// The body.
    pub body: Body,
    /// The properties, with `JMSXGroupID` and `JMSXGroupSeq` but not `JMSXDeliveryCount`.
    pub properties: BTreeMap<String, Value>,
    /// `JMSCorrelationID`: null, a string or bytes.
    pub correlation_id: Value,
    /// `JMSReplyTo`.
    pub reply_to: Option<Destination>,
    /// `JMSType`.
    pub jms_type: Option<String>,
}

impl Message {
    /// A message with only a body.
    pub fn new(body: Body) -> Self {
        Self { body, ..Self::default() }
    }

    /// A text message.
    pub fn text(text: impl Into<String>) -> Self {
        Self::new(Body::Text(text.into()))
    }

    /// Adds a property.
    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.properties.insert(name.to_owned(), value.into());
        self
    }

    /// Sets `JMSReplyTo`.
    pub fn replying_to(mut self, destination: &Destination) -> Self {
        self.reply_to = Some(destination.clone());
        self
    }
}

/// The headers that a send assigns. Times are milliseconds since the epoch, and 0 if absent.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq)]
pub struct Headers {
    /// `JMSDestination`.
    pub destination: Destination,
    /// `JMSDeliveryMode`.
    pub persistent: bool,
    /// `JMSPriority`.
    pub priority: u8,
    /// `JMSMessageID`.
    pub message_id: Option<String>,
    /// `JMSTimestamp`.
    pub timestamp: u64,
    /// `JMSExpiration`.
    pub expiration: u64,
    /// `JMSDeliveryTime`.
    pub delivery_time: u64,
}

/// A message as a consumer or a browser sees it.
#[derive(Clone, Debug, Deserialize)]
pub struct Received {
    /// What the sending application set.
    pub message: Message,
    /// What the send assigned.
    pub headers: Headers,
    /// `JMSRedelivered`.
    pub redelivered: bool,
    /// `JMSXDeliveryCount`, which is 1 at first.
    pub delivery_count: u32,
    /// The client's own number for this delivery.
    pub handle: usize,
}

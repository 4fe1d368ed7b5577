//! Test messages. Each has a number, which its body repeats, so that any damage shows.

use std::fmt;
use std::time::{Duration, SystemTime};

use ferrymq_amqp::types::messaging::Header;
use ferrymq_amqp::{Delivery, Receipt};
use ferrymq_jms::{
    Arrival, Body, DeliveryMode, Destination, EncodedMessage, Message, Priority, ReceivedMessage,
    SendHeaders, Value,
};

use super::{Transaction, queue};

/// A persistent message with the property `id`.
pub fn letter(id: u32) -> Letter {
    Letter {
        id,
        message: Message::empty(),
        size: 8,
        to: None,
        mode: DeliveryMode::Persistent,
        priority: Priority::DEFAULT,
        ttl: Duration::ZERO,
        delay: Duration::ZERO,
        is_presettled: false,
        transaction: None,
    }
    .with("id", i64::from(id))
}

#[derive(Clone)]
pub struct Letter {
    id: u32,
    message: Message,
    size: usize,
    to: Option<Destination>,
    mode: DeliveryMode,
    priority: Priority,
    ttl: Duration,
    delay: Duration,
    pub(super) is_presettled: bool,
    pub(super) transaction: Option<Transaction>,
}

impl From<u32> for Letter {
    fn from(id: u32) -> Self {
        letter(id)
    }
}

impl Letter {
    pub fn to(self, destination: &Destination) -> Self {
        Self { to: Some(destination.clone()), ..self }
    }

    /// The size of the body.
    pub fn size(self, size: usize) -> Self {
        Self { size, ..self }
    }

    pub fn persistent(self, is_persistent: bool) -> Self {
        let mode =
            if is_persistent { DeliveryMode::Persistent } else { DeliveryMode::NonPersistent };
        Self { mode, ..self }
    }

    pub fn priority(self, level: u8) -> Self {
        Self { priority: Priority::clamped(level), ..self }
    }

    pub fn ttl(self, ttl: Duration) -> Self {
        Self { ttl, ..self }
    }

    pub fn delay(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    pub fn group(self, group: &str) -> Self {
        Self { message: self.message.with_group_id(group), ..self }
    }

    pub fn with(self, name: &str, value: impl Into<Value>) -> Self {
        Self { message: self.message.with_property(name, value).unwrap(), ..self }
    }

    pub fn presettled(self) -> Self {
        Self { is_presettled: true, ..self }
    }

    pub fn within(self, transaction: &Transaction) -> Self {
        Self { transaction: Some(transaction.clone()), ..self }
    }

    pub fn encode(&self, of_link: Option<&Destination>, now: SystemTime) -> Vec<u8> {
        let mut message = self.message.clone();
        *message.body_mut() = Message::bytes(body(self.id, self.size)).into_body();
        let headers = SendHeaders {
            delivery_mode: self.mode,
            priority: self.priority,
            time_to_live: self.ttl,
            delivery_delay: self.delay,
            ..SendHeaders::at(self.to.as_ref().or(of_link).expect("a destination"), now)
        };
        let mut bytes = Vec::new();
        message.encode(&headers, &mut bytes).unwrap();
        bytes
    }
}

fn body(id: u32, size: usize) -> Vec<u8> {
    let mut body = id.to_be_bytes().repeat(size.div_ceil(4));
    body.truncate(size);
    body
}

#[derive(Clone)]
pub struct Received {
    /// Zero for a message that is not a [`Letter`].
    pub id: u32,
    pub message: ReceivedMessage,
    pub receipt: Receipt,
}

impl From<Delivery> for Received {
    fn from(delivery: Delivery) -> Self {
        let arrival = queue("unknown");
        let message = ReceivedMessage::decode(delivery.payload, &Arrival::new(&arrival)).unwrap();
        let id = message.property::<i64>("id").map_or(0, |id| id.try_into().unwrap());
        if let Body::Bytes(bytes) = message.to_message().unwrap().body() {
            assert!(*bytes == body(id, bytes.len()), "the body of message {id} is damaged");
        }
        Self { id, message, receipt: delivery.receipt }
    }
}

impl Received {
    /// JMSXDeliveryCount, which is 1 on the first delivery.
    pub fn count(&self) -> u32 {
        self.message.delivery_count()
    }

    pub fn text(&self, property: &str) -> Option<String> {
        self.message.has_property(property).then(|| self.message.property(property).unwrap())
    }

    pub fn header(&self) -> Header {
        EncodedMessage::parse(self.message.payload()).unwrap().header().unwrap()
    }
}

impl fmt::Debug for Received {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "message {}, delivery {}", self.id, self.count())
    }
}

pub fn ids(received: impl AsRef<[Received]>) -> Vec<u32> {
    received.as_ref().iter().map(|message| message.id).collect()
}

/// Each id with its delivery count.
pub fn counts(received: impl AsRef<[Received]>) -> Vec<(u32, u32)> {
    received.as_ref().iter().map(|message| (message.id, message.count())).collect()
}

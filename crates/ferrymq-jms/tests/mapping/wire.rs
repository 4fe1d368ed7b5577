//! Sending and receiving without a broker, and a peer that is not a JMS client.

use std::sync::LazyLock;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use fe2o3_amqp::types::messaging::message::__private::Deserializable;
use fe2o3_amqp::types::messaging::{ApplicationProperties, Data, MessageAnnotations, Properties};
use fe2o3_amqp::types::primitives::SimpleValue;
use ferrymq_jms::{
    AmqpBody, AmqpMessage, AmqpValue, Arrival, Destination, Message, ReceivedMessage, Result,
    SendHeaders,
};
use proptest::test_runner::{Config, RngSeed};
use serde_amqp::to_vec;

pub static ORDERS: LazyLock<Destination> = LazyLock::new(|| Destination::queue("orders"));
pub const SENT: u64 = 1_700_000_000_000;
pub const ARRIVED: u64 = SENT + 500;

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(5672), failure_persistence: None, ..Config::default() }
}

pub fn time(millis: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_millis(millis)
}

pub fn headers() -> SendHeaders<'static> {
    SendHeaders::at(&ORDERS, time(SENT))
}

pub fn arrival() -> Arrival<'static> {
    Arrival { time: time(ARRIVED), ..Arrival::new(&ORDERS) }
}

pub fn encode(message: &Message, headers: &SendHeaders<'_>) -> Result<Vec<u8>> {
    let mut payload = Vec::new();
    message.encode(headers, &mut payload).map(|()| payload)
}

pub fn receive(payload: Vec<u8>) -> Result<ReceivedMessage> {
    ReceivedMessage::decode(payload, &arrival())
}

pub fn deliver_with(message: &Message, headers: &SendHeaders<'_>) -> ReceivedMessage {
    receive(encode(message, headers).unwrap()).unwrap()
}

pub fn deliver(message: &Message) -> ReceivedMessage {
    deliver_with(message, &headers())
}

/// `payload` as `serde_amqp` reads it.
pub fn inspect(payload: &[u8]) -> AmqpMessage {
    serde_amqp::from_slice::<Deserializable<AmqpMessage>>(payload).unwrap().0
}

pub fn sent_with(message: &Message, headers: &SendHeaders<'_>) -> AmqpMessage {
    inspect(&encode(message, headers).unwrap())
}

pub fn sent(message: &Message) -> AmqpMessage {
    sent_with(message, &headers())
}

pub fn annotation(message: &AmqpMessage, name: &str) -> Option<AmqpValue> {
    let annotations = message.message_annotations.as_ref()?;
    annotations.iter().find(|(key, _)| **key == name.into()).map(|(_, value)| value.clone())
}

pub fn data(bytes: &[u8]) -> AmqpBody {
    Data(bytes.to_vec().into()).into()
}

pub fn value(value: impl Into<AmqpValue>) -> AmqpBody {
    AmqpBody::from(value.into())
}

/// A message that `serde_amqp` writes, section by section.
pub struct Foreign(pub AmqpMessage);

impl Foreign {
    pub fn new(body: AmqpBody) -> Self {
        Self(fe2o3_amqp::types::messaging::Message::<()>::default().map_body(|()| body))
    }

    pub fn empty() -> Self {
        Self::new(AmqpBody::Empty)
    }

    pub fn header(mut self, header: fe2o3_amqp::types::messaging::Header) -> Self {
        self.0.header = Some(header);
        self
    }

    pub fn annotated(mut self, name: &str, value: impl Into<AmqpValue>) -> Self {
        let annotations =
            self.0.message_annotations.get_or_insert_with(MessageAnnotations::default);
        annotations.insert(name.into(), value.into());
        self
    }

    pub fn fields(mut self, set: impl FnOnce(&mut Properties)) -> Self {
        set(self.0.properties.get_or_insert_default());
        self
    }

    pub fn content_type(self, content_type: &str) -> Self {
        self.fields(|fields| fields.content_type = Some(content_type.into()))
    }

    pub fn property(mut self, name: &str, value: impl Into<SimpleValue>) -> Self {
        let all = self.0.application_properties.get_or_insert_with(ApplicationProperties::default);
        all.insert(name.into(), value.into());
        self
    }

    /// Unlike fe2o3-amqp's `Sender`, this writes no section for an empty body.
    pub fn payload(&self) -> Vec<u8> {
        let message = &self.0;
        let sections = [
            message.header.as_ref().map(to_vec),
            message.delivery_annotations.as_ref().map(to_vec),
            message.message_annotations.as_ref().map(to_vec),
            message.properties.as_ref().map(to_vec),
            message.application_properties.as_ref().map(to_vec),
            (!message.body.is_empty()).then(|| to_vec(&message.body)),
            message.footer.as_ref().map(to_vec),
        ];
        sections.into_iter().flatten().flat_map(|section| section.unwrap()).collect()
    }

    pub fn received(&self) -> ReceivedMessage {
        receive(self.payload()).unwrap()
    }
}

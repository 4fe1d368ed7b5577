//! The mapping for applications on fe2o3-amqp's own `Sender` and `Receiver`.

use fe2o3_amqp::types::messaging::annotations::OwnedKey;
use fe2o3_amqp::types::messaging::message::DecodeIntoMessage;
use fe2o3_amqp::types::messaging::{
    self, AmqpSequence, Annotations, Batch, Body, Data, Source, Target,
};
use ferrymq_codec::frame::Control;
use ferrymq_codec::{Decode, DecodeError, Encode, SectionKind, Sections, Writer};
use serde_amqp::read::SliceReader;

use crate::link::{Consume, ProducerLink};
use crate::message::put_section;
use crate::{
    AmqpValue, Arrival, Destination, Error, Message, ReceivedMessage, Result, SendHeaders,
};

/// The body to ask fe2o3-amqp's `Receiver::recv` for: it holds any sections.
pub type AmqpBody = Body<AmqpValue>;

/// fe2o3-amqp's message, with any body.
pub type AmqpMessage = messaging::Message<AmqpBody>;

impl Message {
    /// What [`encode`](Self::encode) writes, as a message for fe2o3-amqp's `Sender`.
    pub fn to_amqp(&self, headers: &SendHeaders<'_>) -> Result<AmqpMessage> {
        let mut payload = Vec::new();
        self.encode(headers, &mut payload)?;
        let sections = Sections::parse(&payload)?;
        // The body is read apart, because `serde_amqp` refuses long lists.
        let leading = SliceReader::new(&payload[..sections.start(SectionKind::Data)]);
        let mut message = AmqpBody::decode_message_from_reader(leading).map_err(Error::format)?;
        if let Some(section) = sections.body().next() {
            message.body = match section.kind {
                SectionKind::Data => {
                    let bytes = <&[u8]>::decode(section.value)?.to_vec();
                    Body::Data(Batch::new(vec![Data(bytes.into())]))
                }
                SectionKind::AmqpSequence => {
                    let items = section.value.list()?.map(|item| item?.to_value());
                    let items = items.collect::<Result<_, DecodeError>>()?;
                    Body::Sequence(Batch::new(vec![AmqpSequence(items)]))
                }
                _ => Body::Value(messaging::AmqpValue(section.value.to_value()?)),
            };
        }
        Ok(message)
    }
}

impl ReceivedMessage {
    /// The JMS view of a message from fe2o3-amqp's `Receiver`.
    pub fn from_amqp(message: &AmqpMessage, arrival: &Arrival<'_>) -> Result<Self> {
        let mut payload = Vec::new();
        let mut sections = Writer::new(&mut payload);
        if let Some(header) = &message.header {
            sections.put(header);
        }
        if let Some(annotations) = &message.delivery_annotations {
            put_section(&mut sections, SectionKind::DeliveryAnnotations, Annotated(&annotations.0));
        }
        if let Some(annotations) = &message.message_annotations {
            put_section(&mut sections, SectionKind::MessageAnnotations, Annotated(&annotations.0));
        }
        if let Some(properties) = &message.properties {
            sections.put(Control(properties));
        }
        if let Some(properties) = &message.application_properties {
            sections.put(Control(properties));
        }
        put_body(&message.body, &mut sections);
        if let Some(footer) = &message.footer {
            put_section(&mut sections, SectionKind::Footer, Annotated(&footer.0));
        }
        Self::decode(payload, arrival)
    }
}

fn put_body(body: &AmqpBody, sections: &mut Writer<'_>) {
    match body {
        Body::Empty => {}
        Body::Value(value) => put_section(sections, SectionKind::AmqpValue, &value.0),
        Body::Data(batch) => {
            for data in batch.iter() {
                put_section(sections, SectionKind::Data, data.0.as_slice());
            }
        }
        Body::Sequence(batch) => {
            for sequence in batch.iter() {
                sections.described(SectionKind::AmqpSequence.descriptor(), |section| {
                    section.list_of(&sequence.0);
                });
            }
        }
    }
}

struct Annotated<'a>(&'a Annotations);

impl Encode for Annotated<'_> {
    fn encode(&self, out: &mut Vec<u8>) {
        Writer::new(out).map(|map| {
            for (key, value) in self.0.iter() {
                match key {
                    OwnedKey::Symbol(name) => map.put(name).put(value),
                    OwnedKey::Ulong(code) => map.put(code).put(value),
                };
            }
        });
    }
}

/// The target of a producer, for fe2o3-amqp's `Sender::builder`.
impl From<&Destination> for Target {
    fn from(destination: &Destination) -> Self {
        Self::try_from(ProducerLink::To(destination.clone()).target()).unwrap_or_default()
    }
}

/// The source of a plain consumer, for fe2o3-amqp's `Receiver::builder`.
impl From<&Destination> for Source {
    fn from(destination: &Destination) -> Self {
        Consume::new(destination.clone()).source()
    }
}

//! The message that a consumer is given.

mod content;
mod decode;
mod span;

use std::borrow::Cow;
use std::fmt;
use std::time::SystemTime;

use bytes::Bytes;
use ferrymq_codec::{DecodeError, Entries, PropertiesRef};

pub use decode::Arrival;

use self::content::Content;
use self::span::Span;
use crate::content_type::{Charset, JAVA_SERIALIZED, OCTET_STREAM};
use crate::headers::from_millis;
use crate::message::Properties;
use crate::property::{DELIVERY_COUNT, GROUP_ID, GROUP_SEQUENCE, REPLY_TO_GROUP_ID, USER_ID};
use crate::{
    BodyKind, DeliveryMode, Destination, DestinationKind, Error, FromValue, Map, Message, Priority,
    Result, Value, WireId,
};

/// A received message. It is read-only, and reads from the bytes that arrived; cloning is cheap.
///
/// To change it or send it on, make a [`Message`] with [`to_message`](Self::to_message).
#[derive(Clone)]
pub struct ReceivedMessage {
    payload: Bytes,
    consumer: Destination,
    to: Option<(DestinationKind, Span)>,
    reply_to: Option<(DestinationKind, Span)>,
    durable: bool,
    priority: Priority,
    failed_deliveries: u32,
    /// This and the next two are milliseconds since the Unix epoch, or zero for none.
    timestamp: i64,
    expiration: i64,
    delivery_time: i64,
    /// The properties section.
    fields: Span,
    /// The application-properties section.
    plain_properties: Span,
    nested_properties: Option<Box<Map>>,
    body_kind: BodyKind,
    content: Content,
}

/// Headers.
impl ReceivedMessage {
    /// JMSDestination: where the message was sent, or else the consumer's destination.
    pub fn destination(&self) -> Destination {
        self.to.map_or_else(|| self.consumer.clone(), |to| self.address(to))
    }

    /// JMSReplyTo.
    pub fn reply_to(&self) -> Option<Destination> {
        self.reply_to.map(|reply_to| self.address(reply_to))
    }

    /// JMSDeliveryMode.
    pub fn delivery_mode(&self) -> DeliveryMode {
        if self.durable { DeliveryMode::Persistent } else { DeliveryMode::NonPersistent }
    }

    /// JMSPriority.
    pub fn priority(&self) -> Priority {
        self.priority
    }

    /// JMSMessageID, which starts with `ID:`.
    pub fn message_id(&self) -> Option<Cow<'_, str>> {
        self.wire_message_id().map(WireId::message_id_text)
    }

    /// The message id with its AMQP type.
    pub fn wire_message_id(&self) -> Option<WireId<'_>> {
        self.field(PropertiesRef::message_id)?.get().ok()?
    }

    /// JMSCorrelationID.
    pub fn correlation_id(&self) -> Option<Cow<'_, str>> {
        self.wire_correlation_id().map(WireId::correlation_id_text)
    }

    /// The correlation id with its AMQP type. [`WireId::Binary`] is `getJMSCorrelationIDAsBytes`.
    pub fn wire_correlation_id(&self) -> Option<WireId<'_>> {
        self.field(PropertiesRef::correlation_id)?.get().ok()?
    }

    /// JMSType.
    pub fn jms_type(&self) -> Option<&str> {
        self.field(PropertiesRef::subject)
    }

    /// The MIME type of the body.
    pub fn content_type(&self) -> Option<&str> {
        self.field(PropertiesRef::content_type).map(|symbol| symbol.0)
    }

    /// How the sender has encoded the body, such as `gzip`.
    pub fn content_encoding(&self) -> Option<&str> {
        self.field(PropertiesRef::content_encoding).map(|symbol| symbol.0)
    }

    /// JMSTimestamp.
    pub fn timestamp(&self) -> Option<SystemTime> {
        from_millis(self.timestamp)
    }

    /// JMSExpiration; `None` if the message does not expire.
    #[inline]
    pub fn expiration(&self) -> Option<SystemTime> {
        from_millis(self.expiration)
    }

    /// JMSDeliveryTime, which without a delay is the timestamp.
    pub fn delivery_time(&self) -> Option<SystemTime> {
        from_millis(self.delivery_time)
    }

    /// JMSRedelivered.
    pub fn redelivered(&self) -> bool {
        self.failed_deliveries > 0
    }

    /// JMSXDeliveryCount: 1 on the first delivery.
    pub fn delivery_count(&self) -> u32 {
        self.failed_deliveries.saturating_add(1)
    }

    /// For a provider: counts a delivery that it repeats without the broker, as `recover` does.
    pub fn count_redelivery(&mut self) {
        self.failed_deliveries = self.delivery_count();
    }

    /// JMSXUserID: who the message says that it is from.
    pub fn user_id(&self) -> Option<&str> {
        let user = self.field(PropertiesRef::user_id).filter(|user| !user.is_empty());
        match user {
            Some(user) => str::from_utf8(user).ok(),
            None => self.plain_properties().get(USER_ID).ok()??.get().ok()?,
        }
    }

    /// JMSXGroupID.
    pub fn group_id(&self) -> Option<&str> {
        self.field(PropertiesRef::group_id)
    }

    /// JMSXGroupSeq.
    pub fn group_sequence(&self) -> Option<i32> {
        let sequence = self.field(PropertiesRef::group_sequence);
        sequence.filter(|sequence| *sequence != 0).map(u32::cast_signed)
    }

    fn address(&self, (kind, name): (DestinationKind, Span)) -> Destination {
        match name.text(&self.payload) {
            name if (kind, name) == (self.consumer.kind(), self.consumer.name()) => {
                self.consumer.clone()
            }
            name => Destination::new(kind, name),
        }
    }

    /// A field of the properties section, all of which were checked on arrival.
    #[inline]
    fn field<'a, T>(
        &'a self,
        read: impl FnOnce(&PropertiesRef<'a>) -> Result<Option<T>, DecodeError>,
    ) -> Option<T> {
        read(&self.fields.section(&self.payload)?.list().ok()?.into()).ok()?
    }
}

/// The properties that are AMQP fields.
const FIELDS: [&str; 5] = [GROUP_ID, GROUP_SEQUENCE, REPLY_TO_GROUP_ID, USER_ID, DELIVERY_COUNT];

/// Properties. Names that JMS does not allow, such as `trace-id`, can be read like any other.
impl ReceivedMessage {
    /// Reads a property as `T`, by the JMS conversion table. A missing one reads as null.
    pub fn property<T: FromValue>(&self, name: &str) -> Result<T> {
        let value = self.property_value(name).unwrap_or_default();
        value.to().map_err(|error| error.about("property", name))
    }

    /// Whether the property is set, even to null.
    pub fn has_property(&self, name: &str) -> bool {
        self.property_value(name).is_some()
    }

    /// All properties. JMSXDeliveryCount is always among them.
    pub fn properties(&self) -> Map {
        let mut all = self.application_properties();
        for name in FIELDS {
            if let Some(value) = self.field_property(name) {
                all.insert(name, value);
            }
        }
        all
    }

    /// The properties without those that stand for AMQP fields, such as JMSXDeliveryCount.
    pub fn application_properties(&self) -> Map {
        // Both were checked on arrival.
        let plain = self.plain_properties().flatten();
        let plain =
            plain.flat_map(|(name, value)| Map::key(name).ok().zip(Value::decode(value).ok()));
        let nested = self.nested_properties.iter().flat_map(|nested| nested.iter());
        let mut all = Map::new();
        for (name, value) in plain.chain(nested.map(|(name, value)| (name, value.clone()))) {
            // Of two with one name the first counts, as in `property` and in selectors.
            if all.value(name).is_none() {
                all.insert(name, value);
            }
        }
        all
    }

    fn property_value(&self, name: &str) -> Option<Value> {
        self.field_property(name)
            .or_else(|| Value::decode(self.plain_properties().get(name).ok()??).ok())
            .or_else(|| self.nested_properties.as_ref()?.value(name).cloned())
    }

    fn field_property(&self, name: &str) -> Option<Value> {
        match name {
            DELIVERY_COUNT => {
                Some(Value::Int(self.delivery_count().try_into().unwrap_or(i32::MAX)))
            }
            GROUP_ID => self.group_id().map(Value::from),
            GROUP_SEQUENCE => self.group_sequence().map(Value::from),
            REPLY_TO_GROUP_ID => {
                let group = self.field(PropertiesRef::reply_to_group_id);
                group.filter(|group| !group.is_empty()).map(Value::from)
            }
            USER_ID => self.user_id().map(Value::from),
            _ => None,
        }
    }

    fn plain_properties(&self) -> Entries<'_> {
        let section = self.plain_properties.section(&self.payload);
        section.and_then(|section| section.map().ok()).unwrap_or_default()
    }
}

/// Sending on.
impl ReceivedMessage {
    /// The AMQP sections, exactly as they arrived.
    #[inline]
    pub fn payload(&self) -> &Bytes {
        &self.payload
    }

    /// A message to send with the same body, properties, correlation id, reply-to and type.
    ///
    /// The provider's headers, JMSXUserID and JMSXDeliveryCount stay behind, since each send sets
    /// them anew. So do annotations and the footer. It fails if the body is malformed.
    pub fn to_message(&self) -> Result<Message> {
        let content_type = match (self.body_kind, self.content_type()) {
            (BodyKind::Bytes, Some(OCTET_STREAM)) | (BodyKind::Object, Some(JAVA_SERIALIZED)) => {
                None
            }
            // The text is UTF-8 from here on.
            (BodyKind::Text, Some(given))
                if Charset::of(given).is_some_and(|charset| charset != Charset::Utf8) =>
            {
                given.split(';').next()
            }
            (_, given) => given,
        };
        Ok(Message {
            body: self.body()?,
            correlation_id: self.wire_correlation_id().map(Into::into),
            reply_to: self.reply_to(),
            jms_type: self.jms_type().map(Into::into),
            content_type: content_type.map(Into::into),
            content_encoding: self.content_encoding().map(Into::into),
            properties: Properties::forwarded(self.properties()),
        })
    }

    /// An answer to send to [`reply_to`](Self::reply_to). Its correlation id is this message's, or
    /// else this message's id; its group is the one that this message asks replies to have.
    pub fn reply(&self, answer: impl Into<Message>) -> Message {
        let mut answer = answer.into();
        answer.set_wire_correlation_id(self.wire_correlation_id().or(self.wire_message_id()));
        match self.field_property(REPLY_TO_GROUP_ID) {
            Some(Value::String(group)) => answer.with_group_id(group),
            _ => answer,
        }
    }
}

impl TryFrom<&ReceivedMessage> for Message {
    type Error = Error;

    fn try_from(received: &ReceivedMessage) -> Result<Self> {
        received.to_message()
    }
}

/// Shows the kind of the body and not its content, which may be large or secret.
impl fmt::Debug for ReceivedMessage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReceivedMessage")
            .field("destination", &self.destination())
            .field("message_id", &self.message_id())
            .field("delivery_count", &self.delivery_count())
            .field("body_kind", &self.body_kind)
            .field("size", &self.payload.len())
            .finish_non_exhaustive()
    }
}

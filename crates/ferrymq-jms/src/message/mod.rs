//! The message that an application builds and sends.

mod encode;
mod properties;

use std::borrow::Cow;

use bytes::Bytes;
use serde::Serialize;

pub(crate) use encode::put_section;
pub(crate) use properties::{Properties, decode_nested};

use crate::id_text::OwnedId;
use crate::{
    Body, Destination, Error, FromValue, Map, Object, Result, Value, WireId, content_type,
};

/// A message to send: a body, properties, and the headers that belong to the application.
///
/// The provider's headers are given with each send, as [`SendHeaders`](crate::SendHeaders), so one
/// message can be sent any number of times.
///
/// ```
/// use ferrymq_jms::{Destination, Message};
///
/// let order = Message::json(r#"{"item":"tea"}"#)
///     .with_jms_type("order")
///     .with_reply_to(Destination::queue("receipts"))
///     .with_property("region", "EU")?;
/// assert_eq!(order.property::<String>("region")?, "EU");
/// # Ok::<(), ferrymq_jms::Error>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Message {
    pub(crate) body: Body,
    pub(crate) correlation_id: Option<OwnedId>,
    pub(crate) reply_to: Option<Destination>,
    pub(crate) jms_type: Option<String>,
    pub(crate) content_type: Option<String>,
    pub(crate) content_encoding: Option<String>,
    pub(crate) properties: Properties,
}

/// Constructors.
impl Message {
    /// A message with `body`, and no headers or properties.
    pub fn new(body: impl Into<Body>) -> Self {
        Self { body: body.into(), ..Self::default() }
    }

    /// A message without a body.
    pub fn empty() -> Self {
        Self::default()
    }

    /// A text message.
    pub fn text(text: impl Into<String>) -> Self {
        Self::new(text.into())
    }

    /// A text message with the content type `application/json`. The text is not parsed.
    pub fn json(text: impl Into<String>) -> Self {
        Self::text(text).with_content_type(content_type::JSON)
    }

    /// A text message with the content type `application/xml`. The text is not parsed.
    pub fn xml(text: impl Into<String>) -> Self {
        Self::text(text).with_content_type(content_type::XML)
    }

    /// A bytes message.
    pub fn bytes(bytes: impl Into<Bytes>) -> Self {
        Self::new(bytes.into())
    }

    /// A map message, from a [`Map`] or any other names and values.
    pub fn map<K: Into<String>, V: Into<Value>>(entries: impl IntoIterator<Item = (K, V)>) -> Self {
        Self::new(Map::from_iter(entries))
    }

    /// A stream message.
    pub fn stream<V: Into<Value>>(items: impl IntoIterator<Item = V>) -> Self {
        Self::new(Body::Stream(items.into_iter().map(Into::into).collect()))
    }

    /// An object message that Java reads as maps and lists; see [`Object::new`].
    pub fn object<T: Serialize + ?Sized>(object: &T) -> Result<Self> {
        Object::new(object).map(Self::new)
    }

    /// An object message in Java's own serialization; see [`Object::java`].
    pub fn java_object<T: Serialize + ?Sized>(object: &T) -> Result<Self> {
        Object::java(object).map(Self::new)
    }

    /// A map message with an entry for each field of a struct; see [`Map::of`].
    pub fn map_of<T: Serialize + ?Sized>(fields: &T) -> Result<Self> {
        Map::of(fields).map(Self::new)
    }

    /// A [JSON text message](Self::json) that holds `value`.
    pub fn json_of<T: Serialize + ?Sized>(value: &T) -> Result<Self> {
        serde_json::to_string(value).map(Self::json).map_err(Error::format)
    }
}

/// The body.
impl Message {
    /// The body.
    pub fn body(&self) -> &Body {
        &self.body
    }

    /// The body, to change or replace.
    pub fn body_mut(&mut self) -> &mut Body {
        &mut self.body
    }

    /// The body, without the rest.
    pub fn into_body(self) -> Body {
        self.body
    }

    /// Empties the body, and keeps its kind, the headers and the properties.
    pub fn clear_body(&mut self) {
        self.body.clear();
    }
}

macro_rules! text_headers {
    ($($name:ident, $set:ident, $with:ident, $doc:literal;)+) => {$(
        #[doc = concat!($doc, ".")]
        pub fn $name(&self) -> Option<&str> {
            self.$name.as_deref()
        }

        #[doc = concat!("Sets or removes [`Self::", stringify!($name), "`].")]
        pub fn $set(&mut self, text: Option<String>) {
            self.$name = text;
        }

        #[doc = concat!("The message with this [`Self::", stringify!($name), "`].")]
        #[must_use]
        pub fn $with(mut self, text: impl Into<String>) -> Self {
            self.$name = Some(text.into());
            self
        }
    )+};
}

/// Headers.
impl Message {
    text_headers! {
        jms_type, set_jms_type, with_jms_type, "JMSType";
        content_type, set_content_type, with_content_type, "The MIME type of the body, in ASCII";
        content_encoding, set_content_encoding, with_content_encoding,
            "How the application has encoded the body, such as `gzip`";
    }

    /// JMSReplyTo.
    pub fn reply_to(&self) -> Option<&Destination> {
        self.reply_to.as_ref()
    }

    /// Sets or removes JMSReplyTo.
    pub fn set_reply_to(&mut self, destination: Option<Destination>) {
        self.reply_to = destination;
    }

    /// The message with this JMSReplyTo.
    #[must_use]
    pub fn with_reply_to(mut self, destination: impl Into<Destination>) -> Self {
        self.reply_to = Some(destination.into());
        self
    }

    /// JMSCorrelationID.
    pub fn correlation_id(&self) -> Option<Cow<'_, str>> {
        self.wire_correlation_id().map(WireId::correlation_id_text)
    }

    /// Sets or removes JMSCorrelationID. Text such as `ID:AMQP_ULONG:7` is sent as that AMQP type,
    /// and is an error if it is malformed. Any other text is sent as it is.
    pub fn set_correlation_id(&mut self, id: Option<&str>) -> Result<()> {
        self.correlation_id = id.map(OwnedId::parse).transpose()?;
        Ok(())
    }

    /// The message with this JMSCorrelationID; see [`Self::set_correlation_id`].
    pub fn with_correlation_id(mut self, id: impl AsRef<str>) -> Result<Self> {
        self.set_correlation_id(Some(id.as_ref()))?;
        Ok(self)
    }

    /// The correlation id with its AMQP type.
    #[inline]
    pub fn wire_correlation_id(&self) -> Option<WireId<'_>> {
        self.correlation_id.as_ref().map(OwnedId::as_wire)
    }

    /// Sets or removes the correlation id. [`WireId::Binary`] is `setJMSCorrelationIDAsBytes`.
    pub fn set_wire_correlation_id(&mut self, id: Option<WireId<'_>>) {
        self.correlation_id = id.map(OwnedId::from);
    }

    /// The message with this correlation id.
    #[must_use]
    pub fn with_wire_correlation_id(mut self, id: WireId<'_>) -> Self {
        self.set_wire_correlation_id(Some(id));
        self
    }
}

/// Properties.
impl Message {
    /// Reads a property as `T`, by the JMS conversion table. A missing one reads as null.
    pub fn property<T: FromValue>(&self, name: &str) -> Result<T> {
        let value = self.properties.value(name).unwrap_or_default();
        value.to().map_err(|error| error.about("property", name))
    }

    /// Whether the property is set, even to null.
    pub fn has_property(&self, name: &str) -> bool {
        self.properties.value(name).is_some()
    }

    /// A copy of all properties.
    pub fn properties(&self) -> Map {
        self.properties.to_map()
    }

    /// Sets a property.
    ///
    /// The name is a Java identifier and no word of the selector language. The value is null, a
    /// boolean, number or string; or a list or map, which only Rust consumers see. The names in
    /// [`property`](crate::property) that stand for AMQP fields set those fields.
    pub fn set_property(&mut self, name: &str, value: impl Into<Value>) -> Result<()> {
        self.properties.set(name, value.into()).map_err(|error| error.about("property", name))
    }

    /// The message with this property; see [`set_property`](Self::set_property).
    pub fn with_property(mut self, name: &str, value: impl Into<Value>) -> Result<Self> {
        self.set_property(name, value)?;
        Ok(self)
    }

    /// Removes a property, and returns its value.
    pub fn remove_property(&mut self, name: &str) -> Option<Value> {
        self.properties.remove(name)
    }

    /// Removes all properties, the group among them, and keeps the body and the headers.
    pub fn clear_properties(&mut self) {
        self.properties = Properties::default();
    }

    /// JMSXGroupID.
    pub fn group_id(&self) -> Option<&str> {
        self.properties.group_id.as_deref()
    }

    /// The message with this JMSXGroupID. A group goes to one consumer, in order.
    #[must_use]
    pub fn with_group_id(mut self, group: impl Into<String>) -> Self {
        self.properties.group_id = Some(group.into());
        self
    }

    /// JMSXGroupSeq.
    pub fn group_sequence(&self) -> Option<i32> {
        self.properties.group_sequence.map(Into::into)
    }

    /// The message with this JMSXGroupSeq. Zero is none, and a negative one closes the group.
    #[must_use]
    pub fn with_group_sequence(mut self, sequence: i32) -> Self {
        self.properties.group_sequence = sequence.try_into().ok();
        self
    }
}

impl From<Body> for Message {
    fn from(body: Body) -> Self {
        Self::new(body)
    }
}

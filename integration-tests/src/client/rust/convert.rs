//! Between the tests' descriptions and the types of `ferrymq-client`.

use std::{
    collections::BTreeMap,
    time::{Duration, SystemTime},
};

use ferrymq_client::{
    self as ours, BytesReader, BytesWriter, DeliveryMode, DestinationKind, Object, Priority,
    ReceivedMessage,
    jms::{self, AmqpValue, WireId},
};

use crate::client::{
    Body, Destination, ErrorKind, Headers, JmsError, JmsResult, Message, Received, SendOptions,
    Value,
};

impl From<ours::Error> for JmsError {
    fn from(error: ours::Error) -> Self {
        use ours::ErrorKind as Ours;
        let kind = match error.kind() {
            Ours::IllegalState | Ours::Closed => ErrorKind::IllegalState,
            Ours::InvalidClientId => ErrorKind::InvalidClientId,
            Ours::InvalidDestination => ErrorKind::InvalidDestination,
            Ours::InvalidSelector => ErrorKind::InvalidSelector,
            Ours::MessageFormat => ErrorKind::MessageFormat,
            Ours::OutcomeUnknown => ErrorKind::OutcomeUnknown,
            Ours::ResourceAllocation => ErrorKind::ResourceAllocation,
            Ours::Security => ErrorKind::Security,
            Ours::TransactionRolledBack => ErrorKind::TransactionRolledBack,
            Ours::Connection | Ours::Refused => ErrorKind::General,
            _ => ErrorKind::Unexpected,
        };
        Self { kind, detail: error.to_string() }
    }
}

impl From<jms::Error> for JmsError {
    fn from(error: jms::Error) -> Self {
        ours::Error::from(error).into()
    }
}

impl From<&Destination> for ours::Destination {
    fn from(destination: &Destination) -> Self {
        let kind = match destination {
            Destination::Queue(_) => DestinationKind::Queue,
            Destination::Topic(_) => DestinationKind::Topic,
            Destination::TemporaryQueue(_) => DestinationKind::TemporaryQueue,
            Destination::TemporaryTopic(_) => DestinationKind::TemporaryTopic,
        };
        Self::new(kind, destination.name())
    }
}

impl From<&ours::Destination> for Destination {
    fn from(destination: &ours::Destination) -> Self {
        let name = destination.name().to_owned();
        match destination.kind() {
            DestinationKind::Queue => Self::Queue(name),
            DestinationKind::Topic => Self::Topic(name),
            DestinationKind::TemporaryQueue => Self::TemporaryQueue(name),
            DestinationKind::TemporaryTopic => Self::TemporaryTopic(name),
        }
    }
}

impl From<&SendOptions> for ours::SendOptions {
    fn from(options: &SendOptions) -> Self {
        Self {
            delivery_mode: match options.persistent {
                true => DeliveryMode::Persistent,
                false => DeliveryMode::NonPersistent,
            },
            priority: Priority::clamped(options.priority),
            time_to_live: Duration::from_millis(options.time_to_live_ms),
            delivery_delay: Duration::from_millis(options.delay_ms),
            disable_message_id: !options.message_id,
            disable_timestamp: !options.timestamp,
        }
    }
}

/// A sent and a received message have the same getters, but no trait for them.
macro_rules! headers {
    ($message:expr) => {
        Headers {
            destination: Destination::from(&ours::Destination::clone(&$message.destination())),
            persistent: $message.delivery_mode() == DeliveryMode::Persistent,
            priority: $message.priority().level(),
            message_id: $message.message_id().map(Into::into),
            timestamp: millis($message.timestamp()),
            expiration: millis($message.expiration()),
            delivery_time: millis($message.delivery_time()),
        }
    };
}

impl From<ours::Sent> for Headers {
    fn from(sent: ours::Sent) -> Self {
        headers!(sent)
    }
}

fn millis(time: Option<SystemTime>) -> u64 {
    let since_epoch = time.and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
    since_epoch.map_or(0, |time| time.as_millis() as u64)
}

pub(super) fn message(described: &Message) -> JmsResult<ours::Message> {
    let mut message = ours::Message::new(match &described.body {
        Body::None => ours::Body::Empty,
        Body::NullText => ours::Body::Text(None),
        Body::Text(text) => ours::Body::Text(Some(text.clone())),
        Body::Bytes(bytes) => ours::Body::Bytes(bytes.clone().into()),
        Body::Primitives(values) => ours::Body::Bytes(write_primitives(values)?.into()),
        Body::Map(entries) => ours::Body::Map(entries.iter().collect()),
        Body::Stream(items) => ours::Body::Stream(items.iter().map(Into::into).collect()),
        Body::Object(value) => ours::Body::Object(Object::new(&ours::Value::from(value))?),
        Body::Serialized(bytes) => ours::Body::Object(Object::JavaSerialized(bytes.clone().into())),
    });
    for (name, value) in &described.properties {
        message.set_property(name, value)?;
    }
    match &described.correlation_id {
        Value::Bytes(id) => message.set_wire_correlation_id(Some(WireId::Binary(id))),
        Value::String(id) => message.set_correlation_id(Some(id))?,
        _ => {}
    }
    message.set_reply_to(described.reply_to.as_ref().map(Into::into));
    message.set_jms_type(described.jms_type.clone());
    Ok(message)
}

pub(super) fn received(received: &ReceivedMessage, handle: usize) -> JmsResult<Received> {
    let body = match received.body()? {
        ours::Body::Empty => Body::None,
        ours::Body::Text(text) => text.map_or(Body::NullText, Body::Text),
        ours::Body::Bytes(bytes) => Body::Bytes(bytes.into()),
        ours::Body::Map(entries) => Body::Map(map(entries)?),
        ours::Body::Stream(items) => Body::Stream(list(items)?),
        ours::Body::Object(Object::Typed(value)) => Body::Object(object(value)?),
        ours::Body::Object(Object::JavaSerialized(bytes)) => Body::Serialized(bytes.into()),
    };
    let mut properties = map(received.properties())?;
    properties.remove(ours::property::DELIVERY_COUNT);
    let correlation_id = match received.wire_correlation_id() {
        Some(WireId::Binary(id)) => Value::Bytes(id.into()),
        _ => received.correlation_id().as_deref().map_or(Value::Null, Into::into),
    };
    let reply_to = received.reply_to().as_ref().map(Into::into);
    let jms_type = received.jms_type().map(Into::into);
    Ok(Received {
        message: Message { body, properties, correlation_id, reply_to, jms_type },
        headers: headers!(received),
        redelivered: received.redelivered(),
        delivery_count: received.delivery_count(),
        handle,
    })
}

impl From<&Value> for ours::Value {
    fn from(value: &Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Boolean(flag) => Self::Bool(*flag),
            Value::Byte(number) => Self::Byte(*number),
            Value::Short(number) => Self::Short(*number),
            Value::Int(number) => Self::Int(*number),
            Value::Long(number) => Self::Long(*number),
            Value::Float(bits) => Self::Float(f32::from_bits(*bits)),
            Value::Double(bits) => Self::Double(f64::from_bits(*bits)),
            Value::Char(character) => Self::Char(*character),
            Value::String(text) => Self::String(text.clone()),
            Value::Bytes(bytes) => Self::Bytes(bytes.clone()),
            Value::List(items) => items.iter().collect(),
            Value::Map(entries) => Self::Map(entries.iter().collect()),
        }
    }
}

fn value(value: ours::Value) -> JmsResult<Value> {
    Ok(match value {
        ours::Value::Null => Value::Null,
        ours::Value::Bool(flag) => flag.into(),
        ours::Value::Byte(number) => number.into(),
        ours::Value::Short(number) => number.into(),
        ours::Value::Int(number) => number.into(),
        ours::Value::Long(number) => number.into(),
        ours::Value::Float(number) => number.into(),
        ours::Value::Double(number) => number.into(),
        ours::Value::Char(character) => character.into(),
        ours::Value::String(text) => Value::String(text),
        ours::Value::Bytes(bytes) => Value::Bytes(bytes),
        ours::Value::List(items) => Value::List(list(items)?),
        ours::Value::Map(entries) => Value::Map(map(entries)?),
        other => return Err(unexpected(&other)),
    })
}

fn list(items: Vec<ours::Value>) -> JmsResult<Vec<Value>> {
    items.into_iter().map(value).collect()
}

fn map(entries: ours::Map) -> JmsResult<BTreeMap<String, Value>> {
    entries.into_iter().map(|(name, item)| Ok((name, value(item)?))).collect()
}

fn object(value: AmqpValue) -> JmsResult<Value> {
    let entry = |(key, item)| match key {
        AmqpValue::String(name) => Ok((name, object(item)?)),
        other => Err(unexpected(&other)),
    };
    Ok(match value {
        AmqpValue::Null => Value::Null,
        AmqpValue::Bool(flag) => flag.into(),
        AmqpValue::Byte(number) => number.into(),
        AmqpValue::Short(number) => number.into(),
        AmqpValue::Int(number) => number.into(),
        AmqpValue::Long(number) => number.into(),
        AmqpValue::Float(number) => number.0.into(),
        AmqpValue::Double(number) => number.0.into(),
        AmqpValue::String(text) => Value::String(text),
        AmqpValue::List(items) => {
            Value::List(items.into_iter().map(object).collect::<JmsResult<_>>()?)
        }
        AmqpValue::Map(entries) => {
            Value::Map(entries.into_iter().map(entry).collect::<JmsResult<_>>()?)
        }
        other => return Err(unexpected(&other)),
    })
}

fn write_primitives(values: &[Value]) -> JmsResult<BytesWriter> {
    let mut writer = BytesWriter::new();
    for value in values {
        match value {
            Value::Boolean(flag) => writer.write_bool(*flag),
            Value::Byte(number) => writer.write_i8(*number),
            Value::Short(number) => writer.write_i16(*number),
            Value::Int(number) => writer.write_i32(*number),
            Value::Long(number) => writer.write_i64(*number),
            Value::Float(bits) => writer.write_f32(f32::from_bits(*bits)),
            Value::Double(bits) => writer.write_f64(f64::from_bits(*bits)),
            Value::Char(character) => writer.write_char(*character)?,
            Value::String(text) => writer.write_utf(text)?,
            other => return Err(unexpected(other)),
        };
    }
    Ok(writer)
}

pub(super) fn read_primitive(reader: &mut BytesReader, like: &Value) -> JmsResult<Value> {
    Ok(match like {
        Value::Boolean(_) => reader.read_bool()?.into(),
        Value::Byte(_) => reader.read_i8()?.into(),
        Value::Short(_) => reader.read_i16()?.into(),
        Value::Int(_) => reader.read_i32()?.into(),
        Value::Long(_) => reader.read_i64()?.into(),
        Value::Float(_) => reader.read_f32()?.into(),
        Value::Double(_) => reader.read_f64()?.into(),
        Value::Char(_) => reader.read_char()?.into(),
        Value::String(_) => Value::String(reader.read_utf()?),
        other => return Err(unexpected(other)),
    })
}

fn unexpected(value: &dyn std::fmt::Debug) -> JmsError {
    JmsError::unexpected(format!("no test has the value {value:?} here"))
}

//! The bodies of object messages.

mod de;
mod java;
mod plain;
mod ser;

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use plain::Plain;

use crate::{AmqpValue, Result};

/// What `ObjectOutputStream` writes for null: its magic number, its version, and `TC_NULL`.
const JAVA_NULL: &[u8] = &[0xac, 0xed, 0x00, 0x05, 0x70];

/// The body of an object message.
///
/// ```
/// use ferrymq_jms::Object;
///
/// #[derive(Debug, PartialEq, serde::Serialize, serde::Deserialize)]
/// struct Order {
///     item: String,
///     sizes: Vec<u16>,
/// }
///
/// // Java reads a Map with a String and a List of Integer.
/// let order = Order { item: "tea".into(), sizes: vec![250, 500] };
/// assert_eq!(Object::new(&order)?.deserialize::<Order>()?, order);
/// # Ok::<(), ferrymq_jms::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Object {
    /// AMQP values, which Java reads as strings, numbers, maps and lists.
    Typed(AmqpValue),
    /// A Java serialization stream. It is carried as it is, and only ever read as data.
    JavaSerialized(Bytes),
}

impl Object {
    /// Serializes `object` in the shape that it would have in JSON.
    ///
    /// A struct is a map by field name; a sequence or tuple is a list; `None` and `()` are null; an
    /// enum is the name of its variant, or a map from that name to its content. An unsigned
    /// integer is the next wider signed one, and a `u64` is a long where it fits.
    pub fn new<T: Serialize + ?Sized>(object: &T) -> Result<Self> {
        to_amqp(object).map(Self::Typed)
    }

    /// Serializes `object` as Java's `ObjectOutputStream` would, in the shape that
    /// [`new`](Self::new) gives it. Lists are `ArrayList`, and structs and maps `LinkedHashMap`.
    pub fn java<T: Serialize + ?Sized>(object: &T) -> Result<Self> {
        Ok(Self::JavaSerialized(java::write(&to_amqp(object)?)?.into()))
    }

    /// The reverse of [`new`](Self::new) and [`java`](Self::java). An integer reads as any integer
    /// type that it fits, and an instance of a plain serializable class as a map of its fields.
    pub fn deserialize<T: DeserializeOwned>(&self) -> Result<T> {
        match self {
            Self::Typed(value) => T::deserialize(de::Deserializer(value)),
            Self::JavaSerialized(stream) => T::deserialize(de::Deserializer(&java::read(stream)?)),
        }
    }

    pub(crate) fn java_null() -> Self {
        Self::JavaSerialized(Bytes::from_static(JAVA_NULL))
    }

    pub(crate) fn clear(&mut self) {
        *self = match self {
            Self::Typed(_) => Self::Typed(AmqpValue::Null),
            Self::JavaSerialized(_) => Self::java_null(),
        };
    }
}

pub(crate) fn to_amqp<T: Serialize + ?Sized>(value: &T) -> Result<AmqpValue> {
    value.serialize(ser::Serializer::default())
}

/// Serializes a typed object as its plain data, and a Java-serialized one as bytes.
impl Serialize for Object {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Typed(value) => Plain(value).serialize(serializer),
            Self::JavaSerialized(bytes) => serializer.serialize_bytes(bytes),
        }
    }
}

//! The values of properties, map bodies and stream bodies.

mod convert;
mod java_number;
mod map;
mod wire;

use ferrymq_codec::MAX_DEPTH;
use serde::{Serialize, Serializer};

pub use convert::FromValue;
pub use map::Map;

use crate::object::Plain;
use crate::{AmqpValue, Error, Result};

/// A value with a Java type. Java has no unsigned integers, so `u8`, `u16` and `u32` become the
/// next wider signed type, both when converted to a `Value` and when received.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Value {
    /// Java's `null`.
    #[default]
    Null,
    /// A `boolean`.
    Bool(bool),
    /// A `byte`.
    Byte(i8),
    /// A `short`.
    Short(i16),
    /// An `int`.
    Int(i32),
    /// A `long`.
    Long(i64),
    /// A `float`.
    Float(f32),
    /// A `double`.
    Double(f64),
    /// A `char`. Sending one beyond U+FFFF fails, because Java would read another.
    Char(char),
    /// A `String`.
    String(String),
    /// A `byte[]`.
    Bytes(Vec<u8>),
    /// A `List`.
    List(Vec<Value>),
    /// A `Map` with string keys.
    Map(Map),
    /// An AMQP value that JMS has no type for, such as a timestamp or UUID.
    Other(Box<AmqpValue>),
}

impl Value {
    /// Reads the value as `T`, by the JMS conversion table (see [`FromValue`]).
    pub fn to<T: FromValue>(&self) -> Result<T> {
        T::from_value(self)
    }

    /// The text, if this is a string.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    /// The name of the type, such as `int`.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "boolean",
            Self::Byte(_) => "byte",
            Self::Short(_) => "short",
            Self::Int(_) => "int",
            Self::Long(_) => "long",
            Self::Float(_) => "float",
            Self::Double(_) => "double",
            Self::Char(_) => "char",
            Self::String(_) => "string",
            Self::Bytes(_) => "bytes",
            Self::List(_) => "list",
            Self::Map(_) => "map",
            Self::Other(_) => "non-JMS value",
        }
    }

    /// Converts what the serializer has made, which has only signed integers where they fit.
    fn from_serialized(value: AmqpValue) -> Self {
        let name = |key| if let AmqpValue::String(name) = key { Some(name) } else { None };
        match value {
            AmqpValue::Null => Self::Null,
            AmqpValue::Bool(flag) => flag.into(),
            AmqpValue::Byte(n) => n.into(),
            AmqpValue::Short(n) => n.into(),
            AmqpValue::Int(n) => n.into(),
            AmqpValue::Long(n) => n.into(),
            AmqpValue::Float(n) => n.0.into(),
            AmqpValue::Double(n) => n.0.into(),
            AmqpValue::Char(c) => c.into(),
            AmqpValue::String(text) => text.into(),
            AmqpValue::Binary(bytes) => bytes.into_vec().into(),
            AmqpValue::List(items) => items.into_iter().map(Self::from_serialized).collect(),
            AmqpValue::Map(map) if map.keys().all(|key| matches!(key, AmqpValue::String(_))) => {
                let entry = |(key, value)| Some((name(key)?, Self::from_serialized(value)));
                Self::Map(map.into_iter().filter_map(entry).collect())
            }
            other => Self::Other(Box::new(other)),
        }
    }

    pub(crate) fn is_nested(&self) -> bool {
        matches!(self, Self::List(_) | Self::Map(_))
    }

    /// Refuses what a consumer would refuse or misread. `depth` counts the lists and maps around
    /// the value.
    pub(crate) fn check(&self, depth: usize) -> Result<()> {
        match self {
            _ if depth > MAX_DEPTH => Err(too_deep()),
            Self::Char(c) => java_char(*c).map(drop),
            Self::List(items) => items.iter().try_for_each(|item| item.check(depth + 1)),
            Self::Map(map) => map.iter().try_for_each(|(_, value)| value.check(depth + 1)),
            Self::Other(value) => check_depth(value, depth),
            _ => Ok(()),
        }
    }
}

/// Refuses a `value` that, within `depth` lists and maps, nests deeper than a consumer accepts.
pub(crate) fn check_depth(value: &AmqpValue, depth: usize) -> Result<()> {
    let inner = |value| check_depth(value, depth + 1);
    match value {
        _ if depth > MAX_DEPTH => Err(too_deep()),
        AmqpValue::List(items) => items.iter().try_for_each(inner),
        AmqpValue::Array(items) => items.iter().try_for_each(inner),
        AmqpValue::Map(entries) => entries.keys().chain(entries.values()).try_for_each(inner),
        AmqpValue::Described(described) => inner(&described.value),
        _ => Ok(()),
    }
}

pub(crate) fn java_char(c: char) -> Result<u16> {
    c.try_into().map_err(|_| Error::format(format_args!("{c:?} does not fit one Java char")))
}

pub(crate) fn too_deep() -> Error {
    Error::format(format_args!("lists and maps nest more than {MAX_DEPTH} deep"))
}

macro_rules! value_from {
    ($($variant:ident: $($type:ty),+;)+) => {$($(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )+)+};
}

value_from! {
    Bool: bool;
    Byte: i8;
    Short: i16, u8;
    Int: i32, u16;
    Long: i64, u32;
    Float: f32;
    Double: f64;
    Char: char;
    String: String, &String, &str;
    Bytes: Vec<u8>, &[u8];
    List: Vec<Value>;
    Map: Map;
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

/// Collects a [`Value::List`].
impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}

/// Serializes the bare value, without the name of its type.
impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(flag) => flag.serialize(serializer),
            Self::Byte(n) => n.serialize(serializer),
            Self::Short(n) => n.serialize(serializer),
            Self::Int(n) => n.serialize(serializer),
            Self::Long(n) => n.serialize(serializer),
            Self::Float(n) => n.serialize(serializer),
            Self::Double(n) => n.serialize(serializer),
            Self::Char(c) => c.serialize(serializer),
            Self::String(text) => text.serialize(serializer),
            Self::Bytes(bytes) => serializer.serialize_bytes(bytes),
            Self::List(items) => items.serialize(serializer),
            Self::Map(map) => map.serialize(serializer),
            Self::Other(value) => Plain(value).serialize(serializer),
        }
    }
}

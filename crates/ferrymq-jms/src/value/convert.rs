//! The JMS conversion table (Jakarta Messaging 3.1, 3.5.4 and 3.11.3).

use super::{Map, Value, java_number};
use crate::{AmqpValue, Error, Result};

/// How many bytes of a string an error quotes.
const MAX_SHOWN: usize = 64;

/// A type that a property, map entry or stream item can be read as.
///
/// | Stored | Reads as |
/// |---|---|
/// | boolean | `bool`, `String` |
/// | byte, short, int, long | its own or a wider integer, `String` |
/// | float, double | its own or a wider float, `String` |
/// | char | `char`, `String` |
/// | string | `String`, `bool`, any number that it spells |
/// | bytes, list, map | `Vec<u8>`, `Vec<Value>`, [`Map`] |
/// | null or missing | `None` of any `Option`, `false` |
///
/// Anything reads as [`Value`]. Null or an unparsable string read as a number is
/// [`Error::NumberFormat`]; every other pair is [`Error::MessageFormat`].
pub trait FromValue: Sized {
    /// Converts `value`.
    fn from_value(value: &Value) -> Result<Self>;
}

fn mismatch(value: &Value, wanted: &str) -> Error {
    Error::format(format_args!("cannot read {} as {wanted}", value.type_name()))
}

fn number<T>(value: &Value, wanted: &str, parse: impl FnOnce(&str) -> Option<T>) -> Result<T> {
    match value {
        Value::String(text) => parse(text).ok_or_else(|| {
            let shown = &text[..text.floor_char_boundary(MAX_SHOWN)];
            let cut = if shown.len() < text.len() { "..." } else { "" };
            Error::NumberFormat(format!("{shown:?}{cut} is not a valid {wanted}"))
        }),
        Value::Null => Err(Error::NumberFormat(format!("cannot read null as {wanted}"))),
        _ => Err(mismatch(value, wanted)),
    }
}

/// Implements [`FromValue`] from a table of patterns.
macro_rules! from_value {
    ($($type:ty, |$value:ident| { $($pattern:pat => $result:expr),+ $(,)? })+) => {$(
        impl FromValue for $type {
            fn from_value($value: &Value) -> Result<Self> {
                match $value {
                    $($pattern => $result,)+
                }
            }
        }
    )+};
}

from_value! {
    bool, |value| {
        Value::Bool(flag) => Ok(*flag),
        Value::String(text) => Ok(text.eq_ignore_ascii_case("true")),
        Value::Null => Ok(false),
        _ => Err(mismatch(value, "boolean")),
    }
    i8, |value| {
        Value::Byte(n) => Ok(*n),
        _ => number(value, "byte", |text| text.parse().ok()),
    }
    i16, |value| {
        Value::Byte(n) => Ok((*n).into()),
        Value::Short(n) => Ok(*n),
        _ => number(value, "short", |text| text.parse().ok()),
    }
    i32, |value| {
        Value::Byte(n) => Ok((*n).into()),
        Value::Short(n) => Ok((*n).into()),
        Value::Int(n) => Ok(*n),
        _ => number(value, "int", |text| text.parse().ok()),
    }
    i64, |value| {
        Value::Byte(n) => Ok((*n).into()),
        Value::Short(n) => Ok((*n).into()),
        Value::Int(n) => Ok((*n).into()),
        Value::Long(n) => Ok(*n),
        Value::Other(other) => match &**other {
            AmqpValue::Timestamp(time) => Ok(time.milliseconds()),
            _ => Err(mismatch(value, "long")),
        },
        _ => number(value, "long", |text| text.parse().ok()),
    }
    f32, |value| {
        Value::Float(n) => Ok(*n),
        _ => number(value, "float", java_number::parse),
    }
    f64, |value| {
        Value::Float(n) => Ok((*n).into()),
        Value::Double(n) => Ok(*n),
        _ => number(value, "double", java_number::parse),
    }
    char, |value| {
        Value::Char(c) => Ok(*c),
        _ => Err(mismatch(value, "char")),
    }
    String, |value| {
        Value::String(text) => Ok(text.clone()),
        Value::Bool(flag) => Ok(flag.to_string()),
        Value::Byte(n) => Ok(n.to_string()),
        Value::Short(n) => Ok(n.to_string()),
        Value::Int(n) => Ok(n.to_string()),
        Value::Long(n) => Ok(n.to_string()),
        Value::Float(n) => Ok(java_number::format(*n)),
        Value::Double(n) => Ok(java_number::format(*n)),
        Value::Char(c) => Ok(c.to_string()),
        Value::Other(other) => match &**other {
            AmqpValue::Ulong(n) => Ok(n.to_string()),
            AmqpValue::Uuid(id) => Ok(format!("{id:x}")),
            _ => Err(mismatch(value, "string")),
        },
        _ => Err(mismatch(value, "string")),
    }
    Vec<u8>, |value| {
        Value::Bytes(bytes) => Ok(bytes.clone()),
        _ => Err(mismatch(value, "bytes")),
    }
    Vec<Value>, |value| {
        Value::List(items) => Ok(items.clone()),
        _ => Err(mismatch(value, "list")),
    }
    Map, |value| {
        Value::Map(map) => Ok(map.clone()),
        _ => Err(mismatch(value, "map")),
    }
}

impl FromValue for Value {
    fn from_value(value: &Value) -> Result<Self> {
        Ok(value.clone())
    }
}

impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: &Value) -> Result<Self> {
        if matches!(value, Value::Null) { Ok(None) } else { T::from_value(value).map(Some) }
    }
}

//! AMQP values to serde data.

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{self, IntoDeserializer, Visitor};

use crate::{AmqpValue, Error, Result};

#[derive(Clone, Copy)]
pub struct Deserializer<'de>(pub &'de AmqpValue);

impl<'de> Deserializer<'de> {
    /// The value without its descriptors, which serde has no place for.
    fn bare(self) -> &'de AmqpValue {
        match self.0 {
            AmqpValue::Described(described) => Self(&described.value).bare(),
            value => value,
        }
    }

    fn entry((key, value): (&'de AmqpValue, &'de AmqpValue)) -> (Self, Self) {
        (Self(key), Self(value))
    }
}

/// Integers beyond a long travel as their digits.
macro_rules! wide_integers {
    ($($method:ident => $visit:ident),+) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            match self.bare() {
                AmqpValue::String(digits) => visitor.$visit(digits.parse().map_err(Error::format)?),
                _ => self.deserialize_any(visitor),
            }
        }
    )+};
}

impl<'de> de::Deserializer<'de> for Deserializer<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let list = |items: &'de [AmqpValue]| SeqDeserializer::new(items.iter().map(Self));
        match self.0 {
            AmqpValue::Null => visitor.visit_unit(),
            AmqpValue::Bool(flag) => visitor.visit_bool(*flag),
            AmqpValue::Ubyte(n) => visitor.visit_u8(*n),
            AmqpValue::Ushort(n) => visitor.visit_u16(*n),
            AmqpValue::Uint(n) => visitor.visit_u32(*n),
            AmqpValue::Ulong(n) => visitor.visit_u64(*n),
            AmqpValue::Byte(n) => visitor.visit_i8(*n),
            AmqpValue::Short(n) => visitor.visit_i16(*n),
            AmqpValue::Int(n) => visitor.visit_i32(*n),
            AmqpValue::Long(n) => visitor.visit_i64(*n),
            AmqpValue::Float(n) => visitor.visit_f32(n.0),
            AmqpValue::Double(n) => visitor.visit_f64(n.0),
            AmqpValue::Decimal32(n) => visitor.visit_borrowed_bytes(n.as_inner()),
            AmqpValue::Decimal64(n) => visitor.visit_borrowed_bytes(n.as_inner()),
            AmqpValue::Decimal128(n) => visitor.visit_borrowed_bytes(n.as_inner()),
            AmqpValue::Char(c) => visitor.visit_char(*c),
            AmqpValue::Timestamp(time) => visitor.visit_i64(time.milliseconds()),
            AmqpValue::Uuid(id) => visitor.visit_string(format!("{id:x}")),
            AmqpValue::Binary(bytes) => visitor.visit_borrowed_bytes(bytes),
            AmqpValue::String(text) => visitor.visit_borrowed_str(text),
            AmqpValue::Symbol(name) => visitor.visit_borrowed_str(name.as_str()),
            AmqpValue::List(items) => list(items).deserialize_any(visitor),
            AmqpValue::Array(items) => list(&items.0).deserialize_any(visitor),
            AmqpValue::Map(entries) => {
                MapDeserializer::new(entries.iter().map(Self::entry)).deserialize_any(visitor)
            }
            AmqpValue::Described(described) => Self(&described.value).deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.bare() {
            AmqpValue::Null => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    /// Lets a Java `byte[]` fill a `Vec<u8>`.
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.bare() {
            AmqpValue::Binary(bytes) => {
                SeqDeserializer::new(bytes.iter().copied()).deserialize_any(visitor)
            }
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        match self.bare() {
            AmqpValue::String(name) => visitor.visit_enum(name.as_str().into_deserializer()),
            AmqpValue::Symbol(name) => visitor.visit_enum(name.as_str().into_deserializer()),
            AmqpValue::Map(entries) if entries.len() == 1 => {
                let entry = MapDeserializer::new(entries.iter().map(Self::entry));
                visitor.visit_enum(MapAccessDeserializer::new(entry))
            }
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    wide_integers!(deserialize_i128 => visit_i128, deserialize_u128 => visit_u128);

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf
        unit unit_struct tuple_struct map struct identifier
    }
}

impl<'de> IntoDeserializer<'de, Error> for Deserializer<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

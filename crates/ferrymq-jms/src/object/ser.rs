//! Serde data to AMQP values that Java has types for.
//!
//! `serde_amqp` writes a struct as a list, an enum by its index and integers as unsigned types,
//! none of which a Java consumer could make sense of.

use ferrymq_codec::MAX_DEPTH;
use serde::Serialize;
use serde::ser::{
    self, SerializeMap, SerializeSeq, SerializeStruct, SerializeStructVariant, SerializeTuple,
    SerializeTupleStruct, SerializeTupleVariant,
};

use crate::value::too_deep;
use crate::{AmqpValue, Error, Result};

#[derive(Clone, Copy, Default)]
pub struct Serializer {
    /// How many lists and maps are around the value.
    depth: usize,
}

impl Serializer {
    /// Starts a list or map, within the map of an enum if it is the content of `variant`.
    fn open(self, variant: Option<&'static str>) -> Compound {
        let depth = self.depth + 1 + usize::from(variant.is_some());
        Compound { inner: Self { depth }, variant, items: Vec::new() }
    }
}

macro_rules! scalars {
    ($($method:ident($type:ty) => $variant:ident),+ $(,)?) => {$(
        fn $method(self, value: $type) -> Result<AmqpValue> {
            Ok(AmqpValue::$variant(value.into()))
        }
    )+};
}

impl ser::Serializer for Serializer {
    type Ok = AmqpValue;
    type Error = Error;
    type SerializeSeq = Compound;
    type SerializeTuple = Compound;
    type SerializeTupleStruct = Compound;
    type SerializeTupleVariant = Compound;
    type SerializeMap = Compound;
    type SerializeStruct = Compound;
    type SerializeStructVariant = Compound;

    scalars! {
        serialize_bool(bool) => Bool,
        serialize_i8(i8) => Byte,
        serialize_i16(i16) => Short,
        serialize_i32(i32) => Int,
        serialize_i64(i64) => Long,
        serialize_u8(u8) => Short,
        serialize_u16(u16) => Int,
        serialize_u32(u32) => Long,
        serialize_f32(f32) => Float,
        serialize_f64(f64) => Double,
        serialize_str(&str) => String,
    }

    fn serialize_u64(self, number: u64) -> Result<AmqpValue> {
        Ok(number.try_into().map_or(AmqpValue::Ulong(number), AmqpValue::Long))
    }

    /// Beyond a long, the digits: Java's `BigInteger` takes them.
    fn serialize_i128(self, number: i128) -> Result<AmqpValue> {
        Ok(number.try_into().map_or_else(|_| number.to_string().into(), AmqpValue::Long))
    }

    fn serialize_u128(self, number: u128) -> Result<AmqpValue> {
        Ok(number.try_into().map_or_else(|_| number.to_string().into(), AmqpValue::Long))
    }

    /// A string where one Java char is too small.
    fn serialize_char(self, c: char) -> Result<AmqpValue> {
        Ok(if c.len_utf16() == 1 { AmqpValue::Char(c) } else { c.to_string().into() })
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Result<AmqpValue> {
        Ok(AmqpValue::Binary(bytes.to_vec().into()))
    }

    fn serialize_none(self) -> Result<AmqpValue> {
        Ok(AmqpValue::Null)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<AmqpValue> {
        value.serialize(self)
    }

    fn serialize_unit(self) -> Result<AmqpValue> {
        Ok(AmqpValue::Null)
    }

    fn serialize_unit_struct(self, _: &'static str) -> Result<AmqpValue> {
        Ok(AmqpValue::Null)
    }

    fn serialize_unit_variant(self, _: &str, _: u32, variant: &'static str) -> Result<AmqpValue> {
        Ok(variant.into())
    }

    fn serialize_newtype_struct<T>(self, _: &'static str, value: &T) -> Result<AmqpValue>
    where
        T: Serialize + ?Sized,
    {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        value: &T,
    ) -> Result<AmqpValue> {
        let mut map = self.open(None);
        map.serialize_entry(variant, value)?;
        map.into_map()
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Compound> {
        Ok(self.open(None))
    }

    fn serialize_tuple(self, _: usize) -> Result<Compound> {
        Ok(self.open(None))
    }

    fn serialize_tuple_struct(self, _: &'static str, _: usize) -> Result<Compound> {
        Ok(self.open(None))
    }

    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Compound> {
        Ok(self.open(Some(variant)))
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Compound> {
        Ok(self.open(None))
    }

    fn serialize_struct(self, _: &'static str, _: usize) -> Result<Compound> {
        Ok(self.open(None))
    }

    fn serialize_struct_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Compound> {
        Ok(self.open(Some(variant)))
    }
}

/// A list being written, or a map as keys and values in turn.
pub struct Compound {
    inner: Serializer,
    variant: Option<&'static str>,
    items: Vec<AmqpValue>,
}

impl Compound {
    fn push<T: Serialize + ?Sized>(&mut self, item: &T) -> Result<()> {
        if self.inner.depth > MAX_DEPTH {
            return Err(too_deep());
        }
        self.items.push(item.serialize(self.inner)?);
        Ok(())
    }

    fn into_list(self) -> Result<AmqpValue> {
        Ok(tagged(self.variant, AmqpValue::List(self.items)))
    }

    fn into_map(self) -> Result<AmqpValue> {
        let mut items = self.items.into_iter();
        let entries = std::iter::from_fn(|| items.next().zip(items.next()));
        Ok(tagged(self.variant, AmqpValue::Map(entries.collect())))
    }
}

fn tagged(variant: Option<&str>, content: AmqpValue) -> AmqpValue {
    match variant {
        Some(name) => AmqpValue::Map([(name.into(), content)].into_iter().collect()),
        None => content,
    }
}

macro_rules! compounds {
    ($($trait:ident, $end:ident { $($method:ident($($key:ident)?)),+ })+) => {$(
        impl $trait for Compound {
            type Ok = AmqpValue;
            type Error = Error;

            $(fn $method<T: Serialize + ?Sized>(
                &mut self,
                $($key: &'static str,)?
                value: &T,
            ) -> Result<()> {
                $(self.push($key)?;)?
                self.push(value)
            })+

            fn end(self) -> Result<AmqpValue> {
                self.$end()
            }
        }
    )+};
}

compounds! {
    SerializeSeq, into_list { serialize_element() }
    SerializeTuple, into_list { serialize_element() }
    SerializeTupleStruct, into_list { serialize_field() }
    SerializeTupleVariant, into_list { serialize_field() }
    SerializeMap, into_map { serialize_key(), serialize_value() }
    SerializeStruct, into_map { serialize_field(name) }
    SerializeStructVariant, into_map { serialize_field(name) }
}

//! Values to and from their AMQP encoding.

use ferrymq_codec::{DecodeError, Encode, Encoded, Entries, Items, ValueRef, Writer};

use super::{Map, Value};

type Result<T> = std::result::Result<T, DecodeError>;

impl Value {
    /// Decodes untrusted bytes.
    pub(crate) fn decode(encoded: Encoded<'_>) -> Result<Self> {
        encoded.check()?;
        Self::decode_checked(encoded)
    }

    fn decode_checked(encoded: Encoded<'_>) -> Result<Self> {
        Ok(match encoded.value()? {
            ValueRef::Null => Self::Null,
            ValueRef::Bool(flag) => flag.into(),
            ValueRef::Ubyte(n) => n.into(),
            ValueRef::Ushort(n) => n.into(),
            ValueRef::Uint(n) => n.into(),
            ValueRef::Ulong(n) if n.cast_signed() >= 0 => n.cast_signed().into(),
            ValueRef::Byte(n) => n.into(),
            ValueRef::Short(n) => n.into(),
            ValueRef::Int(n) => n.into(),
            ValueRef::Long(n) => n.into(),
            ValueRef::Float(n) => n.into(),
            ValueRef::Double(n) => n.into(),
            ValueRef::Char(c) => c.into(),
            ValueRef::Binary(bytes) => bytes.into(),
            ValueRef::String(text) | ValueRef::Symbol(text) => text.into(),
            ValueRef::List(items) | ValueRef::Array(items) => Self::List(list(items)?),
            ValueRef::Map(entries) if has_names(&entries) => Self::Map(map(entries)?),
            _ => Self::Other(Box::new(encoded.to_value()?)),
        })
    }
}

fn list(items: Items<'_>) -> Result<Vec<Value>> {
    items.map(|item| Value::decode_checked(item?)).collect()
}

fn has_names(entries: &Entries<'_>) -> bool {
    entries.clone().all(|entry| entry.and_then(|(key, _)| Map::key(key)).is_ok())
}

fn map(entries: Entries<'_>) -> Result<Map> {
    let decode = |(key, value)| Ok((Map::key(key)?, Value::decode_checked(value)?));
    entries.map(|entry| entry.and_then(decode)).collect()
}

impl Map {
    /// Reads a name, which some senders write as a symbol.
    #[inline]
    pub(crate) fn key(key: Encoded<'_>) -> Result<&str> {
        match key.value()? {
            ValueRef::String(name) | ValueRef::Symbol(name) => Ok(name),
            _ => Err(DecodeError::Malformed("the name of a property or entry is not a string")),
        }
    }

    /// Decodes untrusted bytes.
    pub(crate) fn decode(encoded: Encoded<'_>) -> Result<Self> {
        encoded.check()?;
        map(encoded.map()?)
    }
}

impl Encode for Value {
    fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Self::Null => ().encode(out),
            Self::Bool(flag) => flag.encode(out),
            Self::Byte(n) => n.encode(out),
            Self::Short(n) => n.encode(out),
            Self::Int(n) => n.encode(out),
            Self::Long(n) => n.encode(out),
            Self::Float(n) => n.encode(out),
            Self::Double(n) => n.encode(out),
            Self::Char(c) => c.encode(out),
            Self::String(text) => text.encode(out),
            Self::Bytes(bytes) => bytes.as_slice().encode(out),
            Self::List(items) => {
                Writer::new(out).list_of(items);
            }
            Self::Map(map) => map.encode(out),
            Self::Other(value) => value.encode(out),
        }
    }
}

impl Encode for Map {
    fn encode(&self, out: &mut Vec<u8>) {
        Writer::new(out).map(|map| {
            for (name, value) in self.iter() {
                map.put(name).put(value);
            }
        });
    }
}

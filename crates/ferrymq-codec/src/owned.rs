//! fe2o3-amqp's owned `Value`, to and from bytes.
//!
//! `serde_amqp` is not used here: it misreads empty arrays, miswrites arrays of non-ASCII strings
//! and refuses long lists, all of which users' messages may hold.

use fe2o3_amqp::types::primitives::{Array, OrderedMap, Symbol, Timestamp, Value};
use serde_amqp::described::Described;
use serde_amqp::descriptor::Descriptor;

use crate::code;
use crate::encoded::{DescriptorRef, Encoded, Items};
use crate::error::Result;
use crate::scalar::ValueRef;
use crate::writer::{Encode, Writer, put_fixed};

impl Encoded<'_> {
    /// Decodes the whole value, within the limits of [`check`](Self::check).
    pub fn to_value(self) -> Result<Value> {
        if self.plain_code() == code::DESCRIBED || self.code >= code::LIST8 {
            self.check()?;
        }
        self.to_checked_value()
    }

    fn to_checked_value(self) -> Result<Value> {
        let values = |items: Items<'_>| -> Result<Vec<Value>> {
            items.map(|item| item?.to_checked_value()).collect()
        };
        Ok(match self.value()? {
            ValueRef::Null => Value::Null,
            ValueRef::Bool(flag) => Value::Bool(flag),
            ValueRef::Ubyte(n) => Value::Ubyte(n),
            ValueRef::Ushort(n) => Value::Ushort(n),
            ValueRef::Uint(n) => Value::Uint(n),
            ValueRef::Ulong(n) => Value::Ulong(n),
            ValueRef::Byte(n) => Value::Byte(n),
            ValueRef::Short(n) => Value::Short(n),
            ValueRef::Int(n) => Value::Int(n),
            ValueRef::Long(n) => Value::Long(n),
            ValueRef::Float(n) => Value::Float(n.into()),
            ValueRef::Double(n) => Value::Double(n.into()),
            ValueRef::Decimal32(bytes) => Value::Decimal32(bytes.into()),
            ValueRef::Decimal64(bytes) => Value::Decimal64(bytes.into()),
            ValueRef::Decimal128(bytes) => Value::Decimal128(bytes.into()),
            ValueRef::Char(c) => Value::Char(c),
            ValueRef::Timestamp(millis) => Value::Timestamp(Timestamp::from_milliseconds(millis)),
            ValueRef::Uuid(bytes) => Value::Uuid(bytes.into()),
            ValueRef::Binary(bytes) => Value::Binary(bytes.to_vec().into()),
            ValueRef::String(text) => Value::String(text.to_owned()),
            ValueRef::Symbol(name) => Value::Symbol(Symbol::new(name)),
            ValueRef::List(items) => Value::List(values(items)?),
            ValueRef::Array(items) => Value::Array(Array(values(items)?)),
            ValueRef::Map(entries) => {
                let mut map = OrderedMap::new();
                for entry in entries {
                    let (key, value) = entry?;
                    map.insert(key.to_checked_value()?, value.to_checked_value()?);
                }
                Value::Map(map)
            }
            ValueRef::Described(descriptor, value) => Value::Described(Box::new(Described {
                descriptor: match descriptor {
                    DescriptorRef::Code(code) => Descriptor::Code(code),
                    DescriptorRef::Name(name) => Descriptor::Name(Symbol::new(name)),
                },
                value: value.to_checked_value()?,
            })),
        })
    }
}

/// An array whose elements differ in type, which AMQP cannot express, is written as a list.
impl Encode for Value {
    fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Value::Null => ().encode(out),
            Value::Bool(flag) => flag.encode(out),
            Value::Ubyte(n) => n.encode(out),
            Value::Ushort(n) => n.encode(out),
            Value::Uint(n) => n.encode(out),
            Value::Ulong(n) => n.encode(out),
            Value::Byte(n) => n.encode(out),
            Value::Short(n) => n.encode(out),
            Value::Int(n) => n.encode(out),
            Value::Long(n) => n.encode(out),
            Value::Float(n) => n.0.encode(out),
            Value::Double(n) => n.0.encode(out),
            Value::Decimal32(n) => put_fixed(out, code::DECIMAL32, *n.as_inner()),
            Value::Decimal64(n) => put_fixed(out, code::DECIMAL64, *n.as_inner()),
            Value::Decimal128(n) => put_fixed(out, code::DECIMAL128, *n.as_inner()),
            Value::Char(c) => c.encode(out),
            Value::Timestamp(time) => time.encode(out),
            Value::Uuid(id) => id.encode(out),
            Value::Binary(bytes) => bytes.as_slice().encode(out),
            Value::String(text) => text.encode(out),
            Value::Symbol(name) => name.encode(out),
            Value::List(items) => put_list(items, out),
            Value::Array(items) => match array_content(&items.0) {
                Some(content) => {
                    put_fixed(out, code::ARRAY32, (content.len() as u32 + 4).to_be_bytes());
                    out.extend_from_slice(&(items.0.len() as u32).to_be_bytes());
                    out.extend_from_slice(&content);
                }
                None => put_list(&items.0, out),
            },
            Value::Map(entries) => {
                Writer::new(out).map(|map| {
                    for (key, value) in entries.iter() {
                        map.put(key).put(value);
                    }
                });
            }
            Value::Described(described) => {
                out.push(code::DESCRIBED);
                match &described.descriptor {
                    Descriptor::Code(code) => code.encode(out),
                    Descriptor::Name(name) => name.encode(out),
                }
                described.value.encode(out);
            }
        }
    }
}

fn put_list(items: &[Value], out: &mut Vec<u8>) {
    Writer::new(out).list_of(items);
}

/// The shared constructor and the elements, or `None` if no one constructor fits them all.
fn array_content(items: &[Value]) -> Option<Vec<u8>> {
    let (mut content, mut shortest, mut constructor) = (Vec::new(), Vec::new(), None);
    for item in items {
        shortest.clear();
        item.encode(&mut shortest);
        let element = Encoded::whole(&shortest).ok()?;
        let code = widest_code(element.code);
        let shared = constructor.get_or_insert_with(|| {
            content.extend_from_slice(element.descriptors);
            content.push(code);
            content.clone()
        });
        if shared.split_last() != Some((&code, element.descriptors)) {
            return None;
        }
        put_widest(element, &mut content);
    }
    if items.is_empty() {
        content.push(code::NULL);
    }
    Some(content)
}

/// The encoding of the same type that can hold any of its values.
fn widest_code(code: u8) -> u8 {
    match code {
        code::TRUE | code::FALSE => code::BOOLEAN,
        code::UINT0 | code::SMALL_UINT => code::UINT,
        code::ULONG0 | code::SMALL_ULONG => code::ULONG,
        code::SMALL_INT => code::INT,
        code::SMALL_LONG => code::LONG,
        code::LIST0 => code::LIST32,
        sized if sized >= code::BINARY8 => sized | code::WIDE,
        other => other,
    }
}

/// Writes what follows the [`widest_code`] of `element`.
fn put_widest(element: Encoded<'_>, out: &mut Vec<u8>) {
    let mut put_u32 = |n: usize| out.extend_from_slice(&(n as u32).to_be_bytes());
    let rest = match (element.code, element.data) {
        (code::TRUE, _) => &[1],
        (code::FALSE, _) => &[0],
        (code::LIST0, _) => &[0, 0, 0, 4, 0, 0, 0, 0][..],
        (code::LIST8 | code::MAP8, [count, items @ ..]) => {
            put_u32(items.len() + 4);
            put_u32(usize::from(*count));
            items
        }
        (code, data) => {
            match code::fixed_width(widest_code(code)) {
                None => put_u32(data.len()),
                Some(width) => {
                    let negative =
                        matches!((code, data), (code::SMALL_INT | code::SMALL_LONG, [0x80..=0xff]));
                    out.resize(out.len() + width - data.len(), if negative { 0xff } else { 0 });
                }
            }
            data
        }
    };
    out.extend_from_slice(rest);
}

//! Plain data as the standard Java classes.

use bytes::BufMut;

use super::flag::{SERIALIZABLE, WRITE_METHOD};
use super::{FIRST_HANDLE, HEADER, tag};
use crate::body::modified_utf8;
use crate::value::java_char;
use crate::{AmqpValue, Error, Result};

struct Class {
    name: &'static str,
    /// Its `serialVersionUID`.
    version: u64,
    flags: u8,
    fields: &'static [(u8, &'static str)],
    parent: Option<&'static Class>,
}

const fn class(name: &'static str, version: u64, fields: &'static [(u8, &'static str)]) -> Class {
    Class { name, version, flags: SERIALIZABLE, fields, parent: None }
}

const fn number(name: &'static str, version: u64, fields: &'static [(u8, &'static str)]) -> Class {
    Class { parent: Some(&NUMBER), ..class(name, version, fields) }
}

const NUMBER: Class = class("java.lang.Number", 0x86ac_951d_0b94_e08b, &[]);
const BYTE: Class = number("java.lang.Byte", 0x9c4e_6084_ee50_f51c, &[(b'B', "value")]);
const SHORT: Class = number("java.lang.Short", 0x684d_3713_3460_da52, &[(b'S', "value")]);
const INTEGER: Class = number("java.lang.Integer", 0x12e2_a0a4_f781_8738, &[(b'I', "value")]);
const LONG: Class = number("java.lang.Long", 0x3b8b_e490_cc8f_23df, &[(b'J', "value")]);
const FLOAT: Class = number("java.lang.Float", 0xdaed_c9a2_db3c_f0ec, &[(b'F', "value")]);
const DOUBLE: Class = number("java.lang.Double", 0x80b3_c24a_296b_fb04, &[(b'D', "value")]);
const BOOLEAN: Class = class("java.lang.Boolean", 0xcd20_7280_d59c_faee, &[(b'Z', "value")]);
const CHARACTER: Class = class("java.lang.Character", 0x348b_47d9_6b1a_2678, &[(b'C', "value")]);
const BYTE_ARRAY: Class = class("[B", 0xacf3_17f8_0608_54e0, &[]);
const ARRAY_LIST: Class = Class {
    flags: SERIALIZABLE | WRITE_METHOD,
    ..class("java.util.ArrayList", 0x7881_d21d_99c7_619d, &[(b'I', "size")])
};
const HASH_MAP: Class = Class {
    flags: SERIALIZABLE | WRITE_METHOD,
    ..class(
        "java.util.HashMap",
        0x0507_dac1_c316_60d1,
        &[(b'F', "loadFactor"), (b'I', "threshold")],
    )
};
const LINKED_HASH_MAP: Class = Class {
    parent: Some(&HASH_MAP),
    ..class("java.util.LinkedHashMap", 0x34c0_4e5c_106c_c0fb, &[(b'Z', "accessOrder")])
};

/// The stream for a `value` that the serializer made, and so is not too deep.
pub fn write(value: &AmqpValue) -> Result<Vec<u8>> {
    let mut writer =
        Writer { out: HEADER.into(), described: Vec::new(), next_handle: FIRST_HANDLE };
    writer.value(value)?;
    Ok(writer.out)
}

struct Writer {
    out: Vec<u8>,
    /// The classes so far, with their handles.
    described: Vec<(&'static str, u32)>,
    next_handle: u32,
}

impl Writer {
    fn value(&mut self, value: &AmqpValue) -> Result<()> {
        match value {
            AmqpValue::Null => self.out.put_u8(tag::NULL),
            AmqpValue::Bool(flag) => self.object(&BOOLEAN).put_u8((*flag).into()),
            AmqpValue::Byte(n) => self.object(&BYTE).put_i8(*n),
            AmqpValue::Short(n) => self.object(&SHORT).put_i16(*n),
            AmqpValue::Int(n) => self.object(&INTEGER).put_i32(*n),
            AmqpValue::Long(n) => self.object(&LONG).put_i64(*n),
            AmqpValue::Float(n) => self.object(&FLOAT).put_f32(n.0),
            AmqpValue::Double(n) => self.object(&DOUBLE).put_f64(n.0),
            AmqpValue::Char(c) => self.object(&CHARACTER).put_u16(java_char(*c)?),
            AmqpValue::String(text) => self.string(text),
            AmqpValue::Binary(bytes) => {
                self.begin(tag::ARRAY, &BYTE_ARRAY).put_i32(java_size(bytes.len())?);
                self.out.put_slice(bytes);
            }
            AmqpValue::List(items) => {
                let size = java_size(items.len())?;
                self.object(&ARRAY_LIST).put_i32(size);
                self.out.put_slice(&[tag::BLOCK, 4]);
                self.out.put_i32(size);
                items.iter().try_for_each(|item| self.value(item))?;
                self.out.put_u8(tag::END);
            }
            AmqpValue::Map(entries) => {
                // Java works out the threshold and the number of buckets anew.
                let (load_factor, threshold, buckets, access_order) = (0.75, 12, 16, false);
                self.object(&LINKED_HASH_MAP).put_f32(load_factor);
                self.out.put_i32(threshold);
                self.out.put_slice(&[tag::BLOCK, 8]);
                self.out.put_i32(buckets);
                self.out.put_i32(java_size(entries.len())?);
                for (key, value) in entries.iter() {
                    self.value(key)?;
                    self.value(value)?;
                }
                self.out.put_slice(&[tag::END, access_order.into()]);
            }
            other => return Err(Error::format(format_args!("Java has no class for {other:?}"))),
        }
        Ok(())
    }

    fn string(&mut self, text: &str) {
        let mut bytes = Vec::with_capacity(text.len());
        modified_utf8::encode(text, &mut bytes);
        if let Ok(size) = u16::try_from(bytes.len()) {
            self.out.put_u8(tag::STRING);
            self.out.put_u16(size);
        } else {
            self.out.put_u8(tag::LONG_STRING);
            self.out.put_u64(bytes.len() as u64);
        }
        self.out.append(&mut bytes);
        self.next_handle += 1;
    }

    fn object(&mut self, class: &Class) -> &mut Vec<u8> {
        self.begin(tag::OBJECT, class)
    }

    /// Starts an object or array, and returns where its content goes.
    fn begin(&mut self, tag: u8, class: &Class) -> &mut Vec<u8> {
        self.out.put_u8(tag);
        self.class(class);
        self.next_handle += 1;
        &mut self.out
    }

    fn class(&mut self, class: &Class) {
        if let Some((_, handle)) = self.described.iter().find(|(name, _)| *name == class.name) {
            self.out.put_u8(tag::REFERENCE);
            return self.out.put_u32(*handle);
        }
        self.described.push((class.name, self.next_handle));
        self.next_handle += 1;
        self.out.put_u8(tag::CLASS_DESCRIPTION);
        self.name(class.name);
        self.out.put_u64(class.version);
        self.out.put_u8(class.flags);
        self.out.put_u16(class.fields.len() as u16);
        for (code, name) in class.fields {
            self.out.put_u8(*code);
            self.name(name);
        }
        self.out.put_u8(tag::END);
        match class.parent {
            Some(parent) => self.class(parent),
            None => self.out.put_u8(tag::NULL),
        }
    }

    fn name(&mut self, ascii: &str) {
        self.out.put_u16(ascii.len() as u16);
        self.out.put_slice(ascii.as_bytes());
    }
}

fn java_size(size: usize) -> Result<i32> {
    size.try_into().map_err(|_| Error::format(format_args!("Java cannot hold {size} elements")))
}

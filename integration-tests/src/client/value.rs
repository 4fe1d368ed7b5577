//! The typed values of properties and bodies.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// A Java value. Floats are held as their bits, so that NaN equals itself and -0.0 is not 0.0.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Eq, Serialize)]
pub enum Value {
    /// `null`.
    #[default]
    Null,
    /// `boolean`.
    Boolean(bool),
    /// `byte`.
    Byte(i8),
    /// `short`.
    Short(i16),
    /// `int`.
    Int(i32),
    /// `long`.
    Long(i64),
    /// The bits of a `float`.
    Float(u32),
    /// The bits of a `double`.
    Double(u64),
    /// `char`, so within the Basic Multilingual Plane.
    Char(char),
    /// `String`.
    String(String),
    /// `byte[]`.
    Bytes(Vec<u8>),
    /// A `List`, within an object body or between Rust clients.
    List(Vec<Value>),
    /// A `Map`, within an object body or between Rust clients.
    Map(BTreeMap<String, Value>),
}

macro_rules! conversions {
    ($($source:ty => $variant:ident($convert:path)),* $(,)?) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Self::$variant($convert(value))
            }
        }
    )*};
}

conversions! {
    bool => Boolean(Into::into),
    i8 => Byte(Into::into),
    i16 => Short(Into::into),
    i32 => Int(Into::into),
    i64 => Long(Into::into),
    f32 => Float(f32::to_bits),
    f64 => Double(f64::to_bits),
    char => Char(Into::into),
    &str => String(Into::into),
}

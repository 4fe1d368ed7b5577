//! Types off the hot path, which `serde_amqp` reads and writes behind the bounds check.

use fe2o3_amqp::types::primitives::Value;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::encoded::Encoded;
use crate::error::{DecodeError, Result};
use crate::writer::Encode;

/// How many values one performative may hold. An attach from Qpid JMS has about forty.
pub const MAX_CONTROL_VALUES: usize = 4096;

/// Writes one of fe2o3-amqp's protocol types, such as a performative or a transaction request.
#[derive(Debug)]
pub struct Control<'a, T>(pub &'a T);

impl<T: Serialize> Encode for Control<'_, T> {
    fn encode(&self, out: &mut Vec<u8>) {
        let start = out.len();
        if self.0.serialize(&mut serde_amqp::ser::Serializer::new(&mut *out)).is_err() {
            // Only a value of 4 GiB fails. A null keeps the stream well formed, and no peer
            // takes it for a performative.
            out.truncate(start);
            ().encode(out);
        }
    }
}

/// Reads one of fe2o3-amqp's protocol types from untrusted bytes.
pub fn from_control<T: DeserializeOwned>(encoded: Encoded<'_>) -> Result<T> {
    if encoded.check()? > MAX_CONTROL_VALUES {
        return Err(DecodeError::TooMany(MAX_CONTROL_VALUES));
    }
    let mut value = encoded.to_value()?;
    null_empty_arrays(&mut value);
    let mut bytes = Vec::new();
    value.encode(&mut bytes);
    serde_amqp::from_slice(&bytes).map_err(|error| DecodeError::Performative(error.to_string()))
}

/// `serde_amqp` misreads an empty array. In a field, null means the same (AMQP 1.0, 1.4).
fn null_empty_arrays(value: &mut Value) {
    match value {
        Value::Array(items) if items.0.is_empty() => *value = Value::Null,
        Value::Array(items) => items.0.iter_mut().for_each(null_empty_arrays),
        Value::List(items) => items.iter_mut().for_each(null_empty_arrays),
        Value::Map(entries) => entries.values_mut().for_each(null_empty_arrays),
        Value::Described(described) => null_empty_arrays(&mut described.value),
        _ => {}
    }
}

//! Types off the hot path, which `serde_amqp` reads and writes behind the bounds check.

use std::mem;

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
        // Through a value, because `serde_amqp`'s writer of bytes panics on some maps and miswrites
        // some arrays, and a peer chooses what an echoed source or target holds. No protocol type
        // fails to convert; if one did, no peer would take the null for a performative.
        let mut value = serde_amqp::to_value(self.0).unwrap_or_default();
        // An empty array has lost the type of its elements, which a peer may insist on.
        simplify_arrays(&mut value);
        value.encode(out);
    }
}

/// Reads one of fe2o3-amqp's protocol types from untrusted bytes.
pub fn from_control<T: DeserializeOwned>(encoded: Encoded<'_>) -> Result<T> {
    if encoded.check()? > MAX_CONTROL_VALUES {
        return Err(DecodeError::TooMany(MAX_CONTROL_VALUES));
    }
    let mut value = encoded.to_value()?;
    simplify_arrays(&mut value);
    let mut bytes = Vec::new();
    value.encode(&mut bytes);
    serde_amqp::from_slice(&bytes).map_err(|error| DecodeError::Performative(error.to_string()))
}

/// Leaves only the arrays that `serde_amqp` reads correctly. After any other it loses its place,
/// and would take bytes that were checked as data for sizes and nesting.
///
/// An empty array becomes null, which in a field means the same (AMQP 1.0, 1.4). An array that is a
/// map key, or holds anything but plain scalars, becomes a list; no protocol field is either.
fn simplify_arrays(value: &mut Value) {
    match value {
        Value::Array(items) => match items.0.first() {
            None => *value = Value::Null,
            Some(
                Value::Null
                | Value::List(_)
                | Value::Map(_)
                | Value::Array(_)
                | Value::Described(_),
            ) => {
                *value = Value::List(mem::take(&mut items.0));
                simplify_arrays(value);
            }
            Some(_) => {}
        },
        Value::List(items) => items.iter_mut().for_each(simplify_arrays),
        Value::Map(entries) => {
            let simplified = mem::take(entries).into_iter().map(|(mut key, mut value)| {
                if let Value::Array(items) = key {
                    key = Value::List(items.0);
                }
                simplify_arrays(&mut key);
                simplify_arrays(&mut value);
                (key, value)
            });
            *entries = simplified.collect();
        }
        Value::Described(described) => simplify_arrays(&mut described.value),
        _ => {}
    }
}

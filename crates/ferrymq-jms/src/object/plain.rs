//! AMQP values for formats other than AMQP.

use serde::{Serialize, Serializer};

use crate::AmqpValue;

/// Serializes an AMQP value without the markers that only `serde_amqp` understands: a timestamp
/// is its milliseconds, a UUID its text, and a described value what it describes.
pub struct Plain<'a>(pub &'a AmqpValue);

impl Serialize for Plain<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            AmqpValue::Described(described) => Plain(&described.value).serialize(serializer),
            AmqpValue::Uuid(id) => serializer.collect_str(&format_args!("{id:x}")),
            AmqpValue::List(items) => serializer.collect_seq(items.iter().map(Plain)),
            AmqpValue::Array(items) => serializer.collect_seq(items.iter().map(Plain)),
            AmqpValue::Map(entries) => serializer
                .collect_map(entries.iter().map(|(key, value)| (Plain(key), Plain(value)))),
            scalar => scalar.serialize(serializer),
        }
    }
}

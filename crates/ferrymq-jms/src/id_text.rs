//! The strings by which JMS shows AMQP's four types of message id and correlation id.

use std::borrow::Cow;
use std::fmt::Write;

use ferrymq_codec::{Decode, DecodeError, Encoded, ValueRef};
use uuid::Uuid;

pub const PREFIX: &str = "ID:";
pub const UUID: &str = "ID:AMQP_UUID:";
pub const ULONG: &str = "ID:AMQP_ULONG:";
pub const BINARY: &str = "ID:AMQP_BINARY:";
pub const STRING: &str = "ID:AMQP_STRING:";
pub const NO_PREFIX: &str = "ID:AMQP_NO_PREFIX:";

/// An identifier as it is on the wire.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum WireId<'a> {
    Ulong(u64),
    Uuid([u8; 16]),
    Binary(&'a [u8]),
    String(&'a str),
}

impl<'a> WireId<'a> {
    /// The value of JMSMessageID, which always starts with `ID:`.
    pub fn message_id_text(self) -> Cow<'a, str> {
        match self {
            Self::String(text) if !text.starts_with(PREFIX) => format!("{NO_PREFIX}{text}").into(),
            _ => self.correlation_id_text(),
        }
    }

    /// The value of JMSCorrelationID, which may be any string.
    pub fn correlation_id_text(self) -> Cow<'a, str> {
        match self {
            Self::Ulong(number) => format!("{ULONG}{number}").into(),
            Self::Uuid(bytes) => format!("{UUID}{}", Uuid::from_bytes(bytes)).into(),
            Self::Binary(bytes) => {
                let mut text = BINARY.to_owned();
                for byte in bytes {
                    // Writing to a string cannot fail.
                    let _ = write!(text, "{byte:02X}");
                }
                text.into()
            }
            Self::String(text) if is_tagged(text) => format!("{STRING}{text}").into(),
            Self::String(text) => text.into(),
        }
    }
}

fn is_tagged(text: &str) -> bool {
    [UUID, ULONG, BINARY, STRING, NO_PREFIX].iter().any(|tag| text.starts_with(tag))
}

impl<'a> Decode<'a> for WireId<'a> {
    #[inline]
    fn decode(value: Encoded<'a>) -> Result<Self, DecodeError> {
        match value.value()? {
            ValueRef::String(text) => Ok(Self::String(text)),
            ValueRef::Ulong(number) => Ok(Self::Ulong(number)),
            ValueRef::Uuid(bytes) => Ok(Self::Uuid(bytes)),
            ValueRef::Binary(bytes) => Ok(Self::Binary(bytes)),
            _ => Err(DecodeError::Malformed("an id is not a string, ulong, uuid or binary")),
        }
    }
}

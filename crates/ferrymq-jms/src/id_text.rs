//! The strings by which JMS shows AMQP's four types of message id and correlation id.

use std::borrow::Cow;
use std::fmt::Write;

use ferrymq_codec::types::primitives;
use ferrymq_codec::{Decode, DecodeError, Encode, Encoded, ValueRef};
use uuid::Uuid;

use crate::Error;

pub const PREFIX: &str = "ID:";
pub const UUID: &str = "ID:AMQP_UUID:";
pub const ULONG: &str = "ID:AMQP_ULONG:";
pub const BINARY: &str = "ID:AMQP_BINARY:";
pub const STRING: &str = "ID:AMQP_STRING:";
pub const NO_PREFIX: &str = "ID:AMQP_NO_PREFIX:";

/// A message id or correlation id as it is on the wire.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "each variant is the AMQP type of its name")]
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

impl Encode for WireId<'_> {
    #[inline(always)]
    fn encode(&self, out: &mut Vec<u8>) {
        match *self {
            Self::String(text) => text.encode(out),
            Self::Ulong(number) => number.encode(out),
            Self::Uuid(bytes) => primitives::Uuid::from(bytes).encode(out),
            Self::Binary(bytes) => bytes.encode(out),
        }
    }
}

/// A string that goes on the wire as it stands.
impl<'a> From<&'a str> for WireId<'a> {
    fn from(text: &'a str) -> Self {
        Self::String(text)
    }
}

/// A [`WireId`] that owns its bytes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum OwnedId {
    Ulong(u64),
    Uuid([u8; 16]),
    Binary(Vec<u8>),
    String(String),
}

impl OwnedId {
    /// The id that JMS shows as `text`.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let invalid =
            |reason| Error::InvalidName { what: "correlation id", name: text.to_owned(), reason };
        if let Some(uuid) = text.strip_prefix(UUID) {
            let uuid = Uuid::try_parse(uuid).map_err(|_| invalid("a UUID must follow the tag"))?;
            Ok(Self::Uuid(uuid.into_bytes()))
        } else if let Some(number) = text.strip_prefix(ULONG) {
            let reason = "an unsigned 64-bit number must follow the tag";
            number.parse().map(Self::Ulong).map_err(|_| invalid(reason))
        } else if let Some(hex) = text.strip_prefix(BINARY) {
            let reason = "pairs of hexadecimal digits must follow the tag";
            from_hex(hex).map(Self::Binary).ok_or_else(|| invalid(reason))
        } else {
            let untagged = text.strip_prefix(STRING).or_else(|| text.strip_prefix(NO_PREFIX));
            Ok(Self::String(untagged.unwrap_or(text).to_owned()))
        }
    }

    #[inline]
    pub fn as_wire(&self) -> WireId<'_> {
        match self {
            Self::Ulong(number) => WireId::Ulong(*number),
            Self::Uuid(bytes) => WireId::Uuid(*bytes),
            Self::Binary(bytes) => WireId::Binary(bytes),
            Self::String(text) => WireId::String(text),
        }
    }
}

impl From<WireId<'_>> for OwnedId {
    fn from(id: WireId<'_>) -> Self {
        match id {
            WireId::Ulong(number) => Self::Ulong(number),
            WireId::Uuid(bytes) => Self::Uuid(bytes),
            WireId::Binary(bytes) => Self::Binary(bytes.to_vec()),
            WireId::String(text) => Self::String(text.to_owned()),
        }
    }
}

fn from_hex(hex: &str) -> Option<Vec<u8>> {
    let (pairs, []) = hex.as_bytes().as_chunks() else { return None };
    let digit = |byte: u8| char::from(byte).to_digit(16);
    pairs.iter().map(|&[high, low]| Some((digit(high)? << 4 | digit(low)?) as u8)).collect()
}

//! The message annotations that the mapping reads and writes.

use ferrymq_codec::{DecodeError, Encoded, Entries, ValueRef};

use crate::DestinationKind;

pub const BODY_KIND: &str = "x-opt-jms-msg-type";
pub const REPLY_TO_KIND: &str = "x-opt-jms-reply-to";
pub const LEGACY_REPLY_TO_KIND: &str = "x-opt-reply-type";
pub const NESTED_PROPERTIES: &str = "x-opt-ferrymq-properties";
pub const DESTINATION_KIND: &str = "x-opt-jms-dest";
pub const LEGACY_DESTINATION_KIND: &str = "x-opt-to-type";
pub const DELIVERY_TIME: &str = "x-opt-delivery-time";
pub const DELIVERY_DELAY: &str = "x-opt-delivery-delay";

/// The kind of the `to` address, if the annotations give one that is known.
#[inline]
pub fn destination_kind(annotations: &Entries<'_>) -> Result<Option<DestinationKind>, DecodeError> {
    match annotations.get(DESTINATION_KIND)? {
        Some(value) => kind(value),
        None => annotations.get(LEGACY_DESTINATION_KIND)?.map_or(Ok(None), kind),
    }
}

/// Reads a kind in either form: a number, or a legacy list such as `queue,temporary`.
#[inline]
pub fn kind(value: Encoded<'_>) -> Result<Option<DestinationKind>, DecodeError> {
    Ok(match value.value()? {
        ValueRef::String(words) | ValueRef::Symbol(words) => {
            let has = |word| words.split(',').any(|candidate| candidate.trim() == word);
            let kind = [DestinationKind::Queue, DestinationKind::Topic]
                .into_iter()
                .find(|kind| has(kind.capability()));
            if has("temporary") { kind.map(DestinationKind::temporary) } else { kind }
        }
        number => number
            .as_i64()
            .and_then(|number| i8::try_from(number).ok())
            .and_then(DestinationKind::from_annotation),
    })
}

/// Reads milliseconds from any number or a timestamp. Null gives `None`.
#[inline]
pub fn milliseconds(value: Encoded<'_>) -> Result<Option<i64>, DecodeError> {
    match value.value()? {
        ValueRef::Null => Ok(None),
        ValueRef::Float(number) => Ok(Some(number as i64)),
        ValueRef::Double(number) => Ok(Some(number as i64)),
        ValueRef::Ulong(number) => Ok(Some(number.try_into().unwrap_or(i64::MAX))),
        other => other
            .as_i64()
            .map(Some)
            .ok_or(DecodeError::Malformed("a delivery time or delay is not a number")),
    }
}

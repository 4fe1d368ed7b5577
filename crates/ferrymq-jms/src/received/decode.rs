//! One pass over a payload, after which its headers and properties can be read without failure.

use std::time::SystemTime;

use bytes::Bytes;
use ferrymq_codec::types::primitives::{SymbolRef, Timestamp};
use ferrymq_codec::{DecodeError, Entries, SectionKind, Sections, ValueRef};

use super::ReceivedMessage;
use super::content::Content;
use super::span::Span;
use crate::headers::to_millis;
use crate::message::decode_nested;
use crate::{
    BodyKind, Destination, DestinationKind, Dialect, Error, Map, Priority, Result, WireId,
    annotation,
};

/// Where and when a message arrived, which fills in the headers that its sender left out.
#[derive(Debug, Clone, Copy)]
pub struct Arrival<'a> {
    /// The destination of the consumer.
    pub destination: &'a Destination,
    /// When the message arrived. A ttl without an absolute expiry time counts from here.
    pub time: SystemTime,
    /// The prefixes to remove from addresses.
    pub dialect: &'a Dialect,
}

impl<'a> Arrival<'a> {
    /// An arrival now, from `destination`.
    #[inline]
    pub fn new(destination: &'a Destination) -> Self {
        Self { destination, time: SystemTime::now(), dialect: Dialect::standard() }
    }
}

#[derive(Default)]
struct Annotations<'a> {
    body_kind: Option<BodyKind>,
    destination_kind: Option<DestinationKind>,
    reply_to_kind: Option<DestinationKind>,
    delivery_time: Option<i64>,
    nested_properties: Option<&'a str>,
}

impl<'a> Annotations<'a> {
    #[inline]
    fn read(entries: Entries<'a>) -> Result<Self, DecodeError> {
        let mut found = Self::default();
        for entry in entries {
            let (key, value) = entry?;
            if value.is_null() {
            } else if key.is_text(annotation::BODY_KIND) {
                let kind = value.value()?.as_i64().and_then(BodyKind::from_annotation);
                let unknown = DecodeError::Malformed("x-opt-jms-msg-type is not from 0 to 5");
                found.body_kind = Some(kind.ok_or(unknown)?);
            } else if key.is_text(annotation::DESTINATION_KIND) {
                found.destination_kind = annotation::kind(value)?;
            } else if key.is_text(annotation::REPLY_TO_KIND) {
                found.reply_to_kind = annotation::kind(value)?;
            } else if key.is_text(annotation::LEGACY_DESTINATION_KIND) {
                found.destination_kind = found.destination_kind.or(annotation::kind(value)?);
            } else if key.is_text(annotation::LEGACY_REPLY_TO_KIND) {
                found.reply_to_kind = found.reply_to_kind.or(annotation::kind(value)?);
            } else if key.is_text(annotation::DELIVERY_TIME) {
                found.delivery_time = annotation::milliseconds(value)?;
            } else if key.is_text(annotation::NESTED_PROPERTIES) {
                found.nested_properties = value.get()?;
            }
        }
        Ok(found)
    }
}

impl ReceivedMessage {
    /// Reads the payload of an AMQP transfer. A usual message is neither copied nor allocated for.
    ///
    /// It fails if the headers or properties are malformed, or if the body is not of the kind that
    /// the sender states. What the body holds is checked when it is read.
    pub fn decode(payload: impl Into<Bytes>, arrival: &Arrival<'_>) -> Result<Self> {
        Self::decode_bytes(payload.into(), arrival)
    }

    fn decode_bytes(payload: Bytes, arrival: &Arrival<'_>) -> Result<Self> {
        if u32::try_from(payload.len()).is_err() {
            return Err(Error::format("a message must be smaller than 4 GiB"));
        }
        let sections = Sections::parse(&payload)?;
        let header = sections.header()?;
        let annotations = Annotations::read(sections.message_annotations()?)?;
        check_application_properties(&sections)?;

        let span = |text: &str| Span::of(text.as_bytes(), &payload);
        let between = |from, to| Span::between(sections.start(from), sections.start(to));
        let resolve = |address, stated| {
            let (kind, name) = arrival.dialect.resolve(address, stated, arrival.destination.kind());
            (kind, span(name))
        };
        let millis = |time: Option<Timestamp>| time.map_or(0, |time| time.milliseconds());

        let mut fields = sections.properties()?.fields();
        fields.field::<WireId<'_>>()?;
        fields.field::<&[u8]>()?;
        let to = fields.field()?.map(|address| resolve(address, annotations.destination_kind));
        fields.field::<&str>()?;
        let reply_to = fields.field()?.map(|address| resolve(address, annotations.reply_to_kind));
        fields.field::<WireId<'_>>()?;
        let content_type = fields.field::<SymbolRef<'_>>()?.map(|symbol| symbol.0);
        fields.field::<SymbolRef<'_>>()?;
        let expiration = match (millis(fields.field()?), header.ttl) {
            (0, Some(ttl @ 1..)) => to_millis(arrival.time).saturating_add(ttl.into()),
            (absolute, _) => absolute,
        };
        let timestamp = millis(fields.field()?);
        fields.field::<&str>()?;
        fields.field::<u32>()?;
        fields.field::<&str>()?;

        let (body_kind, content) =
            Content::find(&payload, &sections, annotations.body_kind, content_type)?;
        Ok(Self {
            consumer: arrival.destination.clone(),
            to,
            reply_to,
            durable: header.durable,
            priority: Priority::clamped(header.priority.0),
            failed_deliveries: header.delivery_count,
            timestamp,
            expiration,
            delivery_time: annotations.delivery_time.unwrap_or(timestamp),
            fields: between(SectionKind::Properties, SectionKind::ApplicationProperties),
            plain_properties: between(SectionKind::ApplicationProperties, SectionKind::Data),
            nested_properties: match annotations.nested_properties {
                Some(annotation) => Some(Box::new(decode_nested(annotation)?)),
                None => None,
            },
            body_kind,
            content,
            payload,
        })
    }
}

#[inline]
fn check_application_properties(sections: &Sections<'_>) -> Result<(), DecodeError> {
    let mut is_flat = true;
    for entry in sections.application_properties()? {
        let (name, value) = entry?;
        Map::key(name)?;
        is_flat &= !matches!(
            value.value()?,
            ValueRef::List(_) | ValueRef::Map(_) | ValueRef::Array(_) | ValueRef::Described(..)
        );
    }
    // AMQP allows only flat values here, but Qpid JMS reads the others too.
    if !is_flat && let Some(section) = sections.value(SectionKind::ApplicationProperties)? {
        section.check()?;
    }
    Ok(())
}

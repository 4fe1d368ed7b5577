//! Rewriting a message for a dead-letter or expiry destination.

use ferrymq_codec::types::messaging::Header;
use ferrymq_codec::{DecodeError, Encode, Encoded, Entries, SectionKind, Writer};

use crate::property::{
    DEAD_LETTER_REASON, ORIGINAL_DESTINATION, ORIGINAL_EXPIRATION, ORIGINAL_SUBSCRIPTION,
};
use crate::{Destination, EncodedMessage, annotation};

/// The position of absolute-expiry-time among the fields of the properties section.
const ABSOLUTE_EXPIRY_TIME: usize = 8;

/// A copy of the message `encoded` that says where it came from and why it was given up.
///
/// Its ttl, absolute expiry time, delivery time and delivery count are cleared, since a consumer
/// would otherwise discard it again. It gains the properties [`DEAD_LETTER_REASON`] and
/// [`ORIGINAL_DESTINATION`], and [`ORIGINAL_SUBSCRIPTION`] and [`ORIGINAL_EXPIRATION`] where they
/// apply, in place of any that it had. Every other value is copied byte for byte.
pub fn dead_letter(
    encoded: &[u8],
    origin: &Destination,
    subscription: Option<&str>,
    reason: &str,
) -> Result<Vec<u8>, DecodeError> {
    let message = EncodedMessage::parse(encoded)?;
    let sections = message.sections();
    let between = |from, to| &encoded[sections.start(from)..sections.start(to)];
    let mut out = Vec::with_capacity(encoded.len() + 256);

    let header = Header { ttl: None, delivery_count: 0, ..message.header()? };
    if header != Header::default() {
        header.encode(&mut out);
    }
    out.extend(between(SectionKind::DeliveryAnnotations, SectionKind::MessageAnnotations));

    let scheduling = [annotation::DELIVERY_TIME, annotation::DELIVERY_DELAY];
    let annotations = without(sections.message_annotations()?, &scheduling)?;
    if !annotations.is_empty() {
        put_map(&mut out, SectionKind::MessageAnnotations, &annotations, |_| {});
    }

    let expiration = message.absolute_expiry_time()?;
    if expiration.is_some() {
        let fields = sections.properties()?.fields().collect::<Result<Vec<_>, _>>()?;
        Writer::new(&mut out).composite(SectionKind::Properties.descriptor(), |list| {
            for (index, field) in fields.iter().enumerate() {
                list.put((index != ABSOLUTE_EXPIRY_TIME).then_some(field));
            }
        });
    } else {
        out.extend(between(SectionKind::Properties, SectionKind::ApplicationProperties));
    }

    let ours =
        [DEAD_LETTER_REASON, ORIGINAL_DESTINATION, ORIGINAL_SUBSCRIPTION, ORIGINAL_EXPIRATION];
    let properties = without(sections.application_properties()?, &ours)?;
    put_map(&mut out, SectionKind::ApplicationProperties, &properties, |map| {
        map.put(DEAD_LETTER_REASON).put(reason);
        map.put(ORIGINAL_DESTINATION).put(origin.to_string());
        if let Some(subscription) = subscription {
            map.put(ORIGINAL_SUBSCRIPTION).put(subscription);
        }
        if let Some(expiration) = expiration {
            map.put(ORIGINAL_EXPIRATION).put(expiration);
        }
    });

    out.extend_from_slice(&encoded[sections.start(SectionKind::Data)..]);
    Ok(out)
}

type Entry<'a> = (Encoded<'a>, Encoded<'a>);

fn without<'a>(entries: Entries<'a>, keys: &[&str]) -> Result<Vec<Entry<'a>>, DecodeError> {
    let is_dropped = |(key, _): &Entry<'_>| keys.iter().any(|name| key.is_text(name));
    entries.filter(|entry| !entry.as_ref().is_ok_and(is_dropped)).collect()
}

fn put_map(
    out: &mut Vec<u8>,
    section: SectionKind,
    kept: &[Entry<'_>],
    added: impl FnOnce(&mut Writer<'_>),
) {
    Writer::new(out).described(section.descriptor(), |value| {
        value.map(|map| {
            for (key, value) in kept {
                map.put(key).put(value);
            }
            added(map);
        });
    });
}

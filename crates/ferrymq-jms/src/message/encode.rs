//! A message as AMQP sections.

use ferrymq_codec::types::messaging::{Header, Priority};
use ferrymq_codec::types::primitives::{SymbolRef, Timestamp};
use ferrymq_codec::{Encode, Joined, SectionKind, Writer};

use super::Message;
use crate::content_type::{Charset, JAVA_SERIALIZED, OCTET_STREAM};
use crate::headers::{later, span_millis, to_millis};
use crate::value::check_depth;
use crate::{Body, DeliveryMode, Destination, Error, Object, Result, SendHeaders, annotation};

impl Message {
    /// Appends the message to `out` as the payload of an AMQP transfer, and allocates nothing else.
    ///
    /// It fails, and leaves `out` as it was, if a consumer could not read the message: for values
    /// nested more than 100 deep, a map entry without a name, a char beyond U+FFFF, a content type
    /// that is not ASCII, or a size of 4 GiB.
    pub fn encode(&self, headers: &SendHeaders<'_>, out: &mut Vec<u8>) -> Result<()> {
        self.check()?;
        let start = out.len();
        let sent_at = to_millis(headers.sent_at);
        self.put_header(headers, out);
        let mut sections = Writer::new(out);
        self.put_annotations(headers, sent_at, &mut sections);
        self.put_properties(headers, sent_at, &mut sections);
        if !self.properties.plain.is_empty() {
            put_section(&mut sections, SectionKind::ApplicationProperties, &self.properties.plain);
        }
        self.put_body(headers, &mut sections);

        if u32::try_from(out.len() - start).is_err() {
            out.truncate(start);
            return Err(Error::format("a message must be smaller than 4 GiB"));
        }
        Ok(())
    }

    #[inline]
    fn check(&self) -> Result<()> {
        for symbol in [&self.content_type, &self.content_encoding].into_iter().flatten() {
            if !symbol.is_ascii() {
                return Err(Error::format(format_args!(
                    "the content type or encoding {symbol:?} is not ASCII"
                )));
            }
        }
        match &self.body {
            Body::Map(map) if map.value("").is_some() => {
                Err(Error::format("an entry of a map body has an empty name"))
            }
            Body::Map(map) => map.iter().try_for_each(|(_, value)| value.check(1)),
            Body::Stream(items) => items.iter().try_for_each(|item| item.check(1)),
            Body::Object(Object::Typed(value)) => check_depth(value, 0),
            _ => Ok(()),
        }
    }

    #[inline]
    fn put_header(&self, headers: &SendHeaders<'_>, out: &mut Vec<u8>) {
        // A longer life does not fit the field, and the absolute expiry time has it anyway.
        let fitting = || span_millis(headers.time_to_live)?.try_into().ok();
        let ttl = self.properties.amqp_ttl.or_else(|| fitting().filter(|ttl| *ttl < u32::MAX));
        let header = Header {
            durable: headers.delivery_mode == DeliveryMode::Persistent,
            priority: Priority(headers.priority.level()),
            ttl: ttl.filter(|ttl| *ttl > 0),
            ..Header::default()
        };
        if header != Header::default() {
            header.encode(out);
        }
    }

    #[inline]
    fn put_annotations(&self, headers: &SendHeaders<'_>, sent_at: i64, sections: &mut Writer<'_>) {
        sections.described(SectionKind::MessageAnnotations.descriptor(), |section| {
            section.map(|map| {
                map.put(SymbolRef(annotation::BODY_KIND)).put(self.body.kind() as i8);
                map.put(SymbolRef(annotation::DESTINATION_KIND))
                    .put(headers.destination.kind().annotation());
                if let Some(reply_to) = &self.reply_to {
                    map.put(SymbolRef(annotation::REPLY_TO_KIND)).put(reply_to.kind().annotation());
                }
                // A long, because Artemis and Qpid Broker-J ignore a timestamp here.
                if let Some(time) = later(sent_at, headers.delivery_delay) {
                    map.put(SymbolRef(annotation::DELIVERY_TIME)).put(time);
                }
                if let Some(nested) = &self.properties.nested {
                    map.put(SymbolRef(annotation::NESTED_PROPERTIES)).put(&nested.annotation);
                }
            });
        });
    }

    #[inline]
    fn put_properties<'a>(&'a self, headers: &SendHeaders<'a>, sent_at: i64, to: &mut Writer<'_>) {
        let address = |destination: &'a Destination| {
            Joined(headers.dialect.prefix(destination.kind()), destination.name())
        };
        let properties = &self.properties;
        to.composite(SectionKind::Properties.descriptor(), |fields| {
            fields
                .put(headers.message_id)
                .put(headers.user_id.map(str::as_bytes))
                .put(address(headers.destination))
                .put(&self.jms_type)
                .put(self.reply_to.as_ref().map(address))
                .put(self.wire_correlation_id())
                .put(self.wire_content_type().map(SymbolRef))
                .put(self.content_encoding().map(SymbolRef))
                .put(later(sent_at, headers.time_to_live).map(Timestamp::from_milliseconds))
                .put(headers.timestamped.then_some(Timestamp::from_milliseconds(sent_at)));
            let sequence = properties.group_sequence.map(|sequence| sequence.get().cast_unsigned());
            if properties.group_id.is_some()
                || sequence.is_some()
                || properties.reply_to_group_id.is_some()
            {
                fields.put(&properties.group_id).put(sequence).put(&properties.reply_to_group_id);
            }
        });
    }

    /// The content type alone tells a consumer how an object is encoded.
    #[inline]
    fn wire_content_type(&self) -> Option<&str> {
        match (&self.body, self.content_type()) {
            (Body::Object(Object::JavaSerialized(_)), _) => Some(JAVA_SERIALIZED),
            (Body::Object(Object::Typed(_)), Some(JAVA_SERIALIZED)) => None,
            (Body::Bytes(_), None) => Some(OCTET_STREAM),
            (_, given) => given,
        }
    }

    #[inline]
    fn put_body(&self, headers: &SendHeaders<'_>, sections: &mut Writer<'_>) {
        use SectionKind::{AmqpSequence, AmqpValue, Data};
        match &self.body {
            Body::Empty if headers.dialect.needs_body => put_section(sections, AmqpValue, ()),
            Body::Empty => {}
            // A content type describes a data section (AMQP 1.0, 3.2.4).
            Body::Text(Some(text))
                if self.content_type().and_then(Charset::of) == Some(Charset::Utf8) =>
            {
                put_section(sections, Data, text.as_bytes());
            }
            Body::Text(text) => put_section(sections, AmqpValue, text),
            Body::Bytes(bytes) | Body::Object(Object::JavaSerialized(bytes)) => {
                put_section(sections, Data, &bytes[..]);
            }
            Body::Map(map) => put_section(sections, AmqpValue, map),
            Body::Stream(items) => {
                sections.described(AmqpSequence.descriptor(), |section| {
                    section.list_of(items);
                });
            }
            Body::Object(Object::Typed(value)) => put_section(sections, AmqpValue, value),
        }
    }
}

#[inline]
pub(crate) fn put_section(sections: &mut Writer<'_>, kind: SectionKind, value: impl Encode) {
    sections.described(kind.descriptor(), |section| {
        section.put(value);
    });
}

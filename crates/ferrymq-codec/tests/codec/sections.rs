use anyhow::Result;
use ferrymq_codec::types::messaging::message::__private::Serializable;
use ferrymq_codec::types::messaging::{
    ApplicationProperties, DeliveryAnnotations, Footer, Header, Message, MessageAnnotations,
    Priority, Properties,
};
use ferrymq_codec::types::primitives::{SymbolRef, Timestamp};
use ferrymq_codec::{DecodeError, Entries, SectionKind, Sections, Writer};
use proptest::option;
use proptest::prelude::*;

use crate::encoded;
use crate::generate::{seeded, uint};

/// A message with every section, written by `serde_amqp`.
pub fn sample() -> Vec<u8> {
    let properties = Properties::builder()
        .message_id(7_u64)
        .user_id(b"alice".to_vec())
        .to("orders")
        .subject("subject")
        .reply_to("replies")
        .correlation_id("request".to_owned())
        .content_type("text/plain")
        .content_encoding("gzip")
        .absolute_expiry_time(Timestamp::from_milliseconds(2000))
        .creation_time(Timestamp::from_milliseconds(1000))
        .group_id("group".to_owned())
        .group_sequence(3)
        .reply_to_group_id("answers".to_owned());
    let message = Message::builder()
        .header(Header { durable: true, ..Header::default() })
        .delivery_annotations(DeliveryAnnotations::builder().insert("n", 1).build())
        .message_annotations(MessageAnnotations::builder().insert("n", 2).build())
        .properties(properties.build())
        .application_properties(ApplicationProperties::builder().insert("n", 3).build())
        .footer(Footer::builder().insert("n", 4).build())
        .value("body");
    serde_amqp::to_vec(&Serializable(message.build())).unwrap()
}

/// Null sections of the given kinds.
fn message_of(kinds: &[SectionKind]) -> Vec<u8> {
    kinds.iter().flat_map(|kind| [0x00, 0x53, *kind as u8, 0x40]).collect()
}

#[test]
fn every_section_and_field_is_found() -> Result<()> {
    let bytes = sample();
    let message = Sections::parse(&bytes)?;
    let number = |map: Entries<'_>| map.get("n").unwrap().unwrap().get::<i32>().unwrap();
    assert!(message.header()?.durable);
    assert_eq!(number(message.delivery_annotations()?), Some(1));
    assert_eq!(number(message.message_annotations()?), Some(2));
    assert_eq!(number(message.application_properties()?), Some(3));
    assert_eq!(number(message.footer()?), Some(4));
    assert_eq!(message.value(SectionKind::AmqpValue)?.unwrap().get()?, Some("body"));

    let fields = message.properties()?;
    assert_eq!(fields.message_id()?.unwrap().get()?, Some(7_u64));
    assert_eq!(fields.user_id()?, Some(&b"alice"[..]));
    assert_eq!(fields.to()?, Some("orders"));
    assert_eq!(fields.subject()?, Some("subject"));
    assert_eq!(fields.reply_to()?, Some("replies"));
    assert_eq!(fields.correlation_id()?.unwrap().get()?, Some("request"));
    assert_eq!(fields.content_type()?, Some(SymbolRef("text/plain")));
    assert_eq!(fields.content_encoding()?, Some(SymbolRef("gzip")));
    assert_eq!(fields.absolute_expiry_time()?, Some(Timestamp::from_milliseconds(2000)));
    assert_eq!(fields.creation_time()?, Some(Timestamp::from_milliseconds(1000)));
    assert_eq!(fields.group_id()?, Some("group"));
    assert_eq!(fields.group_sequence()?, Some(3));
    assert_eq!(fields.reply_to_group_id()?, Some("answers"));
    Ok(())
}

#[test]
fn reading_a_message_allocates_nothing() {
    let bytes = sample();
    let usage = allocation_counter::measure(|| {
        let message = Sections::parse(&bytes).unwrap();
        assert!(message.header().unwrap().durable);
        assert_eq!(message.properties().unwrap().group_id(), Ok(Some("group")));
        assert_eq!(message.body().count(), 1);
    });
    assert_eq!(usage.count_total, 0);
}

#[test]
fn absent_and_null_sections_read_as_their_defaults() -> Result<()> {
    use SectionKind::{ApplicationProperties, Footer, Properties};
    let nulls = message_of(&[SectionKind::Header, Properties, ApplicationProperties, Footer]);
    for bytes in [vec![], nulls] {
        let message = Sections::parse(&bytes)?;
        assert_eq!(message.header()?, Header::default());
        assert_eq!(message.properties()?.to()?, None);
        assert_eq!(message.application_properties()?.remaining(), 0);
        assert_eq!(message.footer()?.remaining(), 0);
        assert_eq!(message.body().count(), 0);
    }
    Ok(())
}

#[test]
fn an_absent_section_starts_where_it_would_be() -> Result<()> {
    use SectionKind::*;
    let bytes = message_of(&[MessageAnnotations, Data, Data, Footer]);
    let message = Sections::parse(&bytes)?;
    let kinds = [Header, MessageAnnotations, Properties, ApplicationProperties, Data, Footer];
    assert_eq!(kinds.map(|kind| message.start(kind)), [0, 0, 4, 4, 4, 12]);
    assert_eq!(message.body().count(), 2);
    Ok(())
}

#[test]
fn a_section_may_have_a_symbolic_descriptor() -> Result<()> {
    let mut bytes = vec![0x00];
    Writer::new(&mut bytes).put(SymbolRef("amqp:header:list")).list_of([true]);
    assert!(Sections::parse(&bytes)?.header()?.durable);
    Ok(())
}

#[test]
fn sections_that_are_repeated_mixed_or_out_of_order_are_refused() {
    use SectionKind::*;
    let pairs = [
        [Header, Header],
        [Properties, Header],
        [AmqpValue, AmqpValue],
        [Data, AmqpSequence],
        [Data, ApplicationProperties],
        [Footer, Data],
        [Footer, Footer],
    ];
    let expected = DecodeError::Malformed("message sections are repeated or out of order");
    for pair in pairs {
        assert_eq!(Sections::parse(&message_of(&pair)).unwrap_err(), expected, "{pair:?}");
    }
}

#[test]
fn what_is_not_a_section_is_refused() {
    let unknown = Sections::parse(&[0x00, 0x53, 0x79, 0x40]).unwrap_err();
    assert_eq!(unknown, DecodeError::Malformed("a message holds an unknown section"));
    assert!(matches!(Sections::parse(&[0x40]), Err(DecodeError::WrongType { .. })));
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn headers_agree_with_serde_amqp(
        (durable, first_acquirer, priority) in any::<(bool, bool, u8)>(),
        ttl in option::of(uint()),
        delivery_count in uint(),
    ) {
        let priority = Priority(priority);
        let header = Header { durable, priority, ttl, first_acquirer, delivery_count };
        prop_assert_eq!(&serde_amqp::from_slice::<Header>(&encoded(&header))?, &header);
        prop_assert_eq!(Sections::parse(&serde_amqp::to_vec(&header)?)?.header()?, header);
    }
}

use anyhow::Result;
use fe2o3_amqp::types::messaging::{Footer, Header};
use ferrymq_jms::{
    DEAD_LETTER_REASON, DeliveryMode, Destination, EncodedMessage, Map, ORIGINAL_DESTINATION,
    ORIGINAL_EXPIRATION, ORIGINAL_SUBSCRIPTION, Priority, Value, dead_letter,
};

use crate::headers::{full_headers, full_message};
use crate::wire::{Foreign, ORDERS, SENT, encode, receive, value};

#[test]
fn a_dead_letter_says_where_it_came_from_and_is_otherwise_the_same() -> Result<()> {
    let message = full_message()?.with_property("list", Value::from_iter([1]))?;
    let payload = encode(&message, &full_headers())?;
    let letter = dead_letter(&payload, &Destination::topic("news"), Some("audit"), "expired")?;

    let received = receive(letter)?;
    let expected = message
        .with_property(DEAD_LETTER_REASON, "expired")?
        .with_property(ORIGINAL_DESTINATION, "topic://news")?
        .with_property(ORIGINAL_SUBSCRIPTION, "audit")?
        .with_property(ORIGINAL_EXPIRATION, SENT as i64 + 60_000)?;
    assert_eq!(received.to_message()?, expected);
    assert_eq!(received.message_id().unwrap(), "ID:1");
    assert_eq!(received.timestamp(), full_headers().timestamp());
    assert_eq!(received.priority(), Priority::HIGHEST);
    assert_eq!(received.delivery_mode(), DeliveryMode::Persistent);
    Ok(())
}

#[test]
fn a_dead_letter_neither_expires_nor_waits_nor_counts_its_failures() -> Result<()> {
    let failed = Foreign::empty()
        .header(Header { ttl: Some(5), delivery_count: 10, ..Header::default() })
        .annotated("x-opt-delivery-delay", 5);
    for payload in [failed.payload(), encode(&full_message()?, &full_headers())?] {
        let letter = dead_letter(&payload, &ORDERS, None, "rejected")?;
        let message = EncodedMessage::parse(&letter)?;
        assert_eq!((message.expires_at(0)?, message.deliver_at(0)?), (None, None));
        assert_eq!(message.header()?.delivery_count, 0);
    }
    Ok(())
}

#[test]
fn a_second_death_replaces_the_marks_of_the_first() -> Result<()> {
    let first = dead_letter(&[], &Destination::topic("news"), Some("audit"), "expired")?;
    let second = dead_letter(&first, &ORDERS, None, "rejected")?;
    let marks = [(DEAD_LETTER_REASON, "rejected"), (ORIGINAL_DESTINATION, "queue://orders")];
    assert_eq!(receive(second)?.application_properties(), Map::from(marks));
    Ok(())
}

#[test]
fn the_body_and_footer_keep_their_bytes() -> Result<()> {
    let mut message = Foreign::new(value(7_u64));
    message.0.footer = Some(Footer::builder().insert("checksum", 1).build());
    let payload = message.payload();
    assert!(dead_letter(&payload, &ORDERS, None, "rejected")?.ends_with(&payload));
    assert!(dead_letter(&payload[1..], &ORDERS, None, "rejected").is_err());
    Ok(())
}

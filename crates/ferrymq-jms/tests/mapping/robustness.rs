//! Limits, cost, and bytes that are not a message.

use anyhow::Result;
use bytes::Bytes;
use ferrymq_codec::{DecodeError, MAX_DEPTH, SectionKind, Writer};
use ferrymq_jms::{
    AmqpValue, EncodedMessage, Error, Map, Message, Object, ReceivedMessage, Value, dead_letter,
};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::bodies::every_body;
use crate::headers::{full_headers, full_message};
use crate::wire::{ORDERS, arrival, deliver, encode, headers, receive, seeded};

fn nested(depth: usize) -> Value {
    (0..depth).fold(Value::Null, |inner, _| Value::List(vec![inner]))
}

fn samples() -> Vec<Vec<u8>> {
    let mut message = full_message().unwrap().with_property("list", nested(2)).unwrap();
    let with_body = |body| {
        *message.body_mut() = body;
        encode(&message, &full_headers()).unwrap()
    };
    every_body().into_iter().map(with_body).collect()
}

/// Reads all that can be read of `payload`. What can be forwarded must then arrive equal.
fn read_everything(payload: Vec<u8>) {
    if let Ok(message) = EncodedMessage::parse(&payload) {
        let _ = (message.to(), message.expires_at(0), message.deliver_at(0));
        let _ = ["JMSMessageID", "JMSXUserID", "region"].map(|name| message.jms_value(name));
        let _ = dead_letter(&payload, &ORDERS, None, "reason");
    }
    let Ok(received) = receive(payload) else { return };
    let _ = (format!("{received:?}"), received.timestamp(), received.expiration());
    let _ = (received.text(), received.object::<serde_json::Value>(), received.properties());
    if let Ok(message) = received.to_message()
        && let Ok(payload) = encode(&message, &headers())
    {
        let again = receive(payload).unwrap();
        assert_eq!(format!("{:?}", again.body().unwrap()), format!("{:?}", message.body()));
    }
}

fn any_value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        any::<Option<bool>>().prop_map(Value::from),
        any::<i8>().prop_map(Value::from),
        any::<i16>().prop_map(Value::from),
        any::<i32>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<f32>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        prop::char::range('\0', '\u{d7ff}').prop_map(Value::from),
        vec(any::<char>(), 0..80).prop_map(|chars| String::from_iter(chars).into()),
        vec(any::<u8>(), 0..300).prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 16, 4, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(Value::List),
            vec(("[a-z]{0,3}", inner), 0..4).prop_map(|entries| Map::from_iter(entries).into()),
        ]
    })
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn any_values_arrive_equal(items in vec(any_value(), 0..5)) {
        let message = Message::stream(items.clone()).with_property("items", items)?;
        prop_assert_eq!(deliver(&message).to_message()?, message);
    }
}

proptest! {
    #![proptest_config(seeded(4000))]

    #[test]
    fn damaged_messages_are_refused_or_read(
        mut payload in prop::sample::select(samples()),
        changes in vec(any::<(prop::sample::Index, u8)>(), 1..4),
    ) {
        for (at, byte) in changes {
            *at.get_mut(&mut payload) = byte;
        }
        read_everything(payload);
    }
}

#[test]
fn a_message_cut_within_a_section_is_refused() -> Result<()> {
    let payload = encode(&full_message()?, &full_headers())?;
    let refused = |size: &usize| match receive(payload[..*size].to_vec()) {
        Ok(_) => false,
        Err(error) => error == Error::Decode(DecodeError::Truncated),
    };
    let sections = 5;
    assert_eq!((0..payload.len()).filter(refused).count(), payload.len() - sections);
    Ok(())
}

#[test]
fn the_deepest_value_that_can_be_sent_can_be_received() -> Result<()> {
    let builders: [fn(usize) -> ferrymq_jms::Result<Message>; 5] = [
        |depth| Ok(Message::stream([nested(depth - 1)])),
        |depth| Ok(Message::map([("n", nested(depth - 1))])),
        |depth| Message::empty().with_property("n", nested(depth - 1)),
        |depth| Message::object(&nested(depth)),
        |depth| {
            let value = (0..depth).fold(AmqpValue::Null, |inner, _| AmqpValue::List(vec![inner]));
            Ok(Object::Typed(value).into())
        },
    ];
    for build in builders {
        let deepest = build(MAX_DEPTH)?;
        assert_eq!(deliver(&deepest).to_message()?, deepest);
        let error = build(MAX_DEPTH + 1).and_then(|message| encode(&message, &headers()));
        assert!(error.unwrap_err().to_string().ends_with("nest more than 100 deep"));
    }
    Ok(())
}

#[test]
fn a_received_value_that_nests_too_deep_is_refused() -> Result<()> {
    let too_deep = Error::Decode(DecodeError::TooDeep);
    let in_section = |kind: SectionKind| {
        let mut payload = Vec::new();
        Writer::new(&mut payload).described(kind.descriptor(), |section| {
            section.put(Map::from([("n", nested(MAX_DEPTH))]));
        });
        receive(payload)
    };
    assert_eq!(in_section(SectionKind::AmqpValue)?.body().unwrap_err(), too_deep);
    assert_eq!(in_section(SectionKind::ApplicationProperties).unwrap_err(), too_deep);
    Ok(())
}

#[test]
fn many_sections_cannot_multiply_the_limit_on_empty_elements() -> Result<()> {
    let sequence_of_65536_nulls = b"\0\x53\x76\xc0\x0b\x01\xf0\0\0\0\x05\0\x01\0\0\x40";
    let error = receive(sequence_of_65536_nulls.repeat(1000))?.body().unwrap_err();
    assert!(matches!(error, Error::Decode(DecodeError::TooMany(_))));
    Ok(())
}

#[test]
fn encoding_allocates_nothing() -> Result<()> {
    let mut message = full_message()?.with_property("list", nested(2))?;
    let (headers, mut out) = (full_headers(), Vec::with_capacity(1 << 16));
    for body in every_body().into_iter().chain([vec![Value::from("wide"); 100].into()]) {
        *message.body_mut() = body;
        let usage = allocation_counter::measure(|| message.encode(&headers, &mut out).unwrap());
        assert_eq!(usage.count_total, 0, "{:?}", message.body());
    }
    Ok(())
}

#[test]
fn receiving_and_reading_text_allocates_nothing() -> Result<()> {
    let payload = Bytes::from(encode(&full_message()?.with_property("n", 1)?, &full_headers())?);
    let (shared, arrival) = (payload.clone(), arrival());
    let usage = allocation_counter::measure(|| {
        let received = ReceivedMessage::decode(shared, &arrival).unwrap();
        assert_eq!(received.text(), Ok("{}"));
        assert_eq!(received.message_id().as_deref(), Some("ID:1"));
        assert_eq!(received.destination(), *ORDERS);
        assert_eq!(received.property("n"), Ok(1));
    });
    assert_eq!(usage.count_total, 0);
    Ok(())
}

use anyhow::Result;
use bytes::Bytes;
use fe2o3_amqp::types::messaging::AmqpSequence;
use ferrymq_jms::{
    AmqpBody, AmqpValue, Body, BodyKind, Dialect, Error, Map, Message, Object, SendHeaders, Value,
};

use crate::wire::{annotation, data, deliver, deliver_with, headers, sent, value};

const JAVA_STRING: &[u8] = b"\xac\xed\x00\x05t\x00\x02hi";

fn every_value() -> Vec<Value> {
    vec![
        Value::Null,
        true.into(),
        i8::MIN.into(),
        i16::MIN.into(),
        i32::MAX.into(),
        i64::MIN.into(),
        f32::MIN_POSITIVE.into(),
        f64::NEG_INFINITY.into(),
        'ß'.into(),
        "".into(),
        "größe 🍵\0".into(),
        vec![0_u8, 255].into(),
        Value::from_iter([1, 2]),
        Map::from([("inner", 1)]).into(),
    ]
}

pub fn every_body() -> Vec<Body> {
    let named = every_value().into_iter().enumerate().map(|(at, value)| (format!("é {at}"), value));
    vec![
        Body::Empty,
        Body::Text(None),
        "".into(),
        "größe 🍵".into(),
        Vec::<u8>::new().into(),
        vec![0_u8, 255].into(),
        Map::new().into(),
        named.collect::<Map>().into(),
        Body::Stream(vec![]),
        Body::Stream(every_value()),
        Object::Typed(AmqpValue::Null).into(),
        Object::new("text").unwrap().into(),
        Object::new(&[(1, "one")]).unwrap().into(),
        Object::JavaSerialized(Bytes::from_static(JAVA_STRING)).into(),
    ]
}

#[test]
fn every_body_arrives_equal() -> Result<()> {
    for body in every_body() {
        let received = deliver(&Message::new(body.clone()));
        assert_eq!(received.body_kind(), body.kind());
        assert_eq!(received.body()?, body);
        assert_eq!(received.to_message()?, Message::new(body));
    }
    Ok(())
}

#[test]
fn each_kind_has_its_section_its_number_and_its_content_type() -> Result<()> {
    let entry = || AmqpValue::Map([("n".into(), 1.into())].into_iter().collect());
    let java = Object::JavaSerialized(Bytes::from_static(JAVA_STRING));
    let cases = [
        (Message::empty(), 0, AmqpBody::Empty, None),
        (Message::object(&Map::from([("n", 1)]))?, 1, value(entry()), None),
        (java.into(), 1, data(JAVA_STRING), Some("application/x-java-serialized-object")),
        (Message::map([("n", 1)]), 2, value(entry()), None),
        (Message::bytes(vec![1]), 3, data(&[1]), Some("application/octet-stream")),
        (Message::bytes("").with_content_type("image/png"), 3, data(&[]), Some("image/png")),
        (Message::stream([1]), 4, AmqpSequence(vec![AmqpValue::Int(1)]).into(), None),
        (Message::text("hi"), 5, value("hi"), None),
        (Body::Text(None).into(), 5, value(AmqpValue::Null), None),
        (Message::json("[]"), 5, data(b"[]"), Some("application/json")),
        (Message::xml("<é/>"), 5, data("<é/>".as_bytes()), Some("application/xml")),
    ];
    for (message, number, body, content_type) in cases {
        let wire = sent(&message);
        assert_eq!(annotation(&wire, "x-opt-jms-msg-type"), Some(AmqpValue::Byte(number)));
        assert_eq!(wire.body, body);
        assert_eq!(wire.properties.unwrap().content_type, content_type.map(Into::into));
    }
    Ok(())
}

#[test]
fn json_and_xml_arrive_as_text_with_their_content_type() -> Result<()> {
    for message in [Message::json(r#"{"é":1}"#), Message::xml("<é/>"), Message::json("")] {
        let received = deliver(&message);
        assert_eq!(received.content_type(), message.content_type());
        assert_eq!(received.to_message()?, message);
    }
    Ok(())
}

#[test]
fn text_is_not_sent_as_bytes_under_the_name_of_another_charset() {
    let message = Message::text("é").with_content_type("text/plain; charset=ISO-8859-1");
    assert_eq!(sent(&message).body, value("é"));
}

#[test]
fn a_broker_that_needs_a_body_gets_a_null_one() {
    let dialect = Dialect { needs_body: true, ..Dialect::default() };
    let headers = SendHeaders { dialect: &dialect, ..headers() };
    assert_eq!(crate::wire::sent_with(&Message::empty(), &headers).body, value(AmqpValue::Null));
    assert_eq!(deliver_with(&Message::empty(), &headers).body_kind(), BodyKind::Empty);
}

#[test]
fn a_large_body_is_read_in_place() -> Result<()> {
    let bytes = Bytes::from(vec![7; 50 << 20]);
    let received = deliver(&Message::bytes(bytes.clone()));
    let Body::Bytes(body) = received.body()? else { panic!("{received:?}") };
    assert!(body == bytes);
    assert!(received.payload().as_ptr_range().contains(&body.as_ptr()));
    Ok(())
}

#[test]
fn a_body_is_not_read_as_another_kind() {
    let text = deliver(&Message::text("tea"));
    assert_eq!(text.bytes(), Err(Error::MessageFormat("the body is text, not bytes".into())));
    assert!(text.bytes_reader().is_err());
    assert!(text.map().is_err());
    assert!(text.stream().is_err());
    assert!(text.object::<String>().is_err());
    assert!(deliver(&Message::empty()).text().is_err());
}

#[test]
fn null_text_reads_as_empty() {
    assert_eq!(deliver(&Body::Text(None).into()).text(), Ok(""));
}

#[test]
fn clearing_the_body_keeps_its_kind_and_the_properties() -> Result<()> {
    let java = |bytes| Object::JavaSerialized(Bytes::from_static(bytes)).into();
    let cases: [(Body, Body); 6] = [
        ("tea".into(), Body::Text(None)),
        (vec![1_u8].into(), Body::Bytes(Bytes::new())),
        (Map::from([("n", 1)]).into(), Map::new().into()),
        (Body::Stream(vec![1.into()]), Body::Stream(vec![])),
        (Object::new("tea")?.into(), Object::Typed(AmqpValue::Null).into()),
        (java(JAVA_STRING), java(b"\xac\xed\x00\x05\x70")),
    ];
    for (full, cleared) in cases {
        let mut message = Message::new(full).with_property("n", 1)?;
        message.clear_body();
        assert_eq!(message, Message::new(cleared).with_property("n", 1)?);
    }
    Ok(())
}

#[test]
fn a_stream_is_read_in_order_and_a_failed_read_stays_put() -> Result<()> {
    let mut stream = deliver(&Message::stream([Value::Byte(1), "x".into()])).stream()?;
    assert_eq!(stream.read::<i64>(), Ok(1));
    assert!(matches!(stream.read::<i32>(), Err(Error::NumberFormat(_))));
    assert_eq!(stream.read::<String>()?, "x");
    assert_eq!(stream.read::<Value>(), Err(Error::MessageEof));
    stream.reset();
    assert_eq!(stream.remaining().len(), 2);
    Ok(())
}

#[test]
fn a_map_keeps_its_order() -> Result<()> {
    let map = deliver(&Message::map([("z", 1), ("a", 2), ("m", 3)])).map()?;
    assert!(map.iter().map(|(name, _)| name).eq(["z", "a", "m"]));
    Ok(())
}

#[test]
fn what_a_consumer_would_misread_is_not_sent() {
    let cases = [
        (Message::map([("", 1)]), "an entry of a map body has an empty name"),
        (Message::stream(['🍵']), "'🍵' does not fit one Java char"),
        (
            Message::text("").with_content_type("téxt"),
            r#"the content type or encoding "téxt" is not ASCII"#,
        ),
    ];
    for (message, reason) in cases {
        let mut out = b"earlier".to_vec();
        assert_eq!(message.encode(&headers(), &mut out), Err(Error::MessageFormat(reason.into())));
        assert_eq!(out, b"earlier");
    }
}

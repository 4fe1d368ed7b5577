//! Bodies from senders other than ours.

use anyhow::Result;
use bytes::Bytes;
use fe2o3_amqp::types::messaging::{AmqpSequence, Batch, Data};
use ferrymq_jms::{AmqpBody, AmqpValue, Body, BodyKind, Error, Map, Object};

use crate::wire::{Foreign, data, deliver, receive, value};

const JAVA: &str = "application/x-java-serialized-object";
const KIND: &str = "x-opt-jms-msg-type";

fn binary(bytes: &[u8]) -> AmqpBody {
    value(AmqpValue::Binary(bytes.to_vec().into()))
}

fn one() -> Vec<AmqpValue> {
    vec![1.into()]
}

#[test]
fn the_content_type_classifies_data_and_absent_bodies() {
    use BodyKind::{Bytes, Empty, Object, Text};
    let cases = [
        ("application/octet-stream", Bytes, Bytes),
        (JAVA, Object, Object),
        ("text/plain", Text, Text),
        ("TEXT/Anything ; Charset=\"UTF-8\"", Text, Text),
        ("application/xml", Text, Text),
        ("application/xml-dtd", Text, Text),
        ("application/JSON;a=b", Text, Text),
        ("application/javascript", Text, Text),
        ("application/ecmascript", Text, Text),
        ("application/atom+xml", Text, Text),
        ("application/problem+json", Text, Text),
        ("image/svg+xml", Empty, Bytes),
        ("application/pdf", Empty, Bytes),
        ("application/octet-stream;a=b", Empty, Bytes),
        ("application/x-java-serialized-object;a=b", Empty, Bytes),
        ("text/plain;charset=no-such", Empty, Bytes),
        ("text", Empty, Bytes),
        ("text/", Empty, Bytes),
    ];
    for (content_type, absent, with_data) in cases {
        let kind = |body| Foreign::new(body).content_type(content_type).received().body_kind();
        assert_eq!(
            (kind(AmqpBody::Empty), kind(data(b"x"))),
            (absent, with_data),
            "{content_type}"
        );
    }
}

#[test]
fn without_a_content_type_the_section_classifies() -> Result<()> {
    let map = AmqpValue::Map([("n".into(), 1.into())].into_iter().collect());
    let cases: [(AmqpBody, Body); 9] = [
        (AmqpBody::Empty, Body::Bytes(Bytes::new())),
        (data(b"x"), b"x"[..].into()),
        (binary(b"x"), b"x"[..].into()),
        (value("x"), "x".into()),
        (value(AmqpValue::Null), Body::Text(None)),
        (value(7_u32), Object::Typed(7_u32.into()).into()),
        (value(map.clone()), Object::Typed(map).into()),
        (value(AmqpValue::List(one())), Object::Typed(AmqpValue::List(one())).into()),
        (AmqpSequence(one()).into(), Object::Typed(AmqpValue::List(one())).into()),
    ];
    for (section, body) in cases {
        assert_eq!(Foreign::new(section).received().body()?, body);
    }
    Ok(())
}

#[test]
fn the_content_type_does_not_classify_a_value() {
    let kind = |body, content_type| Foreign::new(body).content_type(content_type).received();
    assert_eq!(kind(binary(b"x"), "text/plain").body_kind(), BodyKind::Bytes);
    assert_eq!(kind(value("x"), "application/octet-stream").body_kind(), BodyKind::Text);
}

#[test]
fn a_stated_kind_is_read_from_each_section_that_can_hold_it() -> Result<()> {
    let null = || value(AmqpValue::Null);
    let cases: [(i8, AmqpBody, Body); 12] = [
        (0, value("hidden"), Body::Empty),
        (1, AmqpBody::Empty, Object::Typed(AmqpValue::Null).into()),
        (1, value("x"), Object::Typed("x".into()).into()),
        (2, null(), Map::new().into()),
        (2, AmqpBody::Empty, Map::new().into()),
        (3, binary(b"x"), b"x"[..].into()),
        (3, null(), Body::Bytes(Bytes::new())),
        (4, value(AmqpValue::List(one())), Body::Stream(vec![1.into()])),
        (4, null(), Body::Stream(vec![])),
        (5, data("é".as_bytes()), "é".into()),
        (5, data(b""), "".into()),
        (5, AmqpBody::Empty, Body::Text(None)),
    ];
    for (kind, section, body) in cases {
        assert_eq!(Foreign::new(section).annotated(KIND, kind).received().body()?, body);
    }
    Ok(())
}

#[test]
fn a_body_that_contradicts_its_stated_kind_is_refused() {
    for (kind, section) in [(2_i8, value("x")), (3, value("x")), (4, data(b"x")), (5, value(1))] {
        let error = receive(Foreign::new(section).annotated(KIND, kind).payload()).unwrap_err();
        assert!(error.to_string().ends_with("the body is not what x-opt-jms-msg-type states"));
    }
}

#[test]
fn the_stated_kind_is_any_integer_from_0_to_5() {
    assert_eq!(Foreign::empty().annotated(KIND, 2_u32).received().body_kind(), BodyKind::Map);
    for unknown in [AmqpValue::Byte(6), AmqpValue::Byte(-1), "text".into()] {
        let payload = Foreign::empty().annotated(KIND, unknown).payload();
        assert!(matches!(receive(payload), Err(Error::Decode(_))));
    }
}

#[test]
fn text_is_decoded_in_its_charset_and_forwarded_without_it() -> Result<()> {
    let cases: [(&str, &[u8], &str); 6] = [
        ("ISO-8859-1", b"\xe9\x80", "é\u{80}"),
        ("windows-1252", b"\xe9\x80", "é€"),
        ("UTF-16", b"\0\xe9", "é"),
        ("UTF-16", b"\xff\xfe\xe9\0", "é"),
        ("UTF-16LE", b"\xe9\0", "é"),
        ("Shift_JIS", b"\x92\x83", "茶"),
    ];
    for (charset, bytes, text) in cases {
        let content_type = format!("text/plain; charset={charset}");
        let received = Foreign::new(data(bytes)).content_type(&content_type).received();
        assert_eq!(received.text()?, text, "{charset}");
        let forwarded = deliver(&received.to_message()?);
        assert_eq!((forwarded.text()?, forwarded.content_type()), (text, Some("text/plain")));
    }
    Ok(())
}

#[test]
fn invalid_text_fails_when_read_and_keeps_its_payload() {
    for content_type in ["text/plain", "text/plain;charset=utf-16"] {
        let message = Foreign::new(data(b"\xff")).content_type(content_type);
        let received = message.received();
        assert!(matches!(received.text(), Err(Error::MessageFormat(_))));
        assert_eq!(received.payload(), &message.payload());
    }
}

#[test]
fn several_body_sections_are_joined() -> Result<()> {
    let halves = ["é".as_bytes()[0], "é".as_bytes()[1]].map(|byte| Data(vec![byte].into()));
    let split = Foreign::new(AmqpBody::Data(Batch::new(halves.to_vec())));
    assert_eq!(split.received().bytes()?, "é".as_bytes());
    assert_eq!(split.content_type("text/plain").received().text()?, "é");

    let sequences = Foreign::new(AmqpBody::Sequence(Batch::new(vec![AmqpSequence(one()); 2])));
    assert_eq!(sequences.received().object::<Vec<i32>>()?, [1, 1]);
    let stream = sequences.annotated(KIND, 4_i8).received().body()?;
    assert_eq!(stream, Body::Stream(vec![1.into(), 1.into()]));
    Ok(())
}

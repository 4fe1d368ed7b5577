use anyhow::Result;
use fe2o3_amqp::types::primitives::{SimpleValue, Symbol, Timestamp};
use ferrymq_codec::{SectionKind, Writer};
use ferrymq_jms::{AmqpValue, Error, Map, Message, Value};

use crate::wire::{Foreign, annotation, deliver, receive, sent};

const NESTED: &str = "x-opt-ferrymq-properties";

fn payload_with(entries: impl FnOnce(&mut Writer<'_>)) -> Vec<u8> {
    let mut payload = Vec::new();
    Writer::new(&mut payload).described(SectionKind::ApplicationProperties.descriptor(), |value| {
        value.map(entries);
    });
    payload
}

#[test]
fn each_type_keeps_its_amqp_type() -> Result<()> {
    let cases: [(Value, SimpleValue); 9] = [
        (Value::Null, SimpleValue::Null),
        (true.into(), true.into()),
        (i8::MIN.into(), i8::MIN.into()),
        (1_i16.into(), 1_i16.into()),
        (1_i32.into(), 1_i32.into()),
        (1_i64.into(), 1_i64.into()),
        (f32::MAX.into(), f32::MAX.into()),
        (f64::MIN.into(), f64::MIN.into()),
        ("größe 🍵".into(), "größe 🍵".into()),
    ];
    for (value, wire) in cases {
        let message = Message::text("").with_property("p", value.clone())?;
        assert_eq!(sent(&message).application_properties.unwrap().get("p"), Some(&wire));
        let received = deliver(&message);
        assert!(received.has_property("p") && !received.has_property("P"));
        assert_eq!(received.property::<Value>("p")?, value);
    }
    Ok(())
}

#[test]
fn a_name_is_a_java_identifier_and_no_selector_word() {
    let is_valid = |name| match Message::empty().with_property(name, 1) {
        Ok(_) => true,
        Err(Error::InvalidName { what: "property name", .. }) => false,
        Err(other) => panic!("{other}"),
    };
    for name in ["a1", "_", "$a", "größe", "茶", "€uro", "हिन्दी", "nulls", "JMS_X", "JMSXAppID"]
    {
        assert!(is_valid(name), "{name}");
    }
    for name in ["", "1a", "a-b", "a.b", "a b", "a\0", "a²", "🍵", "NULL", "like", "Escape"] {
        assert!(!is_valid(name), "{name}");
    }
    assert!(!is_valid("JMSXUserID") && !is_valid("JMSXDeliveryCount"));
}

#[test]
fn a_type_that_jms_has_no_property_of_is_refused() {
    let error = Message::empty().with_property("p", vec![1_u8]).unwrap_err();
    assert_eq!(error, Error::MessageFormat(r#"property "p": JMS has no bytes properties"#.into()));
    assert!(Message::empty().with_property("p", 'c').is_err());
}

#[test]
fn the_group_is_a_property_too() -> Result<()> {
    let mut message =
        Message::empty().with_property("JMSXGroupID", "g")?.with_property("JMSXGroupSeq", "2")?;
    assert_eq!(message, Message::empty().with_group_id("g").with_group_sequence(2));
    let group = Map::new().with("JMSXGroupID", "g").with("JMSXGroupSeq", 2);
    assert_eq!(message.properties(), group);

    let received = deliver(&message);
    assert_eq!(received.properties(), group.with("JMSXDeliveryCount", 1));
    assert_eq!(received.application_properties(), Map::new());

    assert!(message.set_property("JMSXGroupSeq", 2.5).is_err());
    assert_eq!(message.remove_property("JMSXGroupID"), Some("g".into()));
    message.set_property("JMSXGroupSeq", 0)?;
    assert_eq!(message, Message::empty());
    Ok(())
}

#[test]
fn the_user_id_falls_back_to_an_application_property_and_is_not_forwarded() -> Result<()> {
    let claimed = Foreign::empty().property("JMSXUserID", "property");
    assert_eq!(claimed.received().user_id(), Some("property"));
    let received =
        claimed.fields(|fields| fields.user_id = Some(b"field".to_vec().into())).received();
    assert_eq!(received.property::<String>("JMSXUserID")?, "field");
    assert_eq!(received.to_message()?.properties(), Map::new());
    Ok(())
}

#[test]
fn clearing_the_properties_keeps_the_body_and_the_headers() -> Result<()> {
    let bare = Message::text("tea").with_jms_type("order");
    let mut message =
        bare.clone().with_group_id("g").with_property("a", 1)?.with_property("b", Map::new())?;
    message.clear_properties();
    assert_eq!(message, bare);
    Ok(())
}

#[test]
fn types_and_names_beyond_jms_are_read_and_forwarded() -> Result<()> {
    let received = Foreign::empty()
        .property("trace-id", Symbol::new("abc"))
        .property("ubyte", u8::MAX)
        .property("ulong", 7_u64)
        .property("huge", u64::MAX)
        .property("time", Timestamp::from_milliseconds(9))
        .property("uuid", SimpleValue::Uuid([0xab; 16].into()))
        .property("binary", SimpleValue::Binary(vec![1].into()))
        .received();
    for message in [deliver(&received.to_message()?), received] {
        assert_eq!(message.property::<String>("trace-id")?, "abc");
        assert_eq!(message.property::<Value>("ubyte")?, Value::Short(255));
        assert_eq!(message.property::<i64>("ulong")?, 7);
        assert!(message.property::<i64>("huge").is_err());
        assert_eq!(message.property::<String>("huge")?, u64::MAX.to_string());
        assert_eq!(message.property::<i64>("time")?, 9);
        assert_eq!(message.property::<String>("uuid")?, "abababab-abab-abab-abab-abababababab");
        assert_eq!(message.property::<Vec<u8>>("binary")?, [1]);
    }
    Ok(())
}

#[test]
fn lists_and_maps_travel_in_one_string_annotation() -> Result<()> {
    let route = Map::new().with("hops", Value::from_iter(["a", "b"])).with("key", vec![1_u8]);
    let message = Message::text("")
        .with_property("plain", 1)?
        .with_property("route", route.clone())?
        .with_property("none", Vec::<Value>::new())?;

    let wire = sent(&message);
    assert!(matches!(annotation(&wire, NESTED), Some(AmqpValue::String(_))));
    assert!(wire.application_properties.unwrap().keys().eq(["plain"]));

    let received = deliver(&message);
    assert_eq!(received.property::<Map>("route")?, route);
    assert_eq!(received.property::<Vec<Value>>("none")?, []);
    assert_eq!(received.application_properties(), message.properties());
    assert_eq!(received.to_message()?, message);
    Ok(())
}

#[test]
fn the_annotation_is_the_base64_of_an_amqp_map() -> Result<()> {
    // c1 05 02, a1 01 'p', 45
    let message = Message::text("").with_property("p", Vec::<Value>::new())?;
    assert_eq!(annotation(&sent(&message), NESTED), Some("wQUCoQFwRQ==".into()));
    let error = receive(Foreign::empty().annotated(NESTED, "?").payload()).unwrap_err();
    assert!(error.to_string().ends_with("x-opt-ferrymq-properties is not Base64"));
    Ok(())
}

#[test]
fn a_property_has_only_its_last_value() -> Result<()> {
    let set = |values: &[Value]| {
        values
            .iter()
            .try_fold(Message::text(""), |message, value| message.with_property("p", value.clone()))
    };
    let (plain, nested) = (Value::Int(1), Value::from_iter([1]));
    assert_eq!(set(&[nested.clone(), plain.clone()])?, set(&[1.into()])?);
    let mut message = set(&[plain, Map::new().into(), nested.clone()])?;
    assert_eq!(deliver(&message).application_properties(), Map::from([("p", nested.clone())]));
    assert_eq!(message.remove_property("p"), Some(nested));
    assert_eq!(annotation(&sent(&message), NESTED), None);
    Ok(())
}

#[test]
fn of_two_received_properties_with_one_name_the_first_counts() -> Result<()> {
    let received = receive(payload_with(|map| {
        map.put("p").list_of([1]).put("p").put(2);
    }))?;
    assert_eq!(received.property::<Value>("p")?, Value::from_iter([1]));
    assert_eq!(received.application_properties(), Map::from([("p", Value::from_iter([1]))]));
    Ok(())
}

#[test]
fn a_received_name_must_be_text() {
    let payload = payload_with(|map| {
        map.put(1).put(2);
    });
    assert!(matches!(receive(payload), Err(Error::Decode(_))));
}

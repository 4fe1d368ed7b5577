use std::collections::BTreeMap;

use anyhow::Result;
use fe2o3_amqp::types::primitives::{Array, Symbol};
use ferrymq_jms::{AmqpValue, Body, Error, Map, Message, Object, Value};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::wire::{Foreign, data, deliver, sent, value};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Shape {
    Point,
    Circle(f64),
    Line(i32, i32),
    Box { side: u8 },
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type")]
enum Event {
    Placed { count: u16 },
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Name(String);

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Everything {
    unsigned: (u8, u16, u32, u64, u128),
    signed: (i8, i16, i32, i64, i128),
    floats: (f32, f64),
    chars: [char; 2],
    name: Name,
    options: Vec<Option<bool>>,
    unit: (),
    shapes: Vec<Shape>,
    by_number: BTreeMap<u32, String>,
    #[serde(flatten)]
    event: Event,
}

fn map<const N: usize>(entries: [(&str, AmqpValue); N]) -> AmqpValue {
    AmqpValue::Map(entries.into_iter().map(|(name, value)| (name.into(), value)).collect())
}

#[test]
fn the_whole_serde_data_model_arrives_equal() -> Result<()> {
    let everything = Everything {
        unsigned: (u8::MAX, u16::MAX, u32::MAX, u64::MAX, u128::MAX),
        signed: (i8::MIN, i16::MIN, i32::MIN, i64::MIN, i128::MIN),
        floats: (0.1, f64::MAX),
        chars: ['ß', '🍵'],
        name: Name("größe".into()),
        options: vec![None, Some(false)],
        unit: (),
        shapes: vec![Shape::Point, Shape::Circle(1.5), Shape::Line(1, 2), Shape::Box { side: 3 }],
        by_number: [(1, "one".into())].into(),
        event: Event::Placed { count: 2 },
    };
    assert_eq!(deliver(&Message::object(&everything)?).object::<Everything>()?, everything);
    Ok(())
}

#[test]
fn java_sees_named_fields_and_signed_numbers() -> Result<()> {
    let object = (Shape::Point, Shape::Box { side: 3 }, 4_u16, 5_u32, 6_usize, 7_u128);
    let expected = vec![
        "Point".into(),
        map([("Box", map([("side", AmqpValue::Short(3))]))]),
        AmqpValue::Int(4),
        AmqpValue::Long(5),
        AmqpValue::Long(6),
        AmqpValue::Long(7),
    ];
    assert_eq!(sent(&Message::object(&object)?).body, value(AmqpValue::List(expected)));
    Ok(())
}

#[test]
fn an_object_has_the_shape_that_json_gives_it() -> Result<()> {
    let shapes = [Shape::Point, Shape::Circle(1.5), Shape::Line(1, 2), Shape::Box { side: 3 }];
    let object = Object::new(&shapes)?;
    assert_eq!(object.deserialize::<serde_json::Value>()?, json!(shapes));
    assert_eq!(json!(object), json!(shapes));
    Ok(())
}

#[test]
fn what_other_languages_send_fills_a_struct() -> Result<()> {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Order {
        count: u8,
        price: f64,
        sizes: Vec<i64>,
        key: Vec<u8>,
        shape: Shape,
        id: String,
        note: Option<String>,
    }
    let body = map([
        ("count", AmqpValue::Long(3)),
        ("price", AmqpValue::Int(2)),
        ("sizes", AmqpValue::Array(Array(vec![1.into(), 2.into()]))),
        ("key", AmqpValue::Binary(vec![9].into())),
        ("shape", Symbol::new("Point").into()),
        ("id", AmqpValue::Uuid([0; 16].into())),
        ("unknown", AmqpValue::Timestamp(1.into())),
    ]);
    let expected = Order {
        count: 3,
        price: 2.0,
        sizes: vec![1, 2],
        key: vec![9],
        shape: Shape::Point,
        id: "00000000-0000-0000-0000-000000000000".into(),
        note: None,
    };
    assert_eq!(Foreign::new(value(body)).received().object::<Order>()?, expected);
    Ok(())
}

#[test]
fn map_and_stream_bodies_deserialize_too() -> Result<()> {
    let map = Message::map([("type", Value::from("Placed")), ("count", 2.into())]);
    assert_eq!(deliver(&map).object::<Event>()?, Event::Placed { count: 2 });
    assert_eq!(deliver(&Message::stream([1, 2])).object::<(i32, u8)>()?, (1, 2));
    Ok(())
}

#[test]
fn an_object_of_another_shape_says_why_without_control_characters() -> Result<()> {
    let error = Object::new(&300)?.deserialize::<u8>().unwrap_err();
    assert_eq!(error, Error::MessageFormat("invalid value: integer `300`, expected u8".into()));
    let error = Object::new("a\n\x1b")?.deserialize::<Shape>().unwrap_err();
    assert!(error.to_string().starts_with(r"unknown variant `a\n\u{1b}`"), "{error}");
    assert!(Object::new(&[1, 2, 3])?.deserialize::<(i32, i32)>().is_err());
    Ok(())
}

#[test]
fn a_java_serialized_object_passes_through_untouched() -> Result<()> {
    let content_type = "application/x-java-serialized-object";
    let received = Foreign::new(data(b"\xac\xedanything")).content_type(content_type).received();
    assert!(received.object::<String>().unwrap_err().to_string().contains("Java-serialized"));

    let mut forwarded = received.to_message()?;
    let wire = sent(&forwarded);
    assert_eq!(wire.body, data(b"\xac\xedanything"));
    assert_eq!(wire.properties.unwrap().content_type, Some(content_type.into()));

    *forwarded.body_mut() = Body::Object(Object::new("typed")?);
    assert_eq!(sent(&forwarded).properties.unwrap().content_type, None);
    Ok(())
}

#[test]
fn values_serialize_bare() {
    let time = Value::Other(Box::new(AmqpValue::Timestamp(9.into())));
    let map = Map::new().with("list", Value::from_iter([Some('a'), None])).with("time", time);
    assert_eq!(json!(map), json!({"list": ["a", null], "time": 9}));
}

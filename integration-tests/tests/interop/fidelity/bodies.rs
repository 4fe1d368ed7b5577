//! The five body types, and the message without a body.

use std::collections::BTreeMap;

use super::{cross, property_values, texts};
use crate::harness::prelude::*;

pub fn rows() -> Vec<Row> {
    vec![
        Row::crossing(no_body),
        Row::crossing(text),
        Row::crossing(bytes),
        Row::crossing(bytes_in_the_layout_of_data_output),
        Row::crossing(map),
        Row::crossing(stream),
        Row::crossing(stream_of_70_000_items),
        Row::crossing(typed_object),
        Row::crossing(serialized_object),
        Row::crossing(text_of_many_frames),
        Row::crossing(bytes_of_50_mb),
    ]
}

fn cross_bodies(w: &World, bodies: impl IntoIterator<Item = Body>) -> Outcome {
    cross(w, bodies.into_iter().map(Message::new))?;
    Ok(())
}

/// Maps and streams also hold chars and byte arrays.
fn body_values() -> Vec<Value> {
    let chars = ['\0', 'a', 'é', '世', '\u{ffff}'].map(Value::from);
    let arrays = [vec![], vec![0], (0..=255).collect()].map(Value::Bytes);
    property_values().into_iter().chain(chars).chain(arrays).collect()
}

fn named(values: Vec<Value>) -> BTreeMap<String, Value> {
    values.into_iter().enumerate().map(|(index, value)| (format!("clé {index}"), value)).collect()
}

fn no_body(w: &World) -> Outcome {
    cross_bodies(w, [Body::None])
}

fn text(w: &World) -> Outcome {
    cross_bodies(w, texts().into_iter().map(Body::Text).chain([Body::NullText]))
}

fn bytes(w: &World) -> Outcome {
    cross_bodies(w, [vec![], vec![0], (0..255).collect(), (0..=255).collect()].map(Body::Bytes))
}

fn bytes_in_the_layout_of_data_output(w: &World) -> Outcome {
    let fields: [(Value, &[u8]); 11] = [
        (true.into(), &[1]),
        (i8::MIN.into(), &[0x80]),
        ((-2i16).into(), &[0xff, 0xfe]),
        ('世'.into(), &[0x4e, 0x16]),
        (0x0102_0304.into(), &[1, 2, 3, 4]),
        (i64::MIN.into(), &[0x80, 0, 0, 0, 0, 0, 0, 0]),
        (1.5f32.into(), &[0x3f, 0xc0, 0, 0]),
        ((-0.0f64).into(), &[0x80, 0, 0, 0, 0, 0, 0, 0]),
        ("".into(), &[0, 0]),
        // Modified UTF-8 has two bytes for NUL, and encodes each surrogate by itself.
        ("\0é".into(), &[0, 4, 0xc0, 0x80, 0xc3, 0xa9]),
        ("🚢".into(), &[0, 6, 0xed, 0xa0, 0xbd, 0xed, 0xba, 0xa2]),
    ];
    let (values, layout): (Vec<_>, Vec<_>) = fields.into_iter().unzip();
    let queue = w.queue("q");
    w.open(Mode::Auto)?.send_all(&queue, [Message::new(Body::Primitives(values.clone()))])?;

    let receiver = w.open_receiver()?;
    let consumer = receiver.consume(&queue)?;
    let received = consumer.next()?;
    assert_eq!(received.message.body, Body::Bytes(layout.concat()));
    assert_eq!(consumer.read_primitives(&received, &values)?, values);
    Ok(())
}

fn map(w: &World) -> Outcome {
    cross_bodies(w, [BTreeMap::new(), named(body_values())].map(Body::Map))
}

fn stream(w: &World) -> Outcome {
    cross_bodies(w, [vec![], vec![Value::Null], body_values()].map(Body::Stream))
}

fn stream_of_70_000_items(w: &World) -> Outcome {
    cross_bodies(w, [Body::Stream((0..70_000).map(Value::Int).collect())])
}

fn typed_object(w: &World) -> Outcome {
    let (list, map) = (Value::List(property_values()), Value::Map(named(property_values())));
    let nested = Value::Map(named(vec![list.clone(), Value::List(vec![map.clone()])]));
    let empty = [Value::Null, Value::List(vec![]), Value::Map(BTreeMap::new())];
    cross_bodies(w, empty.into_iter().chain(["Grüße".into(), list, map, nested]).map(Body::Object))
}

fn serialized_object(w: &World) -> Outcome {
    let null = b"\xac\xed\0\x05p".as_slice();
    let string = b"\xac\xed\0\x05t\0\x03h\xc3\xa9";
    let int_array = b"\xac\xed\0\x05ur\0\x02[IM\xba`&v\xea\xb2\xa5\x02\0\0xp\0\0\0\x01\0\0\0\x07";
    cross_bodies(w, [null, string, int_array].map(|stream| Body::Serialized(stream.to_vec())))
}

fn text_of_many_frames(w: &World) -> Outcome {
    cross_bodies(w, [Body::Text("Grüße, 世界 🚢 ".repeat(150_000))])
}

fn bytes_of_50_mb(w: &World) -> Outcome {
    // The period is prime, so frames that change places change the body.
    let mut body = (0..251).collect::<Vec<u8>>().repeat(210_000);
    body.truncate(50 << 20);
    cross_bodies(w, [Body::Bytes(body)])
}

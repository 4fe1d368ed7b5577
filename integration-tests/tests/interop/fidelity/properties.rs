//! Application properties and the JMSX properties.

use std::collections::BTreeMap;

use super::{cross, property_values};
use crate::harness::prelude::*;

pub fn rows() -> Vec<Row> {
    vec![
        Row::crossing(every_type),
        Row::crossing(names),
        Row::crossing(a_thousand_at_once),
        Row::crossing(group_id_and_sequence),
        Row::crossing(maps_and_lists_reach_rust_and_leave_java_the_rest).only_with(Library::Rust),
    ]
}

fn numbered(values: impl IntoIterator<Item = Value>) -> Message {
    let properties = values.into_iter().enumerate().map(|(n, value)| (format!("p{n}"), value));
    Message { properties: properties.collect(), ..Message::text("a") }
}

fn every_type(w: &World) -> Outcome {
    cross(w, [numbered(property_values())])?;
    Ok(())
}

fn names(w: &World) -> Outcome {
    let names = ["a", "A", "_", "$x1", "größe", "世界", "android", &"n".repeat(300)];
    cross(
        w,
        [names.into_iter().fold(Message::default(), |message, name| message.with(name, name))],
    )?;
    Ok(())
}

fn a_thousand_at_once(w: &World) -> Outcome {
    cross(w, [numbered((0..1000).map(Value::Int))])?;
    Ok(())
}

fn group_id_and_sequence(w: &World) -> Outcome {
    let grouped = |(id, sequence): (&str, i32)| {
        Message::default().with("JMSXGroupID", id).with("JMSXGroupSeq", sequence)
    };
    cross(w, [("g", 1), ("Grüße 🚢", i32::MAX), ("g", -1), ("h", i32::MIN)].map(grouped))?;
    Ok(())
}

fn maps_and_lists_reach_rust_and_leave_java_the_rest(w: &World) -> Outcome {
    let queue = w.queue("q");
    let list = Value::List(vec![1.into(), "zwölf".into(), Value::Null]);
    let map = Value::Map(BTreeMap::from([("inner".into(), list.clone())]));
    let plain = Message::text("a").with("count", 3);
    let rich = plain.clone().with("list", list).with("map", map).with("none", Value::List(vec![]));
    w.open(Mode::Auto)?.send_all(&queue, [rich.clone()])?;

    let received = w.open_receiver()?.consume(&queue)?.next()?.message;
    assert_eq!(received, if w.column.receiver == Some(Library::Rust) { rich } else { plain });
    Ok(())
}

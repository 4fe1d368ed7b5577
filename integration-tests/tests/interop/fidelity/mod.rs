//! The fidelity table: what one library sends, another receives unchanged.

mod bodies;
mod foreign;
mod headers;
mod properties;

use anyhow::{Result, ensure};

use crate::harness::prelude::*;

pub fn rows() -> Vec<Row> {
    [bodies::rows(), headers::rows(), properties::rows(), foreign::rows()].concat()
}

/// Every type that a property can have, with its null, empty, extreme and non-ASCII values.
fn property_values() -> Vec<Value> {
    let mut values = vec![Value::Null, true.into(), false.into()];
    values.extend([i8::MIN, -1, 0, i8::MAX].map(Value::from));
    values.extend([i16::MIN, -1, 0, i16::MAX].map(Value::from));
    // AMQP has a short encoding for an int or a long that fits a byte.
    values.extend([i32::MIN, -129, -128, 0, 127, 128, i32::MAX].map(Value::from));
    values.extend([i64::MIN, -129, -128, 0, 127, 128, i64::MAX].map(Value::from));
    let tiny = (f32::from_bits(1), f64::from_bits(1));
    values
        .extend([f32::MIN, -0.0, 0.0, tiny.0, f32::MAX, f32::INFINITY, f32::NAN].map(Value::from));
    values
        .extend([f64::MIN, -0.0, 0.0, tiny.1, f64::MAX, -f64::INFINITY, f64::NAN].map(Value::from));
    values.extend(texts().into_iter().map(Value::String));
    values
}

fn texts() -> Vec<String> {
    let short =
        ["", " ", "plain", "Grüße, 世界 🚢", "nul\0 and\r\nlines", "\u{feff}\u{ffff}\u{10ffff}"];
    // AMQP changes the encoding at 256 bytes.
    let long = ["x".repeat(255), "x".repeat(256), "é".repeat(128)];
    short.map(String::from).into_iter().chain(long).collect()
}

/// Sends the messages through a queue, and checks that each arrives equal, with the headers that
/// its send assigned.
fn cross(w: &World, messages: impl IntoIterator<Item = Message>) -> Result<Vec<Received>> {
    cross_with(w, &w.queue("q"), messages.into_iter().map(|m| (m, SendOptions::DEFAULT)))
}

fn cross_with(
    w: &World,
    via: &Destination,
    sends: impl IntoIterator<Item = (Message, SendOptions)>,
) -> Result<Vec<Received>> {
    let (sender, receiver) = (w.open(Mode::Auto)?, w.open_receiver()?);
    let (consumer, producer) = (receiver.consume(via)?, sender.producer(Some(via))?);
    let cross_one = |(message, options): (Message, SendOptions)| {
        let headers = producer.send(&message, &options)?;
        let received = consumer.next()?;
        let arrived = &received.message;
        ensure!(*arrived == message, "sent {}\nreceived {}", brief(&message), brief(arrived));
        ensure!(received.headers == headers, "sent {headers:?}\nreceived {:?}", received.headers);
        ensure!(headers.destination == *via, "sent to {via:?}, not {:?}", headers.destination);
        ensure!(!received.redelivered && received.delivery_count == 1, "marked as redelivered");
        Ok(received)
    };
    sends.into_iter().map(cross_one).collect()
}

fn brief(message: &Message) -> String {
    format!("{message:?}").chars().take(3000).collect()
}

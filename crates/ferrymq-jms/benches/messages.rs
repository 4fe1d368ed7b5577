//! The time to encode and to receive one message: `cargo bench -p ferrymq-jms`.

use std::hint::black_box;
use std::time::Instant;

use anyhow::Result;
use bytes::Bytes;
use ferrymq_jms::{Arrival, Destination, Message, ReceivedMessage, SendHeaders};

const ROUNDS: usize = 201;
const CALLS_PER_ROUND: u32 = 5_000;

/// The median round, in nanoseconds per call. Short rounds keep other processes out of it.
fn measure(mut call: impl FnMut() -> Result<()>) -> Result<u128> {
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let start = Instant::now();
        (0..CALLS_PER_ROUND).try_for_each(|_| call())?;
        rounds.push((start.elapsed() / CALLS_PER_ROUND).as_nanos());
    }
    rounds.sort_unstable();
    Ok(rounds[ROUNDS / 2])
}

fn main() -> Result<()> {
    let queue = Destination::queue("orders");
    let id = "ID:0b5e7a52-6a0f-4d3c-9a55-3f1d2c8e7b41:1:1:1-123456";
    let headers = SendHeaders { message_id: Some(id.into()), ..SendHeaders::new(&queue) };
    let arrival = Arrival::new(&queue);

    let text = Message::text("x".repeat(100));
    let with_properties = text
        .clone()
        .with_property("region", "EU")?
        .with_property("urgency", 3)?
        .with_property("total", 21.5)?;
    let cases = [
        ("100 B text", text),
        ("100 B text, 3 properties", with_properties),
        ("1 KiB text", Message::text("x".repeat(1024))),
    ];

    println!("| Message | Encode | Receive and read the text |\n|---|---|---|");
    for (name, message) in cases {
        let mut out = Vec::new();
        let encode = measure(|| {
            out.clear();
            Ok(black_box(&message).encode(black_box(&headers), black_box(&mut out))?)
        })?;
        let payload = Bytes::from(out);
        let receive = measure(|| {
            let received = ReceivedMessage::decode(black_box(payload.clone()), &arrival)?;
            black_box(black_box(&received).text()?);
            Ok(())
        })?;
        println!("| {name} | {encode} ns | {receive} ns |");
    }
    Ok(())
}

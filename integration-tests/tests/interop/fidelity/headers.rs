//! The JMS headers.

use super::{cross, cross_with, texts};
use crate::harness::prelude::*;

pub fn rows() -> Vec<Row> {
    vec![
        Row::crossing(defaults),
        Row::crossing(destination),
        Row::crossing(delivery_mode_and_priority),
        Row::crossing(expiration),
        Row::crossing(delivery_time),
        Row::crossing(no_message_id_or_timestamp),
        Row::crossing(correlation_id),
        Row::crossing(reply_to),
        Row::crossing(jms_type),
        Row::crossing(redelivered),
    ]
}

fn headers_after(w: &World, options: SendOptions) -> anyhow::Result<Headers> {
    Ok(cross_with(w, &w.queue("q"), [(Message::text("a"), options)])?.remove(0).headers)
}

fn defaults(w: &World) -> Outcome {
    let before = now_ms();
    let both = cross(w, ["a", "b"].map(Message::text))?;
    let Headers { persistent, priority, expiration, timestamp, delivery_time, .. } =
        both[0].headers;
    assert_eq!((persistent, priority, expiration), (true, 4, 0));
    assert!((before..=now_ms()).contains(&timestamp));
    assert_eq!(delivery_time, timestamp);
    assert!(both[0].headers.message_id.as_ref().is_some_and(|id| id.starts_with("ID:")));
    assert_ne!(both[0].headers.message_id, both[1].headers.message_id);
    Ok(())
}

fn destination(w: &World) -> Outcome {
    for via in [w.topic("t"), w.queue("Grüße 世界"), w.topic("Grüße/🚢")] {
        cross_with(w, &via, [(Message::text("a"), SendOptions::DEFAULT)])?;
    }
    Ok(())
}

fn delivery_mode_and_priority(w: &World) -> Outcome {
    let cases = || (0..=9).flat_map(|priority| [(true, priority), (false, priority)]);
    let sends = cases().map(|(persistent, priority)| {
        (Message::text("a"), SendOptions { persistent, priority, ..SendOptions::DEFAULT })
    });
    let arrived = cross_with(w, &w.queue("q"), sends)?;
    assert!(arrived.iter().map(|m| (m.headers.persistent, m.headers.priority)).eq(cases()));
    Ok(())
}

fn expiration(w: &World) -> Outcome {
    // AMQP's ttl field ends at 2^32 - 1.
    for time_to_live_ms in [600_000, (1 << 32) - 1, 1 << 32, 1 << 50] {
        let headers = headers_after(w, SendOptions { time_to_live_ms, ..SendOptions::DEFAULT })?;
        assert_eq!(headers.expiration, headers.timestamp + time_to_live_ms);
    }
    Ok(())
}

fn delivery_time(w: &World) -> Outcome {
    let headers = headers_after(w, SendOptions { delay_ms: 50, ..SendOptions::DEFAULT })?;
    assert_eq!(headers.delivery_time, headers.timestamp + 50);
    Ok(())
}

fn no_message_id_or_timestamp(w: &World) -> Outcome {
    let queue = w.queue("q");
    let options = SendOptions { message_id: false, timestamp: false, ..SendOptions::DEFAULT };
    let sent = w.open(Mode::Auto)?.send_one(&queue, &Message::text("a"), &options)?;
    let received = w.open_receiver()?.consume(&queue)?.next()?.headers;
    for headers in [sent, received] {
        assert_eq!((headers.message_id, headers.timestamp), (None, 0));
    }
    Ok(())
}

fn correlation_id(w: &World) -> Outcome {
    let message_ids = [
        "ID:plain",
        "ID:AMQP_UUID:123e4567-e89b-12d3-a456-426614174000",
        "ID:AMQP_ULONG:18446744073709551615",
        "ID:AMQP_STRING:ID:AMQP_ULONG:7",
    ];
    let ids = texts().into_iter().map(Value::String).chain(message_ids.map(Value::from));
    let ids = ids.chain([Value::Null, Value::Bytes(vec![]), Value::Bytes((0..=255).collect())]);
    cross(w, ids.map(|correlation_id| Message { correlation_id, ..Message::default() }))?;
    Ok(())
}

fn reply_to(w: &World) -> Outcome {
    let (sender, receiver, queue) = (w.open(Mode::Auto)?, w.open_receiver()?, w.queue("q"));
    let consumer = receiver.consume(&queue)?;
    let named = [w.queue("r"), w.topic("r"), w.queue("Grüße 世界 🚢")];
    for replies in named.into_iter().chain([sender.temporary_queue()?, sender.temporary_topic()?]) {
        sender.send_all(&queue, [Message::default().replying_to(&replies)])?;
        assert_eq!(consumer.next()?.message.reply_to, Some(replies));
    }
    Ok(())
}

fn jms_type(w: &World) -> Outcome {
    let types = texts().into_iter().map(Some).chain([None]);
    cross(w, types.map(|jms_type| Message { jms_type, ..Message::default() }))?;
    Ok(())
}

/// The broker rewrites the header to count an attempt, and must leave the rest alone.
fn redelivered(w: &World) -> Outcome {
    let (queue, sender) = (w.queue("q"), w.open(Mode::Transacted)?);
    let message = Message::text("a").with("n", 1).replying_to(&w.topic("r"));
    let options = SendOptions { priority: 7, time_to_live_ms: 600_000, ..SendOptions::DEFAULT };
    let headers = sender.send_one(&queue, &message, &options)?;
    sender.commit()?;
    sender.consume(&queue)?.expect(["a"])?;
    sender.disconnect()?;

    let received = w.open_receiver()?.consume(&queue)?.expect_attempt(2, ["a"])?.remove(0);
    assert_eq!((received.message, received.headers), (message, headers));
    Ok(())
}

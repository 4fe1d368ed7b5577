//! Priority, expiry, delivery delay and message groups.

use std::thread;

use crate::harness::prelude::*;

pub fn rows() -> Vec<Row> {
    vec![
        Row::new(ten_priorities_order_a_queue),
        Row::new(ten_priorities_order_a_subscription),
        Row::new(the_broker_withholds_an_expired_message),
        Row::new(a_message_expires_while_prefetched),
        Row::new(a_message_expires_to_its_destination_without_a_consumer),
        Row::new(a_delayed_message_waits_and_lets_others_pass),
        Row::new(a_delay_works_on_a_topic_and_from_an_anonymous_producer),
        Row::new(a_group_stays_with_one_consumer),
        Row::new(a_group_moves_on_when_its_consumer_closes),
        Row::new(a_message_expires_in_an_idle_subscription),
        Row::new(a_message_that_expires_during_its_delay_is_never_delivered),
        Row::new(a_delayed_send_also_waits_for_its_commit),
    ]
}

fn ten_priorities_order_a_queue(w: &World) -> Outcome {
    ten_priorities_order(w, &Source::of(&w.queue("q")))
}

fn ten_priorities_order_a_subscription(w: &World) -> Outcome {
    ten_priorities_order(w, &Source::of(&w.topic("t")).durable("s"))
}

fn ten_priorities_order(w: &World, source: &Source) -> Outcome {
    let app = w.open_as("id")?;
    app.consumer(source)?.close()?;
    let producer = app.producer(Some(&source.destination))?;
    for round in ["a", "b"] {
        for priority in [3, 9, 0, 4, 7, 1, 8, 5, 2, 6] {
            let options = SendOptions { priority, ..SendOptions::DEFAULT };
            producer.send(&Message::text(format!("{priority}{round}")), &options)?;
        }
    }
    let expected =
        (0..=9).rev().flat_map(|priority| [format!("{priority}a"), format!("{priority}b")]);
    app.consumer(source)?.expect_only(expected)?;
    Ok(())
}

fn living(time_to_live_ms: u64) -> SendOptions {
    SendOptions { time_to_live_ms, ..SendOptions::DEFAULT }
}

fn wait_until_expired(headers: &Headers) {
    thread::sleep(Duration::from_millis((headers.expiration + 20).saturating_sub(now_ms())));
}

fn the_broker_withholds_an_expired_message(w: &World) -> Outcome {
    let (queue, app) = (w.queue("q"), w.open_unchecked()?);
    let stale = app.send_one(&queue, &Message::text("stale"), &living(100))?;
    app.send_one(&queue, &Message::text("fresh"), &living(600_000))?;
    wait_until_expired(&stale);
    app.consume(&queue)?.expect_only(["fresh"])?;
    Ok(())
}

fn a_message_expires_while_prefetched(w: &World) -> Outcome {
    let (queue, app) = (w.queue("q"), w.open(Mode::Auto)?);
    let consumer = app.consume(&queue)?;
    let stale = app.send_one(&queue, &Message::text("stale"), &living(300))?;
    app.send(&queue, ["fresh"])?;
    wait_until_expired(&stale);
    consumer.expect_only(["fresh"])?;
    Ok(())
}

fn a_message_expires_to_its_destination_without_a_consumer(w: &World) -> Outcome {
    let (queue, app) = (w.queue("expiring"), w.open(Mode::Auto)?);
    let expired = w.consume_mine(&app, "expired")?;
    let sent = app.send_one(&queue, &w.mine("a"), &living(300))?;
    expired.expect_only(["a"])?;
    assert!(now_ms() >= sent.expiration);
    assert!(app.browse(&queue, None)?.is_empty());
    Ok(())
}

fn a_delayed_message_waits_and_lets_others_pass(w: &World) -> Outcome {
    let (queue, app) = (w.queue("q"), w.open(Mode::Auto)?);
    let consumer = app.consume(&queue)?;
    let delayed = |delay_ms| SendOptions { delay_ms, ..SendOptions::DEFAULT };
    let sends = [("never", 600_000), ("now", 0), ("soon", 500)];
    let sends = sends.map(|(text, delay)| (Message::text(text), delayed(delay)));
    let sent = app.producer(Some(&queue))?.send_pipelined(&sends)?;
    consumer.expect(["now", "soon"])?;
    assert!(now_ms() >= sent[2].delivery_time);
    Ok(consumer.expect_nothing()?)
}

fn a_delay_works_on_a_topic_and_from_an_anonymous_producer(w: &World) -> Outcome {
    let (topic, app) = (w.topic("t"), w.open(Mode::Auto)?);
    let subscribers = [app.consume(&topic)?, app.consume(&topic)?];
    let options = SendOptions { delay_ms: 500, ..SendOptions::to(&topic) };
    let sent = app.producer(None)?.send(&Message::text("a"), &options)?;
    for subscriber in subscribers {
        subscriber.expect(["a"])?;
        assert!(now_ms() >= sent.delivery_time);
    }
    Ok(())
}

/// A message whose group is the first letter of its text.
fn grouped(text: &str) -> Message {
    Message::text(text).with("JMSXGroupID", &text[..1])
}

fn a_group_stays_with_one_consumer(w: &World) -> Outcome {
    let (queue, app) = (w.queue("q"), w.open(Mode::Auto)?);
    let consumers = [app.consume(&queue)?, app.consume(&queue)?];
    // With three groups and two consumers, plain turns would split every group.
    let texts = ["a1", "b1", "c1", "a2", "b2", "c2", "a3", "b3", "c3"];
    app.send_all(&queue, texts.map(grouped))?;

    let shares = [consumers[0].rest()?, consumers[1].rest()?];
    for group in ["a", "b", "c"] {
        let whole = || texts.iter().filter(|text| text.starts_with(group));
        let is_owner =
            |share: &&Vec<String>| share.iter().filter(|t| t.starts_with(group)).eq(whole());
        assert_eq!(shares.iter().filter(is_owner).count(), 1, "{shares:?}");
    }
    assert!(shares.iter().all(|share| !share.is_empty()), "{shares:?}");
    Ok(())
}

fn a_group_moves_on_when_its_consumer_closes(w: &World) -> Outcome {
    let (queue, owner, heir) = (w.queue("q"), w.open(Mode::Auto)?, w.open(Mode::Auto)?);
    let first = owner.consume(&queue)?;
    heir.send_all(&queue, [grouped("a1")])?;
    first.expect(["a1"])?;
    let second = heir.consume(&queue)?;
    heir.send_all(&queue, ["a2", "a3"].map(grouped))?;
    second.expect_nothing()?;
    owner.disconnect()?;
    second.expect_only(["a2", "a3"])?;
    Ok(())
}

fn a_message_expires_in_an_idle_subscription(w: &World) -> Outcome {
    let (topic, app) = (w.topic("t"), w.open_unchecked()?);
    let source = Source::of(&topic).shared_durable(&w.name("s"));
    app.consumer(&source)?.close()?;
    let stale = app.send_one(&topic, &Message::text("stale"), &living(100))?;
    app.send(&topic, ["fresh"])?;
    wait_until_expired(&stale);
    app.consumer(&source)?.expect_only(["fresh"])?;
    Ok(())
}

fn a_message_that_expires_during_its_delay_is_never_delivered(w: &World) -> Outcome {
    let (queue, app) = (w.queue("q"), w.open_unchecked()?);
    let consumer = app.consume(&queue)?;
    app.send_one(&queue, &Message::text("stale"), &SendOptions { delay_ms: 300, ..living(100) })?;
    app.send_one(&queue, &Message::text("fresh"), &SendOptions { delay_ms: 400, ..living(0) })?;
    consumer.expect_only(["fresh"])?;
    Ok(())
}

fn a_delayed_send_also_waits_for_its_commit(w: &World) -> Outcome {
    let (queue, app) = (w.queue("q"), w.open(Mode::Transacted)?);
    let consumer = w.open(Mode::Auto)?.consume(&queue)?;
    for (text, delay_ms) in [("due", 1), ("never", 600_000)] {
        app.send_one(
            &queue,
            &Message::text(text),
            &SendOptions { delay_ms, ..SendOptions::DEFAULT },
        )?;
    }
    consumer.expect_nothing()?;
    app.commit()?;
    consumer.expect_only(["due"])?;
    Ok(())
}

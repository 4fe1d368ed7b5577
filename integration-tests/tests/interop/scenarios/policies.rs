//! Policies by name pattern. The label of a destination picks its policy from the files in
//! `config/`. Those for expiry and failure are tested with these features.

use std::{sync::mpsc, thread};

use anyhow::ensure;

use crate::harness::prelude::*;

pub fn rows() -> Vec<Row> {
    vec![
        Row::new(without_auto_creation_an_unknown_name_fails_only_its_call),
        Row::new(without_auto_creation_an_anonymous_send_fails_only_itself)
            .artemis_departs("Artemis gives a general error, not InvalidDestinationException"),
        Row::new(a_full_queue_refuses_sends_until_there_is_room),
        Row::new(a_full_queue_holds_producers_back_and_drops_nothing).only_on(FERRYMQ),
        Row::new(a_full_queue_may_drop_its_oldest).only_on(FERRYMQ),
        Row::new(a_default_ttl_applies_where_the_sender_set_none),
        Row::new(an_exclusive_consumer_gets_everything_until_it_goes),
        Row::new(a_last_value_queue_keeps_the_newest_for_each_key),
        Row::new(a_duplicate_id_is_confirmed_but_delivered_once),
        Row::new(a_rolled_back_send_does_not_use_up_its_duplicate_id),
    ]
}

fn without_auto_creation_an_unknown_name_fails_only_its_call(w: &World) -> Outcome {
    let app = w.open(Mode::Auto)?;
    for unknown in [w.queue("refused"), w.topic("refused")] {
        assert_eq!(refusal(app.send(&unknown, ["a"]))?, ErrorKind::InvalidDestination);
        assert_eq!(refusal(app.consume(&unknown))?, ErrorKind::InvalidDestination);
    }
    Ok(app.expect_alive()?)
}

fn without_auto_creation_an_anonymous_send_fails_only_itself(w: &World) -> Outcome {
    let (queue, app) = (w.queue("q"), w.open(Mode::Auto)?);
    let producer = app.producer(None)?;
    let send = |to| producer.send(&Message::text("a"), &SendOptions::to(to));
    let unknown = w.queue("refused");
    assert_eq!(refusal(send(&unknown))?, ErrorKind::InvalidDestination);
    send(&queue)?;
    app.consume(&queue)?.expect_only(["a"])?;
    Ok(())
}

fn a_full_queue_refuses_sends_until_there_is_room(w: &World) -> Outcome {
    let (queue, app) = (w.queue("rejecting"), w.open(Mode::Auto)?);
    let producer = app.producer(Some(&queue))?;
    let send = |text| producer.send(&Message::text(text), &SendOptions::DEFAULT);
    for text in ["a", "b", "c"] {
        send(text)?;
    }
    assert_eq!(refusal(send("too many"))?, ErrorKind::ResourceAllocation);
    let consumer = app.consume(&queue)?;
    consumer.expect_only(["a", "b", "c"])?;
    eventually(|| Ok(send("d")?))?;
    consumer.expect_only(["d"])?;
    Ok(())
}

fn a_full_queue_holds_producers_back_and_drops_nothing(w: &World) -> Outcome {
    let (queue, app) = (w.queue("blocking"), w.open(Mode::Auto)?);
    // More than any credit that the broker may have granted before the queue was full.
    let texts = numbers(0..3000);
    let (finished, outcome) = mpsc::channel();
    thread::scope(|scope| {
        scope.spawn(|| finished.send(w.open(Mode::Auto).and_then(|app| app.send(&queue, &texts))));
        eventually(|| {
            ensure!(app.browse(&queue, None)?.len() >= 3, "the queue is not full");
            Ok(())
        })?;
        assert!(outcome.recv_timeout(Duration::from_secs(2)).is_err(), "nothing held it back");
        assert!(app.browse(&queue, None)?.len() < texts.len());
        app.consume(&queue)?.expect_only(&texts)?;
        Ok(outcome.recv()??)
    })
}

fn a_full_queue_may_drop_its_oldest(w: &World) -> Outcome {
    let (queue, app) = (w.queue("dropping"), w.open(Mode::Auto)?);
    app.send(&queue, numbers(0..10))?;
    app.consume(&queue)?.expect_only(numbers(7..10))?;
    Ok(())
}

fn a_default_ttl_applies_where_the_sender_set_none(w: &World) -> Outcome {
    let (queue, app) = (w.queue("shortlived"), w.open_unchecked()?);
    app.send(&queue, ["default"])?;
    let options = SendOptions { time_to_live_ms: 600_000, ..SendOptions::DEFAULT };
    app.send_one(&queue, &Message::text("own"), &options)?;
    eventually(|| {
        let waiting = app.browse_texts(&queue, None)?;
        ensure!(waiting == ["own"], "{waiting:?} are waiting");
        Ok(())
    })?;
    app.consume(&queue)?.expect_only(["own"])?;
    Ok(())
}

fn an_exclusive_consumer_gets_everything_until_it_goes(w: &World) -> Outcome {
    let (queue, active, standby) = (w.queue("exclusive"), w.open(Mode::Auto)?, w.open(Mode::Auto)?);
    let first = active.consume(&queue)?;
    standby.send(&queue, ["0"])?;
    first.expect(["0"])?;
    let second = standby.consume(&queue)?;
    standby.send(&queue, numbers(1..10))?;
    second.expect_nothing()?;
    first.expect(numbers(1..5))?;
    active.disconnect()?;
    second.expect_only(numbers(5..10))?;
    Ok(())
}

fn a_last_value_queue_keeps_the_newest_for_each_key(w: &World) -> Outcome {
    let (queue, app) = (w.queue("lastvalue"), w.open(Mode::Auto)?);
    let keyed = ["a1", "b1", "a2", "a3"].map(|text| Message::text(text).with("key", &text[..1]));
    app.send_all(&queue, keyed)?;
    app.send(&queue, ["x1", "x2"])?;
    let mut kept = app.consume(&queue)?.rest()?;
    kept.sort();
    assert_eq!(kept, ["a3", "b1", "x1", "x2"]);
    Ok(())
}

/// A message whose duplicate id is the first letter of its text.
pub fn identified(text: &str) -> Message {
    Message::text(text).with("_AMQ_DUPL_ID", &text[..1])
}

fn a_duplicate_id_is_confirmed_but_delivered_once(w: &World) -> Outcome {
    let (queue, app) = (w.queue("deduplicating"), w.open(Mode::Auto)?);
    let consumer = app.consume(&queue)?;
    app.send_all(&queue, ["a1", "a2", "b1"].map(identified))?;
    consumer.expect(["a1", "b1"])?;
    app.send_all(&queue, ["b2", "c1"].map(identified))?;
    consumer.expect_only(["c1"])?;
    Ok(())
}

fn a_rolled_back_send_does_not_use_up_its_duplicate_id(w: &World) -> Outcome {
    let (queue, app) = (w.queue("deduplicating"), w.open(Mode::Transacted)?);
    app.send_all(&queue, [identified("a1")])?;
    app.rollback()?;
    app.send_all(&queue, [identified("a2")])?;
    app.commit()?;
    app.consume(&queue)?.expect_only(["a2"])?;
    Ok(())
}

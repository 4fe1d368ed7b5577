//! What survives when the broker is killed with SIGKILL and started again.

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

use anyhow::{Result, ensure};

use super::policies::identified;
use crate::harness::prelude::*;

pub fn rows() -> Vec<Row> {
    vec![
        Row::new(messages_subscriptions_delays_and_duplicate_ids_are_kept).on_own_broker(),
        Row::new(a_kill_during_pipelined_sends_loses_no_confirmed_message).on_own_broker(),
        Row::new(a_kill_during_commits_leaves_each_whole_or_absent)
            .only_on(FERRYMQ)
            .on_own_broker(),
        Row::new(attempts_and_dead_letters_are_kept).only_on(FERRYMQ).on_own_broker(),
    ]
}

/// One row for four features, because Artemis takes seconds to restart.
fn messages_subscriptions_delays_and_duplicate_ids_are_kept(w: &World) -> Outcome {
    let (queue, delayed, unique) = (w.queue("q"), w.queue("delayed"), w.queue("deduplicating"));
    let topic = w.topic("t");
    let durable = Source::of(&topic).durable("d").selecting("wanted");
    let shared = Source::of(&topic).shared_durable("s");
    let publish = |app: &App, text| {
        app.send_all(&topic, [Message::text(text).with("wanted", true), Message::text("other")])
    };

    let before = w.open_as("id")?;
    for source in [&durable, &shared, &Source::of(&topic).durable("gone")] {
        before.consumer(source)?.close()?;
    }
    publish(&before, "before")?;
    before.unsubscribe("gone")?;
    before.send(&queue, ["taken", "waiting"])?;
    let taker = w.open(Mode::Transacted)?;
    taker.consume(&queue)?.expect(["taken"])?;
    taker.commit()?;
    taker.disconnect()?;
    before.send_all(&unique, [identified("a1")])?;
    let after = |delay_ms| SendOptions { delay_ms, ..SendOptions::DEFAULT };
    before.send_one(&delayed, &Message::text("never"), &after(600_000))?;
    let due = before.send_one(&delayed, &Message::text("soon"), &after(2000))?.delivery_time;

    w.server().restart()?;
    let app = w.open_as("id")?;
    let scheduled = app.consume(&delayed)?;
    scheduled.expect(["soon"])?;
    assert!(now_ms() >= due);
    scheduled.expect_nothing()?;
    app.consume(&queue)?.expect_only(["waiting"])?;
    app.send_all(&unique, ["a2", "b1"].map(identified))?;
    app.consume(&unique)?.expect_only(["a1", "b1"])?;
    publish(&app, "after")?;
    app.consumer(&durable)?.expect_only(["before", "after"])?;
    app.consumer(&shared)?.expect_only(["before", "other", "after", "other"])?;
    assert_eq!(refusal(app.unsubscribe("gone"))?, ErrorKind::InvalidDestination);
    Ok(())
}

/// Runs `work` until the broker is killed under it, which is once it has counted `enough`
/// confirmations. Starts the broker again, and returns the count.
fn kill_during(
    w: &World,
    enough: usize,
    work: impl FnOnce(&AtomicUsize) -> JmsResult<()> + Send,
) -> Result<usize> {
    let confirmed = AtomicUsize::new(0);
    let (reached, ended) = thread::scope(|scope| {
        let worker = scope.spawn(|| work(&confirmed));
        let reached = eventually(|| {
            ensure!(confirmed.load(Ordering::SeqCst) >= enough, "too few were confirmed");
            Ok(())
        });
        (w.server().kill().and(reached), worker.join().expect("the worker panicked"))
    });
    ensure!(reached.is_ok(), "{reached:?}: {ended:?}");
    refusal(ended)?;
    w.server().restart()?;
    Ok(confirmed.into_inner())
}

/// Far more than is sent before the kill.
const ENDLESS: usize = 1_000_000;

fn a_kill_during_pipelined_sends_loses_no_confirmed_message(w: &World) -> Outcome {
    const WINDOW: usize = 200;
    let queue = w.queue("q");
    let text = |n: usize| format!("{n:<1024}");
    let confirmed = kill_during(w, 1000, |confirmed| {
        let app = w.open(Mode::Auto)?;
        let producer = app.producer(Some(&queue))?;
        for n in 0..ENDLESS {
            producer.start_send(&Message::text(text(n)), &SendOptions::DEFAULT)?;
            if n >= WINDOW {
                producer.next_completion()?;
                confirmed.fetch_add(1, Ordering::SeqCst);
            }
        }
        Ok(())
    })?;

    let app = w.open(Mode::Auto)?;
    let consumer = app.consume(&queue)?;
    consumer.expect((0..confirmed).map(text))?;
    let unconfirmed = consumer.rest()?;
    assert!(unconfirmed.iter().zip(confirmed..).all(|(found, n)| *found == text(n)));
    Ok(())
}

fn a_kill_during_commits_leaves_each_whole_or_absent(w: &World) -> Outcome {
    const INPUT: usize = 3000;
    let (input, outputs) = (w.queue("in"), [w.queue("left"), w.queue("right")]);
    w.open(Mode::Auto)?.send(&input, numbers(0..INPUT))?;
    let committed = kill_during(w, 30, |committed| {
        let app = w.open(Mode::Transacted)?;
        let (consumer, producer) = (app.consume(&input)?, app.producer(None)?);
        while let Some(received) = consumer.receive(PATIENCE)? {
            for output in &outputs {
                producer.send(&received.message, &SendOptions::to(output))?;
            }
            app.commit()?;
            committed.fetch_add(1, Ordering::SeqCst);
        }
        Ok(())
    })?;

    let app = w.open(Mode::Auto)?;
    let moved = app.browse_texts(&outputs[0], None)?;
    assert!((committed..=committed + 1).contains(&moved.len()), "{} of {committed}", moved.len());
    assert_eq!(moved, numbers(0..moved.len()));
    assert_eq!(app.browse_texts(&outputs[1], None)?, moved);
    assert_eq!(app.browse_texts(&input, None)?, numbers(moved.len()..INPUT));
    Ok(())
}

fn attempts_and_dead_letters_are_kept(w: &World) -> Outcome {
    let (queue, before) = (w.queue("q"), w.open(Mode::Client)?);
    before.send(&queue, ["rejected", "failed"])?;
    let consumer = before.consume(&queue)?;
    consumer.reject(&consumer.expect(["rejected"])?[0])?;
    consumer.expect(["failed"])?;
    before.disconnect()?;
    // Nothing confirms an acknowledgement, but the one log syncs it with any later send.
    w.open(Mode::Auto)?.send(&queue, ["later"])?;

    w.server().restart()?;
    let app = w.open(Mode::Auto)?;
    app.consume(&queue)?.expect_attempt(2, ["failed"])?;
    w.dead_letters(&app, &queue)?.expect_only(["rejected"])?;
    Ok(())
}

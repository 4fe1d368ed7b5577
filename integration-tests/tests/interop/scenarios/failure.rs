//! Messages that cannot be processed: dead letters and back-off.

use crate::harness::prelude::*;

const REASON: &str = "JMS_FERRYMQ_DeadLetterReason";
const ORIGIN: &str = "JMS_FERRYMQ_OriginalDestination";
const SUBSCRIPTION: &str = "JMS_FERRYMQ_OriginalSubscription";

pub fn rows() -> Vec<Row> {
    vec![
        Row::new(ten_attempts_lead_to_the_dead_letter_queue),
        Row::new(a_rejection_leads_there_at_once_whatever_the_delivery_mode),
        Row::new(a_dead_letter_names_its_reason_and_origin).only_on(FERRYMQ),
        Row::new(a_dead_letter_is_not_dropped_when_it_fails_again).only_on(FERRYMQ),
        Row::new(a_policy_sets_the_attempts_and_the_destination),
        Row::new(a_policy_sets_a_growing_back_off),
        Row::new(a_consumer_that_keeps_crashing_dead_letters_only_the_cause).only_on(FERRYMQ),
    ]
}

/// Receives `text` and rolls back, this many times.
fn fail(
    app: &App,
    consumer: &(dyn Consumer + 'static),
    text: &str,
    attempts: u32,
) -> anyhow::Result<()> {
    (1..=attempts).try_for_each(|attempt| {
        consumer.expect_attempt(attempt, [text])?;
        Ok(app.rollback()?)
    })
}

fn ten_attempts_lead_to_the_dead_letter_queue(w: &World) -> Outcome {
    let (queue, app, observer) = (w.queue("q"), w.open(Mode::Transacted)?, w.open(Mode::Auto)?);
    observer.send_all(&queue, [Message::text("poison").with("n", 7), Message::text("good")])?;
    let consumer = app.consume(&queue)?;
    fail(&app, &*consumer, "poison", 10)?;
    consumer.expect_attempt(1, ["good"])?;
    let dead = w.dead_letters(&observer, &queue)?.expect_only(["poison"])?;
    assert_eq!(dead[0].message.properties["n"], 7.into());
    Ok(())
}

fn a_rejection_leads_there_at_once_whatever_the_delivery_mode(w: &World) -> Outcome {
    let (queue, app) = (w.queue("q"), w.open(Mode::Individual)?);
    let consumer = app.consume(&queue)?;
    for (text, persistent) in [("persistent", true), ("transient", false)] {
        let options = SendOptions { persistent, ..SendOptions::DEFAULT };
        app.send_one(&queue, &Message::text(text), &options)?;
        consumer.reject(&consumer.expect([text])?[0])?;
        consumer.expect_nothing()?;
    }
    w.dead_letters(&app, &queue)?.expect_only(["persistent", "transient"])?;
    Ok(())
}

fn a_dead_letter_names_its_reason_and_origin(w: &World) -> Outcome {
    let (queue, topic, name) = (w.queue("q"), w.topic("t"), w.name("s"));
    let app = w.open(Mode::Individual)?;
    for (source, scheme) in
        [(Source::of(&queue), "queue"), (Source::of(&topic).shared_durable(&name), "topic")]
    {
        let (origin, consumer) = (&source.destination, app.consumer(&source)?);
        app.send(origin, ["a"])?;
        consumer.reject(&consumer.next()?)?;

        let found = w.dead_letters(&app, origin)?.next()?.message.properties;
        let mentions =
            |property, part: &str| matches!(&found[property], Value::String(s) if s.contains(part));
        assert_eq!(found[ORIGIN], Value::String(format!("{scheme}://{}", origin.name())));
        assert!(mentions(REASON, "reject"), "{found:?}");
        assert!(scheme == "queue" || mentions(SUBSCRIPTION, &name), "{found:?}");
    }
    Ok(())
}

fn a_dead_letter_is_not_dropped_when_it_fails_again(w: &World) -> Outcome {
    let (queue, app) = (w.queue("q"), w.open(Mode::Individual)?);
    app.send(&queue, ["a"])?;
    for consumer in [app.consume(&queue)?, w.dead_letters(&app, &queue)?] {
        consumer.reject(&consumer.expect(["a"])?[0])?;
    }
    app.disconnect()?;

    let observer = w.open(Mode::Auto)?;
    let places = ["DLQ.q", "DLQ.DLQ.q"].map(|label| w.queue(label));
    Ok(eventually(|| {
        let kept =
            [observer.browse_texts(&places[0], None)?, observer.browse_texts(&places[1], None)?];
        anyhow::ensure!(kept.concat() == ["a"], "kept {kept:?}");
        Ok(())
    })?)
}

fn a_policy_sets_the_attempts_and_the_destination(w: &World) -> Outcome {
    let (queue, app) = (w.queue("impatient"), w.open(Mode::Transacted)?);
    let observer = w.open(Mode::Auto)?;
    let parked = w.consume_mine(&observer, "parked")?;
    observer.send_all(&queue, [w.mine("a")])?;
    let consumer = app.consume(&queue)?;
    fail(&app, &*consumer, "a", 2)?;
    parked.expect_only(["a"])?;
    Ok(consumer.expect_nothing()?)
}

fn a_policy_sets_a_growing_back_off(w: &World) -> Outcome {
    let (queue, app) = (w.queue("backoff"), w.open(Mode::Transacted)?);
    w.open(Mode::Auto)?.send(&queue, ["a"])?;
    let consumer = app.consume(&queue)?;
    consumer.expect(["a"])?;
    for (attempt, delay_ms) in [(2, 400), (3, 800)] {
        let start = now_ms();
        app.rollback()?;
        consumer.expect_attempt(attempt, ["a"])?;
        assert!(
            now_ms() - start >= delay_ms,
            "attempt {attempt} came after {} ms",
            now_ms() - start
        );
    }
    Ok(())
}

fn a_consumer_that_keeps_crashing_dead_letters_only_the_cause(w: &World) -> Outcome {
    let (queue, observer) = (w.queue("q"), w.open(Mode::Auto)?);
    observer.send(&queue, ["poison", "a", "b"])?;
    // The first crash is held against no message, since all three were in flight.
    for _ in 0..1 + 10 {
        let (app, proxy) = w.open_proxied(Mode::Client)?;
        let consumer = app.consume(&queue)?;
        consumer.expect(["poison"])?;
        drop(proxy);
    }
    w.dead_letters(&observer, &queue)?.expect_only(["poison"])?;
    observer.consume(&queue)?.expect_only(["a", "b"])?;
    Ok(())
}

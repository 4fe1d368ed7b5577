//! The modes of acknowledgement, recovery, and the counting of attempts.

use crate::harness::prelude::*;

pub fn rows() -> Vec<Row> {
    vec![
        Row::new(auto_covers_what_was_received),
        Row::new(dups_ok_is_complete_after_a_clean_close),
        Row::new(dups_ok_is_batched).only_with(Library::Rust),
        Row::new(client_covers_the_whole_session),
        Row::new(client_works_after_the_consumer_is_closed),
        Row::new(individual_covers_one_message),
        Row::new(recover_replays_what_is_not_acknowledged),
        Row::new(each_closed_session_counts_an_attempt),
        Row::new(prefetched_messages_are_not_counted_after_a_clean_close),
        Row::new(a_lost_connection_hands_over_to_the_next_consumer),
        Row::new(a_lost_connection_marks_its_messages_as_redelivered)
            .artemis_departs("Artemis at times leaves them unmarked"),
    ]
}

fn auto_covers_what_was_received(w: &World) -> Outcome {
    covers_what_was_received(w, Mode::Auto)
}

fn dups_ok_is_complete_after_a_clean_close(w: &World) -> Outcome {
    covers_what_was_received(w, Mode::DupsOk)
}

fn covers_what_was_received(w: &World, mode: Mode) -> Outcome {
    let (queue, app) = (w.queue("q"), w.open(mode)?);
    app.send(&queue, numbers(0..10))?;
    let consumer = app.consume(&queue)?;
    consumer.expect_attempt(1, numbers(0..7))?;
    app.disconnect()?;
    w.open(Mode::Auto)?.consume(&queue)?.expect_only(numbers(7..10))?;
    Ok(())
}

fn dups_ok_is_batched(w: &World) -> Outcome {
    let (queue, (app, proxy)) = (w.queue("q"), w.open_proxied(Mode::DupsOk)?);
    w.open(Mode::Auto)?.send(&queue, numbers(0..500))?;
    app.consume(&queue)?.expect(numbers(0..500))?;
    app.disconnect()?;
    let dispositions = proxy.count(proxy::DISPOSITION);
    assert!((1..100).contains(&dispositions), "{dispositions} frames for 500 messages");
    Ok(w.open(Mode::Auto)?.consume(&queue)?.expect_nothing()?)
}

fn client_covers_the_whole_session(w: &World) -> Outcome {
    let (one, other, app) = (w.queue("one"), w.queue("other"), w.open(Mode::Client)?);
    app.send(&one, ["a", "b", "c"])?;
    app.send(&other, ["x"])?;
    let (first, second) = (app.consume(&one)?, app.consume(&other)?);
    let received = first.expect(["a", "b"])?;
    second.expect(["x"])?;
    first.acknowledge(&received[0])?;
    first.expect(["c"])?;
    app.disconnect()?;

    let next = w.open(Mode::Auto)?;
    next.consume(&one)?.expect_only(["c"])?;
    Ok(next.consume(&other)?.expect_nothing()?)
}

fn client_works_after_the_consumer_is_closed(w: &World) -> Outcome {
    let (queue, app) = (w.queue("q"), w.open(Mode::Client)?);
    app.send(&queue, ["a", "b"])?;
    let consumer = app.consume(&queue)?;
    let received = consumer.expect(["a"])?;
    consumer.close()?;
    consumer.acknowledge(&received[0])?;
    app.disconnect()?;
    w.open(Mode::Auto)?.consume(&queue)?.expect_only(["b"])?;
    Ok(())
}

fn individual_covers_one_message(w: &World) -> Outcome {
    let (queue, app) = (w.queue("q"), w.open(Mode::Individual)?);
    app.send(&queue, ["a", "b", "c"])?;
    let consumer = app.consume(&queue)?;
    consumer.acknowledge(&consumer.expect(["a", "b", "c"])?[1])?;
    app.disconnect()?;
    w.open(Mode::Auto)?.consume(&queue)?.expect_only(["a", "c"])?;
    Ok(())
}

fn recover_replays_what_is_not_acknowledged(w: &World) -> Outcome {
    let (queue, app) = (w.queue("q"), w.open(Mode::Client)?);
    app.send(&queue, ["a", "b", "c", "d"])?;
    let consumer = app.consume(&queue)?;
    consumer.acknowledge(&consumer.expect(["a"])?[0])?;
    for attempt in 1..=2 {
        consumer.expect_attempt(attempt, ["b", "c"])?;
        app.recover()?;
    }
    consumer.expect_attempt(3, ["b", "c"])?;
    consumer.acknowledge(&consumer.expect_attempt(1, ["d"])?[0])?;
    app.recover()?;
    Ok(consumer.expect_nothing()?)
}

fn each_closed_session_counts_an_attempt(w: &World) -> Outcome {
    let (queue, app) = (w.queue("q"), w.open(Mode::Auto)?);
    app.send(&queue, ["a"])?;
    for attempt in 1..=3 {
        let session = app.connection.session(Mode::Client)?;
        let consumer = session.consumer(&Source::of(&queue))?;
        consumer.expect_attempt(attempt, ["a"])?;
        session.close()?;
    }
    Ok(())
}

fn prefetched_messages_are_not_counted_after_a_clean_close(w: &World) -> Outcome {
    let queue = w.queue("q");
    w.open(Mode::Auto)?.send(&queue, ["a", "b", "c", "d", "e"])?;
    for (closed, text) in [("consumer", "a"), ("session", "b"), ("connection", "c")] {
        let app = w.open(Mode::Auto)?;
        let consumer = app.consume(&queue)?;
        consumer.expect_attempt(1, [text])?;
        match closed {
            "consumer" => consumer.close()?,
            "session" => app.close()?,
            _ => {}
        }
        app.disconnect()?;
    }
    w.open(Mode::Auto)?.consume(&queue)?.expect_attempt(1, ["d", "e"])?;
    Ok(())
}

fn a_lost_connection_hands_over_to_the_next_consumer(w: &World) -> Outcome {
    receive_after_a_loss(w).map(drop)
}

fn a_lost_connection_marks_its_messages_as_redelivered(w: &World) -> Outcome {
    assert!(receive_after_a_loss(w)?.iter().all(|received| received.redelivered));
    Ok(())
}

fn receive_after_a_loss(w: &World) -> Outcome<Vec<Received>> {
    let (queue, (lost, proxy)) = (w.queue("q"), w.open_proxied(Mode::Client)?);
    lost.send(&queue, ["a", "b"])?;
    let consumer = lost.consume(&queue)?;
    consumer.expect(["a", "b"])?;
    drop(proxy);
    Ok(w.open(Mode::Auto)?.consume(&queue)?.expect_only(["a", "b"])?)
}

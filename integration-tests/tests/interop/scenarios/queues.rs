//! Queues, producers and the life of a connection.

use crate::harness::prelude::*;

pub fn rows() -> Vec<Row> {
    vec![
        Row::new(a_new_queue_keeps_messages_in_order),
        Row::new(competing_consumers_are_served_in_turn),
        Row::new(a_consumer_without_prefetch_takes_only_what_it_asks_for),
        Row::new(a_stopped_connection_delivers_nothing),
        Row::new(an_anonymous_producer_reaches_queues_and_topics),
        Row::new(pipelined_sends_complete_in_order),
        Row::new(a_closed_session_refuses_work),
    ]
}

fn a_new_queue_keeps_messages_in_order(w: &World) -> Outcome {
    let queue = w.queue("q");
    // More than a consumer prefetches, so that its credit must be renewed.
    w.open(Mode::Auto)?.send(&queue, numbers(0..1200))?;
    w.open(Mode::Auto)?.consume(&queue)?.expect_only(numbers(0..1200))?;
    Ok(())
}

fn competing_consumers_are_served_in_turn(w: &World) -> Outcome {
    let (queue, one, other) = (w.queue("q"), w.open(Mode::Auto)?, w.open(Mode::Auto)?);
    let consumers = [one.consume(&queue)?, other.consume(&queue)?];
    // A round trip shows that the broker has seen the consumer's credit.
    one.expect_alive()?;
    other.expect_alive()?;
    w.open(Mode::Auto)?.send(&queue, numbers(10..50))?;

    let shares = [consumers[0].rest()?, consumers[1].rest()?];
    assert!(shares.iter().all(|share| share.len() >= 10 && share.is_sorted()), "{shares:?}");
    let mut all = shares.concat();
    all.sort();
    assert_eq!(all, numbers(10..50));
    Ok(())
}

fn a_consumer_without_prefetch_takes_only_what_it_asks_for(w: &World) -> Outcome {
    let (queue, app) = (w.queue("q"), w.open_prefetching(Mode::Auto, 0)?);
    let consumer = app.consume(&queue)?;
    assert!(consumer.receive(Duration::ZERO)?.is_none());
    app.send(&queue, ["a", "b", "c"])?;
    consumer.expect(["a"])?;
    assert_eq!(consumer.receive(Duration::ZERO)?.as_ref().map(text_of), Some("b"));
    w.open(Mode::Auto)?.consume(&queue)?.expect_only(["c"])?;
    Ok(())
}

fn a_stopped_connection_delivers_nothing(w: &World) -> Outcome {
    let (queue, sender) = (w.queue("q"), w.open(Mode::Auto)?);
    let connection = w.connect(&ConnectOptions::default())?;
    let session = connection.session(Mode::Auto)?;
    let consumer = session.consumer(&Source::of(&queue))?;
    for text in ["before the first start", "after a stop"] {
        sender.send(&queue, [text])?;
        consumer.expect_nothing()?;
        connection.start()?;
        consumer.expect([text])?;
        connection.stop()?;
    }
    Ok(())
}

fn an_anonymous_producer_reaches_queues_and_topics(w: &World) -> Outcome {
    let (queue, topic, app) = (w.queue("q"), w.topic("t"), w.open(Mode::Auto)?);
    let subscriber = app.consume(&topic)?;
    let producer = app.producer(None)?;
    producer.send(&Message::text("queued"), &SendOptions::to(&queue))?;
    producer.send(&Message::text("published"), &SendOptions::to(&topic))?;
    assert_eq!(app.consume(&queue)?.expect_only(["queued"])?[0].headers.destination, queue);
    assert_eq!(subscriber.expect_only(["published"])?[0].headers.destination, topic);
    Ok(())
}

/// A broker can confirm a transient message before an earlier persistent one is synced.
fn pipelined_sends_complete_in_order(w: &World) -> Outcome {
    let (queue, app) = (w.queue("q"), w.open(Mode::Auto)?);
    let options =
        |n: usize| SendOptions { persistent: n.is_multiple_of(5), ..SendOptions::DEFAULT };
    let sends: Vec<_> = (0..200).map(|n| (Message::text(n.to_string()), options(n))).collect();
    let completed = app.producer(Some(&queue))?.send_pipelined(&sends)?;

    let consumer = app.consume(&queue)?;
    for _ in &sends {
        let received = consumer.next()?;
        assert_eq!(received.headers, completed[text_of(&received).parse::<usize>()?]);
    }
    Ok(())
}

fn a_closed_session_refuses_work(w: &World) -> Outcome {
    let (queue, app) = (w.queue("q"), w.open(Mode::Auto)?);
    let producer = app.producer(Some(&queue))?;
    app.close()?;
    let send = producer.send(&Message::text("a"), &SendOptions::DEFAULT);
    assert_eq!(refusal(send)?, ErrorKind::IllegalState);
    assert_eq!(refusal(app.consume(&queue))?, ErrorKind::IllegalState);
    Ok(())
}

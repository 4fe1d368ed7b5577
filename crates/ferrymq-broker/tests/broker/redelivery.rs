//! Messages that come back: their counts, back-off, and dead letters.

use ferrymq_amqp::types::definitions::Fields;
use ferrymq_amqp::types::messaging::{DeliveryState, Modified};
use ferrymq_jms::{
    DEAD_LETTER_REASON, EncodedMessage, ORIGINAL_DESTINATION, ORIGINAL_SUBSCRIPTION,
};

use crate::harness::*;

#[tokio::test(start_paused = true)]
async fn only_a_failure_raises_the_count() {
    let (broker, q) = (TestBroker::start().await, queue("q"));
    broker.fill(&q, 0..2).await;
    let consumer = broker.connect().await.consumer(&q).await;
    let mut seen = Vec::new();
    for outcome in [Outcome::Released, Outcome::Failed, Outcome::Failed, Outcome::Accepted] {
        seen.push(consumer.settle_next(outcome).await);
    }
    assert_eq!(counts(&seen), [(0, 1), (0, 1), (0, 2), (0, 3)]);
    assert!(!seen[1].message.redelivered() && seen[2].message.redelivered());
}

#[tokio::test(start_paused = true)]
async fn prefetched_messages_are_not_counted_after_a_clean_end() {
    let (broker, q) = (TestBroker::start().await, queue("q"));
    broker.fill(&q, 0..3).await;
    for end in ["detach", "end", "close"] {
        let consumer = broker.connect().await.consumer(&q).await;
        assert_eq!(counts(consumer.take(2).await), [(0, 1), (1, 1)]);
        match end {
            "detach" => consumer.close().await,
            "end" => consumer.client.end_session().await,
            _ => consumer.client.close().await,
        }
    }
    assert_eq!(counts(broker.empty(&q).await), [(0, 1), (1, 1), (2, 1)]);
}

#[tokio::test(start_paused = true)]
async fn a_disposition_after_the_detach_changes_nothing() {
    let (broker, q) = (TestBroker::start().await, queue("q"));
    broker.fill(&q, 0..2).await;
    let consumer = broker.connect().await.consumer(&q).await;
    let prefetched = consumer.take(2).await;
    consumer.close().await;
    consumer.settle(&prefetched, Outcome::Released);
    consumer.client.sync().await;
    assert_eq!(counts(broker.empty(&q).await), [(0, 1), (1, 1)]);
}

#[tokio::test(start_paused = true)]
async fn what_a_lost_connection_had_comes_back_in_order_and_marked() {
    let (broker, q) = (TestBroker::start().await, queue("q"));
    let client = broker.connect().await;
    let consumers = [client.consumer(&q).await, client.new_session().consumer(&q).await];
    for consumer in &consumers {
        consumer.listen(2).await;
    }
    broker.fill(&q, 0..5).await;
    client.vanish().await;
    assert_eq!(counts(broker.empty(&q).await), [(0, 2), (1, 2), (2, 2), (3, 2), (4, 1)]);
}

#[tokio::test(start_paused = true)]
async fn a_message_refused_here_goes_to_another_consumer() {
    let (broker, q) = (TestBroker::start().await, queue("q"));
    broker.fill(&q, 0..2).await;
    let consumer = broker.connect().await.consumer(&q).await;
    consumer.settle_next(Outcome::FailedHere).await;
    assert_eq!(ids(consumer.consume_all().await), [1]);
    assert_eq!(counts(broker.empty(&q).await), [(0, 2)]);
}

#[tokio::test(start_paused = true)]
async fn a_modified_outcome_adds_its_annotations() {
    let (broker, q) = (TestBroker::start().await, queue("q"));
    broker.fill(&q, [1]).await;
    let consumer = broker.connect().await.consumer(&q).await;
    let mut added = Fields::new();
    added.insert("x-opt-note".into(), "later".into());
    let state = DeliveryState::Modified(Modified {
        delivery_failed: Some(true),
        undeliverable_here: None,
        message_annotations: Some(added),
    });
    let receipt = consumer.take(1).await[0].receipt;
    consumer.client.wire().amqp.settle(receipt, &state);

    let again = consumer.take(1).await;
    assert_eq!(counts(&again), [(1, 2)]);
    let view = EncodedMessage::parse(again[0].message.payload()).unwrap();
    let note = view.sections().message_annotations().unwrap().get("x-opt-note").unwrap();
    assert!(note.unwrap().is_text("later"));
}

#[tokio::test(start_paused = true)]
async fn the_tenth_failure_makes_a_dead_letter_with_reason_and_origin() {
    let (broker, q) = (TestBroker::start().await, queue("q"));
    broker.fill(&q, [letter(1).with("kept", "yes").priority(7), letter(2)]).await;
    let consumer = broker.connect().await.consumer(&q).await;
    for attempt in 1..=10 {
        assert_eq!(counts([consumer.settle_next(Outcome::Failed).await]), [(1, attempt)]);
    }
    assert_eq!(ids(consumer.consume_all().await), [2]);

    let dead = broker.empty(&queue("DLQ.q")).await;
    assert_eq!(counts(&dead), [(1, 1)]);
    assert!(dead[0].text(DEAD_LETTER_REASON).unwrap().contains("10 times"));
    assert_eq!(dead[0].text(ORIGINAL_DESTINATION).unwrap(), "queue://q");
    assert_eq!(dead[0].text("kept").unwrap(), "yes");
    assert_eq!(dead[0].message.priority().level(), 7);
}

#[tokio::test(start_paused = true)]
async fn a_rejected_message_is_dead_lettered_whether_persistent_or_not() {
    let (mut broker, q) = (TestBroker::start().await, queue("q"));
    broker.fill(&q, [letter(1).ttl(seconds(5)), letter(2).persistent(false)]).await;
    let consumer = broker.connect().await.consumer(&q).await;
    consumer.settle(&consumer.take(2).await, Outcome::Rejected);
    assert_eq!(ids(consumer.take(2).await), NOTHING);

    broker.pass(seconds(10)).await;
    let dead = broker.empty(&queue("DLQ.q")).await;
    assert_eq!(ids(&dead), [1, 2]);
    for message in dead {
        assert!(message.text(DEAD_LETTER_REASON).unwrap().contains("no good"));
        assert_eq!(message.message.expiration(), None);
    }
}

#[tokio::test(start_paused = true)]
async fn a_subscribers_dead_letter_names_it_and_spares_the_others() {
    let (broker, t) = (TestBroker::start().await, topic("t"));
    let client = broker.connect().await;
    let (fussy, other) = (client.consume(durable(&t, "fussy")).await, client.consumer(&t).await);
    broker.fill(&t, [1]).await;
    fussy.settle_next(Outcome::Rejected).await;
    assert_eq!(counts(other.take(5).await), [(1, 1)]);
    let dead = broker.empty(&queue("DLQ.t")).await;
    assert_eq!(dead[0].text(ORIGINAL_DESTINATION).unwrap(), "topic://t");
    assert_eq!(dead[0].text(ORIGINAL_SUBSCRIPTION).unwrap(), "fussy");
}

#[tokio::test(start_paused = true)]
async fn a_dead_letter_queue_keeps_what_fails_there_too() {
    let (mut broker, dead) = (TestBroker::start().await, queue("DLQ.q"));
    broker.fill(&dead, [1]).await;
    let consumer = broker.connect().await.consumer(&dead).await;
    for _ in 0..15 {
        consumer.settle_next(Outcome::Failed).await;
        broker.pass(seconds(10)).await;
    }
    consumer.settle_next(Outcome::Rejected).await;
    broker.pass(seconds(10)).await;
    assert_eq!(ids(broker.empty(&queue("DLQ.DLQ.q")).await), NOTHING);
    assert_eq!(ids(broker.empty(&dead).await), [1]);
}

#[tokio::test(start_paused = true)]
async fn repeated_releases_back_off_without_dropping_or_blocking() {
    let (mut broker, q) = (TestBroker::start().await, queue("q"));
    broker.fill(&q, [1]).await;
    let consumer = broker.connect().await.consumer(&q).await;
    consumer.grant(1000);
    let mut deliveries = 0;
    for _ in 0..60 {
        while let arrived @ [_, ..] = consumer.arrived().await.as_slice() {
            deliveries += arrived.len();
            consumer.settle(arrived, Outcome::Released);
        }
        broker.pass(seconds(1)).await;
    }
    assert!((10..40).contains(&deliveries), "{deliveries} deliveries in a minute");

    broker.fill(&q, [2]).await;
    assert!(ids(consumer.arrived().await).contains(&2));
    consumer.close().await;
    broker.pass(seconds(10)).await;
    assert_eq!(counts(broker.empty(&q).await), [(1, 1), (2, 1)]);
}

/// Each life prefetches all that it can, takes `work` for a message, and dies on the third one.
async fn assert_only_the_poison_is_dead_lettered(work: std::time::Duration, is_transacted: bool) {
    let (mut broker, q) = (TestBroker::start().await, queue("q"));
    broker.fill(&q, 1..=8).await;
    let mut processed = Vec::new();
    for _life in 0..30 {
        let client = broker.connect().await;
        let consumer = client.consumer(&q).await;
        consumer.grant(100);
        while processed.len() < 7 {
            let next = consumer.receive(1).await;
            broker.pass(work).await;
            if next[0].id == 3 {
                break;
            } else if is_transacted {
                let transaction = client.begin().await;
                transaction.accept(&next);
                transaction.commit().await.unwrap();
            } else {
                consumer.accept(&next);
                client.sync().await;
            }
            processed.push(next[0].id);
        }
        client.vanish().await;
    }
    assert_eq!(processed, [1, 2, 4, 5, 6, 7, 8]);
    assert_eq!(ids(broker.empty(&queue("DLQ.q")).await), [3]);
}

#[tokio::test(start_paused = true)]
async fn only_the_message_that_crashes_a_prefetching_consumer_is_dead_lettered() {
    assert_only_the_poison_is_dead_lettered(millis(1), false).await;
    assert_only_the_poison_is_dead_lettered(millis(1), true).await;
}

#[tokio::test(start_paused = true)]
async fn so_it_is_when_the_work_takes_seconds() {
    assert_only_the_poison_is_dead_lettered(seconds(20), false).await;
}

#[tokio::test(start_paused = true)]
async fn so_it_is_when_the_work_takes_minutes() {
    assert_only_the_poison_is_dead_lettered(seconds(120), false).await;
}

#[tokio::test(start_paused = true)]
async fn suspects_do_not_starve_a_consumer_that_acknowledges_in_batches() {
    let (mut broker, q) = (TestBroker::start().await, queue("q"));
    broker.fill(&q, 0..10).await;
    let crashing = broker.connect().await.consumer(&q).await;
    crashing.listen(10).await;
    crashing.client.vanish().await;

    let consumer = broker.connect().await.consumer(&q).await;
    consumer.grant(10);
    assert_eq!(ids(consumer.arrived().await), [0]);
    broker.pass(seconds(2)).await;
    assert_eq!(ids(consumer.arrived().await), all(1..10));
}

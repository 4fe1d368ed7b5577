//! Policies by name pattern. Limits on a destination's size are in `flow_control`.

use ferrymq_jms::DUPLICATE_ID;
use ferrymq_jms::link::ProducerLink;

use crate::harness::*;

#[tokio::test(start_paused = true)]
async fn without_auto_creation_only_declared_destinations_exist() {
    let closed = with_policy(|policy| policy.auto_create = Some(false));
    let settings = Settings { queues: vec!["q".into()], topics: vec!["t".into()], ..closed };
    let broker = TestBroker::with(settings).await;
    let client = broker.connect().await;
    let anonymous = client.anonymous_producer().await;
    for missing in [queue("t"), topic("q")] {
        let name = missing.to_string();
        assert_refused(
            anonymous.try_send(letter(1).to(&missing)).await,
            AmqpError::NotFound,
            &name,
        );
        let consumer = client.try_consume(Consume::new(missing.clone())).await;
        assert_refused(consumer, AmqpError::NotFound, &name);
        let producer = client.try_producer(ProducerLink::To(missing)).await;
        assert_refused(producer, AmqpError::NotFound, &name);
    }
    for declared in [queue("q"), topic("t")] {
        let consumer = client.consumer(&declared).await;
        anonymous.send(letter(2).to(&declared)).await;
        consumer.settle_next(Outcome::Rejected).await;
        assert_eq!(ids(broker.empty(&queue(&format!("DLQ.{}", declared.name()))).await), [2]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_later_policy_wins_field_by_field_and_may_name_a_kind() {
    let dead_letter_queue = Some("{name}.failed".to_owned());
    let policy = vec![
        Policy { max_attempts: Some(1), dead_letter_queue, ..Policy::new("a.#") },
        Policy { max_attempts: Some(2), ..Policy::new("queue://a.*") },
    ];
    let broker = TestBroker::with(Settings { policy, ..settings() }).await;
    for (from, attempts) in [(queue("a.b"), 2), (topic("a.b"), 1), (queue("a.b.c"), 1)] {
        let consumer = broker.connect().await.consumer(&from).await;
        broker.fill(&from, [1]).await;
        for _ in 0..attempts {
            consumer.settle_next(Outcome::Failed).await;
        }
        assert_eq!(ids(broker.empty(&queue(&format!("{}.failed", from.name()))).await), [1]);
    }
}

#[tokio::test(start_paused = true)]
async fn dead_letters_can_be_discarded() {
    let settings = with_policy(|policy| policy.discard_dead_letters = Some(true));
    let (broker, q) = (TestBroker::with(settings).await, queue("q"));
    broker.fill(&q, [1]).await;
    broker.connect().await.consumer(&q).await.settle_next(Outcome::Rejected).await;
    assert_eq!(ids(broker.empty(&q).await), NOTHING);
    assert_eq!(ids(broker.empty(&queue("DLQ.q")).await), NOTHING);
}

#[tokio::test(start_paused = true)]
async fn the_redelivery_delay_doubles_up_to_its_limit() {
    let settings = with_policy(|policy| {
        policy.redelivery_delay = Some(seconds(1));
        policy.max_redelivery_delay = Some(seconds(5));
    });
    let (mut broker, q) = (TestBroker::with(settings).await, queue("q"));
    broker.fill(&q, [1]).await;
    let consumer = broker.connect().await.consumer(&q).await;
    consumer.grant(100);
    for wait in [1, 2, 4, 5, 5] {
        consumer.settle(&consumer.receive(1).await, Outcome::Failed);
        consumer.client.sync().await;
        broker.pass(seconds(wait) - millis(1)).await;
        assert_eq!(ids(consumer.arrived().await), NOTHING);
        broker.pass(millis(1)).await;
    }
    assert_eq!(counts(consumer.arrived().await), [(1, 6)]);
}

#[tokio::test(start_paused = true)]
async fn default_ttl_applies_to_messages_without_one() {
    let settings = with_policy(|policy| policy.default_ttl = Some(seconds(5)));
    let mut broker = TestBroker::with(settings).await;
    for destination in [queue("x"), topic("x")] {
        let consumer = broker.connect().await.consumer(&destination).await;
        broker.fill(&destination, [letter(1), letter(2).ttl(seconds(6))]).await;
        broker.pass(seconds(5)).await;
        assert_eq!(ids(consumer.take(9).await), [2]);
    }
}

#[tokio::test(start_paused = true)]
async fn default_ttl_of_a_dead_letter_queue_applies() {
    let policy = vec![Policy { default_ttl: Some(seconds(5)), ..Policy::new("DLQ.#") }];
    let (mut broker, q) = (TestBroker::with(Settings { policy, ..settings() }).await, queue("q"));
    broker.fill(&q, 1..3).await;
    let consumer = broker.connect().await.consumer(&q).await;
    for _ in 0..2 {
        consumer.settle_next(Outcome::Rejected).await;
        broker.pass(seconds(3)).await;
    }
    assert_eq!(ids(broker.empty(&queue("DLQ.q")).await), [2]);
}

#[tokio::test(start_paused = true)]
async fn an_exclusive_queue_serves_its_oldest_consumer_and_then_the_next() {
    let settings = with_policy(|policy| policy.exclusive = Some(true));
    let (broker, q) = (TestBroker::with(settings).await, queue("q"));
    let client = broker.connect().await;
    let (first, second) = (client.consumer(&q).await, client.consumer(&q).await);
    let third = client.consumer(&q).await;
    third.listen(9).await;
    second.listen(9).await;
    broker.fill(&q, 0..3).await;
    assert_eq!(ids(client.browse(Consume::new(q)).await), [0, 1, 2]);
    assert_eq!(ids(first.take(1).await), [0]);
    first.close().await;
    assert_eq!(ids(second.arrived().await), [0, 1, 2]);
    assert_eq!(ids(third.arrived().await), NOTHING);
}

#[tokio::test(start_paused = true)]
async fn a_last_value_queue_keeps_the_newest_message_of_each_key() {
    let settings = with_policy(|policy| policy.last_value_key = Some("key".into()));
    let (mut broker, q) = (TestBroker::in_folder(settings).await, queue("q"));
    let keyed = |id, key: &str| letter(id).with("key", key);
    broker.fill(&q, [keyed(1, "a"), keyed(2, "b").priority(9), letter(3), letter(4)]).await;
    let consumer = broker.connect().await.consume(selecting(&q, "id = 1")).await;
    consumer.take(1).await;
    broker.fill(&q, [keyed(5, "b"), keyed(6, "a")]).await;
    consumer.close().await;
    assert_eq!(ids(consumer.client.browse(Consume::new(q.clone())).await), [3, 4, 5, 6]);

    broker.restart().await;
    broker.fill(&q, [keyed(7, "b")]).await;
    assert_eq!(ids(broker.empty(&q).await), [3, 4, 6, 7]);
}

fn once(id: u32, key: &str) -> Letter {
    letter(id).with(DUPLICATE_ID, key)
}

#[tokio::test(start_paused = true)]
async fn a_duplicate_is_confirmed_and_dropped_for_each_destination() {
    let broker = TestBroker::start().await;
    for destination in [queue("x"), queue("y"), topic("x")] {
        let consumer = broker.connect().await.consumer(&destination).await;
        broker.fill(&destination, [once(1, "a"), once(2, "a"), once(3, "b")]).await;
        assert_eq!(ids(consumer.consume_all().await), [1, 3]);
        broker.fill(&destination, [once(4, "b")]).await;
        assert_eq!(ids(consumer.consume_all().await), NOTHING);
    }
}

#[tokio::test(start_paused = true)]
async fn the_duplicate_window_slides_across_restarts() {
    let settings = with_policy(|policy| policy.duplicate_window = Some(2));
    let (mut broker, q) = (TestBroker::in_folder(settings).await, queue("q"));
    broker.fill(&q, [once(1, "z"), once(2, "y"), once(3, "x"), once(4, "z")]).await;
    broker.kill_and_restart().await;
    broker.fill(&q, [once(5, "x"), once(6, "z"), once(7, "y"), once(8, "z"), once(9, "x")]).await;
    assert_eq!(ids(broker.empty(&q).await), [1, 2, 3, 4, 7, 9]);
}

#[tokio::test(start_paused = true)]
async fn a_window_of_zero_turns_detection_off() {
    let broker = TestBroker::with(with_policy(|policy| policy.duplicate_window = Some(0))).await;
    broker.fill(&queue("q"), [once(1, "a"), once(2, "a")]).await;
    assert_eq!(ids(broker.empty(&queue("q")).await), [1, 2]);
}

#[tokio::test(start_paused = true)]
async fn a_send_that_was_rolled_back_or_rejected_leaves_no_duplicate_id() {
    let settings = with_policy(|policy| {
        (policy.max_messages, policy.when_full) = (Some(1), Some(WhenFull::Reject));
    });
    let (broker, q) = (TestBroker::with(settings).await, queue("q"));
    let client = broker.connect().await;
    let (transaction, producer) = (client.begin().await, client.producer(&q).await);
    producer.send(once(1, "a").within(&transaction)).await;
    assert!(producer.try_send(once(2, "a")).await.is_err());
    transaction.roll_back().await;
    producer.send(once(3, "a")).await;
    assert_eq!(ids(broker.empty(&q).await), [3]);
}

//! Subscriptions of every kind.

use crate::harness::*;

#[tokio::test(start_paused = true)]
async fn a_subscriber_gets_what_is_published_while_it_exists() {
    let (broker, t) = (TestBroker::start().await, topic("x"));
    let client = broker.connect().await;
    let producer = client.producer(&t).await;
    producer.send(1).await;
    let early = client.consumer(&t).await;
    producer.send(2).await;
    let late = client.consumer(&t).await;
    producer.send(3).await;
    broker.fill(&queue("x"), [4]).await;
    assert_eq!(ids(early.take(9).await), [2, 3]);
    assert_eq!(ids(late.take(9).await), [3]);
    assert_eq!(ids(broker.empty(&queue("x")).await), [4]);
}

#[tokio::test(start_paused = true)]
async fn a_slow_subscriber_stalls_nobody_and_loses_nothing() {
    let (broker, t) = (TestBroker::start().await, topic("t"));
    let stalled = broker.connect().await.consumer(&t).await;
    stalled.listen(u32::MAX).await;
    let without_credit = broker.connect().await.consumer(&t).await;
    let quick = broker.connect().await.consumer(&t).await;
    for round in 0..5 {
        let batch = round * 1000..(round + 1) * 1000;
        broker.fill(&t, batch.clone().map(|id| letter(id).size(1000))).await;
        assert_eq!(ids(quick.consume_all().await), all(batch));
    }
    assert_eq!(ids(stalled.receive(5000).await), all(0..5000));
    assert_eq!(ids(without_credit.consume_all().await), all(0..5000));
}

#[tokio::test(start_paused = true)]
async fn a_published_body_is_held_once() {
    let settings = Settings { max_memory: ByteSize::mib(1), ..settings() };
    let (broker, t) = (TestBroker::with(settings).await, topic("t"));
    let client = broker.connect().await;
    for _ in 0..50 {
        client.consumer(&t).await;
    }
    let letters = (0..100).map(|id| letter(id).size(100 << 10));
    assert!(client.producer(&t).await.send_until_held_back(letters).await >= 9);
}

#[tokio::test(start_paused = true)]
async fn each_selector_gets_its_own_messages_once() {
    let (broker, t) = (TestBroker::start().await, topic("t"));
    let client = broker.connect().await;
    let cases: [(&str, &[u32]); 6] = [
        ("n = 7", &[1, 2, 3, 4]),
        ("n = 7 AND id > 2", &[3, 4]),
        ("n = '7'", &[5]),
        ("n = 7 OR n = '7'", &[1, 2, 3, 4, 5]),
        ("n IS NULL", &[6]),
        ("JMSPriority = 9", &[6]),
    ];
    let mut subscribers = Vec::new();
    for (selector, _) in cases {
        subscribers.push(client.consume(selecting(&t, selector)).await);
    }
    let letters = [
        letter(1).with("n", 7_i8),
        letter(2).with("n", 7_i64),
        letter(3).with("n", 7.0_f32),
        letter(4).with("n", 7.0_f64),
        letter(5).with("n", "7"),
        letter(6).priority(9),
    ];
    broker.fill(&t, letters).await;
    for ((selector, expected), subscriber) in cases.iter().zip(subscribers) {
        assert_eq!(ids(subscriber.take(9).await), *expected, "{selector}");
    }
}

#[tokio::test(start_paused = true)]
async fn wildcards_match_words_also_for_producers_that_came_first() {
    let broker = TestBroker::start().await;
    let client = broker.connect().await;
    let exact = client.consumer(&topic("a.b")).await;
    let mut producers = Vec::new();
    for name in ["a", "a.b", "a.b.c", "ab"] {
        producers.push(client.producer(&topic(name)).await);
    }
    let (one, any) = (client.consumer(&topic("a.*")).await, client.consumer(&topic("a.#")).await);
    for (id, producer) in (0..).zip(&producers) {
        producer.send(id).await;
    }
    assert_eq!(ids(exact.take(9).await), [1]);
    assert_eq!(ids(one.take(9).await), [1]);
    assert_eq!(ids(any.take(9).await), [0, 1, 2]);
}

#[tokio::test(start_paused = true)]
async fn no_local_leaves_out_the_client_id_of_a_durable_subscription() {
    let (broker, t) = (TestBroker::start().await, topic("t"));
    let consume = Consume { no_local: true, ..durable(&t, "s") };
    let first = broker.connect_as("me").await;
    first.consume(consume.clone()).await;
    first.close().await;
    let second = broker.connect_as("me").await;
    second.producer(&t).await.send(1).await;
    broker.fill(&t, [2]).await;
    assert_eq!(ids(second.consume(consume).await.take(9).await), [2]);
}

#[tokio::test(start_paused = true)]
async fn a_durable_subscription_lasts_until_it_is_unsubscribed() {
    let (broker, t) = (TestBroker::start().await, topic("t"));
    let client = broker.connect_as("me").await;
    client.consume(durable(&t, "s")).await.close().await;
    broker.fill(&t, [1]).await;
    assert_refused(broker.connect().await.unsubscribe("s", false).await, AmqpError::NotFound, "s");
    client.consume(durable(&t, "s")).await;
    client.vanish().await;
    broker.fill(&t, [2]).await;

    let client = broker.connect_as("me").await;
    let subscriber = client.consume(durable(&t, "s")).await;
    assert_eq!(ids(subscriber.take(9).await), [1, 2]);
    subscriber.close().await;
    client.unsubscribe("s", false).await.unwrap();
    assert_refused(client.unsubscribe("s", false).await, AmqpError::NotFound, "s");
    assert_eq!(ids(client.consume(durable(&t, "s")).await.take(9).await), NOTHING);
}

#[tokio::test(start_paused = true)]
async fn a_changed_topic_or_selector_starts_the_subscription_anew() {
    let (broker, t) = (TestBroker::start().await, topic("t"));
    let client = broker.connect().await;
    let selective = Consume { selector: Some("id > 0".into()), ..durable(&t, "s") };
    for changed in [selective, durable(&topic("other"), "s")] {
        client.consume(durable(&t, "s")).await.close().await;
        broker.fill(&t, [1]).await;
        let subscriber = client.consume(changed.clone()).await;
        broker.fill(&changed.destination, [2]).await;
        assert_eq!(ids(subscriber.take(9).await), [2]);
        subscriber.close().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_bad_selector_leaves_a_durable_subscription_as_it_was() {
    let (broker, t) = (TestBroker::start().await, topic("t"));
    let client = broker.connect().await;
    client.consume(durable(&t, "s")).await.close().await;
    broker.fill(&t, [1]).await;
    let bad = Consume { selector: Some("(".into()), ..durable(&t, "s") };
    assert_refused(client.try_consume(bad).await, AmqpError::InvalidField, "selector");
    assert_eq!(ids(client.consume(durable(&t, "s")).await.take(9).await), [1]);
}

#[tokio::test(start_paused = true)]
async fn a_shared_subscription_divides_its_messages_and_ends_with_its_last_consumer() {
    let (broker, t) = (TestBroker::start().await, topic("t"));
    let first = broker.connect().await.consume(shared(&t, "s", false)).await;
    let second = broker.connect().await.consume(shared(&t, "s", false)).await;
    let namesake = broker.connect().await.consume(shared(&t, "s", true)).await;
    first.listen(9).await;
    second.listen(9).await;
    broker.fill(&t, 0..4).await;
    assert_eq!(ids(first.arrived().await), [0, 2]);
    first.close().await;
    assert_eq!(ids(second.arrived().await), [1, 3, 0, 2]);
    second.close().await;
    assert_eq!(ids(first.client.consume(shared(&t, "s", false)).await.take(9).await), NOTHING);
    assert_eq!(ids(namesake.take(9).await), [0, 1, 2, 3]);
}

#[tokio::test(start_paused = true)]
async fn a_subscription_in_use_is_neither_changed_nor_deleted() {
    let (broker, t) = (TestBroker::start().await, topic("t"));
    let active = broker.connect().await.consume(shared(&t, "s", true)).await;
    broker.fill(&t, [1]).await;
    let other = broker.connect().await;
    let changed = other.try_consume(shared(&topic("other"), "s", true)).await;
    assert_refused(changed, AmqpError::ResourceLocked, "another topic or selector");
    assert_refused(other.unsubscribe("s", true).await, AmqpError::ResourceLocked, "consumer");
    assert_eq!(ids(active.take(9).await), [1]);
}

#[tokio::test(start_paused = true)]
async fn an_unshared_subscription_has_one_consumer() {
    let (broker, t) = (TestBroker::start().await, topic("t"));
    let login = || Login { is_sole: false, ..Login::new("me") };
    let first = broker.try_connect(login()).await.unwrap();
    first.consume(durable(&t, "s")).await;
    let second = broker.try_connect(login()).await.unwrap().try_consume(durable(&t, "s")).await;
    assert_refused(second, AmqpError::ResourceLocked, "already has a consumer");
}

//! What happens when a destination, or the broker's memory, is full.

use crate::harness::*;

fn limited(messages: u64, when_full: WhenFull) -> Settings {
    with_policy(|policy| {
        (policy.max_messages, policy.when_full) = (Some(messages), Some(when_full))
    })
}

#[tokio::test(start_paused = true)]
async fn a_full_queue_withholds_credit_until_messages_are_acknowledged() {
    let (broker, q) = (TestBroker::with(limited(10, WhenFull::Block)).await, queue("q"));
    let producer = broker.connect().await.producer(&q).await;
    assert_eq!(producer.send_until_held_back((0..99).map(letter)).await, 10);
    assert_eq!(producer.client.producer(&q).await.credit().await, 0);
    producer.client.producer(&queue("other")).await.send(1).await;

    let consumer = broker.connect().await.consumer(&q).await;
    let taken = consumer.take(4).await;
    assert_eq!(producer.credit().await, 0);
    consumer.accept(&taken);
    consumer.client.sync().await;
    assert_eq!(producer.send_until_held_back((10..99).map(letter)).await, 4);
    assert_eq!(ids(consumer.consume_all().await), all(4..14));
}

#[tokio::test(start_paused = true)]
async fn a_limit_in_bytes_withholds_credit_too() {
    let broker = TestBroker::with(with_policy(|policy| policy.max_bytes = Some(ByteSize::mb(1))));
    let broker = broker.await;
    let producer = broker.connect().await.anonymous_producer().await;
    let letters = (0..99).map(|id| letter(id).size(100_000).to(&queue("q")));
    assert_eq!(producer.send_until_held_back(letters).await, 10);
    assert_eq!(ids(broker.empty(&queue("q")).await), all(0..10));
    assert!(producer.credit().await > 0);
}

#[tokio::test(start_paused = true)]
async fn producers_that_already_have_credit_do_not_overfill_a_queue() {
    let (broker, q) = (TestBroker::with(limited(10, WhenFull::Block)).await, queue("q"));
    let mut producers = Vec::new();
    for _ in 0..20 {
        producers.push(broker.connect().await.producer(&q).await);
    }
    let mut sent = 0;
    for producer in &producers {
        sent += producer.send_until_held_back((0..99).map(letter)).await;
    }
    assert!(sent < 10 + 20, "{sent} messages, where each producer may add one beyond the 10");
    assert_eq!(broker.empty(&q).await.len(), sent as usize);
}

#[tokio::test(start_paused = true)]
async fn used_up_memory_holds_back_every_producer_until_consumers_free_it() {
    let broker = TestBroker::with(Settings { max_memory: ByteSize::mb(1), ..settings() }).await;
    let (client, q) = (broker.connect().await, queue("q"));
    let letters = (0..99).map(|id| letter(id).size(100_000));
    assert_eq!(client.producer(&q).await.send_until_held_back(letters).await, 10);
    let others = [client.producer(&queue("other")).await, client.anonymous_producer().await];
    for producer in &others {
        assert_eq!(producer.credit().await, 0);
    }
    assert_eq!(ids(broker.empty(&q).await), all(0..10));
    for producer in &others {
        producer.send(letter(1).to(&queue("other"))).await;
    }
}

#[tokio::test(start_paused = true)]
async fn pipelining_producers_lose_nothing_to_a_tight_limit() {
    let little_memory = || Settings { max_memory: ByteSize::kib(20), ..settings() };
    for settings in [limited(7, WhenFull::Block), little_memory()] {
        let (broker, q) = (TestBroker::in_folder(settings).await, queue("q"));
        let consumer = broker.connect().await.consumer(&q).await;
        consumer.grant(1000);
        let consuming = async {
            let mut seen = Vec::new();
            for _ in 0..400 {
                let next = consumer.receive(1).await;
                consumer.accept(&next);
                seen.push(next[0].id);
            }
            seen
        };
        let letters = |ids: std::ops::Range<u32>| ids.map(|id| letter(id).size(1000));
        let (low, high) = (broker.fill(&q, letters(0..200)), broker.fill(&q, letters(200..400)));
        let ((), (), seen) = tokio::join!(low, high, consuming);
        assert_eq!(seen.into_iter().partition(|id| *id < 200), (all(0..200), all(200..400)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_full_subscription_holds_publishers_back_until_it_goes() {
    let (broker, t) = (TestBroker::with(limited(3, WhenFull::Block)).await, topic("t"));
    let producer = broker.connect().await.producer(&t).await;
    let subscriber = broker.connect().await.consumer(&t).await;
    assert_eq!(producer.send_until_held_back((0..99).map(letter)).await, 3);
    subscriber.take(2).await;
    subscriber.client.vanish().await;
    producer.send_all(0..50).await;
}

#[tokio::test(start_paused = true)]
async fn reject_fails_the_send_and_keeps_the_link() {
    let (broker, q) = (TestBroker::with(limited(2, WhenFull::Reject)).await, queue("q"));
    let producer = broker.connect().await.producer(&q).await;
    producer.send_all(0..2).await;
    assert_refused(producer.try_send(2).await, AmqpError::ResourceLimitExceeded, "queue://q");
    assert_eq!(ids(broker.empty(&q).await), [0, 1]);
    producer.send(3).await;
}

#[tokio::test(start_paused = true)]
async fn a_rejected_presettled_send_is_told_by_a_detach() {
    let (broker, q) = (TestBroker::with(limited(1, WhenFull::Reject)).await, queue("q"));
    let producer = broker.connect().await.producer(&q).await;
    producer.post(letter(1).presettled()).await;
    producer.post(letter(2).presettled()).await;
    let detached = producer.client.detached(producer.id).await;
    assert_refused(detached, AmqpError::ResourceLimitExceeded, "full");
    assert_eq!(ids(broker.empty(&q).await), [1]);
}

#[tokio::test(start_paused = true)]
async fn a_rejected_publication_reaches_no_subscriber() {
    let (broker, t) = (TestBroker::with(limited(1, WhenFull::Reject)).await, topic("t"));
    let client = broker.connect().await;
    let (quick, slow) = (client.consumer(&t).await, client.consumer(&t).await);
    let producer = client.producer(&t).await;
    producer.send(1).await;
    quick.settle_next(Outcome::Accepted).await;
    assert_refused(producer.try_send(2).await, AmqpError::ResourceLimitExceeded, "full");
    slow.settle_next(Outcome::Accepted).await;
    producer.send(3).await;
    assert_eq!(ids(quick.take(9).await), [3]);
}

#[tokio::test(start_paused = true)]
async fn drop_oldest_keeps_the_newest_for_slow_subscribers_only() {
    let (broker, t) = (TestBroker::with(limited(3, WhenFull::DropOldest)).await, topic("t"));
    let client = broker.connect().await;
    let (quick, slow) = (client.consumer(&t).await, client.consumer(&t).await);
    quick.listen(100).await;
    broker.fill(&t, (0..10).map(|id| letter(id).priority(9 - id as u8))).await;
    assert_eq!(ids(quick.arrived().await), all(0..10));
    assert_eq!(ids(slow.take(9).await), [7, 8, 9]);
}

#[tokio::test(start_paused = true)]
async fn a_full_dead_letter_queue_loses_nothing() {
    let (broker, q) = (TestBroker::with(limited(1, WhenFull::Reject)).await, queue("q"));
    let consumer = broker.connect().await.consumer(&q).await;
    for id in 0..3 {
        broker.fill(&q, [id]).await;
        consumer.settle_next(Outcome::Rejected).await;
    }
    assert_eq!(ids(broker.empty(&queue("DLQ.q")).await), [0, 1, 2]);
}

#[tokio::test(start_paused = true)]
async fn a_limit_counts_what_a_restart_finds() {
    let (mut broker, q) = (TestBroker::in_folder(limited(5, WhenFull::Block)).await, queue("q"));
    broker.fill(&q, [letter(0), letter(1).delay(seconds(999)), letter(2).persistent(false)]).await;
    broker.restart().await;
    let producer = broker.connect().await.producer(&q).await;
    assert_eq!(producer.send_until_held_back((3..99).map(letter)).await, 3);
}

#[tokio::test(start_paused = true)]
async fn an_anonymous_producer_is_not_held_back_by_a_queue_that_it_has_left() {
    let policy = vec![Policy { max_messages: Some(5), ..Policy::new("small") }];
    let broker = TestBroker::with(Settings { policy, ..settings() }).await;
    let producer = broker.connect().await.anonymous_producer().await;
    producer.send(letter(0).to(&queue("small"))).await;
    producer.send(letter(0).to(&queue("large"))).await;
    broker.fill(&queue("small"), 1..5).await;
    producer.send_all((1..50).map(|id| letter(id).to(&queue("large")))).await;
}

#[tokio::test(start_paused = true)]
async fn nor_can_it_hide_a_full_queue_behind_one_with_room() {
    let limit = |name, most| Policy { max_messages: Some(most), ..Policy::new(name) };
    let policy = vec![limit("small", 5), limit("large", 1000)];
    let broker = TestBroker::with(Settings { policy, ..settings() }).await;
    let producer = broker.connect().await.anonymous_producer().await;
    let mut rounds = 0;
    while rounds < 50 && producer.credit().await >= 2 {
        producer.send_all(["small", "large"].map(|name| letter(rounds).to(&queue(name)))).await;
        rounds += 1;
    }
    assert!(rounds <= 5, "{rounds} messages went to a queue for 5");
}

#[tokio::test(start_paused = true)]
async fn a_producer_of_large_messages_that_is_ahead_of_the_disk_waits() {
    let (max_memory, max_message_size) = (ByteSize::mib(8), ByteSize::mib(20));
    let broker =
        TestBroker::in_folder(Settings { max_memory, max_message_size, ..settings() }).await;
    let large = |id| letter(id).size(17 << 20);
    broker.fill(&queue("q"), (0..4).map(large)).await;
    assert_eq!(ids(broker.empty(&queue("q")).await), all(0..4));
}

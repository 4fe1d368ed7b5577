//! Every drain is answered, promptly and after the messages that were available.

use crate::harness::*;

#[tokio::test(start_paused = true)]
async fn a_drain_of_an_empty_queue_is_answered_and_leaves_no_credit() {
    let (broker, q) = (TestBroker::start().await, queue("q"));
    let consumer = broker.connect().await.consumer(&q).await;
    for credit in [1, 1000, u32::MAX] {
        assert_eq!(ids(consumer.take(credit).await), NOTHING);
    }
    broker.fill(&q, [1]).await;
    assert_eq!(ids(consumer.arrived().await), NOTHING);
    assert_eq!(counts(broker.empty(&q).await), [(1, 1)]);
}

#[tokio::test(start_paused = true)]
async fn a_drain_gets_a_backlog_that_is_larger_than_every_buffer() {
    let (broker, q) = (TestBroker::start().await, queue("q"));
    broker.fill(&q, (0..5000).map(|id| letter(id).size(2000))).await;
    let consumer = broker.connect().await.consumer(&q).await;
    assert_eq!(ids(consumer.take(2048).await), all(0..2048));
    assert_eq!(ids(consumer.take(10_000).await), all(2048..5000));
}

#[tokio::test(start_paused = true)]
async fn a_drain_sees_the_sends_pipelined_before_it() {
    let (broker, q) = (TestBroker::in_folder(settings()).await, queue("q"));
    let client = broker.connect().await;
    let (producer, consumer) = (client.producer(&q).await, client.consumer(&q).await);
    for id in 0..20 {
        producer.post(id).await;
        assert_eq!(ids(consumer.take(5).await), [id]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_drain_is_answered_while_a_producer_keeps_sending() {
    let (broker, q) = (TestBroker::start().await, queue("q"));
    let consumer = broker.connect().await.consumer(&q).await;
    let consuming = async {
        let mut seen = Vec::new();
        while seen.len() < 5000 {
            let taken = consumer.take(700).await;
            consumer.accept(&taken);
            seen.extend(ids(taken));
        }
        seen
    };
    let ((), seen) = tokio::join!(broker.fill(&q, 0..5000), consuming);
    assert_eq!(seen, all(0..5000));
}

#[tokio::test(start_paused = true)]
async fn a_drain_is_answered_while_another_link_fills_the_connection() {
    let broker = TestBroker::start().await;
    broker.fill(&queue("busy"), (0..4000).map(|id| letter(id).size(4000))).await;
    broker.fill(&queue("quiet"), [1]).await;
    let client = broker.connect().await;
    let busy = client.consumer(&queue("busy")).await;
    let quiet = client.consumer(&queue("quiet")).await;
    busy.grant(4000);
    busy.receive(1).await;
    assert_eq!(ids(quiet.take(5).await), [1]);
    assert!(busy.inbox().len() < 2000, "the drain waited for the other link's backlog");
}

#[tokio::test(start_paused = true)]
async fn credit_granted_right_behind_a_drain_is_kept() {
    let (broker, q) = (TestBroker::start().await, queue("q"));
    broker.fill(&q, 0..2).await;
    let consumer = broker.connect().await.consumer(&q).await;
    consumer.client.wire().amqp.drain(consumer.id, 5);
    consumer.listen(10).await;
    consumer.client.sync().await;
    broker.fill(&q, 2..8).await;
    assert_eq!(ids(consumer.receive(8).await), all(0..8));
}

#[tokio::test(start_paused = true)]
async fn pipelined_drains_of_many_links_are_all_answered() {
    let (broker, q) = (TestBroker::start().await, queue("q"));
    broker.fill(&q, 0..25).await;
    let client = broker.connect().await;
    let mut consumers = Vec::new();
    for _ in 0..20 {
        consumers.push(client.consumer(&q).await);
    }
    consumers.iter().for_each(|consumer| client.wire().amqp.drain(consumer.id, 2));
    client.sync().await;
    assert!(consumers.iter().all(|consumer| client.wire().link(consumer.id).is_drained));
    assert_eq!(all(consumers.iter().flat_map(|consumer| ids(consumer.inbox()))), all(0..25));
}

#[tokio::test(start_paused = true)]
async fn a_drain_is_answered_when_the_backlog_has_nothing_for_this_consumer() {
    let (broker, q) = (TestBroker::start().await, queue("q"));
    let client = broker.connect().await;
    broker
        .fill(&q, [letter(1).group("g"), letter(2).group("g"), letter(3).delay(seconds(9))])
        .await;
    assert_eq!(ids(client.consumer(&q).await.take(1).await), [1]);
    assert_eq!(ids(client.consumer(&q).await.take(5).await), NOTHING);
    assert_eq!(ids(client.consume(selecting(&q, "id = 9")).await.take(5).await), NOTHING);
}

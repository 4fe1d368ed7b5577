//! Expiry and delivery delay.

use ferrymq_jms::link::{CONNECTION_CAPABILITIES, has_capability};
use ferrymq_jms::property::AMQP_TTL;
use ferrymq_jms::{DEAD_LETTER_REASON, ORIGINAL_DESTINATION};

use crate::harness::*;

#[tokio::test(start_paused = true)]
async fn a_message_expires_at_its_time_and_no_sooner() {
    let (mut broker, q) = (TestBroker::start().await, queue("q"));
    broker.fill(&q, [letter(1).ttl(millis(1000)), letter(2).ttl(millis(1001)), letter(3)]).await;
    broker.pass(seconds(1)).await;
    assert_eq!(ids(broker.empty(&q).await), [2, 3]);
}

#[tokio::test(start_paused = true)]
async fn a_delivery_states_the_ttl_that_is_left() {
    let (mut broker, q) = (TestBroker::start().await, queue("q"));
    broker.fill(&q, [letter(1).with(AMQP_TTL, 10_000_i64)]).await;
    broker.pass(seconds(4)).await;
    assert_eq!(broker.empty(&q).await[0].header().ttl, Some(6000));
}

#[tokio::test(start_paused = true)]
async fn a_ttl_alone_counts_from_the_arrival_across_restarts() {
    let (mut broker, q) = (TestBroker::in_folder(settings()).await, queue("q"));
    let arrival = tokio::time::Instant::now();
    broker.fill(&q, [letter(1).with(AMQP_TTL, 60_000_i64)]).await;
    broker.pass(seconds(30)).await;
    broker.restart().await;
    broker.pass(millis(59_999) - arrival.elapsed()).await;
    let client = broker.connect().await;
    assert_eq!(ids(client.browse(Consume::new(q.clone())).await), [1]);
    broker.pass(millis(1)).await;
    assert_eq!(ids(broker.empty(&q).await), NOTHING);
}

#[tokio::test(start_paused = true)]
async fn messages_expire_without_a_consumer_and_free_their_space() {
    let by_policy = with_policy(|policy| policy.max_messages = Some(20));
    for settings in [by_policy, Settings { max_memory: ByteSize::kib(100), ..settings() }] {
        let mut broker = TestBroker::with(settings).await;
        let producer = broker.connect().await.producer(&queue("q")).await;
        let letters = (0..100).map(|id| letter(id).size(5000).ttl(seconds(100)));
        producer.send_until_held_back(letters).await;
        broker.pass(seconds(99)).await;
        assert_eq!(producer.credit().await, 0);
        broker.pass(seconds(1)).await;
        assert!(producer.credit().await > 0);
    }
}

#[tokio::test(start_paused = true)]
async fn expired_messages_go_to_the_expiry_queue_from_every_state() {
    let settings = with_policy(|policy| {
        policy.expiry_queue = Some("expired.{name}".into());
        policy.redelivery_delay = Some(seconds(8));
    });
    let (mut broker, q) = (TestBroker::with(settings).await, queue("q"));
    let brief = |id| letter(id).ttl(seconds(5));
    broker.fill(&q, [brief(1), brief(2), brief(3), brief(4).delay(seconds(3600))]).await;
    let consumer = broker.connect().await.consumer(&q).await;
    consumer.settle_next(Outcome::Failed).await;
    let in_hand = consumer.take(1).await;
    broker.pass(seconds(10)).await;
    consumer.settle(&in_hand, Outcome::Released);
    assert_eq!(ids(consumer.take(5).await), NOTHING);

    let mut expired = broker.empty(&queue("expired.q")).await;
    expired.sort_by_key(|message| message.id);
    assert_eq!(ids(&expired), [1, 2, 3, 4]);
    assert_eq!(expired[0].text(DEAD_LETTER_REASON).unwrap(), "expired");
    assert_eq!(expired[0].text(ORIGINAL_DESTINATION).unwrap(), "queue://q");
}

#[tokio::test(start_paused = true)]
async fn delayed_messages_come_at_their_times_and_hold_up_no_others() {
    let (mut broker, q) = (TestBroker::start().await, queue("q"));
    let consumer = broker.connect().await.consumer(&q).await;
    consumer.listen(10).await;
    let later = |id, delay| letter(id).delay(seconds(delay));
    broker.fill(&q, [later(1, 3600), later(2, 1), later(3, 1), letter(4)]).await;
    for (wait, expected) in [(999, &[4][..]), (1, &[2, 3]), (3_598_999, &[]), (1, &[1])] {
        broker.pass(millis(wait)).await;
        assert_eq!(ids(consumer.arrived().await), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn an_anonymous_producer_can_delay_for_queues_and_topics() {
    let mut broker = TestBroker::start().await;
    let client = broker.connect().await;
    let offered = client.broker_open().offered_capabilities;
    assert!(CONNECTION_CAPABILITIES.iter().all(|name| has_capability(&offered, name)));
    for destination in [queue("x"), topic("x")] {
        let consumer = client.consumer(&destination).await;
        client.anonymous_producer().await.send(letter(1).to(&destination).delay(seconds(5))).await;
        assert_eq!(ids(consumer.take(5).await), NOTHING);
        broker.pass(seconds(5)).await;
        assert_eq!(ids(consumer.take(5).await), [1]);
    }
}

#[tokio::test(start_paused = true)]
async fn extreme_times_do_no_harm() {
    let (mut broker, q) = (TestBroker::in_folder(settings()).await, queue("q"));
    let for_ever = std::time::Duration::MAX;
    broker.fill(&q, [letter(1).delay(for_ever), letter(2).ttl(for_ever)]).await;
    broker.pass(seconds(60)).await;
    broker.restart().await;
    assert_eq!(ids(broker.empty(&q).await), [2]);
}

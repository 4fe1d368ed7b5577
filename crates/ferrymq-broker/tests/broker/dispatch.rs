//! Which consumer gets which message, and in what order.

use ferrymq_amqp::types::definitions::SenderSettleMode;
use ferrymq_amqp::types::performatives::Attach;

use crate::harness::*;

#[tokio::test(start_paused = true)]
async fn competing_consumers_take_turns_in_order() {
    let (broker, q) = (TestBroker::start().await, queue("q"));
    let mut consumers = Vec::new();
    for _ in 0..3 {
        let consumer = broker.connect().await.consumer(&q).await;
        consumer.listen(1000).await;
        consumers.push(consumer);
    }
    broker.fill(&q, 0..300).await;
    for (first, consumer) in (0..).zip(&consumers) {
        assert_eq!(ids(consumer.arrived().await), all((first..300).step_by(3)));
    }
}

#[tokio::test(start_paused = true)]
async fn turns_stay_fair_when_messages_come_singly_and_credit_is_renewed() {
    let (broker, q) = (TestBroker::start().await, queue("q"));
    let client = broker.connect().await;
    let producer = client.producer(&q).await;
    let consumers = [client.consumer(&q).await, client.consumer(&q).await];
    for id in 0..20 {
        for consumer in &consumers {
            consumer.listen(10).await;
        }
        producer.send(id).await;
    }
    assert_eq!(ids(consumers[0].arrived().await), all((0..20).step_by(2)));
    assert_eq!(ids(consumers[1].arrived().await), all((1..20).step_by(2)));
}

#[tokio::test(start_paused = true)]
async fn a_consumer_gets_no_more_than_its_credit() {
    let (broker, q) = (TestBroker::start().await, queue("q"));
    let client = broker.connect().await;
    let (small, large) = (client.consumer(&q).await, client.consumer(&q).await);
    small.listen(2).await;
    large.listen(100).await;
    broker.fill(&q, 0..8).await;
    assert_eq!(ids(small.arrived().await), [0, 2]);
    assert_eq!(ids(large.arrived().await), [1, 3, 4, 5, 6, 7]);
}

#[tokio::test(start_paused = true)]
async fn withdrawn_credit_is_not_used() {
    let (broker, q) = (TestBroker::start().await, queue("q"));
    let consumer = broker.connect().await.consumer(&q).await;
    consumer.listen(10).await;
    consumer.listen(0).await;
    broker.fill(&q, 0..3).await;
    assert_eq!(ids(consumer.arrived().await), NOTHING);
    assert_eq!(counts(broker.empty(&q).await), [(0, 1), (1, 1), (2, 1)]);
}

#[tokio::test(start_paused = true)]
async fn a_stalled_consumer_with_endless_credit_leaves_most_to_the_others() {
    let (broker, q) = (TestBroker::start().await, queue("q"));
    let stalled = broker.connect().await.consumer(&q).await;
    stalled.listen(u32::MAX).await;
    broker.fill(&q, (0..8000).map(|id| letter(id).size(1000))).await;
    let mut seen = ids(broker.empty(&q).await);
    assert!(seen.len() > 4000 && seen.is_sorted(), "the other got {}", seen.len());

    seen.extend(ids(stalled.receive(8000 - seen.len()).await));
    seen.sort_unstable();
    assert_eq!(seen, all(0..8000));
}

#[tokio::test(start_paused = true)]
async fn higher_priorities_go_first_and_equal_ones_in_order() {
    let (broker, q) = (TestBroker::start().await, queue("q"));
    broker.fill(&q, (0..30).map(|id| letter(id).priority((id % 10) as u8))).await;
    let expected = (0..10).rev().flat_map(|level| [level, level + 10, level + 20]);
    assert_eq!(ids(broker.empty(&q).await), all(expected));
}

#[tokio::test(start_paused = true)]
async fn persistent_and_other_messages_keep_one_order() {
    let (broker, q) = (TestBroker::in_folder(settings()).await, queue("q"));
    let consumer = broker.connect().await.consumer(&q).await;
    consumer.listen(5000).await;
    broker.fill(&q, (0..3000).map(|id| letter(id).size(300).persistent(id % 700 == 0))).await;
    assert_eq!(ids(consumer.receive(3000).await), all(0..3000));
}

#[tokio::test(start_paused = true)]
async fn a_selector_finds_matches_at_any_depth_and_leaves_the_rest() {
    let (broker, q) = (TestBroker::start().await, queue("q"));
    broker.fill(&q, 0..5000).await;
    let picky = broker.connect().await.consume(selecting(&q, "id > 4997")).await;
    assert_eq!(ids(picky.consume_all().await), [4998, 4999]);
    assert_eq!(ids(broker.empty(&q).await), all(0..4998));
}

#[tokio::test(start_paused = true)]
async fn a_selector_sees_a_message_that_comes_back_behind_its_search() {
    let (broker, q) = (TestBroker::start().await, queue("q"));
    broker.fill(&q, 0..6).await;
    let client = broker.connect().await;
    let other = client.consumer(&q).await;
    let held = other.take(2).await;
    let picky = client.consume(selecting(&q, "id = 1 OR id = 4")).await;
    picky.listen(10).await;
    other.settle(&held, Outcome::Released);
    assert_eq!(ids(picky.receive(2).await), [4, 1]);
}

#[tokio::test(start_paused = true)]
async fn a_bad_selector_fails_only_its_own_link() {
    let (broker, q) = (TestBroker::start().await, queue("q"));
    let client = broker.connect().await;
    let deep = format!("{}a = 1{}", "(".repeat(20_000), ")".repeat(20_000));
    for selector in ["a = = 1", &deep] {
        let result = client.try_consume(selecting(&q, selector)).await;
        assert_refused(result, AmqpError::InvalidField, "selector");
    }
    client.producer(&q).await.send(1).await;
}

#[tokio::test(start_paused = true)]
async fn a_browser_sees_the_backlog_in_order_and_takes_nothing() {
    let (broker, q) = (TestBroker::start().await, queue("q"));
    broker.fill(&q, (0..3000).map(|id| letter(id).priority(if id == 7 { 9 } else { 4 }))).await;
    let expected = all([7].into_iter().chain(0..7).chain(8..3000));
    let client = broker.connect().await;
    assert_eq!(ids(client.browse(Consume::new(q.clone())).await), expected);
    assert_eq!(ids(client.browse(selecting(&q, "id = 2 OR id = 2999")).await), [2, 2999]);

    let left = broker.empty(&q).await;
    assert_eq!(ids(&left), expected);
    assert!(left.iter().all(|message| message.count() == 1));
}

#[tokio::test(start_paused = true)]
async fn a_browser_that_settles_or_vanishes_changes_nothing() {
    let (broker, q) = (TestBroker::start().await, queue("q"));
    broker.fill(&q, 0..3).await;
    let client = broker.connect().await;
    let browse = Consume { browse: true, ..Consume::new(q.clone()) };
    let unsettled = |attach: &mut Attach| attach.snd_settle_mode = SenderSettleMode::Unsettled;
    let browser = client.consume_with(browse, unsettled).await.unwrap();
    browser.settle_next(Outcome::Accepted).await;
    browser.settle_next(Outcome::Rejected).await;
    assert_eq!(ids(browser.take(5).await), [2]);
    client.vanish().await;
    assert_eq!(counts(broker.empty(&q).await), [(0, 1), (1, 1), (2, 1)]);
}

#[tokio::test(start_paused = true)]
async fn a_presettled_consumer_removes_what_it_is_sent() {
    let (broker, q) = (TestBroker::start().await, queue("q"));
    broker.fill(&q, 0..4).await;
    let client = broker.connect().await;
    let settled = |attach: &mut Attach| attach.snd_settle_mode = SenderSettleMode::Settled;
    let consumer = client.consume_with(Consume::new(q.clone()), settled).await.unwrap();
    assert!(consumer.take(2).await.iter().all(|message| message.receipt.is_presettled()));
    client.vanish().await;
    assert_eq!(counts(broker.empty(&q).await), [(2, 1), (3, 1)]);
}

#[tokio::test(start_paused = true)]
async fn a_message_arrives_byte_for_byte() {
    let (broker, q) = (TestBroker::start().await, queue("q"));
    let producer = broker.connect().await.producer(&q).await;
    let bytes = letter(1).group("g").with("é", 1.5).encode(Some(&q), std::time::UNIX_EPOCH);
    producer.outcome(producer.post_bytes(bytes.clone(), None).await).await.unwrap();
    assert_eq!(broker.empty(&q).await[0].message.payload(), &bytes);
}

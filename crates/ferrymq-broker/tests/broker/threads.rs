//! Connections on several threads at once, where a lost wake-up shows as a wait in vain.

use std::cell::RefCell;

use fastrand::Rng;

use crate::harness::*;

const EACH: u32 = 600;

/// Consumes in short lives, each with random outcomes and a random end, until all have come.
async fn consume(broker: &TestBroker, seed: u64, accepted: &RefCell<Vec<u32>>) {
    let mut rng = Rng::with_seed(seed);
    while accepted.borrow().len() < 3 * EACH as usize {
        let client = broker.connect().await;
        let consumer = client.consumer(&queue("q")).await;
        for _ in 0..rng.u32(1..20) {
            let taken = consumer.take(rng.u32(1..40)).await;
            match rng.u8(..8) {
                0 => break,
                1 => consumer.settle(&taken, Outcome::Failed),
                2 => {
                    let transaction = client.begin().await;
                    transaction.accept(&taken);
                    transaction.commit().await.unwrap();
                    accepted.borrow_mut().extend(ids(taken));
                }
                _ => {
                    consumer.accept(&taken);
                    accepted.borrow_mut().extend(ids(taken));
                }
            }
        }
        consumer.grant(50);
        if rng.u8(..4) == 0 { client.vanish().await } else { client.close().await }
    }
}

#[tokio::test(start_paused = true)]
async fn a_crowd_at_a_limited_and_paged_queue_gets_each_message_once() {
    let limited = with_policy(|policy| {
        (policy.max_messages, policy.max_attempts) = (Some(200), Some(u32::MAX));
    });
    let settings = Settings { max_cache: ByteSize::kib(16), ..limited };
    let (mut broker, q) = (TestBroker::on_threads(settings).await, queue("q"));
    let produce = |first: u32| {
        let letters = (first..first + EACH).map(|id| letter(id).size(900).persistent(id % 5 < 2));
        broker.fill(&q, letters)
    };
    let accepted = RefCell::default();
    let consume = |seed| consume(&broker, seed, &accepted);
    tokio::join!(produce(0), produce(EACH), produce(2 * EACH), consume(1), consume(2), consume(3));

    let mut accepted = accepted.into_inner();
    accepted.sort_unstable();
    assert_eq!(accepted, all(0..3 * EACH));
    broker.restart().await;
    assert_eq!(ids(broker.empty(&q).await), NOTHING);
}

#[tokio::test(start_paused = true)]
async fn subscribers_that_only_grant_credit_get_everything_in_order() {
    let (max_cache, max_memory) = (ByteSize::kib(16), ByteSize::kib(200));
    let broker = TestBroker::on_threads(Settings { max_cache, max_memory, ..settings() }).await;
    let t = topic("t");
    let listen = async |subscriber: Consumer, window: u32| {
        let mut seen = Vec::new();
        for _ in 0..2 * EACH / window {
            subscriber.grant(window);
            let arrived = subscriber.receive(window as usize).await;
            subscriber.accept(&arrived);
            seen.extend(ids(arrived));
        }
        assert_eq!(
            seen.into_iter().partition(|id| *id < EACH),
            (all(0..EACH), all(EACH..2 * EACH))
        );
    };
    let produce = |first: u32| {
        broker.fill(&t, (first..first + EACH).map(|id| letter(id).size(900).persistent(id % 5 < 2)))
    };
    let single = listen(broker.connect().await.consumer(&t).await, 1);
    let few = listen(broker.connect().await.consume(durable(&t, "s")).await, 10);
    let many = listen(broker.connect().await.consumer(&t).await, 400);
    tokio::join!(produce(0), produce(EACH), single, few, many);
}

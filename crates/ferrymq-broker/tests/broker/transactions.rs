//! Local transactions.

use ferrymq_amqp::types::transaction::TransactionError;
use ferrymq_jms::link::ProducerLink;

use crate::harness::*;

#[tokio::test(start_paused = true)]
async fn sends_and_acknowledgements_take_effect_at_the_commit() {
    let broker = TestBroker::start().await;
    let (input, output, news) = (queue("in"), queue("out"), topic("news"));
    broker.fill(&input, 0..2).await;
    let subscriber = broker.connect().await.consumer(&news).await;
    let client = broker.connect().await;
    let (transaction, producer) = (client.begin().await, client.anonymous_producer().await);
    transaction.accept(&client.consumer(&input).await.take(2).await);
    producer.send(letter(2).to(&output).within(&transaction)).await;
    producer.send(letter(3).to(&news).within(&transaction)).await;
    assert_eq!(ids(broker.empty(&output).await), NOTHING);
    assert_eq!(ids(subscriber.take(5).await), NOTHING);

    transaction.commit().await.unwrap();
    client.vanish().await;
    assert_eq!(ids(broker.empty(&input).await), NOTHING);
    assert_eq!(ids(broker.empty(&output).await), [2]);
    assert_eq!(ids(subscriber.take(5).await), [3]);
}

/// The frames are those of Qpid JMS: discharge, release the prefetch, grant credit.
#[tokio::test(start_paused = true)]
async fn a_rollback_with_prefetched_messages_keeps_the_original_order() {
    let (broker, q) = (TestBroker::start().await, queue("q"));
    broker.fill(&q, 0..6).await;
    let client = broker.connect().await;
    let consumer = client.consumer(&q).await;
    for round in 1..9 {
        let transaction = client.begin().await;
        let prefetched = consumer.take(5).await;
        assert_eq!(counts(&prefetched), [(0, round), (1, round), (2, 1), (3, 1), (4, 1)]);
        transaction.accept(&prefetched[..2]);
        transaction.post_discharge(true).await;
        consumer.settle(&prefetched[2..], Outcome::Released);
    }
}

#[tokio::test(start_paused = true)]
async fn a_rollback_drops_the_sends_and_frees_their_room() {
    let broker = TestBroker::with(with_policy(|policy| policy.max_messages = Some(3))).await;
    let (client, q) = (broker.connect().await, queue("q"));
    let (transaction, producer) = (client.begin().await, client.producer(&q).await);
    producer.send_all((0..3).map(|id| letter(id).within(&transaction))).await;
    let other = client.producer(&q).await;
    assert_eq!(other.credit().await, 0);
    transaction.roll_back().await;
    other.send_all(10..13).await;
    assert_eq!(ids(broker.empty(&q).await), [10, 11, 12]);
}

/// Pipelines an acknowledgement, a good send, `bad` and the commit, as Qpid JMS does.
async fn assert_fails_the_commit(broker: TestBroker, bad: Letter) {
    let (input, output) = (queue("in"), queue("out"));
    broker.fill(&input, [1]).await;
    let client = broker.connect().await;
    let (transaction, producer) = (client.begin().await, client.anonymous_producer().await);
    transaction.accept(&client.consumer(&input).await.take(1).await);
    producer.post(letter(2).to(&output).within(&transaction)).await;
    producer.post(bad.within(&transaction)).await;
    assert!(transaction.commit().await.is_err(), "the commit succeeded without one of its sends");
    assert_eq!(ids(broker.empty(&output).await), NOTHING);
    assert_eq!(counts(broker.empty(&input).await), [(1, 2)]);
}

#[tokio::test(start_paused = true)]
async fn a_refused_send_fails_the_commit() {
    let policy = vec![Policy { auto_create: Some(false), ..Policy::new("missing") }];
    for bad in [letter(3), letter(3).presettled()] {
        let broker = TestBroker::with(Settings { policy: policy.clone(), ..settings() }).await;
        assert_fails_the_commit(broker, bad.to(&queue("missing"))).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_send_to_a_full_queue_fails_the_commit() {
    let broker = TestBroker::with(with_policy(|policy| {
        (policy.max_messages, policy.when_full) = (Some(1), Some(WhenFull::Reject));
    }));
    assert_fails_the_commit(broker.await, letter(3).to(&queue("out"))).await;
}

#[tokio::test(start_paused = true)]
async fn a_send_over_the_size_limit_fails_the_commit() {
    let broker = TestBroker::with(Settings { max_message_size: ByteSize(1000), ..settings() });
    assert_fails_the_commit(broker.await, letter(3).to(&queue("out")).size(2000)).await;
}

#[tokio::test(start_paused = true)]
async fn a_transaction_over_its_size_limit_fails_the_commit() {
    let broker = TestBroker::with(Settings { max_transaction_size: ByteSize(1000), ..settings() });
    assert_fails_the_commit(broker.await, letter(3).to(&queue("out")).size(900)).await;
}

#[tokio::test(start_paused = true)]
async fn every_end_of_the_coordinator_rolls_back() {
    for end in ["detach", "end", "close", "vanish"] {
        let (broker, q) = (TestBroker::start().await, queue("q"));
        broker.fill(&q, 0..3).await;
        let client = broker.connect().await;
        let transaction = client.begin().await;
        transaction.accept(&client.consumer(&q).await.take(2).await);
        client.producer(&q).await.send(letter(9).within(&transaction)).await;
        match end {
            "detach" => transaction.coordinator.close().await,
            "end" => client.end_session().await,
            "close" => client.close().await,
            _ => client.vanish().await,
        }
        assert_eq!(counts(broker.empty(&q).await), [(0, 2), (1, 2), (2, 1)], "after {end}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_commit_that_was_sent_counts_though_the_client_vanishes() {
    let (broker, q) = (TestBroker::in_folder(settings()).await, queue("q"));
    broker.fill(&q, 0..2).await;
    let client = broker.connect().await;
    let (transaction, producer) = (client.begin().await, client.producer(&q).await);
    transaction.accept(&client.consumer(&q).await.take(1).await);
    producer.post(letter(2).within(&transaction)).await;
    transaction.post_discharge(false).await;
    client.vanish().await;
    assert_eq!(ids(broker.empty(&q).await), [1, 2]);
}

#[tokio::test(start_paused = true)]
async fn a_transaction_outlives_its_consumer() {
    for (commits, expected) in [(true, vec![(1, 1)]), (false, vec![(0, 2), (1, 1)])] {
        let (broker, q) = (TestBroker::start().await, queue("q"));
        broker.fill(&q, 0..2).await;
        let client = broker.connect().await;
        let (transaction, consumer) = (client.begin().await, client.consumer(&q).await);
        transaction.accept(&consumer.take(2).await[..1]);
        consumer.close().await;
        transaction.coordinator.outcome(transaction.post_discharge(!commits).await).await.unwrap();
        assert_eq!(counts(broker.empty(&q).await), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn other_outcomes_wait_for_the_commit_too() {
    let (broker, q) = (TestBroker::start().await, queue("q"));
    broker.fill(&q, 0..3).await;
    let client = broker.connect().await;
    let (transaction, taken) = (client.begin().await, client.consumer(&q).await.take(3).await);
    transaction.settle(&taken[..1], Outcome::Rejected);
    transaction.settle(&taken[1..2], Outcome::Failed);
    transaction.settle(&taken[2..], Outcome::Released);
    client.sync().await;
    assert_eq!(ids(broker.empty(&q).await), NOTHING);
    assert_eq!(ids(broker.empty(&queue("DLQ.q")).await), NOTHING);
    transaction.commit().await.unwrap();
    assert_eq!(counts(broker.empty(&q).await), [(1, 2), (2, 1)]);
    assert_eq!(ids(broker.empty(&queue("DLQ.q")).await), [0]);
}

#[tokio::test(start_paused = true)]
async fn transactions_of_one_connection_are_independent() {
    let (broker, q) = (TestBroker::start().await, queue("q"));
    let client = broker.connect().await;
    let producer = client.new_session().producer(&q).await;
    let (kept, dropped) = (client.begin().await, client.begin().await);
    producer.send_all([letter(1).within(&kept), letter(2).within(&dropped), letter(3)]).await;
    dropped.coordinator.close().await;
    kept.commit().await.unwrap();
    assert_eq!(ids(broker.empty(&q).await), [3, 1]);
}

#[tokio::test(start_paused = true)]
async fn work_for_an_unknown_transaction_is_refused_and_loses_nothing() {
    let (broker, q) = (TestBroker::start().await, queue("q"));
    broker.fill(&q, [1]).await;
    let client = broker.connect().await;
    let over = client.begin().await;
    over.commit().await.unwrap();
    assert_refused(over.commit().await, TransactionError::UnknownId, "no such");
    let sent = client.producer(&q).await.try_send(letter(2).within(&over)).await;
    assert_refused(sent, TransactionError::UnknownId, "no such");
    let consumer = client.consumer(&q).await;
    over.accept(&consumer.take(1).await);
    assert_refused(client.detached(consumer.id).await, TransactionError::UnknownId, "no such");
    assert_eq!(counts(broker.empty(&q).await), [(1, 2)]);
}

#[tokio::test(start_paused = true)]
async fn abandoned_work_times_out_but_an_empty_or_busy_transaction_does_not() {
    let settings = Settings { transaction_timeout: seconds(10), ..settings() };
    let (mut broker, q) = (TestBroker::with(settings).await, queue("q"));
    broker.fill(&q, [1]).await;
    let client = broker.connect().await;
    let abandoned = client.begin().await;
    let empty = Transaction::declare(abandoned.coordinator.clone()).await.unwrap();
    let busy = Transaction::declare(abandoned.coordinator.clone()).await.unwrap();
    let producer = client.producer(&queue("out")).await;
    abandoned.accept(&client.consumer(&q).await.take(1).await);
    for (id, expected) in [(2, vec![]), (3, vec![(1, 2)]), (4, vec![])] {
        producer.send(letter(id).within(&busy)).await;
        broker.pass(seconds(9)).await;
        assert_eq!(counts(broker.empty(&q).await), expected);
    }
    assert_refused(abandoned.commit().await, TransactionError::Timeout, "rolled back");
    empty.commit().await.unwrap();
    busy.commit().await.unwrap();
    assert_eq!(ids(broker.empty(&queue("out")).await), [2, 3, 4]);
}

#[tokio::test(start_paused = true)]
async fn open_transactions_are_limited() {
    let broker = TestBroker::start().await;
    let coordinator = broker.connect().await.try_producer(ProducerLink::Coordinator).await.unwrap();
    let first = Transaction::declare(coordinator.clone()).await.unwrap();
    for _ in 1..16_384 {
        Transaction::post_declare(&coordinator).await;
    }
    let result = Transaction::declare(coordinator.clone()).await;
    assert_refused(result, AmqpError::ResourceLimitExceeded, "16384");
    first.roll_back().await;
    Transaction::declare(coordinator).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_coordinator_rejects_an_ordinary_message_and_goes_on() {
    let broker = TestBroker::start().await;
    let transaction = broker.connect().await.begin().await;
    let sent = transaction.coordinator.try_send(letter(1).to(&queue("q"))).await;
    assert_refused(sent, AmqpError::DecodeError, "malformed");
    transaction.commit().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn what_a_commit_gives_back_comes_before_what_it_sends() {
    let (broker, q) = (TestBroker::start().await, queue("q"));
    broker.fill(&q, [1]).await;
    let client = broker.connect().await;
    let (transaction, consumer) = (client.begin().await, client.consumer(&q).await);
    consumer.grant(9);
    transaction.settle(&consumer.receive(1).await, Outcome::Failed);
    client.producer(&q).await.send(letter(2).within(&transaction)).await;
    transaction.commit().await.unwrap();
    assert_eq!(ids(consumer.receive(2).await), [1, 2]);
}

/// The coordinator offers `amqp:multi-ssns-per-txn`.
#[tokio::test(start_paused = true)]
async fn a_send_over_the_size_limit_on_another_session_fails_the_commit() {
    let settings = Settings { max_message_size: ByteSize(1000), ..settings() };
    let (broker, q) = (TestBroker::with(settings).await, queue("q"));
    let client = broker.connect().await;
    let (transaction, producer) = (client.begin().await, client.new_session().producer(&q).await);
    producer.post(letter(1).within(&transaction)).await;
    producer.post(letter(2).size(2000).within(&transaction)).await;
    assert!(transaction.commit().await.is_err(), "the commit succeeded without one of its sends");
}

#[tokio::test(start_paused = true)]
async fn a_transaction_larger_than_its_queue_commits_and_then_its_producer_waits() {
    let broker = TestBroker::with(with_policy(|policy| policy.max_messages = Some(3))).await;
    let (client, q) = (broker.connect().await, queue("q"));
    let (transaction, producer) = (client.begin().await, client.producer(&q).await);
    producer.send_all((0..10).map(|id| letter(id).within(&transaction))).await;
    transaction.commit().await.unwrap();
    assert_eq!(producer.credit().await, 0);
    assert_eq!(ids(broker.empty(&q).await), all(0..10));
    producer.send(10).await;
}

#[tokio::test(start_paused = true)]
async fn a_transaction_larger_than_memory_fails_rather_than_stall_the_broker() {
    let broker = TestBroker::with(Settings { max_memory: ByteSize::kib(100), ..settings() }).await;
    let (client, q) = (broker.connect().await, queue("q"));
    let (transaction, producer) = (client.begin().await, client.producer(&q).await);
    for id in 0..600 {
        producer.post(letter(id).within(&transaction)).await;
    }
    broker.fill(&q, [600]).await;
    assert_refused(transaction.commit().await, TransactionError::Rollback, "max_memory");
    assert_eq!(ids(broker.empty(&q).await), [600]);
}

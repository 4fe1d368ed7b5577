//! What a folder keeps. A kill is a copy of the folder at the moment of the broker's answer.

use ferrymq_broker::Broker;
use ferrymq_jms::DestinationKind;

use crate::harness::*;

#[tokio::test(start_paused = true)]
async fn a_confirmed_message_is_in_the_folder() {
    let (mut broker, q) = (TestBroker::in_folder(settings()).await, queue("q"));
    for id in 0..3 {
        let producer = broker.connect().await.producer(&q).await;
        producer.send_all([letter(9).persistent(false), letter(id).size(4 << 20)]).await;
        broker.kill_and_restart().await;
    }
    assert_eq!(counts(broker.empty(&q).await), [(0, 1), (1, 1), (2, 1)]);
}

#[tokio::test(start_paused = true)]
async fn a_confirmed_commit_is_in_the_folder_and_open_work_is_not() {
    let mut broker = TestBroker::in_folder(settings()).await;
    let (input, output) = (queue("in"), queue("out"));
    broker.fill(&input, 0..2).await;
    let client = broker.connect().await;
    let (consumer, producer) = (client.consumer(&input).await, client.producer(&output).await);
    let transactions = [client.begin().await, client.begin().await];
    for (id, transaction) in (2..).zip(&transactions) {
        transaction.accept(&consumer.take(1).await);
        producer.send(letter(id).size(2 << 20).within(transaction)).await;
    }
    transactions[1].commit().await.unwrap();
    broker.kill_and_restart().await;
    assert_eq!(ids(broker.empty(&input).await), [0]);
    assert_eq!(ids(broker.empty(&output).await), [3]);
}

#[tokio::test(start_paused = true)]
async fn outcomes_are_in_the_folder_once_a_close_is_answered() {
    let settings = with_policy(|policy| policy.max_attempts = Some(2));
    let (mut broker, q) = (TestBroker::in_folder(settings).await, queue("q"));
    broker.fill(&q, 0..4).await;
    let consumer = broker.connect().await.consumer(&q).await;
    let outcomes = [Outcome::Accepted, Outcome::Rejected, Outcome::Failed, Outcome::Released];
    for (message, outcome) in consumer.take(4).await.into_iter().zip(outcomes) {
        consumer.settle(&[message], outcome);
    }
    consumer.close().await;
    broker.kill_and_restart().await;

    let consumer = broker.connect().await.consumer(&q).await;
    assert_eq!(counts([consumer.settle_next(Outcome::Failed).await]), [(2, 2)]);
    assert_eq!(counts(consumer.take(9).await), [(3, 1)]);
    assert_eq!(ids(broker.empty(&queue("DLQ.q")).await), [1, 2]);
}

#[tokio::test(start_paused = true)]
async fn priorities_and_schedules_are_kept() {
    let (mut broker, q) = (TestBroker::in_folder(settings()).await, queue("q"));
    let start = tokio::time::Instant::now();
    broker.fill(&q, [letter(1).delay(seconds(60)), letter(2), letter(3).priority(8)]).await;
    broker.kill_and_restart().await;
    let consumer = broker.connect().await.consumer(&q).await;
    consumer.grant(9);
    assert_eq!(ids(consumer.receive(2).await), [3, 2]);
    broker.pass(millis(59_999) - start.elapsed()).await;
    assert_eq!(ids(consumer.arrived().await), NOTHING);
    broker.pass(millis(1)).await;
    assert_eq!(ids(consumer.receive(1).await), [1]);
}

#[tokio::test(start_paused = true)]
async fn what_expired_while_the_broker_was_down_is_moved_once() {
    let settings = with_policy(|policy| policy.expiry_queue = Some("expired".into()));
    let (mut broker, q) = (TestBroker::in_folder(settings).await, queue("q"));
    broker.fill(&q, [letter(1).ttl(seconds(1))]).await;
    broker.restart().await;
    broker.restart().await;
    assert_eq!(ids(broker.empty(&q).await), NOTHING);
    assert_eq!(ids(broker.empty(&queue("expired")).await), [1]);
}

#[tokio::test(start_paused = true)]
async fn a_durable_subscription_is_in_the_folder_once_it_is_attached() {
    let mut broker = TestBroker::in_folder(settings()).await;
    let selector = Some("id > 1".to_owned());
    let consume = Consume { selector, no_local: true, ..durable(&topic("a.*"), "s") };
    broker.connect_as("me").await.consume(consume.clone()).await;
    broker.kill_and_restart().await;

    broker.fill(&topic("a.b"), [1, 2]).await;
    let client = broker.connect_as("me").await;
    client.producer(&topic("a.b")).await.send(3).await;
    assert_eq!(ids(client.consume(consume).await.take(9).await), [2]);
}

#[tokio::test(start_paused = true)]
async fn each_subscription_keeps_its_own_place() {
    let (mut broker, t) = (TestBroker::in_folder(settings()).await, topic("t"));
    let client = broker.connect_as("me").await;
    let ahead = client.consume(durable(&t, "ahead")).await;
    client.consume(shared(&t, "behind", true)).await;
    client.consume(shared(&t, "brief", false)).await;
    broker.fill(&t, 0..3).await;
    ahead.accept(&ahead.take(2).await);
    client.sync().await;
    broker.restart().await;

    let client = broker.connect_as("me").await;
    assert_eq!(ids(client.consume(durable(&t, "ahead")).await.take(9).await), [2]);
    assert_eq!(ids(client.consume(shared(&t, "behind", true)).await.take(9).await), [0, 1, 2]);
    assert_eq!(ids(client.consume(shared(&t, "brief", false)).await.take(9).await), NOTHING);
}

#[tokio::test(start_paused = true)]
async fn nothing_of_a_deleted_subscription_comes_back() {
    let (mut broker, t) = (TestBroker::in_folder(settings()).await, topic("t"));
    let client = broker.connect_as("me").await;
    client.consume(durable(&t, "s")).await.close().await;
    let (transaction, producer) = (client.begin().await, client.producer(&t).await);
    producer.send_all([letter(1), letter(2).within(&transaction)]).await;
    client.unsubscribe("s", false).await.unwrap();
    transaction.commit().await.unwrap();
    broker.kill_and_restart().await;

    let client = broker.connect_as("me").await;
    assert_refused(client.unsubscribe("s", false).await, AmqpError::NotFound, "s");
    broker.fill(&queue("successor"), [3]).await;
    broker.restart().await;
    assert_eq!(ids(broker.empty(&queue("successor")).await), [3]);
}

#[tokio::test(start_paused = true)]
async fn a_temporary_queue_is_not_kept() {
    let mut broker = TestBroker::in_folder(settings()).await;
    let owner = broker.connect().await;
    let (temporary, _) = owner.temporary(DestinationKind::TemporaryQueue).await;
    broker.fill(&temporary, [1]).await;
    broker.kill_and_restart().await;
    let found = broker.connect().await.try_consume(Consume::new(temporary)).await;
    assert_refused(found, AmqpError::NotFound, "deleted");
}

#[tokio::test(start_paused = true)]
async fn a_second_broker_on_the_folder_is_refused() {
    let broker = TestBroker::in_folder(settings()).await;
    let error = Broker::in_folder(broker.folder()).await.unwrap_err().to_string();
    assert!(error.contains(broker.folder().to_str().unwrap()), "{error}");
    broker.fill(&queue("q"), [1]).await;
}

#[tokio::test]
async fn files_that_are_not_the_brokers_are_left_alone() {
    for name in ["notes.txt", "spare", "spill/notes.txt"] {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join(name);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(&file, "mine").unwrap();
        for _ in 0..2 {
            match Broker::in_folder(folder.path()).await {
                Ok(broker) => broker.shutdown().await.unwrap(),
                Err(error) => assert!(error.to_string().contains(name), "{error}"),
            }
        }
        assert_eq!(std::fs::read_to_string(&file).ok().as_deref(), Some("mine"), "{name}");
    }
}

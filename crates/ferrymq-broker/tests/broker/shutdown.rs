//! Stopping the broker.

use ferrymq_broker::Broker;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

use crate::harness::*;

#[tokio::test(start_paused = true)]
async fn clients_are_told_why() {
    let mut broker = TestBroker::start().await;
    let client = broker.connect().await;
    broker.stop().await;
    assert_refused(client.closed().await, ConnectionError::ConnectionForced, "shutting down");
}

#[tokio::test(start_paused = true)]
async fn silent_and_stalled_clients_do_not_hold_it_up() {
    let (mut broker, q) = (TestBroker::in_folder(settings()).await, queue("q"));
    let _silent = broker.stream();
    let stalled = broker.connect().await.consumer(&q).await;
    stalled.listen(1000).await;
    broker.fill(&q, (0..40).map(|id| letter(id).size(100_000))).await;
    broker.restart().await;
    assert_eq!(ids(broker.empty(&q).await), all(0..40));
}

#[tokio::test(start_paused = true)]
async fn messages_in_hand_are_marked_redelivered_but_never_blamed() {
    let settings = with_policy(|policy| policy.max_attempts = Some(1));
    let (mut broker, q) = (TestBroker::in_folder(settings).await, queue("q"));
    broker.fill(&q, 0..3).await;
    for _ in 0..3 {
        let client = broker.connect().await;
        let transaction = client.begin().await;
        transaction.accept(&client.consumer(&q).await.take(2).await[..1]);
        client.sync().await;
        let idle = broker.connect().await.consume(selecting(&q, "id < 2")).await;
        idle.listen(9).await;
        broker.restart().await;
    }
    assert_eq!(counts(broker.empty(&q).await), [(0, 4), (1, 4), (2, 1)]);
}

#[tokio::test(start_paused = true)]
async fn sends_in_flight_are_kept_in_order_up_to_the_last_confirmed() {
    let (mut broker, q) = (TestBroker::in_folder(settings()).await, queue("q"));
    let producer = broker.connect().await.producer(&q).await;
    for id in 0..1000 {
        producer.post(letter(id).size(2000)).await;
    }
    producer.client.flush().await;
    broker.restart().await;
    producer.client.closed().await.unwrap_err();
    let confirmed = producer.client.wire().outcomes.len();
    let kept = ids(broker.empty(&q).await);
    assert!(kept.len() >= confirmed, "{confirmed} confirmed, {} kept", kept.len());
    assert_eq!(kept, all(0..kept.len() as u32));
}

#[tokio::test]
async fn it_frees_the_port_and_the_folder() {
    let folder = tempfile::tempdir().unwrap();
    let first = Broker::in_folder(folder.path()).await.unwrap();
    let listen = first.address();
    first.shutdown().await.unwrap();
    let data_dir = Some(folder.path().to_owned());
    let second = Broker::start(Settings { listen, data_dir, ..settings() }).await.unwrap();
    second.shutdown().await.unwrap();
}

#[tokio::test]
async fn dropping_the_handle_ends_its_connections() {
    let broker = Broker::in_memory().await.unwrap();
    let mut stream = TcpStream::connect(broker.address()).await.unwrap();
    drop(broker);
    let mut rest = Vec::new();
    let ended = tokio::time::timeout(seconds(20), stream.read_to_end(&mut rest)).await;
    assert!(ended.is_ok(), "the connection is still open");
}

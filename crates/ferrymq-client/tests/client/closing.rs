use anyhow::Result;
use ferrymq_client::{ErrorKind, SessionMode};
use futures_util::{FutureExt, StreamExt};

use crate::fixture::{expect_left, kind, receive, send, start};

#[tokio::test]
async fn closing_a_connection_ends_every_wait_and_every_later_call() -> Result<()> {
    let (_broker, connection, queue) = start().await?;
    let session = connection.session(SessionMode::Transacted).await?;
    let producer = session.producer(&queue).await?;
    let (mut first, mut second) =
        (session.consumer(&queue).await?, session.consumer(&queue).await?);

    let (received, streamed, ended, closed) = tokio::join!(biased; first.receive(), second.next(), connection.closed(), connection.close());
    ended.and(closed)?;
    assert!(streamed.is_none());
    let kinds = [
        kind(received),
        kind(producer.send("late").await),
        kind(session.commit().await),
        kind(session.acknowledge()),
        kind(session.consumer(&queue).await),
        kind(connection.producer(&queue).await),
        kind(connection.start()),
    ];
    assert_eq!(kinds, [ErrorKind::Closed; 7]);
    first.close().await?;
    session.close().await?;
    Ok(connection.close().await?)
}

#[tokio::test]
async fn handles_dropped_outside_the_runtime_lose_nothing() -> Result<()> {
    let (broker, observer, queue) = start().await?;
    let producer = ferrymq_client::connect(broker.url()).await?.producer(&queue).await?;
    for _ in 0..100 {
        producer.send("x").pipelined().await?;
    }
    std::thread::spawn(move || drop(producer)).join().expect("dropping does not panic");
    expect_left(&observer, &queue, &["x"; 100].join(" ")).await
}

#[tokio::test]
async fn short_lived_consumers_take_messages_in_order() -> Result<()> {
    let (broker, connection, queue) = start().await?;
    send(&connection, &queue, "a b c d e f g h").await?;
    let connection = ferrymq_client::connect(format!("{}?prefetch=2", broker.url())).await?;
    let session = connection.session(SessionMode::Client).await?;
    for (first, second) in [("a", "b"), ("c", "d"), ("e", "f"), ("g", "h")] {
        assert!(connection.consumer(&queue).into_future().now_or_never().is_none());
        assert_eq!(receive(&mut connection.consumer(&queue).await?, 1).await?, first);
        assert_eq!(receive(&mut session.consumer(&queue).await?, 1).await?, second);
    }
    Ok(())
}

#[tokio::test]
async fn without_failover_a_broker_that_shuts_down_fails_every_wait() -> Result<()> {
    let (broker, _, queue) = start().await?;
    let connection = ferrymq_client::connect(format!("{}?failover=false", broker.url())).await?;
    let session = connection.session(SessionMode::Transacted).await?;
    session.producer(&queue).await?.send("undone").await?;
    let mut consumer = connection.consumer(&queue).await?;

    let (received, stopped) = tokio::join!(consumer.receive(), broker.shutdown());
    stopped?;
    assert_eq!(kind(received), ErrorKind::Connection);
    assert_eq!(kind(connection.closed().await), ErrorKind::Connection);
    assert_eq!(kind(session.commit().await), ErrorKind::TransactionRolledBack);
    Ok(connection.close().await?)
}

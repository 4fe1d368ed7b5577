use std::time::Duration;

use anyhow::Result;
use ferrymq_broker::{Policy, Settings};
use ferrymq_client::{Destination, ErrorKind, SessionMode};
use futures_util::FutureExt;

use crate::fixture::{expect, expect_left, kind, receive, send, start, start_with};

#[tokio::test]
async fn every_rollback_restores_the_original_order() -> Result<()> {
    let (_broker, connection, queue) = start().await?;
    for prefetch in [0, 3, 1000] {
        send(&connection, &queue, "a b c d e f").await?;
        let session = connection.session(SessionMode::Transacted).await?;
        let mut consumer = session.consumer(&queue).prefetch(prefetch).await?;
        for attempt in 0..8 {
            let marks = "+".repeat(attempt);
            assert_eq!(receive(&mut consumer, 2).await?, format!("a{marks} b{marks}"));
            session.rollback().await?;
        }
        expect(&mut consumer, "a++++++++ b++++++++ c d e f").await?;
        session.commit().await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_commit_waits_for_pipelined_sends_and_outlives_their_producer() -> Result<()> {
    let (_broker, connection, queue) = start().await?;
    let session = connection.session(SessionMode::Transacted).await?;
    for text in ["a", "b"] {
        session.producer(&queue).await?.send(text).pipelined().await?;
    }
    expect_left(&connection, &queue, "").await?;
    session.commit().await?;
    expect_left(&connection, &queue, "a b").await
}

#[tokio::test]
async fn the_messages_of_a_dropped_consumer_stay_in_the_transaction() -> Result<()> {
    let (_broker, connection, queue) = start().await?;
    send(&connection, &queue, "a b c").await?;
    let session = connection.session(SessionMode::Transacted).await?;
    assert_eq!(receive(&mut session.consumer(&queue).await?, 1).await?, "a");
    session.commit().await?;
    assert_eq!(receive(&mut session.consumer(&queue).await?, 1).await?, "b");
    session.rollback().await?;
    expect_left(&connection, &queue, "b+ c").await
}

#[tokio::test]
async fn a_failed_send_rolls_the_transaction_back() -> Result<()> {
    let policy = vec![Policy { auto_create: Some(false), ..Policy::new("missing") }];
    let (_broker, connection, queue) =
        start_with(Settings { policy, ..Settings::any_port() }).await?;
    send(&connection, &queue, "a b").await?;
    let session = connection.session(SessionMode::Transacted).await?;
    let (mut consumer, producer) =
        (session.consumer(&queue).await?, session.anonymous_producer().await?);

    consumer.receive().await?;
    producer.send("undone").to(&queue).await?;
    producer.send("refused").to(&Destination::queue("missing")).pipelined().await?;
    assert_eq!(kind(session.commit().await), ErrorKind::TransactionRolledBack);

    expect(&mut consumer, "a+ b").await?;
    session.commit().await?;
    Ok(connection.close().await?)
}

#[tokio::test]
async fn a_cancelled_commit_or_rollback_completes_before_the_next_work() -> Result<()> {
    let (_broker, connection, queue) = start().await?;
    let session = connection.session(SessionMode::Transacted).await?;
    let (mut consumer, producer) =
        (session.consumer(&queue).await?, session.producer(&queue).await?);
    producer.send("a").await?;
    assert!(session.commit().now_or_never().is_none());
    producer.send("undone").await?;
    consumer.receive().await?;
    assert!(session.rollback().now_or_never().is_none());
    expect(&mut consumer, "a+").await
}

#[tokio::test]
async fn an_abandoned_transaction_is_rolled_back_and_the_session_lives_on() -> Result<()> {
    let transaction_timeout = Duration::from_millis(300);
    let (_broker, connection, queue) =
        start_with(Settings { transaction_timeout, ..Settings::any_port() }).await?;
    send(&connection, &queue, "a").await?;
    let session = connection.session(SessionMode::Transacted).await?;
    receive(&mut session.consumer(&queue).await?, 1).await?;

    expect_left(&connection, &queue, "a+").await?;
    assert_eq!(kind(session.commit().await), ErrorKind::TransactionRolledBack);
    session.producer(&queue).await?.send("b").pipelined().await?;
    session.commit().await?;
    expect_left(&connection, &queue, "b").await
}

#[tokio::test]
async fn each_mode_has_only_its_own_ways_to_conclude() -> Result<()> {
    let (_broker, connection, _) = start().await?;
    let plain = connection.session(SessionMode::Client).await?;
    let transacted = connection.session(SessionMode::Transacted).await?;
    let kinds =
        [plain.commit().await, plain.rollback().await, transacted.recover().await].map(kind);
    assert_eq!(kinds, [ErrorKind::IllegalState; 3]);
    plain.recover().await?;
    transacted.commit().await?;
    Ok(transacted.rollback().await?)
}

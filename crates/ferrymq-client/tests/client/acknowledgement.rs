use anyhow::Result;
use ferrymq_client::property::DEAD_LETTER_REASON;
use ferrymq_client::{Destination, ErrorKind, SessionMode};

use crate::fixture::{expect, expect_left, kind, receive, send, start};

#[tokio::test]
async fn closing_a_session_counts_only_what_was_received_and_not_acknowledged() -> Result<()> {
    let (_broker, connection, queue) = start().await?;
    for (mode, left) in [
        (SessionMode::Auto, "c d"),
        (SessionMode::DupsOk, "c d"),
        (SessionMode::Client, "a+ b+ c d"),
        (SessionMode::Individual, "a+ b+ c d"),
        (SessionMode::Transacted, "a+ b+ c d"),
    ] {
        send(&connection, &queue, "a b c d").await?;
        let session = connection.session(mode).await?;
        let mut consumer = session.consumer(&queue).await?;
        assert_eq!(receive(&mut consumer, 2).await?, "a b");
        session.close().await?;
        expect_left(&connection, &queue, left).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_client_acknowledgement_covers_the_whole_session() -> Result<()> {
    let (_broker, connection, queue) = start().await?;
    let other = Destination::queue("other");
    send(&connection, &queue, "a b").await?;
    send(&connection, &other, "x").await?;

    let session = connection.session(SessionMode::Client).await?;
    let mut consumer = session.consumer(&queue).await?;
    let first = consumer.receive().await?;
    session.consumer(&other).await?.receive().await?;
    first.acknowledge()?;
    consumer.receive().await?;
    session.close().await?;

    expect_left(&connection, &queue, "b+").await?;
    expect_left(&connection, &other, "").await
}

#[tokio::test]
async fn recover_redelivers_in_order_ahead_of_the_prefetch() -> Result<()> {
    let (_broker, connection, queue) = start().await?;
    for prefetch in [0, 2, 1000] {
        send(&connection, &queue, "a b c d e").await?;
        let session = connection.session(SessionMode::Individual).await?;
        let mut consumer = session.consumer(&queue).prefetch(prefetch).await?;
        let a = consumer.receive().await?;
        consumer.receive().await?.acknowledge()?;
        consumer.receive().await?;

        session.recover().await?;
        assert_eq!(kind(a.acknowledge()), ErrorKind::IllegalState);
        expect(&mut consumer, "a+ c+ d e").await?;
        session.acknowledge()?;
    }
    Ok(())
}

#[tokio::test]
async fn repeated_recovery_does_not_hold_the_prefetch_back() -> Result<()> {
    let (_broker, connection, queue) = start().await?;
    send(&connection, &queue, "a b c d e f").await?;
    let session = connection.session(SessionMode::Client).await?;
    let mut consumer = session.consumer(&queue).prefetch(3).await?;
    for _ in 0..8 {
        consumer.receive().await?;
        session.recover().await?;
    }
    expect(&mut consumer, "a++++++++ b c d e f").await
}

#[tokio::test]
async fn a_closed_consumer_frees_its_prefetch_and_keeps_what_it_handed_over() -> Result<()> {
    let (_broker, connection, queue) = start().await?;
    send(&connection, &queue, "a b c").await?;
    let session = connection.session(SessionMode::Client).await?;
    let mut consumer = session.consumer(&queue).await?;
    let message = consumer.receive().await?;
    consumer.close().await?;
    expect_left(&connection, &queue, "b c").await?;

    message.acknowledge()?;
    session.close().await?;
    expect_left(&connection, &queue, "").await
}

#[tokio::test]
async fn a_message_can_be_retried_and_rejected_only_while_it_is_unacknowledged() -> Result<()> {
    let (_broker, connection, queue) = start().await?;
    send(&connection, &queue, "a").await?;
    let mut consumer = connection.session(SessionMode::Individual).await?.consumer(&queue).await?;
    consumer.receive().await?.retry()?;
    let again = consumer.receive().await?;
    assert_eq!(again.delivery_count(), 2);
    again.reject(&format!("out of stock {}", "é".repeat(1 << 20)))?;
    assert_eq!(kind(again.retry()), ErrorKind::IllegalState);

    let letter = connection.consumer(Destination::queue("DLQ.work")).await?.receive().await?;
    assert!(letter.property::<String>(DEAD_LETTER_REASON)?.contains("out of stock"));
    assert_eq!(kind(letter.reject("it is already acknowledged")), ErrorKind::IllegalState);
    Ok(())
}

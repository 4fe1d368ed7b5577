use std::time::Duration;

use anyhow::Result;
use ferrymq_client::{ErrorKind, Message, SessionMode};
use futures_util::{FutureExt, StreamExt, TryStreamExt};

use crate::fixture::{expect, expect_left, kind, send, start};

#[tokio::test]
async fn no_wait_finds_every_confirmed_message_at_any_prefetch() -> Result<()> {
    let (_broker, connection, queue) = start().await?;
    let producer = connection.producer(&queue).await?;
    for prefetch in [0, 1, 3, 1000, u32::MAX] {
        let mut consumer = connection.consumer(&queue).prefetch(prefetch).await?;
        for batch in 0..6 {
            for _ in 0..batch {
                producer.send("here").await?;
            }
            for _ in 0..batch {
                assert!(consumer.receive_no_wait().await?.is_some(), "prefetch {prefetch}");
            }
            assert!(consumer.receive_no_wait().await?.is_none());
        }
    }
    Ok(())
}

#[tokio::test]
async fn cancelled_receives_lose_nothing() -> Result<()> {
    let (_broker, connection, queue) = start().await?;
    let texts: Vec<_> = (0..300).map(|number| number.to_string()).collect();
    for prefetch in [0, 1, 7] {
        let mut consumer = connection.consumer(&queue).prefetch(prefetch).await?;
        send(&connection, &queue, &texts.join(" ")).await?;
        let mut received = Vec::new();
        for turn in 0.. {
            let message = match turn % 3 {
                0 => consumer.receive().now_or_never().transpose()?,
                1 => consumer.receive_no_wait().now_or_never().transpose()?.flatten(),
                _ => consumer.next().now_or_never().flatten().transpose()?,
            };
            received.extend(message.map(|message| message.text().map(str::to_owned)).transpose()?);
            if received.len() == texts.len() {
                break;
            }
            tokio::task::yield_now().await;
        }
        assert_eq!(received, texts);
    }
    Ok(())
}

#[tokio::test]
async fn without_prefetch_a_time_out_leaves_later_messages_to_others() -> Result<()> {
    let (_broker, connection, queue) = start().await?;
    let mut idle = connection.consumer(&queue).prefetch(0).await?;
    assert!(idle.receive_timeout(Duration::from_millis(1)).await?.is_none());
    send(&connection, &queue, "a b").await?;
    expect_left(&connection, &queue, "a b").await
}

#[tokio::test]
async fn a_stopped_connection_hands_nothing_over_until_it_is_started() -> Result<()> {
    let (_broker, connection, queue) = start().await?;
    connection.stop()?;
    send(&connection, &queue, "a").await?;
    assert!(connection.browser(&queue).await?.next_message().await?.is_some());

    let mut consumer = connection.consumer(&queue).await?;
    assert!(consumer.receive_no_wait().await?.is_none());
    assert!(consumer.receive_timeout(Duration::from_millis(10)).await?.is_none());

    let (received, started) =
        tokio::join!(biased; consumer.receive(), async { connection.start() });
    started?;
    assert_eq!(received?.text()?, "a");
    Ok(())
}

#[tokio::test]
async fn a_bad_selector_fails_that_one_call() -> Result<()> {
    let (_broker, connection, queue) = start().await?;
    let session = connection.session(SessionMode::Auto).await?;
    let error = session.consumer(&queue).selector("a = = 1").await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidSelector);
    assert!(error.to_string().contains("column 5"), "{error}");
    assert_eq!(
        kind(session.browser(&queue).selector("a LIKE 1").await),
        ErrorKind::InvalidSelector
    );

    send(&connection, &queue, "a").await?;
    expect(&mut session.consumer(&queue).selector(" ").await?, "a").await
}

#[tokio::test]
async fn a_browser_shows_a_backlog_beyond_its_prefetch_and_leaves_it() -> Result<()> {
    let (broker, connection, queue) = start().await?;
    let producer = connection.producer(&queue).await?;
    for number in 0..100 {
        producer.send(Message::empty().with_property("number", number)?).await?;
    }
    for prefetch in [0, 1, 7, 1000] {
        let connection =
            ferrymq_client::connect(format!("{}?prefetch={prefetch}", broker.url())).await?;
        let browser = connection.browser(&queue).selector("number >= 10").await?;
        let shown: Vec<i32> = browser
            .map(|message| anyhow::Ok(message?.property::<i32>("number")?))
            .try_collect()
            .await?;
        assert_eq!(shown, Vec::from_iter(10..100));
    }
    Ok(())
}

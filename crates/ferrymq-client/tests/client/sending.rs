use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;
use ferrymq_broker::{Broker, ByteSize, Policy, Settings};
use ferrymq_client::{DeliveryMode, Destination, ErrorKind, Priority, SendOptions};
use futures_util::FutureExt;
use tokio::task::JoinSet;

use crate::fixture::{expect, expect_left, kind, start, start_with};

#[tokio::test]
async fn a_send_has_the_jms_defaults_and_returns_the_headers_that_arrive() -> Result<()> {
    let (_broker, connection, queue) = start().await?;
    let producer = connection.producer(&queue).await?;
    let mut consumer = connection.consumer(&queue).await?;
    let custom = SendOptions {
        delivery_mode: DeliveryMode::NonPersistent,
        priority: Priority::HIGHEST,
        time_to_live: Duration::from_secs(3600),
        delivery_delay: Duration::from_millis(1),
        disable_message_id: true,
        disable_timestamp: true,
    };
    for (producer, mode, priority, is_default) in [
        (producer.clone(), DeliveryMode::Persistent, 4, true),
        (producer.with_options(custom), DeliveryMode::NonPersistent, 9, false),
    ] {
        let sent = producer.send("text").await?;
        assert_eq!((sent.delivery_mode(), sent.priority().level()), (mode, priority));
        assert_eq!(sent.expiration().is_none(), is_default);
        assert_eq!(sent.message_id().is_some(), is_default);
        assert_eq!(sent.timestamp().is_some(), is_default);

        let received = consumer.receive().await?;
        assert_eq!((received.delivery_mode(), received.priority().level()), (mode, priority));
        assert_eq!(received.destination(), *sent.destination());
        assert_eq!(received.message_id().as_deref(), sent.message_id().as_deref());
        assert_eq!(received.timestamp(), sent.timestamp());
        assert_eq!(received.expiration(), sent.expiration());
        assert_eq!(received.delivery_time(), sent.delivery_time());
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn tasks_that_share_a_producer_keep_their_order_and_get_distinct_ids() -> Result<()> {
    let (_broker, connection, queue) = start().await?;
    let producer = connection.producer(&queue).await?;
    let mut tasks = JoinSet::new();
    for task in 0..8_u8 {
        let producer = producer.clone();
        tasks.spawn(async move {
            let mut ids = Vec::new();
            for number in 0..2000_u16 {
                let body = [&[task][..], &number.to_be_bytes()].concat();
                ids.extend(producer.send(body).pipelined().await?.sent().message_id());
            }
            producer.flush().await.map(|()| ids)
        });
    }

    let mut consumer = connection.consumer(&queue).await?;
    let (mut next, mut received_ids) = ([0_u16; 8], HashSet::new());
    for _ in 0..16_000 {
        let message = consumer.receive().await?;
        let (task, number) = message.bytes()?.split_at(1);
        assert_eq!(number, next[task[0] as usize].to_be_bytes());
        next[task[0] as usize] += 1;
        assert!(received_ids.insert(message.message_id().unwrap_or_default().into_owned()));
    }
    for ids in tasks.join_all().await {
        assert!(ids?.iter().all(|id| received_ids.contains(id)));
    }
    Ok(())
}

#[tokio::test]
async fn large_and_small_messages_arrive_whole_and_in_order() -> Result<()> {
    let (_broker, connection, queue) = start().await?;
    let producer = connection.producer(&queue).await?;
    let bodies = [5 << 20, 3, 200 << 10, 1 << 20, 0]
        .map(|size| (0..size).map(|n| (n % 251) as u8).collect::<Vec<_>>());
    for body in &bodies {
        producer.send(&body[..]).pipelined().await?;
    }
    let mut consumer = connection.consumer(&queue).await?;
    for body in &bodies {
        assert!(consumer.receive().await?.bytes()? == body);
    }
    Ok(producer.flush().await?)
}

#[tokio::test]
async fn an_oversized_message_fails_that_one_send() -> Result<()> {
    let settings = Settings { max_message_size: ByteSize::kib(4), ..Settings::any_port() };
    let (_broker, connection, queue) = start_with(settings).await?;
    let producer = connection.producer(&queue).await?;
    assert_eq!(kind(producer.send(vec![0_u8; 5000]).await), ErrorKind::ResourceAllocation);
    producer.send("small").await?;
    expect_left(&connection, &queue, "small").await
}

#[tokio::test]
async fn a_send_that_is_cancelled_without_credit_sends_nothing() -> Result<()> {
    let policy = vec![Policy { max_messages: Some(1), ..Policy::new("#") }];
    let (_broker, connection, queue) =
        start_with(Settings { policy, ..Settings::any_port() }).await?;
    let producer = connection.producer(&queue).await?;
    let mut taken = vec!["taken"];
    producer.send("taken").await?;
    while let Some(confirmation) = producer.send("taken").pipelined().now_or_never() {
        confirmation?.await?;
        taken.push("taken");
    }
    let mut consumer = connection.consumer(&queue).await?;
    expect(&mut consumer, &taken.join(" ")).await?;
    producer.send("last").await?;
    expect(&mut consumer, "last").await
}

#[tokio::test]
async fn an_anonymous_producer_tells_a_queue_from_a_topic_of_the_same_name() -> Result<()> {
    let (_broker, connection, queue) = start().await?;
    let topic = Destination::topic(queue.name());
    let mut subscriber = connection.consumer(&topic).await?;
    let producer = connection.anonymous_producer().await?;
    producer.send("queued").to(&queue).await?;
    producer.send("published").to(&topic).await?;
    expect(&mut subscriber, "published").await?;
    expect_left(&connection, &queue, "queued").await
}

#[tokio::test]
async fn a_wrong_destination_fails_that_one_call() -> Result<()> {
    let policy = vec![Policy { auto_create: Some(false), ..Policy::new("missing") }];
    let (_broker, connection, queue) =
        start_with(Settings { policy, ..Settings::any_port() }).await?;
    let (missing, nameless) = (Destination::queue("missing"), Destination::queue(""));
    let (named, anonymous) =
        (connection.producer(&queue).await?, connection.anonymous_producer().await?);
    let kinds = [
        kind(connection.producer(&missing).await),
        kind(connection.producer(&nameless).await),
        kind(connection.consumer(&missing).await),
        kind(connection.browser(Destination::topic("news")).await),
        kind(named.send("lost").to(&missing).await),
        kind(anonymous.send("lost").await),
        kind(anonymous.send("lost").to(&missing).await),
        kind(anonymous.send("lost").to(&nameless).await),
    ];
    assert_eq!(kinds, [ErrorKind::InvalidDestination; 8]);
    anonymous.send("kept").to(&queue).await?;
    expect_left(&connection, &queue, "kept").await
}

#[tokio::test]
async fn a_message_names_its_user_only_on_request() -> Result<()> {
    let (user, password) = (Some("ann".into()), Some("secret".into()));
    let broker = Broker::start(Settings { user, password, ..Settings::any_port() }).await?;
    let queue = Destination::queue("work");
    for (option, expected) in [("", None), ("?send_user_id=true", Some("ann"))] {
        let url = format!("amqp://ann:secret@{}{option}", broker.address());
        let connection = ferrymq_client::connect(url).await?;
        connection.producer(&queue).await?.send("text").await?;
        assert_eq!(connection.consumer(&queue).await?.receive().await?.user_id(), expected);
        connection.close().await?;
    }
    Ok(())
}

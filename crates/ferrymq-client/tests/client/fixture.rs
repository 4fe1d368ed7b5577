//! An in-process broker, and short ways to fill and read its queues.

use anyhow::Result;
use ferrymq_broker::{Broker, Settings};
use ferrymq_client::{Connection, Consumer, Destination, ErrorKind};

/// A broker, a connection to it, and a queue.
pub async fn start() -> Result<(Broker, Connection, Destination)> {
    start_with(Settings::any_port()).await
}

pub async fn start_with(settings: Settings) -> Result<(Broker, Connection, Destination)> {
    let broker = Broker::start(settings).await?;
    let connection = ferrymq_client::connect(broker.url()).await?;
    Ok((broker, connection, Destination::queue("work")))
}

/// Sends one text message for each of the words in `texts`.
pub async fn send(connection: &Connection, destination: &Destination, texts: &str) -> Result<()> {
    let producer = connection.producer(destination).await?;
    for text in texts.split(' ') {
        producer.send(text).pipelined().await?;
    }
    Ok(producer.close().await?)
}

/// The texts of the next `count` messages, with a `+` for each earlier delivery.
pub async fn receive(consumer: &mut Consumer, count: usize) -> Result<String> {
    let mut texts = Vec::new();
    for _ in 0..count {
        let message = consumer.receive().await?;
        texts.push(format!(
            "{}{}",
            message.text()?,
            "+".repeat(message.delivery_count() as usize - 1)
        ));
    }
    Ok(texts.join(" "))
}

/// Checks that `consumer` gets the `expected` words, as [`receive`] shows them, and no more.
pub async fn expect(consumer: &mut Consumer, expected: &str) -> Result<()> {
    assert_eq!(receive(consumer, expected.split_whitespace().count()).await?, expected);
    let extra = consumer.receive_no_wait().await?;
    assert!(extra.is_none(), "after {expected:?} came {:?}", extra.map(|found| found.body()));
    Ok(())
}

/// [`expect`] for a new consumer of `queue`.
pub async fn expect_left(connection: &Connection, queue: &Destination, left: &str) -> Result<()> {
    expect(&mut connection.consumer(queue).await?, left).await
}

/// The kind of the error that a call must have failed with.
#[track_caller]
pub fn kind<T: std::fmt::Debug>(outcome: ferrymq_client::Result<T>) -> ErrorKind {
    outcome.expect_err("the call should fail").kind()
}

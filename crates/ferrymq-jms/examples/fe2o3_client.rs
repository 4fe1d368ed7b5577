//! JMS messages on fe2o3-amqp's own client: sends each kind of body to a queue, and reads it back.
//!
//! `cargo run -p ferrymq-jms --example fe2o3_client -- amqp://127.0.0.1:5672 queue://tour`

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use fe2o3_amqp::{Connection, Receiver, Sender, Session};
use ferrymq_jms::{AmqpBody, Arrival, Destination, Message, ReceivedMessage, SendHeaders, Value};

#[derive(serde::Serialize)]
struct Order {
    item: &'static str,
    grams: u16,
}

#[tokio::main]
async fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let url = arguments.next().unwrap_or_else(|| "amqp://127.0.0.1:5672".into());
    let queue = arguments.next().as_deref().unwrap_or("queue://tour").parse()?;
    let tour = tokio::time::timeout(Duration::from_secs(30), tour(&url, &queue));
    tour.await.context("the broker did not answer within 30 s")?
}

async fn tour(url: &str, queue: &Destination) -> Result<()> {
    let messages = [
        Message::text("2 kg of tea").with_property("region", "EU")?,
        Message::bytes(vec![0xca, 0xfe]),
        Message::map([("item", Value::from("tea")), ("grams", Value::from(250))]),
        Message::stream([Value::from(true), Value::from(21.5)]),
        Message::object(&Order { item: "tea", grams: 250 })?,
    ];

    let mut connection = Connection::open("fe2o3-client", url).await?;
    let mut session = Session::begin(&mut connection).await?;
    let mut sender = Sender::builder().name("producer").target(queue).attach(&mut session).await?;
    let mut receiver =
        Receiver::builder().name("consumer").source(queue).attach(&mut session).await?;

    for message in messages {
        let outcome = sender.send(message.to_amqp(&SendHeaders::new(queue))?).await?;
        ensure!(outcome.is_accepted(), "the broker did not take the message: {outcome:?}");

        let delivery = receiver.recv::<AmqpBody>().await?;
        let received = ReceivedMessage::from_amqp(delivery.message(), &Arrival::new(queue))?;
        println!("{:>6}: {:?}", received.body_kind(), received.body()?);
        ensure!(received.to_message()? == message, "{queue} held an earlier message");
        receiver.accept(&delivery).await?;
    }

    sender.close().await?;
    receiver.close().await?;
    session.end().await?;
    Ok(connection.close().await?)
}

//! `ferrymq demo`: each type of message, through an embedded broker and back.

use std::io::{self, Write};

use anyhow::Result;
use ferrymq_broker::Broker;
use ferrymq_client::{BytesWriter, Connection, Destination, Map, Message, Value};
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
struct Booking {
    passenger: String,
    seats: Vec<u8>,
}

pub async fn run() -> Result<()> {
    let broker = Broker::in_memory().await?;
    let connection = ferrymq_client::connect(broker.url()).await?;
    let out = &mut io::stdout();

    writeln!(out, "A broker runs inside this program, at {}.\n", broker.url())?;
    writeln!(out, "Each JMS body type goes through queue://tour, and is read on arrival:")?;
    body_types(&connection, out).await?;
    writeln!(out, "\nTwo notices go to topic://notices, where selectors pick by property:")?;
    selectors(&connection, out).await?;
    writeln!(out, "\nNext, run `ferrymq broker`, and in another terminal:")?;
    writeln!(out, "  ferrymq send queue://orders \"2 kg of tea\"")?;
    writeln!(out, "  ferrymq receive queue://orders --count 1")?;

    connection.close().await?;
    Ok(broker.shutdown().await?)
}

async fn body_types(connection: &Connection, out: &mut impl Write) -> Result<()> {
    let queue = Destination::queue("tour");
    let producer = connection.producer(&queue).await?;
    let mut consumer = connection.consumer(&queue).await?;

    producer.send("The ferry leaves at noon").await?;
    writeln!(out, "  TextMessage    {:?}", consumer.receive().await?.text()?)?;

    let mut bytes = BytesWriter::new();
    bytes.write_i32(240).write_utf("passengers")?;
    producer.send(bytes).await?;
    let mut reader = consumer.receive().await?.bytes_reader()?;
    let (number, unit) = (reader.read_i32()?, reader.read_utf()?);
    writeln!(out, "  BytesMessage   int {number}, then UTF {unit:?}, in Java's layout")?;

    producer.send(Map::new().with("port", "Tórshavn").with("berth", 3)).await?;
    let map = consumer.receive().await?.map()?;
    let (port, berth): (String, i64) = (map.get("port")?, map.get("berth")?);
    writeln!(out, "  MapMessage     port = {port:?}, berth = {berth}")?;

    producer.send(Message::stream([Value::from(18.5), Value::from(true)])).await?;
    let mut stream = consumer.receive().await?.stream()?;
    let (knots, on_time): (f64, bool) = (stream.read()?, stream.read()?);
    writeln!(out, "  StreamMessage  double {knots}, then boolean {on_time}")?;

    let booking = Booking { passenger: "Ada".into(), seats: vec![12, 13] };
    producer.send(Message::object(&booking)?).await?;
    let booking: Booking = consumer.receive().await?.object()?;
    Ok(writeln!(out, "  ObjectMessage  {booking:?}")?)
}

async fn selectors(connection: &Connection, out: &mut impl Write) -> Result<()> {
    let topic = Destination::topic("notices");
    let mut subscribers = Vec::new();
    for selector in ["wind < 8", "wind >= 8"] {
        subscribers.push((selector, connection.consumer(&topic).selector(selector).await?));
    }
    let producer = connection.producer(&topic).await?;
    producer.send(Message::text("Gale: no crossing").with_property("wind", 9)?).await?;
    producer.send(Message::text("Calm seas").with_property("wind", 2)?).await?;
    for (selector, mut subscriber) in subscribers {
        writeln!(out, "  {selector:<13}  {:?}", subscriber.receive().await?.text()?)?;
    }
    Ok(())
}

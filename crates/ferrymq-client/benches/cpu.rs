//! The client's CPU time per 100 B message, system calls included: `cargo bench -p ferrymq-client`.
//!
//! The broker runs on one thread of this process, and that thread's time is left out.

use std::time::Duration;

use anyhow::{Result, ensure};
use cpu_time::{ProcessTime, ThreadTime};
use ferrymq_broker::Broker;
use ferrymq_client::{Connection, DeliveryMode, Destination, Message, SessionMode};
use tokio::runtime::{Builder, Runtime};

const MESSAGES: u32 = 200_000;
const ROUNDS: usize = 5;
const BODY_SIZE: usize = 100;
/// How many messages one acknowledgement or commit covers.
const BATCH: u32 = 100;

async fn send(connection: &Connection, queue: &Destination) -> Result<()> {
    let message = Message::text("x".repeat(BODY_SIZE));
    let producer = connection.producer(queue).await?;
    for _ in 0..MESSAGES {
        producer.send(&message).delivery_mode(DeliveryMode::NonPersistent).pipelined().await?;
    }
    Ok(producer.close().await?)
}

async fn receive(connection: &Connection, queue: &Destination, mode: SessionMode) -> Result<()> {
    let session = connection.session(mode).await?;
    let mut consumer = session.consumer(queue).await?;
    for count in 1..=MESSAGES {
        let message = consumer.receive().await?;
        ensure!(message.text()?.len() == BODY_SIZE);
        match mode {
            SessionMode::Individual => message.acknowledge()?,
            SessionMode::Client if count % BATCH == 0 => message.acknowledge()?,
            SessionMode::Transacted if count % BATCH == 0 => session.commit().await?,
            _ => {}
        }
    }
    Ok(session.close().await?)
}

/// The client's nanoseconds for each message of `work`.
fn measure(
    broker: &Runtime,
    client: &Runtime,
    work: impl Future<Output = Result<()>>,
) -> Result<u128> {
    let used = || -> Result<Duration> {
        let by_broker = broker.block_on(broker.spawn(async { ThreadTime::now().as_duration() }))?;
        Ok(ProcessTime::now().as_duration() - by_broker)
    };
    let before = used()?;
    client.block_on(work)?;
    Ok(((used()? - before) / MESSAGES).as_nanos())
}

fn median(mut rounds: Vec<u128>) -> u128 {
    rounds.sort_unstable();
    rounds[rounds.len() / 2]
}

fn main() -> Result<()> {
    use SessionMode::*;
    let broker_runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let broker = broker_runtime.block_on(Broker::in_memory())?;
    let queue = Destination::queue("bench");

    println!("| Runtime | Pipelined send | Auto | Dups-ok | Client | Individual | Transacted |");
    println!("|---|---|---|---|---|---|---|");
    for (name, mut builder) in [
        ("One thread", Builder::new_current_thread()),
        ("Multi-thread", Builder::new_multi_thread()),
    ] {
        let runtime = builder.enable_all().build()?;
        let connection = runtime.block_on(ferrymq_client::connect(broker.url()))?;
        let (mut sends, mut cells) = (Vec::new(), String::new());
        for mode in [Auto, DupsOk, Client, Individual, Transacted] {
            let mut receives = Vec::new();
            for _ in 0..ROUNDS {
                sends.push(measure(&broker_runtime, &runtime, send(&connection, &queue))?);
                receives.push(measure(
                    &broker_runtime,
                    &runtime,
                    receive(&connection, &queue, mode),
                )?);
            }
            cells += &format!(" {} ns |", median(receives));
        }
        println!("| {name} | {} ns |{cells}", median(sends));
    }
    Ok(())
}

//! Sending, consuming and committing through a proxy that breaks 500 connections at seeded points.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use anyhow::{Result, bail};
use ferrymq_broker::{Policy, Settings};
use ferrymq_client::{Connection, Destination, ErrorKind, SessionMode};
use futures_util::future::try_join_all;

use crate::fixture;
use crate::proxy::{Fault, Proxy};

/// Clients, side by side so that the waits for their stalls overlap.
const CLIENTS: u64 = 10;
const FAULTS_EACH: usize = 50;
const FAULTS: [Fault; 4] =
    [Fault::Cut, Fault::Stall, Fault::HalfCloseClient, Fault::HalfCloseBroker];
const PIPELINE: usize = 8;

#[tokio::test]
async fn no_call_hangs_and_no_confirmed_message_is_lost_or_doubled() -> Result<()> {
    let folder = tempfile::tempdir()?;
    // A message that is in hand at many faults must not pass for poison.
    let policy = vec![Policy { max_attempts: Some(1000), ..Policy::new("#") }];
    let settings =
        Settings { data_dir: Some(folder.path().into()), policy, ..Settings::any_port() };
    let (broker, direct, _) = fixture::start_with(settings).await?;
    let clients = try_join_all((0..CLIENTS).map(|seed| ride_out(seed, broker.address(), &direct)));
    tokio::time::timeout(Duration::from_secs(120), clients).await??;
    Ok(())
}

async fn ride_out(seed: u64, broker: std::net::SocketAddr, direct: &Connection) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(seed);
    // Faults fall anywhere from the login to some hundred messages later.
    let plan = move |so_far| {
        let most = 1 << random.usize(10..16);
        (so_far < FAULTS_EACH).then(|| (FAULTS[random.usize(..FAULTS.len())], random.usize(..most)))
    };
    let proxy = Proxy::with_plan(broker, plan).await?;
    let options = format!("client_id=c{seed}&idle_timeout=300ms&connect_timeout=300ms");
    let url =
        format!("failover:({})?{options}&failover.startupMaxReconnectAttempts=100", proxy.url());
    let connection = ferrymq_client::connect(url).await?;
    let is_calm = || proxy.faults() >= FAULTS_EACH;
    let [kept, relayed, committed] =
        ["kept", "relayed", "committed"].map(|name| Destination::queue(format!("{name}{seed}")));

    let (count, (), outcomes) = tokio::try_join!(
        send_until(&connection, &kept, is_calm),
        relay_until(&connection, &relayed, is_calm),
        commit_until(&connection, &committed, is_calm),
    )?;
    assert_eq!(contents(direct, &kept).await?, Vec::from_iter(0..count), "seed {seed}");
    let mut copies = BTreeMap::<u64, usize>::new();
    for number in contents(direct, &committed).await? {
        *copies.entry(number).or_default() += 1;
    }
    for (number, allowed) in (0..).zip(outcomes) {
        let found = copies.get(&number).copied().unwrap_or(0);
        assert!(allowed.contains(&found), "seed {seed}: {found} of transaction {number}");
    }
    Ok(())
}

/// Sends rising numbers, all of which must be confirmed, and returns how many.
async fn send_until(
    connection: &Connection,
    queue: &Destination,
    is_calm: impl Fn() -> bool,
) -> Result<u64> {
    let producer = connection.producer(queue).await?;
    let (mut count, mut unconfirmed) = (0, VecDeque::new());
    while !is_calm() {
        unconfirmed.push_back(producer.send(count.to_string()).pipelined().await?);
        count += 1;
        if unconfirmed.len() == PIPELINE {
            unconfirmed.pop_front().expect("it is not empty").await?;
        }
    }
    try_join_all(unconfirmed).await?;
    Ok(count)
}

/// Sends messages and receives each of them, perhaps more than once.
async fn relay_until(
    connection: &Connection,
    queue: &Destination,
    is_calm: impl Fn() -> bool,
) -> Result<()> {
    let session = connection.session(SessionMode::Individual).await?;
    let (producer, mut consumer) = (session.producer(queue).await?, session.consumer(queue).await?);
    let mut numbers = 0_u64..;
    while !is_calm() {
        let mut missing = BTreeSet::from_iter(numbers.by_ref().take(3));
        try_join_all(missing.iter().map(|number| producer.send(number.to_string()).into_future()))
            .await?;
        while !missing.is_empty() {
            let message = consumer.receive().await?;
            missing.remove(&message.text()?.parse()?);
            message.acknowledge()?;
        }
    }
    Ok(())
}

/// Sends each number twice in a transaction, and returns how many copies each outcome allows.
async fn commit_until(
    connection: &Connection,
    queue: &Destination,
    is_calm: impl Fn() -> bool,
) -> Result<Vec<&'static [usize]>> {
    let session = connection.session(SessionMode::Transacted).await?;
    let producer = session.producer(queue).await?;
    let mut outcomes = Vec::<&[usize]>::new();
    while !is_calm() {
        for _ in 0..2 {
            // A failed send must fail the commit too.
            let _ = producer.send(outcomes.len().to_string()).await;
        }
        outcomes.push(match session.commit().await {
            Ok(()) => &[2],
            Err(error) if error.kind() == ErrorKind::TransactionRolledBack => &[0],
            Err(error) if error.kind() == ErrorKind::OutcomeUnknown => &[0, 2],
            Err(error) => bail!(error),
        });
    }
    Ok(outcomes)
}

async fn contents(connection: &Connection, queue: &Destination) -> Result<Vec<u64>> {
    let (mut consumer, mut numbers) = (connection.consumer(queue).await?, Vec::new());
    while let Some(message) = consumer.receive_no_wait().await? {
        numbers.push(message.text()?.parse()?);
    }
    Ok(numbers)
}

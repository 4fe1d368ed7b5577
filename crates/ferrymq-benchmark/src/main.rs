//! Measures ferrymq beside other brokers, and prints the tables of `docs/performance.md`.
//!
//! ```sh
//! cargo run --release -p ferrymq-benchmark
//! cargo run --release -p ferrymq-benchmark -- --case persistent --broker ferrymq,artemis
//! cargo run --release -p ferrymq-benchmark -- --backlog
//! cargo run --release -p ferrymq-benchmark -- --backlog queue,delayed --scale 1
//! ```
//!
//! `--backlog` measures ferrymq alone, by the method that its module states.
//!
//! # Method of the comparison
//!
//! - One broker runs at a time, on loopback, with its data under `target`. ferrymq is a release
//!   build with its default settings. The fixtures in `integration-tests` say how each peer is
//!   tuned.
//! - The load is `ferrymq bench` on one thread, with the same flags for every broker. Each delivery
//!   is unsettled and confirmed. A run counts only if every message arrives once, intact and in
//!   order. Only ramqp-broker's durable queues are excused from order, and the table says when they
//!   broke it.
//! - There is one producer with a window of 1,000 unconfirmed sends, and each consumer has a credit
//!   of 1,000. Transactions cover both the sends and the acknowledgements. On a topic, each
//!   delivery counts as a message, and 1,000 subscribers share 100 connections.
//! - Each case starts with a warm-up run that is thrown away. A figure is the median of the runs
//!   after it, and the spread is their lowest and highest rate.
//! - Durability is equal: a persistent message is synced to disk before it is confirmed. That means
//!   a quorum queue on RabbitMQ, and a `/durable/` address on ramqp-broker.
//! - CPU is the user and system time of all threads of a process, from the first send to the last
//!   acknowledgement, over the messages delivered. Connecting and subscribing are left out.

#[cfg(unix)]
mod backlog;
#[cfg(unix)]
mod case;
#[cfg(unix)]
mod contender;
#[cfg(unix)]
mod measure;
#[cfg(unix)]
mod tables;

#[cfg(unix)]
fn main() -> anyhow::Result<()> {
    measure::run(&clap::Parser::parse())
}

#[cfg(not(unix))]
fn main() -> anyhow::Result<()> {
    anyhow::bail!("the fixtures that start the brokers need Unix")
}

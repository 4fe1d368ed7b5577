//! The `ferrymq` command.

mod bench;
mod broker;
mod compose;
mod demo;
mod format;
mod input;
mod receive;
mod remote;
mod send;
mod signals;
mod store;
mod terminal;

use std::env::{self, VarError};
use std::io::{self, IsTerminal};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use tokio::runtime::Builder;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::terminal::Inert;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Debug, Parser)]
#[command(version, about)]
enum Command {
    /// Run the broker
    Broker(broker::Options),
    /// Send messages, and wait until the broker has confirmed them
    Send(send::Send),
    /// Take messages from a queue or topic, and write them out
    Receive(receive::Receive),
    /// Write out the messages of a queue, and leave them there
    Browse(receive::Browse),
    /// Send a request, and write out its reply
    Request(send::Request),
    /// Delete a durable subscription and its messages
    Unsubscribe(receive::Unsubscribe),
    /// Check, salvage, back up or restore a data folder
    #[command(subcommand)]
    Store(store::Command),
    /// Show each type of message on an embedded broker
    Demo,
    /// Load any AMQP 1.0 broker, verify what arrives, and report rate and latency
    Bench(bench::Options),
}

fn main() -> ExitCode {
    match run(Command::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {}", Inert(&format!("{error:#}")));
            store::exit_code(&error)
        }
    }
}

fn run(command: Command) -> Result<()> {
    let log_level = if matches!(command, Command::Broker(_)) { "info" } else { "warn" };
    start_logging(log_level).context("bad RUST_LOG")?;
    let runtime = match &command {
        Command::Broker(_) => Builder::new_multi_thread().enable_all().build(),
        Command::Bench(options) => {
            Builder::new_multi_thread().worker_threads(options.threads.into()).enable_all().build()
        }
        _ => Builder::new_current_thread().enable_all().build(),
    }?;
    let result = runtime.block_on(async {
        match command {
            Command::Broker(options) => broker::run(options).await,
            Command::Send(send) => send.run().await,
            Command::Receive(receive) => receive.run().await,
            Command::Browse(browse) => browse.run().await,
            Command::Request(request) => request.run().await,
            Command::Unsubscribe(unsubscribe) => unsubscribe.run().await,
            Command::Store(store) => store.run(),
            Command::Demo => demo::run().await,
            Command::Bench(options) => bench::run(options).await,
        }
    });
    // A thread may still be blocked on standard input or output, and must not hold up the exit.
    runtime.shutdown_background();
    result
}

fn start_logging(default_level: &str) -> Result<()> {
    let filter: Targets = match env::var("RUST_LOG") {
        Err(VarError::NotPresent) => default_level.parse()?,
        directives => directives?.parse()?,
    };
    let format = tracing_subscriber::fmt::layer().with_writer(io::stderr).with_target(false);
    let format = format.with_ansi(io::stderr().is_terminal());
    Ok(tracing_subscriber::registry().with(format).with(filter).try_init()?)
}

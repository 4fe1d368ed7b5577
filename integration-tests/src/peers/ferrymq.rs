//! The `ferrymq` binary.
//!
//! A queue's address is its name, and the message decides durability.

use std::{
    env,
    path::{self, Path},
    process::Command,
};

use anyhow::{Context, Result};

use super::{Server, server};
use crate::brokers::{Broker, FERRYMQ};

/// A command for the binary that Cargo has built with the same profile as the running program.
pub fn command() -> Result<Command> {
    // A test or a benchmark lies one folder deeper than a binary.
    let program = env::current_exe()?;
    let mut candidates = program.ancestors().skip(1).take(2).map(|folder| folder.join(FERRYMQ));
    let binary = candidates.find(|candidate| candidate.is_file());
    Ok(Command::new(binary.context("the binary is missing: run `cargo build --bin ferrymq`")?))
}

/// Starts the broker, with a configuration file if one is given.
pub fn start(config: Option<&Path>) -> Result<Server> {
    let folder = server::data_folder(FERRYMQ)?;
    let address = format!("127.0.0.1:{}", server::free_port()?);
    let mut command = command()?;
    command.args(["broker", "--listen", &address, "--data-dir"]).arg(folder.path().join("data"));
    if let Some(config) = config {
        command.arg("--config").arg(path::absolute(config)?);
    }
    Server::start(Broker::new(FERRYMQ, &format!("amqp://{address}"))?, folder, command)
}

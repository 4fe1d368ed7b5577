//! ramqp-broker, for the benchmark.
//!
//! The address decides durability, not the message: `/queues/NAME` is in memory, and
//! `/durable/NAME` confirms after a group-committed sync of its redb store. The daemon has no
//! tuning flags; it is a release build with its default allocator, jemalloc. A queue refuses
//! messages beyond a depth of 1,000,000.

use std::process::Command;

use anyhow::Result;

use super::{Server, cache, server};
use crate::brokers::Broker;

const VERSION: &str = "0.9.5";

/// Starts the broker. The first call builds it, which takes minutes.
pub fn start() -> Result<Server> {
    let root = cache::install(&format!("ramqp-broker-{VERSION}"), &[], |root| {
        let mut cargo = Command::new("cargo");
        cargo.args(["install", "ramqp-broker", "--version", VERSION]);
        cargo.args(["--features", "store-redb", "--root"]).arg(root);
        vec![cargo]
    })?;
    let folder = server::data_folder("ramqp")?;
    let address = format!("127.0.0.1:{}", server::free_port()?);
    let mut command = Command::new(root.join("bin/ramqp-brokerd"));
    command.args(["--listen", &address, "--data-dir"]).arg(folder.path());
    let broker = Broker::new("ramqp", &format!("amqp://{address}"))?;
    Server::start(broker, folder, command)
}

/// The address of a queue, which is created on first use.
pub fn address(queue: &str, durable: bool) -> String {
    format!("/{}/{queue}", if durable { "durable" } else { "queues" })
}

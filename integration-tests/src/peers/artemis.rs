//! Apache Artemis, embedded in the launcher of `java/artemis`.
//!
//! It syncs its journal before it confirms a persistent send or a commit. Following its
//! performance guide, it gets the libaio journal where the system has libaio, a journal buffer
//! time-out that suits the disk, more producer credit, no disk usage check, a fixed heap and the
//! parallel collector. Its log names the journal type and the time-out.
//!
//! A queue's address is its name, and the terminus needs the capability `queue`, or Artemis makes
//! a topic. The message decides durability.

use std::{
    env::consts,
    fs::File,
    os::unix::fs::FileExt,
    path::{self, Path},
    time::{Duration, Instant},
};

use anyhow::Result;

use super::{Server, java, server};
use crate::brokers::{ARTEMIS, Broker};

/// Starts Artemis with a journal buffer time-out of one sync, as `artemis create` does, and with
/// a file of broker properties if one is given. It needs no login.
pub fn start(properties: Option<&Path>) -> Result<Server> {
    let folder = server::data_folder("sync-probe")?;
    start_with_buffer_timeout(properties, time_of_one_sync(folder.path())?)
}

/// Like [`start`], with this journal buffer time-out. Zero turns the buffer's timer off, which
/// suits a lone synchronous sender.
pub fn start_with_buffer_timeout(properties: Option<&Path>, timeout: Duration) -> Result<Server> {
    let (folder, port) = (server::data_folder(ARTEMIS)?, server::free_port()?);
    let native = java::build()?.join(format!("artemis/lib/{}-{}", consts::OS, consts::ARCH));
    let mut command = java::command("artemis")?;
    command
        .args(["-Xms2G", "-Xmx2G", "-XX:+UseParallelGC"])
        .arg("-Dorg.slf4j.simpleLogger.log.org.apache.activemq.audit=off")
        .env("LD_LIBRARY_PATH", native)
        .arg("ferrymq.artemis.Launcher")
        .arg(port.to_string())
        .arg(folder.path())
        .arg(timeout.as_nanos().to_string())
        .args(properties.map(path::absolute).transpose()?);
    Server::start(Broker::new(ARTEMIS, &format!("amqp://127.0.0.1:{port}"))?, folder, command)
}

/// The median time to overwrite and sync one block.
fn time_of_one_sync(folder: &Path) -> Result<Duration> {
    let file = File::create(folder.join("probe"))?;
    let mut times = Vec::new();
    for round in 0..101 {
        let start = Instant::now();
        file.write_all_at(&[round; 4096], 0)?;
        file.sync_data()?;
        times.push(start.elapsed());
    }
    times.sort();
    Ok(times[times.len() / 2])
}

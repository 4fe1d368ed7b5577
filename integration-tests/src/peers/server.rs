//! What all brokers share: a port, a data folder, a log, and waiting until AMQP is answered.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    net::{TcpListener, TcpStream},
    path::Path,
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, bail};
use tempfile::TempDir;

use super::{Process, cache};
use crate::brokers::Broker;

/// Generous, because a JVM or an Erlang node starts slowly on a busy machine.
const START_LIMIT: Duration = Duration::from_secs(180);
const SASL_HEADER: &[u8; 8] = b"AMQP\x03\x01\x00\x00";
const LOG: &str = "output.log";

/// A running broker, which is killed when dropped.
#[derive(Debug)]
pub struct Server {
    // Declared before the folder, so that the broker stops before its files go.
    process: Process,
    /// A program that the broker needs beside it.
    pub(super) companion: Option<Process>,
    pub(super) pid: u32,
    command: Command,
    broker: Broker,
    folder: TempDir,
}

impl Server {
    /// Runs `command` in `folder`, and waits until it answers at the address of `broker`.
    pub(super) fn start(broker: Broker, folder: TempDir, mut command: Command) -> Result<Self> {
        let process = spawn(&mut command, folder.path())?;
        let pid = process.child.id();
        let mut server = Self { process, companion: None, pid, command, broker, folder };
        server.wait_until_ready()?;
        Ok(server)
    }

    /// Ends the broker with SIGKILL, and keeps its data.
    pub fn kill(&mut self) -> Result<()> {
        Ok(self.process.kill()?)
    }

    /// Kills the broker if it still runs, and starts it again on the same folder and port.
    pub fn restart(&mut self) -> Result<()> {
        self.kill()?;
        self.process = spawn(&mut self.command, self.folder.path())?;
        self.pid = self.process.child.id();
        self.wait_until_ready()
    }

    /// The broker's name, URL and credentials.
    pub fn broker(&self) -> &Broker {
        &self.broker
    }

    /// The id of the process that does the broker's work, never that of a wrapper script.
    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// The temporary folder that holds the broker's data.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// All that the broker has written to its standard output and error.
    pub fn log(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(self.folder().join(LOG))?).into_owned())
    }

    fn wait_until_ready(&mut self) -> Result<()> {
        let deadline = Instant::now() + START_LIMIT;
        while !answers_amqp(self.broker.address()).unwrap_or(false) {
            if let Some(status) = self.process.child.try_wait()? {
                bail!("{:?} ended with {status}:\n{}", self.broker, self.log()?);
            }
            if Instant::now() > deadline {
                bail!("{:?} is silent after {START_LIMIT:?}:\n{}", self.broker, self.log()?);
            }
            thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    }
}

/// A loopback port that was free a moment ago.
pub(super) fn free_port() -> Result<u16> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?.port())
}

/// A folder under `target`, because the system's temporary folder may be memory, where a sync
/// costs nothing.
pub(super) fn data_folder(name: &str) -> Result<TempDir> {
    let parent = cache::folder("data");
    fs::create_dir_all(&parent)?;
    Ok(TempDir::with_prefix_in(format!("{name}-"), parent)?)
}

fn spawn(command: &mut Command, folder: &Path) -> Result<Process> {
    let log = File::options().create(true).append(true).open(folder.join(LOG))?;
    command.current_dir(folder).stdin(Stdio::piped());
    Process::spawn(command.stdout(log.try_clone()?).stderr(log))
}

fn answers_amqp(address: &str) -> io::Result<bool> {
    let mut socket = TcpStream::connect(address)?;
    socket.set_read_timeout(Some(Duration::from_secs(5)))?;
    socket.write_all(SASL_HEADER)?;
    let mut answer = [0; 8];
    socket.read_exact(&mut answer)?;
    Ok(answer.starts_with(b"AMQP"))
}

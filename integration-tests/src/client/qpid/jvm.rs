//! The driver's JVM, and the calls that concurrent tests make to it.
//!
//! A packet in either direction is one line of JSON, followed by as many raw bytes as its
//! `attachment` field says.

use std::{
    collections::HashMap,
    io::{BufRead, BufReader, Read, Write},
    process::{ChildStdin, ChildStdout, Stdio},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
        mpsc,
    },
    thread,
    time::Duration,
};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value as Json;

use crate::{
    client::{JmsError, JmsResult},
    peers::{Process, java},
};

/// Qpid JMS waits for ever for an answer that a broker never gives; a test must not.
const CALL_LIMIT: Duration = Duration::from_secs(90);

/// The callers that wait for a reply, by request id; `None` once the JVM has ended.
type Waiting = Mutex<Option<HashMap<u64, mpsc::Sender<(Reply, Vec<u8>)>>>>;

#[derive(Deserialize)]
struct Reply {
    id: u64,
    attachment: usize,
    #[serde(default)]
    ok: Json,
    error: Option<JmsError>,
}

pub(super) struct Jvm {
    input: Mutex<ChildStdin>,
    waiting: Arc<Waiting>,
    next_id: AtomicU64,
    _process: Process,
}

impl Jvm {
    pub(super) fn start(module: &str) -> Result<Self> {
        let mut command = java::command(module)?;
        command
            .args(java::QUICK_START)
            // Tests provoke many failures, and each is reported to its caller.
            .arg("-Dorg.slf4j.simpleLogger.defaultLogLevel=off")
            // Standard output belongs to the replies.
            .args(["-Xlog:disable", "-Xlog:all=warning:stderr"])
            .arg("ferrymq.driver.Driver");
        let mut process = Process::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()))?;
        let input = process.child.stdin.take().context("no input pipe")?;
        let output = process.child.stdout.take().context("no output pipe")?;
        let waiting = Arc::new(Mutex::new(Some(HashMap::new())));
        let callers = waiting.clone();
        thread::spawn(move || {
            if let Err(error) = route_replies(output, &callers) {
                eprintln!("cannot read the Qpid JMS driver's reply: {error}");
            }
            *callers.lock() = None;
        });
        Ok(Self {
            input: Mutex::new(input),
            waiting,
            next_id: AtomicU64::new(0),
            _process: process,
        })
    }

    pub(super) fn unique_id(&self) -> u64 {
        self.next_id.fetch_add(1, Ordering::Relaxed)
    }

    /// Returns the reply's result and attachment.
    pub(super) fn call(&self, request: Json, attachment: &[u8]) -> JmsResult<(Json, Vec<u8>)> {
        let op = request["op"].clone();
        let (reply, attachment) = self
            .exchange(request, attachment)
            .map_err(|error| JmsError::unexpected(format!("no answer to {op}: {error}")))?;
        reply.error.map_or(Ok((reply.ok, attachment)), Err)
    }

    fn exchange(&self, mut request: Json, attachment: &[u8]) -> Result<(Reply, Vec<u8>)> {
        let id = self.unique_id();
        request["id"] = id.into();
        request["attachment"] = attachment.len().into();
        let (sender, receiver) = mpsc::channel();
        self.waiting.lock().as_mut().context("the driver has ended")?.insert(id, sender);
        let line = format!("{request}\n");
        {
            let mut input = self.input.lock();
            input.write_all(line.as_bytes())?;
            input.write_all(attachment)?;
        }
        Ok(receiver.recv_timeout(CALL_LIMIT)?)
    }
}

fn route_replies(output: ChildStdout, waiting: &Waiting) -> Result<()> {
    let mut output = BufReader::new(output);
    let mut line = String::new();
    while output.read_line(&mut line)? > 0 {
        let reply: Reply = serde_json::from_str(&line)?;
        let mut attachment = vec![0; reply.attachment];
        output.read_exact(&mut attachment)?;
        if let Some(caller) = waiting.lock().as_mut().and_then(|all| all.remove(&reply.id)) {
            // The caller may have given up.
            let _ = caller.send((reply, attachment));
        }
        line.clear();
    }
    Ok(())
}

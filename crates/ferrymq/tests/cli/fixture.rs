//! The binary as a broker process, and as short commands against it.

use std::io::{BufRead, BufReader, Lines};
use std::process::{self, Child, ChildStderr, ExitStatus, Stdio};
use std::time::Duration;

use assert_cmd::Command;
use serde_json::Value;
use wait_timeout::ChildExt;

const PATIENCE: Duration = Duration::from_secs(60);

/// The binary with these space-separated arguments, and none of the caller's variables.
pub fn process(arguments: &str) -> process::Command {
    let mut command = process::Command::new(env!("CARGO_BIN_EXE_ferrymq"));
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("FERRYMQ_") || matches!(&*text, "AMQP_URL" | "RUST_LOG") {
            command.env_remove(&name);
        }
    }
    command.args(arguments.split_whitespace());
    command
}

/// Like [`process`], to be run to its end within a time limit.
pub fn ferrymq(arguments: &str) -> Command {
    let mut command = Command::from_std(process(arguments));
    command.timeout(PATIENCE);
    command
}

/// Returns the standard output.
#[track_caller]
pub fn succeeds(command: &mut Command) -> String {
    String::from_utf8(command.assert().success().get_output().stdout.clone()).unwrap()
}

/// Checks that the command fails and names `cause`, and returns its standard error.
#[track_caller]
pub fn fails(command: &mut Command, cause: &str) -> String {
    let errors = String::from_utf8(command.assert().failure().get_output().stderr.clone()).unwrap();
    assert!(errors.contains(cause), "expected {cause:?} in: {errors}");
    errors
}

/// A process that is killed when dropped.
pub struct Running(pub Child);

impl Running {
    pub fn wait(&mut self) -> ExitStatus {
        self.0.wait_timeout(PATIENCE).unwrap().expect("the process did not end")
    }

    #[cfg(unix)]
    pub fn signal(&mut self, name: &str) -> ExitStatus {
        Command::new("sh")
            .args(["-c", &format!("kill -s {name} {}", self.0.id())])
            .assert()
            .success();
        self.wait()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub struct Broker {
    pub process: Running,
    pub url: String,
    _log: Lines<BufReader<ChildStderr>>,
}

impl Broker {
    pub fn in_memory() -> Self {
        Self::start(&mut Self::command("--in-memory"))
    }

    /// `ferrymq broker` on any free port.
    pub fn command(flags: &str) -> process::Command {
        process(&format!("broker --listen 127.0.0.1:0 {flags}"))
    }

    /// Starts the broker, and reads its URL from its log.
    pub fn start(command: &mut process::Command) -> Self {
        let mut process = Running(command.stderr(Stdio::piped()).spawn().unwrap());
        let mut log = BufReader::new(process.0.stderr.take().unwrap()).lines();
        let mut seen = String::new();
        loop {
            seen += &log.next().unwrap_or_else(|| panic!("the broker ended: {seen}")).unwrap();
            if let Some((_, rest)) = seen.split_once("127.0.0.1:") {
                let port: String = rest.chars().take_while(char::is_ascii_digit).collect();
                return Self { process, url: format!("amqp://127.0.0.1:{port}"), _log: log };
            }
        }
    }

    /// A command that talks to this broker.
    pub fn run(&self, arguments: &str) -> Command {
        ferrymq(&format!("{arguments} --url {}", self.url))
    }

    /// Starts a command that talks to this broker, with its output in a pipe.
    pub fn spawn(&self, arguments: &str) -> Running {
        let mut command = process(&format!("{arguments} --url {}", self.url));
        Running(command.stdout(Stdio::piped()).spawn().unwrap())
    }

    /// Sends a text message for each line.
    pub fn fill(&self, destination: &str, lines: &str) {
        succeeds(self.run(&format!("send {destination} --lines")).write_stdin(lines));
    }

    /// Takes all that a destination holds.
    pub fn take(&self, destination: &str) -> String {
        succeeds(&mut self.run(&format!("receive {destination} --timeout 0s")))
    }

    /// Takes one message, as JSON.
    pub fn take_record(&self, destination: &str) -> Value {
        let line = succeeds(&mut self.run(&format!("receive {destination} --count 1 --json")));
        serde_json::from_str(&line).unwrap()
    }
}

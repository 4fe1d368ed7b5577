//! Runs of `ferrymq bench` that only send or only receive.

use std::ops::Range;
use std::process::Command;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use ferrymq_integration_tests::peers::{ferrymq, output_of};
use serde::Deserialize;

use super::subject::Subject;

const LIMIT: Duration = Duration::from_secs(15 * 60);

/// A kind of message, and the number of queues that it is dealt out to.
#[derive(Debug, Clone, Copy)]
pub struct Load {
    pub size: &'static str,
    pub queues: u16,
    pub persistent: bool,
}

/// The part of a report of `ferrymq bench` that these cases use.
#[derive(Debug, Deserialize)]
pub struct Report {
    pub messages_per_second: f64,
    first_arrival_ms: Option<u64>,
    leftovers: u64,
}

impl Report {
    pub fn first_arrival(&self) -> Result<SystemTime> {
        let millis = self.first_arrival_ms.context("no message arrived")?;
        Ok(SystemTime::UNIX_EPOCH + Duration::from_millis(millis))
    }
}

impl Load {
    pub fn send(
        self,
        broker: &Subject,
        numbers: Range<u64>,
        delay: Option<Duration>,
    ) -> Result<Report> {
        let delay = delay.map(|delay| format!("--delay={}ms", delay.as_millis()));
        report(self.command(broker, numbers, 0)?.args(delay)).context("cannot send")
    }

    /// Fails unless exactly these messages come next.
    pub fn receive(self, broker: &Subject, numbers: Range<u64>) -> Result<Report> {
        report(self.command(broker, numbers, self.queues)?.arg("--drain")).context("cannot receive")
    }

    /// Passes one more message through each queue, which flushes out whatever was before it.
    pub fn expect_nothing_left(self, broker: &Subject) -> Result<()> {
        let left =
            report(&mut self.command(broker, 0..self.queues.into(), self.queues)?)?.leftovers;
        ensure!(left == 0, "{left} messages were left after the drain");
        Ok(())
    }

    fn command(self, broker: &Subject, numbers: Range<u64>, consumers: u16) -> Result<Command> {
        let mut bench = ferrymq::command()?;
        bench
            .args(["bench", "--json", "--url", &broker.url, "--size", self.size])
            .arg(format!("--queues={}", self.queues))
            .arg(format!("--consumers={consumers}"))
            .arg(format!("--first={}", numbers.start))
            .arg(format!("--count={}", numbers.end - numbers.start))
            .args(self.persistent.then_some("--persistent"));
        Ok(bench)
    }
}

fn report(bench: &mut Command) -> Result<Report> {
    Ok(serde_json::from_str(&output_of(bench, LIMIT)?)?)
}

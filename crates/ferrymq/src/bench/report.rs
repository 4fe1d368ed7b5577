//! The figures of a run, for people and as JSON.

use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result};
use hdrhistogram::Histogram;
use indicatif::HumanCount;
use serde::Serialize;
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

/// Rates and CPU times are per delivery, or per send if there are no consumers.
#[derive(Debug, Serialize)]
pub struct Report {
    pub sent: u64,
    pub received: u64,
    pub out_of_order: u64,
    /// Messages of an earlier run that were taken out of the queue.
    pub leftovers: u64,
    pub seconds: f64,
    pub messages_per_second: f64,
    /// In milliseconds since 1970.
    pub first_arrival_ms: Option<u64>,
    /// From send to arrival.
    pub delivery_latency_us: Option<Percentiles>,
    /// From send to confirmation, or from commit to confirmation.
    pub confirmation_latency_us: Option<Percentiles>,
    pub own_cpu_us_per_message: f64,
    pub broker_cpu_us_per_message: Option<f64>,
}

#[derive(Debug, Serialize)]
pub struct Percentiles {
    p50: u64,
    p90: u64,
    p99: u64,
    p999: u64,
    max: u64,
}

impl Percentiles {
    pub fn of(values: &Histogram<u64>) -> Option<Self> {
        let [p50, p90, p99, p999] = [0.5, 0.9, 0.99, 0.999].map(|at| values.value_at_quantile(at));
        (!values.is_empty()).then(|| Self { p50, p90, p99, p999, max: values.max() })
    }
}

impl fmt::Display for Percentiles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [p50, p90, p99, p999, max] =
            [self.p50, self.p90, self.p99, self.p999, self.max].map(Duration::from_micros);
        write!(f, "p50 {p50:.1?}, p90 {p90:.1?}, p99 {p99:.1?}, p99.9 {p999:.1?}, max {max:.1?}")
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Sent          {} in {:.2} s", HumanCount(self.sent), self.seconds)?;
        if self.received > 0 {
            let order = match self.out_of_order {
                0 => "in order".to_owned(),
                count => format!("{} out of order", HumanCount(count)),
            };
            writeln!(f, "Received      {}: each once, intact, {order}", HumanCount(self.received))?;
        }
        if self.leftovers > 0 {
            writeln!(f, "Discarded     {} left by an earlier run", HumanCount(self.leftovers))?;
        }
        writeln!(
            f,
            "Rate          {} messages/s",
            HumanCount(self.messages_per_second.round() as u64)
        )?;
        if let Some(latency) = &self.delivery_latency_us {
            writeln!(f, "Delivery      {latency}")?;
        }
        if let Some(latency) = &self.confirmation_latency_us {
            writeln!(f, "Confirmation  {latency}")?;
        }
        if let Some(cpu) = self.broker_cpu_us_per_message {
            writeln!(f, "Broker CPU    {cpu:.2} µs per message")?;
        }
        write!(f, "Own CPU       {:.2} µs per message", self.own_cpu_us_per_message)
    }
}

/// The user and system time of all threads of a process so far.
pub fn cpu_time(pid: u32) -> Result<Duration> {
    let (mut system, pid) = (System::new()?, Pid::from_u32(pid));
    let wanted = ProcessRefreshKind::nothing().without_tasks().with_cpu();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, wanted);
    let process = system.process(pid).with_context(|| format!("there is no process {pid}"))?;
    Ok(Duration::from_millis(process.accumulated_cpu_time()))
}

//! Runs the chosen cases on each broker in turn.

use std::env;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum, value_parser};
use ferrymq_integration_tests::peers::{Server, ferrymq, output_of};
use serde::Deserialize;

use crate::backlog;
use crate::case::{CASES, Case};
use crate::contender::Contender;
use crate::tables::{self, Row};

/// What a run may take beyond its duration, to subscribe and to drain.
const GRACE: Duration = Duration::from_secs(120);

/// Measures ferrymq beside other AMQP 1.0 brokers, and prints Markdown tables
#[derive(Debug, Parser)]
pub struct Options {
    /// Run only these cases
    #[arg(long, value_delimiter = ',', hide_default_value = true)]
    #[arg(value_enum, default_values_t = CASES.to_vec())]
    case: Vec<Case>,
    /// Run only these brokers
    #[arg(long, value_delimiter = ',', hide_default_value = true)]
    #[arg(value_enum, default_values_t = Contender::value_variants().to_vec())]
    broker: Vec<Contender>,
    /// Measured runs of each case on each broker
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u8).range(1..))]
    runs: u8,
    /// How long each run sends
    #[arg(long, default_value = "2500ms", value_parser = humantime::parse_duration)]
    duration: Duration,
    /// Further flags for every run of `ferrymq bench`, such as `-- --window 10000`
    #[arg(last = true)]
    flags: Vec<String>,
    /// Instead, measure ferrymq alone with deep backlogs: these cases, or all of them
    #[arg(long, value_name = "CASE", value_delimiter = ',', num_args = 0..)]
    #[arg(conflicts_with_all = ["case", "broker", "runs", "duration", "flags"])]
    backlog: Option<Vec<backlog::Case>>,
    /// Shrink the backlogs to this many percent, for a trial
    #[arg(long, value_name = "PERCENT", default_value_t = 100, requires = "backlog")]
    #[arg(value_parser = value_parser!(u32).range(1..=100))]
    scale: u32,
}

/// The part of a report of `ferrymq bench` that goes into the tables.
#[derive(Debug, Clone, Copy, Deserialize)]
pub struct Sample {
    pub messages_per_second: f64,
    pub broker_cpu_us_per_message: f64,
    pub own_cpu_us_per_message: f64,
    pub out_of_order: u64,
}

pub fn run(options: &Options) -> Result<()> {
    build_ferrymq()?;
    match &options.backlog {
        Some(cases) => backlog::run(cases, options.scale),
        None => compare(options),
    }
}

fn compare(options: &Options) -> Result<()> {
    let mut rows = Vec::new();
    for &contender in &options.broker {
        let cases: Vec<_> =
            options.case.iter().copied().filter(|case| contender.runs(case)).collect();
        if cases.is_empty() {
            continue;
        }
        let title = contender.title();
        let server = contender.start(&cases);
        let server = server.inspect_err(|error| eprintln!("{title} did not start: {error:#}")).ok();
        for case in cases {
            let samples = server.as_ref().and_then(|server| {
                let load = Load { server, contender, case, flags: &options.flags };
                let samples = load.repeat(options);
                samples.inspect_err(|error| eprintln!("{title}, {}: {error:#}", case.name)).ok()
            });
            rows.push(Row { case, contender, samples: samples.unwrap_or_default() });
        }
    }
    ensure!(!rows.is_empty(), "none of these brokers runs any of these cases");
    print!("{}", tables::render(&rows));
    if !options.flags.is_empty() {
        println!("\nEvery run had the flags `{}`.", options.flags.join(" "));
    }
    let failures = rows.iter().filter(|row| row.samples.is_empty()).count();
    ensure!(failures == 0, "{failures} of {} measurements failed", rows.len());
    Ok(())
}

/// Builds the binary beside this one, where the fixtures look for it.
fn build_ferrymq() -> Result<()> {
    ensure!(!cfg!(debug_assertions), "a debug build measures nothing of use: add --release");
    let status = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()))
        .args(["build", "--release", "--package", "ferrymq"])
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .status()?;
    ensure!(status.success(), "cannot build ferrymq");
    Ok(())
}

/// One case on one running broker.
struct Load<'a> {
    server: &'a Server,
    contender: Contender,
    case: Case,
    flags: &'a [String],
}

impl Load<'_> {
    fn repeat(&self, options: &Options) -> Result<Vec<Sample>> {
        self.once("warm-up", options.duration * self.contender.warm_up_runs())?;
        (1..=options.runs).map(|run| self.once(&format!("run {run}"), options.duration)).collect()
    }

    fn once(&self, label: &str, duration: Duration) -> Result<Sample> {
        let mut bench = ferrymq::command()?;
        bench
            .args(["bench", "--json", "--url", self.server.broker().url()])
            .arg(format!("--broker-pid={}", self.server.pid()))
            .arg(format!("--duration={}", humantime::format_duration(duration)))
            .arg(self.contender.destination(&self.case))
            .args(self.case.persistent.then_some("--persistent"))
            .args((!self.contender.keeps_order(&self.case)).then_some("--allow-disorder"))
            .args(self.case.flags.split_whitespace())
            .args(self.flags);
        let sample: Sample = serde_json::from_str(&output_of(&mut bench, duration + GRACE)?)?;
        eprintln!(
            "{}, {}, {label}: {:.0}/s, {:.2} µs",
            self.contender.title(),
            self.case.name,
            sample.messages_per_second,
            sample.broker_cpu_us_per_message
        );
        Ok(sample)
    }
}

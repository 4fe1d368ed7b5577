//! `ferrymq bench`: a load generator for any AMQP 1.0 broker.
//!
//! It drives the protocol engine directly, so that the broker sets the pace. Every delivery is
//! unsettled and confirmed, as in JMS, and every arrival is verified.

mod consumer;
mod options;
mod order;
mod payload;
mod producer;
mod report;
mod run;
mod transaction;
mod wire;

use std::io::{self, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result, anyhow, ensure};
use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressStyle};
use tokio::task::JoinSet;

use self::consumer::Consumers;
pub use self::options::Options;
use self::payload::{Payloads, Stamp};
use self::producer::Producer;
use self::report::{Percentiles, Report, cpu_time};
use self::run::{Counts, Run, Tally};
use self::wire::Wire;
use crate::signals::StopSignals;

const WATCH_INTERVAL: Duration = Duration::from_millis(100);

enum Side {
    Sending,
    Receiving,
}

pub async fn run(options: Options) -> Result<()> {
    options.validate()?;
    let json = options.json;
    let report = measure(options).await?;
    let text = if json { serde_json::to_string(&report)? } else { report.to_string() };
    Ok(writeln!(io::stdout(), "{text}")?)
}

async fn measure(options: Options) -> Result<Report> {
    let (consumers, producers) = attach(&options).await?;
    let payloads = Payloads::new(&options);
    let signals = StopSignals::listen()?;
    let broker_pid = options.broker_pid;
    let cpu_times =
        || anyhow::Ok((cpu_time(std::process::id())?, broker_pid.map(cpu_time).transpose()?));

    let (own_before, broker_before) = cpu_times()?;
    let run = Arc::new(Run::start(options, payloads));
    let (wires, mut sending, receiving) = tokio::select! {
        result = exchange_messages(&run, consumers, producers) => result?,
        error = supervise(&run, signals) => return Err(error),
    };
    let seconds = run.elapsed().as_secs_f64();
    let (own_after, broker_after) = cpu_times()?;
    wires.into_iter().map(Wire::close).collect::<JoinSet<_>>().join_all().await;

    for sequence in run.options.inherited() {
        sending.note_message(Stamp { producer: 0, sequence, sent_at: 0 });
    }
    let Counts { sent, received, acknowledged, first_arrival, .. } = *run.counts.borrow();
    let copies = run.options.copies();
    ensure!(
        received == sent * copies,
        "{received} messages arrived, and {} were due",
        sent * copies
    );
    ensure!(
        receiving.fingerprint == sending.fingerprint.wrapping_mul(copies),
        "some messages arrived twice, and as many others not at all"
    );
    ensure!(sent > 0, "the run ended before a message could be sent");
    let messages = received.max(sent) as f64;
    let per_message = |time: Duration| time.as_secs_f64() * 1e6 / messages;
    Ok(Report {
        sent: if run.options.drain { 0 } else { sent },
        received,
        out_of_order: receiving.out_of_order,
        leftovers: acknowledged - received,
        seconds,
        messages_per_second: messages / seconds,
        first_arrival_ms: first_arrival.map(|nanos| nanos / 1_000_000),
        delivery_latency_us: Percentiles::of(&receiving.latency),
        confirmation_latency_us: Percentiles::of(&sending.latency),
        own_cpu_us_per_message: per_message(own_after - own_before),
        broker_cpu_us_per_message: (broker_after.zip(broker_before))
            .map(|(after, before)| per_message(after.saturating_sub(before))),
    })
}

/// Consumers come first, because a topic keeps nothing for a later subscriber.
async fn attach(options: &Options) -> Result<(Vec<Consumers>, Vec<Producer>)> {
    let (mut consumers, mut producers) = (Vec::new(), Vec::new());
    for first in 0..options.consumers.min(options.connections) {
        let indexes = (first..options.consumers).step_by(options.connections.into());
        consumers
            .push(Consumers::attach(options, indexes).await.context("cannot start a consumer")?);
    }
    for index in (0..options.producers).filter(|_| !options.drain) {
        producers.push(Producer::attach(options, index).await.context("cannot start a producer")?);
    }
    Ok((consumers, producers))
}

/// Returns the connections, still open, and the tallies of the sending and the receiving side.
async fn exchange_messages(
    run: &Arc<Run>,
    consumers: Vec<Consumers>,
    producers: Vec<Producer>,
) -> Result<(Vec<Wire>, Tally, Tally)> {
    let mut tasks = JoinSet::new();
    for consumers in consumers {
        let run = run.clone();
        tasks.spawn(async move { (Side::Receiving, consumers.run(&run).await) });
    }
    for producer in producers {
        let run = run.clone();
        tasks.spawn(async move { (Side::Sending, producer.run(&run).await) });
    }
    let (mut wires, mut sending, mut receiving) = (Vec::new(), Tally::default(), Tally::default());
    while let Some(finished) = tasks.join_next().await {
        let (side, result) = finished?;
        let (wire, tally) = result?;
        wires.push(wire);
        match side {
            Side::Sending => sending.merge(&tally),
            Side::Receiving => receiving.merge(&tally),
        }
    }
    Ok((wires, sending, receiving))
}

/// Shows the progress, and returns only if the run must be given up.
async fn supervise(run: &Run, mut signals: StopSignals) -> Error {
    let Options { count, timeout, drain, .. } = run.options;
    let millis = |time: Duration| time.as_millis() as u64;
    let length = count.or(run.options.time_limit().map(millis)).unwrap_or_default();
    let style = ProgressStyle::with_template("{bar:40} {percent:>3}% {msg}");
    let bar = ProgressBar::new(length)
        .with_style(style.expect("the template is valid"))
        .with_finish(ProgressFinish::AndClear);

    let (mut known, mut progressed) = (Counts::default(), Instant::now());
    loop {
        tokio::select! {
            () = tokio::time::sleep(WATCH_INTERVAL) => {}
            () = signals.next() => {
                if run.counts.borrow().stopping {
                    return anyhow!("interrupted");
                }
                run.update(|counts| counts.stopping = true);
            }
        }
        let counts = *run.counts.borrow();
        let [sent, confirmed, received, owed] =
            [counts.sent, counts.confirmed, counts.received, run.owed(&counts)].map(HumanCount);
        if counts != known {
            (known, progressed) = (counts, Instant::now());
        } else if progressed.elapsed() > timeout {
            return anyhow!(
                "no progress in {timeout:?}: {sent} sent, {confirmed} confirmed, \
                 {received} received, {owed} missing"
            );
        }
        bar.set_message(format!("{sent} sent, {received} received"));
        let done = if drain { counts.received } else { counts.confirmed };
        bar.set_position(if count.is_some() { done } else { millis(run.elapsed()) });
    }
}

#[cfg(test)]
impl Options {
    fn parse(arguments: &str) -> Self {
        use clap::{Args, FromArgMatches};
        let command = Self::augment_args(clap::Command::new("bench").no_binary_name(true));
        Self::from_arg_matches(&command.get_matches_from(arguments.split_whitespace())).unwrap()
    }
}

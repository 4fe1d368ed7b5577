//! ferrymq alone, with deep backlogs and with none. It needs Linux, and 11 GB of free disk.
//!
//! # Method
//!
//! - Each case has a new broker with default settings, and its data under `target`. The load is
//!   `ferrymq bench` with its defaults, and one consumer for each queue.
//! - A backlog is filled with no consumer, and the broker is killed with SIGKILL and started again.
//!   The first delivery is timed from just before that start, and includes starting the client and
//!   attaching all its consumers. The operating system's file cache is not emptied.
//! - A case counts only if every message then arrives once, intact and in the order of its queue,
//!   and nothing is left.
//! - Of the delayed messages, the last one sent is due by the restart, and must arrive while the
//!   others wait. Those are drained once they are due.
//! - Memory is the peak resident size of the process so far (`VmHWM`), in millions of bytes: when
//!   the backlog is full, at the first delivery, and when it is empty.
//! - At each depth, rounds of sending and then receiving 100,000 persistent messages keep the queue
//!   at least that deep. A rate is the median of the rounds.
//! - An empty broker is ready when it logs that it listens, on a new folder; the time is the median
//!   of several starts. The kernel counts its CPU time in steps of 10 ms.

mod load;
mod subject;

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::ValueEnum;

use self::load::Load;
use self::subject::Subject;
use crate::tables::{median, rounded};

const DEEP: u64 = 10_000_000;
const SHALLOW: u64 = 100_000;
const ROUNDS: u64 = 21;
const STARTS: usize = 9;
const IDLE_TIME: Duration = Duration::from_secs(10);
/// Long enough for a message to be waiting at the kill.
const SHORT_DELAY: Duration = Duration::from_secs(1);

const SMALL: Load = Load { size: "100B", queues: 1, persistent: true };

const BACKLOG_HEAD: &str = "\
    | Backlog | Messages | Fill/s | Drain/s | First delivery after a kill \
    | Peak MB, filling | Restarting | Draining |\n\
    |---|--:|--:|--:|--:|--:|--:|--:|";
const DEPTH_HEAD: &str = "| Depth | Sent/s | Received/s |\n|---|--:|--:|";
const EMPTY_HEAD: &str = "| Broker | Ready after | Idle MB | Idle CPU |\n|---|--:|--:|--:|";

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Case {
    /// 10 million persistent messages of 100 B in one queue
    Queue,
    /// The same, interleaved over 1,000 queues
    Queues,
    /// 1 million delayed ones
    Delayed,
    /// 10 GB of 100 KiB ones
    Large,
    /// 10 million non-persistent ones, which spill to disk
    Spilled,
    /// The rates at 10 million deep, against those at 100,000
    Depth,
    /// A broker with no messages
    Empty,
}

impl Case {
    /// The head of the table that its rows belong to.
    fn head(self) -> &'static str {
        match self {
            Self::Depth => DEPTH_HEAD,
            Self::Empty => EMPTY_HEAD,
            _ => BACKLOG_HEAD,
        }
    }

    fn rows(self, percent: u32) -> Result<String> {
        let scaled = |count: u64| count * u64::from(percent) / 100;
        match self {
            Self::Queue => backlog("100 B, one queue", SMALL, scaled(DEEP), None),
            Self::Queues => {
                backlog("100 B, 1,000 queues", Load { queues: 1000, ..SMALL }, scaled(DEEP), None)
            }
            Self::Delayed => {
                // It must outlast the fill and the restart.
                let delay = Duration::from_secs(5 + scaled(15));
                backlog("100 B, delayed", SMALL, scaled(1_000_000), Some(delay))
            }
            Self::Large => {
                backlog("100 KiB", Load { size: "100KiB", ..SMALL }, scaled(100_000), None)
            }
            Self::Spilled => {
                let load = Load { persistent: false, ..SMALL };
                backlog("100 B, non-persistent", load, scaled(DEEP), None)
            }
            Self::Depth => depths(scaled(SHALLOW), scaled(DEEP)),
            Self::Empty => empty(),
        }
    }
}

/// Prints the tables of the chosen cases, or of all if none is chosen.
pub fn run(chosen: &[Case], percent: u32) -> Result<()> {
    let (mut head, mut failures) = ("", 0);
    for case in Case::value_variants().iter().filter(|c| chosen.is_empty() || chosen.contains(c)) {
        if case.head() != head {
            head = case.head();
            println!("\n{head}");
        }
        match case.rows(percent) {
            Ok(rows) => println!("{rows}"),
            Err(error) => {
                eprintln!("{case:?}: {error:#}");
                println!("| {case:?} | failed |");
                failures += 1;
            }
        }
    }
    ensure!(failures == 0, "{failures} of the cases failed");
    Ok(())
}

/// Fills a broker, restarts it if the messages are persistent, and drains it.
fn backlog(title: &str, load: Load, count: u64, delay: Option<Duration>) -> Result<String> {
    let mut broker = Subject::start()?;
    let fill = load.send(&broker, u64::from(delay.is_some())..count, delay)?;
    let all_due = Instant::now() + delay.unwrap_or_default();
    if delay.is_some() {
        load.send(&broker, 0..1, Some(SHORT_DELAY))?;
    }
    let filling = broker.peak_megabytes()?;

    let (mut first_delivery, mut restarting) = (String::new(), String::new());
    if load.persistent {
        broker = broker.restart_after(delay.map_or(Duration::ZERO, |_| SHORT_DELAY))?;
        let arrival = load.receive(&broker, 0..1)?.first_arrival()?;
        first_delivery = format!("{:.2} s", arrival.duration_since(broker.started)?.as_secs_f64());
        restarting = format!("{:.0}", broker.peak_megabytes()?);
    }

    thread::sleep(all_due.saturating_duration_since(Instant::now()));
    let drain = load.receive(&broker, u64::from(load.persistent)..count)?;
    let draining = broker.peak_megabytes()?;
    load.expect_nothing_left(&broker)?;
    let [count, fill, drain] =
        [count as f64, fill.messages_per_second, drain.messages_per_second].map(rounded);
    Ok(format!(
        "| {title} | {count} | {fill} | {drain} | {first_delivery} \
         | {filling:.0} | {restarting} | {draining:.0} |"
    ))
}

fn depths(shallow: u64, deep: u64) -> Result<String> {
    let (low, high) = (rates_at(shallow, shallow)?, rates_at(deep, shallow)?);
    let row = |depth: u64, [sent, received]: [f64; 2]| {
        format!("| {} |", [depth as f64, sent, received].map(rounded).join(" | "))
    };
    let ratios = format!("| Ratio | {:.2} | {:.2} |", high[0] / low[0], high[1] / low[1]);
    Ok([row(shallow, low), row(deep, high), ratios].join("\n"))
}

/// The rates of sending to and receiving from a queue that holds `depth` messages.
fn rates_at(depth: u64, batch: u64) -> Result<[f64; 2]> {
    let broker = Subject::start()?;
    SMALL.send(&broker, 0..depth, None)?;
    let (mut sends, mut receipts) = (Vec::new(), Vec::new());
    for oldest in (0..ROUNDS).map(|round| round * batch) {
        let newest = oldest + depth;
        sends.push(SMALL.send(&broker, newest..newest + batch, None)?.messages_per_second);
        receipts.push(SMALL.receive(&broker, oldest..oldest + batch)?.messages_per_second);
    }
    Ok([sends, receipts].map(median))
}

fn empty() -> Result<String> {
    let starts = (0..STARTS).map(|_| Ok(Subject::start()?.ready_after.as_secs_f64() * 1e3));
    let ready = median(starts.collect::<Result<_>>()?);
    let broker = Subject::start()?;
    let before = broker.cpu_time()?;
    thread::sleep(IDLE_TIME);
    let (cpu, megabytes) = (broker.cpu_time()? - before, broker.megabytes()?);
    Ok(format!(
        "| Empty | {ready:.0} ms | {megabytes:.1} | {} ms in {IDLE_TIME:?} |",
        cpu.as_millis()
    ))
}

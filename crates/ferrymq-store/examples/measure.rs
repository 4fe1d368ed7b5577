//! Measures the log store: `measure NEW_FOLDER steady|backlog MESSAGES PER_COMMIT`.
//!
//! Messages have 1 KiB, and one commit is in flight at a time. With `steady`, each commit also
//! removes the messages of the one before. With `backlog` they stay, and are read after a restart.

use std::time::Instant;
use std::{env, fs};

use anyhow::{Context, bail};
use bytes::Bytes;
use cpu_time::ProcessTime;
use ferrymq_store::{Attributes, Batch, LogStore, MessageId, PageLimit, QueueId, Store};

const QUEUE: QueueId = QueueId(1);

fn main() -> anyhow::Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let [folder, mode @ ("steady" | "backlog"), messages, per_commit] = arguments[..] else {
        bail!("usage: measure NEW_FOLDER steady|backlog MESSAGES PER_COMMIT");
    };
    let messages: u64 = messages.parse().context("MESSAGES")?;
    let per_commit: u64 = per_commit.parse().context("PER_COMMIT")?;
    let commits = messages.checked_div(per_commit).filter(|commits| *commits > 0);
    let commits = commits.context("PER_COMMIT must be between 1 and MESSAGES")?;

    fs::create_dir(folder).with_context(|| format!("cannot create {folder:?}"))?;
    write(&LogStore::open(folder)?, commits, per_commit, mode == "steady")?;
    let start = Instant::now();
    let store = LogStore::open(folder)?;
    println!("restart: {:.1?}", start.elapsed());
    if mode == "backlog" {
        read(&store)?;
    }
    store.close()?;
    Ok(fs::remove_dir_all(folder)?)
}

fn write(store: &LogStore, commits: u64, per_commit: u64, removes: bool) -> anyhow::Result<()> {
    let mut batch = Batch::default();
    batch.define_queue(QUEUE, Bytes::new());
    store.commit(batch).wait()?;

    let body = Bytes::from(vec![7; 1024]);
    let (mut latencies, mut previous) = (Vec::new(), 0..0);
    let stopwatch = Stopwatch::start();
    for _ in 0..commits {
        let start = Instant::now();
        let mut batch = Batch::with_capacity(2 * per_commit as usize);
        (0..per_commit).for_each(|_| batch.append(body.clone(), Attributes::default(), &[QUEUE]));
        if removes {
            previous.for_each(|id| batch.remove(QUEUE, MessageId(id)));
        }
        let commit = store.commit(batch);
        previous = commit.first_message().0..commit.first_message().0 + per_commit;
        commit.wait()?;
        latencies.push(start.elapsed());
    }
    stopwatch.report("write", commits * per_commit);
    latencies.sort();
    let percentile = |percent: usize| latencies[latencies.len() * percent / 100];
    println!("commit: median {:.0?}, 99th percentile {:.0?}", percentile(50), percentile(99));
    Ok(())
}

fn read(store: &LogStore) -> anyhow::Result<()> {
    let (mut messages, mut after) = (0, None);
    let stopwatch = Stopwatch::start();
    loop {
        let page = store.read_page(QUEUE, after, PageLimit::default())?;
        let Some(last) = page.last() else { break };
        after = Some(last.id);
        messages += page.len() as u64;
    }
    stopwatch.report("read", messages);
    Ok(())
}

struct Stopwatch(Instant, ProcessTime);

impl Stopwatch {
    fn start() -> Self {
        Self(Instant::now(), ProcessTime::now())
    }

    fn report(self, what: &str, messages: u64) {
        let rate = messages as f64 / self.0.elapsed().as_secs_f64();
        let cpu = self.1.elapsed().div_f64(messages as f64);
        println!("{what}: {rate:.0} messages/s, {cpu:.2?} of CPU each");
    }
}

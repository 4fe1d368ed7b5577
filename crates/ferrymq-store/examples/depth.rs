//! Measures a deep backlog, one step in each process so that each has its own peak of memory:
//!
//! - `depth fill NEW_FOLDER MESSAGES BODY_BYTES QUEUES plain|ranked|delayed` ends without closing
//!   the store, as a kill would. Messages go to the queues in turn; `ranked` varies their priority.
//! - `depth back-up FOLDER` checks the store, and exports it to nowhere.
//! - `depth drain FOLDER` opens the store, surveys every queue, then reads and removes everything.

use std::time::Duration;
use std::{env, fs, io, process};

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use cpu_time::{ProcessTime, ThreadTime};
use ferrymq_store::{Attributes, Batch, LogStore, MessageId, QueueId, Store, backup};

const BATCH_BYTES: usize = 256 << 10;
const PAGE_MESSAGES: usize = 1000;
const PAGE_BYTES: usize = 1 << 20;

fn main() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["fill", folder, messages, bytes, queues, kind @ ("plain" | "ranked" | "delayed")] => {
            fs::create_dir(folder).with_context(|| format!("cannot create {folder:?}"))?;
            let store = LogStore::open(folder)?;
            fill(&store, messages.parse()?, bytes.parse()?, queues.parse()?, kind)?;
            process::exit(0)
        }
        ["back-up", folder] => back_up(folder),
        ["drain", folder] => drain(folder),
        _ => {
            bail!("usage: depth fill NEW_FOLDER MESSAGES BYTES QUEUES KIND | back-up|drain FOLDER")
        }
    }
}

fn fill(store: &LogStore, messages: u64, bytes: usize, queues: u64, kind: &str) -> Result<()> {
    let (start, body) = (ProcessTime::now(), Bytes::from(vec![7; bytes]));
    let mut batch = Batch::default();
    (0..queues).for_each(|queue| batch.define_queue(QueueId(queue), Bytes::new()));
    for number in 0..messages {
        let attributes = Attributes {
            priority: if kind == "ranked" { fastrand::u8(..10) } else { 4 },
            expires_at: None,
            deliver_at: (kind == "delayed").then_some((1 << 41) + number),
        };
        batch.append(body.clone(), attributes, &[QueueId(number % queues)]);
        if batch.size() >= BATCH_BYTES {
            store.commit(std::mem::take(&mut batch)).wait()?;
        }
    }
    store.commit(batch).wait()?;
    report(&format!("fill: {:.2?} of CPU", start.elapsed()))
}

fn back_up(folder: &str) -> Result<()> {
    let start = ProcessTime::now();
    let damage = LogStore::check(folder, &mut |_| {})?.damage.len();
    report(&format!("check: {:.1?} of CPU, {damage} damages", start.elapsed()))?;
    let start = ProcessTime::now();
    backup::export(&LogStore::view(folder)?, io::sink(), &mut |_| {})?;
    report(&format!("export: {:.1?} of CPU", start.elapsed()))
}

fn drain(folder: &str) -> Result<()> {
    let start = ProcessTime::now();
    let store = LogStore::open(folder)?;
    report(&format!("open: {:.1?} of CPU", start.elapsed()))?;

    let start = ProcessTime::now();
    // In each queue, ids are evenly spaced.
    let mut queues = Vec::new();
    for (queue, _) in store.queues()? {
        let mut ids = None;
        store.survey(queue, &mut |id, _| ids.get_or_insert((id.0, id.0)).1 = id.0)?;
        queues.push((queue, ids));
    }
    report(&format!("survey: {:.1?} of CPU", start.elapsed()))?;

    let (mut messages, mut reading) = (0, Duration::ZERO);
    for (queue, ids) in &queues {
        let Some((mut next, last)) = *ids else { continue };
        while next <= last {
            let ids = (next..=last).step_by(queues.len()).take(PAGE_MESSAGES).map(MessageId);
            let (ids, start) = (Vec::from_iter(ids), ThreadTime::now());
            let page = store.read(*queue, &ids, PAGE_BYTES)?;
            reading += start.elapsed();
            messages += page.len() as u32;
            next = page.last().context("a message is missing")?.id.0 + queues.len() as u64;
            let mut batch = Batch::with_capacity(page.len());
            page.iter().for_each(|message| batch.remove(*queue, message.id));
            store.commit(batch).wait()?;
        }
    }
    report(&format!("read: {:.2?} of CPU for each of {messages}", reading / messages.max(1)))
}

/// Adds the peak of resident memory, which Linux reports.
fn report(result: &str) -> Result<()> {
    let status = fs::read_to_string("/proc/self/status").context("cannot read the memory use")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    println!("{result}, peak memory {}", peak.context("no peak is reported")?.trim());
    Ok(())
}

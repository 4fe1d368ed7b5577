//! Kills the broker again and again under mixed load, and then accounts for every message.
//!
//! `KILL_STORM_KILLS` sets the number of kills under load, and `KILL_STORM_SEED` their moments.

mod lane;
mod ledger;

use std::{
    env, fs,
    hash::{DefaultHasher, Hash, Hasher},
    io::{BufRead, BufReader},
    process::{Command, Stdio},
    sync::atomic::Ordering,
    thread,
};

use anyhow::{Context, Result, ensure};
use ferrymq_integration_tests::peers::{self, Process, Server, ferrymq, output_of};

use self::lane::{BREACH, JOBS, Lane, Round};
use crate::harness::prelude::*;

const CONFIG: &str = "tests/interop/kill_storm/ferrymq.toml";
const DEFAULT_KILLS: u64 = 10;
/// How long a round goes on once all are at work, and then with the senders at full speed.
const LONGEST_WORK_MS: u64 = 250;
const LONGEST_END_MS: u64 = 40;

pub fn rows() -> Vec<Row> {
    vec![
        Row::program(kills_lose_no_confirmed_message_and_tear_no_transaction)
            .on_own_ferrymq(CONFIG),
        Row::program(a_swap_for_an_older_folder_is_noticed).on_own_ferrymq(CONFIG),
    ]
}

fn kills_lose_no_confirmed_message_and_tear_no_transaction(w: &World) -> Outcome {
    let (kills, seed) =
        (setting("KILL_STORM_KILLS", DEFAULT_KILLS)?, setting("KILL_STORM_SEED", 1)?);
    let (rust, qpid) = (Rust::start()?, Qpid::start(QpidLine::Jakarta)?);
    let lanes = [Lane::new("rust-to-qpid", &rust, &qpid), Lane::new("qpid-to-rust", &qpid, &rust)];
    let mut server = w.server();
    let mut storm = Storm::new(&mut server, &lanes, seed)?;
    for kill in 0..kills {
        storm.strike(kill).with_context(|| format!("kill {kill} of seed {seed}"))?;
    }
    for lane in &lanes {
        let summary = lane.audit(&rust, &w.broker);
        let summary = summary.with_context(|| format!("{}, seed {seed}", lane.name))?;
        eprintln!("{}: {summary}", lane.name);
    }
    eprintln!("{kills} kills under load, and {} more during recovery", storm.cut_recoveries);
    Ok(())
}

/// Shows that the audit can fail.
fn a_swap_for_an_older_folder_is_noticed(w: &World) -> Outcome {
    let rust = Rust::start()?;
    let lanes = [Lane::new("rust-to-rust", &rust, &rust)];
    let mut server = w.server();
    let [data, copy] = ["data", "copy"].map(|name| server.folder().join(name));
    let mut storm = Storm::new(&mut server, &lanes, 1)?;
    storm.kill_under_load(0)?;
    output_of(Command::new("cp").arg("-R").args([&data, &copy]), PATIENCE)?;
    storm.server.restart()?;
    storm.kill_under_load(1)?;
    fs::remove_dir_all(&data)?;
    fs::rename(&copy, &data)?;
    storm.server.restart()?;

    let verdict = format!("{:#}", lanes[0].audit(&rust, &w.broker).expect_err("nothing is missed"));
    assert!(verdict.starts_with(BREACH), "{verdict}");
    eprintln!("With the older folder, {verdict}");
    Ok(())
}

struct Storm<'a> {
    server: &'a mut Server,
    lanes: &'a [Lane<'a>],
    seed: u64,
    /// An estimate, which each attempt to cut a recovery short corrects.
    recovery_time: Duration,
    cut_recoveries: u64,
}

impl<'a> Storm<'a> {
    fn new(server: &'a mut Server, lanes: &'a [Lane<'a>], seed: u64) -> Result<Self> {
        lanes.iter().try_for_each(|lane| lane.subscribe(server.broker()))?;
        let recovery_time = Duration::from_millis(20);
        Ok(Self { server, lanes, seed, recovery_time, cut_recoveries: 0 })
    }

    fn strike(&mut self, kill: u64) -> Result<()> {
        self.kill_under_load(kill)?;
        if kill.is_multiple_of(2) {
            self.kill_during_recovery(kill)?;
        }
        self.server.restart()
    }

    /// No client reconnects, so each round has new workers. Every fifth kill does not wait for
    /// them, and so meets connections and first deliveries.
    fn kill_under_load(&mut self, kill: u64) -> Result<()> {
        let round = Round::new(self.server.broker());
        let (round, lanes) = (&round, self.lanes);
        thread::scope(|scope| {
            let jobs = lanes.iter().flat_map(|lane| JOBS.map(|job| (lane, job)));
            let workers: Vec<_> =
                jobs.map(|(lane, job)| scope.spawn(move || lane.work(job, round))).collect();
            let all_work = eventually(|| {
                let idle = workers.len() - round.working.load(Ordering::SeqCst);
                ensure!(idle == 0 || kill % 5 == 4, "{idle} of the workers got nothing done");
                Ok(())
            });
            thread::sleep(Duration::from_millis(draw((self.seed, kill), LONGEST_WORK_MS)));
            round.ending.store(true, Ordering::SeqCst);
            thread::sleep(Duration::from_millis(draw((self.seed, kill, "end"), LONGEST_END_MS)));
            round.killed.store(true, Ordering::SeqCst);
            self.server.kill()?;
            workers.into_iter().try_for_each(|worker| worker.join().expect("a worker panicked"))?;
            all_work
        })
    }

    /// The fixture's own restart waits until the broker is ready, which is too late.
    fn kill_during_recovery(&mut self, kill: u64) -> Result<()> {
        let mut command = ferrymq::command()?;
        command.args(["broker", "--listen", "127.0.0.1:0", "--data-dir", "data", "--config"]);
        command.arg(peers::source(CONFIG)).current_dir(self.server.folder()).env_remove("RUST_LOG");
        let mut broker = Process::spawn(command.stderr(Stdio::piped()))?;
        let mut log = BufReader::new(broker.child.stderr.take().context("no log pipe")?).lines();
        let first = log.next().context("the broker logged nothing")??;
        ensure!(first.contains("opening the store"), "{first}");
        thread::sleep(self.recovery_time * draw((self.seed, kill, "recovery"), 100) as u32 / 100);
        broker.child.kill()?;

        let (status, log) = (broker.child.wait()?, log.collect::<Result<String, _>>()?);
        ensure!(status.code().is_none(), "the recovery ended with {status}: {log}");
        if log.contains("listens on") {
            self.recovery_time /= 2;
        } else {
            self.recovery_time += self.recovery_time / 4;
            self.cut_recoveries += 1;
        }
        Ok(())
    }
}

/// A number below `limit` that depends only on `key`.
fn draw(key: impl Hash, limit: u64) -> u64 {
    let mut hasher = DefaultHasher::new();
    key.hash(&mut hasher);
    hasher.finish() % limit
}

fn setting(variable: &'static str, default: u64) -> Result<u64> {
    env::var(variable).map_or(Ok(default), |text| text.parse().context(variable))
}

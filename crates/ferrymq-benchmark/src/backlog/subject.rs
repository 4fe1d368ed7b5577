//! A broker under observation. The shared fixture polls for a start, which is too coarse to time it.

use std::io::{self, BufRead, BufReader};
use std::process::Stdio;
use std::sync::mpsc;
use std::time::{Duration, SystemTime};
use std::{env, fs, thread};

use anyhow::{Context, Result};
use ferrymq_integration_tests::peers::{Process, ferrymq};
use tempfile::TempDir;

const START_LIMIT: Duration = Duration::from_secs(180);
/// The unit of the CPU times in `/proc`.
const TICK: Duration = Duration::from_millis(10);

pub struct Subject {
    // Declared before the folder, so that the broker stops before its files go.
    process: Process,
    folder: TempDir,
    pub url: String,
    pub started: SystemTime,
    pub ready_after: Duration,
}

impl Subject {
    /// Starts a broker on a new folder under `target`, since the system's temporary one may be memory.
    pub fn start() -> Result<Self> {
        Self::start_in(TempDir::with_prefix_in("backlog-", env::current_exe()?.with_file_name(""))?)
    }

    /// Kills the broker with SIGKILL, and starts another on its folder.
    pub fn restart_after(self, pause: Duration) -> Result<Self> {
        drop(self.process);
        thread::sleep(pause);
        Self::start_in(self.folder)
    }

    fn start_in(folder: TempDir) -> Result<Self> {
        let mut command = ferrymq::command()?;
        command.args(["broker", "--listen", "127.0.0.1:0", "--data-dir"]).arg(folder.path());
        let started = SystemTime::now();
        let mut process = Process::spawn(command.env_clear().stderr(Stdio::piped()))?;
        let log = BufReader::new(process.child.stderr.take().context("the log has no pipe")?);
        let (listening, url) = mpsc::channel();
        thread::spawn(move || {
            for line in log.lines().map_while(io::Result::ok) {
                match line.split_once("listens on ") {
                    Some((_, url)) => drop(listening.send(url.to_owned())),
                    None if line.contains(" INFO ") => {}
                    None => eprintln!("{line}"),
                }
            }
        });
        let url = url.recv_timeout(START_LIMIT).context("the broker did not start")?;
        Ok(Self { process, folder, url, started, ready_after: started.elapsed()? })
    }

    /// The resident memory now.
    pub fn megabytes(&self) -> Result<f64> {
        self.memory("VmRSS:")
    }

    /// The most resident memory since the start.
    pub fn peak_megabytes(&self) -> Result<f64> {
        self.memory("VmHWM:")
    }

    /// The user and system time of all threads.
    pub fn cpu_time(&self) -> Result<Duration> {
        let stat = self.read_proc("stat")?;
        let (_, fields) = stat.rsplit_once(')').context("the process has no name")?;
        let times = fields.split_whitespace().skip(11).take(2);
        Ok(TICK * times.map(str::parse::<u32>).sum::<Result<u32, _>>()?)
    }

    fn memory(&self, label: &str) -> Result<f64> {
        let status = self.read_proc("status")?;
        let kibibytes = status.split_whitespace().skip_while(|word| *word != label).nth(1);
        Ok(kibibytes.context("the broker has ended")?.parse::<f64>()? * 1024.0 / 1e6)
    }

    fn read_proc(&self, file: &str) -> Result<String> {
        let path = format!("/proc/{}/{file}", self.process.child.id());
        fs::read_to_string(&path).with_context(|| format!("cannot read {path}, which Linux has"))
    }
}

//! The broker under test, its folder and its clock.

use std::fs;
use std::path::Path;
use std::sync::mpsc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use ferrymq_broker::{Broker, Clock, Policy, Settings};
use ferrymq_jms::Destination;
use tempfile::TempDir;
use tokio::io::DuplexStream;
use tokio::runtime::{Builder, Runtime};
use tokio::time::Instant;

use super::{Client, Letter, Login, Received, millis, seconds};

/// How long a shutdown takes on the virtual clock, which is enough for clients that never answer.
const DOWNTIME: Duration = seconds(3);
/// The real time after which a test that waits for a folder is taken to hang.
const PATIENCE: Duration = seconds(30);

/// The test client sends no heartbeats.
pub fn settings() -> Settings {
    Settings { idle_timeout: seconds(1_000_000), ..Settings::any_port() }
}

/// Settings with one policy for every destination.
pub fn with_policy(change: impl FnOnce(&mut Policy)) -> Settings {
    let mut policy = Policy::new("#");
    change(&mut policy);
    Settings { policy: vec![policy], ..settings() }
}

/// The virtual time of day.
#[derive(Debug, Clone, Copy)]
pub struct Calendar(Instant);

impl Calendar {
    pub fn now(self) -> SystemTime {
        UNIX_EPOCH + seconds(1_800_000_000) + self.0.elapsed()
    }
}

pub struct TestBroker {
    /// A change takes effect at the next restart.
    pub settings: Settings,
    running: Option<Broker>,
    calendar: Calendar,
    folder: Option<TempDir>,
    clock_hold: Option<mpsc::Sender<()>>,
    threads: Option<Runtime>,
}

impl Drop for TestBroker {
    fn drop(&mut self) {
        self.threads.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

impl TestBroker {
    pub async fn start() -> Self {
        Self::with(settings()).await
    }

    pub async fn with(settings: Settings) -> Self {
        Self::new(settings, None, None).await
    }

    pub async fn in_folder(settings: Settings) -> Self {
        Self::new(settings, Some(TempDir::new().unwrap()), None).await
    }

    /// In a folder, on threads of its own and on the real clock.
    pub async fn on_threads(settings: Settings) -> Self {
        let threads = Builder::new_multi_thread().worker_threads(4).enable_all().build().unwrap();
        Self::new(settings, Some(TempDir::new().unwrap()), Some(threads)).await
    }

    async fn new(settings: Settings, folder: Option<TempDir>, threads: Option<Runtime>) -> Self {
        let calendar = Calendar(Instant::now());
        let mut broker =
            Self { settings, running: None, calendar, folder, clock_hold: None, threads };
        broker.hold_clock();
        broker.resume().await;
        broker
    }

    pub fn has_folder(&self) -> bool {
        self.folder.is_some()
    }

    pub fn folder(&self) -> &Path {
        self.folder.as_ref().unwrap().path()
    }

    pub fn stream(&self) -> DuplexStream {
        self.running.as_ref().unwrap().connect_in_process()
    }

    pub async fn connect(&self) -> Client {
        self.connect_as(&uuid::Uuid::new_v4().to_string()).await
    }

    pub async fn connect_as(&self, client_id: &str) -> Client {
        self.try_connect(Login::new(client_id)).await.unwrap()
    }

    pub async fn try_connect(&self, login: Login) -> Result<Client, super::Error> {
        Client::connect(self.stream(), login, self.calendar).await
    }

    /// Sends on a connection of its own.
    pub async fn fill(&self, to: &Destination, letters: impl IntoIterator<Item: Into<Letter>>) {
        let client = self.connect().await;
        client.producer(to).await.send_all(letters).await;
        client.close().await;
    }

    /// Consumes all that is available, on a connection of its own.
    pub async fn empty(&self, from: &Destination) -> Vec<Received> {
        let client = self.connect().await;
        let received = client.consumer(from).await.consume_all().await;
        client.close().await;
        received
    }

    /// Moves the clock, and lets every timer on the way ring.
    pub async fn pass(&mut self, time: Duration) {
        self.clock_hold = None;
        tokio::time::sleep(time).await;
        self.hold_clock();
        // The broker's timers for this very instant, and then the connections that they wake.
        for _ in 0..4 {
            tokio::task::yield_now().await;
        }
    }

    /// Why the broker has stopped by itself.
    pub async fn failure(&self) -> String {
        super::wire::promptly("a failure", self.running.as_ref().unwrap().failed())
            .await
            .to_string()
    }

    pub async fn stop(&mut self) {
        let shutdown = tokio::spawn(self.running.take().unwrap().shutdown());
        self.pass(DOWNTIME).await;
        super::wire::promptly("the shutdown", shutdown).await.unwrap().unwrap();
    }

    pub async fn resume(&mut self) {
        let settings = Settings {
            data_dir: self.folder.as_ref().map(|folder| folder.path().to_owned()),
            ..self.settings.clone()
        };
        let clock = Clock::starting_at(self.calendar.now());
        let started = match &self.threads {
            Some(threads) => threads.spawn(Broker::start(settings)).await.unwrap(),
            None => Broker::start(Settings { clock, ..settings }).await,
        };
        self.running = Some(started.unwrap());
    }

    pub async fn restart(&mut self) {
        self.stop().await;
        self.resume().await;
    }

    /// Restarts on a copy of the folder as it is now, which is what a kill would leave.
    pub async fn kill_and_restart(&mut self) {
        let copy = TempDir::new().unwrap();
        for file in fs::read_dir(self.folder()).unwrap().map(Result::unwrap) {
            if file.file_type().unwrap().is_file() {
                fs::copy(file.path(), copy.path().join(file.file_name())).unwrap();
            }
        }
        self.stop().await;
        self.folder = Some(copy);
        self.resume().await;
    }

    /// A paused clock jumps whenever the runtime is idle, as it is while the store's own thread
    /// works. Tokio does not let it while a blocking task runs.
    fn hold_clock(&mut self) {
        if self.folder.is_some() {
            let (hold, released) = mpsc::channel();
            tokio::task::spawn_blocking(move || {
                if released.recv_timeout(PATIENCE) == Err(mpsc::RecvTimeoutError::Timeout) {
                    // This fails the wait, even if the broker spins and so is never idle.
                    tokio::spawn(tokio::time::advance(millis(10)));
                }
            });
            self.clock_hold = Some(hold);
        }
    }
}

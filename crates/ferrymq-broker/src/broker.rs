//! The handle of a running broker.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use ferrymq_store::StoreError;
use tokio::io::DuplexStream;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};

use crate::hub::Hub;
use crate::{Error, Settings, recovery, server};

/// The buffer of an in-process connection, in each direction.
const PIPE_SIZE: usize = 256 << 10;

/// A running broker. Dropping it stops it in the background; [`shutdown`](Self::shutdown) waits.
#[derive(Debug)]
pub struct Broker {
    address: SocketAddr,
    hub: Arc<Hub>,
    in_process: mpsc::UnboundedSender<DuplexStream>,
    stopped: oneshot::Receiver<Result<(), Error>>,
}

impl Broker {
    /// Starts a broker on any free loopback port. Its messages end with it.
    pub async fn in_memory() -> Result<Self, Error> {
        Self::start(Settings::any_port()).await
    }

    /// Starts a broker on any free loopback port, with persistent messages in `folder`.
    pub async fn in_folder(folder: impl Into<PathBuf>) -> Result<Self, Error> {
        Self::start(Settings { data_dir: Some(folder.into()), ..Settings::any_port() }).await
    }

    /// Opens the store and starts listening.
    pub async fn start(settings: Settings) -> Result<Self, Error> {
        settings.validate()?;
        let requested = settings.listen;
        let cannot_listen = |cause| Error::Listen { address: requested, cause: Arc::new(cause) };
        let listener = TcpListener::bind(requested).await.map_err(cannot_listen)?;
        let hub = match tokio::task::spawn_blocking(move || recovery::open(settings)).await {
            Ok(opened) => opened?,
            Err(panicked) => std::panic::resume_unwind(panicked.into_panic()),
        };

        let address = listener.local_addr().map_err(cannot_listen)?;

        let (in_process, streams) = mpsc::unbounded_channel();
        let (result, stopped) = oneshot::channel();
        tokio::spawn(server::run(hub.clone(), listener, streams, result));
        Ok(Self { address, hub, in_process, stopped })
    }

    /// The address that it listens on.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The URL for clients, such as `amqp://127.0.0.1:5672`.
    pub fn url(&self) -> String {
        format!("amqp://{}", self.address)
    }

    /// Connects without a socket. With tokio's clock paused, such a connection is deterministic.
    pub fn connect_in_process(&self) -> DuplexStream {
        let (ours, theirs) = tokio::io::duplex(PIPE_SIZE);
        // If the broker has stopped, the caller finds the stream closed.
        let _ = self.in_process.send(ours);
        theirs
    }

    /// Completes if the store fails, upon which the broker stops serving. It is safe to cancel.
    pub async fn failed(&self) -> Error {
        self.hub.failed().await
    }

    /// Closes every connection, syncs the store and releases its folder.
    pub async fn shutdown(self) -> Result<(), Error> {
        drop(self.in_process);
        self.stopped.await.unwrap_or(Err(StoreError::Closed.into()))
    }
}

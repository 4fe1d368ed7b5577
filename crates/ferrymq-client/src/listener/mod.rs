//! Message listeners: handlers that are called for each message.

mod builder;
mod delivery;
mod worker;

use std::fmt;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared, join_all};
use tokio::sync::watch;
use tokio::task::JoinHandle;

pub use builder::ListenerBuilder;
pub use delivery::Delivery;

use crate::{Destination, Error, Result};

/// What a handler returns. `?` converts any error to it.
pub type HandlerResult = Result<(), Box<dyn std::error::Error + Send + Sync>>;

/// A running listener, from [`Connection::listener`](crate::Connection::listener).
///
/// Dropping it begins to [`stop`](Self::stop) it, in the background.
#[must_use = "a listener stops when it is dropped"]
pub struct Listener {
    destination: Destination,
    is_stopping: watch::Sender<bool>,
    outcome: Shared<BoxFuture<'static, Result<()>>>,
}

impl Listener {
    fn new(
        destination: Destination,
        is_stopping: watch::Sender<bool>,
        workers: Vec<JoinHandle<Result<()>>>,
    ) -> Self {
        let outcome = join_all(workers).map(|outcomes| {
            let lost = |cause| Error::illegal_state(format_args!("the listener is gone: {cause}"));
            outcomes.into_iter().try_for_each(|outcome| outcome.map_err(lost)?)
        });
        Self { destination, is_stopping, outcome: outcome.boxed().shared() }
    }

    /// Takes no more messages, lets the running handlers finish, settles their messages and gives
    /// the prefetched ones back.
    ///
    /// A handler that outlasts the [`stop_timeout`](ListenerBuilder::stop_timeout) is cancelled,
    /// and its message is delivered again; the result is then a
    /// [`Timeout`](crate::ErrorKind::Timeout).
    ///
    /// Cancel safety: stopping goes on in the background.
    pub async fn stop(&self) -> Result<()> {
        self.is_stopping.send_replace(true);
        self.ended().await
    }

    /// Waits for the listener to end: `Ok` after [`stop`](Self::stop) or after its connection was
    /// closed, or else the reason that it lost a consumer for good.
    ///
    /// Cancel safety: it only waits.
    pub async fn ended(&self) -> Result<()> {
        self.outcome.clone().await
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.is_stopping.send_replace(true);
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Listener").field("destination", &self.destination).finish_non_exhaustive()
    }
}

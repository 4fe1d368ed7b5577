//! The client for programs without an async runtime: [`wait`](Wait::wait) takes the place of
//! `.await`.
//!
//! ```
//! use ferrymq_client::Destination;
//! use ferrymq_client::blocking::Wait;
//!
//! # let broker = ferrymq_broker::Broker::in_memory().wait()?;
//! # let url = broker.url();
//! let connection = ferrymq_client::connect(url).wait()?;
//! let queue = Destination::queue("greetings");
//! connection.producer(&queue).wait()?.send("Hello").wait()?;
//! assert_eq!(connection.consumer(&queue).wait()?.receive().wait()?.text()?, "Hello");
//! connection.close().wait()?;
//! # anyhow::Ok(())
//! ```
//!
//! The types, time-outs and errors are those of the async API. Connections that are opened this
//! way share one background thread, which keeps them alive between calls.

use std::sync::{Arc, LazyLock};

use futures_util::{Stream, StreamExt};
use tokio::runtime::{Builder, Runtime};
use tracing::Span;

use crate::{Delivery, HandlerResult, Listener, ListenerBuilder, Result};

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let runtime =
        Builder::new_multi_thread().worker_threads(1).thread_name("ferrymq").enable_all().build();
    runtime.expect("the system should let the client start a thread")
});

/// Blocks on anything that can be awaited.
pub trait Wait: IntoFuture + Sized {
    /// Blocks this thread until the call is complete.
    ///
    /// # Panics
    ///
    /// In async code, where it would stall other tasks; use `.await` there.
    fn wait(self) -> Self::Output {
        RUNTIME.block_on(async { self.await })
    }
}

impl<F: IntoFuture> Wait for F {}

/// The messages of a [`Consumer`](crate::Consumer) or [`Browser`](crate::Browser), or of a mutable
/// reference to one, as an iterator that [waits](Wait::wait) for each.
pub fn iter<S: Stream + Unpin>(mut stream: S) -> impl Iterator<Item = S::Item> {
    std::iter::from_fn(move || stream.next().wait())
}

impl ListenerBuilder {
    /// [`start`](Self::start) for a handler that blocks. Each call has a thread to itself, and may
    /// [`wait`](Wait::wait).
    ///
    /// A thread cannot be cancelled: after the [`stop_timeout`](Self::stop_timeout) it runs on,
    /// while its message goes back to the broker.
    pub async fn start_blocking<H>(self, handler: H) -> Result<Listener>
    where
        H: Fn(Delivery) -> HandlerResult + Send + Sync + 'static,
    {
        let handler = Arc::new(handler);
        self.start(move |delivery| {
            let (handler, span) = (handler.clone(), Span::current());
            let call = tokio::task::spawn_blocking(move || span.in_scope(|| handler(delivery)));
            async { call.await? }
        })
        .await
    }
}

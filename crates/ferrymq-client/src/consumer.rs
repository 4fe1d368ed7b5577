//! A consumer.

use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_util::Stream;

use crate::handle::LinkHandle;
use crate::state::{Handed, Probe};
use crate::{Destination, ErrorKind, Received, Result};

/// Receives the messages of a queue or subscription.
///
/// As a [`Stream`] it ends when the application closes it, its session or its connection. After a
/// failure it yields that error, and then ends.
///
/// Expired messages are not handed over. Neither is one that cannot be decoded: it is logged, and
/// returned to the broker as undeliverable to this consumer.
///
/// Cancel safety: every way to receive is safe to cancel, as in `select!`. A message is taken and
/// acknowledged only in the poll that returns it.
pub struct Consumer {
    link: LinkHandle,
    destination: Destination,
    has_ended: bool,
}

impl Consumer {
    pub(crate) fn new(link: LinkHandle, destination: Destination) -> Self {
        Self { link, destination, has_ended: false }
    }

    /// The queue or topic that it consumes from.
    pub fn destination(&self) -> &Destination {
        &self.destination
    }

    /// Waits for the next message, for as long as the consumer is open.
    pub async fn receive(&mut self) -> Result<Received> {
        poll_fn(|context| self.poll_receive(context)).await
    }

    /// Waits up to `limit` for the next message. Zero is [`receive_no_wait`](Self::receive_no_wait).
    pub async fn receive_timeout(&mut self, limit: Duration) -> Result<Option<Received>> {
        if limit.is_zero() {
            return self.receive_no_wait().await;
        }
        // The timer starts only if the first poll finds no message.
        if let Ok(outcome) = tokio::time::timeout(limit, self.receive()).await {
            return outcome.map(Some);
        }
        // Without prefetch, the request for a message has to be withdrawn.
        if self.link.shared().with(|state| state.is_pulling(self.link.key)) {
            return self.receive_no_wait().await;
        }
        Ok(None)
    }

    /// The next message, if there is one now. With none prefetched it asks the broker, so `None`
    /// means that the broker had nothing for this consumer, or that the connection is stopped.
    pub async fn receive_no_wait(&mut self) -> Result<Option<Received>> {
        let mut probe = Probe::default();
        poll_fn(|context| self.poll_available(context, &mut probe)).await
    }

    /// Closes the consumer, and gives its prefetched messages back. A durable subscription stays.
    /// Messages that it has handed over can still be acknowledged or committed.
    ///
    /// Cancel safety: closing goes on in the background.
    pub async fn close(&self) -> Result<()> {
        self.link.close().await
    }

    /// Whether a later receive may still succeed.
    pub(crate) fn is_usable(&self) -> bool {
        self.link.shared().with(|state| state.is_usable(self.link.key))
    }

    #[inline]
    fn poll_receive(&self, context: &mut Context<'_>) -> Poll<Result<Received>> {
        let key = self.link.key;
        let handed =
            self.link.shared().poll(context, |state, waker| state.poll_receive(key, waker));
        handed.map_ok(|handed| self.received(handed))
    }

    pub(crate) fn poll_available(
        &self,
        context: &mut Context<'_>,
        probe: &mut Probe,
    ) -> Poll<Result<Option<Received>>> {
        let (shared, key) = (self.link.shared(), self.link.key);
        let handed = shared.poll(context, |state, waker| state.poll_available(key, probe, waker));
        handed.map_ok(|handed| handed.map(|handed| self.received(handed)))
    }

    #[inline]
    fn received(&self, Handed { message, ticket }: Handed) -> Received {
        Received::new(message, ticket.map(|ticket| (self.link.session.clone(), ticket)))
    }
}

impl Stream for Consumer {
    type Item = Result<Received>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        if self.has_ended {
            return Poll::Ready(None);
        }
        Poll::Ready(match ready!(self.poll_receive(context)) {
            Ok(received) => Some(Ok(received)),
            Err(error) => {
                // A lost transaction is an error that leaves the consumer open.
                self.has_ended = !self.is_usable();
                (error.kind() != ErrorKind::Closed).then_some(Err(error))
            }
        })
    }
}

impl fmt::Debug for Consumer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Consumer").field("destination", &self.destination).finish_non_exhaustive()
    }
}

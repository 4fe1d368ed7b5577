//! News of a connection's losses and returns.

use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::Stream;
use tokio::sync::mpsc;

use crate::Error;

/// How many events wait for a slow reader.
const BACKLOG: usize = 1024;

/// A change that [failover](crate::ConnectionFactory::with_failover) deals with.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum ConnectionEvent {
    /// The connection was lost for this reason, and the client is trying to get it back.
    Interrupted(Error),
    /// A broker has opened the connection again.
    Restored {
        /// That broker's host.
        host: String,
        /// Its port.
        port: u16,
    },
}

/// The events of one connection, from [`Connection::events`](crate::Connection::events). As a
/// [`Stream`] it ends with the connection. While 1,024 events are unread, further ones are dropped.
///
/// Cancel safety: no event is lost.
#[derive(Debug)]
pub struct ConnectionEvents(mpsc::Receiver<ConnectionEvent>);

impl ConnectionEvents {
    /// Waits for the next event. `None` once the connection has ended for good.
    pub async fn next_event(&mut self) -> Option<ConnectionEvent> {
        self.0.recv().await
    }
}

impl Stream for ConnectionEvents {
    type Item = ConnectionEvent;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.0.poll_recv(context)
    }
}

/// Those who have asked for events.
#[derive(Debug, Default)]
pub(crate) struct Audience(Vec<mpsc::Sender<ConnectionEvent>>);

impl Audience {
    pub fn join(&mut self) -> ConnectionEvents {
        self.0.retain(|reader| !reader.is_closed());
        let (sender, receiver) = mpsc::channel(BACKLOG);
        self.0.push(sender);
        ConnectionEvents(receiver)
    }

    pub fn tell(&self, event: &ConnectionEvent) {
        for reader in &self.0 {
            let _ = reader.try_send(event.clone());
        }
    }

    pub fn dismiss(&mut self) {
        self.0.clear();
    }
}

//! A session: the unit of acknowledgement and of transactions.

use std::fmt;
use std::sync::Arc;

use crate::handle::{ConnectionHandle, SessionHandle};
use crate::state::Goal;
use crate::{BrowserBuilder, Connection, ConsumerBuilder, Destination, Error, Producer, Result};

/// When the messages that a session receives count as consumed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum SessionMode {
    /// As each is handed over.
    #[default]
    Auto,
    /// In batches of up to 256, at most 100 ms after they are handed over. A failure may repeat
    /// the last batch.
    DupsOk,
    /// When [`Session::acknowledge`] or [`Received::acknowledge`](crate::Received::acknowledge)
    /// is called. Either covers all that the session's consumers have handed over.
    Client,
    /// When [`Received::acknowledge`](crate::Received::acknowledge) is called on each.
    Individual,
    /// At [`Session::commit`], together with the session's sends.
    Transacted,
}

/// Creates producers and consumers, and acknowledges or commits their work. Clones share it, and
/// may be used from several tasks.
///
/// Cancel safety: a cancelled call that creates something closes it again. A cancelled
/// [`commit`](Self::commit), [`rollback`](Self::rollback), [`recover`](Self::recover) or
/// [`close`](Self::close) that has begun goes on in the background, and only its result is lost.
#[derive(Clone)]
pub struct Session {
    handle: Arc<SessionHandle>,
    mode: SessionMode,
}

impl Session {
    pub(crate) async fn begin(
        connection: Arc<ConnectionHandle>,
        mode: SessionMode,
    ) -> Result<Self> {
        let (key, limit) =
            connection.shared.with(|state| (state.begin(mode), state.settings.request_timeout));
        let key = key?;
        let handle = Arc::new(SessionHandle { connection, key });
        // A transacted session takes several requests, and an interruption may come between them.
        let begun = handle.shared().wait(|state, waker| state.poll_begun(key, waker));
        let begun = tokio::time::timeout(limit, begun).await;
        begun.map_err(|_| Error::timeout("the broker did not begin the session", limit))??;
        Ok(Self { handle, mode })
    }

    /// The mode that it was created with.
    pub fn mode(&self) -> SessionMode {
        self.mode
    }

    /// Its connection, which owns temporary destinations and durable subscriptions.
    pub fn connection(&self) -> Connection {
        Connection { handle: self.handle.connection.clone() }
    }

    /// Creates a producer for `destination`.
    pub async fn producer(&self, destination: impl Into<Destination>) -> Result<Producer> {
        Producer::attach(self.handle.clone(), Some(destination.into())).await
    }

    /// Creates a producer whose sends each name their destination with [`to`](crate::Sending::to).
    pub async fn anonymous_producer(&self) -> Result<Producer> {
        Producer::attach(self.handle.clone(), None).await
    }

    /// Describes a consumer or subscriber. Await it to create the consumer.
    pub fn consumer(&self, destination: impl Into<Destination>) -> ConsumerBuilder {
        ConsumerBuilder::new(Ok(self.handle.clone()), destination.into())
    }

    /// Describes a browser of `queue`. Await it to create the browser.
    pub fn browser(&self, queue: impl Into<Destination>) -> BrowserBuilder {
        BrowserBuilder::new(self.consumer(queue))
    }

    /// Acknowledges every message that the session has handed over. A transacted session ignores it.
    ///
    /// AMQP does not confirm acknowledgements; a successful [`close`](Self::close) shows that they
    /// arrived. It fails if the broker has taken a message back, by closing its consumer or in an
    /// interruption. After an interruption it acknowledges none, and all are delivered again.
    pub fn acknowledge(&self) -> Result<()> {
        self.handle.shared().with(|state| state.acknowledge_all(self.handle.key))
    }

    /// Gives every unacknowledged message back to the broker, which counts the attempt and
    /// delivers them again in their original order. A transacted session must roll back instead.
    pub async fn recover(&self) -> Result<()> {
        if self.mode == SessionMode::Transacted {
            return Err(Error::illegal_state("a transacted session recovers by rolling back"));
        }
        self.conclude(Goal::Recover).await
    }

    /// Makes the sends and receipts since the last commit or rollback take effect, all at once.
    ///
    /// After [`TransactionRolledBack`](crate::ErrorKind::TransactionRolledBack) none did; a failed
    /// send has that result. After [`OutcomeUnknown`](crate::ErrorKind::OutcomeUnknown) either all
    /// did or none.
    pub async fn commit(&self) -> Result<()> {
        self.require_transacted()?;
        self.conclude(Goal::Commit).await
    }

    /// Discards the transaction's sends, and has its received messages delivered again in their
    /// original order.
    pub async fn rollback(&self) -> Result<()> {
        self.require_transacted()?;
        self.conclude(Goal::Rollback).await
    }

    /// Waits for the sends under way, and closes the session with its producers and consumers.
    /// Closing a session that has ended does nothing.
    ///
    /// An open transaction is rolled back. Unacknowledged messages will be redelivered; those that
    /// were only prefetched go back unmarked.
    pub async fn close(&self) -> Result<()> {
        let (shared, key) = (self.handle.shared(), self.handle.key);
        let was_live = shared.with(|state| state.close_session(key));
        let ended = shared.wait(|state, waker| state.poll_ended(key, waker)).await;
        shared.with(|state| state.take_unreported_of_session(key))?;
        if was_live { ended } else { Ok(()) }
    }

    fn require_transacted(&self) -> Result<()> {
        match self.mode {
            SessionMode::Transacted => Ok(()),
            _ => Err(Error::illegal_state("the session is not transacted")),
        }
    }

    async fn conclude(&self, goal: Goal) -> Result<()> {
        let (shared, key) = (self.handle.shared(), self.handle.key);
        let outcome = shared.wait(|state, waker| state.poll_conclude(key, goal, waker)).await?;
        outcome.await.unwrap_or_else(|_| Err(Error::closed("session")))
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("mode", &self.mode).finish_non_exhaustive()
    }
}

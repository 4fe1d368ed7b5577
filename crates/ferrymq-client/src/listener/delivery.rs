//! What a handler is given.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use tokio::sync::OnceCell;

use crate::{ErrorKind, Message, Producer, ReceivedMessage, Result, Session, SessionMode};

/// A [`ReceivedMessage`], whose methods it has, and the means to send as part of handling it.
pub struct Delivery {
    pub(super) message: ReceivedMessage,
    pub(super) outlet: Arc<Outlet>,
}

/// The session of a worker, and the producer that is made when a handler first sends.
pub(super) struct Outlet {
    pub session: Session,
    pub producer: OnceCell<Producer>,
}

impl Delivery {
    /// An anonymous producer whose sends are confirmed before the message is acknowledged. In a
    /// transacted listener they take effect only if the handler succeeds.
    ///
    /// Cancel safety: nothing is lost.
    pub async fn producer(&self) -> Result<&Producer> {
        self.outlet.producer.get_or_try_init(|| self.outlet.session.anonymous_producer()).await
    }

    /// Answers as [`Producer::reply`] does. If the reply-to is a temporary destination that has
    /// gone, nobody waits for the answer, and it is dropped rather than failing the handler.
    ///
    /// Cancel safety: as for [`Sending`](crate::Sending).
    pub async fn reply(&self, answer: impl Into<Message>) -> Result<()> {
        let session = &self.outlet.session;
        let temporary = self.reply_to().filter(|destination| destination.kind().is_temporary());
        let sending = async {
            let producer = match &temporary {
                // A failed send would doom the transaction, which a failed attach does not.
                Some(destination) if session.mode() == SessionMode::Transacted => {
                    &session.producer(destination).await?
                }
                _ => self.producer().await?,
            };
            producer.reply(self, answer).await
        };
        match sending.await {
            Err(error) if temporary.is_some() && error.kind() == ErrorKind::InvalidDestination => {
                tracing::info!(%error, "a reply was dropped, since its requester has gone");
                Ok(())
            }
            outcome => outcome.map(drop),
        }
    }
}

impl Deref for Delivery {
    type Target = ReceivedMessage;

    fn deref(&self) -> &ReceivedMessage {
        &self.message
    }
}

impl fmt::Debug for Delivery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.message.fmt(f)
    }
}

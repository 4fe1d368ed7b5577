//! A producer.

use std::fmt;
use std::sync::Arc;

use ferrymq_jms::link::ProducerLink;

use crate::handle::{LinkHandle, SessionHandle};
use crate::state::Purpose;
use crate::{
    Destination, Error, ErrorKind, IntoMessage, Message, ReceivedMessage, Result, SendOptions,
    Sending, Sent,
};

/// Sends messages. Clones share the link to the broker, and each has its own [`SendOptions`].
#[derive(Clone)]
pub struct Producer {
    pub(crate) link: Arc<LinkHandle>,
    destination: Option<Destination>,
    options: SendOptions,
}

impl Producer {
    pub(crate) async fn attach(
        session: Arc<SessionHandle>,
        destination: Option<Destination>,
    ) -> Result<Self> {
        let link = destination.clone().map_or(ProducerLink::Anonymous, ProducerLink::To);
        let link = Arc::new(session.attach(Purpose::Send(link)).await?);
        Ok(Self { link, destination, options: SendOptions::default() })
    }

    /// Where it sends; `None` if it is anonymous.
    pub fn destination(&self) -> Option<&Destination> {
        self.destination.as_ref()
    }

    /// The options that each send starts from.
    pub fn options(&self) -> SendOptions {
        self.options
    }

    /// The producer with other options for its sends.
    #[must_use]
    pub fn with_options(self, options: SendOptions) -> Self {
        Self { options, ..self }
    }

    /// Describes a send. Await it to send the message and wait for the broker to confirm it, or use
    /// [`pipelined`](Sending::pipelined) to have many under way.
    #[inline]
    pub fn send<'a>(&'a self, message: impl IntoMessage<'a>) -> Sending<'a> {
        Sending::new(self, message.into_message())
    }

    /// Sends `answer` to the reply-to destination of `request`, correlated with it. The producer
    /// must be anonymous, or be for that destination.
    ///
    /// Cancel safety: as for [`Sending`].
    pub async fn reply(
        &self,
        request: &ReceivedMessage,
        answer: impl Into<Message>,
    ) -> Result<Sent> {
        let Some(destination) = request.reply_to() else {
            return Err(Error::new(ErrorKind::InvalidDestination, "the request has no reply-to"));
        };
        self.send(request.reply(answer)).to(&destination).await
    }

    /// Waits until every send so far is complete. The error is that of the first failed send whose
    /// [`Confirmation`](crate::Confirmation) was dropped since the last flush.
    ///
    /// Cancel safety: nothing is lost.
    pub async fn flush(&self) -> Result<()> {
        let (shared, key) = (self.link.shared(), self.link.key);
        let end = shared.with(|state| state.sends_begun(key));
        shared.wait(|state, waker| state.poll_flushed(key, end, waker)).await
    }

    /// [Flushes](Self::flush) and closes the producer and its clones.
    ///
    /// Cancel safety: closing goes on in the background.
    pub async fn close(&self) -> Result<()> {
        self.link.close().await
    }
}

impl fmt::Debug for Producer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Producer").field("destination", &self.destination).finish_non_exhaustive()
    }
}

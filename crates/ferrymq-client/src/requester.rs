//! Request and reply.

use std::fmt;
use std::time::Duration;

use crate::handle::LinkHandle;
use crate::{
    Connection, Consumer, Destination, DestinationKind, Error, IntoMessage, Message, Producer,
    ReceivedMessage, Result, SendOptions,
};

/// Sends one request at a time and waits for its reply, on a temporary queue that lasts as long as
/// the requester. Responders answer with [`Producer::reply`].
///
/// An interruption of the connection takes the queue with it. The request under way then fails, and
/// the next one has a new queue.
pub struct Requester {
    producer: Producer,
    consumer: Consumer,
    /// Last, so that the queue is deleted after its consumer has gone.
    reply_queue: LinkHandle,
}

impl Requester {
    pub(crate) async fn new(connection: &Connection, destination: Destination) -> Result<Self> {
        let producer = connection.producer(destination).await?;
        let (consumer, reply_queue) = open_reply_queue(connection).await?;
        Ok(Self { producer, consumer, reply_queue })
    }

    /// The requester with other options for its requests.
    #[must_use]
    pub fn with_options(self, options: SendOptions) -> Self {
        // The id is what tells a reply from a late one to an earlier request.
        let options = SendOptions { disable_message_id: false, ..options };
        Self { producer: self.producer.with_options(options), ..self }
    }

    /// Sends `request` with its reply-to set, and returns the reply, or a
    /// [`Timeout`](crate::ErrorKind::Timeout) after `limit`.
    ///
    /// The reply is the first message whose correlation id is the request's message id, is the
    /// request's own correlation id, or is absent. Others answer earlier requests, and are dropped.
    ///
    /// Cancel safety: as for a time-out. The request may have been sent, and its reply is dropped.
    pub async fn request(
        &mut self,
        request: impl IntoMessage<'_>,
        limit: Duration,
    ) -> Result<ReceivedMessage> {
        let exchange = self.exchange(request.into_message().into_owned());
        let outcome = tokio::time::timeout(limit, exchange).await;
        outcome.unwrap_or_else(|_| Err(Error::timeout("no reply came", limit)))
    }

    /// Closes the requester and deletes its queue.
    pub async fn close(&self) -> Result<()> {
        let (producer, consumer) = (self.producer.close().await, self.consumer.close().await);
        producer.and(consumer).and(self.reply_queue.close().await)
    }

    async fn exchange(&mut self, request: Message) -> Result<ReceivedMessage> {
        let (queue, producer) = (self.reply_queue.key, self.producer.link.key);
        if self
            .reply_queue
            .shared()
            .with(|state| !state.is_usable(queue) && state.is_usable(producer))
        {
            let connection = Connection { handle: self.reply_queue.session.connection.clone() };
            (self.consumer, self.reply_queue) = open_reply_queue(&connection).await?;
        }
        let request = request.with_reply_to(self.consumer.destination());
        let id = self.producer.send(&request).await?.message_id();
        loop {
            let reply = self.consumer.receive().await?.into_message();
            let correlation = reply.correlation_id();
            if correlation.is_none()
                || correlation.as_deref() == id.as_deref()
                || correlation == request.correlation_id()
            {
                return Ok(reply);
            }
        }
    }
}

async fn open_reply_queue(connection: &Connection) -> Result<(Consumer, LinkHandle)> {
    let (replies, link) = connection.temporary(DestinationKind::Queue).await?;
    Ok((connection.consumer(replies).prefetch(16).await?, link))
}

impl fmt::Debug for Requester {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let destination = self.producer.destination();
        f.debug_struct("Requester").field("destination", &destination).finish_non_exhaustive()
    }
}

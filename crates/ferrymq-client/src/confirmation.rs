//! What a send gives back.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::SystemTime;

use ferrymq_jms::SendHeaders;

use crate::handle::LinkHandle;
use crate::state::MessageId;
use crate::{DeliveryMode, Destination, Priority, Result, SendOptions};

/// The headers that a send gave its message, as the consumer will see them.
#[derive(Debug, Clone)]
pub struct Sent {
    pub(crate) destination: Destination,
    pub(crate) id: Option<MessageId>,
    pub(crate) sent_at: SystemTime,
    pub(crate) options: SendOptions,
}

impl Sent {
    /// JMSDestination.
    pub fn destination(&self) -> &Destination {
        &self.destination
    }

    /// JMSMessageID, unless it was disabled.
    pub fn message_id(&self) -> Option<String> {
        self.id.map(|id| id.to_string())
    }

    /// JMSTimestamp, unless it was disabled.
    pub fn timestamp(&self) -> Option<SystemTime> {
        self.headers().timestamp()
    }

    /// JMSExpiration; `None` if the message does not expire.
    pub fn expiration(&self) -> Option<SystemTime> {
        self.headers().expiration()
    }

    /// JMSDeliveryTime, which without a delay is the timestamp.
    pub fn delivery_time(&self) -> Option<SystemTime> {
        self.headers().delivery_time()
    }

    /// JMSDeliveryMode.
    pub fn delivery_mode(&self) -> DeliveryMode {
        self.options.delivery_mode
    }

    /// JMSPriority.
    pub fn priority(&self) -> Priority {
        self.options.priority
    }

    fn headers(&self) -> SendHeaders<'_> {
        self.options.headers(&self.destination, self.sent_at)
    }
}

/// The broker's answer to a [pipelined](crate::Sending::pipelined) send. Those of one producer
/// complete in the order of their sends.
///
/// Cancel safety: dropping it does not take the message back. If that send fails, the producer's
/// next `flush` or `close` says so, or else the `close` of its connection.
pub struct Confirmation {
    link: Arc<LinkHandle>,
    number: u64,
    sent: Sent,
    is_claimed: bool,
}

impl Confirmation {
    #[inline]
    pub(crate) fn new(link: Arc<LinkHandle>, number: u64, sent: Sent) -> Self {
        Self { link, number, sent, is_claimed: false }
    }

    /// The headers of the message, which are known before the broker answers.
    pub fn sent(&self) -> &Sent {
        &self.sent
    }
}

impl Future for Confirmation {
    type Output = Result<Sent>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<Sent>> {
        let (key, number) = (self.link.key, self.number);
        let outcome =
            self.link.shared().with(|state| state.poll_confirmed(key, number, context.waker()));
        let outcome = ready!(outcome);
        self.is_claimed = true;
        Poll::Ready(outcome.map(|()| self.sent.clone()))
    }
}

impl Drop for Confirmation {
    #[inline]
    fn drop(&mut self) {
        if !self.is_claimed {
            self.link.shared().with(|state| state.abandon_confirmation(self.link.key, self.number));
        }
    }
}

impl fmt::Debug for Confirmation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Confirmation").field(&self.sent).finish()
    }
}

//! One send, and its options.

use std::borrow::Cow;
use std::future::poll_fn;
use std::task::Poll;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use ferrymq_jms::SendHeaders;
use futures_util::future::BoxFuture;
use tracing::{Instrument, Span};

use crate::state::State;
use crate::{
    Body, BytesWriter, Confirmation, DeliveryMode, Destination, Error, ErrorKind, Map, Message,
    Object, Priority, Producer, Result, Sent, Value,
};

/// How messages are sent. The default is that of JMS: persistent, priority 4, no expiry or delay.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct SendOptions {
    /// Whether the message must survive a failure of the broker.
    pub delivery_mode: DeliveryMode,
    /// Higher priorities overtake lower ones in the broker.
    pub priority: Priority,
    /// How long after the send the message expires; zero is never.
    pub time_to_live: Duration,
    /// How long after the send the broker may first deliver it.
    pub delivery_delay: Duration,
    /// Leaves JMSMessageID out.
    pub disable_message_id: bool,
    /// Leaves JMSTimestamp out.
    pub disable_timestamp: bool,
}

impl SendOptions {
    #[inline]
    pub(crate) fn headers<'a>(&self, to: &'a Destination, sent_at: SystemTime) -> SendHeaders<'a> {
        SendHeaders {
            timestamped: !self.disable_timestamp,
            delivery_mode: self.delivery_mode,
            priority: self.priority,
            time_to_live: self.time_to_live,
            delivery_delay: self.delivery_delay,
            ..SendHeaders::at(to, sent_at)
        }
    }
}

/// What can be sent: a [`Message`], a reference to one, or a body such as text or bytes.
pub trait IntoMessage<'a> {
    /// The message, borrowed where possible.
    fn into_message(self) -> Cow<'a, Message>;
}

impl<'a> IntoMessage<'a> for &'a Message {
    #[inline]
    fn into_message(self) -> Cow<'a, Message> {
        Cow::Borrowed(self)
    }
}

macro_rules! into_message {
    ($($type:ty),+) => {$(
        impl<'a> IntoMessage<'a> for $type {
            #[inline]
            fn into_message(self) -> Cow<'a, Message> {
                Cow::Owned(self.into())
            }
        }
    )+};
}

into_message!(
    Message,
    Body,
    String,
    &str,
    Bytes,
    Vec<u8>,
    &[u8],
    BytesWriter,
    Map,
    Vec<Value>,
    Object
);

/// A send that has not begun. Awaiting it gives the [`Sent`] headers once the broker has accepted
/// the message, which for a persistent one outside a transaction means that it is stored.
///
/// A send waits while the broker withholds credit. After a [`Timeout`](ErrorKind::Timeout) or a
/// lost [`Connection`](ErrorKind::Connection), the message may have arrived all the same.
///
/// Cancel safety: the message is sent whole or not at all. To know which, use
/// [`pipelined`](Self::pipelined).
#[derive(Debug)]
#[must_use = "nothing is sent until this is awaited"]
pub struct Sending<'a> {
    producer: &'a Producer,
    message: Cow<'a, Message>,
    destination: Option<&'a Destination>,
    options: SendOptions,
}

impl<'a> Sending<'a> {
    #[inline]
    pub(crate) fn new(producer: &'a Producer, message: Cow<'a, Message>) -> Self {
        Self { producer, message, destination: None, options: producer.options() }
    }

    /// Names the destination, as an anonymous producer must.
    pub fn to(mut self, destination: &'a Destination) -> Self {
        self.destination = Some(destination);
        self
    }

    /// Replaces all options for this send.
    pub fn options(mut self, options: SendOptions) -> Self {
        self.options = options;
        self
    }

    /// Sets [`SendOptions::delivery_mode`] for this send.
    pub fn delivery_mode(mut self, mode: DeliveryMode) -> Self {
        self.options.delivery_mode = mode;
        self
    }

    /// Sets [`SendOptions::priority`] for this send.
    pub fn priority(mut self, priority: Priority) -> Self {
        self.options.priority = priority;
        self
    }

    /// Sets [`SendOptions::time_to_live`] for this send.
    pub fn time_to_live(mut self, time: Duration) -> Self {
        self.options.time_to_live = time;
        self
    }

    /// Sets [`SendOptions::delivery_delay`] for this send.
    pub fn delivery_delay(mut self, delay: Duration) -> Self {
        self.options.delivery_delay = delay;
        self
    }

    /// Sends the message without waiting for the broker to confirm it. Await the [`Confirmation`]
    /// later, or drop it and call [`Producer::flush`].
    ///
    /// Cancel safety: if this is cancelled, nothing was sent.
    pub async fn pipelined(mut self) -> Result<Confirmation> {
        let span = self.span();
        self.begin().instrument(span).await
    }

    #[inline]
    fn span(&mut self) -> Span {
        crate::trace::send(self.destination.or(self.producer.destination()), &mut self.message)
    }

    async fn begin(&self) -> Result<Confirmation> {
        let (link, destination) = (&self.producer.link, self.destination()?);
        let mut attempt = |state: &mut State, waker: &_| {
            state.poll_send(link.key, &self.message, destination, &self.options, waker)
        };
        // A timer is only made for a send that has to wait.
        let first = poll_fn(|context| {
            link.shared().poll(context, |state, waker| Poll::Ready(attempt(state, waker)))
        });
        let (number, sent) = match first.await {
            Poll::Ready(outcome) => outcome?,
            Poll::Pending => {
                let limit = link.shared().with(|state| state.settings.send_timeout);
                let waiting =
                    Box::pin(tokio::time::timeout(limit, link.shared().wait(&mut attempt)));
                waiting.await.map_err(|_| {
                    let what = format_args!("nothing was sent: {destination} had no room");
                    Error::timeout(what, limit)
                })??
            }
        };
        Ok(Confirmation::new(link.clone(), number, sent))
    }

    #[inline]
    fn destination(&self) -> Result<&'a Destination> {
        let invalid = |message: &str| Err(Error::new(ErrorKind::InvalidDestination, message));
        match (self.producer.destination(), self.destination) {
            (Some(own), Some(named)) if own != named => {
                invalid("only an anonymous producer can send to another destination")
            }
            (Some(destination), _) | (None, Some(destination)) => Ok(destination),
            (None, None) => invalid("a send by an anonymous producer must name its destination"),
        }
    }
}

impl<'a> IntoFuture for Sending<'a> {
    type Output = Result<Sent>;
    type IntoFuture = BoxFuture<'a, Result<Sent>>;

    fn into_future(mut self) -> Self::IntoFuture {
        let span = self.span();
        Box::pin(async move { self.begin().await?.await }.instrument(span))
    }
}

//! A message that a consumer has handed over.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use crate::handle::SessionHandle;
use crate::state::{Ticket, Verdict};
use crate::{Error, ReceivedMessage, Result};

/// A [`ReceivedMessage`], whose methods it has, and the means to acknowledge it.
///
/// Dropping it acknowledges nothing. In client and individual mode it keeps its session open.
pub struct Received {
    message: ReceivedMessage,
    unacknowledged: Option<(Arc<SessionHandle>, Ticket)>,
}

impl Received {
    #[inline]
    pub(crate) fn new(
        message: ReceivedMessage,
        unacknowledged: Option<(Arc<SessionHandle>, Ticket)>,
    ) -> Self {
        Self { message, unacknowledged }
    }

    /// In [individual](crate::SessionMode::Individual) mode, acknowledges this message. In
    /// [client](crate::SessionMode::Client) mode it is
    /// [`Session::acknowledge`](crate::Session::acknowledge). Other modes ignore it.
    ///
    /// It fails if the message has gone back to the broker, which will deliver it again.
    pub fn acknowledge(&self) -> Result<()> {
        if self.unacknowledged.is_none() { Ok(()) } else { self.decide(Verdict::Consumed) }
    }

    /// Gives this message back as a failed attempt. The broker delivers it again, or dead-letters
    /// it after too many. It needs client or individual mode.
    pub fn retry(&self) -> Result<()> {
        self.decide(Verdict::Failed)
    }

    /// Has the broker dead-letter this message at once, for `reason`. It needs client or
    /// individual mode.
    pub fn reject(&self, reason: &str) -> Result<()> {
        self.decide(Verdict::Rejected(reason))
    }

    /// A new `process` span, for the work on this message. With the feature `traceparent`, it
    /// continues the sender's trace.
    pub fn span(&self) -> tracing::Span {
        crate::trace::process(&self.message)
    }

    /// The message alone.
    pub fn into_message(self) -> ReceivedMessage {
        self.message
    }

    fn decide(&self, verdict: Verdict<'_>) -> Result<()> {
        let Some((session, ticket)) = &self.unacknowledged else {
            let message = "only client and individual mode can retry or reject a message";
            return Err(Error::illegal_state(message));
        };
        session.shared().with(|state| state.decide(session.key, *ticket, verdict))
    }
}

impl Deref for Received {
    type Target = ReceivedMessage;

    #[inline]
    fn deref(&self) -> &ReceivedMessage {
        &self.message
    }
}

impl fmt::Debug for Received {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.message.fmt(f)
    }
}

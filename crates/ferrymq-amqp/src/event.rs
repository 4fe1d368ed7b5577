//! What a connection tells its owner.

use std::sync::Arc;
use std::{fmt, io};

use bytes::Bytes;

use crate::types::definitions::{Error, ErrorCondition};
use crate::types::messaging::DeliveryState;
use crate::types::performatives::{Attach, Open};
use crate::types::primitives::Value;
use crate::{Credentials, LinkId, SessionId};

/// Something that happened. `T` is the token that the owner gives each unsettled delivery.
///
/// The peer's detach, end or close is answered on the poll after its event, so an owner that must
/// first finish some work delays that poll.
#[derive(Debug)]
pub enum Event<T> {
    /// A client logs in. Nothing more is read until [`authenticate`](crate::Connection::authenticate).
    Authenticate(Credentials),
    /// The peer's open. A server answers with [`open`](crate::Connection::open) before the next poll.
    Opened(Box<Open>),
    /// The peer began a session, which has been accepted, or answered ours.
    Begun(SessionId),
    /// The peer asks for a link: [`accept`](crate::Connection::accept) or
    /// [`refuse`](crate::Connection::refuse) it. Credit that comes before the answer is kept.
    AttachRequested(LinkId, Box<Attach>),
    /// The peer answered our attach. A missing terminus means that a detach follows.
    Attached(LinkId, Box<Attach>),
    /// The credit or drain flag of a sending link may have changed.
    Credit(LinkId),
    /// A receiving link's drain is complete: every message sent before it has been reported.
    Drained(LinkId),
    /// A whole message arrived.
    Delivery(Delivery),
    /// The peer settled a delivery of ours, or gave its outcome.
    Settled {
        /// The sending link.
        link: LinkId,
        /// The token given to [`send`](crate::Connection::send).
        token: T,
        /// The peer's last word, if any.
        state: Option<DeliveryState>,
    },
    /// A link is over. Each link has exactly one such event, before its session's `Ended`.
    Detached(Box<Detached<T>>),
    /// A session is over. Each has exactly one such event, before `Closed`.
    Ended(SessionId, Box<Cause>),
    /// The connection is over. This is the last event.
    Closed(Box<Cause>),
}

/// A received message.
#[derive(Debug)]
pub struct Delivery {
    /// The receiving link.
    pub link: LinkId,
    /// Settles it.
    pub receipt: Receipt,
    /// The message format; 0 for AMQP's own.
    pub format: u32,
    /// The sender's state, which names the transaction if there is one.
    pub state: Option<Box<DeliveryState>>,
    /// The encoded message. It pins the read buffer, so copy what is to live long.
    pub payload: Bytes,
}

/// Names a received delivery for [`settle`](crate::Connection::settle).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Receipt {
    pub(crate) session: SessionId,
    pub(crate) id: u32,
    pub(crate) presettled: bool,
    /// The receiver settle mode is second: the sender settles once it has our outcome.
    pub(crate) sender_settles: bool,
    /// It came in several frames.
    pub(crate) is_split: bool,
}

impl Receipt {
    /// Whether the sender wants no outcome.
    pub fn is_presettled(&self) -> bool {
        self.presettled
    }
}

/// The end of a link.
#[derive(Debug)]
pub struct Detached<T> {
    /// The link.
    pub link: LinkId,
    /// What ended: the link alone, or something that held it.
    pub scope: Scope,
    /// Whether the peer sent a closing detach.
    pub closed: bool,
    /// Why.
    pub cause: Cause,
    /// The tokens of deliveries that were never settled, in the order of sending.
    pub unsettled: Vec<T>,
}

/// The three things that can end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs, reason = "each variant is the AMQP endpoint of its name")]
pub enum Scope {
    Link,
    Session,
    Connection,
}

/// Who ended a link, session or connection.
#[derive(Debug, Clone)]
pub enum Cause {
    /// The peer did, or answered our request with an error. A failed login is
    /// `amqp:unauthorized-access`.
    Peer(Option<Error>),
    /// This end did: its owner, or the engine because the peer broke the protocol or fell silent.
    Local(Option<Error>),
    /// The transport failed.
    Lost(Arc<io::Error>),
}

impl Cause {
    /// Whether it ended on request and without an error.
    pub fn is_clean(&self) -> bool {
        matches!(self, Self::Peer(None) | Self::Local(None))
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (who, error) = match self {
            Self::Lost(error) => return write!(f, "connection lost: {error}"),
            Self::Peer(error) => ("closed by the peer", error),
            Self::Local(error) => ("closed by this end", error),
        };
        f.write_str(who)?;
        let Some(error) = error else { return Ok(()) };
        if let Ok(Value::Symbol(name)) = serde_amqp::to_value(&error.condition) {
            write!(f, " ({})", name.as_str().escape_debug())?;
        }
        // Escaped, since the peer chooses the text.
        error.description.iter().try_for_each(|text| write!(f, ": {text:?}"))
    }
}

/// Why a session or link cannot be started.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// The connection is not open, or the session has ended.
    #[error("the connection or session is closed")]
    Closed,
    /// Every channel that both ends allow is in use.
    #[error("the connection has no room for another session")]
    TooManySessions,
    /// Every handle that both ends allow is in use.
    #[error("the session has no room for another link")]
    TooManyLinks,
    /// The connection has a link of this name and role.
    #[error("a link of this name is already attached")]
    NameInUse,
}

/// An AMQP error with a description.
pub fn error(condition: impl Into<ErrorCondition>, description: impl Into<String>) -> Error {
    Error::new(condition, description.into(), None)
}

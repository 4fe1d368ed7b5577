//! What can go wrong, named after the JMS exceptions.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use ferrymq_amqp::Cause;
use ferrymq_amqp::types::definitions::{self, AmqpError, ErrorCondition, LinkError};
use ferrymq_amqp::types::primitives::Value;
use ferrymq_amqp::types::transaction::TransactionError;
use ferrymq_jms::link::{CONTAINER_ID, INVALID_FIELD};

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure: a [kind](Self::kind) to match on, and a message that names the cause.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{}", .0.message)]
pub struct Error(Arc<Details>);

#[derive(Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    from_broker: Option<definitions::Error>,
}

/// The class of an [`Error`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The destination or subscription does not exist, or does not suit the call
    /// (`InvalidDestinationException`).
    InvalidDestination,
    /// The selector is malformed (`InvalidSelectorException`).
    InvalidSelector,
    /// Another connection has the client id (`InvalidClientIDException`).
    InvalidClientId,
    /// A URL, option or name is malformed (`IllegalArgumentException`).
    InvalidArgument,
    /// The call is not allowed now, or not in this mode (`IllegalStateException`).
    IllegalState,
    /// The application has closed the handle or its parent (`IllegalStateException`).
    Closed,
    /// The login or the access was refused (`JMSSecurityException`).
    Security,
    /// A limit was reached (`ResourceAllocationException`).
    ResourceAllocation,
    /// A value or body does not have the requested type (`MessageFormatException`,
    /// `NumberFormatException`).
    MessageFormat,
    /// A read went past the end of a body (`MessageEOFException`).
    MessageEof,
    /// Nothing of the transaction took effect (`TransactionRolledBackException`).
    TransactionRolledBack,
    /// A commit was sent and not answered: all of the transaction took effect, or none of it.
    OutcomeUnknown,
    /// The broker, or the responder to a request, did not answer in time.
    Timeout,
    /// The connection could not be made, or has been lost.
    Connection,
    /// The broker or this client lacks the feature that the message names.
    Unsupported,
    /// The broker refused the call, or ended its link or session, for another reason
    /// (`JMSException`).
    Refused,
}

impl Error {
    /// What class of failure this is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The AMQP error behind this one, if the broker sent any.
    pub fn amqp_error(&self) -> Option<&definitions::Error> {
        self.0.from_broker.as_ref()
    }

    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self(Arc::new(Details { kind, message: message.to_string(), from_broker: None }))
    }

    pub(crate) fn closed(what: impl Display) -> Self {
        Self::new(ErrorKind::Closed, format_args!("the {what} is closed"))
    }

    pub(crate) fn illegal_state(message: impl Display) -> Self {
        Self::new(ErrorKind::IllegalState, message)
    }

    pub(crate) fn invalid_argument(message: impl Display) -> Self {
        Self::new(ErrorKind::InvalidArgument, message)
    }

    pub(crate) fn timeout(what: impl Display, limit: Duration) -> Self {
        let limit = humantime::format_duration(limit);
        Self::new(ErrorKind::Timeout, format_args!("{what} within {limit}"))
    }

    /// The same cause, as the reason for a larger failure.
    pub(crate) fn leading_to(&self, kind: ErrorKind, outcome: impl Display) -> Self {
        let from_broker = self.0.from_broker.clone();
        Self(Arc::new(Details { kind, message: format!("{outcome}: {self}"), from_broker }))
    }

    pub(crate) fn rolled_back(&self) -> Self {
        match self.kind() {
            ErrorKind::TransactionRolledBack => self.clone(),
            _ => {
                self.leading_to(ErrorKind::TransactionRolledBack, "the transaction was rolled back")
            }
        }
    }

    /// A refusal by the broker. `fallback` is the kind if the condition does not tell.
    #[cold]
    pub(crate) fn refused(
        what: impl Display,
        error: Option<definitions::Error>,
        fallback: ErrorKind,
    ) -> Self {
        let kind = error.as_ref().and_then(kind_of).unwrap_or(fallback);
        let message = match &error {
            None => what.to_string(),
            // Quoted, since the broker chooses the text.
            Some(definitions::Error { description: Some(text), .. }) => format!("{what}: {text:?}"),
            Some(error) => format!("{what}: {:?}", error.condition),
        };
        Self(Arc::new(Details { kind, message, from_broker: error }))
    }

    /// Why a link or session ended, unless it was on request.
    pub(crate) fn ended(what: impl Display, cause: Cause, fallback: ErrorKind) -> Option<Self> {
        match cause {
            Cause::Local(None) => None,
            Cause::Peer(error) => Some(Self::refused(what, error, fallback)),
            Cause::Local(Some(error)) => {
                Some(Self::refused("the broker broke the protocol", Some(error), fallback))
            }
            Cause::Lost(_) => Some(Self::new(ErrorKind::Connection, cause)),
        }
    }

    /// Why a connection ended, unless it was on request. Only a refusal to open has a kind of its own.
    pub(crate) fn disconnected(cause: Cause, was_open: bool) -> Option<Self> {
        let lost = ErrorKind::Connection;
        Some(match cause {
            Cause::Local(None) => return None,
            Cause::Peer(error) if !was_open => {
                Self::refused("the broker refused the connection", error, lost)
            }
            Cause::Peer(error) => Self::refused("closed by the broker", error, lost)
                .leading_to(lost, "connection lost"),
            Cause::Local(Some(error)) if !was_open => {
                Self::refused("cannot open the connection", Some(error), lost)
            }
            Cause::Local(Some(error)) => {
                Self::new(lost, Self::refused("connection lost", Some(error), lost))
            }
            Cause::Lost(_) => Self::new(lost, cause),
        })
    }
}

fn kind_of(error: &definitions::Error) -> Option<ErrorKind> {
    use AmqpError::*;
    Some(match &error.condition {
        ErrorCondition::AmqpError(condition) => match condition {
            NotFound | ResourceDeleted => ErrorKind::InvalidDestination,
            UnauthorizedAccess => ErrorKind::Security,
            ResourceLimitExceeded => ErrorKind::ResourceAllocation,
            IllegalState | ResourceLocked => ErrorKind::IllegalState,
            NotImplemented => ErrorKind::Unsupported,
            InvalidField if is_client_id_clash(error) => ErrorKind::InvalidClientId,
            _ => return None,
        },
        ErrorCondition::LinkError(LinkError::MessageSizeExceeded) => ErrorKind::ResourceAllocation,
        ErrorCondition::TransactionError(
            TransactionError::Rollback | TransactionError::Timeout,
        ) => ErrorKind::TransactionRolledBack,
        _ => return None,
    })
}

fn is_client_id_clash(error: &definitions::Error) -> bool {
    let field = error.info.as_ref().and_then(|info| info.get(INVALID_FIELD));
    matches!(field, Some(Value::Symbol(field)) if field.as_str() == CONTAINER_ID)
}

impl From<ferrymq_jms::Error> for Error {
    fn from(error: ferrymq_jms::Error) -> Self {
        use ferrymq_jms::Error as Mapping;
        let kind = match error {
            Mapping::MessageEof => ErrorKind::MessageEof,
            Mapping::InvalidName { .. } => ErrorKind::InvalidArgument,
            Mapping::InvalidDestination { .. } => ErrorKind::InvalidDestination,
            Mapping::Unsupported(_) => ErrorKind::Unsupported,
            _ => ErrorKind::MessageFormat,
        };
        Self::new(kind, error)
    }
}

impl From<ferrymq_amqp::Refusal> for Error {
    fn from(refusal: ferrymq_amqp::Refusal) -> Self {
        use ferrymq_amqp::Refusal;
        match refusal {
            Refusal::Closed => Self::new(ErrorKind::Closed, refusal),
            // Only subscriptions choose their link's name.
            Refusal::NameInUse => Self::illegal_state(
                "the subscription has a consumer, or unacknowledged messages, on this connection",
            ),
            Refusal::TooManySessions | Refusal::TooManyLinks => {
                Self::new(ErrorKind::ResourceAllocation, refusal)
            }
        }
    }
}

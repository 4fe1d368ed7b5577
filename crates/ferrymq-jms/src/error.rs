//! What can go wrong in the mapping, named after the JMS exceptions.

use ferrymq_codec::DecodeError;

/// A failure of the mapping. Users' text in its messages is quoted and escaped.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A value or body cannot be read or written as the requested type
    /// (`MessageFormatException`).
    #[error("{0}")]
    MessageFormat(String),
    /// A read went past the end of a stream or bytes body (`MessageEOFException`).
    #[error("the end of the message body has been reached")]
    MessageEof,
    /// A string or null was read as a number that it does not spell (`NumberFormatException`).
    #[error("{0}")]
    NumberFormat(String),
    /// A name breaks the JMS rules (`IllegalArgumentException`).
    #[error("invalid {what} {name:?}: {reason}")]
    InvalidName {
        /// What was being named, such as "property name".
        what: &'static str,
        /// The name.
        name: String,
        /// The rule that it breaks.
        reason: &'static str,
    },
    /// A destination is malformed, or of the wrong kind (`InvalidDestinationException`).
    #[error("invalid destination {name:?}: {reason}")]
    InvalidDestination {
        /// The destination, as it was given.
        name: String,
        /// What is wrong with it.
        reason: &'static str,
    },
    /// The broker accepted a link without the named feature.
    #[error("the broker does not support {0}")]
    Unsupported(&'static str),
    /// The bytes are not a valid AMQP message.
    #[error("malformed AMQP message: {0}")]
    Decode(#[from] DecodeError),
}

impl Error {
    #[cold]
    pub(crate) fn format(reason: impl ToString) -> Self {
        Self::MessageFormat(reason.to_string())
    }

    /// Says which property or entry a conversion failed on.
    #[cold]
    pub(crate) fn about(self, what: &str, name: &str) -> Self {
        match self {
            Self::MessageFormat(why) => Self::MessageFormat(format!("{what} {name:?}: {why}")),
            Self::NumberFormat(why) => Self::NumberFormat(format!("{what} {name:?}: {why}")),
            other => other,
        }
    }
}

impl serde::ser::Error for Error {
    fn custom<T: std::fmt::Display>(reason: T) -> Self {
        Self::format(reason)
    }
}

/// Serde quotes the sender's field and variant names as they are, so they are escaped here.
impl serde::de::Error for Error {
    fn custom<T: std::fmt::Display>(reason: T) -> Self {
        let mut text = String::new();
        for c in reason.to_string().chars() {
            if c.is_control() { text.extend(c.escape_default()) } else { text.push(c) }
        }
        Self::MessageFormat(text)
    }
}

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

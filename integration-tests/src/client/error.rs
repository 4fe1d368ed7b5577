//! Failures of a client, by JMS exception class.

use serde::Deserialize;

/// The result of a call to a client.
pub type JmsResult<T> = Result<T, JmsError>;

/// A failed call.
#[derive(Debug, Deserialize, thiserror::Error)]
#[error("{kind:?}: {detail}")]
pub struct JmsError {
    /// What a JMS program would catch.
    pub kind: ErrorKind,
    /// The client's own words.
    pub detail: String,
}

/// The JMS exception classes.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
pub enum ErrorKind {
    /// A `JMSException` of no narrower class.
    #[serde(rename = "JMSException")]
    General,
    /// `IllegalStateException`.
    #[serde(rename = "IllegalStateException")]
    IllegalState,
    /// `InvalidClientIDException`.
    #[serde(rename = "InvalidClientIDException")]
    InvalidClientId,
    /// `InvalidDestinationException`.
    #[serde(rename = "InvalidDestinationException")]
    InvalidDestination,
    /// `InvalidSelectorException`.
    #[serde(rename = "InvalidSelectorException")]
    InvalidSelector,
    /// `MessageFormatException`.
    #[serde(rename = "MessageFormatException")]
    MessageFormat,
    /// `ResourceAllocationException`.
    #[serde(rename = "ResourceAllocationException")]
    ResourceAllocation,
    /// `JMSSecurityException`.
    #[serde(rename = "JMSSecurityException")]
    Security,
    /// `TransactionRolledBackException`.
    #[serde(rename = "TransactionRolledBackException")]
    TransactionRolledBack,
    /// A commit that may or may not have happened. JMS has no class for it; the clients do.
    #[serde(rename = "JmsTransactionInDoubtException")]
    OutcomeUnknown,
    /// Anything else, such as a call that hung or a client that crashed. No test expects it.
    #[serde(other)]
    Unexpected,
}

impl JmsError {
    /// A failure that is no JMS exception.
    pub fn unexpected(cause: impl std::fmt::Display) -> Self {
        Self { kind: ErrorKind::Unexpected, detail: cause.to_string() }
    }
}

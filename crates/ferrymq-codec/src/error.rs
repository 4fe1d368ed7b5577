//! Why bytes are not valid AMQP.

/// Bytes that do not follow the AMQP 1.0 encoding, or that exceed one of its limits here.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {
    /// A size or count points past the end of the data.
    #[error("a value is cut short")]
    Truncated,
    /// A format code that AMQP 1.0 does not define.
    #[error("unknown format code {0:#04x}")]
    UnknownCode(u8),
    /// A value has another type than its place requires.
    #[error("expected {expected}, found format code {found:#04x}")]
    WrongType {
        /// The AMQP type that was required.
        expected: &'static str,
        /// The format code that was there.
        found: u8,
    },
    /// A mandatory field is null or absent.
    #[error("the mandatory field {0} is missing")]
    MissingField(&'static str),
    /// Values nest deeper than [`MAX_DEPTH`](crate::MAX_DEPTH).
    #[error("values nest more than {} deep", crate::MAX_DEPTH)]
    TooDeep,
    /// There are more values than the stated limit.
    #[error("more than {0} values")]
    TooMany(usize),
    /// Any other break of the encoding rules.
    #[error("{0}")]
    Malformed(&'static str),
    /// `serde_amqp` refused a performative.
    #[error("invalid performative: {0}")]
    Performative(String),
}

pub(crate) type Result<T> = std::result::Result<T, DecodeError>;

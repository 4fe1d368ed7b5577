//! Why a broker cannot start or go on.

use std::fmt::Display;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use ferrymq_store::StoreError;

/// Why a broker cannot start or go on.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is out of range, or contradicts another.
    #[error("invalid setting `{key}`: {problem}")]
    Setting {
        /// The setting's name.
        key: &'static str,
        /// What is wrong with it.
        problem: String,
    },
    /// The listener could not be opened.
    #[error("cannot listen on {address}: {cause}")]
    Listen {
        /// The address that was asked for.
        address: SocketAddr,
        /// The operating system's error.
        cause: Arc<io::Error>,
    },
    /// The store could not be opened, or has failed.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The store is intact, but holds something that this release cannot read.
    #[error("cannot read {what} in the store: {cause}")]
    Unreadable {
        /// The queue, message or record.
        what: String,
        /// What is wrong with it.
        cause: String,
    },
}

impl Error {
    pub(crate) fn unreadable(what: impl Into<String>, cause: impl Display) -> Self {
        Self::Unreadable { what: what.into(), cause: cause.to_string() }
    }
}

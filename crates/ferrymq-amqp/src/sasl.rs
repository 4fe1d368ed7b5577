//! The SASL mechanisms ANONYMOUS (RFC 4505) and PLAIN (RFC 4616).

use secrecy::{ExposeSecret, SecretString};

use crate::types::primitives::Symbol;
use crate::types::sasl::SaslInit;

/// A SASL mechanism.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mechanism {
    /// No identity.
    Anonymous,
    /// A user name and password, unencrypted.
    Plain,
}

impl Mechanism {
    pub(crate) const fn name(self) -> &'static str {
        match self {
            Self::Anonymous => "ANONYMOUS",
            Self::Plain => "PLAIN",
        }
    }
}

/// How a client logs in.
#[derive(Debug, Clone)]
pub enum Credentials {
    /// No SASL layer at all.
    None,
    /// SASL ANONYMOUS.
    Anonymous,
    /// SASL PLAIN.
    Plain {
        /// The user name.
        user: String,
        /// The password.
        password: SecretString,
    },
}

impl Credentials {
    /// The client's answer to the mechanisms that a server offers, or what is wrong with them.
    pub(crate) fn init(&self, offered: &[Symbol]) -> Result<SaslInit, String> {
        let (mechanism, response) = match self {
            Self::Plain { user, password } => {
                (Mechanism::Plain, format!("\0{user}\0{}", password.expose_secret()))
            }
            Self::Anonymous | Self::None => (Mechanism::Anonymous, String::new()),
        };
        let offered: Vec<&str> = offered.iter().map(Symbol::as_str).collect();
        if !offered.contains(&mechanism.name()) {
            let wanted = mechanism.name();
            return Err(format!("the peer does not offer the login {wanted}, only {offered:?}"));
        }
        Ok(SaslInit {
            mechanism: mechanism.name().into(),
            initial_response: Some(response.into_bytes().into()),
            hostname: None,
        })
    }

    /// Reads a PLAIN response. Acting as another user is not supported.
    pub(crate) fn from_plain(response: &[u8]) -> Option<Self> {
        let mut parts = str::from_utf8(response).ok()?.splitn(3, '\0');
        let (acting_as, user, password) = (parts.next()?, parts.next()?, parts.next()?);
        (acting_as.is_empty() || acting_as == user)
            .then(|| Self::Plain { user: user.to_owned(), password: password.into() })
    }
}

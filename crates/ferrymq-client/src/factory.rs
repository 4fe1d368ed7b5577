//! Where and how to connect.

use std::str::FromStr;
use std::time::Duration;

use ferrymq_amqp::Credentials;
use percent_encoding::percent_decode_str;
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout_at};
use url::{Host, Url};

use crate::{Connection, Error, ErrorKind, Result};

const DEFAULT_PORT: u16 = 5672;
/// Longer time-outs count as this one, so that every deadline fits the clock.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 3600);
const OPTIONS: &str = "client_id, prefetch, send_user_id, virtual_host, \
    connect_timeout, request_timeout, send_timeout, idle_timeout";

/// The address of a broker and the settings of connections to it.
///
/// ```
/// use ferrymq_client::ConnectionFactory;
///
/// let factory = ConnectionFactory::new("amqp://localhost?prefetch=100&send_timeout=5s")?
///     .with_login("billing", "secret")
///     .with_client_id("billing-1");
/// # Ok::<(), ferrymq_client::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct ConnectionFactory {
    host: String,
    port: u16,
    credentials: Credentials,
    pub(crate) client_id: Option<String>,
    virtual_host: Option<String>,
    pub(crate) prefetch: u32,
    sends_user_id: bool,
    pub(crate) connect_timeout: Duration,
    pub(crate) request_timeout: Duration,
    pub(crate) send_timeout: Duration,
    pub(crate) idle_timeout: Duration,
}

impl ConnectionFactory {
    /// Reads `amqp://[USER:PASSWORD@]HOST[:PORT][?OPTION=VALUE&...]`.
    ///
    /// | Option | Default |
    /// |---|---|
    /// | [`client_id`](Self::with_client_id) | none |
    /// | [`prefetch`](Self::with_prefetch) | `1000` |
    /// | [`send_user_id`](Self::with_send_user_id) | `false` |
    /// | [`virtual_host`](Self::with_virtual_host) | the host |
    /// | [`connect_timeout`](Self::with_connect_timeout) | `15s` |
    /// | [`request_timeout`](Self::with_request_timeout) | `30s` |
    /// | [`send_timeout`](Self::with_send_timeout) | `60s` |
    /// | [`idle_timeout`](Self::with_idle_timeout) | `60s` |
    ///
    /// Any other option is an error. No error quotes the URL, since it may hold a password.
    pub fn new(url: impl AsRef<str>) -> Result<Self> {
        let url = Url::parse(url.as_ref()).map_err(malformed)?;
        let host = match (url.scheme(), url.host()) {
            ("amqp", Some(Host::Ipv6(address))) => address.to_string(),
            ("amqp", Some(host)) => host.to_string(),
            ("amqps", _) => {
                return Err(Error::new(ErrorKind::Unsupported, "TLS (amqps://) is not supported"));
            }
            _ => return Err(malformed("it does not start with amqp://HOST")),
        };
        let has_stray_login = url.query_pairs().any(|(name, _)| name.contains('@'));
        if !matches!(url.path(), "" | "/") || url.fragment().is_some() || has_stray_login {
            return Err(malformed("it has a path, or an unescaped '/', '?' or '#' in the login"));
        }
        let mut factory = Self {
            host,
            port: url.port().unwrap_or(DEFAULT_PORT),
            credentials: Credentials::Anonymous,
            client_id: None,
            virtual_host: None,
            prefetch: 1000,
            sends_user_id: false,
            connect_timeout: Duration::from_secs(15),
            request_timeout: Duration::from_secs(30),
            send_timeout: Duration::from_secs(60),
            idle_timeout: Duration::from_secs(60),
        };
        if !url.username().is_empty() || url.password().is_some() {
            let decode = |text| percent_decode_str(text).decode_utf8().map_err(malformed);
            let password = decode(url.password().unwrap_or_default())?;
            factory = factory.with_login(decode(url.username())?, password);
        }
        url.query_pairs().try_fold(factory, |factory, (name, value)| factory.with(&name, &value))
    }

    /// Logs in with SASL PLAIN rather than anonymously.
    #[must_use]
    pub fn with_login(self, user: impl Into<String>, password: impl Into<String>) -> Self {
        let credentials =
            Credentials::Plain { user: user.into(), password: password.into().into() };
        Self { credentials, ..self }
    }

    /// The name that scopes this client's subscriptions. One connection at a time may have it.
    #[must_use]
    pub fn with_client_id(self, client_id: impl Into<String>) -> Self {
        Self { client_id: Some(client_id.into()), ..self }
    }

    /// How many messages a consumer may hold ahead of the application. With zero it fetches one
    /// message for each receive.
    #[must_use]
    pub fn with_prefetch(self, messages: u32) -> Self {
        Self { prefetch: messages, ..self }
    }

    /// Whether each message carries the login's user name as JMSXUserID.
    #[must_use]
    pub fn with_send_user_id(self, sends_user_id: bool) -> Self {
        Self { sends_user_id, ..self }
    }

    /// The host name that the broker is told, by which some choose a virtual host.
    #[must_use]
    pub fn with_virtual_host(self, name: impl Into<String>) -> Self {
        Self { virtual_host: Some(name.into()), ..self }
    }

    /// How long connecting may take, from the name look-up to the broker's open.
    #[must_use]
    pub fn with_connect_timeout(self, limit: Duration) -> Self {
        Self { connect_timeout: limit.min(LONGEST_TIMEOUT), ..self }
    }

    /// How long the broker may take to answer anything but a connect or a send.
    #[must_use]
    pub fn with_request_timeout(self, limit: Duration) -> Self {
        Self { request_timeout: limit.min(LONGEST_TIMEOUT), ..self }
    }

    /// How long a send may wait for credit, and then how long for its confirmation.
    #[must_use]
    pub fn with_send_timeout(self, limit: Duration) -> Self {
        Self { send_timeout: limit.min(LONGEST_TIMEOUT), ..self }
    }

    /// How long the broker may be silent before the connection counts as lost. Zero is for ever.
    #[must_use]
    pub fn with_idle_timeout(self, limit: Duration) -> Self {
        Self { idle_timeout: limit.min(LONGEST_TIMEOUT), ..self }
    }

    /// The broker's host and port.
    pub fn address(&self) -> (&str, u16) {
        (&self.host, self.port)
    }

    /// The host name that the broker is told.
    pub fn virtual_host(&self) -> &str {
        self.virtual_host.as_ref().unwrap_or(&self.host)
    }

    /// How connections log in.
    pub fn credentials(&self) -> &Credentials {
        &self.credentials
    }

    /// Opens a connection, which is already [started](Connection::start), and spawns the task that
    /// drives it on the current runtime.
    ///
    /// Cancel safety: a connection that was under way is closed.
    pub async fn connect(&self) -> Result<Connection> {
        if self.client_id.as_deref() == Some("") {
            return Err(Error::new(ErrorKind::InvalidClientId, "the client id is empty"));
        }
        let (host, port) = self.address();
        let deadline = Instant::now() + self.connect_timeout;
        let unreachable = |cause: std::io::Error| {
            let message = format_args!("cannot connect to {host} port {port}: {cause}");
            Error::new(ErrorKind::Connection, message)
        };
        let Ok(stream) = timeout_at(deadline, TcpStream::connect((host, port))).await else {
            let what = format_args!("{host} port {port} did not answer");
            return Err(Error::timeout(what, self.connect_timeout));
        };
        let transport = stream.and_then(ferrymq_amqp::Transport::tcp).map_err(unreachable)?;
        Connection::open(self.clone(), transport, deadline).await
    }

    #[inline]
    pub(crate) fn user_id(&self) -> Option<&str> {
        match &self.credentials {
            Credentials::Plain { user, .. } if self.sends_user_id => Some(user),
            _ => None,
        }
    }

    fn with(self, name: &str, value: &str) -> Result<Self> {
        let expected = |form: &str| {
            Error::invalid_argument(format_args!("the URL option {name} is {value:?}, not {form}"))
        };
        let duration = || humantime::parse_duration(value).map_err(|_| expected("a time like 5s"));
        let limit = || match duration()? {
            Duration::ZERO => Err(expected("a time above zero")),
            limit => Ok(limit),
        };
        Ok(match name {
            "client_id" => self.with_client_id(value),
            "prefetch" => self.with_prefetch(value.parse().map_err(|_| expected("a count"))?),
            "send_user_id" => {
                self.with_send_user_id(value.parse().map_err(|_| expected("true or false"))?)
            }
            "virtual_host" => self.with_virtual_host(value),
            "connect_timeout" => self.with_connect_timeout(limit()?),
            "request_timeout" => self.with_request_timeout(limit()?),
            "send_timeout" => self.with_send_timeout(limit()?),
            "idle_timeout" => self.with_idle_timeout(duration()?),
            _ => {
                let message =
                    format_args!("unknown URL option {name:?}; the options are {OPTIONS}");
                return Err(Error::invalid_argument(message));
            }
        })
    }
}

impl FromStr for ConnectionFactory {
    type Err = Error;

    fn from_str(url: &str) -> Result<Self> {
        Self::new(url)
    }
}

fn malformed(reason: impl std::fmt::Display) -> Error {
    Error::invalid_argument(format_args!("invalid broker URL: {reason}"))
}

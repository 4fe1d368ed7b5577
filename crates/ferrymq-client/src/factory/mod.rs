//! Where and how to connect.

mod qpid;
mod url;

use std::str::FromStr;
use std::time::Duration;

use ferrymq_amqp::Credentials;
use ferrymq_jms::link::Consume;

use crate::backoff::Pauses;
use crate::hosts::Host;
use crate::{Connection, Error, ErrorKind, Result};

/// Longer time-outs count as this one, so that every deadline fits the clock.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 3600);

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
    /// At least one.
    pub(crate) hosts: Vec<Host>,
    credentials: Credentials,
    pub(crate) client_id: Option<String>,
    virtual_host: Option<String>,
    pub(crate) prefetch: Prefetch,
    pub(crate) prefetch_bytes: usize,
    sends_user_id: bool,
    pub(crate) connect_timeout: Duration,
    pub(crate) request_timeout: Duration,
    pub(crate) send_timeout: Duration,
    pub(crate) idle_timeout: Duration,
    pub(crate) close_timeout: Option<Duration>,
    pub(crate) max_frame_size: Option<u32>,
    pub(crate) failover: Failover,
}

#[derive(Debug, Clone)]
pub(crate) struct Failover {
    pub is_on: bool,
    pub pauses: Pauses,
    /// How often each host is tried after a loss.
    pub max_rounds: Option<u32>,
    /// How often each is tried at the start. Without a number, until the connect time-out is over.
    pub max_first_rounds: Option<u32>,
    pub is_shuffled: bool,
    pub takes_server_lists: bool,
}

/// In messages, for each kind of consumer.
#[derive(Debug, Clone)]
pub(crate) struct Prefetch {
    queue: u32,
    topic: u32,
    durable: u32,
    browser: u32,
}

impl Prefetch {
    fn all(messages: u32) -> Self {
        Self { queue: messages, topic: messages, durable: messages, browser: messages }
    }

    pub fn of(&self, consume: &Consume) -> u32 {
        match &consume.subscription {
            _ if consume.browse => self.browser,
            _ if consume.destination.kind().is_queue() => self.queue,
            Some(subscription) if subscription.durable => self.durable,
            _ => self.topic,
        }
    }
}

impl ConnectionFactory {
    /// Reads `amqp://[USER:PASSWORD@]HOST[:PORT][?OPTION=VALUE&...]`, or a list of brokers:
    /// `failover:(URL,URL,...)[?OPTION=VALUE&...]`.
    ///
    /// | Option | Default |
    /// |---|---|
    /// | [`client_id`](Self::with_client_id) | none |
    /// | [`prefetch`](Self::with_prefetch) | `1000` |
    /// | [`prefetch_bytes`](Self::with_prefetch_bytes) | `67108864` |
    /// | [`send_user_id`](Self::with_send_user_id) | `false` |
    /// | [`virtual_host`](Self::with_virtual_host) | the host |
    /// | [`connect_timeout`](Self::with_connect_timeout) | `15s` |
    /// | [`request_timeout`](Self::with_request_timeout) | `30s` |
    /// | [`send_timeout`](Self::with_send_timeout) | `60s` |
    /// | [`idle_timeout`](Self::with_idle_timeout) | `60s` |
    /// | [`failover`](Self::with_failover) | `true` |
    /// | [`reconnect_attempts`](Self::with_reconnect_attempts) | no limit |
    /// | [`reconnect_delay`](Self::with_reconnect_delay) | `50ms` |
    /// | [`max_reconnect_delay`](Self::with_max_reconnect_delay) | `5s` |
    ///
    /// The common options of Qpid JMS, such as `jms.clientID`, work too. Any other is an error that
    /// names it. No error quotes the URL, since it may hold a password.
    pub fn new(url: impl AsRef<str>) -> Result<Self> {
        url::read(url.as_ref())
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
        Self { prefetch: Prefetch::all(messages), ..self }
    }

    /// How many bytes a consumer may hold ahead of the application; always at least one message.
    ///
    /// AMQP counts credit in messages, so a consumer asks for as many as would fit if they were
    /// like its recent ones, or 1 MiB before the first. A sudden rise in size can exceed the limit
    /// by the messages already asked for.
    #[must_use]
    pub fn with_prefetch_bytes(self, bytes: usize) -> Self {
        Self { prefetch_bytes: bytes, ..self }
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

    /// How long connecting to one host may take, from the name look-up to the broker's open.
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

    /// Whether a connection, session or link that was lost comes back behind the same handles, with
    /// its unconfirmed messages sent again. Without failover, the loss ends it.
    #[must_use]
    pub fn with_failover(mut self, is_on: bool) -> Self {
        self.failover.is_on = is_on;
        self
    }

    /// How often each host is tried after a loss, before the connection ends.
    #[must_use]
    pub fn with_reconnect_attempts(mut self, attempts: u32) -> Self {
        self.failover.max_rounds = Some(attempts);
        self
    }

    /// The pause after every host has failed once. It doubles with each further round, and a random
    /// part of up to half is taken off.
    #[must_use]
    pub fn with_reconnect_delay(mut self, pause: Duration) -> Self {
        self.failover.pauses.shortest = pause.min(LONGEST_TIMEOUT);
        self
    }

    /// The longest pause between two rounds of the hosts.
    #[must_use]
    pub fn with_max_reconnect_delay(mut self, pause: Duration) -> Self {
        self.failover.pauses.longest = pause.min(LONGEST_TIMEOUT);
        self
    }

    /// The host and port of the first broker.
    pub fn address(&self) -> (&str, u16) {
        (&self.hosts[0].name, self.hosts[0].port)
    }

    /// The host name that the first broker is told.
    pub fn virtual_host(&self) -> &str {
        self.name_for(&self.hosts[0])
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
        Connection::open(self.clone()).await
    }

    /// The host name that `host` is told.
    pub(crate) fn name_for<'a>(&'a self, host: &'a Host) -> &'a str {
        host.virtual_host.as_ref().or(self.virtual_host.as_ref()).unwrap_or(&host.name)
    }

    #[inline]
    pub(crate) fn user_id(&self) -> Option<&str> {
        match &self.credentials {
            Credentials::Plain { user, .. } if self.sends_user_id => Some(user),
            _ => None,
        }
    }

    fn at(hosts: Vec<Host>) -> Self {
        Self {
            hosts,
            credentials: Credentials::Anonymous,
            client_id: None,
            virtual_host: None,
            prefetch: Prefetch::all(1000),
            prefetch_bytes: 64 << 20,
            sends_user_id: false,
            connect_timeout: Duration::from_secs(15),
            request_timeout: Duration::from_secs(30),
            send_timeout: Duration::from_secs(60),
            idle_timeout: Duration::from_secs(60),
            close_timeout: None,
            max_frame_size: None,
            failover: Failover {
                is_on: true,
                pauses: Pauses::default(),
                max_rounds: None,
                max_first_rounds: Some(1),
                is_shuffled: false,
                takes_server_lists: true,
            },
        }
    }
}

impl FromStr for ConnectionFactory {
    type Err = Error;

    fn from_str(url: &str) -> Result<Self> {
        Self::new(url)
    }
}

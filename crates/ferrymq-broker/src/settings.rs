//! What an operator can set.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

use crate::registry::check_plain_name;
use crate::{Clock, DiskGauge, Error, Policy};

/// A message, a transaction or a spilled cache must fit one batch of the store, with room for its bookkeeping.
const LARGEST_BATCH: ByteSize = ByteSize::mib(512);

/// A broker's settings. The defaults keep messages in memory and listen on 127.0.0.1:5672.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The address to listen on. Port 0 takes any free one.
    pub listen: SocketAddr,
    /// The folder for persistent messages. Without one, nothing outlives the broker.
    pub data_dir: Option<PathBuf>,
    /// Lets clients in without a login, although there is a user or `listen` is not loopback.
    pub allow_anonymous: bool,
    /// The user that clients must log in as.
    pub user: Option<String>,
    /// That user's password.
    pub password: Option<SecretString>,
    /// Queues that exist from the start.
    pub queues: Vec<String>,
    /// Topics that exist from the start.
    pub topics: Vec<String>,
    /// Rules for destinations by name. Where several match, a later one wins field by field.
    pub policy: Vec<Policy>,
    /// The memory for messages, those half received or in open transactions included. Producers
    /// wait while it is used up.
    pub max_memory: ByteSize,
    /// With a data folder, messages beyond this much memory move to disk. At most half of
    /// `max_memory` is used so.
    pub max_cache: ByteSize,
    /// Producers wait while less than this is free on the data folder's disk.
    pub min_free_disk: ByteSize,
    /// The largest message.
    pub max_message_size: ByteSize,
    /// The most that the messages sent in one transaction may total.
    pub max_transaction_size: ByteSize,
    /// The most queues, subscriptions and temporary destinations together.
    pub max_destinations: usize,
    /// How long a client may be silent before its connection is closed.
    #[serde(with = "humantime_serde")]
    pub idle_timeout: Duration,
    /// How long a transaction that holds work may be idle before it is rolled back.
    #[serde(with = "humantime_serde")]
    pub transaction_timeout: Duration,
    /// Where the time of day comes from.
    #[serde(skip)]
    pub clock: Clock,
    /// Where the free space of the disk comes from.
    #[serde(skip)]
    pub disk_gauge: DiskGauge,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 5672).into(),
            data_dir: None,
            allow_anonymous: false,
            user: None,
            password: None,
            queues: Vec::new(),
            topics: Vec::new(),
            policy: Vec::new(),
            max_memory: ByteSize::gib(1),
            max_cache: ByteSize::mib(24),
            min_free_disk: ByteSize::mib(256),
            max_message_size: ByteSize::mib(128),
            max_transaction_size: ByteSize::mib(256),
            max_destinations: 100_000,
            idle_timeout: Duration::from_secs(60),
            transaction_timeout: Duration::from_secs(300),
            clock: Clock::default(),
            disk_gauge: DiskGauge::default(),
        }
    }
}

impl Settings {
    /// The defaults, on any free loopback port.
    pub fn any_port() -> Self {
        Self { listen: (Ipv4Addr::LOCALHOST, 0).into(), ..Self::default() }
    }

    pub(crate) fn validate(&self) -> Result<(), Error> {
        let invalid = |key, problem: &str| Err(Error::Setting { key, problem: problem.to_owned() });
        let has_password =
            self.password.as_ref().is_some_and(|text| !text.expose_secret().is_empty());
        match &self.user {
            Some(user) if user.is_empty() => return invalid("user", "it is empty"),
            Some(_) if !has_password => return invalid("password", "`user` needs a password"),
            None if self.password.is_some() => return invalid("user", "`password` needs a user"),
            None if !self.allow_anonymous && !self.listen.ip().is_loopback() => {
                let problem = format!(
                    "anyone who reaches {} could use the broker; set `user` and `password`, \
                     or pass --allow-anonymous (`allow_anonymous = true`)",
                    self.listen
                );
                return invalid("listen", &problem);
            }
            _ => {}
        }
        for (key, size) in [
            ("max_message_size", self.max_message_size),
            ("max_transaction_size", self.max_transaction_size),
        ] {
            if size.0 == 0 || size > LARGEST_BATCH {
                return invalid(key, &format!("it must be between 1 B and {LARGEST_BATCH}"));
            }
        }
        for (key, is_zero) in [
            ("max_memory", self.max_memory.0 == 0),
            ("max_destinations", self.max_destinations == 0),
            ("transaction_timeout", self.transaction_timeout.is_zero()),
        ] {
            if is_zero {
                return invalid(key, "it must be above zero");
            }
        }
        if self.max_cache > LARGEST_BATCH {
            return invalid("max_cache", &format!("it must be at most {LARGEST_BATCH}"));
        }
        if self.idle_timeout < Duration::from_millis(200) {
            return invalid("idle_timeout", "it must be at least 200ms");
        }
        for (key, names) in [("queues", &self.queues), ("topics", &self.topics)] {
            if let Some(problem) = names.iter().find_map(|name| check_plain_name(name).err()) {
                return invalid(key, &problem);
            }
        }
        self.policy.iter().try_for_each(Policy::validate)
    }
}

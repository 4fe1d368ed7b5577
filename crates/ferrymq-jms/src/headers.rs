//! The headers that the provider, rather than the application, sets on each send.

use std::fmt;
use std::str::FromStr;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::{Destination, Dialect, Error, WireId};

/// Whether a message must survive the failure of the broker.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum DeliveryMode {
    /// It may be lost.
    NonPersistent,
    /// The broker stores it before it confirms it.
    #[default]
    Persistent,
}

/// A priority from 0, the lowest, to 9. The default is 4.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Priority(u8);

impl Priority {
    /// Priority 0.
    pub const LOWEST: Self = Self(0);
    /// Priority 4.
    pub const DEFAULT: Self = Self(4);
    /// Priority 9.
    pub const HIGHEST: Self = Self(9);

    /// The priority `level`, if it is at most 9.
    pub const fn new(level: u8) -> Option<Self> {
        if level <= Self::HIGHEST.0 { Some(Self(level)) } else { None }
    }

    /// The priority `level`, or the highest if it is above 9.
    pub fn clamped(level: u8) -> Self {
        Self(level).min(Self::HIGHEST)
    }

    /// The number from 0 to 9.
    pub const fn level(self) -> u8 {
        self.0
    }

    fn invalid(level: impl ToString) -> Error {
        Error::InvalidName { what: "priority", name: level.to_string(), reason: "expected 0 to 9" }
    }
}

impl Default for Priority {
    fn default() -> Self {
        Self::DEFAULT
    }
}

impl TryFrom<u8> for Priority {
    type Error = Error;

    fn try_from(level: u8) -> Result<Self, Error> {
        Self::new(level).ok_or_else(|| Self::invalid(level))
    }
}

impl FromStr for Priority {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        text.parse().ok().and_then(Self::new).ok_or_else(|| Self::invalid(text))
    }
}

impl fmt::Display for Priority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// What one send adds to a [`Message`](crate::Message).
///
/// Times travel as whole milliseconds. Durations are rounded up, so only zero means "none".
#[derive(Debug, Clone, Copy)]
pub struct SendHeaders<'a> {
    /// JMSDestination.
    pub destination: &'a Destination,
    /// JMSMessageID. A string should start with `ID:`.
    pub message_id: Option<WireId<'a>>,
    /// The time of the send, from which the expiration and the delivery time count.
    pub sent_at: SystemTime,
    /// Whether `sent_at` goes out as JMSTimestamp.
    pub timestamped: bool,
    /// JMSDeliveryMode.
    pub delivery_mode: DeliveryMode,
    /// JMSPriority.
    pub priority: Priority,
    /// How long the message lives; zero is for ever.
    pub time_to_live: Duration,
    /// How long the broker holds the message back.
    pub delivery_delay: Duration,
    /// JMSXUserID.
    pub user_id: Option<&'a str>,
    /// What the broker needs beyond the standard mapping.
    pub dialect: &'a Dialect,
}

impl<'a> SendHeaders<'a> {
    /// The JMS defaults for a send now: persistent, priority 4 and no expiry. There is no id yet.
    #[inline]
    pub fn new(destination: &'a Destination) -> Self {
        Self::at(destination, SystemTime::now())
    }

    /// [`new`](Self::new) for a caller that has read the clock.
    #[inline]
    pub fn at(destination: &'a Destination, sent_at: SystemTime) -> Self {
        Self {
            destination,
            message_id: None,
            sent_at,
            timestamped: true,
            delivery_mode: DeliveryMode::default(),
            priority: Priority::DEFAULT,
            time_to_live: Duration::ZERO,
            delivery_delay: Duration::ZERO,
            user_id: None,
            dialect: Dialect::standard(),
        }
    }

    /// JMSTimestamp, as the consumer will see it.
    pub fn timestamp(&self) -> Option<SystemTime> {
        self.timestamped.then(|| from_millis(to_millis(self.sent_at)))?
    }

    /// JMSExpiration, as the consumer will see it.
    pub fn expiration(&self) -> Option<SystemTime> {
        from_millis(later(to_millis(self.sent_at), self.time_to_live)?)
    }

    /// JMSDeliveryTime, as the consumer will see it.
    pub fn delivery_time(&self) -> Option<SystemTime> {
        later(to_millis(self.sent_at), self.delivery_delay)
            .map_or_else(|| self.timestamp(), from_millis)
    }
}

/// Milliseconds since the Unix epoch.
#[inline]
pub(crate) fn to_millis(time: SystemTime) -> i64 {
    let millis = |span: Duration| i64::try_from(span.as_millis()).unwrap_or(i64::MAX);
    time.duration_since(UNIX_EPOCH).map_or_else(|before| -millis(before.duration()), millis)
}

/// `None` for zero, which JMS uses for "not set", and for a time that the platform cannot hold.
#[inline]
pub(crate) fn from_millis(millis: i64) -> Option<SystemTime> {
    let span = Duration::from_millis(millis.unsigned_abs());
    match millis {
        0 => None,
        1.. => UNIX_EPOCH.checked_add(span),
        _ => UNIX_EPOCH.checked_sub(span),
    }
}

/// `span` in milliseconds, rounded up; `None` if it is zero.
#[inline]
pub(crate) fn span_millis(span: Duration) -> Option<i64> {
    (!span.is_zero()).then(|| span.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(i64::MAX))
}

/// The time `span` after `start`; `None` if `span` is zero.
#[inline]
pub(crate) fn later(start: i64, span: Duration) -> Option<i64> {
    span_millis(span).map(|millis| start.saturating_add(millis))
}

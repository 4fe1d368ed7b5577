//! Rules for destinations, chosen by name pattern.

use std::time::Duration;

use bytesize::ByteSize;
use ferrymq_jms::{Destination, DestinationKind};
use serde::Deserialize;

use crate::clock::{Now, milliseconds};
use crate::registry::check_plain_name;
use crate::{Error, pattern};

/// Stands for the destination's name in the name of a dead-letter or expiry queue.
const NAME: &str = "{name}";

/// Rules for the destinations whose names match a pattern. A field left out changes nothing.
///
/// A topic's rules apply to each of its subscriptions.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Policy {
    /// The names: `*` is one word between dots and `#` any number. With `queue://` or `topic://`
    /// in front it matches only that kind.
    pub pattern: String,
    /// Whether first use creates the destination. Default: true.
    pub auto_create: Option<bool>,
    /// The most messages held, those in flight included. Default: no limit.
    pub max_messages: Option<u64>,
    /// The most bytes of messages held. Default: no limit.
    pub max_bytes: Option<ByteSize>,
    /// What happens at those limits. Default: block.
    pub when_full: Option<WhenFull>,
    /// The failed deliveries after which a message is dead-lettered. Default: 10.
    pub max_attempts: Option<u32>,
    /// Where dead letters go. Default: `DLQ.{name}`.
    pub dead_letter_queue: Option<String>,
    /// Drops dead letters instead. Default: false.
    pub discard_dead_letters: Option<bool>,
    /// The wait after a first failed delivery. It doubles with each further one. Default: none.
    #[serde(default, with = "humantime_serde")]
    pub redelivery_delay: Option<Duration>,
    /// The longest such wait. Default: ten times `redelivery_delay`.
    #[serde(default, with = "humantime_serde")]
    pub max_redelivery_delay: Option<Duration>,
    /// The lifetime of messages that have none. Default: unlimited.
    #[serde(default, with = "humantime_serde")]
    pub default_ttl: Option<Duration>,
    /// Where expired messages go; `{name}` may be used. Default: they are dropped.
    pub expiry_queue: Option<String>,
    /// Whether only the oldest consumer is served. Default: false.
    pub exclusive: Option<bool>,
    /// A property: a message replaces the waiting one with the same value of it. Default: none.
    pub last_value_key: Option<String>,
    /// How many values of `_AMQ_DUPL_ID` are remembered; 0 turns detection off. Default: 20,000.
    pub duplicate_window: Option<usize>,
}

/// What happens to a message for a full destination.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WhenFull {
    /// Producers get no more credit until there is room.
    #[default]
    Block,
    /// The send fails.
    Reject,
    /// The oldest waiting message is dropped.
    DropOldest,
}

impl Policy {
    /// A policy for `pattern` that sets nothing yet.
    pub fn new(pattern: impl Into<String>) -> Self {
        Self { pattern: pattern.into(), ..Self::default() }
    }

    pub(crate) fn validate(&self) -> Result<(), Error> {
        let invalid = |key, problem: &str| {
            Err(Error::Setting {
                key,
                problem: format!("{problem}, in the policy {:?}", self.pattern),
            })
        };
        for (key, is_zero) in [
            ("policy.max_messages", self.max_messages == Some(0)),
            ("policy.max_bytes", self.max_bytes == Some(ByteSize(0))),
            ("policy.max_attempts", self.max_attempts == Some(0)),
            ("policy.default_ttl", self.default_ttl.is_some_and(|ttl| ttl.as_millis() == 0)),
        ] {
            if is_zero {
                return invalid(key, "it must be above zero");
            }
        }
        for (key, name) in [
            ("policy.pattern", Some(self.kind_and_pattern().1)),
            ("policy.dead_letter_queue", self.dead_letter_queue.as_deref()),
            ("policy.expiry_queue", self.expiry_queue.as_deref()),
            ("policy.last_value_key", self.last_value_key.as_deref()),
        ] {
            if let Some(Err(problem)) = name.map(check_plain_name) {
                return invalid(key, &problem);
            }
        }
        Ok(())
    }

    fn kind_and_pattern(&self) -> (Option<DestinationKind>, &str) {
        [DestinationKind::Queue, DestinationKind::Topic]
            .into_iter()
            .find_map(|kind| Some((Some(kind), self.pattern.strip_prefix(kind.prefix())?)))
            .unwrap_or((None, &self.pattern))
    }

    fn applies_to(&self, destination: &Destination) -> bool {
        let (kind, names) = self.kind_and_pattern();
        kind.is_none_or(|kind| kind.is_topic() == destination.kind().is_topic())
            && pattern::matches(names, destination.name())
    }
}

/// The rules of one destination, with the defaults filled in.
#[derive(Debug)]
pub(crate) struct Rules {
    pub auto_create: bool,
    pub max_messages: Option<u64>,
    pub max_bytes: Option<u64>,
    pub when_full: WhenFull,
    pub max_attempts: u32,
    pub dead_letters: DeadLetters,
    redelivery_delay: Duration,
    max_redelivery_delay: Duration,
    default_ttl: Option<Duration>,
    pub expiry_queue: Option<Destination>,
    pub exclusive: bool,
    pub last_value_key: Option<String>,
    pub duplicate_window: usize,
}

/// What becomes of a message that has been given up.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum DeadLetters {
    MoveTo(Destination),
    Discard,
    /// This is a dead-letter queue itself.
    Keep,
}

impl Rules {
    pub fn of(destination: &Destination, policies: &[Policy]) -> Self {
        let matching: Vec<_> =
            policies.iter().filter(|policy| policy.applies_to(destination)).collect();
        macro_rules! set {
            ($field:ident) => {
                matching.iter().rev().find_map(|policy| policy.$field.clone())
            };
        }
        let template = set!(dead_letter_queue).unwrap_or_else(|| format!("DLQ.{NAME}"));
        let redelivery_delay = set!(redelivery_delay).unwrap_or_default();
        Self {
            auto_create: set!(auto_create).unwrap_or(true),
            max_messages: set!(max_messages),
            max_bytes: set!(max_bytes).map(|size| size.0),
            when_full: set!(when_full).unwrap_or_default(),
            max_attempts: set!(max_attempts).unwrap_or(10),
            dead_letters: match set!(discard_dead_letters) {
                Some(true) => DeadLetters::Discard,
                _ => {
                    queue_for(destination, &template).map_or(DeadLetters::Keep, DeadLetters::MoveTo)
                }
            },
            redelivery_delay,
            max_redelivery_delay: set!(max_redelivery_delay)
                .unwrap_or(redelivery_delay.saturating_mul(10)),
            default_ttl: set!(default_ttl),
            expiry_queue: set!(expiry_queue).and_then(|template| queue_for(destination, &template)),
            exclusive: set!(exclusive).unwrap_or(false),
            last_value_key: set!(last_value_key),
            duplicate_window: set!(duplicate_window).unwrap_or(20_000),
        }
    }

    /// When a message that arrives `now` expires, if it does not say so itself.
    pub fn default_expiry(&self, now: Now) -> Option<u64> {
        self.default_ttl.map(|ttl| now.epoch_ms.saturating_add(milliseconds(ttl)))
    }

    /// The wait before the next attempt, after `failures` failed ones.
    pub fn redelivery_delay(&self, failures: u32) -> Duration {
        doubled(self.redelivery_delay, failures.saturating_sub(1), self.max_redelivery_delay)
    }
}

/// `base`, doubled `times` times, up to `limit`.
pub(crate) fn doubled(base: Duration, times: u32, limit: Duration) -> Duration {
    base.saturating_mul(2_u32.saturating_pow(times)).min(limit)
}

/// The queue that `template` names for `origin`. `None` if `origin` is such a queue itself.
fn queue_for(origin: &Destination, template: &str) -> Option<Destination> {
    let name = if origin.kind().is_temporary() { "temporary" } else { origin.name() };
    let is_one_itself = match template.split_once(NAME) {
        Some((before, after)) => name.starts_with(before) && name.ends_with(after),
        None => name == template,
    };
    let is_loop = is_one_itself && origin.kind() == DestinationKind::Queue;
    (!is_loop).then(|| Destination::queue(template.replace(NAME, name)))
}

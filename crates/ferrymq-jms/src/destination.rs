//! Queues and topics, and how an AMQP address names one.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use crate::Error;

/// Starts the address, and so the name, of each temporary queue that ferrymq creates.
pub const TEMPORARY_QUEUE_PREFIX: &str = "temp-queue://";
/// Starts the address, and so the name, of each temporary topic that ferrymq creates.
pub const TEMPORARY_TOPIC_PREFIX: &str = "temp-topic://";

/// The four kinds of JMS destination.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum DestinationKind {
    /// Each message goes to one consumer.
    Queue = 0,
    /// Each message goes to every subscription.
    Topic = 1,
    /// A queue that lives as long as the connection that created it.
    TemporaryQueue = 2,
    /// A topic that lives as long as the connection that created it.
    TemporaryTopic = 3,
}

impl DestinationKind {
    /// Every kind, in the order of their annotation bytes.
    pub const ALL: [Self; 4] =
        [Self::Queue, Self::Topic, Self::TemporaryQueue, Self::TemporaryTopic];

    /// The capability that marks a source or target as this kind.
    pub const fn capability(self) -> &'static str {
        match self {
            Self::Queue => "queue",
            Self::Topic => "topic",
            Self::TemporaryQueue => "temporary-queue",
            Self::TemporaryTopic => "temporary-topic",
        }
    }

    /// The kind that `capability` marks.
    pub fn from_capability(capability: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.capability() == capability)
    }

    /// The value of the annotations `x-opt-jms-dest` and `x-opt-jms-reply-to`.
    pub const fn annotation(self) -> i8 {
        self as i8
    }

    /// The kind with the annotation value `byte`.
    #[inline]
    pub fn from_annotation(byte: i8) -> Option<Self> {
        Self::ALL.get(usize::try_from(byte).ok()?).copied()
    }

    /// Whether this is a queue, temporary or not.
    pub const fn is_queue(self) -> bool {
        matches!(self, Self::Queue | Self::TemporaryQueue)
    }

    /// Whether this is a topic, temporary or not.
    pub const fn is_topic(self) -> bool {
        !self.is_queue()
    }

    /// Whether this is a temporary queue or topic.
    pub const fn is_temporary(self) -> bool {
        matches!(self, Self::TemporaryQueue | Self::TemporaryTopic)
    }

    /// The temporary counterpart of this kind.
    pub const fn temporary(self) -> Self {
        if self.is_queue() { Self::TemporaryQueue } else { Self::TemporaryTopic }
    }

    /// What precedes a name of this kind in text, such as `queue://`.
    pub const fn prefix(self) -> &'static str {
        match self {
            Self::Queue => "queue://",
            Self::Topic => "topic://",
            Self::TemporaryQueue => TEMPORARY_QUEUE_PREFIX,
            Self::TemporaryTopic => TEMPORARY_TOPIC_PREFIX,
        }
    }

    /// The prefix without its slashes, for the temporary names of other brokers.
    fn scheme(self) -> &'static str {
        self.prefix().trim_end_matches('/')
    }
}

/// A queue or topic. Cloning is cheap.
///
/// As text it is `queue://NAME` or `topic://NAME`. The name of one of ferrymq's temporary
/// destinations already starts with `temp-queue://` or `temp-topic://`, and is its own text.
/// Another broker's is written `temp-queue:NAME`, so that each text reads back as it was.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Destination {
    kind: DestinationKind,
    name: Arc<str>,
}

impl Destination {
    /// A destination of any kind.
    pub fn new(kind: DestinationKind, name: impl Into<Arc<str>>) -> Self {
        Self { kind, name: name.into() }
    }

    /// The queue `name`.
    pub fn queue(name: impl Into<Arc<str>>) -> Self {
        Self::new(DestinationKind::Queue, name)
    }

    /// The topic `name`.
    pub fn topic(name: impl Into<Arc<str>>) -> Self {
        Self::new(DestinationKind::Topic, name)
    }

    /// The destination that an AMQP address names, given the kind that its peer stated.
    ///
    /// An address that starts with a temporary prefix is temporary, whatever was stated, and keeps
    /// the prefix in its name. Any other address with a stated kind is the name as it stands.
    /// Without one, `topic://` or `queue://` gives the kind and is removed; the default is a queue.
    pub fn from_address(address: &str, kind: Option<DestinationKind>) -> Self {
        let (kind, name) = Self::resolve(address, kind);
        Self::new(kind, name)
    }

    /// The kind and name that [`from_address`](Self::from_address) gives, without allocating.
    #[inline]
    pub fn resolve(address: &str, kind: Option<DestinationKind>) -> (DestinationKind, &str) {
        match (prefixed(address), kind) {
            (Some((temporary, _)), _) if temporary.is_temporary() => (temporary, address),
            (_, Some(stated)) => (stated, address),
            (Some(stripped), None) => stripped,
            (None, None) => (DestinationKind::Queue, address),
        }
    }

    /// Whether it is a queue or a topic, and whether it is temporary.
    #[inline]
    pub fn kind(&self) -> DestinationKind {
        self.kind
    }

    /// The name, which is also the AMQP address.
    #[inline]
    pub fn name(&self) -> &str {
        &self.name
    }
}

#[inline]
fn prefixed(address: &str) -> Option<(DestinationKind, &str)> {
    DestinationKind::ALL
        .into_iter()
        .find_map(|kind| Some((kind, address.strip_prefix(kind.prefix())?)))
}

impl From<&Destination> for Destination {
    fn from(destination: &Destination) -> Self {
        destination.clone()
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = match self.kind {
            kind if !kind.is_temporary() => kind.prefix(),
            kind if self.name.starts_with(kind.prefix()) => "",
            kind => kind.scheme(),
        };
        write!(f, "{prefix}{}", self.name)
    }
}

impl FromStr for Destination {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let invalid = |reason| Error::InvalidDestination { name: text.to_owned(), reason };
        let foreign = || {
            [DestinationKind::TemporaryQueue, DestinationKind::TemporaryTopic]
                .into_iter()
                .find_map(|kind| Some((kind, text.strip_prefix(kind.scheme())?)))
        };
        match (prefixed(text), foreign()) {
            (Some((_, "")), _) | (_, Some((_, ""))) => Err(invalid("the name is empty")),
            (Some(_), _) => Ok(Self::from_address(text, None)),
            (None, Some((kind, name))) => Ok(Self::new(kind, name)),
            (None, None) => Err(invalid("expected queue://NAME or topic://NAME")),
        }
    }
}

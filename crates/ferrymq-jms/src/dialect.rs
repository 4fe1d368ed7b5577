//! Where a broker departs from the standard mapping of messages.

use crate::{Destination, DestinationKind};

/// What a broker needs of the messages that it is sent. The default needs nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Dialect {
    /// Goes before each queue name in `to` and `reply-to`, and is removed on receipt. A broker asks
    /// for it with [`link::QUEUE_PREFIX`](crate::link::QUEUE_PREFIX).
    pub queue_prefix: String,
    /// The same for topics. Temporary destinations have no prefix.
    pub topic_prefix: String,
    /// Whether a bodiless message gets a null body section, which RabbitMQ insists on.
    pub needs_body: bool,
}

impl Dialect {
    /// The default, without an owner.
    #[inline]
    pub fn standard() -> &'static Self {
        static STANDARD: Dialect =
            Dialect { queue_prefix: String::new(), topic_prefix: String::new(), needs_body: false };
        &STANDARD
    }

    /// `destination` under the broker's name for it, to describe a link with.
    pub fn prefixed(&self, destination: &Destination) -> Destination {
        match self.prefix(destination.kind()) {
            "" => destination.clone(),
            prefix => Destination::new(destination.kind(), [prefix, destination.name()].concat()),
        }
    }

    #[inline]
    pub(crate) fn prefix(&self, kind: DestinationKind) -> &str {
        match kind {
            DestinationKind::Queue => &self.queue_prefix,
            DestinationKind::Topic => &self.topic_prefix,
            DestinationKind::TemporaryQueue | DestinationKind::TemporaryTopic => "",
        }
    }

    /// The kind and name behind a received `address`. If neither an annotation nor a prefix tells
    /// the kind, it is that of the consumer's destination.
    #[inline]
    pub(crate) fn resolve<'a>(
        &self,
        address: &'a str,
        stated: Option<DestinationKind>,
        consumer: DestinationKind,
    ) -> (DestinationKind, &'a str) {
        for kind in [DestinationKind::Queue, DestinationKind::Topic] {
            let prefix = self.prefix(kind);
            if !prefix.is_empty()
                && stated.is_none_or(|stated| stated == kind)
                && let Some(name) = address.strip_prefix(prefix)
            {
                return (kind, name);
            }
        }
        match Destination::resolve(address, stated) {
            (DestinationKind::Queue, name) if stated.is_none() && name.len() == address.len() => {
                (consumer, name)
            }
            resolved => resolved,
        }
    }
}

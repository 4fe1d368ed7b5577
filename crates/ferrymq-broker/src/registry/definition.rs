//! How the store remembers a queue or durable subscription: as one of these AMQP lists.
//!
//! - `["queue", name]`
//! - `["subscription", name, client id or null, topic, selector or null, no-local, shared]`

use std::sync::Arc;

use bytes::Bytes;
use ferrymq_codec::{DecodeError, Encoded, Writer};
use ferrymq_jms::Destination;
use ferrymq_selector::{Selector, SelectorError};

use super::{Interest, SubscriptionKey};

#[derive(Debug)]
pub(crate) enum Definition {
    Queue(Destination),
    Subscription(SubscriptionKey, Interest),
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Unreadable {
    #[error(transparent)]
    Encoding(#[from] DecodeError),
    #[error(transparent)]
    Selector(#[from] SelectorError),
}

impl Definition {
    pub fn encode(&self) -> Bytes {
        let mut bytes = Vec::new();
        Writer::new(&mut bytes).list(|fields| {
            match self {
                Self::Queue(queue) => fields.put("queue").put(queue.name()),
                Self::Subscription(key, interest) => fields
                    .put("subscription")
                    .put(key.name.as_str())
                    .put(key.client_id.as_deref())
                    .put(interest.topic.name())
                    .put(interest.selector_text())
                    .put(interest.ignored_publisher.is_some())
                    .put(interest.is_shared),
            };
        });
        bytes.into()
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, Unreadable> {
        let mut fields = Encoded::whole(bytes)?.list()?;
        let (kind, name): (&str, &str) = (fields.mandatory("kind")?, fields.mandatory("name")?);
        match kind {
            "queue" => Ok(Self::Queue(Destination::queue(name))),
            "subscription" => {
                let client_id = fields.field::<&str>()?.map(Arc::from);
                let topic = Destination::topic(fields.mandatory::<&str>("topic")?);
                let selector = fields.field::<&str>()?.map(Selector::parse).transpose()?;
                let no_local: bool = fields.mandatory("no-local")?;
                let interest = Interest {
                    topic,
                    selector: selector.map(Arc::new),
                    ignored_publisher: client_id.clone().filter(|_| no_local),
                    is_shared: fields.mandatory("shared")?,
                };
                let key = SubscriptionKey { name: name.to_owned(), client_id, is_durable: true };
                Ok(Self::Subscription(key, interest))
            }
            _ => Err(DecodeError::Malformed("unknown kind of queue").into()),
        }
    }
}

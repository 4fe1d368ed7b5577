//! Opening the store, and rebuilding the broker's state from it.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::Arc;

use bytes::Bytes;
use ferrymq_jms::Destination;
use ferrymq_store::{LogStore, MemoryStore, MessageId, PageLimit, Store};

use crate::duplicates::Duplicates;
use crate::hub::Hub;
use crate::message::Message;
use crate::queue::{Arrival, Effects, Queue};
use crate::registry::Definition;
use crate::{Error, Settings};

/// Blocks on the disk.
pub(crate) fn open(settings: Settings) -> Result<Hub, Error> {
    let store: Box<dyn Store> = match &settings.data_dir {
        Some(folder) => Box::new(LogStore::open(folder)?),
        None => Box::new(MemoryStore::new()),
    };
    let hub = Hub::new(settings, store);
    *hub.duplicates.lock() =
        Duplicates::restore(&hub.store.records()?).map_err(unreadable("a record"))?;

    let mut effects = Effects::default();
    // A published message is held once, however many subscriptions have it.
    let mut published = HashMap::new();
    for (id, definition) in hub.store.queues()? {
        let what = || unreadable(format!("the definition of queue {}", id.0));
        let definition = Definition::decode(&definition).map_err(what())?;
        let queue = hub.registry.lock().restore(id, definition, &hub);
        load(&hub, &queue, &mut published, &mut effects)?;
    }
    for name in &hub.settings.queues {
        hub.registry.lock().ensure_queue(&Destination::queue(name.as_str()), &hub);
    }
    hub.apply(&mut effects, hub.settings.clock.now());
    Ok(hub)
}

fn load(
    hub: &Hub,
    queue: &Arc<Queue>,
    published: &mut HashMap<MessageId, Arc<Message>>,
    effects: &mut Effects,
) -> Result<(), Error> {
    let mut last = None;
    loop {
        let page = hub.store.read_page(queue.id, last, PageLimit::default())?;
        let Some(end) = page.last() else { return Ok(()) };
        last = Some(end.id);
        let mut arrivals = Vec::with_capacity(page.len());
        for stored in page {
            let message = match published.get(&stored.id) {
                Some(message) => message.clone(),
                // Copied, so that one message does not hold on to its whole page.
                None => Message::restored(
                    Bytes::copy_from_slice(&stored.body),
                    stored.attributes,
                    &hub.memory,
                )
                .map_err(|cause| unreadable(format!("message {}", stored.id.0))(cause))?,
            };
            if queue.subscription.is_some() {
                published.insert(stored.id, message.clone());
            }
            if let Some(limit) = &queue.limit {
                limit.reserve(message.bytes.len());
            }
            arrivals.push(Arrival { message, stored: Some(stored.id), attempts: stored.attempts });
        }
        queue.enqueue(arrivals.into_iter(), hub.settings.clock.now(), effects);
    }
}

fn unreadable<E: Display>(what: impl Into<String>) -> impl FnOnce(E) -> Error {
    |cause| Error::Unreadable { what: what.into(), cause: cause.to_string() }
}

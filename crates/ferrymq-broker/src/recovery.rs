//! Opening the store, and rebuilding the broker's state from it.

use std::sync::Arc;

use ferrymq_jms::Destination;
use ferrymq_store::{LogStore, MemoryStore, MessageId};

use crate::duplicates::Duplicates;
use crate::hub::Hub;
use crate::queue::{Arrival, Effects, Location, Queue};
use crate::registry::Definition;
use crate::resends::Resends;
use crate::{Error, Settings};

/// The folder, within the data folder, for non-persistent messages that do not fit in memory.
const SPILL_FOLDER: &str = "spill";

/// Blocks on the disk.
pub(crate) fn open(settings: Settings) -> Result<Arc<Hub>, Error> {
    let hub = Arc::new(match settings.data_dir.clone() {
        None => Hub::new(settings, Box::new(MemoryStore::new()), None),
        Some(folder) => {
            // First, since its lock keeps a second broker from wiping our spill.
            let store = Box::new(LogStore::open(&folder)?);
            Hub::new(
                settings,
                store,
                Some(Box::new(LogStore::disposable(folder.join(SPILL_FOLDER))?)),
            )
        }
    });
    let (producers, ids): (Vec<_>, Vec<_>) =
        hub.store.records()?.into_iter().partition(|(key, _)| Resends::owns(key));
    let unreadable = |cause| Error::unreadable("a record", cause);
    *hub.resends.lock() = Resends::restore(&producers).map_err(unreadable)?;
    *hub.duplicates.lock() = Duplicates::restore(&ids).map_err(unreadable)?;

    let (mut effects, mut unread) = (Effects::default(), Vec::new());
    for (id, definition) in hub.store.queues()? {
        let definition = Definition::decode(&definition).map_err(|cause| {
            Error::unreadable(format!("the definition of queue {}", id.0), cause)
        })?;
        let queue = hub.registry.lock().restore(id, definition, &hub);
        if queue.can_page() && queue.rules.max_bytes.is_none() {
            queue.restore(hub.settings.clock.now(), &mut effects, |visit| {
                hub.store.survey(id, visit)
            })?;
        } else {
            let mut ids = Vec::new();
            hub.store.survey(id, &mut |id, _| ids.push(id))?;
            unread.push((queue, ids));
        }
    }
    // Only now, since what has expired may move to any of the queues.
    for (queue, ids) in unread {
        read_all(&hub, &queue, &ids)?;
    }
    for name in &hub.settings.queues {
        hub.registry.lock().ensure_queue(&Destination::queue(name.as_str()), &hub);
    }
    hub.apply(&mut effects, hub.settings.clock.now());
    Ok(hub)
}

/// For a queue whose policy depends on what its messages hold, or on their sizes.
fn read_all(hub: &Arc<Hub>, queue: &Arc<Queue>, ids: &[MessageId]) -> Result<(), Error> {
    /// The ids offered to one read.
    const PAGE_LENGTH: usize = 512;
    let (mut rest, mut effects) = (ids, Effects::default());
    while !rest.is_empty() {
        let messages = hub.read(queue, false, &rest[..rest.len().min(PAGE_LENGTH)])?;
        let read;
        (read, rest) = rest.split_at(messages.len());
        if let Some(limit) = &queue.limit {
            messages.iter().for_each(|(message, _)| limit.reserve(message.bytes.len()));
        }
        let arrivals = read.iter().zip(messages).map(|(id, (message, attempts))| Arrival {
            message,
            location: Some(Location::stored(*id)),
            attempts,
        });
        let now = hub.settings.clock.now();
        queue.enqueue(arrivals, now, &mut effects);
        hub.apply_at_disk_pace(&mut effects, now)?;
    }
    Ok(())
}

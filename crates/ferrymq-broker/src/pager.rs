//! Reads paged messages back, and spills when memory is tight.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use ferrymq_store::{Batch, MessageId, Store, StoredMessage};
use parking_lot::Mutex;

use crate::Error;
use crate::hub::Hub;
use crate::message::Message;
use crate::queue::{Effects, Entry, Load, Loaded, Location, Queue};

/// The most bytes of one read, unless its first message is larger.
const READ_SIZE: usize = 1 << 20;
/// The most reads at once, which bounds both their threads and their memory.
const MAX_READERS: usize = 4;
/// A sweep visits every queue, so sweeps keep this far apart.
const SWEEP_PAUSE: Duration = Duration::from_millis(20);

/// The reads that wait for a thread.
#[derive(Debug, Default)]
pub(crate) struct Reads(Mutex<Waiting>);

#[derive(Debug, Default)]
struct Waiting {
    loads: VecDeque<Load>,
    readers: usize,
}

impl Reads {
    fn next(&self) -> Option<Load> {
        let mut waiting = self.0.lock();
        let load = waiting.loads.pop_front();
        waiting.readers -= usize::from(load.is_none());
        load
    }
}

impl Hub {
    pub fn start_load(self: &Arc<Self>, load: Load) {
        let mut waiting = self.reads.0.lock();
        waiting.loads.push_back(load);
        if waiting.readers < MAX_READERS {
            waiting.readers += 1;
            let hub = self.clone();
            tokio::task::spawn_blocking(move || {
                while let Some(load) = hub.reads.next() {
                    hub.load(&load).unwrap_or_else(|cause| hub.fail(cause));
                }
            });
        }
    }

    /// The whole message of an entry, which may block on the disk. `None` if its queue has been
    /// deleted or the broker has failed.
    pub fn whole_message(&self, queue: &Queue, entry: &Entry) -> Option<Arc<Message>> {
        let Some(location) = entry.location.filter(|_| !entry.message.has_body) else {
            return Some(entry.message.clone());
        };
        let read = self.read(queue, location.is_spilled(), &[location.id()]);
        let (message, _) = read.map_err(|cause| self.fail(cause)).ok()?.pop()?;
        Some(message)
    }

    /// Has every queue free what it can, whenever memory is tight and the broker is at work.
    pub async fn relieve_memory(self: &Arc<Self>) {
        loop {
            self.memory.pressure().await;
            let hub = self.clone();
            let started = tokio::time::Instant::now();
            let _ = tokio::task::spawn_blocking(move || hub.sweep()).await;
            tokio::time::sleep(SWEEP_PAUSE + started.elapsed()).await;
        }
    }

    fn sweep(self: &Arc<Self>) {
        let Some(spill) = self.spill.as_deref() else { return };
        let queues = self.registry.lock().all_queues();
        let (now, mut effects) = (self.settings.clock.now(), Effects::default());
        for queue in queues.iter().take_while(|_| self.memory.is_tight()) {
            queue.spill(spill, now, &mut effects);
        }
        self.apply(&mut effects, now);
        // What the spill has not written yet is still in memory. A failure reaches `failed`.
        let _ = spill.commit(Batch::default()).wait();
    }

    fn load(self: &Arc<Self>, load: &Load) -> Result<(), Error> {
        let Load { queue, items } = load;
        let read = |is_spilled: bool| {
            let locations = items.iter().map(|item| item.location);
            let ids: Vec<_> =
                locations.filter(|at| at.is_spilled() == is_spilled).map(Location::id).collect();
            self.read(queue, is_spilled, &ids).map(Vec::into_iter)
        };
        let mut sources = [read(false)?, read(true)?];
        let messages =
            items.iter().map(|item| sources[usize::from(item.location.is_spilled())].next());
        let (now, mut effects) = (self.settings.clock.now(), Effects::default());
        queue.finish_load(items, messages.collect(), now, &mut effects);
        self.apply(&mut effects, now);
        self.memory.report_pressure();
        Ok(())
    }

    /// The first of the messages `ids`: at least one, unless the queue has been deleted.
    pub fn read(
        &self,
        queue: &Queue,
        is_spilled: bool,
        ids: &[MessageId],
    ) -> Result<Vec<Loaded>, Error> {
        let Some(first) = ids.first() else { return Ok(Vec::new()) };
        let store: &dyn Store =
            self.spill.as_deref().filter(|_| is_spilled).unwrap_or(&*self.store);
        let mut stored = store.read(queue.id, ids, READ_SIZE)?;
        if stored.is_empty() {
            // Spills and dead letters are queued without waiting for their write.
            store.commit(Batch::default()).wait()?;
            stored = store.read(queue.id, ids, READ_SIZE)?;
        }
        if stored.is_empty() && !queue.is_deleted() {
            return Err(Error::unreadable(format!("message {}", first.0), "it is missing"));
        }
        stored.into_iter().map(|stored| self.decode(stored)).collect()
    }

    fn decode(&self, stored: StoredMessage) -> Result<Loaded, Error> {
        // Copied, so that one message does not hold on to all that was read with it.
        let bytes = if stored.body.len() < READ_SIZE {
            Bytes::copy_from_slice(&stored.body)
        } else {
            stored.body
        };
        match Message::restored(bytes, stored.attributes, &self.memory) {
            Ok(message) => Ok((message, stored.attempts)),
            Err(cause) => Err(Error::unreadable(format!("message {}", stored.id.0), cause)),
        }
    }
}

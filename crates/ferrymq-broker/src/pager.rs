//! Reads paged messages back, and spills when memory is tight.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use ferrymq_store::{Batch, MessageId, QueueId, Store, StoredMessage};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::Error;
use crate::clock::Now;
use crate::hub::Hub;
use crate::message::Message;
use crate::queue::{Effects, Entry, Load, Loaded, Location, Queue};

/// The most bytes of one read, unless its first message is larger.
const READ_SIZE: usize = 1 << 20;
/// The most bytes and messages of one read while memory is tight, or many queues are being read.
/// Each queue's consumers and their connections keep buffers as large as its reads.
const SHORT_READ_SIZE: usize = 32 << 10;
const SHORT_READ_LENGTH: usize = 64;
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
        let Some(spill) = self.spill.as_deref().filter(|_| self.memory.is_tight()) else { return };
        let queues = self.registry.lock().all_queues();
        let (now, mut effects) = (self.settings.clock.now(), Effects::default());
        let unspilled: Vec<_> =
            queues.iter().map(|queue| queue.unspilled(now, &mut effects)).collect();

        // A message that several subscriptions hold is written once, for all of them.
        let mut bodies: Vec<(&Message, SmallVec<[QueueId; 1]>)> = Vec::new();
        let mut shared = FxHashMap::default();
        let mut indexes = Vec::new();
        for (queue, messages) in queues.iter().zip(&unspilled) {
            for (_, message) in messages {
                let mut index = bodies.len();
                if queue.destination.kind().is_topic() {
                    index = *shared.entry(Arc::as_ptr(message)).or_insert(index);
                }
                match bodies.get_mut(index) {
                    Some((_, holders)) => holders.push(queue.id),
                    None => bodies.push((message, [queue.id].into())),
                }
                indexes.push(index as u64);
            }
        }
        let mut batch = Batch::with_capacity(bodies.len());
        for (message, holders) in bodies {
            batch.append(message.bytes.clone(), message.attributes, &holders);
        }
        let commit = spill.commit(batch);
        let first = commit.first_message().0;

        // A failure reaches `failed`. Until the write, the messages keep their share of memory.
        if commit.wait().is_ok() {
            let mut locations =
                indexes.into_iter().map(|index| Location::spilled(MessageId(first + index)));
            for (queue, messages) in
                queues.iter().zip(unspilled).filter(|(_, found)| !found.is_empty())
            {
                let positions = messages.into_iter().map(|(position, _)| position);
                queue.note_spilled(positions.zip(&mut locations).collect(), now, &mut effects);
            }
        }
        self.apply(&mut effects, self.settings.clock.now());
    }

    fn load(self: &Arc<Self>, load: &Load) -> Result<(), Error> {
        let Load { queue, items } = load;
        let length = if self.is_crowded() { SHORT_READ_LENGTH } else { items.len() };
        let read = |is_spilled: bool| {
            let locations = items.iter().take(length).map(|item| item.location);
            let ids: Vec<_> =
                locations.filter(|at| at.is_spilled() == is_spilled).map(Location::id).collect();
            self.read(queue, is_spilled, &ids).map(Vec::into_iter)
        };
        let mut sources = [read(false)?, read(true)?];
        let messages =
            items.iter().map(|item| sources[usize::from(item.location.is_spilled())].next());
        let (now, mut effects) = (self.settings.clock.now(), Effects::default());
        queue.finish_load(items, messages.collect(), now, &mut effects);
        self.apply_at_disk_pace(&mut effects, now)?;
        self.memory.report_pressure();
        Ok(())
    }

    /// Applies `effects`, but reads no further until the dead letters among them are written, since
    /// a backlog can expire faster than that. It blocks.
    pub fn apply_at_disk_pace(
        self: &Arc<Self>,
        effects: &mut Effects,
        now: Now,
    ) -> Result<(), Error> {
        let (loads, must_wait) =
            (std::mem::take(&mut effects.loads), !effects.dead_letters.is_empty());
        self.apply(effects, now);
        if must_wait {
            self.store.commit(Batch::default()).wait()?;
        }
        loads.into_iter().for_each(|load| self.start_load(load));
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
        let size = if self.is_crowded() { SHORT_READ_SIZE } else { READ_SIZE };
        let mut stored = store.read(queue.id, ids, size)?;
        if stored.is_empty() {
            // Dead letters are queued without waiting for their write.
            store.commit(Batch::default()).wait()?;
            stored = store.read(queue.id, ids, size)?;
        }
        if stored.is_empty() && !queue.is_deleted() {
            return Err(Error::unreadable(format!("message {}", first.0), "it is missing"));
        }
        stored.into_iter().map(|stored| self.decode(stored)).collect()
    }

    fn is_crowded(&self) -> bool {
        self.memory.is_tight() || self.reads.0.lock().loads.len() > MAX_READERS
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

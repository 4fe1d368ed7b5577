//! What all connections of a broker share.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use ferrymq_store::{Store, StoreError};
use parking_lot::Mutex;
use tokio::sync::SetOnce;

use crate::alarms::{Alarm, Alarms};
use crate::back_pressure::Warnings;
use crate::clock::Now;
use crate::disk::Disk;
use crate::duplicates::Duplicates;
use crate::memory::Memory;
use crate::pager::Reads;
use crate::queue::Effects;
use crate::registry::{ClientIds, Registry};
use crate::resends::Resends;
use crate::{Error, Settings};

/// Locks are taken in the order `resends`, `duplicates`, `registry`, then a queue's own.
#[derive(Debug)]
pub(crate) struct Hub {
    pub settings: Settings,
    pub container_id: String,
    pub store: Box<dyn Store>,
    /// For non-persistent messages. There is one exactly if there is a data folder.
    pub spill: Option<Box<dyn Store>>,
    pub reads: Reads,
    pub disk: Disk,
    pub warnings: Warnings,
    pub memory: Arc<Memory>,
    pub alarms: Alarms,
    pub registry: Mutex<Registry>,
    /// Rises whenever a route may have changed, so that producers can keep theirs without a lock.
    pub routes_version: AtomicU64,
    pub duplicates: Mutex<Duplicates>,
    pub resends: Mutex<Resends>,
    pub client_ids: Mutex<ClientIds>,
    failure: SetOnce<Error>,
}

impl Hub {
    pub fn new(settings: Settings, store: Box<dyn Store>, spill: Option<Box<dyn Store>>) -> Self {
        Self {
            container_id: format!("ferrymq-{}", uuid::Uuid::new_v4()),
            memory: Memory::new(
                settings.max_memory.0,
                spill.as_ref().map(|_| settings.max_cache.0),
            ),
            settings,
            store,
            spill,
            reads: Reads::default(),
            disk: Disk::default(),
            warnings: Warnings::default(),
            alarms: Alarms::default(),
            registry: Mutex::default(),
            routes_version: AtomicU64::new(0),
            duplicates: Mutex::default(),
            resends: Mutex::default(),
            client_ids: Mutex::default(),
            failure: SetOnce::new(),
        }
    }

    /// Carries out `effects`, and returns whether the store was given anything.
    pub fn apply(self: &Arc<Self>, effects: &mut Effects, now: Now) -> bool {
        let changes_store = !effects.batch.is_empty() || !effects.dead_letters.is_empty();
        while !effects.dead_letters.is_empty() {
            for letter in std::mem::take(&mut effects.dead_letters) {
                letter.deliver(self, now, effects);
            }
        }
        if !effects.batch.is_empty() {
            self.store.submit(std::mem::take(&mut effects.batch));
        }
        if let Some(spill) = self.spill.as_ref().filter(|_| !effects.spill_batch.is_empty()) {
            spill.submit(std::mem::take(&mut effects.spill_batch));
        }
        effects.loads.drain(..).for_each(|load| self.start_load(load));
        for (due, queue) in effects.alarms.drain(..) {
            self.alarms.set(due, Alarm::Queue(Arc::downgrade(&queue)));
        }
        effects.signals.drain(..).for_each(|signal| signal.send());
        changes_store
    }

    /// Stops the broker, because going on would mean skipping a message.
    pub fn fail(&self, cause: Error) {
        // A read may still be under way at shutdown. Of real causes, the first is kept.
        if !matches!(cause, Error::Store(StoreError::Closed)) {
            let _ = self.failure.set(cause);
        }
    }

    /// Completes when the broker cannot go on.
    pub async fn failed(&self) -> Error {
        tokio::select! {
            cause = self.failure.wait() => cause.clone(),
            cause = self.store.failed() => cause.into(),
            cause = self.spill.as_ref().unwrap_or(&self.store).failed() => cause.into(),
        }
    }

    /// Blocks until the store is synced, and releases the data folder.
    pub fn close(&self) -> Result<(), Error> {
        let spill = self.spill.as_ref().map_or(Ok(()), |spill| spill.close());
        self.store.close().and(spill)?;
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// Answers alarms for ever.
    pub async fn keep_time(self: &Arc<Self>) {
        let mut effects = Effects::default();
        loop {
            let alarms = self.alarms.next().await;
            let now = self.settings.clock.now();
            for alarm in alarms {
                match alarm {
                    Alarm::Link(signal) => signal.send(),
                    Alarm::Queue(queue) => {
                        queue.upgrade().iter().for_each(|queue| queue.wake(now, &mut effects))
                    }
                }
            }
            self.apply(&mut effects, now);
            tokio::task::coop::consume_budget().await;
        }
    }
}

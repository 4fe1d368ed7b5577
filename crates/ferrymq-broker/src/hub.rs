//! What all connections of a broker share.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use ferrymq_store::Store;
use parking_lot::Mutex;

use crate::Settings;
use crate::alarms::{Alarm, Alarms};
use crate::clock::Now;
use crate::duplicates::Duplicates;
use crate::memory::Memory;
use crate::queue::Effects;
use crate::registry::{ClientIds, Registry};

/// Locks are taken in the order `duplicates`, `registry`, then a queue's own.
#[derive(Debug)]
pub(crate) struct Hub {
    pub settings: Settings,
    pub container_id: String,
    pub store: Box<dyn Store>,
    pub memory: Arc<Memory>,
    pub alarms: Alarms,
    pub registry: Mutex<Registry>,
    /// Rises whenever a route may have changed, so that producers can keep theirs without a lock.
    pub routes_version: AtomicU64,
    pub duplicates: Mutex<Duplicates>,
    pub client_ids: Mutex<ClientIds>,
}

impl Hub {
    pub fn new(settings: Settings, store: Box<dyn Store>) -> Self {
        Self {
            container_id: format!("ferrymq-{}", uuid::Uuid::new_v4()),
            memory: Memory::new(settings.max_memory.0),
            settings,
            store,
            alarms: Alarms::default(),
            registry: Mutex::default(),
            routes_version: AtomicU64::new(0),
            duplicates: Mutex::default(),
            client_ids: Mutex::default(),
        }
    }

    /// Carries out `effects`, and returns whether the store was given anything.
    pub fn apply(&self, effects: &mut Effects, now: Now) -> bool {
        let changes_store = !effects.batch.is_empty() || !effects.dead_letters.is_empty();
        while !effects.dead_letters.is_empty() {
            for letter in std::mem::take(&mut effects.dead_letters) {
                letter.deliver(self, now, effects);
            }
        }
        if !effects.batch.is_empty() {
            self.store.submit(std::mem::take(&mut effects.batch));
        }
        for (due, queue) in effects.alarms.drain(..) {
            self.alarms.set(due, Alarm::Queue(Arc::downgrade(&queue)));
        }
        effects.signals.drain(..).for_each(|signal| signal.send());
        changes_store
    }

    /// Answers alarms for ever.
    pub async fn keep_time(&self) {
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

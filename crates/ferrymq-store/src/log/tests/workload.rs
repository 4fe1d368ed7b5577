//! A seeded mix of everything that a store does, and what a crash may leave of it.

use std::sync::Arc;

use bytes::Bytes;
use fastrand::Rng;
use parking_lot::Mutex;

use super::model::Model;
use super::rig::{Rig, TINY};
use super::simulated_disk::SimulatedDisk;
use crate::{Attempts, Attributes, Batch, MessageId, QueueId, Store, StoreError};

const QUEUES: [QueueId; 3] = [QueueId(1), QueueId(2), QueueId(300)];
/// Seldom consumed, so that old segments keep a few survivors.
const SLOW: QueueId = QUEUES[2];

/// The last confirmed contents, then those after each later batch. A crash must leave one of them.
pub type Allowed = Vec<Arc<Model>>;

pub struct Workload {
    pub allowed: Arc<Mutex<Allowed>>,
    rng: Rng,
    next_message: MessageId,
}

impl Workload {
    pub fn new(seed: u64) -> Self {
        let allowed = Arc::new(Mutex::new(vec![Arc::default()]));
        Self { allowed, rng: Rng::with_seed(seed), next_message: MessageId(0) }
    }

    pub fn latest(&self) -> Arc<Model> {
        self.allowed.lock().last().unwrap().clone()
    }

    /// Opens the store, checks what it holds, and writes `groups` groups.
    pub fn run(&mut self, disk: &SimulatedDisk, groups: usize) -> Result<Rig, StoreError> {
        let mut rig = Rig::open(disk, TINY)?;
        let found = Arc::new(Model::read(&rig.store)?);
        assert!(self.allowed.lock().contains(&found), "a restart changed the contents");
        // What a restart has shown must stay.
        *self.allowed.lock() = vec![found];
        let first_message = rig.store.commit(Batch::default()).first_message();
        assert!(first_message >= self.next_message, "an id is used again");
        self.next_message = first_message;

        for _ in 0..groups {
            // A group comes between a snapshot and the janitor's work on it.
            let is_janitors_turn = rig.store.shared.mailbox.calls_janitor() && self.rng.bool();
            self.write_group(&mut rig)?;
            match self.rng.u8(..30) {
                0 => rig.rest()?,
                1..4 => rig.settle()?,
                _ if is_janitors_turn => rig.tidy()?,
                _ => {}
            }
        }
        assert!(Model::read(&rig.store)? == *self.latest(), "reads differ from what was written");
        Ok(rig)
    }

    fn write_group(&mut self, rig: &mut Rig) -> Result<(), StoreError> {
        let mut last_commit = None;
        for _ in 0..self.rng.u8(1..4) {
            let mut model = Model::clone(&self.latest());
            let batch = self.batch(&model);
            model.apply(batch.clone(), self.next_message);
            self.next_message.0 += batch.appends() as u64;
            self.allowed.lock().push(Arc::new(model));
            if self.rng.bool() {
                last_commit = Some((rig.store.commit(batch), self.allowed.lock().len() - 1));
            } else {
                rig.store.submit(batch);
            }
        }
        let written = rig.write();
        if let Some((commit, position)) = last_commit
            && commit.wait().is_ok()
        {
            self.allowed.lock().drain(..position);
        }
        written
    }

    fn batch(&mut self, model: &Model) -> Batch {
        let mut batch = Batch::default();
        for queue in QUEUES.into_iter().filter(|queue| !model.queues.contains_key(queue)) {
            batch.define_queue(queue, self.bytes(8));
        }
        for _ in 0..self.rng.u8(1..5) {
            let queue = QUEUES[self.rng.usize(..2)];
            let waiting = model.queues.get(&queue).map_or(&[][..], |(_, messages)| messages);
            let key = Bytes::from(vec![self.rng.u8(..4)]);
            match self.rng.u8(..100) {
                0..35 => self.append(&mut batch, 200, &[queue]),
                35..45 => self.append(&mut batch, 200, &QUEUES[..2]),
                45..48 => self.append(&mut batch, 40, &[queue, SLOW]),
                48..50 => self.append(&mut batch, 1500, &[queue]),
                50..55 => {
                    // A transaction: acknowledgements, sends and a duplicate id.
                    waiting.iter().take(2).for_each(|first| batch.remove(queue, first.id));
                    QUEUES[..2].iter().for_each(|queue| self.append(&mut batch, 100, &[*queue]));
                    batch.put_record(key, self.bytes(8));
                }
                55..75 => waiting.iter().take(4).for_each(|first| batch.remove(queue, first.id)),
                75..78 if let Some(message) = self.rng.choice(waiting) => {
                    // A dead letter, an expiry or a move.
                    batch.remove(queue, message.id);
                    batch.append(message.body.clone(), message.attributes, &[SLOW]);
                }
                78..88 if let Some(message) = self.rng.choice(waiting) => {
                    let attempts = Attempts { delivered: self.rng.u32(..), failed: 1 };
                    batch.set_attempts(queue, message.id, attempts);
                }
                88..89 => batch.delete_queue(queue),
                89..92 => batch.delete_record(key),
                _ => batch.put_record(key, self.bytes(20)),
            }
        }
        batch
    }

    fn append(&mut self, batch: &mut Batch, longest: usize, queues: &[QueueId]) {
        let priority = self.rng.u8(..10);
        let mut time = || self.rng.bool().then(|| self.rng.u64(..));
        let attributes = Attributes { priority, expires_at: time(), deliver_at: time() };
        batch.append(self.bytes(longest), attributes, queues);
    }

    fn bytes(&mut self, longest: usize) -> Bytes {
        let mut bytes = vec![0; self.rng.usize(..=longest)];
        self.rng.fill(&mut bytes);
        bytes.into()
    }
}

//! Settlements gathered by queue, so that each queue is locked once.

use std::sync::Arc;

use ferrymq_store::QueueId;
use rustc_hash::FxHashMap;

use crate::clock::Now;
use crate::queue::{ConsumerId, Effects, Queue, Settlement, Verdict};

#[derive(Debug, Default)]
pub(super) struct Settlements(FxHashMap<QueueId, ForQueue>);

#[derive(Debug)]
struct ForQueue {
    queue: Arc<Queue>,
    settlements: Vec<Settlement>,
    leaving: Vec<ConsumerId>,
}

impl Settlements {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn add(&mut self, queue: &Arc<Queue>, settlement: Settlement) {
        self.of(queue).settlements.push(settlement);
    }

    pub fn add_leaver(&mut self, queue: &Arc<Queue>, consumer: ConsumerId) {
        self.of(queue).leaving.push(consumer);
    }

    /// Takes over `other`, with its own verdicts or with `instead`.
    pub fn absorb(&mut self, other: Self, instead: Option<&Verdict>) {
        for ForQueue { queue, mut settlements, .. } in other.0.into_values() {
            if let Some(verdict) = instead {
                settlements.iter_mut().for_each(|settlement| settlement.verdict = verdict.clone());
            }
            self.of(&queue).settlements.append(&mut settlements);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (QueueId, &Settlement)> {
        self.0
            .iter()
            .flat_map(|(id, of_queue)| of_queue.settlements.iter().map(|found| (*id, found)))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Settlement> {
        self.0.values_mut().flat_map(|of_queue| &mut of_queue.settlements)
    }

    pub fn apply(&mut self, now: Now, effects: &mut Effects) {
        for (_, ForQueue { queue, settlements, leaving }) in self.0.drain() {
            queue.settle(settlements.into_iter(), &leaving, now, effects);
        }
    }

    #[inline]
    fn of(&mut self, queue: &Arc<Queue>) -> &mut ForQueue {
        let empty =
            || ForQueue { queue: queue.clone(), settlements: Vec::new(), leaving: Vec::new() };
        self.0.entry(queue.id).or_insert_with(empty)
    }
}

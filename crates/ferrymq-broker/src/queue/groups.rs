//! Message groups: all messages of a group go to one consumer, while it lasts.

use rustc_hash::FxHashMap;

use super::ConsumerId;
use crate::message::Group;

/// Above this many, groups with nothing in flight are forgotten, which cannot disturb their order.
const REMEMBERED: usize = 100_000;

#[derive(Debug, Default)]
pub(super) struct Groups {
    owners: FxHashMap<u64, Ownership>,
    /// The size after the last sweep, so that sweeps stay rare when most groups are busy.
    swept_to: usize,
    /// A group has been freed whose messages another consumer has passed over.
    freed_contested: bool,
}

#[derive(Debug)]
struct Ownership {
    consumer: ConsumerId,
    in_flight: usize,
    is_closing: bool,
    is_contested: bool,
}

impl Groups {
    pub fn allows(&mut self, group: Group, consumer: ConsumerId) -> bool {
        let Some(owner) = self.owners.get_mut(&group.key) else { return true };
        owner.is_contested |= owner.consumer != consumer;
        owner.consumer == consumer
    }

    pub fn note_dispatched(&mut self, group: Group, consumer: ConsumerId) {
        if self.owners.len() >= REMEMBERED.max(self.swept_to * 2) {
            self.free(|owner| owner.in_flight == 0);
            self.swept_to = self.owners.len();
        }
        let fresh = Ownership { consumer, in_flight: 0, is_closing: false, is_contested: false };
        let owner = self.owners.entry(group.key).or_insert(fresh);
        owner.in_flight += 1;
        owner.is_closing |= group.is_last;
    }

    pub fn note_settled(&mut self, group: Group, consumer: ConsumerId) {
        let Some(owner) =
            self.owners.get_mut(&group.key).filter(|owner| owner.consumer == consumer)
        else {
            return;
        };
        owner.in_flight = owner.in_flight.saturating_sub(1);
        if owner.is_closing && owner.in_flight == 0 {
            self.freed_contested |= owner.is_contested;
            self.owners.remove(&group.key);
        }
    }

    pub fn note_left(&mut self, consumer: ConsumerId) {
        self.free(|owner| owner.consumer == consumer);
    }

    /// Whether consumers must look again at what they have passed over.
    pub fn take_freed(&mut self) -> bool {
        std::mem::take(&mut self.freed_contested)
    }

    fn free(&mut self, is_free: impl Fn(&Ownership) -> bool) {
        for (_, owner) in self.owners.extract_if(|_, owner| is_free(owner)) {
            self.freed_contested |= owner.is_contested;
        }
    }
}

//! What a correct broker may do. It leaves open which consumer gets a message, and little else.

use std::collections::{BTreeMap, BTreeSet};

use crate::harness::Outcome;

pub const MAX_ATTEMPTS: u32 = 3;

pub type ConsumerId = usize;
/// Never used twice, though a subscription's name may be.
pub type QueueId = usize;

/// What was sent. Times are whole seconds.
#[derive(Debug, Clone)]
pub struct Sent {
    pub id: u32,
    pub priority: u8,
    pub colour: u8,
    pub group: Option<u8>,
    pub is_persistent: bool,
    pub at: u64,
    pub due: u64,
    pub expires: Option<u64>,
}

/// What a consumer or subscription selects.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Filter {
    Any,
    Colour(u8),
    NotColour(u8),
}

impl Filter {
    pub fn selector(self) -> Option<String> {
        match self {
            Self::Any => None,
            Self::Colour(colour) => Some(format!("colour = {colour}")),
            Self::NotColour(colour) => Some(format!("colour <> {colour}")),
        }
    }

    pub fn matches(self, sent: &Sent) -> bool {
        match self {
            Self::Any => true,
            Self::Colour(colour) => sent.colour == colour,
            Self::NotColour(colour) => sent.colour != colour,
        }
    }
}

/// One message in one queue.
#[derive(Debug)]
struct Item {
    sent: Sent,
    /// The step in which it was added, and its rank among all that were.
    added: (u64, u64),
    /// When it became, or becomes, available.
    available: u64,
    holder: Option<ConsumerId>,
    deliveries: u32,
    failures: u32,
    /// Losses of its consumer, which the broker may or may not hold against it.
    losses: u32,
    refused_by: Vec<ConsumerId>,
}

#[derive(Debug)]
struct Queue {
    /// What its dead letters state as their origin.
    origin: String,
    items: BTreeMap<u32, Item>,
    group_owners: BTreeMap<u8, ConsumerId>,
}

#[derive(Debug, Default)]
pub struct Oracle {
    pub now: u64,
    /// The step in which the clock last moved.
    tick: u64,
    step: u64,
    added: u64,
    queues: BTreeMap<QueueId, Queue>,
    last_queue: QueueId,
    /// Dead letters that have yet to be seen, by origin and id.
    must_die: BTreeSet<(String, u32)>,
    /// Those that a deleted subscription or a restart may have swallowed.
    may_die: BTreeSet<(String, u32)>,
}

/// How a queue sees a consumer. A browser has no id.
#[derive(Debug, Clone, Copy)]
pub struct Reader {
    pub id: Option<ConsumerId>,
    pub queue: QueueId,
    pub filter: Filter,
}

impl Oracle {
    pub fn next_step(&mut self) {
        self.step += 1;
    }

    pub fn pass(&mut self, seconds: u64) {
        (self.now, self.tick) = (self.now + seconds, self.step);
    }

    pub fn create(&mut self, origin: String) -> QueueId {
        self.last_queue += 1;
        let queue = Queue { origin, items: BTreeMap::new(), group_owners: BTreeMap::new() };
        self.queues.insert(self.last_queue, queue);
        self.last_queue
    }

    pub fn delete(&mut self, queue: QueueId) {
        let queue = self.queues.remove(&queue).unwrap();
        self.may_die.extend(queue.items.into_keys().map(|id| (queue.origin.clone(), id)));
    }

    pub fn add(&mut self, queue: QueueId, sent: &Sent) {
        self.added += 1;
        let item = Item {
            sent: sent.clone(),
            added: (self.step, self.added),
            available: sent.due.max(self.now),
            holder: None,
            deliveries: 0,
            failures: 0,
            losses: 0,
            refused_by: Vec::new(),
        };
        if let Some(queue) = self.queues.get_mut(&queue) {
            queue.items.insert(sent.id, item);
        }
    }

    pub fn settle(&mut self, queue: QueueId, id: u32, outcome: Outcome) {
        let Some(queue) = self.queues.get_mut(&queue) else { return };
        let item = queue.items.get_mut(&id).unwrap();
        let holder = item.holder.take();
        if outcome == Outcome::FailedHere {
            item.refused_by.extend(holder);
        }
        if matches!(outcome, Outcome::Failed | Outcome::FailedHere) {
            item.deliveries += 1;
            item.failures += 1;
        }
        if outcome == Outcome::Rejected || item.failures == MAX_ATTEMPTS {
            self.must_die.insert((queue.origin.clone(), id));
        } else if outcome != Outcome::Accepted {
            return;
        }
        queue.items.remove(&id);
    }

    /// Takes a message from a consumer that vanished, or else that the broker cut off.
    pub fn interrupt(&mut self, queue: QueueId, id: u32, has_vanished: bool) {
        if let Some(queue) = self.queues.get_mut(&queue) {
            let item = queue.items.get_mut(&id).unwrap();
            item.holder = None;
            item.deliveries += 1;
            item.losses += u32::from(has_vanished);
        }
    }

    pub fn remove_consumer(&mut self, reader: Reader) {
        let queue = self.queues.get_mut(&reader.queue).unwrap();
        queue.group_owners.retain(|_, owner| Some(*owner) != reader.id);
    }

    pub fn forget_non_persistent(&mut self) {
        for queue in self.queues.values_mut() {
            queue.items.retain(|_, item| item.sent.is_persistent);
        }
    }

    /// Checks that a consumer may have this message now, and with this delivery count.
    pub fn deliver(&mut self, reader: Reader, id: u32, count: u32) {
        let queue = &self.queues[&reader.queue];
        let item = queue.items.get(&id);
        let item = item.unwrap_or_else(|| panic!("duplicate or stray: {id} for {reader:?}"));
        assert!(item.holder.is_none(), "duplicate: {reader:?} got {item:?}");
        assert!(self.may_have(reader, item), "{reader:?} must not get {item:?} at {}", self.now);
        assert_eq!(count, item.deliveries + 1, "wrong delivery count: {item:?}");
        if let Some(consumer) = reader.id {
            let queue = self.queues.get_mut(&reader.queue).unwrap();
            let item = queue.items.get_mut(&id).unwrap();
            item.holder = Some(consumer);
            queue.group_owners.extend(item.sent.group.map(|group| (group, consumer)));
        }
    }

    /// Checks that none of a step's deliveries overtook a later one, or one that still waits.
    pub fn check_order(&self, reader: Reader, ids: &[u32]) {
        let items = &self.queues[&reader.queue].items;
        for (index, id) in ids.iter().enumerate() {
            let later = ids[index + 1..].iter().map(|id| &items[id]);
            let waiting = self.waiting_for(reader).filter(|_| reader.id.is_some());
            let overtaken = later.chain(waiting).find(|other| self.precedes(other, &items[id]));
            assert!(overtaken.is_none(), "disorder: {:?} overtook {overtaken:?}", items[id]);
        }
    }

    pub fn available(&self, reader: Reader) -> BTreeSet<u32> {
        self.waiting_for(reader).map(|item| item.sent.id).collect()
    }

    /// Whether a consumer with credit is owed a message. Suspects go one at a time, so one that
    /// has a message in hand may have to wait.
    pub fn owes(&self, reader: Reader) -> bool {
        let items = self.queues[&reader.queue].items.values();
        let in_hand: Vec<_> = items.filter(|item| item.holder == reader.id).collect();
        let mut involved = in_hand.iter().copied().chain(self.waiting_for(reader));
        let is_isolating = !in_hand.is_empty() && involved.any(|item| item.losses > 0);
        !is_isolating && self.waiting_for(reader).next().is_some()
    }

    pub fn note_dead_letter(&mut self, origin: String, id: u32) {
        let key = (origin, id);
        if self.must_die.remove(&key) || self.may_die.remove(&key) {
            return;
        }
        let mut queues = self.queues.values_mut().filter(|queue| queue.origin == key.0);
        let item = queues.find_map(|queue| queue.items.remove(&id));
        let item = item.unwrap_or_else(|| panic!("duplicate or stray dead letter: {key:?}"));
        // The first loss is never held against a message.
        let is_spent = item.failures + item.losses.saturating_sub(1) >= MAX_ATTEMPTS;
        assert!(
            item.holder.is_none() && (is_spent || item.is_expired(self.now)),
            "dead-lettered without cause: {item:?}"
        );
    }

    /// Checks that what has failed for good has been seen as a dead letter.
    pub fn check_dead_letters(&self) {
        assert!(self.must_die.is_empty(), "loss: {:?} never became dead letters", self.must_die);
    }

    pub fn check_empty(&self) {
        for queue in self.queues.values() {
            assert!(queue.items.is_empty(), "loss: {queue:?}");
        }
    }

    fn waiting_for(&self, reader: Reader) -> impl Iterator<Item = &Item> {
        let items = self.queues[&reader.queue].items.values();
        items.filter(move |item| item.holder.is_none() && self.may_have(reader, item))
    }

    fn may_have(&self, reader: Reader, item: &Item) -> bool {
        let owners = &self.queues[&reader.queue].group_owners;
        let owner = item.sent.group.and_then(|group| owners.get(&group));
        item.available <= self.now
            && !item.is_expired(self.now)
            && reader.filter.matches(&item.sent)
            && reader.id.is_none_or(|id| {
                !item.refused_by.contains(&id) && owner.is_none_or(|owner| *owner == id)
            })
    }

    fn precedes(&self, first: &Item, second: &Item) -> bool {
        if first.sent.priority == second.sent.priority {
            // JMS has no order between delivery modes, and a delay gives it up.
            let is_delayed = first.sent.due > first.sent.at;
            let is_tie = is_delayed && first.sent.is_persistent != second.sent.is_persistent;
            return first.added < second.added
                && first.available + u64::from(is_tie) <= second.available;
        }
        // A message that has only just come cannot overtake those that left before it came.
        let has_matured = first.available == self.now && self.tick == self.step;
        first.sent.priority > second.sent.priority && first.added.0 < self.step && !has_matured
    }
}

impl Item {
    fn is_expired(&self, now: u64) -> bool {
        self.sent.expires.is_some_and(|time| time <= now)
    }
}

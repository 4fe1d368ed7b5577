//! Which queues a message for one destination goes to.

use std::collections::HashMap;
use std::sync::Arc;

use ferrymq_jms::{Destination, EncodedMessage, JmsValue};
use ferrymq_store::QueueId;
use smallvec::SmallVec;

use super::subscriptions::Subscriber;
use crate::mailbox::Signal;
use crate::message::Selectable;
use crate::policy::Rules;
use crate::queue::{Limit, Queue, Uncommitted};

/// The queues that get one message. Messages with the same ones share this, and travel as a batch.
#[derive(Debug)]
pub(crate) struct Targets {
    pub queues: SmallVec<[Arc<Queue>; 1]>,
    /// The ids of the durable queues, and then those of the others.
    ids: SmallVec<[QueueId; 2]>,
    durable: usize,
    pub has_limits: bool,
}

impl Targets {
    fn new(queues: SmallVec<[Arc<Queue>; 1]>) -> Arc<Self> {
        let ids = |is_durable| {
            queues.iter().filter(move |queue| queue.is_durable == is_durable).map(|queue| queue.id)
        };
        Arc::new(Self {
            ids: ids(true).chain(ids(false)).collect(),
            durable: ids(true).count(),
            has_limits: queues.iter().any(|queue| queue.limit.is_some()),
            queues,
        })
    }

    /// The queues for which the store keeps a message, and those for which it does not.
    #[inline]
    pub fn split(&self, is_persistent: bool) -> (&[QueueId], &[QueueId]) {
        self.ids.split_at(if is_persistent { self.durable } else { 0 })
    }

    /// Reserves room in every queue, or in none. False if one is full and rejects.
    #[inline]
    pub fn try_reserve(&self, size: usize) -> bool {
        let Some(full) = self.limits().position(|limit| !limit.try_reserve(size)) else {
            return true;
        };
        self.limits().take(full).for_each(|limit| limit.release(size));
        false
    }

    /// Gives back a reservation that will not be used.
    pub fn release(&self, size: usize) {
        self.limits().for_each(|limit| limit.release(size));
    }

    /// The least [room](Limit::room) in these queues, or the first that has none.
    pub fn room(
        &self,
        size: u64,
        uncommitted: Uncommitted,
        signal: &Signal,
    ) -> Result<u64, &Queue> {
        let queues = if self.has_limits { self.queues.as_slice() } else { &[] };
        queues.iter().try_fold(u64::MAX, |least, queue| {
            match queue
                .limit
                .as_ref()
                .map_or(u64::MAX, |limit| limit.room(size, uncommitted, signal))
            {
                0 => Err(&**queue),
                room => Ok(least.min(room)),
            }
        })
    }

    #[inline]
    fn limits(&self) -> impl Iterator<Item = &Limit> {
        let queues = if self.has_limits { self.queues.as_slice() } else { &[] };
        queues.iter().filter_map(|queue| queue.limit.as_ref())
    }
}

/// A snapshot, which producers use without a lock.
#[derive(Debug)]
pub(crate) struct Route {
    pub destination: Destination,
    pub rules: Arc<Rules>,
    /// The queues that get every message.
    pub unfiltered: Arc<Targets>,
    tested: Vec<Arc<Subscriber>>,
    /// Subscribers whose selectors need one value of one identifier, by that identifier.
    indexed: HashMap<String, Index>,
}

#[derive(Debug, Default)]
struct Index {
    by_text: HashMap<String, Vec<Arc<Subscriber>>>,
    by_integer: HashMap<i64, Vec<Arc<Subscriber>>>,
}

impl Route {
    pub(super) fn to_queue(queue: &Arc<Queue>) -> Self {
        Self {
            destination: queue.destination.clone(),
            rules: queue.rules.clone(),
            unfiltered: Targets::new([queue.clone()].into()),
            tested: Vec::new(),
            indexed: HashMap::new(),
        }
    }

    pub(super) fn to_topic<'a>(
        destination: Destination,
        rules: Rules,
        subscribers: impl Iterator<Item = &'a Arc<Subscriber>>,
    ) -> Self {
        let (mut unfiltered, mut tested) = (SmallVec::new(), Vec::new());
        let mut indexed = HashMap::<String, Index>::new();
        for subscriber in subscribers.cloned() {
            let selector = subscriber.interest.selector.clone();
            if let Some((name, text)) = selector.as_ref().and_then(|found| found.required_text()) {
                let index = indexed.entry(name.to_owned()).or_default();
                index.by_text.entry(text.to_owned()).or_default().push(subscriber);
            } else if let Some((name, number)) =
                selector.as_ref().and_then(|found| found.required_integer())
            {
                let index = indexed.entry(name.to_owned()).or_default();
                index.by_integer.entry(number).or_default().push(subscriber);
            } else if selector.is_some() || subscriber.interest.ignored_publisher.is_some() {
                tested.push(subscriber);
            } else {
                unfiltered.push(subscriber.queue.clone());
            }
        }
        Self {
            destination,
            rules: Arc::new(rules),
            unfiltered: Targets::new(unfiltered),
            tested,
            indexed,
        }
    }

    /// The queues for `message`, which the connection with the client id `publisher` sent.
    #[inline]
    pub fn targets(&self, message: &EncodedMessage<'_>, publisher: &str) -> Arc<Targets> {
        if self.tested.is_empty() && self.indexed.is_empty() {
            return self.unfiltered.clone();
        }
        let mut queues = SmallVec::new();
        let mut test = |candidates: &Vec<Arc<Subscriber>>| {
            for Subscriber { queue, interest } in candidates.iter().map(Arc::as_ref) {
                if interest.ignored_publisher.as_deref() != Some(publisher)
                    && interest
                        .selector
                        .as_ref()
                        .is_none_or(|found| found.matches(&Selectable(message)))
                {
                    queues.push(queue.clone());
                }
            }
        };
        test(&self.tested);
        for (name, Index { by_text, by_integer }) in &self.indexed {
            match message.jms_value(name) {
                JmsValue::Text(text) => by_text.get(text).into_iter().for_each(&mut test),
                JmsValue::Int(number) => {
                    by_integer.get(&number.into()).into_iter().for_each(&mut test)
                }
                JmsValue::Long(number) => by_integer.get(&number).into_iter().for_each(&mut test),
                // After promotion, one such value can equal many integers.
                JmsValue::Float(_) | JmsValue::Double(_) => by_integer.values().for_each(&mut test),
                JmsValue::Null | JmsValue::Bool(_) | JmsValue::Other => {}
            }
        }
        if queues.is_empty() {
            return self.unfiltered.clone();
        }
        queues.extend(self.unfiltered.queues.iter().cloned());
        Targets::new(queues)
    }
}

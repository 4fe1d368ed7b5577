//! A queue, or the backlog of one subscription.
//!
//! Each has its own lock, which a connection takes once for a whole batch. An operation reads no
//! clock and does no I/O: what must happen outside the queue is left in [`Effects`].

mod backlog;
mod consumers;
mod cursor;
mod dispatch;
mod entry;
mod groups;
mod isolation;
mod limit;
mod pages;
mod paging;
mod schedule;
mod settle;

use std::collections::VecDeque;
use std::sync::Arc;

use ferrymq_jms::Destination;
use ferrymq_selector::Selector;
use ferrymq_store::{Batch, QueueId};
use parking_lot::Mutex;
use tokio::time::Instant;

use self::backlog::Backlog;
pub(crate) use self::consumers::ConsumerId;
use self::consumers::Consumers;
pub(crate) use self::entry::{Arrival, Entry, Location};
use self::groups::Groups;
pub(crate) use self::limit::{Limit, Uncommitted};
pub(crate) use self::paging::{Load, Loaded};
use self::schedule::Schedule;
pub(crate) use self::settle::{Settlement, Verdict};
use crate::clock::Now;
use crate::dead_letter::DeadLetter;
use crate::mailbox::Signal;
use crate::memory::{Charge, Memory};
use crate::policy::Rules;

#[derive(Debug)]
pub(crate) struct Queue {
    /// Unique in the broker, and the store's name for the queue if it is durable.
    pub id: QueueId,
    pub is_durable: bool,
    /// The queue, or the topic that was subscribed to.
    pub destination: Destination,
    pub subscription: Option<String>,
    pub rules: Arc<Rules>,
    pub limit: Option<Limit>,
    memory: Arc<Memory>,
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    backlog: Backlog,
    schedule: Schedule,
    consumers: Consumers,
    groups: Groups,
    last_sequence: u64,
    /// When the earliest alarm that has been asked for will ring.
    alarm: Option<Instant>,
    is_deleted: bool,
    entry_charge: Charge,
    index_charge: Charge,
}

/// What operations on queues leave for their caller to do, once no lock is held.
#[derive(Debug, Default)]
pub(crate) struct Effects {
    /// Removals and delivery counts.
    pub batch: Batch,
    pub spill_batch: Batch,
    pub loads: Vec<Load>,
    pub signals: Vec<Signal>,
    pub alarms: Vec<(Instant, Arc<Queue>)>,
    pub dead_letters: Vec<DeadLetter>,
}

/// What a connection asks for when it collects.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Demand {
    pub credit: u32,
    pub is_draining: bool,
    /// The queue has not heard of this drain before.
    pub is_new_drain: bool,
}

/// Whether to collect again at once.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Supply {
    More,
    /// The connection is signalled when there is more.
    Exhausted,
    /// The connection is signalled when a page has been read, which may have more.
    Loading,
    Deleted,
}

/// One locked operation on a queue.
struct Operation<'a> {
    queue: &'a Arc<Queue>,
    state: &'a mut State,
    effects: &'a mut Effects,
    now: Now,
}

impl Queue {
    pub fn new(
        id: QueueId,
        is_durable: bool,
        destination: Destination,
        subscription: Option<String>,
        rules: Rules,
        memory: &Arc<Memory>,
    ) -> Arc<Self> {
        let state = Mutex::new(State {
            backlog: Backlog::new(rules.last_value_key.clone()),
            schedule: Schedule::default(),
            consumers: Consumers::default(),
            groups: Groups::default(),
            last_sequence: 0,
            alarm: None,
            is_deleted: false,
            entry_charge: memory.charge(0),
            index_charge: memory.charge_index(),
        });
        let (limit, rules) = (Limit::of(&rules), Arc::new(rules));
        Arc::new(Self {
            id,
            is_durable,
            destination,
            subscription,
            rules,
            limit,
            memory: memory.clone(),
            state,
        })
    }

    /// Adds messages, for which room has been reserved in the [`Limit`].
    pub fn enqueue(
        self: &Arc<Self>,
        arrivals: impl Iterator<Item = Arrival>,
        now: Now,
        effects: &mut Effects,
    ) {
        self.operate(now, effects, |operation| {
            arrivals.for_each(|arrival| operation.admit(arrival))
        });
    }

    pub fn add_consumer(
        &self,
        signal: Signal,
        selector: Option<Arc<Selector>>,
        browses: bool,
    ) -> ConsumerId {
        self.state.lock().consumers.add(signal, selector, browses)
    }

    /// Moves a consumer's next messages to `collected`, which must be empty.
    pub fn collect(
        self: &Arc<Self>,
        consumer: ConsumerId,
        demand: Demand,
        collected: &mut VecDeque<Entry>,
        now: Now,
        effects: &mut Effects,
    ) -> Supply {
        self.operate(now, effects, |operation| operation.collect(consumer, demand, collected))
    }

    /// Applies verdicts and removes the consumers that are `leaving`. Nothing is dispatched in
    /// between, so messages that come back together keep their order.
    pub fn settle(
        self: &Arc<Self>,
        settlements: impl Iterator<Item = Settlement>,
        leaving: &[ConsumerId],
        now: Now,
        effects: &mut Effects,
    ) {
        self.operate(now, effects, |operation| {
            settlements.for_each(|settlement| operation.settle(settlement));
            leaving.iter().for_each(|consumer| operation.remove_consumer(*consumer));
        });
    }

    /// Answers an alarm.
    pub fn wake(self: &Arc<Self>, now: Now, effects: &mut Effects) {
        self.operate(now, effects, |operation| {
            operation.state.alarm.take_if(|due| *due <= now.instant);
            operation.state.consumers.recall_unmatched();
        });
    }

    /// Drops every message, and tells the consumers. The caller deletes it from the store.
    pub fn delete(self: &Arc<Self>, now: Now, effects: &mut Effects) {
        self.operate(now, effects, |operation| {
            let state = &mut *operation.state;
            state.is_deleted = true;
            let signals = state.consumers.iter_mut().map(|consumer| consumer.signal.clone());
            operation.effects.signals.extend(signals);
            (state.backlog, state.schedule) = (Backlog::new(None), Schedule::default());
            operation.effects.spill_batch.delete_queue(self.id);
            self.limit.iter().for_each(Limit::lift);
        });
    }

    fn operate<R>(
        self: &Arc<Self>,
        now: Now,
        effects: &mut Effects,
        change: impl FnOnce(&mut Operation<'_>) -> R,
    ) -> R {
        let state = &mut self.state.lock();
        let mut operation = Operation { queue: self, state, effects, now };
        operation.catch_up();
        let result = change(&mut operation);
        operation.dispatch();
        operation.trim();
        operation.plan_ahead();
        result
    }
}

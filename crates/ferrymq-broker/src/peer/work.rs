//! Work that takes effect as a whole, and only once the store has synced it.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use ferrymq_amqp::types::definitions::{AmqpError, Error};
use ferrymq_amqp::types::messaging::{Accepted, DeliveryState, Rejected};
use ferrymq_amqp::types::performatives::Attach;
use ferrymq_amqp::{LinkId, Receipt, error};
use ferrymq_store::{Attempts, Batch, Commit, MessageId, QueueId, StoreError};
use smallvec::SmallVec;

use super::Peer;
use super::settlements::Settlements;
use crate::duplicates::DuplicateId;
use crate::hub::Hub;
use crate::message::Message;
use crate::queue::{Arrival, Location, Queue, Settlement, Verdict};
use crate::registry::Targets;
use crate::resends::{Resends, Stamp};

/// Where a message is written: the store if it must last, else the spill when memory is tight.
#[derive(Debug, Clone, Copy)]
enum Log {
    Store,
    Spill,
}

/// A message that has been routed, and has room reserved in its queues.
#[derive(Debug)]
pub(super) struct Send {
    pub message: Arc<Message>,
    pub targets: Arc<Targets>,
    pub duplicate_id: Option<Box<DuplicateId>>,
    pub stamp: Option<Stamp>,
    pub stored: Option<Location>,
    pub spilled: Option<Location>,
}

impl Send {
    pub fn abandon(&self) {
        self.targets.release(self.message.bytes.len());
    }

    /// The queues for which `log` keeps it.
    #[inline]
    fn queues(&self, log: Log) -> &[QueueId] {
        let (stored, others) = self.targets.split(self.message.durable);
        match log {
            Log::Store => stored,
            Log::Spill => others,
        }
    }

    #[inline]
    fn arrival_at(&self, queue: &Queue) -> Arrival {
        let location = self.stored.filter(|_| queue.is_durable).or(self.spilled);
        Arrival { message: self.message.clone(), location, attempts: Attempts::default() }
    }
}

/// The outcome of a received delivery.
#[derive(Debug)]
pub(super) enum Answer {
    Accepted,
    Other(Box<DeliveryState>),
}

impl Answer {
    pub fn rejected(error: Error) -> Self {
        Self::Other(Box::new(DeliveryState::Rejected(Rejected { error: Some(error) })))
    }
}

/// The sends of one turn, and the transactions that it commits.
#[derive(Debug, Default)]
pub(super) struct Work {
    sends: Vec<Send>,
    bytes: usize,
    /// What committed transactions have settled.
    pub settlements: Settlements,
    pub answers: Vec<(Receipt, Answer)>,
    pub attaches: Vec<(LinkId, Attach)>,
    /// It waits for a sync even if it stores nothing itself.
    pub needs_sync: bool,
}

#[derive(Debug)]
pub(super) struct Pending {
    work: Work,
    /// In the store and in the spill.
    commits: [Option<Commit>; 2],
}

impl Work {
    #[inline]
    pub fn add_send(&mut self, send: Send) {
        self.bytes += send.message.bytes.len();
        self.sends.push(send);
    }

    pub fn is_empty(&self) -> bool {
        self.sends.is_empty()
            && self.answers.is_empty()
            && self.settlements.is_empty()
            && self.attaches.is_empty()
            && !self.needs_sync
    }

    /// Drops the sends that have come before, and notes the others in `batch`.
    fn drop_resends(&mut self, resends: &mut Resends, batch: &mut Batch) {
        let producer_of = |send: &Send| send.stamp.map(|stamp| stamp.producer);
        let mut repeated = Vec::new();
        // Those of whom the store gets a message.
        let mut producers = SmallVec::<[_; 4]>::new();
        let mut position = 0;
        for run in self.sends.chunk_by(|a, b| producer_of(a) == producer_of(b)) {
            if let Some(producer) = producer_of(&run[0]) {
                let history = resends.history(producer, batch);
                let mut must_store = false;
                for (send, position) in run.iter().zip(position..) {
                    if send.stamp.is_none_or(|stamp| history.insert(stamp.sequence)) {
                        must_store |= !send.queues(Log::Store).is_empty();
                    } else {
                        send.abandon();
                        self.needs_sync |= send.message.durable;
                        repeated.push(position);
                    }
                }
                producers.extend(must_store.then_some(producer));
            }
            position += run.len();
        }
        producers.sort_unstable();
        producers.dedup();
        for producer in producers {
            resends.history(producer, batch).store(producer, batch);
        }
        if !repeated.is_empty() {
            let mut positions = 0..;
            self.sends.retain(|_| {
                positions.next().is_some_and(|position| repeated.binary_search(&position).is_err())
            });
        }
    }

    /// Hands the store its part, if it has one.
    fn commit(&mut self, hub: &Hub) -> Option<Commit> {
        let mut batch = Batch::default();
        // Both are held until the batch is handed over. Whoever then finds an id or a number there
        // knows that a later sync covers the original.
        let is_stamped = self.sends.iter().any(|send| send.stamp.is_some());
        let mut resends = is_stamped.then(|| hub.resends.lock());
        if let Some(resends) = &mut resends {
            self.drop_resends(resends, &mut batch);
        }
        let mut duplicates = None;
        self.sends.retain(|send| {
            let Some(id) = &send.duplicate_id else { return true };
            let known = duplicates.get_or_insert_with(|| hub.duplicates.lock());
            let is_new = known.insert(id, send.message.durable, &mut batch);
            if !is_new {
                send.abandon();
                self.needs_sync |= send.message.durable;
            }
            is_new
        });
        self.append(Log::Store, &mut batch);
        for (queue, settlement) in self.settlements.iter() {
            if let Some(location) = removed_by_commit(settlement) {
                batch.remove(queue, location.id());
            }
        }
        if batch.is_empty() && !self.needs_sync {
            return None;
        }

        let commit = hub.store.commit(batch);
        self.note_locations(Log::Store, &commit);
        Some(commit)
    }

    /// While memory is tight, writes what the store does not take to the spill, each body once.
    fn spill(&mut self, hub: &Hub) -> Option<Commit> {
        let spill = hub.spill.as_ref().filter(|_| hub.memory.is_tight())?;
        let mut batch = Batch::default();
        self.append(Log::Spill, &mut batch);
        let commit = (!batch.is_empty()).then(|| spill.commit(batch))?;
        self.note_locations(Log::Spill, &commit);
        Some(commit)
    }

    /// The sends that `log` takes, in the order in which it numbers them.
    fn sends_for(&mut self, log: Log) -> impl Iterator<Item = &mut Send> {
        self.sends.iter_mut().filter(move |send| !send.queues(log).is_empty())
    }

    fn append(&mut self, log: Log, batch: &mut Batch) {
        for send in self.sends_for(log) {
            batch.append(send.message.bytes.clone(), send.message.attributes, send.queues(log));
        }
    }

    fn note_locations(&mut self, log: Log, commit: &Commit) {
        let ids = (commit.first_message().0..).map(MessageId);
        for (send, id) in self.sends_for(log).zip(ids) {
            match log {
                Log::Store => send.stored = Some(Location::stored(id)),
                Log::Spill => send.spilled = Some(Location::spilled(id)),
            }
        }
    }
}

fn removed_by_commit(settlement: &Settlement) -> Option<Location> {
    settlement
        .entry
        .location
        .filter(|at| settlement.verdict == Verdict::Consumed && !at.is_spilled())
}

impl Pending {
    fn poll(&mut self, context: &mut Context<'_>) -> Poll<Result<(), StoreError>> {
        for commit in self.commits.iter_mut().flatten() {
            ready!(Pin::new(commit).poll(context))?;
        }
        Poll::Ready(Ok(()))
    }
}

impl Peer {
    /// Starts the commit of what has been gathered.
    pub(super) fn submit_work(&mut self) {
        if self.work.is_empty() {
            return;
        }
        let mut work = std::mem::take(&mut self.work);
        let commits = [work.commit(&self.hub), work.spill(&self.hub)];
        self.is_unsynced &= commits[0].is_none();
        self.pending_bytes += work.bytes;
        self.pending.push_back(Pending { work, commits });
    }

    /// Completes work in order, as far as it is synced. True if that ends a pause.
    pub(super) fn complete_pending(&mut self, context: &mut Context<'_>) -> bool {
        while let Some(first) = self.pending.front_mut() {
            let Poll::Ready(result) = first.poll(context) else { return false };
            let Some(Pending { work, .. }) = self.pending.pop_front() else { break };
            self.pending_bytes -= work.bytes;
            match result {
                Ok(()) => self.complete(work),
                Err(cause) => self.abandon(work, &cause),
            }
        }
        std::mem::take(&mut self.is_paused)
    }

    fn complete(&mut self, work: Work) {
        let Work { sends, mut settlements, answers, attaches, .. } = work;
        for settlement in settlements.iter_mut().filter(|found| removed_by_commit(found).is_some())
        {
            settlement.entry.location = None;
        }
        self.settlements.absorb(settlements, None);
        if !sends.is_empty() && !self.settlements.is_empty() {
            // What goes back to a queue is older than what is sent to it.
            self.settlements.apply(self.now, &mut self.effects);
        }
        for run in sends.chunk_by(|a, b| Arc::ptr_eq(&a.targets, &b.targets)) {
            for queue in &run[0].targets.queues {
                let arrivals = run.iter().map(|send| send.arrival_at(queue));
                queue.enqueue(arrivals, self.now, &mut self.effects);
            }
        }

        let accepted = DeliveryState::Accepted(Accepted {});
        for (receipt, answer) in answers {
            match answer {
                Answer::Accepted => self.amqp.settle(receipt, &accepted),
                Answer::Other(state) => self.amqp.settle(receipt, &state),
            }
        }
        for (link, reply) in attaches {
            self.amqp.accept(link, reply);
        }
    }

    /// Gives no outcome at all, since it is unknown what reached the disk.
    fn abandon(&mut self, work: Work, cause: &StoreError) {
        tracing::error!(%cause, "a commit failed");
        work.sends.iter().for_each(Send::abandon);
        self.settlements.absorb(work.settlements, Some(&Verdict::Interrupted));
        self.is_shutting_down = true;
        self.amqp.close(Some(error(
            AmqpError::InternalError,
            "the broker could not write to its store",
        )));
    }
}

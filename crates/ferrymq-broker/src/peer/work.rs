//! Work that takes effect as a whole, and only once the store has synced it.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use ferrymq_amqp::types::definitions::{AmqpError, Error};
use ferrymq_amqp::types::messaging::{Accepted, DeliveryState, Rejected};
use ferrymq_amqp::types::performatives::Attach;
use ferrymq_amqp::{LinkId, Receipt, error};
use ferrymq_store::{Attempts, Batch, Commit, MessageId, StoreError};

use super::Peer;
use super::settlements::Settlements;
use crate::duplicates::DuplicateId;
use crate::hub::Hub;
use crate::message::Message;
use crate::queue::{Arrival, Verdict};
use crate::registry::Targets;

/// A message that has been routed, and has room reserved in its queues.
#[derive(Debug)]
pub(super) struct Send {
    pub message: Arc<Message>,
    pub targets: Arc<Targets>,
    pub duplicate_id: Option<Box<DuplicateId>>,
    pub stored: Option<MessageId>,
}

impl Send {
    pub fn abandon(&self) {
        self.targets.release(self.message.bytes.len());
    }

    fn is_durable(&self) -> bool {
        self.message.durable && !self.targets.durable.is_empty()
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
    commit: Option<Commit>,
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

    /// Hands the store its part, if it has one.
    fn commit(&mut self, hub: &Hub) -> Option<Commit> {
        let mut batch = Batch::default();
        // Held until the batch is handed over. Whoever then finds an id here knows that a later
        // sync covers the original.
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
        for send in self.sends.iter().filter(|send| send.is_durable()) {
            batch.append(
                send.message.bytes.clone(),
                send.message.attributes,
                &send.targets.durable,
            );
        }
        for (queue, settlement) in self.settlements.iter() {
            if let (Verdict::Consumed, Some(id)) = (&settlement.verdict, settlement.entry.stored) {
                batch.remove(queue, id);
            }
        }
        if batch.is_empty() && !self.needs_sync {
            return None;
        }

        let commit = hub.store.commit(batch);
        let ids = (commit.first_message().0..).map(MessageId);
        for (send, id) in self.sends.iter_mut().filter(|send| send.is_durable()).zip(ids) {
            send.stored = Some(id);
        }
        Some(commit)
    }
}

impl Peer {
    /// Starts the commit of what has been gathered.
    pub(super) fn submit_work(&mut self) {
        if self.work.is_empty() {
            return;
        }
        let mut work = std::mem::take(&mut self.work);
        let commit = work.commit(&self.hub);
        self.is_unsynced &= commit.is_none();
        self.pending_bytes += work.bytes;
        self.pending.push_back(Pending { work, commit });
    }

    /// Completes work in order, as far as it is synced. True if that ends a pause.
    pub(super) fn complete_pending(&mut self, context: &mut Context<'_>) -> bool {
        while let Some(first) = self.pending.front_mut() {
            let result = match first.commit.as_mut().map(|commit| Pin::new(commit).poll(context)) {
                Some(Poll::Pending) => return false,
                Some(Poll::Ready(result)) => result,
                None => Ok(()),
            };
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
        for run in sends.chunk_by(|a, b| Arc::ptr_eq(&a.targets, &b.targets)) {
            for queue in &run[0].targets.queues {
                let arrivals = run.iter().map(|send| Arrival {
                    message: send.message.clone(),
                    stored: send.stored,
                    attempts: Attempts::default(),
                });
                queue.enqueue(arrivals, self.now, &mut self.effects);
            }
        }
        // The commit has removed these from the store.
        for settlement in settlements.iter_mut().filter(|found| found.verdict == Verdict::Consumed)
        {
            settlement.entry.stored = None;
        }
        self.settlements.absorb(settlements, None);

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

//! Links on which the peer receives messages.

use std::collections::VecDeque;
use std::sync::Arc;

use ferrymq_amqp::types::definitions::{AmqpError, LinkError};
use ferrymq_amqp::types::messaging::{DeliveryState, Outcome};
use ferrymq_amqp::{LinkId, Outgoing, error};
use ferrymq_selector::Selector;

use super::{LinkRole, Peer};
use crate::hub::Hub;
use crate::mailbox::Signal;
use crate::queue::{ConsumerId, Demand, Entry, Queue, Settlement, Supply, Verdict};
use crate::registry::{Subscriber, SubscriptionKey};

/// The most of a consumer's reason for a rejection that is kept, in bytes.
const MAX_REASON_SIZE: usize = 1024;

/// What the consumer's attach asked for.
#[derive(Debug)]
pub(super) struct Terms {
    pub presettled: bool,
    pub default_outcome: Outcome,
    pub max_message_size: Option<u64>,
}

#[derive(Debug)]
pub(super) struct Consumer {
    queue: Arc<Queue>,
    id: ConsumerId,
    subscription: Option<(Option<SubscriptionKey>, Arc<Subscriber>)>,
    browses: bool,
    terms: Terms,
    /// Taken from the queue, and not sent yet.
    collected: VecDeque<Entry>,
    /// The queue has not heard of the peer's drain yet.
    has_new_drain: bool,
    /// It acknowledges in transactions, so it releases only what it has merely prefetched.
    is_transacted: bool,
    /// Its last flow was a drain, which is how a client stops before it gives its prefetch back.
    is_halted: bool,
}

impl Consumer {
    pub fn on_queue(
        queue: Arc<Queue>,
        signal: Signal,
        selector: Option<Arc<Selector>>,
        browses: bool,
        terms: Terms,
    ) -> Self {
        Self {
            id: queue.add_consumer(signal, selector, browses),
            queue,
            subscription: None,
            browses,
            terms,
            collected: VecDeque::new(),
            has_new_drain: false,
            is_transacted: false,
            is_halted: false,
        }
    }

    pub fn on_subscription(
        key: Option<SubscriptionKey>,
        subscriber: Arc<Subscriber>,
        signal: Signal,
        terms: Terms,
    ) -> Self {
        let consumer = Self::on_queue(subscriber.queue.clone(), signal, None, false, terms);
        Self { subscription: Some((key, subscriber)), ..consumer }
    }

    pub fn is_durable(&self) -> bool {
        self.subscription.is_some() && self.queue.is_durable
    }

    #[inline]
    fn settlement(&self, entry: Entry, verdict: Verdict) -> Settlement {
        Settlement { consumer: self.id, entry, verdict }
    }

    /// Translates an outcome; `None` stands for the default one.
    #[inline]
    fn judge(&self, mut entry: Entry, outcome: Option<Outcome>, hub: &Hub) -> Settlement {
        let verdict = match outcome.as_ref().unwrap_or(&self.terms.default_outcome) {
            Outcome::Accepted(_) => Verdict::Consumed,
            Outcome::Released(_) if self.is_transacted || self.is_halted => Verdict::Untouched,
            Outcome::Released(_) | Outcome::Declared(_) => Verdict::Released,
            Outcome::Rejected(rejected) => {
                let reason = rejected.error.as_ref().and_then(|error| error.description.as_deref());
                Verdict::Rejected(
                    reason.map(|text| text[..text.floor_char_boundary(MAX_REASON_SIZE)].into()),
                )
            }
            Outcome::Modified(modified) => {
                if let Some(added) =
                    modified.message_annotations.as_ref().filter(|added| !added.is_empty())
                    && let Some(whole) = hub.whole_message(&self.queue, &entry)
                    && let Ok(annotated) = whole.annotated(added)
                    && annotated.bytes.len() as u64 <= hub.settings.max_message_size.0
                {
                    entry.message = annotated;
                }
                let failed = modified.delivery_failed == Some(true);
                Verdict::Modified {
                    failed,
                    not_here_again: modified.undeliverable_here == Some(true),
                }
            }
        };
        self.settlement(entry, verdict)
    }
}

impl Peer {
    pub(super) fn handle_credit(&mut self, id: LinkId) {
        if let Some(LinkRole::Lookup(key)) = self.links.get(id).map(|link| &link.role)
            && self.amqp.credit(id) > 0
        {
            match (self.resume_subscription(id, &key.clone()), self.links.get_mut(id)) {
                (Ok(consumer), Some(link)) => link.role = LinkRole::Consumer(consumer),
                (result, _) => self.amqp.detach(id, true, result.err().map(|refusal| *refusal)),
            }
        }
        match self.links.get_mut(id).map(|link| &mut link.role) {
            Some(LinkRole::Consumer(consumer)) => {
                consumer.has_new_drain = self.amqp.is_draining(id);
                consumer.is_halted = consumer.has_new_drain;
            }
            _ => return self.amqp.finish_drain(id),
        }
        self.activate(id);
        if self.amqp.is_suspended(id) {
            self.finish_before_answering();
        }
        // Answered before the next frame is read, and after this connection's earlier sends.
        self.is_paused |= self.amqp.is_draining(id);
    }

    #[inline]
    pub(super) fn handle_settled(
        &mut self,
        id: LinkId,
        entry: Entry,
        state: Option<DeliveryState>,
    ) {
        let Some(LinkRole::Consumer(consumer)) = self.links.get_mut(id).map(|link| &mut link.role)
        else {
            return;
        };
        if consumer.browses {
            return;
        }
        let outcome = match state {
            Some(DeliveryState::Accepted(accepted)) => Some(Outcome::Accepted(accepted)),
            Some(DeliveryState::Rejected(rejected)) => Some(Outcome::Rejected(rejected)),
            Some(DeliveryState::Released(released)) => Some(Outcome::Released(released)),
            Some(DeliveryState::Modified(modified)) => Some(Outcome::Modified(modified)),
            Some(DeliveryState::TransactionalState(state)) => {
                consumer.is_transacted = true;
                let (queue, settlement) =
                    (consumer.queue.clone(), consumer.judge(entry, state.outcome, &self.hub));
                return self.settle_in_transaction(&state.txn_id, id, queue, settlement);
            }
            Some(DeliveryState::Received(_) | DeliveryState::Declared(_)) | None => None,
        };
        self.settlements.add(&consumer.queue, consumer.judge(entry, outcome, &self.hub));
    }

    /// Sends what the queue has for a consumer, as far as credit and the connection allow.
    pub(super) fn serve_consumer(&mut self, id: LinkId) {
        if self.is_paused && self.amqp.is_draining(id) {
            return self.activate(id);
        }
        let mut supply = Supply::More;
        loop {
            self.send_collected(id);
            let Some(LinkRole::Consumer(consumer)) =
                self.links.get_mut(id).map(|link| &mut link.role)
            else {
                return;
            };
            let credit = self.amqp.credit(id);
            if consumer.collected.is_empty() {
                if supply != Supply::More && !self.amqp.is_draining(id) {
                    return;
                }
            } else if credit > 0 {
                // A turn follows when the connection has room again.
                return self.activate(id);
            } else if consumer.browses {
                return self.amqp.finish_drain(id);
            } else {
                while let Some(entry) = consumer.collected.pop_front() {
                    self.settlements
                        .add(&consumer.queue, consumer.settlement(entry, Verdict::Untouched));
                }
            }

            let is_new_drain = std::mem::take(&mut consumer.has_new_drain);
            let demand = Demand { credit, is_draining: self.amqp.is_draining(id), is_new_drain };
            supply = consumer.queue.collect(
                consumer.id,
                demand,
                &mut consumer.collected,
                self.now,
                &mut self.effects,
            );
            if supply == Supply::Deleted {
                let problem = format!("{} has been deleted", consumer.queue.destination);
                return self.amqp.detach(
                    id,
                    true,
                    Some(error(AmqpError::ResourceDeleted, problem)),
                );
            }
            if consumer.collected.is_empty() {
                if !self.amqp.is_draining(id) || supply == Supply::Loading && credit > 0 {
                    return;
                }
                // The loop goes round once more, to tell the queue that the credit is gone.
                self.amqp.finish_drain(id);
                supply = Supply::More;
            }
        }
    }

    #[inline]
    fn send_collected(&mut self, id: LinkId) {
        let Some(LinkRole::Consumer(consumer)) = self.links.get_mut(id).map(|link| &mut link.role)
        else {
            return;
        };
        while self.amqp.can_send(id)
            && let Some(mut entry) = consumer.collected.pop_front()
        {
            let message = entry.message.clone();
            self.scratch.clear();
            let rest =
                message.with_new_header(entry.attempts.delivered, self.now, &mut self.scratch);
            let (head, tail) = (self.scratch.as_slice(), rest.as_ref().unwrap_or(&message.bytes));

            let size = (head.len() + tail.len()) as u64;
            let too_large = consumer.terms.max_message_size.filter(|limit| size > *limit);
            if let Some(limit) = too_large {
                let problem =
                    format!("the next message has {size} bytes, and the link allows {limit}");
                self.amqp.detach(id, true, Some(error(LinkError::MessageSizeExceeded, problem)));
            }
            let verdict = if too_large.is_some() || message.is_expired(self.now) {
                Verdict::Untouched
            } else if consumer.terms.presettled {
                self.amqp.send(id, Outgoing { head, tail, state: None, token: None });
                Verdict::Consumed
            } else {
                consumer.queue.shed(&mut entry);
                self.amqp.send(id, Outgoing { head, tail, state: None, token: Some(entry) });
                continue;
            };
            if !consumer.browses {
                self.settlements.add(&consumer.queue, consumer.settlement(entry, verdict));
            }
        }
    }

    /// Gives back all that a consumer has, and returns the name of its subscription.
    pub(super) fn remove_consumer(
        &mut self,
        mut consumer: Consumer,
        unsettled: Vec<Entry>,
        verdict: &Verdict,
    ) -> Option<SubscriptionKey> {
        let sent = unsettled.into_iter().map(|entry| (entry, verdict.clone()));
        let unsent = std::mem::take(&mut consumer.collected)
            .into_iter()
            .map(|entry| (entry, Verdict::Untouched));
        for (entry, verdict) in sent.chain(unsent).filter(|_| !consumer.browses) {
            self.settlements.add(&consumer.queue, consumer.settlement(entry, verdict));
        }
        self.settlements.add_leaver(&consumer.queue, consumer.id);
        let (key, subscriber) = consumer.subscription?;
        self.hub.registry.lock().leave(
            key.as_ref(),
            &subscriber,
            &self.hub,
            self.now,
            &mut self.effects,
        );
        key
    }
}

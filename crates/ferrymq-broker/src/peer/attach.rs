//! Answering an attach.

use std::sync::Arc;

use ferrymq_amqp::types::definitions::{AmqpError, Role, SenderSettleMode};
use ferrymq_amqp::types::messaging::{
    DistributionMode, Modified, Outcome, Source, TargetArchetype, TerminusDurability,
    TerminusExpiryPolicy,
};
use ferrymq_amqp::types::performatives::Attach;
use ferrymq_amqp::types::primitives::{Array, Symbol};
use ferrymq_amqp::types::transaction::TxnCapability;
use ferrymq_amqp::{LinkId, resumption};
use ferrymq_jms::link::{
    self, Consume, ConsumerLink, ProducerLink, Subscription, SubscriptionName, has_capability,
};
use ferrymq_selector::Selector;

use super::consumer::{Consumer, Terms};
use super::login::uuid_in;
use super::producer::Producer;
use super::temporary::Temporary;
use super::transaction::Coordinator;
use super::{Link, LinkRole, Peer};
use crate::registry::{Interest, Refusal, SubscriptionKey, refusal};

const REJECTED: &str = "amqp:rejected:list";

impl Peer {
    pub(super) fn handle_attach(&mut self, id: LinkId, mut attach: Attach) {
        let created = match attach.role {
            Role::Sender => self.attach_producer(id, &mut attach),
            Role::Receiver => self.attach_consumer(id, &mut attach),
        };
        let (role, temporary) = match created {
            Ok(created) => created,
            Err(refusal) => {
                tracing::debug!(link = ?attach.name, reason = ?refusal.description, "refused a link");
                return self.amqp.refuse(id, attach, *refusal);
            }
        };
        let offered: Vec<Symbol> = [link::DELAYED_DELIVERY, link::SHARED_SUBSCRIPTIONS]
            .into_iter()
            .filter(|name| has_capability(&attach.desired_capabilities, name))
            .map(Symbol::from)
            .collect();
        attach.offered_capabilities = (!offered.is_empty()).then_some(Array(offered));
        (attach.desired_capabilities, attach.properties) = (None, None);

        let is_durable = matches!(&role, LinkRole::Consumer(consumer) if consumer.is_durable());
        self.links.insert(id, Link { role, is_active: false, temporary });
        if is_durable {
            // The client may rely on the subscription as soon as it has the answer.
            self.work.attaches.push((id, attach));
            self.is_unsynced = true;
            self.finish_before_answering();
        } else {
            self.amqp.accept(id, attach);
            // At once, since a transfer may be right behind the attach.
            self.grant_first_credit(id);
        }
    }

    fn grant_first_credit(&mut self, id: LinkId) {
        match self.links.get(id).map(|link| &link.role) {
            Some(LinkRole::Producer(_)) => self.serve_producer(id),
            Some(LinkRole::Coordinator(_)) => self.serve_coordinator(id),
            _ => {}
        }
    }

    /// Turns the request into our reply.
    fn attach_producer(
        &mut self,
        id: LinkId,
        attach: &mut Attach,
    ) -> Result<(LinkRole, Option<Box<Temporary>>), Refusal> {
        let outcomes = attach.source.as_ref().map_or(&None, |source| &source.outcomes);
        let can_reject = outcomes.is_none() || has_capability(outcomes, REJECTED);
        let (destination, temporary) = match ProducerLink::from_attach(attach)? {
            ProducerLink::To(destination) => (Some(destination), None),
            ProducerLink::Anonymous => (None, None),
            ProducerLink::Temporary(kind) => {
                let temporary = self.provide_temporary(id, kind, attach)?;
                (Some(temporary.destination.clone()), Some(temporary))
            }
            ProducerLink::Coordinator => {
                if let Some(TargetArchetype::Coordinator(target)) = attach.target.as_deref_mut() {
                    use TxnCapability::{LocalTransactions, MultiSsnsPerTxn, MultiTxnsPerSsn};
                    target.capabilities =
                        Some(Array(vec![LocalTransactions, MultiTxnsPerSsn, MultiSsnsPerTxn]));
                }
                return Ok((LinkRole::Coordinator(Coordinator::new(can_reject)), None));
            }
        };
        if let Some(TargetArchetype::Target(target)) = attach.target.as_deref_mut() {
            // No unsettled state is kept from one attachment to the next.
            if target.durable == TerminusDurability::UnsettledState {
                target.durable = TerminusDurability::Configuration;
            }
            target.dynamic_node_properties.take_if(|_| !target.dynamic);
        }
        let producer_id = uuid_in(attach.properties.as_ref(), resumption::PRODUCER_ID);
        let producer = Producer::new(destination, producer_id, can_reject, &self.hub)?;
        Ok((LinkRole::Producer(producer), temporary))
    }

    /// Turns the request into our reply.
    fn attach_consumer(
        &mut self,
        id: LinkId,
        attach: &mut Attach,
    ) -> Result<(LinkRole, Option<Box<Temporary>>), Refusal> {
        let (consume, temporary) = match ConsumerLink::from_attach(attach)? {
            ConsumerLink::Consume(consume) => (consume, None),
            ConsumerLink::Temporary(kind) => {
                let temporary = self.provide_temporary(id, kind, attach)?;
                (Consume::new(temporary.destination.clone()), Some(temporary))
            }
            ConsumerLink::Unsubscribe(name) => {
                let key = self.subscription_key(&name, true);
                attach.source = Some(Box::new(self.stored_subscription(&key)?.source()));
                attach.snd_settle_mode = SenderSettleMode::Unsettled;
                return Ok((LinkRole::Lookup(key), None));
            }
        };
        let source = attach.source.get_or_insert_default();
        let terms = Terms {
            presettled: attach.snd_settle_mode == SenderSettleMode::Settled,
            default_outcome: source.default_outcome.get_or_insert_with(failed).clone(),
            max_message_size: attach.max_message_size.filter(|size| *size > 0),
        };
        describe(source, &consume);
        // A subscription's next consumer must not wait for what the last one had prefetched.
        let takes_from_queue = consume.destination.kind().is_queue() && !consume.browse;
        if takes_from_queue && source.expiry_policy != TerminusExpiryPolicy::LinkDetach {
            self.amqp.allow_suspension(id);
        }
        match self.add_consumer(id, &consume, terms) {
            Ok(consumer) => Ok((LinkRole::Consumer(consumer), temporary)),
            Err(refusal) => {
                if let Some(temporary) = temporary {
                    self.delete_temporary(&temporary.destination);
                }
                Err(refusal)
            }
        }
    }

    /// Makes a consumer of a link that found its subscription by name alone.
    pub(super) fn resume_subscription(
        &mut self,
        id: LinkId,
        key: &SubscriptionKey,
    ) -> Result<Consumer, Refusal> {
        let terms = Terms { presettled: false, default_outcome: failed(), max_message_size: None };
        self.add_consumer(id, &self.stored_subscription(key)?, terms)
    }

    fn add_consumer(
        &mut self,
        id: LinkId,
        consume: &Consume,
        terms: Terms,
    ) -> Result<Consumer, Refusal> {
        let selector = consume.selector.as_deref().map(Selector::parse).transpose();
        let selector = selector
            .map_err(|cause| {
                refusal(AmqpError::InvalidField, format!("invalid selector: {cause}"))
            })?
            .map(Arc::new);
        let signal = self.signal(id);
        let key = consume
            .subscription
            .as_ref()
            .map(|found| self.subscription_key(&found.name, found.durable));

        let mut registry = self.hub.registry.lock();
        registry.check_owner(&consume.destination, self.id)?;
        if consume.destination.kind().is_queue() {
            let queue = registry.queue(&consume.destination, &self.hub)?;
            return Ok(Consumer::on_queue(queue, signal, selector, consume.browse, terms));
        }
        let is_shared = consume.subscription.as_ref().is_some_and(|found| found.shared);
        if is_shared && consume.no_local {
            return Err(refusal(AmqpError::NotAllowed, "a shared subscription cannot be no-local"));
        }
        let ignored_publisher = self.client_id.clone().filter(|_| consume.no_local);
        let interest =
            Interest { topic: consume.destination.clone(), selector, ignored_publisher, is_shared };
        let subscriber =
            registry.subscribe(key.as_ref(), interest, &self.hub, self.now, &mut self.effects)?;
        Ok(Consumer::on_subscription(key, subscriber, signal, terms))
    }

    fn subscription_key(&self, name: &SubscriptionName, is_durable: bool) -> SubscriptionKey {
        let client_id = self.client_id.clone().filter(|_| !name.global);
        SubscriptionKey { name: name.name.clone(), client_id, is_durable }
    }

    fn stored_subscription(&self, key: &SubscriptionKey) -> Result<Consume, Refusal> {
        let interest = self.hub.registry.lock().interest_of(key)?;
        let name = SubscriptionName { name: key.name.clone(), global: key.client_id.is_none() };
        Ok(Consume {
            selector: interest.selector_text().map(str::to_owned),
            no_local: interest.ignored_publisher.is_some(),
            subscription: Some(Subscription { name, durable: true, shared: interest.is_shared }),
            ..Consume::new(interest.topic)
        })
    }
}

/// Makes a requested source say what is really in place (AMQP 1.0, 3.5.3).
fn describe(source: &mut Source, consume: &Consume) {
    source.dynamic_node_properties.take_if(|_| !source.dynamic);
    if consume.destination.kind().is_queue() && !consume.browse {
        source.distribution_mode = Some(DistributionMode::Move);
    }
}

/// The default outcome where the consumer names none: it neither loses a message nor loops.
fn failed() -> Outcome {
    Outcome::Modified(Modified {
        delivery_failed: Some(true),
        undeliverable_here: None,
        message_annotations: None,
    })
}

//! Topic subscriptions: plain, durable, shared, and with wildcards.

use std::collections::BTreeMap;
use std::sync::Arc;

use ferrymq_amqp::types::definitions::AmqpError;
use ferrymq_jms::Destination;
use ferrymq_selector::Selector;
use ferrymq_store::{Batch, QueueId};

use super::{Definition, Refusal, Registry, Route, check_name, note_changed_routes, refusal};
use crate::clock::Now;
use crate::hub::Hub;
use crate::pattern;
use crate::policy::Rules;
use crate::queue::{Effects, Queue};

/// The identity of a durable or shared subscription.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct SubscriptionKey {
    pub name: String,
    pub client_id: Option<Arc<str>>,
    pub is_durable: bool,
}

/// What a subscription collects.
#[derive(Debug, Clone)]
pub(crate) struct Interest {
    pub topic: Destination,
    pub selector: Option<Arc<Selector>>,
    /// The client id whose messages no-local leaves out.
    pub ignored_publisher: Option<Arc<str>>,
    pub is_shared: bool,
}

impl Interest {
    pub fn selector_text(&self) -> Option<&str> {
        self.selector.as_deref().map(Selector::as_str)
    }

    fn is_same(&self, other: &Self) -> bool {
        self.topic == other.topic
            && self.selector_text() == other.selector_text()
            && self.ignored_publisher == other.ignored_publisher
    }

    fn has_wildcard(&self) -> bool {
        pattern::has_wildcard(self.topic.name())
    }
}

#[derive(Debug)]
pub(crate) struct Subscriber {
    pub queue: Arc<Queue>,
    pub interest: Interest,
}

#[derive(Debug)]
pub(super) struct Named {
    subscriber: Arc<Subscriber>,
    consumers: usize,
}

#[derive(Debug, Default)]
pub(super) struct Topic {
    subscribers: BTreeMap<QueueId, Arc<Subscriber>>,
    /// Built when a producer asks.
    route: Option<Arc<Route>>,
}

impl Topic {
    pub fn subscribers(&self) -> impl Iterator<Item = &Arc<Subscriber>> {
        self.subscribers.values()
    }

    pub fn invalidate(&mut self) -> impl Iterator<Item = &Arc<Subscriber>> {
        self.route = None;
        self.subscribers()
    }
}

impl Registry {
    pub(super) fn topic_route(
        &mut self,
        destination: &Destination,
        hub: &Hub,
    ) -> Result<Arc<Route>, Refusal> {
        if let Some(route) = self.topics.get(destination).and_then(|topic| topic.route.clone()) {
            return Ok(route);
        }
        let rules = self.check_usable(destination, hub)?;
        let topic = self.topics.get_mut(destination);
        let exact = topic.iter().flat_map(|topic| topic.subscribers.values());
        // What is sent to a temporary topic is private to its owner.
        let wildcards = self.wildcards.iter().filter(|subscriber| {
            !destination.kind().is_temporary()
                && pattern::matches(subscriber.interest.topic.name(), destination.name())
        });
        let route = Arc::new(Route::to_topic(destination.clone(), rules, exact.chain(wildcards)));
        if let Some(topic) = topic {
            topic.route = Some(route.clone());
        }
        Ok(route)
    }

    /// Finds or creates the subscription for a new consumer, which must later [`leave`](Self::leave).
    pub fn subscribe(
        &mut self,
        key: Option<&SubscriptionKey>,
        interest: Interest,
        hub: &Hub,
        now: Now,
        effects: &mut Effects,
    ) -> Result<Arc<Subscriber>, Refusal> {
        if !interest.has_wildcard() {
            self.check_usable(&interest.topic, hub)?;
        }
        for name in key.map(|key| key.name.as_str()).into_iter().chain([interest.topic.name()]) {
            check_name(name).map_err(|problem| refusal(AmqpError::InvalidField, problem))?;
        }
        let Some(key) = key else {
            self.check_room(hub)?;
            let id = self.next_id();
            return Ok(self.add_subscriber(id, None, interest, hub));
        };
        if key.is_durable && interest.topic.kind().is_temporary() {
            return Err(refusal(
                AmqpError::NotAllowed,
                "a temporary topic has no durable subscriptions",
            ));
        }

        let mut batch = Batch::default();
        match self.named.get(key) {
            None => self.check_room(hub)?,
            Some(named) if named.serves(key, &interest)? => return self.join(key),
            Some(_) => self.delete_named(key, &mut batch, hub, now, effects),
        }
        if key.is_durable {
            self.define(Definition::Subscription(key.clone(), interest), batch, hub);
        } else {
            let id = self.next_id();
            self.add_subscriber(id, Some(key.clone()), interest, hub);
        }
        self.join(key)
    }

    /// Notes that a consumer has gone. A subscription that is not durable ends with its last one.
    pub fn leave(
        &mut self,
        key: Option<&SubscriptionKey>,
        subscriber: &Subscriber,
        hub: &Hub,
        now: Now,
        effects: &mut Effects,
    ) {
        let Some(key) = key else { return self.remove_subscriber(subscriber, hub, now, effects) };
        let Some(named) = self.named.get_mut(key) else { return };
        named.consumers -= 1;
        if named.consumers == 0 && !key.is_durable {
            self.delete_named(key, &mut Batch::default(), hub, now, effects);
        }
    }

    /// What a durable subscription collects.
    pub fn interest_of(&self, key: &SubscriptionKey) -> Result<Interest, Refusal> {
        let named = self.named.get(key).ok_or_else(|| unknown(key))?;
        Ok(named.subscriber.interest.clone())
    }

    /// Deletes a durable subscription that has no consumer.
    pub fn unsubscribe(
        &mut self,
        key: &SubscriptionKey,
        hub: &Hub,
        now: Now,
        effects: &mut Effects,
    ) -> Result<(), Refusal> {
        if self.named.get(key).ok_or_else(|| unknown(key))?.consumers > 0 {
            return Err(locked(key, "cannot be deleted while it has a consumer"));
        }
        // At once, so that it cannot reach the store after a new subscription of the same name.
        let mut batch = Batch::default();
        self.delete_named(key, &mut batch, hub, now, effects);
        hub.store.submit(batch);
        Ok(())
    }

    pub(super) fn add_subscriber(
        &mut self,
        id: QueueId,
        key: Option<SubscriptionKey>,
        interest: Interest,
        hub: &Hub,
    ) -> Arc<Subscriber> {
        let is_durable = hub.spill.is_some() && key.as_ref().is_some_and(|key| key.is_durable);
        let name = key.as_ref().map(|key| key.name.clone());
        let rules = Rules::of(&interest.topic, &hub.settings.policy);
        let queue = Queue::new(id, is_durable, interest.topic.clone(), name, rules, &hub.memory);
        let subscriber = Arc::new(Subscriber { queue, interest });
        if subscriber.interest.has_wildcard() {
            self.wildcards.push(subscriber.clone());
        } else {
            let topic = self.topics.entry(subscriber.interest.topic.clone()).or_default();
            topic.subscribers.insert(id, subscriber.clone());
        }
        if let Some(key) = key {
            self.named.insert(key, Named { subscriber: subscriber.clone(), consumers: 0 });
        }
        self.count += 1;
        self.invalidate_routes(&subscriber.interest, hub);
        subscriber
    }

    fn join(&mut self, key: &SubscriptionKey) -> Result<Arc<Subscriber>, Refusal> {
        let named = self.named.get_mut(key).ok_or_else(|| unknown(key))?;
        named.consumers += 1;
        Ok(named.subscriber.clone())
    }

    fn delete_named(
        &mut self,
        key: &SubscriptionKey,
        batch: &mut Batch,
        hub: &Hub,
        now: Now,
        effects: &mut Effects,
    ) {
        if let Some(Named { subscriber, .. }) = self.named.remove(key) {
            batch.delete_queue(subscriber.queue.id);
            self.remove_subscriber(&subscriber, hub, now, effects);
        }
    }

    fn remove_subscriber(
        &mut self,
        subscriber: &Subscriber,
        hub: &Hub,
        now: Now,
        effects: &mut Effects,
    ) {
        let Subscriber { queue, interest } = subscriber;
        if interest.has_wildcard() {
            self.wildcards.retain(|other| other.queue.id != queue.id);
        } else if let Some(topic) = self.topics.get_mut(&interest.topic) {
            topic.subscribers.remove(&queue.id);
            if topic.subscribers.is_empty() {
                self.topics.remove(&interest.topic);
            }
        }
        self.count -= 1;
        self.invalidate_routes(interest, hub);
        queue.delete(now, effects);
    }

    fn invalidate_routes(&mut self, changed: &Interest, hub: &Hub) {
        if changed.has_wildcard() {
            self.topics.values_mut().for_each(|topic| topic.route = None);
        } else if let Some(topic) = self.topics.get_mut(&changed.topic) {
            topic.route = None;
        }
        note_changed_routes(hub);
    }
}

impl Named {
    /// Whether a consumer that wants `interest` can use this subscription, rather than replace it.
    fn serves(&self, key: &SubscriptionKey, interest: &Interest) -> Result<bool, Refusal> {
        let existing = &self.subscriber.interest;
        let is_same = existing.is_same(interest);
        match (existing.is_shared, interest.is_shared, self.consumers) {
            (true, false, _) => Err(locked(key, "exists, and is shared")),
            (false, true, _) => Err(locked(key, "exists, and is not shared")),
            (false, false, 1..) => Err(locked(key, "already has a consumer")),
            (true, true, 1..) if !is_same => {
                Err(locked(key, "is in use with another topic or selector"))
            }
            _ => Ok(is_same),
        }
    }
}

fn unknown(key: &SubscriptionKey) -> Refusal {
    refusal(AmqpError::NotFound, format!("there is no durable subscription {:?}", key.name))
}

fn locked(key: &SubscriptionKey, problem: &str) -> Refusal {
    refusal(AmqpError::ResourceLocked, format!("the subscription {:?} {problem}", key.name))
}

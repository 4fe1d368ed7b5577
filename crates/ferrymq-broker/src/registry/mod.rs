//! The destinations and subscriptions that exist.

mod client_ids;
mod definition;
mod route;
mod subscriptions;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use ferrymq_amqp::error;
use ferrymq_amqp::types::definitions::{AmqpError, Error};
use ferrymq_jms::{Destination, DestinationKind};
use ferrymq_store::{Batch, QueueId};

pub(crate) use self::client_ids::{Claim, ClientIds, Eviction, OnClash};
pub(crate) use self::definition::Definition;
pub(crate) use self::route::{Route, Targets};
pub(crate) use self::subscriptions::{Interest, Subscriber, SubscriptionKey};
use self::subscriptions::{Named, Topic};
use crate::clock::Now;
use crate::hub::Hub;
use crate::policy::Rules;
use crate::queue::{Effects, Queue};

/// The longest name of a destination or subscription, in bytes.
const MAX_NAME_SIZE: usize = 1024;

/// A reason to refuse a link or message.
pub(crate) type Refusal = Box<Error>;

#[derive(Debug, Default)]
pub(crate) struct Registry {
    /// Temporary ones too.
    queues: HashMap<Destination, (Arc<Queue>, Arc<Route>)>,
    /// Only topics with subscribers have any state.
    topics: HashMap<Destination, Topic>,
    wildcards: Vec<Arc<Subscriber>>,
    named: HashMap<SubscriptionKey, Named>,
    /// With the connection that alone may consume from it, if there is one.
    temporaries: HashMap<Destination, Option<u64>>,
    /// Queues, subscriptions and temporary topics.
    count: usize,
    last_id: u64,
}

pub(crate) fn check_name(name: &str) -> Result<(), String> {
    match name.len() {
        0 => Err("a name is empty".to_owned()),
        1..=MAX_NAME_SIZE => Ok(()),
        size => Err(format!("a name of {size} bytes is over the limit of {MAX_NAME_SIZE}")),
    }
}

/// Checks a name in the settings, where a prefix would become part of it unnoticed.
pub(crate) fn check_plain_name(name: &str) -> Result<(), String> {
    if name.contains("://") {
        return Err(format!("{name:?} must be a plain name, with no `://`"));
    }
    check_name(name)
}

pub(crate) fn refusal(condition: AmqpError, description: impl Into<String>) -> Refusal {
    error(condition, description).into()
}

impl Registry {
    /// The route to a destination, which is created if its policy allows that.
    pub fn route(&mut self, destination: &Destination, hub: &Hub) -> Result<Arc<Route>, Refusal> {
        if destination.kind().is_topic() {
            return self.topic_route(destination, hub);
        }
        self.queue(destination, hub)?;
        Ok(self.queues[destination].1.clone())
    }

    /// A queue, which is created if its policy allows that.
    pub fn queue(&mut self, destination: &Destination, hub: &Hub) -> Result<Arc<Queue>, Refusal> {
        if !self.queues.contains_key(destination) {
            self.check_usable(destination, hub)?;
            self.check_room(hub)?;
        }
        Ok(self.ensure_queue(destination, hub))
    }

    /// A queue that the broker itself needs, whatever the policies and limits say.
    pub fn ensure_queue(&mut self, destination: &Destination, hub: &Hub) -> Arc<Queue> {
        if let Some((queue, _)) = self.queues.get(destination) {
            return queue.clone();
        }
        self.define(Definition::Queue(destination.clone()), Batch::default(), hub)
    }

    /// Adds a durable queue or subscription that the store has.
    pub fn restore(&mut self, id: QueueId, definition: Definition, hub: &Hub) -> Arc<Queue> {
        self.last_id = self.last_id.max(id.0);
        match definition {
            Definition::Queue(destination) => self.add_queue(id, destination, hub),
            Definition::Subscription(key, interest) => {
                self.add_subscriber(id, Some(key), interest, hub).queue.clone()
            }
        }
    }

    pub fn create_temporary(
        &mut self,
        kind: DestinationKind,
        owner: Option<u64>,
        hub: &Hub,
    ) -> Result<Destination, Refusal> {
        self.check_room(hub)?;
        let destination =
            Destination::new(kind, format!("{}{}", kind.prefix(), uuid::Uuid::new_v4()));
        self.temporaries.insert(destination.clone(), owner);
        if kind.is_queue() {
            let id = self.next_id();
            self.add_queue(id, destination.clone(), hub);
        } else {
            self.count += 1;
        }
        Ok(destination)
    }

    pub fn delete_temporary(
        &mut self,
        destination: &Destination,
        hub: &Hub,
        now: Now,
        effects: &mut Effects,
    ) {
        self.temporaries.remove(destination);
        self.count -= 1;
        if let Some((queue, _)) = self.queues.remove(destination) {
            queue.delete(now, effects);
        }
        // The subscribers' connections hear of this, and then remove them.
        for subscriber in self.topics.get_mut(destination).into_iter().flat_map(Topic::invalidate) {
            subscriber.queue.delete(now, effects);
        }
        note_changed_routes(hub);
    }

    /// Every queue and subscription.
    pub fn all_queues(&self) -> Vec<Arc<Queue>> {
        let subscribers = self.topics.values().flat_map(Topic::subscribers).chain(&self.wildcards);
        let queues = self.queues.values().map(|(queue, _)| queue);
        queues.chain(subscribers.map(|subscriber| &subscriber.queue)).cloned().collect()
    }

    /// Refuses a consumer on a temporary destination of another connection.
    pub fn check_owner(&self, destination: &Destination, connection: u64) -> Result<(), Refusal> {
        match self.temporaries.get(destination) {
            Some(Some(owner)) if *owner != connection => {
                let problem =
                    format!("only the connection that created {destination} may consume from it");
                Err(refusal(AmqpError::ResourceLocked, problem))
            }
            _ => Ok(()),
        }
    }

    /// Adds a durable queue or subscription, here and, after `batch`, in the store. Any message
    /// for it is committed later, so its definition is synced first.
    fn define(&mut self, definition: Definition, mut batch: Batch, hub: &Hub) -> Arc<Queue> {
        let id = self.next_id();
        batch.define_queue(id, definition.encode());
        hub.store.submit(batch);
        self.restore(id, definition, hub)
    }

    fn add_queue(&mut self, id: QueueId, destination: Destination, hub: &Hub) -> Arc<Queue> {
        let rules = Rules::of(&destination, &hub.settings.policy);
        let is_durable = hub.spill.is_some() && !destination.kind().is_temporary();
        let queue = Queue::new(id, is_durable, destination.clone(), None, rules, &hub.memory);
        self.queues.insert(destination, (queue.clone(), Arc::new(Route::to_queue(&queue))));
        self.count += 1;
        queue
    }

    /// Checks a topic, or a queue that does not exist yet, and returns its rules.
    fn check_usable(&self, destination: &Destination, hub: &Hub) -> Result<Rules, Refusal> {
        check_name(destination.name())
            .map_err(|problem| refusal(AmqpError::InvalidField, problem))?;
        let rules = Rules::of(destination, &hub.settings.policy);
        let is_declared = || hub.settings.topics.iter().any(|name| name == destination.name());
        let problem = match destination.kind() {
            kind if kind.is_temporary() && self.temporaries.contains_key(destination) => {
                return Ok(rules);
            }
            kind if kind.is_temporary() => "has been deleted, or never existed",
            kind if rules.auto_create || kind.is_topic() && is_declared() => return Ok(rules),
            _ => "does not exist, and its policy does not let it be created",
        };
        Err(refusal(AmqpError::NotFound, format!("{destination} {problem}")))
    }

    fn check_room(&self, hub: &Hub) -> Result<(), Refusal> {
        let limit = hub.settings.max_destinations;
        if self.count >= limit {
            let problem =
                format!("the broker has its limit of {limit} destinations (max_destinations)");
            return Err(refusal(AmqpError::ResourceLimitExceeded, problem));
        }
        Ok(())
    }

    fn next_id(&mut self) -> QueueId {
        self.last_id += 1;
        QueueId(self.last_id)
    }
}

fn note_changed_routes(hub: &Hub) {
    hub.routes_version.fetch_add(1, Ordering::Release);
}

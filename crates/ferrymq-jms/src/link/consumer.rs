//! Links on which the client receives.

use fe2o3_amqp::types::definitions::{self, AmqpError, Role, SenderSettleMode};
use fe2o3_amqp::types::messaging::{
    DistributionMode, Modified, Outcome, Source, Target, TerminusDurability, TerminusExpiryPolicy,
};
use fe2o3_amqp::types::performatives::Attach;

use super::names::{GLOBAL, SEPARATOR};
use super::terminus::{self, has_capability, refusal, symbols};
use super::{LinkNames, SHARED_SUBSCRIPTIONS, filter};
use crate::{Destination, DestinationKind, Error};

const SHARED: &str = "shared";

/// What a client's receiving link is for.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum ConsumerLink {
    /// Consumes or browses a destination.
    Consume(Consume),
    /// Creates a temporary destination and consumes from it, as non-JMS clients do for replies.
    Temporary(DestinationKind),
    /// Finds a durable subscription, in order to delete it with a closing detach.
    Unsubscribe(SubscriptionName),
}

/// A consumer, subscriber or browser.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Consume {
    /// Where the messages come from.
    pub destination: Destination,
    /// Which messages are wanted. A blank selector is the same as none.
    pub selector: Option<String>,
    /// Whether messages that the same connection published are left out.
    pub no_local: bool,
    /// Whether the messages stay on the queue.
    pub browse: bool,
    /// The durable or shared subscription, on a topic.
    pub subscription: Option<Subscription>,
}

/// A topic subscription that is durable, shared or both.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Subscription {
    /// Its identity, among those of equal durability.
    pub name: SubscriptionName,
    /// Whether it collects messages while it has no consumer.
    pub durable: bool,
    /// Whether several consumers may compete for its messages.
    pub shared: bool,
}

/// The name of a subscription, and its scope.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SubscriptionName {
    /// Not empty, and without `|`.
    pub name: String,
    /// Whether the name belongs to the whole broker rather than to the connection's client id.
    pub global: bool,
}

impl ConsumerLink {
    /// The source; there is none when unsubscribing.
    pub fn source(&self) -> Option<Source> {
        match self {
            Self::Consume(consume) => Some(consume.source()),
            Self::Temporary(kind) => Some(Source {
                dynamic: true,
                dynamic_node_properties: terminus::delete_on_close(),
                capabilities: symbols([kind.temporary().capability()]),
                ..volatile_source()
            }),
            Self::Unsubscribe(_) => None,
        }
    }

    /// The target, which is empty.
    pub fn target(&self) -> Target {
        Target::default()
    }

    /// The client's attach, with handle 0. Fails if JMS does not allow such a consumer.
    pub fn attach(&self, names: &mut LinkNames) -> Result<Attach, Error> {
        let (name, desired) = match self {
            Self::Consume(consume) => {
                consume.validate()?;
                match &consume.subscription {
                    Some(subscription) => (
                        names.subscriber(subscription),
                        symbols([SHARED_SUBSCRIPTIONS]).filter(|_| subscription.shared),
                    ),
                    None => (names.unique("receiver", Some(consume.destination.name())), None),
                }
            }
            Self::Temporary(kind) => (names.unique(kind.temporary().capability(), None), None),
            Self::Unsubscribe(subscription) => {
                subscription.validate()?;
                let name = &subscription.name;
                if subscription.global {
                    (format!("{name}{SEPARATOR}{GLOBAL}"), symbols([SHARED, GLOBAL]))
                } else {
                    (name.clone(), None)
                }
            }
        };
        let mut attach =
            terminus::attach(name, Role::Receiver, self.source(), self.target().into());
        attach.desired_capabilities = desired;
        if matches!(self, Self::Consume(Consume { browse: true, .. })) {
            attach.snd_settle_mode = SenderSettleMode::Settled;
        }
        Ok(attach)
    }

    /// Whether closing sends a closing detach. That would delete a durable subscription.
    pub fn closes_on_detach(&self) -> bool {
        !matches!(self, Self::Consume(consume) if consume.is_durable())
    }

    /// Reads the attach of a peer that receives. The error is the one to refuse the link with.
    pub fn from_attach(attach: &Attach) -> Result<Self, definitions::Error> {
        let Some(source) = attach.source.as_deref() else {
            let global = has_capability(&attach.desired_capabilities, GLOBAL)
                || attach.name.split_once(SEPARATOR).is_some_and(|(_, rest)| rest == GLOBAL);
            return SubscriptionName::of_link(attach, global).map(Self::Unsubscribe);
        };
        let (selector, no_local) = filter::read(&source.filter)?;
        if source.dynamic {
            if selector.is_some() || no_local {
                let description = "a dynamic source cannot have a filter";
                return Err(refusal(AmqpError::NotImplemented, description));
            }
            return terminus::dynamic_kind(&source.capabilities, &source.dynamic_node_properties)
                .map(Self::Temporary);
        }

        let address = source.address.as_deref().unwrap_or_default();
        let destination = terminus::destination(address, &source.capabilities)?;
        let is_topic = destination.kind().is_topic();
        let shared = has_capability(&source.capabilities, SHARED);
        let durable = source.durable != TerminusDurability::None
            || source.expiry_policy == TerminusExpiryPolicy::Never;
        let subscription = if is_topic && (durable || shared) {
            let global = shared && has_capability(&source.capabilities, GLOBAL);
            Some(Subscription { name: SubscriptionName::of_link(attach, global)?, durable, shared })
        } else {
            None
        };
        let browse = !is_topic && is_copying(source);
        Ok(Self::Consume(Consume { destination, selector, no_local, browse, subscription }))
    }
}

impl From<Consume> for ConsumerLink {
    fn from(consume: Consume) -> Self {
        Self::Consume(consume)
    }
}

impl Consume {
    /// A plain consumer of every message.
    pub fn new(destination: Destination) -> Self {
        Self { destination, selector: None, no_local: false, browse: false, subscription: None }
    }

    /// The source, with its filters.
    pub fn source(&self) -> Source {
        let mut capabilities = vec![self.destination.kind().capability()];
        if let Some(subscription) = self.subscription.as_ref().filter(|found| found.shared) {
            capabilities.push(SHARED);
            capabilities.extend(subscription.name.global.then_some(GLOBAL));
        }
        let mut source = Source {
            address: Some(self.destination.name().to_owned()),
            distribution_mode: (self.browse || self.is_durable()).then_some(DistributionMode::Copy),
            filter: filter::write(self.effective_selector(), self.no_local),
            capabilities: symbols(capabilities),
            ..volatile_source()
        };
        if self.is_durable() {
            source.durable = TerminusDurability::UnsettledState;
            source.expiry_policy = TerminusExpiryPolicy::Never;
        }
        source
    }

    /// Checks that the broker's `reply` grants what was asked, and names what it left out.
    ///
    /// Call it before granting credit: a broker that ignores browsing destroys what it sends.
    /// A reply without a source passes, because the detach that follows has the reason.
    pub fn check_reply(&self, reply: &Attach) -> Result<(), Error> {
        reply.source.as_deref().map_or(Ok(()), |source| self.check_source(source))
    }

    /// [`check_reply`](Self::check_reply) for a caller that has only the broker's source.
    pub fn check_source(&self, source: &Source) -> Result<(), Error> {
        // JMS defines no-local for topics only.
        let no_local = self.no_local && self.destination.kind().is_topic();
        if self.browse && !is_copying(source) {
            Err(Error::Unsupported("queue browsers"))
        } else if self.effective_selector().is_some() && !filter::SELECTOR.is_in(&source.filter) {
            Err(Error::Unsupported("message selectors"))
        } else if no_local && !filter::NO_LOCAL.is_in(&source.filter) {
            Err(Error::Unsupported("no-local subscribers"))
        } else {
            Ok(())
        }
    }

    fn is_durable(&self) -> bool {
        self.subscription.as_ref().is_some_and(|subscription| subscription.durable)
    }

    fn effective_selector(&self) -> Option<&str> {
        self.selector.as_deref().filter(|text| !text.trim().is_empty())
    }

    fn validate(&self) -> Result<(), Error> {
        let invalid =
            |reason| Err(Error::InvalidDestination { name: self.destination.to_string(), reason });
        let is_topic = self.destination.kind().is_topic();
        match &self.subscription {
            _ if self.browse && is_topic => invalid("only a queue can be browsed"),
            None => Ok(()),
            Some(_) if !is_topic => invalid("only a topic has subscriptions"),
            Some(Subscription { name, shared: false, durable: false }) => {
                Err(name.invalid("a named subscription is durable, shared or both"))
            }
            Some(Subscription { name, shared: false, .. }) if name.global => {
                Err(name.invalid("an unshared durable subscription needs a client id"))
            }
            Some(subscription) => subscription.name.validate(),
        }
    }
}

impl SubscriptionName {
    fn of_link(attach: &Attach, global: bool) -> Result<Self, definitions::Error> {
        let name = attach.name.split(SEPARATOR).next().unwrap_or_default().to_owned();
        let subscription = Self { name, global };
        match subscription.validate() {
            Ok(()) => Ok(subscription),
            Err(error) => Err(refusal(AmqpError::InvalidField, error.to_string())),
        }
    }

    fn validate(&self) -> Result<(), Error> {
        if self.name.is_empty() {
            Err(self.invalid("it is empty"))
        } else if self.name.contains(SEPARATOR) {
            Err(self.invalid("it contains '|'"))
        } else {
            Ok(())
        }
    }

    fn invalid(&self, reason: &'static str) -> Error {
        Error::InvalidName { what: "subscription name", name: self.name.clone(), reason }
    }
}

fn is_copying(source: &Source) -> bool {
    matches!(source.distribution_mode, Some(DistributionMode::Copy))
}

fn volatile_source() -> Source {
    let failed = Modified {
        delivery_failed: Some(true),
        undeliverable_here: None,
        message_annotations: None,
    };
    Source {
        expiry_policy: TerminusExpiryPolicy::LinkDetach,
        default_outcome: Some(Outcome::Modified(failed)),
        outcomes: terminus::all_outcomes(),
        ..Source::default()
    }
}

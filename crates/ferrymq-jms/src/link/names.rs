//! Link names, which also carry the identity of a subscription.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::Subscription;

/// Ends the subscription name within a link name.
pub const SEPARATOR: char = '|';
/// Follows the separator where a subscription belongs to no client id.
pub const GLOBAL: &str = "global";

/// Gives each link of one connection a name of its own.
#[derive(Debug, Default)]
pub struct LinkNames {
    issued: u64,
    shared: HashMap<Subscription, Consumers>,
}

#[derive(Debug, Default)]
struct Consumers {
    issued: u64,
    attached: u64,
}

impl LinkNames {
    /// Notes that a consumer of `subscription` has detached, or was refused. After the last one
    /// the numbering starts again, so that a broker which keeps durable links sees the same names.
    pub fn release(&mut self, subscription: &Subscription) {
        if let Entry::Occupied(mut consumers) = self.shared.entry(subscription.clone()) {
            consumers.get_mut().attached -= 1;
            if consumers.get().attached == 0 {
                consumers.remove();
            }
        }
    }

    pub(super) fn unique(&mut self, purpose: &str, address: Option<&str>) -> String {
        self.issued += 1;
        match address {
            Some(address) => format!("ferrymq:{purpose}:{}:{address}", self.issued),
            None => format!("ferrymq:{purpose}:{}", self.issued),
        }
    }

    pub(super) fn subscriber(&mut self, subscription: &Subscription) -> String {
        let name = &subscription.name.name;
        if !subscription.shared {
            return name.clone();
        }
        let consumers = self.shared.entry(subscription.clone()).or_default();
        consumers.issued += 1;
        consumers.attached += 1;
        // The first durable link has the name that unsubscribing looks for.
        match (subscription.durable, subscription.name.global, consumers.issued) {
            (true, false, 1) => name.clone(),
            (true, false, number) => format!("{name}{SEPARATOR}{number}"),
            (true, true, 1) => format!("{name}{SEPARATOR}{GLOBAL}"),
            (true, true, number) => format!("{name}{SEPARATOR}{GLOBAL}{number}"),
            (false, false, number) => format!("{name}{SEPARATOR}volatile{number}"),
            (false, true, number) => format!("{name}{SEPARATOR}{GLOBAL}-volatile{number}"),
        }
    }
}

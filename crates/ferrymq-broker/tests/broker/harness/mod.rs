//! A broker on a virtual clock, and a small client that works at the level of frames.
//!
//! Time passes only in [`TestBroker::pass`]. Any other wait that would need the clock to move
//! fails the test, so every test also shows that its answers come promptly.

mod broker;
mod client;
mod letter;
mod links;
mod wire;

use std::time::Duration;

use ferrymq_amqp::types::definitions::ErrorCondition;
pub use ferrymq_amqp::types::definitions::{AmqpError, ConnectionError, Error, LinkError};
pub use ferrymq_broker::{ByteSize, DiskGauge, Policy, Settings, WhenFull};
use ferrymq_jms::Destination;
pub use ferrymq_jms::link::Consume;
use ferrymq_jms::link::{Subscription, SubscriptionName};

pub use self::broker::{TestBroker, settings, with_policy};
pub use self::client::{Client, Login, Transaction};
pub use self::letter::{Letter, Received, counts, ids, letter};
pub use self::links::{Consumer, Outcome, Producer};

pub const NOTHING: [u32; 0] = [];

pub fn queue(name: &str) -> Destination {
    Destination::queue(name)
}

pub fn topic(name: &str) -> Destination {
    Destination::topic(name)
}

pub const fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub const fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub fn all(range: impl IntoIterator<Item = u32>) -> Vec<u32> {
    range.into_iter().collect()
}

pub fn selecting(destination: &Destination, selector: &str) -> Consume {
    Consume { selector: Some(selector.to_owned()), ..Consume::new(destination.clone()) }
}

/// An unshared durable subscription of the connection's client id.
pub fn durable(topic: &Destination, name: &str) -> Consume {
    let name = SubscriptionName { name: name.to_owned(), global: false };
    let subscription = Some(Subscription { name, durable: true, shared: false });
    Consume { subscription, ..Consume::new(topic.clone()) }
}

/// A shared subscription that belongs to no client id.
pub fn shared(topic: &Destination, name: &str, durable: bool) -> Consume {
    let name = SubscriptionName { name: name.to_owned(), global: true };
    let subscription = Some(Subscription { name, durable, shared: true });
    Consume { subscription, ..Consume::new(topic.clone()) }
}

/// Checks that `result` failed with `condition`, and with a description that has `words` in it.
#[track_caller]
pub fn assert_refused<T>(
    result: Result<T, Error>,
    condition: impl Into<ErrorCondition>,
    words: &str,
) {
    let Err(error) = result else { panic!("it was not refused") };
    assert_eq!(error.condition, condition.into(), "{error:?}");
    assert!(error.description.as_ref().is_some_and(|text| text.contains(words)), "{error:?}");
}

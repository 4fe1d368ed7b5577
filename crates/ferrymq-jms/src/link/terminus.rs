//! The parts of an attach that producers and consumers share.

use fe2o3_amqp::types::definitions::{
    self, AmqpError, Fields, ReceiverSettleMode, Role, SenderSettleMode,
};
use fe2o3_amqp::types::messaging::{DeleteOnClose, LifetimePolicy, Source, TargetArchetype};
use fe2o3_amqp::types::performatives::Attach;
use fe2o3_amqp::types::primitives::{Array, Symbol, Value};
use serde_amqp::descriptor::Descriptor;

use crate::{Destination, DestinationKind};

const LIFETIME_POLICIES: [(u64, &str); 4] = [
    (0x2b, "amqp:delete-on-close:list"),
    (0x2c, "amqp:delete-on-no-links:list"),
    (0x2d, "amqp:delete-on-no-messages:list"),
    (0x2e, "amqp:delete-on-no-links-or-messages:list"),
];

/// Whether `capabilities`, from an open, attach, source or target, include `name`.
pub fn has_capability(capabilities: &Option<Array<Symbol>>, name: &str) -> bool {
    capabilities.iter().flat_map(|list| list.iter()).any(|symbol| symbol.as_str() == name)
}

pub fn symbols<'a>(names: impl IntoIterator<Item = &'a str>) -> Option<Array<Symbol>> {
    Some(Array(names.into_iter().map(Symbol::from).collect()))
}

pub fn all_outcomes() -> Option<Array<Symbol>> {
    symbols([
        "amqp:accepted:list",
        "amqp:rejected:list",
        "amqp:released:list",
        "amqp:modified:list",
    ])
}

/// The dynamic-node-properties of a temporary destination.
pub fn delete_on_close() -> Option<Fields> {
    Some(LifetimePolicy::from(DeleteOnClose::new()).into())
}

/// The kind that `capabilities` state. A temporary kind wins, being the more exact.
pub fn stated_kind(capabilities: &Option<Array<Symbol>>) -> Option<DestinationKind> {
    DestinationKind::ALL
        .into_iter()
        .filter(|kind| has_capability(capabilities, kind.capability()))
        .min_by_key(|kind| !kind.is_temporary())
}

/// The kind of node that a dynamic source or target asks for.
pub fn dynamic_kind(
    capabilities: &Option<Array<Symbol>>,
    node_properties: &Option<Fields>,
) -> Result<DestinationKind, definitions::Error> {
    for (key, value) in node_properties.iter().flatten() {
        let expected = match key.as_str() {
            _ if *value == Value::Null => continue,
            "lifetime-policy" if !is_lifetime_policy(value) => "a lifetime policy",
            "supported-dist-modes" if !is_symbols(value) => "one or more symbols",
            _ => continue,
        };
        let description = format!("the node property {} must be {expected}", key.as_str());
        return Err(refusal(AmqpError::InvalidField, description));
    }
    Ok(stated_kind(capabilities).unwrap_or(DestinationKind::Queue).temporary())
}

fn is_lifetime_policy(value: &Value) -> bool {
    let Value::Described(described) = value else { return false };
    LIFETIME_POLICIES.iter().any(|(code, name)| match &described.descriptor {
        Descriptor::Code(found) => found == code,
        Descriptor::Name(found) => found.as_str() == *name,
    })
}

fn is_symbols(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().all(|item| matches!(item, Value::Symbol(_))),
        single => matches!(single, Value::Symbol(_)),
    }
}

/// An unsettled link on handle 0.
pub fn attach(name: String, role: Role, source: Option<Source>, target: TargetArchetype) -> Attach {
    Attach {
        name,
        handle: 0.into(),
        initial_delivery_count: (role == Role::Sender).then_some(0),
        role,
        snd_settle_mode: SenderSettleMode::Unsettled,
        rcv_settle_mode: ReceiverSettleMode::First,
        source: source.map(Box::new),
        target: Some(Box::new(target)),
        unsettled: None,
        incomplete_unsettled: false,
        max_message_size: None,
        offered_capabilities: None,
        desired_capabilities: None,
        properties: None,
    }
}

pub fn refusal(condition: AmqpError, description: impl Into<String>) -> definitions::Error {
    definitions::Error::new(condition, description.into(), None)
}

/// The destination that a source or target names.
pub fn destination(
    address: &str,
    capabilities: &Option<Array<Symbol>>,
) -> Result<Destination, definitions::Error> {
    Some(Destination::from_address(address, stated_kind(capabilities)))
        .filter(|destination| !destination.name().is_empty())
        .ok_or_else(|| refusal(AmqpError::InvalidField, "the address names no queue or topic"))
}

//! What the two ends tell each other in their open frames.

use ferrymq_amqp::types::definitions::Fields;
use ferrymq_amqp::types::performatives::Open;
use ferrymq_amqp::types::primitives::{Array, Symbol, Value};
use ferrymq_jms::Dialect;
use ferrymq_jms::link::{self, has_capability};

use crate::{BrokerInfo, ConnectionFactory};

/// The broker's abilities and peculiarities.
#[derive(Debug, Default)]
pub(crate) struct Broker {
    pub info: BrokerInfo,
    pub(super) dialect: Dialect,
    capabilities: Option<Array<Symbol>>,
}

impl Broker {
    /// Reads the broker's open. `None` if it only precedes a refusal.
    pub(super) fn from_open(open: Open) -> Option<Self> {
        let properties = open.properties.unwrap_or_default();
        if properties.contains_key(link::CONNECTION_ESTABLISHMENT_FAILED) {
            return None;
        }
        let text = |key: &str| match properties.get(key)? {
            Value::String(text) => Some(text.clone()),
            _ => None,
        };
        Some(Self {
            info: BrokerInfo {
                container_id: open.container_id,
                product: text(link::PRODUCT),
                version: text(link::VERSION),
            },
            dialect: Dialect {
                queue_prefix: text(link::QUEUE_PREFIX).unwrap_or_default(),
                topic_prefix: text(link::TOPIC_PREFIX).unwrap_or_default(),
                ..Dialect::default()
            },
            capabilities: open.offered_capabilities,
        })
    }

    pub(super) fn offers(&self, capability: &str) -> bool {
        has_capability(&self.capabilities, capability)
    }
}

pub(super) fn introduce(settings: &ConnectionFactory, open: &mut Open) {
    open.hostname = Some(settings.virtual_host.as_ref().unwrap_or(&settings.host).clone());
    open.desired_capabilities = Some(Array(link::CONNECTION_CAPABILITIES.map(Symbol::from).into()));
    let properties = [
        (link::PRODUCT, env!("CARGO_PKG_NAME")),
        (link::VERSION, env!("CARGO_PKG_VERSION")),
        (link::PLATFORM, std::env::consts::OS),
    ];
    let properties = properties.map(|(key, text)| (Symbol::from(key), Value::String(text.into())));
    open.properties = Some(Fields::from_iter(properties));
}

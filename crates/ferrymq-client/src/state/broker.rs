//! What the two ends tell each other in their open frames.

use ferrymq_amqp::resumption::CONNECTION_ID;
use ferrymq_amqp::types::definitions::Fields;
use ferrymq_amqp::types::performatives::{Attach, Open};
use ferrymq_amqp::types::primitives::{Array, Symbol, Value};
use ferrymq_codec::Encode;
use ferrymq_codec::frame::Control;
use ferrymq_jms::Dialect;
use ferrymq_jms::link::{self, Consume, has_capability};
use uuid::Uuid;

use crate::hosts::Host;
use crate::{BrokerInfo, Error, ErrorKind, Result};

/// The frame header, and the fields that the engine fills in.
const ATTACH_OVERHEAD: usize = 32;

/// The broker's abilities and peculiarities.
#[derive(Debug, Default)]
pub(crate) struct Broker {
    pub info: BrokerInfo,
    pub(super) dialect: Dialect,
    /// It knows a resend by its producer and number, and a connection by its lineage.
    pub(super) is_ferrymq: bool,
    /// It knows a resend by its duplicate id.
    pub(super) is_artemis: bool,
    /// The brokers that it names to fail over to.
    pub(super) alternatives: Vec<Host>,
    capabilities: Option<Array<Symbol>>,
    max_frame_size: usize,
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
        let product = text(link::PRODUCT).unwrap_or_default();
        Some(Self {
            is_ferrymq: product == "ferrymq",
            is_artemis: product.ends_with("artemis"),
            alternatives: properties
                .get(link::FAILOVER_SERVER_LIST)
                .map(Host::listed)
                .unwrap_or_default(),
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
            max_frame_size: open.max_frame_size.0 as usize,
        })
    }

    /// `consume` as this broker must be asked for it.
    pub(super) fn translate(&self, consume: &Consume) -> Consume {
        let mut consume =
            Consume { destination: self.dialect.prefixed(&consume.destination), ..consume.clone() };
        // Artemis joins its no-local test on with a bare AND, which would bind tighter than an OR.
        // Other selectors keep their text, since it is part of a durable subscription's identity.
        if consume.no_local
            && self.is_artemis
            && let Some(selector) = &mut consume.selector
            && selector
                .split(|c: char| !c.is_alphabetic())
                .any(|word| word.eq_ignore_ascii_case("or"))
        {
            *selector = format!("({selector})");
        }
        consume
    }

    /// An attach that is too large would end the whole connection.
    pub(super) fn check_size(&self, attach: &Attach) -> Result<()> {
        let mut encoded = Vec::new();
        Control(attach).encode(&mut encoded);
        let (size, limit) = (encoded.len() + ATTACH_OVERHEAD, self.max_frame_size);
        if size <= limit {
            return Ok(());
        }
        let message =
            format_args!("the names and selector need {size} bytes, and the broker takes {limit}");
        Err(Error::new(ErrorKind::ResourceAllocation, message))
    }

    pub(super) fn offers(&self, capability: &str) -> bool {
        has_capability(&self.capabilities, capability)
    }
}

pub(super) fn introduce(virtual_host: &str, lineage: Option<Uuid>, open: &mut Open) {
    open.hostname = Some(virtual_host.to_owned());
    open.desired_capabilities = Some(Array(link::CONNECTION_CAPABILITIES.map(Symbol::from).into()));
    let properties = [
        (link::PRODUCT, env!("CARGO_PKG_NAME")),
        (link::VERSION, env!("CARGO_PKG_VERSION")),
        (link::PLATFORM, std::env::consts::OS),
    ];
    let properties = properties.map(|(key, text)| (Symbol::from(key), Value::String(text.into())));
    let lineage = lineage.map(|id| uuid_field(CONNECTION_ID, id));
    open.properties = Some(Fields::from_iter(properties.into_iter().chain(lineage)));
}

pub(super) fn uuid_field(name: &str, id: Uuid) -> (Symbol, Value) {
    (name.into(), Value::Uuid(id.into_bytes().into()))
}

//! Makes `cargo test` run the examples in `docs/guides`.

#[doc = include_str!("../../../docs/guides/acknowledgement.md")]
mod acknowledgement {}

#[doc = include_str!("../../../docs/guides/administered-objects.md")]
mod administered_objects {}

#[doc = include_str!("../../../docs/guides/blocking.md")]
mod blocking {}

#[doc = include_str!("../../../docs/guides/browsing.md")]
mod browsing {}

#[doc = include_str!("../../../docs/guides/coming-from-jms.md")]
mod coming_from_jms {}

#[doc = include_str!("../../../docs/guides/dead-letters.md")]
mod dead_letters {}

#[doc = include_str!("../../../docs/guides/delivery.md")]
mod delivery {}

#[doc = include_str!("../../../docs/guides/failover.md")]
mod failover {}

#[doc = include_str!("../../../docs/guides/fe2o3-amqp.md")]
mod fe2o3_amqp {}

#[doc = include_str!("../../../docs/guides/getting-started.md")]
mod getting_started {}

#[doc = include_str!("../../../docs/guides/listeners.md")]
mod listeners {}

#[doc = include_str!("../../../docs/guides/nested-properties.md")]
mod nested_properties {}

#[doc = include_str!("../../../docs/guides/policies.md")]
mod policies {}

#[doc = include_str!("../../../docs/guides/request-reply.md")]
mod request_reply {}

#[doc = include_str!("../../../docs/guides/selectors.md")]
mod selectors {}

#[doc = include_str!("../../../docs/guides/throughput.md")]
mod throughput {}

#[doc = include_str!("../../../docs/guides/topics.md")]
mod topics {}

#[doc = include_str!("../../../docs/guides/tracing.md")]
mod tracing {}

#[doc = include_str!("../../../docs/guides/transactions.md")]
mod transactions {}

#[doc = include_str!("../../../docs/guides/typed-messages.md")]
mod typed_messages {}

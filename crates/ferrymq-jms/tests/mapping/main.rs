//! The mapping, with `serde_amqp` as the independent reader and writer of the wire.

mod bodies;
mod bytes_layout;
mod classification;
mod conversions;
mod dead_letters;
mod destinations;
mod encoded_message;
mod fe2o3;
mod headers;
mod identifiers;
mod java_objects;
mod links;
mod objects;
mod properties;
mod robustness;
mod typed;
mod wire;

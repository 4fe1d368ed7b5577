//! JMS over AMQP 1.0, as Apache Qpid JMS speaks it.

mod annotation;
mod dead_letter;
mod destination;
mod encoded;
mod error;
mod id_text;
pub mod link;
pub mod property;

pub use dead_letter::dead_letter;
pub use destination::{
    Destination, DestinationKind, TEMPORARY_QUEUE_PREFIX, TEMPORARY_TOPIC_PREFIX,
};
pub use encoded::{EncodedMessage, JmsValue};
pub use error::{Error, Result};
pub use property::{
    DEAD_LETTER_REASON, DUPLICATE_ID, ORIGINAL_DESTINATION, ORIGINAL_EXPIRATION,
    ORIGINAL_SUBSCRIPTION,
};

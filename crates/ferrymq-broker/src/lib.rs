//! A JMS broker that speaks AMQP 1.0, as a library.
//!
//! ```
//! # #[tokio::main]
//! # async fn main() -> Result<(), ferrymq_broker::Error> {
//! let broker = ferrymq_broker::Broker::in_memory().await?;
//! println!("connect to {}", broker.url());
//! broker.shutdown().await
//! # }
//! ```

mod alarms;
mod broker;
mod clock;
mod dead_letter;
mod duplicates;
mod error;
mod hub;
mod mailbox;
mod memory;
mod message;
mod pattern;
mod peer;
mod policy;
mod queue;
mod recovery;
mod registry;
mod server;
mod settings;

pub use broker::Broker;
pub use bytesize::ByteSize;
pub use clock::Clock;
pub use error::Error;
pub use policy::{Policy, WhenFull};
pub use settings::Settings;

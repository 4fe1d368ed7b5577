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
mod back_pressure;
mod broker;
mod clock;
mod dead_letter;
mod disk;
mod duplicates;
mod error;
mod hub;
mod mailbox;
mod memory;
mod message;
mod pager;
mod pattern;
mod peer;
mod policy;
mod queue;
mod recovery;
mod registry;
mod resends;
mod server;
mod settings;

pub use broker::Broker;
pub use bytesize::ByteSize;
pub use clock::Clock;
pub use disk::DiskGauge;
pub use error::Error;
pub use policy::{Policy, WhenFull};
pub use settings::Settings;

//! An AMQP 1.0 engine for both roles.
//!
//! [`Connection`] holds all protocol state, and reads no clock and no socket. Its owner feeds it
//! bytes, takes [`Event`]s one at a time, and writes its output; [`Transport`] does the I/O on
//! tokio. Payloads are opaque.
//!
//! ```
//! use std::time::Instant;
//! use ferrymq_amqp::{Config, Connection, Credentials, Event};
//!
//! let now = Instant::now();
//! let mut client = Connection::<()>::client(Config::new("client"), Credentials::None, now);
//! let mut server = Connection::<()>::server(Config::new("server"), now);
//! client.open(|_| {});
//! server.receive(client.output());
//!
//! assert!(matches!(server.poll_event(), Some(Event::Authenticate(Credentials::None))));
//! server.authenticate(true);
//! assert!(matches!(server.poll_event(), Some(Event::Opened(open)) if open.container_id == "client"));
//! ```

mod config;
mod connection;
mod event;
mod id;
mod input;
mod link;
mod output;
pub mod resumption;
mod sasl;
mod session;
mod timers;
mod transport;
mod unsettled;

pub use config::Config;
pub use connection::{Connection, Outgoing};
pub use event::{Cause, Delivery, Detached, Event, Receipt, Refusal, Scope, error};
pub use ferrymq_codec::types;
pub use id::{LinkId, LinkMap, SessionId};
pub use sasl::{Credentials, Mechanism};
pub use transport::Transport;

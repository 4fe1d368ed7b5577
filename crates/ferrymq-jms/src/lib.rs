//! JMS over AMQP 1.0, as Apache Qpid JMS speaks it. The crate does no I/O.
//!
//! A [`Message`] is what an application sends, and a [`ReceivedMessage`] what it is given.
//! [`link`] describes producers and consumers. A broker reads with [`EncodedMessage`].
//!
//! ```
//! use ferrymq_jms::{Arrival, Destination, Message, ReceivedMessage, SendHeaders};
//!
//! let orders = Destination::queue("orders");
//! let message = Message::text("2 kg of tea").with_property("urgency", 3)?;
//!
//! let mut payload = Vec::new();
//! message.encode(&SendHeaders::new(&orders), &mut payload)?;
//!
//! let received = ReceivedMessage::decode(payload, &Arrival::new(&orders))?;
//! assert_eq!(received.text()?, "2 kg of tea");
//! assert_eq!(received.property::<i64>("urgency")?, 3);
//! # Ok::<(), ferrymq_jms::Error>(())
//! ```
//!
//! # With fe2o3-amqp's client
//!
//! A `&Destination` is a target or source for its link builders, and messages convert both ways.
//!
//! ```no_run
//! use fe2o3_amqp::{Receiver, Sender, session::SessionHandle};
//! use ferrymq_jms::{AmqpBody, Arrival, Destination, Message, ReceivedMessage, SendHeaders};
//!
//! # async fn run(session: &mut SessionHandle<()>) -> Result<(), Box<dyn std::error::Error>> {
//! let orders = Destination::queue("orders");
//!
//! let mut sender = Sender::builder().name("producer").target(&orders).attach(session).await?;
//! sender.send(Message::text("tea").to_amqp(&SendHeaders::new(&orders))?).await?;
//!
//! let mut receiver = Receiver::builder().name("consumer").source(&orders).attach(session).await?;
//! let delivery = receiver.recv::<AmqpBody>().await?;
//! let received = ReceivedMessage::from_amqp(delivery.message(), &Arrival::new(&orders))?;
//! println!("{}", received.text()?);
//! receiver.accept(&delivery).await?;
//! # Ok(())
//! # }
//! ```

mod annotation;
mod body;
mod content_type;
mod dead_letter;
mod destination;
mod dialect;
mod encoded;
mod error;
mod fe2o3;
mod headers;
mod id_text;
pub mod link;
mod message;
mod object;
pub mod property;
mod received;
mod value;

pub use body::{Body, BodyKind, BytesReader, BytesWriter, StreamReader};
pub use dead_letter::dead_letter;
pub use destination::{
    Destination, DestinationKind, TEMPORARY_QUEUE_PREFIX, TEMPORARY_TOPIC_PREFIX,
};
pub use dialect::Dialect;
pub use encoded::{EncodedMessage, JmsValue};
pub use error::{Error, Result};
pub use fe2o3::{AmqpBody, AmqpMessage};
/// Any AMQP value.
pub use fe2o3_amqp::types::primitives::Value as AmqpValue;
pub use headers::{DeliveryMode, Priority, SendHeaders};
pub use id_text::WireId;
pub use message::Message;
pub use object::Object;
pub use property::{
    DEAD_LETTER_REASON, DUPLICATE_ID, ORIGINAL_DESTINATION, ORIGINAL_EXPIRATION,
    ORIGINAL_SUBSCRIPTION,
};
pub use received::{Arrival, ReceivedMessage};
pub use value::{FromValue, Map, Value};

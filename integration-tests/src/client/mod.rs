//! "A JMS client" as small blocking traits, so that one test can run on any client library.
//!
//! The methods mean what their namesakes in Jakarta Messaging mean.

mod error;
mod message;
mod options;
mod qpid;
mod rust;
mod value;

use std::time::Duration;

pub use error::{ErrorKind, JmsError, JmsResult};
pub use message::{Body, Destination, Headers, Message, Received};
pub use options::{ConnectOptions, Mode, SendOptions, Source, Subscription};
pub use qpid::{Qpid, QpidLine};
pub use rust::Rust;
pub use value::Value;

use crate::brokers::Broker;

/// A client library. Concurrent tests share one.
pub trait Client: Send + Sync {
    /// Opens a connection, which is not yet started and does not fail over.
    fn connect(&self, broker: &Broker, options: &ConnectOptions) -> JmsResult<Box<dyn Connection>>;
}

/// A connection. It is closed once it and all that was made from it are dropped.
pub trait Connection {
    /// Creates a session.
    fn session(&self, mode: Mode) -> JmsResult<Box<dyn Session>>;
    /// Starts or resumes delivery.
    fn start(&self) -> JmsResult<()>;
    /// Pauses delivery.
    fn stop(&self) -> JmsResult<()>;
    /// Closes the connection cleanly.
    fn close(&self) -> JmsResult<()>;
}

/// A session. Dropping it does not close it while anything made from it is in use.
pub trait Session {
    /// Creates a producer, which is anonymous if it has no destination.
    fn producer(&self, destination: Option<&Destination>) -> JmsResult<Box<dyn Producer>>;
    /// Creates a consumer.
    fn consumer(&self, source: &Source) -> JmsResult<Box<dyn Consumer>>;
    /// Reads a queue to its end with a browser.
    fn browse(&self, queue: &Destination, selector: Option<&str>) -> JmsResult<Vec<Received>>;
    /// Creates a temporary queue.
    fn temporary_queue(&self) -> JmsResult<Destination>;
    /// Creates a temporary topic.
    fn temporary_topic(&self) -> JmsResult<Destination>;
    /// Deletes a temporary destination that this connection created.
    fn delete(&self, temporary: &Destination) -> JmsResult<()>;
    /// Deletes a durable subscription.
    fn unsubscribe(&self, name: &str) -> JmsResult<()>;
    /// Sends a request and waits for its reply. JMS has no such call with a time-out, so by
    /// default this does what a JMS program would write.
    fn request(
        &self,
        to: &Destination,
        request: &Message,
        timeout: Duration,
    ) -> JmsResult<Option<Received>> {
        let replies = self.temporary_queue()?;
        let consumer = self.consumer(&Source::of(&replies))?;
        let request = request.clone().replying_to(&replies);
        self.producer(Some(to))?.send(&request, &SendOptions::DEFAULT)?;
        consumer.receive(timeout)
    }
    /// Commits the transaction.
    fn commit(&self) -> JmsResult<()>;
    /// Rolls the transaction back.
    fn rollback(&self) -> JmsResult<()>;
    /// Redelivers what has not been acknowledged.
    fn recover(&self) -> JmsResult<()>;
    /// Closes the session.
    fn close(&self) -> JmsResult<()>;
}

/// A producer.
pub trait Producer {
    /// Sends a message, and returns the headers that the client assigned.
    fn send(&self, message: &Message, options: &SendOptions) -> JmsResult<Headers>;
    /// Starts a send, and does not wait for the broker to confirm it.
    fn start_send(&self, message: &Message, options: &SendOptions) -> JmsResult<()>;
    /// Waits for the next of the started sends to complete, and returns its headers.
    fn next_completion(&self) -> JmsResult<Headers>;
    /// Starts all the sends, and returns their headers in order of completion.
    fn send_pipelined(&self, sends: &[(Message, SendOptions)]) -> JmsResult<Vec<Headers>> {
        sends.iter().try_for_each(|(message, options)| self.start_send(message, options))?;
        sends.iter().map(|_| self.next_completion()).collect()
    }
    /// Closes the producer.
    fn close(&self) -> JmsResult<()>;
}

/// A consumer. The messages passed to it are ones that it has received.
pub trait Consumer {
    /// Waits for a message. A zero time-out is `receiveNoWait`, which asks the broker.
    fn receive(&self, timeout: Duration) -> JmsResult<Option<Received>>;
    /// Acknowledges a message, with the reach that the session's [`Mode`] gives.
    fn acknowledge(&self, message: &Received) -> JmsResult<()>;
    /// Like [`acknowledge`](Self::acknowledge), with the AMQP outcome `rejected`.
    fn reject(&self, message: &Received) -> JmsResult<()>;
    /// Reads from a bytes body one value for each in `like`, of the same type.
    fn read_primitives(&self, message: &Received, like: &[Value]) -> JmsResult<Vec<Value>>;
    /// Closes the consumer.
    fn close(&self) -> JmsResult<()>;
}

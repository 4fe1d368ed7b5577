//! Qpid JMS as a [`Client`], through the remote control in `java/driver`.

mod jvm;

use std::{sync::Arc, time::Duration};

use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};
use url::form_urlencoded;

use self::jvm::Jvm;
use super::{
    Body, Client, ConnectOptions, Connection, Consumer, Destination, Headers, JmsError, JmsResult,
    Message, Mode, Producer, Received, SendOptions, Session, Source, Value,
};
use crate::brokers::Broker;

/// The two release lines of Qpid JMS.
#[derive(Clone, Copy, Debug)]
pub enum QpidLine {
    /// 2.x, for `jakarta.jms`.
    Jakarta,
    /// 1.x, for `javax.jms`.
    Javax,
}

/// Qpid JMS in a JVM of its own.
pub struct Qpid(Arc<Jvm>);

impl Qpid {
    /// Builds the driver if need be, and starts it.
    pub fn start(line: QpidLine) -> anyhow::Result<Self> {
        let module = match line {
            QpidLine::Jakarta => "driver",
            QpidLine::Javax => "driver-javax",
        };
        Ok(Self(Arc::new(Jvm::start(module)?)))
    }

    /// The URI with which Qpid JMS reaches `broker`, credentials included.
    pub fn uri(broker: &Broker, options: &ConnectOptions) -> String {
        let mut query = form_urlencoded::Serializer::new(String::new());
        if let Some((user, password)) = broker.credentials() {
            query.extend_pairs([("jms.username", user), ("jms.password", password)]);
        }
        if let Some(id) = &options.client_id {
            query.append_pair("jms.clientID", id);
        }
        if let Some(prefetch) = options.prefetch {
            query.append_pair("jms.prefetchPolicy.all", &prefetch.to_string());
        }
        if options.leave_checks_to_broker {
            query.append_pair("jms.validateSelector", "false");
            query.append_pair("jms.localMessageExpiry", "false");
        }
        let uri = format!("amqp://{}?{}", broker.address(), query.finish());
        uri.trim_end_matches('?').to_owned()
    }
}

impl Client for Qpid {
    fn connect(&self, broker: &Broker, options: &ConnectOptions) -> JmsResult<Box<dyn Connection>> {
        let scope = Arc::new(Scope { jvm: self.0.clone(), id: self.0.unique_id() });
        let factory = Remote { scope, handle: 0 };
        let arguments = json!({ "url": Self::uri(broker, options) });
        Ok(Box::new(factory.create("connect", arguments)?))
    }
}

/// The objects of one connection in the JVM. Dropping it closes the connection and frees them.
struct Scope {
    jvm: Arc<Jvm>,
    id: u64,
}

impl Drop for Scope {
    fn drop(&mut self) {
        // A connection that a test has cut cannot close cleanly.
        let _ = self.jvm.call(json!({ "op": "release", "scope": self.id }), &[]);
    }
}

/// A connection, session, producer, consumer, browser or message in the JVM.
struct Remote {
    scope: Arc<Scope>,
    handle: usize,
}

impl Remote {
    fn exchange<T: DeserializeOwned>(
        &self,
        op: &str,
        mut request: Json,
        attachment: &[u8],
    ) -> JmsResult<(T, Vec<u8>)> {
        request["op"] = op.into();
        request["scope"] = self.scope.id.into();
        request["handle"] = self.handle.into();
        let (result, attachment) = self.scope.jvm.call(request, attachment)?;
        Ok((serde_json::from_value(result).map_err(JmsError::unexpected)?, attachment))
    }

    fn call<T: DeserializeOwned>(&self, op: &str, arguments: Json) -> JmsResult<T> {
        Ok(self.exchange(op, arguments, &[])?.0)
    }

    fn run<T: DeserializeOwned>(&self, op: &str) -> JmsResult<T> {
        self.call(op, json!({}))
    }

    fn create(&self, op: &str, arguments: Json) -> JmsResult<Self> {
        Ok(self.at(self.call(op, arguments)?))
    }

    fn at(&self, handle: usize) -> Self {
        Self { scope: self.scope.clone(), handle }
    }

    fn transmit<T: DeserializeOwned>(
        &self,
        message: &Message,
        options: &SendOptions,
        pipelined: bool,
    ) -> JmsResult<T> {
        let mut request =
            json!({ "message": message, "destination": options.to, "options": options });
        request["options"]["pipelined"] = pipelined.into();
        let attachment = match &message.body {
            Body::Text(text) => text.as_bytes(),
            Body::Bytes(bytes) | Body::Serialized(bytes) => bytes,
            _ => &[],
        };
        Ok(self.exchange("send", request, attachment)?.0)
    }
}

impl Connection for Remote {
    fn session(&self, mode: Mode) -> JmsResult<Box<dyn Session>> {
        let mode = match mode {
            Mode::Transacted => 0,
            Mode::Auto => 1,
            Mode::Client => 2,
            Mode::DupsOk => 3,
            Mode::Individual => 101,
        };
        Ok(Box::new(self.create("session", json!({ "mode": mode }))?))
    }

    fn start(&self) -> JmsResult<()> {
        self.run("start")
    }

    fn stop(&self) -> JmsResult<()> {
        self.run("stop")
    }

    fn close(&self) -> JmsResult<()> {
        self.run("close")
    }
}

impl Session for Remote {
    fn producer(&self, destination: Option<&Destination>) -> JmsResult<Box<dyn Producer>> {
        Ok(Box::new(self.create("producer", json!({ "destination": destination }))?))
    }

    fn consumer(&self, source: &Source) -> JmsResult<Box<dyn Consumer>> {
        Ok(Box::new(self.create("consumer", json!(source))?))
    }

    fn browse(&self, queue: &Destination, selector: Option<&str>) -> JmsResult<Vec<Received>> {
        let browser =
            self.create("browser", json!({ "destination": queue, "selector": selector }))?;
        let messages = std::iter::from_fn(|| browser.receive(Duration::ZERO).transpose()).collect();
        browser.run::<()>("close")?;
        messages
    }

    fn temporary_queue(&self) -> JmsResult<Destination> {
        self.run("temporary_queue")
    }

    fn temporary_topic(&self) -> JmsResult<Destination> {
        self.run("temporary_topic")
    }

    fn delete(&self, temporary: &Destination) -> JmsResult<()> {
        self.call("delete", json!({ "destination": temporary }))
    }

    fn unsubscribe(&self, name: &str) -> JmsResult<()> {
        self.call("unsubscribe", json!({ "name": name }))
    }

    fn commit(&self) -> JmsResult<()> {
        self.run("commit")
    }

    fn rollback(&self) -> JmsResult<()> {
        self.run("rollback")
    }

    fn recover(&self) -> JmsResult<()> {
        self.run("recover")
    }

    fn close(&self) -> JmsResult<()> {
        self.run("close")
    }
}

impl Producer for Remote {
    fn send(&self, message: &Message, options: &SendOptions) -> JmsResult<Headers> {
        self.transmit(message, options, false)
    }

    fn start_send(&self, message: &Message, options: &SendOptions) -> JmsResult<()> {
        self.transmit(message, options, true)
    }

    fn next_completion(&self) -> JmsResult<Headers> {
        self.run("completion")
    }

    fn close(&self) -> JmsResult<()> {
        self.run("close")
    }
}

impl Consumer for Remote {
    fn receive(&self, timeout: Duration) -> JmsResult<Option<Received>> {
        let request = json!({ "timeout_ms": timeout.as_millis() });
        let (mut received, attachment) =
            self.exchange::<Option<Received>>("receive", request, &[])?;
        match received.as_mut().map(|received| &mut received.message.body) {
            Some(Body::Text(text)) => {
                *text = String::from_utf8(attachment).map_err(JmsError::unexpected)?;
            }
            Some(Body::Bytes(bytes) | Body::Serialized(bytes)) => *bytes = attachment,
            _ => {}
        }
        Ok(received)
    }

    fn acknowledge(&self, message: &Received) -> JmsResult<()> {
        self.at(message.handle).run("acknowledge")
    }

    fn reject(&self, message: &Received) -> JmsResult<()> {
        self.at(message.handle).run("reject")
    }

    fn read_primitives(&self, message: &Received, like: &[Value]) -> JmsResult<Vec<Value>> {
        self.at(message.handle).call("read_primitives", json!({ "like": like }))
    }

    fn close(&self) -> JmsResult<()> {
        self.run("close")
    }
}

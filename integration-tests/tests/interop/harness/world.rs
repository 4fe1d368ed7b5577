//! What one test has: a broker, a client library, and names that no other test uses.

use std::{collections::HashMap, sync::Arc};

use anyhow::Result;
use ferrymq_integration_tests::{
    brokers::{ARTEMIS, Broker},
    client::{
        Client, ConnectOptions, Connection, Consumer, Destination, JmsResult, Message, Mode, Source,
    },
    peers::Server,
    proxy::Proxy,
};
use parking_lot::{Mutex, MutexGuard};
use uuid::Uuid;

use super::{
    app::{App, eventually},
    row::{Column, Library},
};

pub struct World {
    pub column: Column,
    pub broker: Broker,
    clients: HashMap<Library, Arc<dyn Client>>,
    own: Option<Mutex<Server>>,
    id: String,
}

impl World {
    pub(super) fn new(
        column: Column,
        clients: HashMap<Library, Arc<dyn Client>>,
        broker: Broker,
        own: Option<Server>,
    ) -> Self {
        let id = Uuid::new_v4().simple().to_string();
        Self { column, broker, clients, own: own.map(Mutex::new), id }
    }

    /// `LABEL.ID`. The brokers' files in `config/` give some labels a policy.
    pub fn name(&self, label: &str) -> String {
        format!("{label}.{}", self.id)
    }

    pub fn queue(&self, label: &str) -> Destination {
        Destination::Queue(self.name(label))
    }

    pub fn topic(&self, label: &str) -> Destination {
        Destination::Topic(self.name(label))
    }

    /// A session on a new, started connection.
    pub fn open(&self, mode: Mode) -> JmsResult<App> {
        self.open_with(mode, &ConnectOptions::default())
    }

    pub fn open_with(&self, mode: Mode, options: &ConnectOptions) -> JmsResult<App> {
        self.open_at(&self.broker, mode, options)
    }

    pub fn open_at(&self, broker: &Broker, mode: Mode, options: &ConnectOptions) -> JmsResult<App> {
        App::start(self.client().connect(broker, options)?, mode)
    }

    /// An auto-acknowledging session with this test's client id of that label, or with none.
    pub fn open_as<'a>(&self, client_id: impl Into<Option<&'a str>>) -> JmsResult<App> {
        let client_id = client_id.into().map(|label| self.name(label));
        self.open_with(Mode::Auto, &ConnectOptions { client_id, ..ConnectOptions::default() })
    }

    /// A session whose consumers fetch this many messages ahead.
    pub fn open_prefetching(&self, mode: Mode, prefetch: u32) -> JmsResult<App> {
        self.open_with(mode, &ConnectOptions { prefetch: Some(prefetch), ..Default::default() })
    }

    /// A session in which only the broker judges selectors and expiry.
    pub fn open_unchecked(&self) -> JmsResult<App> {
        let options = ConnectOptions { leave_checks_to_broker: true, ..Default::default() };
        self.open_with(Mode::Auto, &options)
    }

    /// A session whose connection is cut when the proxy is dropped.
    pub fn open_proxied(&self, mode: Mode) -> Result<(App, Proxy)> {
        self.open_proxied_with(mode, &ConnectOptions::default())
    }

    pub fn open_proxied_with(&self, mode: Mode, options: &ConnectOptions) -> Result<(App, Proxy)> {
        let proxy = Proxy::to(&self.broker)?;
        Ok((self.open_at(proxy.broker(), mode, options)?, proxy))
    }

    /// A session of the library at the far end of a crossing row.
    pub fn open_receiver(&self) -> JmsResult<App> {
        let client = &self.clients[&self.column.receiver.expect("a crossing row")];
        App::start(client.connect(&self.broker, &ConnectOptions::default())?, Mode::Auto)
    }

    /// A connection that is not started.
    pub fn connect(&self, options: &ConnectOptions) -> JmsResult<Box<dyn Connection>> {
        self.client().connect(&self.broker, options)
    }

    fn client(&self) -> &dyn Client {
        &*self.clients[&self.column.client.expect("a row with a client")]
    }

    /// A consumer of `DLQ.<name>`. Artemis keeps that queue under one address for all dead
    /// letters, and creates it with the first.
    pub fn dead_letters(&self, app: &App, origin: &Destination) -> Result<Box<dyn Consumer>> {
        let address = if self.broker.name() == ARTEMIS { "DLQ::" } else { "" };
        let queue = Destination::Queue(format!("{address}DLQ.{}", origin.name()));
        eventually(|| Ok(app.consume(&queue)?))
    }

    /// A text that [`consume_mine`](Self::consume_mine) finds in a queue that all tests share.
    pub fn mine(&self, text: &str) -> Message {
        Message::text(text).with("test", self.id.as_str())
    }

    pub fn consume_mine(&self, app: &App, queue: &str) -> JmsResult<Box<dyn Consumer>> {
        let source = Source::of(&Destination::Queue(queue.into()));
        app.consumer(&source.selecting(&format!("test = '{}'", self.id)))
    }

    /// The broker of a row that has its own.
    pub fn server(&self) -> MutexGuard<'_, Server> {
        self.own.as_ref().expect("a row on its own broker").lock()
    }
}

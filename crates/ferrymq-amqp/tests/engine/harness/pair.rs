//! Two engines joined in memory, on a virtual clock.

use std::time::{Duration, Instant};

use ferrymq_amqp::types::definitions::Role;
use ferrymq_amqp::types::performatives::Attach;
use ferrymq_amqp::{Config, Connection, Credentials, Event, LinkId, SessionId};

use super::{Owner, config, expect_events, frames};

pub struct Pair {
    pub client: Owner,
    pub server: Owner,
    pub now: Instant,
}

impl Pair {
    pub fn unopened(client: Config, credentials: Credentials, server: Config) -> Self {
        let now = Instant::now();
        let client = Owner::new(Connection::client(client, credentials, now));
        Self { client, server: Owner::new(Connection::server(server, now)), now }
    }

    pub fn open() -> Self {
        Self::open_with(config(), config())
    }

    pub fn open_with(client: Config, server: Config) -> Self {
        let mut pair = Self::unopened(client, Credentials::Anonymous, server);
        pair.client.open(|_| {});
        pair.run();
        expect_events!(pair.client, [Event::Opened(_)]);
        expect_events!(pair.server, [Event::Authenticate(_), Event::Opened(_)]);
        pair
    }

    /// Exchanges bytes until both ends are quiet.
    pub fn run(&mut self) {
        while carry(&mut self.client, &mut self.server) | carry(&mut self.server, &mut self.client)
        {
        }
    }

    /// Jumps from deadline to deadline.
    pub fn advance(&mut self, time: Duration) {
        let end = self.now + time;
        while self.now < end {
            let deadlines = [self.client.deadline(), self.server.deadline()];
            self.now = deadlines.into_iter().flatten().fold(end, Instant::min).max(self.now);
            self.client.tick(self.now);
            self.server.tick(self.now);
            self.run();
        }
    }

    /// A session, as the client names it.
    pub fn session(&mut self) -> SessionId {
        let session = self.client.begin().unwrap();
        self.run();
        expect_events!(self.client, [Event::Begun(id)] => assert_eq!(*id, session));
        expect_events!(self.server, [Event::Begun(_)]);
        session
    }

    /// A link, as the client and the server name it.
    pub fn attach(&mut self, session: SessionId, attach: Attach) -> (LinkId, LinkId) {
        let link = self.client.attach(session, attach).unwrap();
        self.run();
        expect_events!(self.client, [Event::Attached(id, _)] => assert_eq!(*id, link));
        (link, expect_events!(self.server, [Event::AttachRequested(id, _)] => *id))
    }

    /// The client's sender and the server's receiver, on a session of their own.
    pub fn link(&mut self, name: &str, credit: u32) -> (LinkId, LinkId) {
        let session = self.session();
        let (sender, receiver) = self.attach(session, frames::attach(name, 0, Role::Sender));
        self.server.grant(receiver, credit);
        self.run();
        expect_events!(self.client, [Event::Credit(_)]);
        (sender, receiver)
    }
}

fn carry(from: &mut Owner, to: &mut Owner) -> bool {
    from.poll();
    let bytes = from.take_output();
    if !bytes.is_empty() {
        to.receive(&bytes);
    }
    !bytes.is_empty()
}

//! A scripted client, facing an engine in the server's role.

use std::time::Instant;

use ferrymq_amqp::types::definitions::{ErrorCondition, Role};
use ferrymq_amqp::types::performatives::{Attach, Begin, Open, Performative};
use ferrymq_amqp::{Config, Connection, Event, LinkId, Scope};
use serde::Serialize;

use super::frames::{self, AMQP_HEADER, Frame};
use super::{Owner, condition_of, config, expect_events, expect_frames};

pub struct Script {
    pub engine: Owner,
    pub start: Instant,
}

impl Script {
    pub fn silent(config: Config) -> Self {
        let start = Instant::now();
        Self { engine: Owner::new(Connection::server(config, start)), start }
    }

    /// Only the protocol headers have been exchanged.
    pub fn greeted(config: Config) -> Self {
        let mut script = Self::silent(config);
        script.engine.receive(AMQP_HEADER);
        expect_events!(script.engine, [Event::Authenticate(_)]);
        assert_eq!(script.engine.take_output(), AMQP_HEADER);
        script
    }

    /// Open, with a session on channel 0.
    pub fn begun() -> Self {
        Self::begun_with(config(), frames::open(), frames::begin())
    }

    pub fn configured(config: Config) -> Self {
        Self::begun_with(config, frames::open(), frames::begin())
    }

    pub fn begun_with(config: Config, open: Open, begin: Begin) -> Self {
        let mut script = Self::greeted(config);
        script.send(open).send(begin);
        expect_events!(script.engine, [Event::Opened(_), Event::Begun(_)]);
        expect_frames!(script, [Performative::Open(_), Performative::Begin(_)]);
        script
    }

    pub fn send(&mut self, performative: impl Serialize) -> &mut Self {
        self.send_with(performative, &[])
    }

    pub fn send_with(&mut self, performative: impl Serialize, payload: &[u8]) -> &mut Self {
        self.engine.receive(&frames::amqp(0, &performative, payload));
        self
    }

    pub fn send_on(&mut self, channel: u16, performative: impl Serialize) -> &mut Self {
        self.engine.receive(&frames::amqp(channel, &performative, &[]));
        self
    }

    /// The frames that the engine has written since the last call.
    pub fn frames(&mut self) -> Vec<Frame> {
        self.engine.poll();
        frames::parse(&self.engine.take_output())
    }

    pub fn performatives(&mut self) -> Vec<Performative> {
        self.frames().into_iter().filter_map(|frame| frame.performative).collect()
    }

    pub fn attach(&mut self, attach: Attach) -> LinkId {
        self.send(attach);
        expect_frames!(self, [Performative::Attach(_)]);
        expect_events!(self.engine, [Event::AttachRequested(link, _)] => *link)
    }

    /// A link on which the engine receives.
    pub fn inbound(&mut self, handle: u32, credit: u32) -> LinkId {
        self.inbound_as(frames::attach(&format!("in-{handle}"), handle, Role::Sender), credit)
    }

    pub fn inbound_as(&mut self, attach: Attach, credit: u32) -> LinkId {
        let link = self.attach(attach);
        self.engine.grant(link, credit);
        expect_frames!(self, [Performative::Flow(_)]);
        link
    }

    /// A link on which the engine sends.
    pub fn outbound(&mut self, handle: u32, credit: u32) -> LinkId {
        let link = self.attach(frames::attach(&format!("out-{handle}"), handle, Role::Receiver));
        self.send(frames::flow(handle, 0, credit));
        expect_events!(self.engine, [Event::Credit(_)]);
        link
    }

    /// Checks that the peer and the owner both hear of the error.
    #[track_caller]
    pub fn expect_error(&mut self, scope: Scope, condition: impl Into<ErrorCondition>) {
        let condition = condition.into();
        let told = match (scope, self.performatives().pop()) {
            (Scope::Link, Some(Performative::Detach(detach))) if detach.closed => detach.error,
            (Scope::Session, Some(Performative::End(end))) => end.error,
            (Scope::Connection, Some(Performative::Close(close))) => close.error,
            (_, other) => panic!("the last frame is {other:?}"),
        };
        assert_eq!(told.unwrap().condition, condition);
        let reported = match (scope, self.engine.events().pop()) {
            (Scope::Link, Some(Event::Detached(detached))) => detached.cause,
            (Scope::Session, Some(Event::Ended(_, cause)))
            | (Scope::Connection, Some(Event::Closed(cause))) => *cause,
            (_, other) => panic!("the last event is {other:?}"),
        };
        assert_eq!(condition_of(&reported), condition);
    }
}

//! Passing each of the engine's events to the part that it concerns.

use std::time::SystemTime;

use ferrymq_amqp::types::definitions::AmqpError;
use ferrymq_amqp::{Event, Scope, error};

use super::{State, Token};
use crate::{Error, ErrorKind};

impl State {
    pub fn handle_events(&mut self) {
        // The driver is running, so nothing below needs to wake it.
        self.driver = None;
        let mut now = None;
        loop {
            // A session's end does not say whether the connection's caused it, so it waits for that.
            let mut ended = Vec::new();
            while let Some(event) = self.engine.poll_event() {
                match event {
                    Event::Delivery(delivery) => {
                        self.on_delivery(delivery, *now.get_or_insert_with(SystemTime::now));
                    }
                    Event::Ended(session, cause) => ended.push((session, *cause)),
                    event => self.handle(event),
                }
            }
            if ended.is_empty() {
                break;
            }
            for (session, cause) in ended {
                if let Some(key) = self.session_keys.get(&session).copied() {
                    let what = "the broker ended the session";
                    self.lose_session(key, Error::ended(what, cause, ErrorKind::Refused));
                }
            }
        }
        self.wake_unblocked();
    }

    #[inline]
    fn handle(&mut self, event: Event<Token>) {
        match event {
            Event::Settled { link, token, state } => {
                let Some(&key) = self.link_keys.get(link) else { return };
                match token {
                    Token::Send(number) => self.on_send_settled(key, number, state),
                    Token::Declare => self.on_declared(self.links[key].session, state),
                    Token::Discharge => self.on_discharged(self.links[key].session, state),
                }
            }
            Event::Credit(link) => {
                let Some(&key) = self.link_keys.get(link) else { return };
                self.on_credit(key);
            }
            Event::Drained(link) => {
                let Some(&key) = self.link_keys.get(link) else { return };
                self.on_drained(key);
            }
            Event::Attached(link, reply) => {
                let Some(&key) = self.link_keys.get(link) else { return };
                self.on_attached(key, &reply);
            }
            Event::Detached(detached) if detached.scope == Scope::Link => {
                let Some(&key) = self.link_keys.get(detached.link) else { return };
                self.on_detached(key, detached.cause);
            }
            Event::Begun(session) => match self.session_keys.get(&session) {
                Some(&key) => self.on_begun(key),
                None => self.engine.end(session, None),
            },
            Event::Opened(open) => self.on_opened(*open),
            Event::Closed(cause) => self.on_closed(*cause),
            Event::AttachRequested(link, request) => {
                let refusal = error(AmqpError::NotAllowed, "a client accepts no links");
                self.engine.refuse(link, *request, refusal);
            }
            Event::Authenticate(_) | Event::Delivery(_) | Event::Detached(_) | Event::Ended(..) => {
            }
        }
    }
}

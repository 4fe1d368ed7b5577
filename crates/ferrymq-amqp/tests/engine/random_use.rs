//! Two engines under random calls: every token and every end is reported exactly once, and
//! neither engine finds fault with the other.

use std::io;

use fastrand::Rng;
use ferrymq_amqp::types::definitions::{AmqpError, Error, LinkError, ReceiverSettleMode, Role};
use ferrymq_amqp::types::performatives::Attach;
use ferrymq_amqp::{Cause, Config, Event, LinkId, Receipt, error};

use crate::harness::{ACCEPTED, Ledger, Owner, Pair, RELEASED, config, for_seeds, frames, payload};

struct Side {
    engine: Owner,
    ledger: Ledger,
    requests: Vec<(LinkId, Attach)>,
    receipts: Vec<Receipt>,
    /// Keeps this side's link names apart from the other's.
    prefix: &'static str,
    delivered: usize,
}

fn requested_error() -> Error {
    error(AmqpError::InternalError, "on request")
}

/// One of the latest few, which are the likeliest to be alive.
fn recent<T: Copy>(rng: &mut Rng, all: &[T]) -> Option<T> {
    rng.choice(&all[all.len().saturating_sub(4)..]).copied()
}

impl Side {
    fn new(engine: Owner, prefix: &'static str) -> Self {
        let (ledger, requests, receipts) = Default::default();
        Self { engine, ledger, requests, receipts, prefix, delivered: 0 }
    }

    fn poll(&mut self, limit: usize) {
        for _ in 0..limit {
            let Some(event) = self.engine.poll_event() else { return };
            self.ledger.record(&event, |link| self.engine.session_of(link));
            match event {
                Event::AttachRequested(link, attach) => self.requests.push((link, *attach)),
                Event::Delivery(delivery) => {
                    assert_eq!(delivery.payload, payload(delivery.payload.len()));
                    self.receipts.push(delivery.receipt);
                    self.delivered += 1;
                }
                Event::Detached(detached) => assert_no_violation(&detached.cause),
                Event::Ended(_, cause) | Event::Closed(cause) => assert_no_violation(&cause),
                _ => {}
            }
        }
    }

    fn act(&mut self, rng: &mut Rng) {
        let error = rng.bool().then(requested_error);
        let session = recent(rng, &self.ledger.sessions);
        match (rng.u32(..200), session, recent(rng, &self.ledger.links)) {
            (0..2, ..) | (_, None, _) => {
                self.engine.begin().into_iter().for_each(|id| self.ledger.add_session(id));
            }
            (2, Some(session), _) => self.engine.end(session, error),
            (3..8, Some(session), _) | (_, Some(session), None) => {
                let name = format!("{}{}", self.prefix, rng.u8(..6));
                let role = if rng.bool() { Role::Sender } else { Role::Receiver };
                let mut attach = frames::attach(&name, 0, role);
                if rng.bool() {
                    attach.rcv_settle_mode = ReceiverSettleMode::Second;
                }
                if let Ok(link) = self.engine.attach(session, attach) {
                    self.ledger.add_link(link, Some(session));
                }
            }
            (8..10, _, Some(link)) => self.engine.detach(link, rng.bool(), error),
            (10..30, _, Some(link)) => self.engine.grant(link, rng.u32(..10)),
            (30..36, _, Some(link)) => self.engine.drain(link, rng.u32(..10)),
            (36..46, _, Some(link)) => self.engine.finish_drain(link),
            (46..100, _, Some(link)) if self.engine.can_send(link) => {
                let token = (rng.u8(..4) > 0).then(|| self.ledger.new_token(link));
                self.engine.send_body(link, &payload(rng.usize(..1500)), token);
            }
            (100..115, ..) if !self.receipts.is_empty() => {
                let receipt = self.receipts.swap_remove(rng.usize(..self.receipts.len()));
                self.engine.settle(receipt, if rng.bool() { &ACCEPTED } else { &RELEASED });
            }
            (115..160, ..) => match self.requests.pop() {
                Some((link, attach)) if rng.u8(..8) > 0 => self.engine.accept(link, attach),
                Some((link, attach)) => self.engine.refuse(link, attach, requested_error()),
                None => self.poll(1),
            },
            _ => self.poll(rng.usize(..8)),
        }
    }

    fn write_to(&mut self, other: &mut Self, limit: usize) {
        other.engine.receive(&self.engine.take_some_output(limit));
    }
}

fn assert_no_violation(cause: &Cause) {
    if let Cause::Local(Some(error)) | Cause::Peer(Some(error)) = cause {
        assert!(
            *error == requested_error() || error.condition == LinkError::Stolen.into(),
            "{cause}"
        );
    }
}

#[test]
fn every_token_and_every_end_is_reported_exactly_once() {
    let mut delivered = 0;
    for_seeds(150, |rng| {
        let [client, server] = [(); 2].map(|()| Config {
            max_frame_size: rng.u32(512..2000),
            incoming_window: rng.u32(1..20),
            ..config()
        });
        let Pair { client, server, .. } = Pair::open_with(client, server);
        let (mut a, mut b) = (Side::new(client, "a"), Side::new(server, "b"));
        let steps = rng.u32(200..3000);
        let close_at = rng.u32(steps - 100..steps + 50);
        for step in 0..steps {
            if rng.bool() {
                std::mem::swap(&mut a, &mut b);
            }
            a.act(rng);
            if rng.u8(..4) == 0 {
                a.write_to(&mut b, rng.usize(..3000));
            }
            if step == close_at {
                a.engine.close(rng.bool().then(requested_error));
            }
        }
        for side in [&mut a, &mut b] {
            side.engine.lose_transport(io::ErrorKind::ConnectionReset.into());
            side.poll(usize::MAX);
            side.ledger.assert_balanced();
            assert!(side.engine.is_finished());
            delivered += side.delivered;
        }
    });
    assert!(delivered > 1000, "only {delivered} messages got through");
}

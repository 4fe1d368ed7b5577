//! Our own serial numbers start at zero, so only a test from inside can bring them to the wrap.

use std::time::Instant;

use bytes::Bytes;

use crate::link::Link;
use crate::types::messaging::{Accepted, DeliveryState};
use crate::{Config, Connection, Credentials, Event, LinkId, Outgoing, Receipt};

struct Ends {
    sender: Connection<u32>,
    receiver: Connection<u32>,
    link: LinkId,
    receipts: Vec<Receipt>,
    settled: Vec<u32>,
}

impl Ends {
    fn new() -> Self {
        let (config, now) = (Config { incoming_window: 2, ..Config::new("") }, Instant::now());
        let mut sender = Connection::client(config.clone(), Credentials::None, now);
        sender.open(|_| {});
        let session = sender.begin().unwrap();
        let id = LinkId { index: 0, generation: 0 };
        let attach = Link::new(id, session, String::new(), true, 0).bare_attach();
        let link = sender.attach(session, attach).unwrap();
        let receiver = Connection::server(config, now);
        let mut ends = Self { sender, receiver, link, receipts: vec![], settled: vec![] };
        ends.round_trip();
        ends
    }

    fn round_trip(&mut self) {
        carry(&mut self.sender, &mut self.receiver);
        while let Some(event) = self.receiver.poll_event() {
            match event {
                Event::Authenticate(_) => self.receiver.authenticate(true),
                Event::AttachRequested(link, attach) => {
                    self.receiver.accept(link, *attach);
                    self.receiver.grant(link, 100);
                }
                Event::Delivery(delivery) => self.receipts.push(delivery.receipt),
                _ => {}
            }
        }
        carry(&mut self.receiver, &mut self.sender);
        while let Some(event) = self.sender.poll_event() {
            if let Event::Settled { token, .. } = event {
                self.settled.push(token);
            }
        }
    }

    /// Sends a delivery whose id, transfer id and token are all `id`.
    fn send_as(&mut self, id: u32) {
        let session = &mut self.sender.sessions[0];
        (session.next_delivery_id, session.outgoing.next_id) = (id, id);
        self.receiver.sessions[0].incoming.next_id = id;
        let message = Outgoing { head: &[], tail: &Bytes::new(), state: None, token: Some(id) };
        self.sender.send(self.link, message);
        self.round_trip();
    }

    fn accept(&mut self, indexes: &[usize]) {
        for index in indexes {
            self.receiver.settle(self.receipts[*index], &DeliveryState::Accepted(Accepted {}));
        }
        self.round_trip();
    }
}

fn carry(from: &mut Connection<u32>, to: &mut Connection<u32>) {
    let size = from.output().len();
    to.receive(from.output());
    from.consume(size);
}

#[test]
fn our_delivery_and_transfer_ids_wrap() {
    let mut ends = Ends::new();
    [u32::MAX - 1, u32::MAX, 0, 1].into_iter().for_each(|id| ends.send_as(id));
    ends.accept(&[1, 2, 3, 0]);
    assert_eq!(ends.settled, [u32::MAX, 0, 1, u32::MAX - 1]);
}

#[test]
fn a_delivery_held_while_billions_pass_blocks_no_other() {
    let mut ends = Ends::new();
    [0, 3 << 30].into_iter().for_each(|id| ends.send_as(id));
    ends.accept(&[1, 0]);
    assert_eq!(ends.settled, [3 << 30, 0]);
}

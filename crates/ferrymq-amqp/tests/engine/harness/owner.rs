//! An engine with an owner that agrees to everything and records the events.

use std::ops::{Deref, DerefMut};

use bytes::Bytes;
use ferrymq_amqp::types::definitions::ErrorCondition;
use ferrymq_amqp::types::messaging::DeliveryState;
use ferrymq_amqp::{Cause, Connection, Delivery, Event, LinkId, Outgoing};

pub struct Owner {
    engine: Connection<u32>,
    log: Vec<Event<u32>>,
}

impl Owner {
    pub fn new(engine: Connection<u32>) -> Self {
        Self { engine, log: Vec::new() }
    }

    pub fn poll(&mut self) {
        while let Some(event) = self.engine.poll_event() {
            match &event {
                Event::Authenticate(_) => self.engine.authenticate(true),
                Event::Opened(_) => self.engine.open(|_| {}),
                Event::AttachRequested(link, attach) => self.engine.accept(*link, *attach.clone()),
                _ => {}
            }
            self.log.push(event);
        }
    }

    /// The events since the last call.
    pub fn events(&mut self) -> Vec<Event<u32>> {
        self.poll();
        std::mem::take(&mut self.log)
    }

    pub fn deliveries(&mut self) -> Vec<Delivery> {
        let delivery = |event| if let Event::Delivery(found) = event { Some(found) } else { None };
        self.events().into_iter().filter_map(delivery).collect()
    }

    pub fn settled(&mut self) -> Vec<(u32, Option<DeliveryState>)> {
        let settled = |event| match event {
            Event::Settled { token, state, .. } => Some((token, state)),
            _ => None,
        };
        self.events().into_iter().filter_map(settled).collect()
    }

    pub fn settled_tokens(&mut self) -> Vec<u32> {
        self.settled().into_iter().map(|(token, _)| token).collect()
    }

    pub fn closing_cause(&mut self) -> Cause {
        match self.events().pop() {
            Some(Event::Closed(cause)) => *cause,
            other => panic!("the last event is {other:?}"),
        }
    }

    /// Sends `body`, with its first third as the head.
    pub fn send_body(&mut self, link: LinkId, body: &[u8], token: Option<u32>) {
        let (head, tail) = body.split_at(body.len() / 3);
        let tail = &Bytes::copy_from_slice(tail);
        self.engine.send(link, Outgoing { head, tail, state: None, token });
    }

    /// Takes up to `limit` bytes of what waits to be written.
    pub fn take_some_output(&mut self, limit: usize) -> Vec<u8> {
        let output = self.engine.output();
        let taken = output[..output.len().min(limit)].to_vec();
        self.engine.consume(taken.len());
        taken
    }

    pub fn take_output(&mut self) -> Vec<u8> {
        let parts = std::iter::repeat_with(|| self.take_some_output(usize::MAX));
        parts.take_while(|part| !part.is_empty()).collect::<Vec<_>>().concat()
    }
}

impl Deref for Owner {
    type Target = Connection<u32>;

    fn deref(&self) -> &Self::Target {
        &self.engine
    }
}

impl DerefMut for Owner {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.engine
    }
}

pub fn condition_of(cause: &Cause) -> ErrorCondition {
    match cause {
        Cause::Peer(Some(error)) | Cause::Local(Some(error)) => error.condition.clone(),
        other => panic!("no error in {other:?}"),
    }
}

/// Bytes in which a misplaced piece shows.
pub fn payload(size: usize) -> Vec<u8> {
    let period: Vec<u8> = (0..251).collect();
    let mut bytes = period.repeat(size / period.len() + 1);
    bytes.truncate(size);
    bytes
}

//! The state of a test client. It does I/O only while a test waits on it, so calls that do not
//! wait are pipelined, and a client that is left alone is a stalled one.

use std::collections::{HashMap, HashSet};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use ferrymq_amqp::types::messaging::DeliveryState;
use ferrymq_amqp::types::performatives::{Attach, Open};
use ferrymq_amqp::{Cause, Connection, Event, LinkId, SessionId};
use ferrymq_jms::link::LinkNames;
use tokio::io::{AsyncRead, AsyncWrite, DuplexStream, ReadBuf};

use super::{AmqpError, Error, Received, millis};

/// Numbers the unsettled deliveries that a client sends.
pub type Ticket = u64;

pub struct Wire {
    pub amqp: Connection<Ticket>,
    pub stream: DuplexStream,
    pub names: LinkNames,
    pub last_ticket: Ticket,
    pub open: Option<Open>,
    pub links: HashMap<LinkId, LinkState>,
    pub outcomes: HashMap<Ticket, Option<DeliveryState>>,
    pub ended: HashSet<SessionId>,
    pub closed: Option<Cause>,
    pub has_hung_up: bool,
    buffer: Vec<u8>,
}

#[derive(Default)]
pub struct LinkState {
    pub reply: Option<Attach>,
    pub inbox: Vec<Received>,
    pub is_drained: bool,
    pub detached: Option<Cause>,
}

impl Wire {
    pub fn new(amqp: Connection<Ticket>, stream: DuplexStream) -> Self {
        Self {
            amqp,
            stream,
            names: LinkNames::default(),
            last_ticket: 0,
            open: None,
            links: HashMap::new(),
            outcomes: HashMap::new(),
            ended: HashSet::new(),
            closed: None,
            has_hung_up: false,
            buffer: vec![0; 64 << 10],
        }
    }

    pub fn link(&mut self, id: LinkId) -> &mut LinkState {
        self.links.entry(id).or_default()
    }

    /// Writes what it can, and is ready if it has written or read anything.
    pub fn exchange(&mut self, context: &mut Context<'_>) -> Poll<()> {
        let output = self.amqp.output();
        if !output.is_empty()
            && let Poll::Ready(result) = Pin::new(&mut self.stream).poll_write(context, output)
        {
            let written = result.unwrap_or(output.len());
            self.amqp.consume(written);
            return Poll::Ready(());
        }
        if self.has_hung_up {
            return Poll::Pending;
        }
        let mut input = ReadBuf::new(&mut self.buffer);
        ready!(Pin::new(&mut self.stream).poll_read(context, &mut input)).unwrap();
        self.has_hung_up = input.filled().is_empty();
        if self.has_hung_up {
            self.amqp.lose_transport(std::io::ErrorKind::UnexpectedEof.into());
        } else {
            self.amqp.receive(input.filled());
        }
        while let Some(event) = self.amqp.poll_event() {
            self.note(event);
        }
        Poll::Ready(())
    }

    fn note(&mut self, event: Event<Ticket>) {
        match event {
            Event::Opened(open) => self.open = Some(*open),
            Event::Attached(id, reply) => self.link(id).reply = Some(*reply),
            Event::Drained(id) => self.link(id).is_drained = true,
            Event::Delivery(delivery) => self.link(delivery.link).inbox.push(delivery.into()),
            Event::Settled { token, state, .. } => drop(self.outcomes.insert(token, state)),
            Event::Detached(end) => self.link(end.link).detached = Some(end.cause),
            Event::Ended(id, _) => drop(self.ended.insert(id)),
            Event::Closed(cause) => self.closed = Some(*cause),
            Event::Begun(_) | Event::Credit(_) => {}
            Event::Authenticate(_) | Event::AttachRequested(..) => panic!("unexpected {event:?}"),
        }
    }
}

/// The error that something ended with.
pub fn verdict(cause: &Cause) -> Result<(), Error> {
    match cause {
        Cause::Peer(Some(error)) | Cause::Local(Some(error)) => Err(error.clone()),
        Cause::Peer(None) | Cause::Local(None) => Ok(()),
        Cause::Lost(_) => Err(ferrymq_amqp::error(AmqpError::InternalError, cause.to_string())),
    }
}

/// Fails if `future` needs time to pass.
pub async fn promptly<T>(what: &str, future: impl Future<Output = T>) -> T {
    let result = tokio::time::timeout(millis(1), future).await;
    result.unwrap_or_else(|_| panic!("waited in vain for {what}"))
}

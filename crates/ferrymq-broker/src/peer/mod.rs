//! The broker's side of one connection, without its I/O.
//!
//! A turn handles all input that has arrived, and only then touches the store and the queues, so
//! that their cost is shared by the whole batch.

mod attach;
mod consumer;
mod login;
mod producer;
mod settlements;
mod temporary;
mod transaction;
mod work;

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::task::Context;

use ferrymq_amqp::types::definitions::{AmqpError, ConnectionError};
use ferrymq_amqp::{Cause, Connection, Detached, Event, LinkId, LinkMap, Scope, SessionId, error};
use ferrymq_jms::Destination;
use rustc_hash::FxHashMap;

use self::consumer::Consumer;
use self::producer::Producer;
use self::settlements::Settlements;
use self::temporary::Temporary;
use self::transaction::{Coordinator, Transaction};
use self::work::{Pending, Work};
use crate::clock::Now;
use crate::hub::Hub;
use crate::mailbox::{Mailbox, Signal};
use crate::memory::Charge;
use crate::queue::{Effects, Entry, Verdict};
use crate::registry::{Claim, Eviction, SubscriptionKey};

/// A connection may always receive this much of a message.
const LARGE_MESSAGE: usize = 1 << 20;

#[derive(Debug)]
pub(crate) struct Peer {
    pub amqp: Connection<Entry>,
    hub: Arc<Hub>,
    id: u64,
    /// The peer's container id, while it is claimed.
    client_id: Option<Arc<str>>,
    claim: Claim,
    eviction: Option<Eviction>,
    is_qpid_jms: bool,
    mailbox: Arc<Mailbox>,
    links: LinkMap<Link>,
    /// The temporary destinations of links that are detached but not closed, by link name.
    suspended: FxHashMap<SessionId, HashMap<String, Destination>>,
    /// The links to serve at the end of this turn.
    active: Vec<LinkId>,
    transactions: FxHashMap<u64, Transaction>,
    last_transaction: u64,
    /// What this turn has gathered.
    work: Work,
    settlements: Settlements,
    effects: Effects,
    /// Work that waits for a sync, or behind work that does.
    pending: VecDeque<Pending>,
    pending_bytes: usize,
    /// The store has been given something for this connection that no sync is known to cover.
    is_unsynced: bool,
    /// No input is handled until nothing is pending.
    is_paused: bool,
    /// The connection is ending, and more of its links may still be reported.
    is_ending: bool,
    is_shutting_down: bool,
    /// For half-received messages.
    arriving: Charge,
    /// Holds a rewritten header.
    scratch: Vec<u8>,
    now: Now,
}

#[derive(Debug)]
struct Link {
    role: LinkRole,
    is_active: bool,
    /// The temporary destination that lasts as long as this link.
    temporary: Option<Box<Temporary>>,
}

#[derive(Debug)]
enum LinkRole {
    Producer(Producer),
    Consumer(Consumer),
    Coordinator(Coordinator),
    /// Found a durable subscription by name. A closing detach deletes it, and credit resumes it.
    Lookup(SubscriptionKey),
}

impl Peer {
    pub fn new(hub: Arc<Hub>, id: u64, now: Now) -> Self {
        Self {
            amqp: Connection::server(login::engine_config(&hub), now.instant.into_std()),
            arriving: hub.memory.charge(0),
            hub,
            id,
            client_id: None,
            claim: Claim::default(),
            eviction: None,
            is_qpid_jms: false,
            mailbox: Arc::default(),
            links: LinkMap::default(),
            suspended: FxHashMap::default(),
            active: Vec::new(),
            transactions: FxHashMap::default(),
            last_transaction: 0,
            work: Work::default(),
            settlements: Settlements::default(),
            effects: Effects::default(),
            pending: VecDeque::new(),
            pending_bytes: 0,
            is_unsynced: false,
            is_paused: false,
            is_ending: false,
            is_shutting_down: false,
            scratch: Vec::new(),
            now,
        }
    }

    /// Does all that can be done now. `context` is woken by a sync, or by a signal for a link.
    pub fn turn(&mut self, context: &mut Context<'_>, now: Now) {
        self.now = now;
        self.mailbox.stay_awake();
        loop {
            let was_ahead = self.is_ahead_of_disk();
            while !(self.is_paused || was_ahead)
                && let Some(event) = self.amqp.poll_event()
            {
                self.handle(event);
            }
            self.charge_arriving();
            self.submit_work();
            self.poll_eviction(context);
            let has_resumed = !self.awaits_predecessors(context) && self.complete_pending(context);
            self.flush();
            self.serve_links(context);
            self.flush();
            let may_read = !self.is_paused && !self.is_ahead_of_disk();
            let has_more = has_resumed || may_read && (was_ahead || self.amqp.has_events());
            if !has_more && self.work.is_empty() {
                // A successor need not wait for a dead client to answer the close.
                self.eviction.take_if(|_| !self.is_paused && self.pending.is_empty());
                self.hub.memory.report_pressure();
                return;
            }
        }
    }

    pub fn shut_down(&mut self) {
        self.is_shutting_down = true;
        let error = error(ConnectionError::ConnectionForced, "the broker is shutting down");
        self.amqp.close(Some(error));
    }

    /// Whether work remains that must be completed even though the connection has gone.
    pub fn has_pending(&self) -> bool {
        !self.pending.is_empty()
    }

    #[inline]
    fn handle(&mut self, event: Event<Entry>) {
        match event {
            Event::Delivery(delivery) => self.handle_delivery(delivery),
            Event::Settled { link, token, state } => self.handle_settled(link, token, state),
            Event::Credit(link) => self.handle_credit(link),
            Event::Authenticate(credentials) => self.handle_login(&credentials),
            Event::Opened(open) => self.handle_open(&open),
            Event::AttachRequested(link, attach) => self.handle_attach(link, *attach),
            Event::Detached(detached) => self.handle_detached(*detached),
            Event::Ended(session, _) => self.handle_ended(session),
            Event::Closed(cause) => self.handle_closed(&cause),
            Event::Begun(_) | Event::Attached(..) | Event::Drained(_) => {}
        }
    }

    fn handle_detached(&mut self, detached: Detached<Entry>) {
        let Detached { link: id, scope, closed, cause, unsettled } = detached;
        self.is_ending |= scope == Scope::Connection;
        let Some(link) = self.links.remove(id) else { return };
        // A clean close means that the client has settled all that its application saw.
        let verdict = match &cause {
            _ if self.is_shutting_down => Verdict::Interrupted,
            cause if cause.is_clean() => Verdict::Untouched,
            _ => Verdict::Lost,
        };
        let may_return = scope == Scope::Link && !closed && cause.is_clean();
        let subscription = match link.role {
            LinkRole::Producer(producer) => {
                match (cause, producer.id) {
                    (Cause::Local(Some(error)), _) => self.fail_transactions_beside(id, error),
                    (Cause::Peer(None), Some(producer)) => self.forget_producer(producer),
                    _ => {}
                }
                None
            }
            LinkRole::Lookup(key) => Some(key),
            LinkRole::Consumer(consumer) => self.remove_consumer(consumer, unsettled, &verdict),
            LinkRole::Coordinator(_) => {
                self.roll_back_all(id, verdict);
                None
            }
        };
        if let Some(temporary) = link.temporary {
            self.release_temporary(*temporary, may_return);
        }
        if let Some(key) = subscription.filter(|key| closed && key.is_durable) {
            self.is_unsynced = true;
            let result =
                self.hub.registry.lock().unsubscribe(&key, &self.hub, self.now, &mut self.effects);
            if let Err(refusal) = result {
                self.amqp.detach(id, true, Some(*refusal));
            }
        }
        // When more ends, all its messages go back together, and so in order.
        if scope == Scope::Link {
            self.finish_before_answering();
        }
    }

    fn handle_ended(&mut self, session: SessionId) {
        for destination in self.suspended.remove(&session).unwrap_or_default().values() {
            self.delete_temporary(destination);
        }
        if !self.is_ending {
            self.finish_before_answering();
        }
    }

    fn handle_closed(&mut self, cause: &Cause) {
        if let Some(client_id) = self.client_id.take() {
            self.hub.client_ids.lock().release(&client_id, self.id);
        }
        match cause {
            Cause::Local(Some(_)) if !self.is_shutting_down => tracing::warn!("connection {cause}"),
            _ => tracing::debug!("connection ended: {cause}"),
        }
        self.finish_before_answering();
    }

    /// Holds back the answer to a detach, end or close until all before it is synced. An
    /// application whose `close` has returned thus never sees an acknowledged message again.
    fn finish_before_answering(&mut self) {
        self.flush();
        self.work.needs_sync |= self.is_unsynced;
        self.submit_work();
        self.is_paused = self.has_pending();
    }

    /// Credit cannot stop a message that has begun, so too many of them at once are refused.
    fn charge_arriving(&mut self) {
        let bytes = self.amqp.arriving_bytes();
        let has_grown = bytes > self.arriving.bytes();
        self.arriving.set(bytes);
        if has_grown
            && bytes > LARGE_MESSAGE
            && self.hub.memory.is_overrun(self.hub.settings.max_message_size.0)
        {
            let problem = "the broker has no memory for another large message (max_memory)";
            self.amqp.close(Some(error(AmqpError::ResourceLimitExceeded, problem)));
        }
    }

    /// Applies the settlements, and then what they and other queue operations have left to do.
    fn flush(&mut self) {
        self.settlements.apply(self.now, &mut self.effects);
        self.is_unsynced |= self.hub.apply(&mut self.effects, self.now);
    }

    fn serve_links(&mut self, context: &Context<'_>) {
        let mut links = std::mem::take(&mut self.active);
        self.mailbox.collect(&mut links, context.waker());
        // The order changes, so that links take turns at a congested connection.
        if links.len() > 1 {
            links.rotate_left(1);
        }
        for id in &links {
            if let Some(link) = self.links.get_mut(*id) {
                link.is_active = false;
            }
        }
        for id in links {
            match self.links.get(id).map(|link| &link.role) {
                Some(LinkRole::Consumer(_)) => self.serve_consumer(id),
                Some(LinkRole::Producer(_)) => self.serve_producer(id),
                Some(LinkRole::Coordinator(_)) => self.serve_coordinator(id),
                Some(LinkRole::Lookup(_)) | None => {}
            }
        }
    }

    /// Has a link served at the end of this turn or, if that is under way, of the next.
    #[inline]
    fn activate(&mut self, id: LinkId) {
        if self.links.get_mut(id).is_some_and(|link| !std::mem::replace(&mut link.is_active, true))
        {
            self.active.push(id);
        }
    }

    fn signal(&self, link: LinkId) -> Signal {
        Signal { mailbox: self.mailbox.clone(), link }
    }
}

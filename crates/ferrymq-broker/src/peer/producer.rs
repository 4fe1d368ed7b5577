//! Links on which the peer sends messages.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use ferrymq_amqp::types::definitions::{AmqpError, Error};
use ferrymq_amqp::types::messaging::DeliveryState;
use ferrymq_amqp::types::primitives::Value;
use ferrymq_amqp::{Delivery, LinkId, Receipt};
use ferrymq_codec::DecodeError;
use ferrymq_jms::link::DELIVERY_TAG;
use ferrymq_jms::{DUPLICATE_ID, Destination, EncodedMessage};
use ferrymq_store::Batch;
use tokio::time::Instant;

use super::work::{Answer, Send};
use super::{LinkRole, Peer, transaction};
use crate::alarms::Alarm;
use crate::back_pressure::Shortage;
use crate::clock::Now;
use crate::duplicates::{DuplicateId, MAX_ID_SIZE};
use crate::hub::Hub;
use crate::mailbox::Signal;
use crate::message::{Message, property_key};
use crate::queue::Uncommitted;
use crate::registry::{Refusal, Route, Targets, refusal};
use crate::resends::{ProducerId, Stamp};

/// Enough to keep a fast producer busy during a sync.
const MAX_CREDIT: u64 = 4096;
/// Credit is cut to about this many bytes, and withheld while as many wait for a sync.
const CREDIT_BYTES: u64 = 16 << 20;
/// The size that messages are assumed to have until one has come.
const ASSUMED_SIZE: u64 = 16 << 10;

/// Nothing announces free disk space, so a producer that waits for it asks this often.
const DISK_RETRY: Duration = Duration::from_millis(250);

#[derive(Debug)]
pub(super) struct Producer {
    /// Given by a client that sends unconfirmed messages again.
    pub id: Option<ProducerId>,
    is_anonymous: bool,
    /// Whether the peer understands the rejected outcome.
    can_reject: bool,
    /// Whether it has sent outside a transaction, so that an outcome may be waiting for a sync.
    has_sent_plainly: bool,
    /// The credit that it was given last.
    granted: u32,
    /// The route used last, and the version of the routes at that time.
    route: Option<(Arc<Route>, u64)>,
    /// The limited queues that it has sent to since its credit was last set, or that are still full.
    limited: Vec<Arc<Targets>>,
    /// The transaction that it sent in last.
    transaction: Option<u64>,
    /// Follows the messages: up at once, and down slowly.
    typical_size: Option<u64>,
    /// When it is to look again whether the disk has room.
    retry: Option<Instant>,
}

impl Producer {
    pub fn new(
        destination: Option<Destination>,
        id: Option<ProducerId>,
        can_reject: bool,
        hub: &Hub,
    ) -> Result<Self, Refusal> {
        let route =
            destination.as_ref().map(|destination| look_up(destination, hub)).transpose()?;

        Ok(Self {
            id,
            is_anonymous: destination.is_none(),
            can_reject,
            has_sent_plainly: false,
            granted: 0,
            route,
            limited: Vec::new(),
            transaction: None,
            typical_size: None,
            retry: None,
        })
    }

    /// Checks and routes a message, and reserves its room.
    #[inline]
    fn prepare(
        &mut self,
        delivery: &Delivery,
        publisher: &str,
        hub: &Hub,
        now: Now,
    ) -> Result<Send, Refusal> {
        let size = delivery.payload.len();
        let earlier = self.typical_size.map_or(0, |typical| typical - typical / 16);
        self.typical_size = Some(earlier.max(size as u64).max(1));
        if delivery.format != 0 {
            let problem = format!("the message format {:#x} is not supported", delivery.format);
            return Err(refusal(AmqpError::NotImplemented, problem));
        }
        if size == 0 {
            return Err(refusal(AmqpError::NotImplemented, "a delivery must hold a message"));
        }
        let view = EncodedMessage::parse(&delivery.payload).map_err(malformed)?;
        let route = self.route(&view, hub)?;
        let duplicate_id = duplicate_id(&view, route, hub)?;
        let message = Message::arrived(&delivery.payload, &view, &route.rules, &hub.memory, now)
            .map_err(malformed)?;
        let targets = route.targets(&view, publisher);
        if !targets.try_reserve(message.bytes.len()) {
            return Err(refusal(
                AmqpError::ResourceLimitExceeded,
                format!("{} is full", route.destination),
            ));
        }
        if targets.has_limits
            && !self.limited.last().is_some_and(|last| Arc::ptr_eq(last, &targets))
        {
            self.limited.push(targets.clone());
        }
        Ok(Send { message, targets, duplicate_id, stamp: None, stored: None, spilled: None })
    }

    /// How many more messages it may send. If none, `signal` is sent when that may have changed.
    fn room(&mut self, uncommitted: Uncommitted, signal: &Signal, hub: &Hub, now: Now) -> u32 {
        let size = self.typical_size.unwrap_or(ASSUMED_SIZE);
        if self.limited.is_empty() && !self.is_anonymous {
            let fixed = self.route.iter().map(|(route, _)| &route.unfiltered);
            self.limited.extend(fixed.filter(|targets| targets.has_limits).cloned());
        }
        let (mut in_queues, mut full) = (u64::MAX, None);
        self.limited.retain(|targets| {
            let room = targets.room(size, uncommitted, signal);
            in_queues = in_queues.min(room.unwrap_or(0));
            room.map_err(|queue| full = Some(queue.destination.clone())).is_err()
        });
        let rooms = [
            (Shortage::Disk, hub.disk.room(&hub.settings, now).div_ceil(size)),
            (Shortage::Memory, hub.memory.free(signal).min(CREDIT_BYTES).div_ceil(size)),
            (Shortage::Destination, in_queues),
        ];
        let Some((shortage, _)) = rooms.into_iter().find(|(_, room)| *room == 0) else {
            return rooms.into_iter().fold(MAX_CREDIT, |least, (_, room)| least.min(room)) as u32;
        };
        let destination = full.as_ref().map_or("", Destination::name);
        hub.warnings.report(shortage, destination, &hub.settings, now);
        if shortage == Shortage::Disk && self.retry.is_none_or(|due| due <= now.instant) {
            let due = *self.retry.insert(now.after(DISK_RETRY));
            hub.alarms.set(due, Alarm::Link(signal.clone()));
        }
        0
    }

    #[inline]
    fn route(&mut self, message: &EncodedMessage<'_>, hub: &Hub) -> Result<&Route, Refusal> {
        let known = self.route.as_ref().map(|(route, version)| (&route.destination, *version));
        let is_current =
            known.is_some_and(|(_, version)| version == hub.routes_version.load(Ordering::Acquire));
        let wanted = match known {
            Some((destination, _)) if !self.is_anonymous => {
                (!is_current).then(|| destination.clone())
            }
            _ => {
                let no_address = || {
                    refusal(
                        AmqpError::InvalidField,
                        "a message on an anonymous link needs a `to` address",
                    )
                };
                let (address, kind) = message.to().map_err(malformed)?.ok_or_else(no_address)?;
                let (kind, name) = Destination::resolve(address, kind);
                let is_same =
                    known.is_some_and(|(last, _)| (last.kind(), last.name()) == (kind, name));
                (!is_same || !is_current).then(|| Destination::new(kind, name))
            }
        };
        if let Some(destination) = wanted {
            self.route = Some(look_up(&destination, hub)?);
        }
        Ok(&self.route.as_ref().expect("a route is known or was looked up").0)
    }
}

fn look_up(destination: &Destination, hub: &Hub) -> Result<(Arc<Route>, u64), Refusal> {
    let mut registry = hub.registry.lock();
    Ok((registry.route(destination, hub)?, hub.routes_version.load(Ordering::Acquire)))
}

#[inline]
fn duplicate_id(
    message: &EncodedMessage<'_>,
    route: &Route,
    hub: &Hub,
) -> Result<Option<Box<DuplicateId>>, Refusal> {
    let window = route.rules.duplicate_window;
    let Some(id) = property_key(message, DUPLICATE_ID).filter(|_| window > 0) else {
        return Ok(None);
    };
    if id.len() > MAX_ID_SIZE {
        let problem = format!("{DUPLICATE_ID} is over the limit of {MAX_ID_SIZE} bytes");
        return Err(refusal(AmqpError::InvalidField, problem));
    }
    let limit = hub.settings.max_destinations;
    if !hub.duplicates.lock().has_room(&route.destination, limit) {
        let problem = format!("{limit} destinations have duplicate ids already (max_destinations)");
        return Err(refusal(AmqpError::ResourceLimitExceeded, problem));
    }
    Ok(Some(Box::new(DuplicateId {
        destination: route.destination.clone(),
        id: id.into(),
        window,
    })))
}

#[cold]
pub(super) fn malformed(cause: DecodeError) -> Refusal {
    refusal(AmqpError::DecodeError, format!("the message is malformed: {cause}"))
}

impl Peer {
    #[inline]
    pub(super) fn handle_delivery(&mut self, delivery: Delivery) {
        let (id, receipt) = (delivery.link, delivery.receipt);
        self.activate(id);
        let producer = match self.links.get_mut(id).map(|link| &mut link.role) {
            Some(LinkRole::Producer(producer)) => producer,
            Some(LinkRole::Coordinator(_)) => return self.handle_control(&delivery),
            _ => return,
        };
        let publisher = self.client_id.as_deref().unwrap_or_default();
        let mut send = producer.prepare(&delivery, publisher, &self.hub, self.now);
        let mut can_reject = producer.can_reject;
        if let Err(refusal) = &mut send {
            // Without a payload there is no message to reject.
            can_reject &= !delivery.payload.is_empty();
            if producer.is_anonymous {
                let tag = Value::Binary(self.amqp.delivery_tag(id).to_vec().into());
                refusal.info.get_or_insert_default().insert(DELIVERY_TAG.into(), tag);
            }
        }
        let stamp = producer.id.and_then(|producer| {
            let sequence = u64::from_be_bytes(self.amqp.delivery_tag(id).try_into().ok()?);
            Some(Stamp { producer, sequence })
        });
        match (delivery.state.as_deref(), send) {
            (Some(DeliveryState::TransactionalState(state)), send) => {
                let must_queue = producer.has_sent_plainly;
                producer.transaction = Some(transaction::key(&state.txn_id));
                match self.send_in_transaction(&state.txn_id, &delivery, can_reject, send) {
                    // The outcomes of one link keep their order.
                    Some(state) if must_queue => {
                        self.work.answers.push((receipt, Answer::Other(Box::new(state))));
                    }
                    // This promises nothing yet, so it need not wait for a sync.
                    Some(state) => self.amqp.settle(receipt, &state),
                    None => {}
                }
            }
            (_, Ok(send)) => {
                producer.has_sent_plainly = true;
                self.work.add_send(Send { stamp, ..send });
                self.work.answers.push((receipt, Answer::Accepted));
            }
            // The original may be the very message that has filled the queue.
            (_, Err(_)) if stamp.is_some_and(|stamp| self.hub.resends.lock().has_seen(stamp)) => {
                self.work.needs_sync = true;
                self.work.answers.push((receipt, Answer::Accepted));
            }
            (_, Err(refusal)) => self.reject(id, receipt, can_reject, *refusal),
        }
    }

    /// A producer that its client has closed sends nothing again.
    pub(super) fn forget_producer(&mut self, id: ProducerId) {
        self.submit_work();
        let (mut resends, mut batch) = (self.hub.resends.lock(), Batch::default());
        resends.forget(id, &mut batch);
        if !batch.is_empty() {
            self.hub.store.submit(batch);
        }
    }

    /// A peer that cannot be told through the outcome is told by the end of its link.
    pub(super) fn reject(
        &mut self,
        link: LinkId,
        receipt: Receipt,
        can_reject: bool,
        error: Error,
    ) {
        tracing::debug!(reason = ?error.description, "rejected a message");
        if can_reject && !receipt.is_presettled() {
            self.work.answers.push((receipt, Answer::rejected(error)));
        } else {
            self.amqp.detach(link, true, Some(error));
        }
    }

    /// Whether so much waits for a sync that nothing more is read, and no credit is given.
    #[inline]
    pub(super) fn is_ahead_of_disk(&self) -> bool {
        self.pending_bytes as u64 >= CREDIT_BYTES
    }

    /// Keeps a producer's credit at what there is room for.
    pub(super) fn serve_producer(&mut self, id: LinkId) {
        if self.is_ahead_of_disk() {
            // A turn follows each sync.
            return self.activate(id);
        }
        let signal = self.signal(id);
        let Some(LinkRole::Producer(producer)) = self.links.get_mut(id).map(|link| &mut link.role)
        else {
            return;
        };
        let transaction = producer.transaction.and_then(|key| self.transactions.get_mut(&key));
        let uncommitted = transaction.map_or_else(Uncommitted::default, |open| open.excuse(id));
        let room = producer.room(uncommitted, &signal, &self.hub, self.now);

        // Credit is renewed in large steps, and taken back only when it is far too much.
        let credit = self.amqp.credit(id);
        let is_low = credit <= room.min(producer.granted) / 2;
        if (is_low || credit / 2 > room || room == 0) && credit != room {
            producer.granted = room;
            self.amqp.grant(id, room);
        }
    }
}

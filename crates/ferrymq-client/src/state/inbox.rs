//! Prefetching messages and handing them over.
//!
//! Credit is never lowered, only used up or drained. So a link without credit has nothing on its way.

use std::collections::VecDeque;
use std::task::{Poll, Waker};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use ferrymq_amqp::types::messaging::{DeliveryState, Released};
use ferrymq_amqp::{Delivery, LinkId, Receipt};
use ferrymq_jms::Arrival;
use tokio::time::Instant;

use super::acknowledgement::{ACCEPTED, failed};
use super::{LinkKey, Phase, State, Ticket};
use crate::{Error, ReceivedMessage, Result};

/// Artemis can miss a drain that comes just as it finishes the last. Asking again is harmless, so
/// an unanswered one is repeated after this long, and then after twice as long each time.
const FIRST_DRAIN_PATIENCE: Duration = Duration::from_millis(200);

/// The size that messages are taken to have until one has come.
const ASSUMED_SIZE: usize = 1 << 20;

pub(super) struct Inbox {
    prefetched: VecDeque<Prefetched>,
    prefetch: u32,
    /// The size of the prefetched messages together, and its limit.
    bytes: usize,
    max_bytes: usize,
    /// Follows the messages: up at once, and down slowly.
    typical_size: Option<usize>,
    /// When a caller stops waiting for the link to come back.
    patience_ends: Option<Instant>,
    /// How many messages have ever arrived.
    arrivals: u64,
    drain: Option<Drain>,
    /// Whether a drain was asked for since credit was last granted.
    is_halted: bool,
    /// How many handed-over messages await an acknowledgement or the end of the transaction.
    pub held: usize,
}

struct Drain {
    repeat_at: Instant,
    patience: Duration,
}

struct Prefetched {
    receipt: Receipt,
    payload: Bytes,
    arrived_at: SystemTime,
}

/// A message for the application, and what acknowledges it if that is left to do.
pub(crate) struct Handed {
    pub message: ReceivedMessage,
    pub ticket: Option<Ticket>,
}

/// One caller's attempt to learn that the broker has nothing: a drain that brings no message.
#[derive(Debug, Default)]
pub(crate) struct Probe {
    /// The link that was drained, and how many messages had arrived by then.
    drained: Option<(LinkId, u64)>,
    /// Set once the caller has had to wait for the link.
    deadline: Option<Instant>,
}

impl Inbox {
    pub fn new(prefetch: u32, max_bytes: usize) -> Self {
        Self {
            prefetched: VecDeque::new(),
            prefetch,
            bytes: 0,
            max_bytes,
            typical_size: None,
            patience_ends: None,
            arrivals: 0,
            drain: None,
            is_halted: false,
            held: 0,
        }
    }

    pub fn clear(&mut self) {
        self.prefetched = VecDeque::new();
        (self.bytes, self.drain, self.is_halted) = (0, None, false);
    }

    #[inline]
    pub fn is_draining(&self) -> bool {
        self.drain.is_some()
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.drain.iter().map(|drain| drain.repeat_at).chain(self.patience_ends).min()
    }

    /// How many more messages fit both limits. An empty inbox has room for one of any size.
    fn room(&self) -> u32 {
        let size = self.typical_size.unwrap_or(ASSUMED_SIZE).max(1);
        let fitting = self.max_bytes.saturating_sub(self.bytes) / size;
        let missing = (self.prefetch as usize).saturating_sub(self.prefetched.len());
        fitting.min(missing).max(self.prefetched.is_empty().into()) as u32
    }
}

impl State {
    #[inline]
    pub fn poll_receive(&mut self, key: LinkKey, waker: &Waker) -> Poll<Result<Handed>> {
        if self.may_hand_over(key, waker)? {
            if let Some(handed) = self.take(key) {
                return Poll::Ready(Ok(handed));
            }
            let link = &self.links[key];
            if link.inbox.prefetch == 0
                && !link.inbox.is_draining()
                && self.engine.credit(link.id) == 0
            {
                self.grant(key, 1);
            }
        }
        self.links[key].life.watch_alone(waker)
    }

    pub fn poll_available(
        &mut self,
        key: LinkKey,
        probe: &mut Probe,
        waker: &Waker,
    ) -> Poll<Result<Option<Handed>>> {
        if self.may_hand_over(key, waker)? {
            if let Some(handed) = self.take(key) {
                return Poll::Ready(Ok(Some(handed)));
            }
            // A drain that began before the call says nothing about the present.
            let link = &self.links[key];
            if link.is_attached && !link.inbox.is_draining() {
                let mark = (link.id, link.inbox.arrivals);
                if probe.drained.replace(mark) == Some(mark) {
                    return Poll::Ready(Ok(None));
                }
                // With less than the credit that is left, a message could follow the answer.
                self.drain(key, link.inbox.room().max(self.engine.credit(link.id)));
            }
        } else if !self.is_started {
            return Poll::Ready(Ok(None));
        }
        if !self.links[key].is_attached {
            self.wait_for_link(key, probe)?;
        }
        self.links[key].life.watch_alone(waker)
    }

    /// Whether a consumer without prefetch has asked for a message.
    pub fn is_pulling(&self, key: LinkKey) -> bool {
        let link = &self.links[key];
        link.inbox.prefetch == 0 && self.engine.credit(link.id) > 0
    }

    #[inline]
    pub(super) fn on_delivery(&mut self, delivery: Delivery, arrived_at: SystemTime) {
        let Delivery { link, receipt, payload, .. } = delivery;
        let Some(&key) = self.link_keys.get(link) else { return };
        let link = &mut self.links[key];
        let inbox = &mut link.inbox;
        let earlier = inbox.typical_size.map(|typical| typical - typical / 64);
        inbox.typical_size = Some(payload.len().max(earlier.unwrap_or(0)));
        inbox.bytes += payload.len();
        inbox.prefetched.push_back(Prefetched { receipt, payload, arrived_at });
        inbox.arrivals += 1;
        link.life.notify(&mut self.wakeups);
        if link.inbox.is_draining() {
            // A long answer is not a late one.
            link.life.deadline = Some(Instant::now() + self.settings.request_timeout);
        }
        if earlier.is_none() {
            // The first credit was a guess.
            self.replenish(key);
        }
    }

    pub(super) fn on_drained(&mut self, key: LinkKey) {
        let link = &mut self.links[key];
        let session = link.session;
        link.inbox.drain = None;
        if link.life.phase < Phase::Leaving {
            link.life.deadline = None;
        }
        link.life.notify(&mut self.wakeups);
        self.replenish(key);
        self.advance_link(key);
        self.advance_session(session);
    }

    /// Grants credit again once half of the prefetch has been handed over.
    #[inline]
    pub(super) fn replenish(&mut self, key: LinkKey) {
        let link = &self.links[key];
        let (prefetch, waiting) = (link.inbox.prefetch, link.inbox.prefetched.len() as u32);
        let expected = waiting.saturating_add(self.engine.credit(link.id));
        if expected <= prefetch / 2
            && prefetch > 0
            && !link.inbox.is_draining()
            && link.life.phase == Phase::Open
            && self.sessions[link.session].conclusion.is_none()
            && let room = link.inbox.room()
            && expected <= (waiting + room) / 2
        {
            self.grant(key, room);
        }
    }

    /// Stops the flow of messages, and returns whether the last of them has arrived.
    pub(super) fn halt(&mut self, key: LinkKey) -> bool {
        let link = &self.links[key];
        let credit = self.engine.credit(link.id);
        // A drain also tells ferrymq that what is released next was only prefetched. It needs
        // credit in order to be answered.
        if !link.inbox.is_halted && (credit > 0 || !link.inbox.prefetched.is_empty()) {
            self.drain(key, credit.max(1));
        }
        !self.links[key].inbox.is_draining()
    }

    /// Gives back the messages that the application has not seen, without counting an attempt.
    pub(super) fn release_prefetched(&mut self, key: LinkKey) {
        self.links[key].inbox.bytes = 0;
        for message in self.links[key].inbox.prefetched.drain(..) {
            self.engine.settle(message.receipt, &DeliveryState::Released(Released {}));
        }
        self.wake_driver();
    }

    pub(super) fn enforce_inbox_deadlines(&mut self, key: LinkKey, now: Instant) {
        let Some(link) = self.links.get_mut(key) else { return };
        if link.inbox.patience_ends.take_if(|end| *end <= now).is_some() {
            link.life.notify(&mut self.wakeups);
        }
        if let Some(drain) = link.inbox.drain.as_mut().filter(|drain| drain.repeat_at <= now) {
            drain.patience *= 2;
            drain.repeat_at = now + drain.patience;
            self.engine.drain(link.id, self.engine.credit(link.id));
        }
    }

    /// Fails once the caller has waited too long for an interrupted link, which stays open.
    fn wait_for_link(&mut self, key: LinkKey, probe: &mut Probe) -> Result<()> {
        let (now, limit) = (Instant::now(), self.settings.request_timeout);
        let deadline = *probe.deadline.get_or_insert(now + limit);
        if deadline <= now {
            return Err(Error::timeout("the consumer did not reach a broker", limit));
        }
        self.links[key].inbox.patience_ends = Some(deadline);
        self.look_again_at(deadline);
        Ok(())
    }

    fn grant(&mut self, key: LinkKey, credit: u32) {
        let link = &mut self.links[key];
        link.inbox.is_halted = false;
        self.engine.grant(link.id, credit);
        self.wake_driver();
    }

    fn drain(&mut self, key: LinkKey, credit: u32) {
        let (deadline, repeat_at) =
            (self.request_deadline(), Instant::now() + FIRST_DRAIN_PATIENCE);
        self.look_again_at(repeat_at);
        let link = &mut self.links[key];
        link.inbox.drain = Some(Drain { repeat_at, patience: FIRST_DRAIN_PATIENCE });
        link.inbox.is_halted = true;
        link.life.deadline = Some(deadline);
        self.engine.drain(link.id, credit);
    }

    #[inline]
    fn may_hand_over(&mut self, key: LinkKey, waker: &Waker) -> Result<bool> {
        self.check_link(key)?;
        let link = &self.links[key];
        if link.purpose.consume().is_some_and(|consume| consume.browse) {
            return Ok(true);
        }
        let session = link.session;
        Ok(self.is_started && self.poll_ready_for_work(session, waker)?.is_ready())
    }

    /// The next prefetched message that is fit to be handed over.
    #[inline]
    fn take(&mut self, key: LinkKey) -> Option<Handed> {
        loop {
            let link = &mut self.links[key];
            let consume = link.purpose.consume()?;
            let Prefetched { receipt, payload, arrived_at } = link.inbox.prefetched.pop_front()?;
            link.inbox.bytes -= payload.len();
            let destination = &consume.destination;
            let arrival = Arrival { destination, time: arrived_at, dialect: &self.broker.dialect };
            let handed = match ReceivedMessage::decode(payload, &arrival) {
                Ok(message) if consume.browse => {
                    self.engine.settle(receipt, &ACCEPTED);
                    Some(Handed { message, ticket: None })
                }
                Ok(message) if message.expiration().is_none_or(|end| end > SystemTime::now()) => {
                    Some(Handed { message, ticket: self.note_handed_over(key, receipt) })
                }
                unfit => {
                    if let Err(error) = unfit {
                        tracing::warn!(?destination, %error, "a message cannot be decoded");
                    }
                    self.engine.settle(receipt, &failed(true));
                    self.wake_driver();
                    None
                }
            };
            self.replenish(key);
            if handed.is_some() {
                return handed;
            }
        }
    }
}

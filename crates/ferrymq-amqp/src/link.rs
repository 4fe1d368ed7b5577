//! The state of one link and its credit (AMQP 1.0, 2.6).

use ferrymq_codec::frame::Tag;

use crate::id::precedes;
use crate::types::definitions::{ReceiverSettleMode, Role};
use crate::types::messaging::DeliveryState;
use crate::types::performatives::{Attach, Flow};
use crate::{LinkId, Receipt, SessionId};

#[derive(Debug)]
pub(crate) struct Link {
    pub id: LinkId,
    pub session: SessionId,
    pub name: String,
    pub sends: bool,
    /// We asked for it, and the peer answered.
    pub is_ours: bool,
    pub handle: u32,
    pub remote_handle: Option<u32>,
    pub attach_sent: bool,
    pub detach_sent: bool,
    pub detach_received: bool,
    pub closed_by_peer: bool,
    /// The owner has had its `Detached`.
    pub reported: bool,
    /// Its unsettled deliveries outlive a detach that does not close it.
    pub can_suspend: bool,
    /// It is detached, and waits for the outcomes of those deliveries.
    pub is_suspended: bool,
    pub settles_second: bool,
    pub credit: Credit,
    /// How many of the session's unsettled deliveries are this link's.
    pub unsettled: usize,
    pub arriving: Option<Arriving>,
    /// Of the latest delivery received.
    pub tag: Tag,
}

/// A delivery whose last frame has not come yet.
#[derive(Debug)]
pub(crate) struct Arriving {
    pub receipt: Receipt,
    pub format: u32,
    pub state: Option<Box<DeliveryState>>,
    pub resumed: bool,
    /// It used credit of the latest grant, which is given again if no message comes of it.
    pub refundable: bool,
    pub payload: Vec<u8>,
}

impl Link {
    pub fn new(id: LinkId, session: SessionId, name: String, sends: bool, handle: u32) -> Self {
        Self {
            id,
            session,
            name,
            sends,
            is_ours: false,
            handle,
            remote_handle: None,
            attach_sent: false,
            detach_sent: false,
            detach_received: false,
            closed_by_peer: false,
            reported: false,
            can_suspend: false,
            is_suspended: false,
            settles_second: false,
            credit: Credit::default(),
            unsettled: 0,
            arriving: None,
            tag: Tag::default(),
        }
    }

    #[inline]
    pub fn is_attached(&self) -> bool {
        self.attach_sent && !self.is_ending()
    }

    #[inline]
    pub fn is_ending(&self) -> bool {
        self.detach_sent || self.detach_received || self.reported
    }

    /// An attach without termini, which refuses the link.
    pub fn bare_attach(&self) -> Attach {
        Attach {
            name: self.name.clone(),
            handle: self.handle.into(),
            role: self.role(),
            snd_settle_mode: Default::default(),
            rcv_settle_mode: Default::default(),
            source: None,
            target: None,
            unsettled: None,
            incomplete_unsettled: false,
            initial_delivery_count: None,
            max_message_size: None,
            offered_capabilities: None,
            desired_capabilities: None,
            properties: None,
        }
    }

    pub fn role(&self) -> Role {
        if self.sends { Role::Sender } else { Role::Receiver }
    }

    /// Sets the fields of our attach that are the engine's to decide.
    pub fn complete_attach(&mut self, attach: &mut Attach, max_message_size: usize) {
        attach.name.clone_from(&self.name);
        attach.handle = self.handle.into();
        attach.role = self.role();
        attach.unsettled = None;
        attach.incomplete_unsettled = false;
        attach.initial_delivery_count = self.sends.then_some(0);
        attach.max_message_size = (!self.sends).then_some(max_message_size as u64);
        self.settles_second = attach.rcv_settle_mode == ReceiverSettleMode::Second;
        self.attach_sent = true;
    }

    /// Adds the link's part to a flow.
    pub fn complete_flow(&self, flow: &mut Flow) {
        flow.handle = Some(self.handle.into());
        // A receiver does not know the count before the sender's attach.
        flow.delivery_count =
            (self.sends || self.remote_handle.is_some()).then_some(self.credit.count);
        flow.link_credit = Some(self.credit.left);
        flow.drain = self.credit.drain;
    }
}

/// The flow-control state that both ends of a link keep (AMQP 1.0, 2.6.7).
#[derive(Debug, Default)]
pub(crate) struct Credit {
    pub count: u32,
    pub left: u32,
    pub drain: bool,
    /// At a receiver: what the sender may still use, since it may not have seen a reduction.
    tolerated: u32,
}

impl Credit {
    /// Counts a delivery. False if the receiver never allowed it.
    #[inline]
    pub fn spend(&mut self) -> bool {
        let allowed = self.tolerated > 0;
        self.advance(1);
        allowed
    }

    pub fn grant(&mut self, credit: u32, drain: bool) {
        self.drain = drain;
        self.left = credit;
        self.tolerated = self.tolerated.max(credit);
    }

    #[inline]
    pub fn advance(&mut self, deliveries: u32) {
        self.count = self.count.wrapping_add(deliveries);
        self.left = self.left.saturating_sub(deliveries);
        self.tolerated = self.tolerated.saturating_sub(deliveries);
    }

    pub fn handle_receiver_flow(&mut self, flow: &Flow) {
        if let Some(credit) = flow.link_credit {
            let in_transit = self.count.wrapping_sub(flow.delivery_count.unwrap_or(0));
            self.left = credit.saturating_sub(in_transit);
        }
        self.drain = flow.drain;
    }

    /// Returns whether the sender must be told our credit again.
    pub fn handle_sender_flow(&mut self, flow: &Flow) -> bool {
        let Some(count) = flow.delivery_count else { return false };
        let (advanced, wanted) = (count.wrapping_sub(self.count), self.left);
        // Draining a huge credit moves the count by more than serial order can tell.
        if advanced <= self.tolerated || precedes(self.count, count) {
            self.advance(advanced);
        }
        // The answer to a withdrawn drain uses up credit of the grant that replaced it.
        let is_short = !self.drain && self.left < wanted;
        if is_short {
            self.grant(wanted, false);
        }
        is_short
    }
}

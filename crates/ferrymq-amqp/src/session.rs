//! The state of one session: its windows, handles and unsettled deliveries (AMQP 1.0, 2.5).

use bytes::Bytes;
use ferrymq_codec::frame::Transfer;
use rustc_hash::FxHashMap;
use slab::Slab;

use crate::types::performatives::{Begin, Flow};
use crate::unsettled::Unsettled;
use crate::{LinkId, SessionId};

/// We never hold transfers back for our own sake.
const OUTGOING_WINDOW: u32 = i32::MAX as u32;

#[derive(Debug)]
pub(crate) struct Session<T> {
    pub id: SessionId,
    pub remote_channel: Option<u16>,
    /// We have sent our end, and ignore all frames but the peer's.
    pub end_sent: bool,
    pub end_received: bool,
    /// The owner has had its `Ended`.
    pub reported: bool,
    /// Keyed by our handle.
    pub links: Slab<LinkId>,
    pub remote_handles: FxHashMap<u32, LinkId>,
    pub remote_handle_max: u32,
    pub incoming: Window,
    pub outgoing: Window,
    pub next_delivery_id: u32,
    pub unsettled: Unsettled<T>,
    /// A delivery that is partly written. No other starts on the session until it is complete.
    pub unfinished: Option<Unfinished>,
}

/// The transfer frames of one direction.
#[derive(Debug, Default)]
pub(crate) struct Window {
    pub next_id: u32,
    pub remaining: u32,
}

impl Window {
    /// Counts a frame, if there is room for it.
    #[inline]
    pub fn advance(&mut self) -> bool {
        let Some(remaining) = self.remaining.checked_sub(1) else { return false };
        *self = Self { next_id: self.next_id.wrapping_add(1), remaining };
        true
    }
}

#[derive(Debug)]
pub(crate) struct Unfinished {
    pub link: LinkId,
    pub transfer: Transfer,
    pub head: Bytes,
    pub tail: Bytes,
    /// A flow for the link must follow, so that the peer counts this delivery before it.
    pub flow_due: bool,
    /// That flow completes a drain.
    pub drained: bool,
}

impl<T> Session<T> {
    pub fn new(id: SessionId, incoming_window: u32) -> Self {
        Self {
            id,
            remote_channel: None,
            end_sent: false,
            end_received: false,
            reported: false,
            links: Slab::new(),
            remote_handles: FxHashMap::default(),
            remote_handle_max: u32::MAX,
            incoming: Window { next_id: 0, remaining: incoming_window },
            outgoing: Window::default(),
            next_delivery_id: 0,
            unsettled: Unsettled::new(),
            unfinished: None,
        }
    }

    pub fn is_open(&self) -> bool {
        !self.end_sent && !self.end_received
    }

    pub fn begin(&self, handle_max: u32) -> Begin {
        Begin {
            remote_channel: self.remote_channel,
            next_outgoing_id: self.outgoing.next_id,
            incoming_window: self.incoming.remaining,
            outgoing_window: OUTGOING_WINDOW,
            handle_max: handle_max.into(),
            offered_capabilities: None,
            desired_capabilities: None,
            properties: None,
        }
    }

    pub fn handle_begin(&mut self, channel: u16, begin: &Begin) {
        self.remote_channel = Some(channel);
        self.remote_handle_max = begin.handle_max.0;
        self.incoming.next_id = begin.next_outgoing_id;
        self.outgoing.remaining = begin.incoming_window;
    }

    pub fn handle_flow(&mut self, flow: &Flow) {
        self.incoming.next_id = flow.next_outgoing_id;
        let in_transit = self.outgoing.next_id.wrapping_sub(flow.next_incoming_id.unwrap_or(0));
        self.outgoing.remaining = flow.incoming_window.saturating_sub(in_transit);
    }

    /// The session's part of a flow, which renews the incoming window to `incoming_window`.
    pub fn flow(&mut self, incoming_window: u32) -> Flow {
        self.incoming.remaining = incoming_window;
        Flow {
            next_incoming_id: self.remote_channel.map(|_| self.incoming.next_id),
            incoming_window,
            next_outgoing_id: self.outgoing.next_id,
            outgoing_window: OUTGOING_WINDOW,
            handle: None,
            delivery_count: None,
            link_credit: None,
            available: None,
            drain: false,
            echo: false,
            properties: None,
        }
    }
}

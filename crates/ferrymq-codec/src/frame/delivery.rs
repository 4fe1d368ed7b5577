//! The three performatives that go with every message: transfer, flow and disposition.

use fe2o3_amqp::types::definitions::{Handle, ReceiverSettleMode, Role};
use fe2o3_amqp::types::messaging::DeliveryState;
use fe2o3_amqp::types::performatives::{Disposition, Flow};

use super::control::{Control, from_control};
use crate::encoded::{Encoded, Items};
use crate::error::{DecodeError, Result};
use crate::writer::{Encode, Writer};

pub(super) const FLOW: u64 = 0x13;
pub(super) const TRANSFER: u64 = 0x14;
pub(super) const DISPOSITION: u64 = 0x15;

/// The longest delivery tag (AMQP 1.0, 2.8.7).
const MAX_TAG_SIZE: usize = 32;

/// A delivery tag, held in place.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Tag {
    size: u8,
    bytes: [u8; MAX_TAG_SIZE],
}

impl Tag {
    /// Fails above 32 bytes.
    #[inline]
    pub fn new(tag: &[u8]) -> Result<Self> {
        let mut bytes = [0; MAX_TAG_SIZE];
        let Some(used) = bytes.get_mut(..tag.len()) else {
            return Err(DecodeError::Malformed("a delivery tag is longer than 32 bytes"));
        };
        used.copy_from_slice(tag);
        Ok(Self { size: tag.len() as u8, bytes })
    }

    /// The tag as it is on the wire.
    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.size.into()]
    }
}

impl From<u32> for Tag {
    #[inline]
    fn from(delivery_id: u32) -> Self {
        let mut bytes = [0; MAX_TAG_SIZE];
        bytes[..4].copy_from_slice(&delivery_id.to_be_bytes());
        Self { size: 4, bytes }
    }
}

/// A transfer. Unlike fe2o3-amqp's, it needs no allocation for its delivery tag.
#[derive(Debug, Clone, Default)]
pub struct Transfer {
    /// The sender's handle for the link.
    pub handle: u32,
    /// Mandatory on the first frame of a delivery.
    pub delivery_id: Option<u32>,
    /// Mandatory on the first frame.
    pub tag: Option<Tag>,
    /// Mandatory on the first frame.
    pub message_format: Option<u32>,
    /// Whether the sender has settled the delivery.
    pub settled: Option<bool>,
    /// Whether further frames of this delivery follow.
    pub more: bool,
    /// Overrides the link's receiver settle mode.
    pub rcv_settle_mode: Option<ReceiverSettleMode>,
    /// The state at the sender, such as the transaction that the delivery belongs to.
    pub state: Option<DeliveryState>,
    /// Whether this resumes a delivery of an earlier attachment.
    pub resume: bool,
    /// Whether the delivery is abandoned.
    pub aborted: bool,
}

impl Transfer {
    #[inline]
    pub(super) fn read(mut fields: Items<'_>) -> Result<Self> {
        Ok(Self {
            handle: fields.mandatory("handle")?,
            delivery_id: fields.field()?,
            tag: fields.field()?.map(Tag::new).transpose()?,
            message_format: fields.field()?,
            settled: fields.field()?,
            more: fields.field()?.unwrap_or(false),
            rcv_settle_mode: match fields.field::<u8>()? {
                None => None,
                Some(0) => Some(ReceiverSettleMode::First),
                Some(1) => Some(ReceiverSettleMode::Second),
                Some(_) => return Err(DecodeError::Malformed("unknown receiver settle mode")),
            },
            state: fields.field()?,
            resume: fields.field()?.unwrap_or(false),
            aborted: fields.field()?.unwrap_or(false),
        })
    }
}

impl Encode for Transfer {
    #[inline]
    fn encode(&self, out: &mut Vec<u8>) {
        let mode = self.rcv_settle_mode.as_ref();
        Writer::new(out).composite(TRANSFER, |fields| {
            fields
                .put(self.handle)
                .put(self.delivery_id)
                .put(self.tag.as_ref().map(Tag::as_bytes))
                .put(self.message_format)
                .put(self.settled)
                .put(self.more.then_some(true));
            if mode.is_some() || self.state.is_some() || self.resume || self.aborted {
                fields
                    .put(mode.map(|mode| u8::from(*mode == ReceiverSettleMode::Second)))
                    .put(self.state.as_ref())
                    .put(self.resume.then_some(true))
                    .put(self.aborted.then_some(true));
            }
        });
    }
}

pub(super) fn read_flow(mut fields: Items<'_>) -> Result<Flow> {
    Ok(Flow {
        next_incoming_id: fields.field()?,
        incoming_window: fields.mandatory("incoming-window")?,
        next_outgoing_id: fields.mandatory("next-outgoing-id")?,
        outgoing_window: fields.mandatory("outgoing-window")?,
        handle: fields.field()?.map(Handle),
        delivery_count: fields.field()?,
        link_credit: fields.field()?,
        available: fields.field()?,
        drain: fields.field()?.unwrap_or(false),
        echo: fields.field()?.unwrap_or(false),
        properties: fields.field::<Encoded<'_>>()?.map(from_control).transpose()?,
    })
}

impl Encode for Flow {
    fn encode(&self, out: &mut Vec<u8>) {
        Writer::new(out).composite(FLOW, |fields| {
            fields
                .put(self.next_incoming_id)
                .put(self.incoming_window)
                .put(self.next_outgoing_id)
                .put(self.outgoing_window)
                .put(self.handle.as_ref().map(|handle| handle.0))
                .put(self.delivery_count)
                .put(self.link_credit)
                .put(self.available)
                .put(self.drain.then_some(true))
                .put(self.echo.then_some(true))
                .put(self.properties.as_ref().map(Control));
        });
    }
}

#[inline]
pub(super) fn read_disposition(mut fields: Items<'_>) -> Result<Disposition> {
    Ok(Disposition {
        role: if fields.mandatory("role")? { Role::Receiver } else { Role::Sender },
        first: fields.mandatory("first")?,
        last: fields.field()?,
        settled: fields.field()?.unwrap_or(false),
        state: fields.field()?,
        batchable: fields.field()?.unwrap_or(false),
    })
}

impl Encode for Disposition {
    #[inline]
    fn encode(&self, out: &mut Vec<u8>) {
        Writer::new(out).composite(DISPOSITION, |fields| {
            fields
                .put(self.role == Role::Receiver)
                .put(self.first)
                .put(self.last)
                .put(self.settled)
                .put(self.state.as_ref())
                .put(self.batchable.then_some(true));
        });
    }
}

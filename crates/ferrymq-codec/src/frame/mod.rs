//! Frames (AMQP 1.0, 2.3) and the performatives that they carry.

mod control;
mod delivery;
mod state;

use fe2o3_amqp::types::performatives::{
    Attach, Begin, Close, Detach, Disposition, End, Flow, Open,
};
use fe2o3_amqp::types::sasl::{SaslChallenge, SaslInit, SaslMechanisms, SaslOutcome, SaslResponse};

pub use control::{Control, MAX_CONTROL_VALUES, from_control};
pub use delivery::{Tag, Transfer};

use crate::encoded::{DescriptorRef, Encoded};
use crate::error::{DecodeError, Result};
use crate::writer::Encode;

/// The size of the fixed frame header, and of a protocol header.
pub const HEADER_SIZE: usize = 8;

/// The layer that a frame or protocol header belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layer {
    /// The connection itself.
    Amqp = 0,
    /// The authentication that may go before it.
    Sasl = 1,
}

impl Layer {
    /// The bytes with which each side starts this layer.
    pub const fn protocol_header(self) -> [u8; HEADER_SIZE] {
        match self {
            Self::Amqp => *b"AMQP\x00\x01\x00\x00",
            Self::Sasl => *b"AMQP\x03\x01\x00\x00",
        }
    }
}

/// The fixed header of a frame.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FrameHeader {
    /// The size of the whole frame.
    pub size: usize,
    /// Where the body starts; never past `size`.
    pub body_offset: usize,
    /// The frame type.
    pub layer: Layer,
    /// The sender's channel.
    pub channel: u16,
}

impl FrameHeader {
    /// Reads a header and checks that it is consistent.
    #[inline]
    pub fn parse(bytes: &[u8; HEADER_SIZE]) -> Result<Self> {
        let [s0, s1, s2, s3, offset, layer, c0, c1] = *bytes;
        let size = u32::from_be_bytes([s0, s1, s2, s3]) as usize;
        let body_offset = usize::from(offset) * 4;
        if body_offset < HEADER_SIZE || body_offset > size {
            return Err(DecodeError::Malformed("a frame's size or data offset is too small"));
        }
        let layer = match layer {
            0 => Layer::Amqp,
            1 => Layer::Sasl,
            _ => return Err(DecodeError::Malformed("unknown frame type")),
        };
        Ok(Self { size, body_offset, layer, channel: u16::from_be_bytes([c0, c1]) })
    }
}

/// Appends a frame whose body `body` writes, and returns its size. No body makes a heartbeat.
#[inline]
pub fn write(
    out: &mut Vec<u8>,
    layer: Layer,
    channel: u16,
    body: impl FnOnce(&mut Vec<u8>),
) -> usize {
    let start = out.len();
    let [high, low] = channel.to_be_bytes();
    out.extend_from_slice(&[0, 0, 0, 0, 2, layer as u8, high, low]);
    body(out);
    let size = out.len() - start;
    out[start..start + 4].copy_from_slice(&(size as u32).to_be_bytes());
    size
}

/// The body of an AMQP frame. The rare, large ones are boxed to keep the frequent ones cheap.
#[derive(Debug, Clone)]
#[expect(missing_docs, reason = "each variant is the performative of its name")]
pub enum Performative {
    Open(Box<Open>),
    Begin(Box<Begin>),
    Attach(Box<Attach>),
    Flow(Flow),
    Transfer(Transfer),
    Disposition(Disposition),
    Detach(Detach),
    End(End),
    Close(Close),
}

impl Performative {
    /// Takes the performative off the front of a frame body, which leaves the payload.
    #[inline]
    pub fn take(body: &mut &[u8]) -> Result<Self> {
        let whole = Encoded::take(body)?;
        let (descriptor, fields) = whole.described()?;
        Ok(match code_of(descriptor) {
            delivery::TRANSFER => Self::Transfer(Transfer::read(fields.list()?)?),
            delivery::DISPOSITION => Self::Disposition(delivery::read_disposition(fields.list()?)?),
            delivery::FLOW => Self::Flow(delivery::read_flow(fields.list()?)?),
            0x10 => Self::Open(Box::new(from_control(whole)?)),
            0x11 => Self::Begin(Box::new(from_control(whole)?)),
            0x12 => Self::Attach(Box::new(from_control(whole)?)),
            0x16 => Self::Detach(from_control(whole)?),
            0x17 => Self::End(from_control(whole)?),
            0x18 => Self::Close(from_control(whole)?),
            _ => return Err(DecodeError::Malformed("unknown performative")),
        })
    }
}

impl Encode for Performative {
    fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Self::Open(open) => Control(open).encode(out),
            Self::Begin(begin) => Control(begin).encode(out),
            Self::Attach(attach) => Control(attach).encode(out),
            Self::Flow(flow) => flow.encode(out),
            Self::Transfer(transfer) => transfer.encode(out),
            Self::Disposition(disposition) => disposition.encode(out),
            Self::Detach(detach) => Control(detach).encode(out),
            Self::End(end) => Control(end).encode(out),
            Self::Close(close) => Control(close).encode(out),
        }
    }
}

/// The body of a SASL frame. It has no `Debug`, because it may hold a password.
#[expect(missing_docs, reason = "each variant is the SASL frame of its name")]
pub enum Sasl {
    Mechanisms(SaslMechanisms),
    Init(SaslInit),
    Challenge(SaslChallenge),
    Response(SaslResponse),
    Outcome(SaslOutcome),
}

impl Sasl {
    /// Reads a frame body.
    pub fn read(body: &[u8]) -> Result<Self> {
        let whole = Encoded::whole(body)?;
        Ok(match code_of(whole.described()?.0) {
            0x40 => Self::Mechanisms(from_control(whole)?),
            0x41 => Self::Init(from_control(whole)?),
            0x42 => Self::Challenge(from_control(whole)?),
            0x43 => Self::Response(from_control(whole)?),
            0x44 => Self::Outcome(from_control(whole)?),
            _ => return Err(DecodeError::Malformed("unknown SASL frame")),
        })
    }
}

/// The numeric form of a descriptor that frames use; 0 for an unknown name.
#[inline]
fn code_of(descriptor: DescriptorRef<'_>) -> u64 {
    const NAMES: [(&str, u64); 14] = [
        ("amqp:open:list", 0x10),
        ("amqp:begin:list", 0x11),
        ("amqp:attach:list", 0x12),
        ("amqp:flow:list", delivery::FLOW),
        ("amqp:transfer:list", delivery::TRANSFER),
        ("amqp:disposition:list", delivery::DISPOSITION),
        ("amqp:detach:list", 0x16),
        ("amqp:end:list", 0x17),
        ("amqp:close:list", 0x18),
        ("amqp:sasl-mechanisms:list", 0x40),
        ("amqp:sasl-init:list", 0x41),
        ("amqp:sasl-challenge:list", 0x42),
        ("amqp:sasl-response:list", 0x43),
        ("amqp:sasl-outcome:list", 0x44),
    ];
    match descriptor {
        DescriptorRef::Code(code) => code,
        DescriptorRef::Name(name) => {
            NAMES.iter().find(|(known, _)| *known == name).map_or(0, |(_, code)| *code)
        }
    }
}

//! Plain performatives, and frames that `serde_amqp` writes and reads without the engine's codec.

use ferrymq_amqp::types::definitions::Role;
use ferrymq_amqp::types::messaging::{DeliveryState, Source, Target};
use ferrymq_amqp::types::performatives::{
    Attach, Begin, Detach, Disposition, Flow, Open, Performative, Transfer,
};
use serde::Serialize;

pub const AMQP_HEADER: &[u8] = b"AMQP\x00\x01\x00\x00";
pub const SASL_HEADER: &[u8] = b"AMQP\x03\x01\x00\x00";

#[derive(Debug)]
pub struct Frame {
    pub size: usize,
    pub channel: u16,
    /// `None` in a heartbeat.
    pub performative: Option<Performative>,
    pub payload: Vec<u8>,
}

pub fn raw(kind: u8, channel: u16, body: &[u8]) -> Vec<u8> {
    let size = u32::try_from(body.len() + 8).unwrap();
    [&size.to_be_bytes()[..], &[2, kind], &channel.to_be_bytes(), body].concat()
}

pub fn amqp(channel: u16, performative: &impl Serialize, payload: &[u8]) -> Vec<u8> {
    raw(0, channel, &[&serde_amqp::to_vec(performative).unwrap(), payload].concat())
}

pub fn sasl(body: &impl Serialize) -> Vec<u8> {
    raw(1, 0, &serde_amqp::to_vec(body).unwrap())
}

/// Takes one frame off `bytes`, and returns its channel and body.
pub fn take_body<'a>(bytes: &mut &'a [u8]) -> (u16, &'a [u8]) {
    let size = u32::from_be_bytes(*bytes.first_chunk().unwrap()) as usize;
    let frame = bytes.split_off(..size).unwrap();
    (u16::from_be_bytes([frame[6], frame[7]]), &frame[8..])
}

pub fn parse(mut bytes: &[u8]) -> Vec<Frame> {
    let mut frames = Vec::new();
    while !bytes.is_empty() {
        let (channel, body) = take_body(&mut bytes);
        let (described, payload) = body.split_at(match *body {
            [] => 0,
            [0, 0x53, _, 0x45, ..] => 4,
            [0, 0x53, _, 0xc0, size, ..] => 5 + usize::from(size),
            [0, 0x53, _, 0xd0, a, b, c, d, ..] => 8 + u32::from_be_bytes([a, b, c, d]) as usize,
            _ => panic!("no performative in {body:02x?}"),
        });
        let performative = (!body.is_empty()).then(|| serde_amqp::from_slice(described).unwrap());
        frames.push(Frame { size: body.len() + 8, channel, performative, payload: payload.into() });
    }
    frames
}

pub fn open() -> Open {
    Open {
        container_id: "script".into(),
        hostname: None,
        max_frame_size: Default::default(),
        channel_max: Default::default(),
        idle_time_out: None,
        outgoing_locales: None,
        incoming_locales: None,
        offered_capabilities: None,
        desired_capabilities: None,
        properties: None,
    }
}

pub const WINDOW: u32 = 1 << 20;

pub fn begin() -> Begin {
    Begin {
        remote_channel: None,
        next_outgoing_id: 0,
        incoming_window: WINDOW,
        outgoing_window: WINDOW,
        handle_max: Default::default(),
        offered_capabilities: None,
        desired_capabilities: None,
        properties: None,
    }
}

pub fn attach(name: &str, handle: u32, role: Role) -> Attach {
    Attach {
        name: name.into(),
        handle: handle.into(),
        initial_delivery_count: (role == Role::Sender).then_some(0),
        role,
        snd_settle_mode: Default::default(),
        rcv_settle_mode: Default::default(),
        source: Some(Box::new(Source::builder().address("from").build())),
        target: Some(Box::new(Target::builder().address("to").build().into())),
        unsettled: None,
        incomplete_unsettled: false,
        max_message_size: None,
        offered_capabilities: None,
        desired_capabilities: None,
        properties: None,
    }
}

pub fn detach(handle: u32, closed: bool) -> Detach {
    Detach { handle: handle.into(), closed, error: None }
}

pub fn session_flow() -> Flow {
    Flow {
        next_incoming_id: Some(0),
        incoming_window: WINDOW,
        next_outgoing_id: 0,
        outgoing_window: WINDOW,
        handle: None,
        delivery_count: None,
        link_credit: None,
        available: None,
        drain: false,
        echo: false,
        properties: None,
    }
}

pub fn flow(handle: u32, count: u32, credit: u32) -> Flow {
    let (delivery_count, link_credit) = (Some(count), Some(credit));
    Flow { handle: Some(handle.into()), delivery_count, link_credit, ..session_flow() }
}

/// The first frame of a delivery.
pub fn transfer(handle: u32, id: u32) -> Transfer {
    Transfer {
        delivery_id: Some(id),
        delivery_tag: Some(id.to_le_bytes().to_vec().into()),
        message_format: Some(0),
        ..continuation(handle)
    }
}

pub fn continuation(handle: u32) -> Transfer {
    Transfer {
        handle: handle.into(),
        delivery_id: None,
        delivery_tag: None,
        message_format: None,
        settled: None,
        more: false,
        rcv_settle_mode: None,
        state: None,
        resume: false,
        aborted: false,
        batchable: false,
    }
}

pub fn with_more(transfer: Transfer) -> Transfer {
    Transfer { more: true, ..transfer }
}

/// A receiver's settling disposition.
pub fn disposition(first: u32, last: u32, state: DeliveryState) -> Disposition {
    let (last, state) = (Some(last), Some(state));
    Disposition { role: Role::Receiver, first, last, settled: true, state, batchable: false }
}

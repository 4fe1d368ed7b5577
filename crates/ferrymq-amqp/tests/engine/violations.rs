//! The error for each break of the protocol, and what it ends.

use ferrymq_amqp::Scope::{Connection, Link, Session};
use ferrymq_amqp::types::definitions::{
    AmqpError, ConnectionError, Fields, LinkError, ReceiverSettleMode, Role, SessionError,
};
use ferrymq_amqp::types::performatives::{Begin, End, Flow, Open, Transfer};
use ferrymq_amqp::{Config, Event};

use crate::harness::frames::{self, attach, transfer, with_more};
use crate::harness::{ACCEPTED, Script, config, expect_events};

/// The engine receives on handle 0, with a credit of 2, and sends on handle 1.
fn linked() -> Script {
    let mut script = Script::begun();
    script.inbound(0, 2);
    script.outbound(1, 2);
    script
}

#[test]
fn malformed_frame_headers() {
    let too_small = [0, 0, 0, 7, 2, 0, 0, 0];
    let low_offset = [0, 0, 0, 8, 1, 0, 0, 0];
    let high_offset = [0, 0, 0, 8, 3, 0, 0, 0];
    let sasl = [0, 0, 0, 8, 2, 1, 0, 0];
    let unknown_type = [0, 0, 0, 8, 2, 9, 0, 0];
    for header in [too_small, low_offset, high_offset, sasl, unknown_type] {
        let mut script = linked();
        script.engine.receive(&header);
        script.expect_error(Connection, ConnectionError::FramingError);
    }
}

#[test]
fn undecodable_bodies() {
    let whole = serde_amqp::to_vec(&attach("a", 2, Role::Sender)).unwrap();
    let nest = |inner: Vec<u8>, _| {
        [&[0xd0][..], &(inner.len() as u32 + 4).to_be_bytes(), &[0, 0, 0, 1], &inner].concat()
    };
    let nested = [&b"\x00\x53\x12"[..], &(0..5000).fold(vec![0x45], nest)].concat();
    let long_tag = Transfer { delivery_tag: Some(vec![0; 33].into()), ..transfer(0, 0) };
    for body in [
        &whole[..whole.len() - 1],
        &nested,
        &serde_amqp::to_vec(&long_tag).unwrap(),
        b"\x00\x53\x19\x45",
        b"\x00\x53\x14\x45",
        b"\x00\x53\x12\xd0\xff\xff\xff\xff\xff\xff\xff\xff",
    ] {
        let mut script = linked();
        script.engine.receive(&frames::raw(0, 0, body));
        script.expect_error(Connection, AmqpError::DecodeError);
    }
}

#[test]
fn a_frame_before_the_open() {
    Script::greeted(config())
        .send(frames::begin())
        .expect_error(Connection, AmqpError::IllegalState);
    Script::greeted(config())
        .send(transfer(0, 0))
        .expect_error(Connection, AmqpError::IllegalState);
}

#[test]
fn an_open_with_unusable_limits() {
    let tiny_frames = Open { max_frame_size: 511.into(), ..frames::open() };
    let mut script = Script::greeted(config());
    script.send(tiny_frames).expect_error(Connection, ConnectionError::FramingError);
    let impatient = Open { idle_time_out: Some(1), ..frames::open() };
    Script::greeted(config()).send(impatient).expect_error(Connection, AmqpError::InvalidField);
}

#[test]
fn an_open_on_another_channel() {
    let mut script = Script::greeted(config());
    script.send_on(1, frames::open()).expect_error(Connection, ConnectionError::FramingError);
}

#[test]
fn a_second_open_or_begin() {
    linked().send(frames::open()).expect_error(Connection, AmqpError::IllegalState);
    linked().send(frames::begin()).expect_error(Connection, AmqpError::IllegalState);
}

#[test]
fn an_answer_to_a_begin_that_was_never_sent() {
    for ours in [0, 9] {
        let begin = Begin { remote_channel: Some(ours), ..frames::begin() };
        linked().send_on(1, begin).expect_error(Connection, ConnectionError::FramingError);
    }
}

#[test]
fn a_channel_without_a_session() {
    linked().send_on(1, transfer(0, 0)).expect_error(Connection, ConnectionError::FramingError);
    linked()
        .send_on(1, End { error: None })
        .expect_error(Connection, ConnectionError::FramingError);
}

#[test]
fn a_handle_in_use() {
    linked().send(attach("b", 0, Role::Sender)).expect_error(Connection, SessionError::HandleInUse);
}

#[test]
fn a_handle_without_a_link() {
    linked().send(transfer(9, 0)).expect_error(Session, SessionError::UnattachedHandle);
    linked().send(frames::flow(9, 0, 1)).expect_error(Session, SessionError::UnattachedHandle);
    linked().send(frames::detach(9, true)).expect_error(Session, SessionError::UnattachedHandle);
}

#[test]
fn a_transfer_outside_the_window() {
    let mut script = Script::configured(Config { incoming_window: 0, ..config() });
    script.inbound(0, 1);
    script.send(transfer(0, 0)).expect_error(Session, SessionError::WindowViolation);
}

#[test]
fn a_range_that_runs_backwards() {
    linked()
        .send(frames::disposition(5, 4, ACCEPTED))
        .expect_error(Session, AmqpError::InvalidField);
}

#[test]
fn a_transfer_without_credit() {
    let mut script = linked();
    script.send(transfer(0, 0)).send(transfer(0, 1));
    expect_events!(script.engine, [Event::Delivery(_), Event::Delivery(_)]);
    script.send(transfer(0, 2)).expect_error(Link, LinkError::TransferLimitExceeded);
}

#[test]
fn a_transfer_from_the_receiver() {
    linked().send(transfer(1, 0)).expect_error(Link, AmqpError::NotAllowed);
}

#[test]
fn a_first_transfer_with_wrong_fields() {
    for first in [
        Transfer { delivery_id: None, ..transfer(0, 0) },
        Transfer { delivery_tag: None, ..transfer(0, 0) },
        Transfer { rcv_settle_mode: Some(ReceiverSettleMode::Second), ..transfer(0, 0) },
    ] {
        linked().send(first).expect_error(Link, AmqpError::InvalidField);
    }
}

#[test]
fn a_delivery_inside_another() {
    let mut script = linked();
    script.send(with_more(transfer(0, 0))).send(transfer(0, 1));
    script.expect_error(Link, AmqpError::InvalidField);
}

#[test]
fn a_message_format_that_changes_within_a_delivery() {
    let last = Transfer { message_format: Some(1), ..frames::continuation(0) };
    linked().send(with_more(transfer(0, 0))).send(last).expect_error(Link, AmqpError::InvalidField);
}

#[test]
fn transactional_acquisition_is_declined() {
    let mut properties = Fields::new();
    properties.insert("txn-id".into(), "txn".into());
    let flow = Flow { properties: Some(properties), ..frames::flow(1, 0, 1) };
    linked().send(flow).expect_error(Link, AmqpError::NotImplemented);
}

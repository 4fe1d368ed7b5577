//! Each limit, at its edge and past it.

use ferrymq_amqp::types::definitions::{AmqpError, ConnectionError, LinkError, Role};
use ferrymq_amqp::types::messaging::{DeliveryState, Rejected};
use ferrymq_amqp::types::performatives::{Begin, Open, Performative};
use ferrymq_amqp::{Config, Event, Refusal, Scope, error};

use crate::harness::frames::{self, attach, continuation, transfer, with_more};
use crate::harness::{Pair, Script, condition_of, config, expect_events, expect_frames, payload};

fn small_frames() -> Open {
    Open { max_frame_size: 512.into(), ..frames::open() }
}

#[test]
fn a_frame_over_the_limit_is_refused_from_its_header() {
    let mut script = Script::configured(Config { max_frame_size: 512, ..config() });
    script.inbound(0, 2);
    let room = 512 - frames::amqp(0, &transfer(0, 0), &[]).len();
    script.send_with(transfer(0, 0), &payload(room));
    expect_events!(script.engine, [Event::Delivery(_)]);
    script.engine.receive(&frames::amqp(0, &transfer(0, 0), &payload(room + 1))[..8]);
    script.expect_error(Scope::Connection, ConnectionError::FramingError);
}

#[test]
fn a_sasl_frame_has_a_limit_of_its_own() {
    let mut server = Script::silent(config()).engine;
    server.receive(frames::SASL_HEADER);
    server.receive(&frames::raw(1, 0, &payload(16 << 10))[..8]);
    assert_eq!(condition_of(&server.closing_cause()), ConnectionError::FramingError.into());
}

#[test]
fn a_message_over_the_limit_ends_only_its_link() {
    let mut script = Script::configured(Config { max_message_size: 100, ..config() });
    script.inbound(0, 2);
    script.inbound(1, 1);
    script.send_with(with_more(transfer(0, 0)), &payload(100));
    script.send_with(with_more(continuation(0)), b"x");
    script.expect_error(Scope::Link, LinkError::MessageSizeExceeded);
    script.send_with(continuation(0), b"late").send_with(transfer(1, 1), &payload(100));
    expect_events!(script.engine, [Event::Delivery(_)]);
}

#[test]
fn a_message_over_the_limit_does_not_close_our_subscription() {
    let mut pair = Pair::open_with(Config { max_message_size: 100, ..config() }, config());
    let session = pair.session();
    let (receiver, sender) = pair.attach(session, attach("durable", 0, Role::Receiver));
    pair.client.grant(receiver, 1);
    pair.run();
    pair.server.send_body(sender, &payload(101), Some(1));
    pair.run();
    expect_events!(pair.server, [Event::Credit(_), Event::Detached(link)] => {
        assert_eq!(condition_of(&link.cause), LinkError::MessageSizeExceeded.into());
        assert!(!link.closed && link.unsettled == [1]);
    });
}

#[test]
fn half_received_messages_share_a_limit() {
    let mut script = Script::configured(Config { max_message_size: 100, ..config() });
    for handle in 0..4 {
        script.inbound(handle, 1);
    }
    for handle in 0..3 {
        expect_events!(script.engine, []);
        script.send_with(with_more(transfer(handle, handle)), &payload(100));
    }
    script.expect_error(Scope::Link, AmqpError::ResourceLimitExceeded);
    script.send(frames::detach(0, true));
    script.send_with(with_more(transfer(3, 3)), &payload(100)).send(continuation(3));
    expect_events!(script.engine, [Event::Detached(_), Event::Delivery(_)]);
}

#[test]
fn sessions_stop_at_the_lower_channel_max() {
    let small = || Config { channel_max: 1, ..config() };
    for mut pair in [Pair::open_with(small(), config()), Pair::open_with(config(), small())] {
        let first = pair.session();
        pair.session();
        assert_eq!(pair.client.begin(), Err(Refusal::TooManySessions));
        pair.client.end(first, None);
        pair.run();
        assert!(pair.client.begin().is_ok());
    }
    let mut script = Script::configured(small());
    script.send_on(2, frames::begin());
    script.expect_error(Scope::Connection, ConnectionError::FramingError);
}

#[test]
fn our_links_stop_at_the_peers_handle_max() {
    let begin = Begin { handle_max: 0.into(), ..frames::begin() };
    let mut script = Script::begun_with(config(), frames::open(), begin);
    let link = script.inbound(0, 0);
    let session = script.engine.session_of(link).unwrap();
    assert_eq!(
        script.engine.attach(session, attach("b", 0, Role::Sender)),
        Err(Refusal::TooManyLinks)
    );
}

#[test]
fn the_peers_links_stop_at_our_limit() {
    let full = || {
        let mut script = Script::configured(Config { max_links: 2, ..config() });
        script.inbound(0, 0);
        script.inbound(1, 0);
        script
    };
    let mut script = full();
    script.send(attach("c", 2, Role::Sender));
    script.expect_error(Scope::Connection, ConnectionError::FramingError);
    let mut script = full();
    script.send_on(1, frames::begin()).send_on(1, attach("c", 0, Role::Sender));
    script.expect_error(Scope::Connection, AmqpError::ResourceLimitExceeded);
}

#[test]
fn unwritten_output_holds_back_further_sends() {
    let mut script = Script::begun();
    let link = script.outbound(0, 10_000);
    while script.engine.can_send(link) {
        script.engine.send_body(link, &payload(1000), None);
    }
    assert!(script.engine.take_output().len() < 300_000);
    assert!(script.engine.can_send(link));
}

#[test]
fn long_errors_are_cut_to_the_peers_frame_size() {
    let mut script = Script::begun_with(config(), small_frames(), frames::begin());
    let link = script.inbound(0, 1);
    let session = script.engine.session_of(link).unwrap();
    let receipt = script.send(transfer(0, 0)).engine.deliveries()[0].receipt;
    let long = || Some(error(AmqpError::InternalError, "€".repeat(1000)));
    script.engine.settle(receipt, &DeliveryState::Rejected(Rejected { error: long() }));
    script.engine.detach(link, true, long());
    script.engine.end(session, long());
    script.engine.close(long());
    assert!(script.frames().iter().map(|frame| frame.size <= 512).eq([true; 4]));
}

#[test]
fn an_attach_that_cannot_fit_closes_the_connection() {
    let mut script = Script::begun_with(config(), small_frames(), frames::begin());
    script.send(attach(&"n".repeat(600), 0, Role::Sender));
    script.expect_error(Scope::Connection, AmqpError::FrameSizeTooSmall);
}

#[test]
fn an_open_that_cannot_fit_gives_way_to_a_short_one_and_a_close() {
    let mut script = Script::greeted(Config::new("n".repeat(600)));
    script.send(small_frames());
    expect_frames!(script, [Performative::Open(_), Performative::Close(close)] => {
        assert_eq!(close.error.as_ref().unwrap().condition, AmqpError::FrameSizeTooSmall.into());
    });
}

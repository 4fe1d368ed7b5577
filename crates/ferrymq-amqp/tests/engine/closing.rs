//! The ways in which a connection ends.

use std::io;

use ferrymq_amqp::types::definitions::ConnectionError;
use ferrymq_amqp::types::performatives::{Close, Performative};
use ferrymq_amqp::{Cause, Event, Refusal, Scope, error};

use crate::harness::{Pair, Script, condition_of, config, expect_events, expect_frames, frames};

#[test]
fn a_close_ends_links_then_sessions_then_the_connection() {
    let mut pair = Pair::open();
    pair.link("a", 1);
    pair.client.close(None);
    assert_eq!(pair.client.begin(), Err(Refusal::Closed));
    pair.run();
    for end in [&mut pair.client, &mut pair.server] {
        expect_events!(end, [Event::Detached(link), Event::Ended(..), Event::Closed(cause)] => {
            assert!(link.scope == Scope::Connection && cause.is_clean());
        });
        assert!(end.is_finished());
    }
}

#[test]
fn closes_may_cross() {
    let mut pair = Pair::open();
    pair.client.close(None);
    pair.server.close(Some(error(ConnectionError::ConnectionForced, "stopping\n\x1b[2J")));
    pair.run();
    for end in [&mut pair.client, &mut pair.server] {
        let cause = end.closing_cause();
        assert_eq!(condition_of(&cause), ConnectionError::ConnectionForced.into());
        assert!(!cause.to_string().contains(char::is_control) && end.is_finished());
    }
}

#[test]
fn a_close_is_answered_on_the_poll_after_its_event() {
    let mut script = Script::begun();
    script.send(Close { error: None });
    assert!(matches!(script.engine.poll_event(), Some(Event::Ended(..))));
    assert!(matches!(script.engine.poll_event(), Some(Event::Closed(_))));
    assert!(script.engine.output().is_empty() && !script.engine.is_finished());
    expect_frames!(script, [Performative::Close(Close { error: None })]);
    assert!(script.engine.is_finished());
}

#[test]
fn a_refused_connection_is_opened_first() {
    let mut script = Script::greeted(config());
    script.send(frames::open()).send(frames::begin()).engine.poll_event().unwrap();
    script.engine.close(Some(error(ConnectionError::ConnectionForced, "no room")));
    expect_frames!(script, [Performative::Open(_), Performative::Close(_)]);
}

#[test]
fn a_lost_transport_returns_every_token() {
    let mut script = Script::begun();
    let link = script.outbound(0, 2);
    (0..2).for_each(|token| script.engine.send_body(link, b"x", Some(token)));
    script.engine.lose_transport(io::ErrorKind::ConnectionReset.into());
    script.engine.lose_transport(io::ErrorKind::BrokenPipe.into());
    expect_events!(script.engine, [Event::Detached(link), Event::Ended(..), Event::Closed(cause)] => {
        assert_eq!(link.unsettled, [0, 1]);
        assert!(matches!(**cause, Cause::Lost(_)));
    });
    assert!(script.engine.is_finished() && script.engine.deadline().is_none());
}

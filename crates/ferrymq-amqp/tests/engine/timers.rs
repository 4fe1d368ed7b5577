//! Heartbeats and time-outs, on a virtual clock.

use std::io;
use std::time::Duration;

use ferrymq_amqp::types::definitions::AmqpError;
use ferrymq_amqp::types::performatives::{Open, Performative};
use ferrymq_amqp::{Cause, Config, Event, Scope};

use crate::harness::{Pair, Script, config, expect_events, expect_frames, frames};

/// Ticks from deadline to deadline until `is_done`, and returns the time since the start.
fn tick_until(script: &mut Script, mut is_done: impl FnMut(&mut Script) -> bool) -> Duration {
    for _ in 0..100 {
        let now = script.engine.deadline().expect("no timer is running");
        script.engine.tick(now);
        if is_done(script) {
            return now - script.start;
        }
    }
    panic!("nothing happened");
}

#[track_caller]
fn assert_times_out(mut script: Script, limit: Duration) {
    script.engine.events();
    assert_eq!(tick_until(&mut script, |script| script.engine.has_events()), limit);
    let cause = script.engine.closing_cause();
    assert!(matches!(cause, Cause::Lost(error) if error.kind() == io::ErrorKind::TimedOut));
    assert!(script.engine.is_finished());
}

#[test]
fn heartbeats_keep_a_quiet_connection_open() {
    let every = |seconds| Config { idle_timeout: Some(Duration::from_secs(seconds)), ..config() };
    let never = Config { idle_timeout: None, ..config() };
    for (client, server) in [(every(2), every(60)), (never, every(5)), (every(5), every(0))] {
        let mut pair = Pair::open_with(client, server);
        pair.advance(Duration::from_secs(600));
        expect_events!(pair.client, []);
        expect_events!(pair.server, []);
    }
}

#[test]
fn half_of_the_idle_timeout_is_announced() {
    let mut script = Script::greeted(config());
    script.send(frames::open());
    expect_frames!(script, [Performative::Open(open)] => assert_eq!(open.idle_time_out, Some(30_000)));
}

#[test]
fn heartbeats_come_at_half_of_the_peers_limit() {
    let open = Open { idle_time_out: Some(1000), ..frames::open() };
    let mut script = Script::begun_with(config(), open, frames::begin());
    for beat in 1..=5 {
        let time = tick_until(
            &mut script,
            |script| matches!(&script.frames()[..], [frame] if frame.performative.is_none()),
        );
        assert_eq!(time, Duration::from_millis(500) * beat);
    }
}

#[test]
fn a_silent_peer_is_closed_and_then_dropped() {
    let mut script = Script::begun();
    let time = tick_until(&mut script, |script| script.engine.has_events());
    assert!((60..=75).contains(&time.as_secs()));
    script.expect_error(Scope::Connection, AmqpError::ResourceLimitExceeded);
    let dropped = tick_until(&mut script, |script| script.engine.is_finished());
    assert_eq!(dropped - time, config().close_timeout);
    expect_events!(script.engine, []);
}

#[test]
fn the_handshake_has_a_time_limit() {
    let mut script = Script::silent(config());
    script.engine.receive(frames::SASL_HEADER);
    assert_times_out(script, config().handshake_timeout);
}

#[test]
fn the_open_has_a_time_limit_of_its_own() {
    assert_times_out(Script::greeted(config()), config().open_timeout);
}

#[test]
fn the_answer_to_a_close_has_a_time_limit() {
    let mut script = Script::begun();
    script.engine.close(None);
    expect_events!(script.engine, [Event::Ended(..)]);
    assert_times_out(script, config().close_timeout);
}

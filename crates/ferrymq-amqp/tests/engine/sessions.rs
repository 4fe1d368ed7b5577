//! Sessions and their windows.

use std::collections::HashSet;

use ferrymq_amqp::types::definitions::{AmqpError, Role};
use ferrymq_amqp::types::performatives::{Begin, End, Flow, Open, Performative};
use ferrymq_amqp::{Cause, Config, Event, Refusal, Scope, error};

use crate::harness::{Pair, Script, config, expect_events, expect_frames, frames, payload};

#[test]
fn many_sessions_and_links_keep_their_messages_apart() {
    let mut pair = Pair::open();
    let mut links = Vec::new();
    for _ in 0..20 {
        let session = pair.session();
        for _ in 0..10 {
            let name = links.len().to_string();
            links.push(pair.attach(session, frames::attach(&name, 0, Role::Sender)));
        }
    }
    assert_eq!(links.iter().map(|(_, receiver)| receiver).collect::<HashSet<_>>().len(), 200);
    links.iter().for_each(|(_, receiver)| pair.server.grant(*receiver, 1));
    pair.run();
    for (number, (sender, _)) in (0..).zip(&links) {
        pair.client.send_body(*sender, &[number], None);
    }
    pair.run();
    let arrived: Vec<_> = pair.server.deliveries().iter().map(|d| (d.payload[0], d.link)).collect();
    assert_eq!(arrived, (0..).zip(links.iter().map(|ends| ends.1)).collect::<Vec<_>>());
}

#[test]
fn each_end_chooses_its_own_channels_and_handles() {
    let mut script = Script::begun();
    script.send_on(900, frames::begin()).send_on(900, frames::attach("a", 777, Role::Sender));
    assert!(script.frames().iter().map(|frame| frame.channel).eq([1, 1]));
    script.send_on(900, frames::detach(777, true)).send_on(900, End { error: None });
    expect_frames!(script, [Performative::Detach(detach), Performative::End(_)] => {
        assert_eq!(detach.handle.0, 0);
    });
}

#[test]
fn a_small_window_keeps_renewing() {
    for incoming_window in [1, 2, 7] {
        let server = Config { incoming_window, max_frame_size: 512, ..config() };
        let mut pair = Pair::open_with(config(), server);
        let (sender, _) = pair.link("a", 50);
        let body = payload(3000);
        for _ in 0..50 {
            pair.client.send_body(sender, &body, None);
            pair.run();
        }
        assert!(pair.server.deliveries().iter().map(|found| found.payload == body).eq([true; 50]));
    }
}

#[test]
fn the_peers_window_counts_frames_in_transit() {
    let open = Open { max_frame_size: 512.into(), ..frames::open() };
    let mut script = Script::begun_with(config(), open, frames::begin());
    let link = script.outbound(0, 5);
    let window = |seen, incoming_window| Flow {
        next_incoming_id: Some(seen),
        incoming_window,
        ..frames::session_flow()
    };
    script.send(window(0, 2)).engine.poll();
    script.engine.send_body(link, &payload(2000), None);
    assert_eq!(script.frames().len(), 2);
    assert!(script.engine.is_sending(link) && !script.engine.can_send(link));
    assert_eq!(script.send(window(1, 1)).frames().len(), 0);
    assert_eq!(script.send(window(1, 2)).frames().len(), 1);
    assert_eq!(script.send(window(3, 9)).frames().len(), 2);
    assert!(!script.engine.is_sending(link) && script.engine.can_send(link));
}

#[test]
fn transfer_ids_wrap() {
    let begin = Begin { next_outgoing_id: u32::MAX - 1, ..frames::begin() };
    let config = Config { incoming_window: 6, ..config() };
    let mut script = Script::begun_with(config, frames::open(), begin);
    script.inbound(0, 5);
    for id in 0..3 {
        script.send(frames::transfer(0, id));
    }
    expect_frames!(script, [Performative::Flow(flow)] => {
        assert_eq!((flow.next_incoming_id, flow.incoming_window), (Some(1), 6));
    });
}

#[test]
fn ending_a_session_ends_its_links_and_no_others() {
    let mut pair = Pair::open();
    let (sender, _) = pair.link("a", 1);
    let (other, _) = pair.link("b", 1);
    pair.client.send_body(sender, b"x", Some(7));
    let session = pair.client.session_of(sender).unwrap();
    pair.client.end(session, None);
    expect_events!(pair.client, [Event::Detached(detached)] => {
        assert_eq!((detached.scope, &detached.unsettled[..]), (Scope::Session, &[7][..]));
    });
    pair.run();
    let cause = expect_events!(pair.client, [Event::Ended(_, cause)] => *cause.clone());
    assert!(matches!(cause, Cause::Local(None)));
    expect_events!(pair.server, [Event::Delivery(_), Event::Detached(_), Event::Ended(..)]);
    assert!(pair.client.can_send(other));
}

#[test]
fn the_id_of_an_ended_session_does_not_name_its_successor() {
    let mut pair = Pair::open();
    let old = pair.client.begin().unwrap();
    pair.client.end(old, Some(error(AmqpError::InternalError, "changed my mind")));
    pair.run();
    expect_events!(pair.client, [Event::Ended(..)]);
    expect_events!(pair.server, [Event::Begun(_), Event::Ended(..)]);
    pair.session();
    pair.client.end(old, None);
    assert_eq!(pair.client.attach(old, frames::attach("a", 0, Role::Sender)), Err(Refusal::Closed));
    assert!(pair.client.output().is_empty());
}

#[test]
fn frames_that_cross_our_end_are_ignored() {
    let mut script = Script::begun();
    let link = script.inbound(0, 1);
    let session = script.engine.session_of(link).unwrap();
    script.engine.end(session, None);
    script.send(frames::transfer(0, 0)).send(frames::attach("b", 1, Role::Sender));
    script.send(End { error: None });
    expect_events!(script.engine, [Event::Detached(_), Event::Ended(..)]);
    expect_frames!(script, [Performative::End(_)]);
}

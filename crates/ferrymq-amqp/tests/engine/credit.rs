//! Credit, drain and echo.

use ferrymq_amqp::types::definitions::Role;
use ferrymq_amqp::types::performatives::{Attach, Flow, Performative};
use ferrymq_amqp::{Config, Event};

use crate::harness::{Pair, Script, config, expect_events, expect_frames, frames, payload};

#[test]
fn credit_allows_for_deliveries_in_transit() {
    let mut script = Script::begun();
    let link = script.outbound(0, 3);
    (0..3).for_each(|_| script.engine.send_body(link, b"x", None));
    assert!(!script.engine.can_send(link));
    for (count, credit, left) in [(1, 5, 3), (0, 2, 0), (3, 1, 1)] {
        script.send(frames::flow(0, count, credit)).engine.poll();
        assert_eq!(script.engine.credit(link), left);
    }
}

#[test]
fn messages_on_their_way_survive_a_reduction() {
    let mut pair = Pair::open();
    let (sender, receiver) = pair.link("a", 5);
    (0..3).for_each(|_| pair.client.send_body(sender, b"x", None));
    pair.server.grant(receiver, 0);
    pair.run();
    expect_events!(pair.server, [Event::Delivery(_), Event::Delivery(_), Event::Delivery(_)]);
    assert_eq!(pair.client.credit(sender), 0);
}

#[test]
fn a_drain_ends_after_the_messages_that_it_found() {
    for (credit, waiting) in [(5, 0), (5, 2), (2, 2), (u32::MAX, 1)] {
        let mut pair = Pair::open();
        let (sender, receiver) = pair.link("a", 0);
        // Repeated, so that the delivery count wraps under the largest credit.
        for _ in 0..3 {
            pair.server.drain(receiver, credit);
            pair.run();
            assert!(pair.client.is_draining(sender));
            (0..waiting).for_each(|_| pair.client.send_body(sender, b"x", None));
            pair.client.finish_drain(sender);
            pair.run();
            expect_events!(pair.server, [messages @ .., Event::Drained(_)] => {
                assert_eq!(messages.len(), waiting);
            });
            assert_eq!((pair.client.credit(sender), pair.server.credit(receiver)), (0, 0));
            assert!(!pair.client.is_draining(sender) && !pair.server.is_draining(receiver));
        }
    }
}

#[test]
fn the_answer_to_a_drain_follows_a_long_message() {
    for size in [1, 1 << 20] {
        let mut script = Script::begun();
        let link = script.outbound(0, 0);
        script.send(Flow { drain: true, ..frames::flow(0, 0, 10) }).engine.poll();
        script.engine.send_body(link, &payload(size), None);
        script.engine.finish_drain(link);
        expect_frames!(script, [.., Performative::Transfer(last), Performative::Flow(flow)] => {
            assert!(!last.more && flow.drain);
            assert_eq!((flow.delivery_count, flow.link_credit), (Some(10), Some(0)));
        });
    }
}

#[test]
fn a_drain_waits_for_the_last_frame_of_its_last_message() {
    let mut pair = Pair::open_with(config(), Config { max_frame_size: 512, ..config() });
    let (sender, receiver) = pair.link("a", 1);
    pair.server.drain(receiver, 1);
    pair.client.send_body(sender, &payload(2000), None);
    pair.run();
    expect_events!(pair.server, [Event::Delivery(_), Event::Drained(_)]);
}

#[test]
fn a_grant_that_crosses_the_answer_to_a_drain_holds() {
    let mut pair = Pair::open();
    let (sender, receiver) = pair.link("a", 0);
    pair.server.drain(receiver, 10);
    pair.run();
    pair.client.finish_drain(sender);
    pair.server.grant(receiver, 10);
    pair.run();
    expect_events!(pair.server, []);
    assert_eq!((pair.client.credit(sender), pair.server.credit(receiver)), (10, 10));
}

#[test]
fn an_echo_is_answered_without_asking_for_one() {
    let mut script = Script::begun();
    script.outbound(0, 0);
    script.inbound(1, 7);
    for flow in [frames::session_flow(), frames::flow(0, 0, 4), frames::flow(1, 0, 99)] {
        script.send(Flow { echo: true, ..flow });
    }
    let answers = script.performatives().into_iter().map(|frame| match frame {
        Performative::Flow(flow) => (flow.link_credit, flow.echo),
        other => panic!("unexpected frame: {other:?}"),
    });
    assert!(answers.eq([(None, false), (Some(4), false), (Some(7), false)]));
}

#[test]
fn the_senders_delivery_count_wraps() {
    let mut script = Script::begun();
    let initial_delivery_count = Some(u32::MAX - 1);
    let attach = Attach { initial_delivery_count, ..frames::attach("a", 0, Role::Sender) };
    let link = script.inbound_as(attach, 0);
    script.engine.drain(link, 5);
    script.send(frames::transfer(0, 0)).send(frames::flow(0, 3, 0));
    expect_events!(script.engine, [Event::Delivery(_), Event::Drained(_)]);
    script.engine.grant(link, 1);
    expect_frames!(script, [_, Performative::Flow(flow)] => assert_eq!(flow.delivery_count, Some(3)));
}

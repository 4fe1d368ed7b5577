//! Messages in one frame and in many.

use ferrymq_amqp::types::definitions::Role;
use ferrymq_amqp::types::performatives::{Attach, Open, Performative, Transfer};
use ferrymq_amqp::{Config, Event};

use crate::harness::frames::{self, continuation, transfer, with_more};
use crate::harness::{Pair, Script, config, expect_events, expect_frames, payload};

#[test]
fn every_size_around_the_frame_size_is_cut_to_fit() {
    let open = Open { max_frame_size: 512.into(), ..frames::open() };
    let mut script = Script::begun_with(config(), open, frames::begin());
    let link = script.outbound(0, 2000);
    for size in (0..3).chain(460..520).chain(940..1030) {
        script.engine.send_body(link, &payload(size), Some(0));
        let frames = script.frames();
        for (number, frame) in (1..).zip(&frames) {
            let Some(Performative::Transfer(transfer)) = &frame.performative else { panic!() };
            assert!(frame.size <= 512 && transfer.more == (number < frames.len()));
        }
        assert!(frames.into_iter().flat_map(|frame| frame.payload).eq(payload(size)));
    }
}

#[test]
fn each_direction_has_its_own_frame_size() {
    let mut script = Script::configured(Config { max_frame_size: 512, ..config() });
    let link = script.outbound(0, 1);
    script.engine.send_body(link, &payload(100_000), None);
    assert_eq!(script.frames().len(), 1);

    let open = Open { max_frame_size: 512.into(), ..frames::open() };
    let mut script = Script::begun_with(config(), open, frames::begin());
    script.inbound(0, 1);
    script.send_with(transfer(0, 0), &payload(100_000));
    assert_eq!(script.engine.deliveries()[0].payload, payload(100_000));
}

#[test]
fn a_large_message_is_written_piece_by_piece() {
    let mut pair = Pair::open();
    let (sender, _) = pair.link("a", 2);
    let body = payload(50 << 20);
    pair.client.send_body(sender, &body, Some(1));
    assert!(pair.client.output().len() < 1 << 20 && !pair.client.can_send(sender));
    pair.run();
    assert!(pair.server.deliveries()[0].payload == body);
    assert!(pair.client.can_send(sender));
}

#[test]
fn input_may_come_a_byte_at_a_time() {
    let mut pair = Pair::open_with(config(), Config { max_frame_size: 512, ..config() });
    let (sender, _) = pair.link("a", 1);
    pair.client.send_body(sender, &payload(1500), None);
    for byte in pair.client.take_output() {
        expect_events!(pair.server, []);
        pair.server.receive(&[byte]);
    }
    assert_eq!(pair.server.deliveries()[0].payload, payload(1500));
}

#[test]
fn deliveries_of_two_links_may_interleave() {
    let mut script = Script::begun();
    let (first, second) = (script.inbound(0, 1), script.inbound(1, 1));
    script.send_with(with_more(transfer(0, 0)), b"a").send_with(with_more(transfer(1, 1)), b"x");
    script.send_with(with_more(transfer(0, 0)), b"b").send_with(continuation(1), b"y");
    script.send_with(Transfer { settled: Some(true), ..continuation(0) }, b"c");
    expect_events!(script.engine, [Event::Delivery(xy), Event::Delivery(abc)] => {
        assert_eq!((xy.link, &xy.payload[..], xy.receipt.is_presettled()), (second, &b"xy"[..], false));
        assert_eq!((abc.link, &abc.payload[..], abc.receipt.is_presettled()), (first, &b"abc"[..], true));
    });
}

#[test]
fn an_aborted_delivery_leaves_nothing_and_costs_no_credit() {
    let mut script = Script::begun();
    script.inbound(0, 1);
    script.send_with(with_more(transfer(0, 0)), b"lost");
    script.send_with(Transfer { aborted: true, ..with_more(continuation(0)) }, b"too");
    expect_frames!(script, [Performative::Flow(flow)] => {
        assert_eq!((flow.delivery_count, flow.link_credit), (Some(1), Some(1)));
    });
    script.send_with(transfer(0, 1), b"kept");
    expect_events!(script.engine, [Event::Delivery(found)] => assert_eq!(found.payload, "kept"));
}

#[test]
fn an_aborted_delivery_can_complete_a_drain() {
    let mut script = Script::begun();
    let link = script.inbound(0, 0);
    script.engine.drain(link, 1);
    script.send(Transfer { aborted: true, ..transfer(0, 0) });
    expect_events!(script.engine, [Event::Drained(_)]);
}

#[test]
fn a_resumed_delivery_is_ignored() {
    let mut script = Script::begun();
    script.inbound(0, 1);
    script.send_with(Transfer { resume: true, ..transfer(0, 0) }, b"old");
    expect_events!(script.engine, []);
}

#[test]
fn a_missing_delivery_count_and_message_format_are_tolerated() {
    let mut script = Script::begun();
    let attach = Attach { initial_delivery_count: None, ..frames::attach("a", 0, Role::Sender) };
    script.inbound_as(attach, 2);
    script.send(Transfer { message_format: None, ..transfer(0, 0) });
    script.send(Transfer { message_format: Some(7), ..transfer(0, 1) });
    assert!(script.engine.deliveries().iter().map(|found| found.format).eq([0, 7]));
}

#[test]
fn an_extended_header_is_skipped() {
    let mut script = Script::begun();
    script.inbound(0, 1);
    let body = [&[0xff; 4][..], &serde_amqp::to_vec(&transfer(0, 0)).unwrap(), b"x"].concat();
    let mut frame = frames::raw(0, 0, &body);
    frame[4] = 3;
    script.engine.receive(&frame);
    assert_eq!(script.engine.deliveries()[0].payload, "x");
}

//! Random, shuffled and damaged input never panics, hangs or breaks a promise about events.

use std::io;
use std::time::Instant;

use fastrand::Rng;
use ferrymq_amqp::types::definitions::Role;
use ferrymq_amqp::types::performatives::{Begin, Close, Disposition, End, Flow, Open, Transfer};
use ferrymq_amqp::types::primitives::Array;
use ferrymq_amqp::types::sasl::{SaslCode, SaslInit, SaslMechanisms, SaslOutcome};
use ferrymq_amqp::{Config, Connection, Credentials, Event};

use crate::harness::frames::{self, AMQP_HEADER, SASL_HEADER, amqp};
use crate::harness::{ACCEPTED, Ledger, Owner, config, for_seeds, payload};

/// An engine of either role, and what its peer says up to having a link in each direction.
fn conversation(rng: &mut Rng) -> (Owner, Vec<Vec<u8>>) {
    let config = Config { max_message_size: 1000, incoming_window: 8, max_links: 4, ..config() };
    let mut said = vec![SASL_HEADER.to_vec()];
    let engine = if rng.bool() {
        let initial_response = Some(b"\0ann\0pw".to_vec().into());
        let init = SaslInit { mechanism: "PLAIN".into(), initial_response, hostname: None };
        said.push(frames::sasl(&init));
        Connection::server(config, Instant::now())
    } else {
        let sasl_server_mechanisms = Array(vec!["ANONYMOUS".into()]);
        said.push(frames::sasl(&SaslMechanisms { sasl_server_mechanisms }));
        said.push(frames::sasl(&SaslOutcome { code: SaslCode::Ok, additional_data: None }));
        Connection::client(config, Credentials::Anonymous, Instant::now())
    };
    said.extend([
        AMQP_HEADER.to_vec(),
        amqp(0, &Open { max_frame_size: 512.into(), ..frames::open() }, &[]),
        amqp(0, &frames::begin(), &[]),
        amqp(0, &frames::attach("in", 0, Role::Sender), &[]),
        amqp(0, &frames::attach("out", 1, Role::Receiver), &[]),
        amqp(0, &frames::flow(1, 0, 5), &[]),
    ]);
    (Owner::new(engine), said)
}

/// Mostly small, and sometimes where serial arithmetic turns.
fn number(rng: &mut Rng) -> u32 {
    let base = rng.choice([0, 0, 0, 0, 0, 0, (1 << 31) - 3, u32::MAX - 2]).unwrap();
    rng.u32(..6).wrapping_add(base)
}

/// A well-formed frame that may make no sense.
fn any_frame(rng: &mut Rng) -> Vec<u8> {
    let handle = if rng.u8(..20) == 0 { rng.u32(..5) } else { rng.u32(..2) };
    let channel = u16::from(rng.u8(..100) == 0);
    let role = if rng.bool() { Role::Sender } else { Role::Receiver };
    match rng.u8(..100) {
        0 => amqp(channel, &Close { error: None }, &[]),
        1 => amqp(channel, &End { error: None }, &[]),
        2 => amqp(1, &Begin { incoming_window: number(rng), ..frames::begin() }, &[]),
        3..6 => {
            amqp(channel, &frames::attach(["in", "out"][rng.usize(..2)], rng.u32(2..4), role), &[])
        }
        6..8 => amqp(channel, &frames::detach(handle, rng.bool()), &[]),
        8..40 => {
            let mut flow = frames::flow(handle, number(rng), number(rng));
            (flow.next_incoming_id, flow.incoming_window) =
                (Some(number(rng)), number(rng) / 2 + 9);
            amqp(channel, &Flow { drain: rng.bool(), echo: rng.bool(), ..flow }, &[])
        }
        40..60 => {
            let first = number(rng);
            let range = frames::disposition(first, first.wrapping_add(number(rng) / 2), ACCEPTED);
            amqp(channel, &Disposition { role, settled: rng.bool(), ..range }, &[])
        }
        _ => {
            let [more, aborted, resume] = [3, 10, 20].map(|odds| rng.u8(..odds) == 0);
            let first = frames::transfer(handle / 2, u32::from(rng.u8(..20) == 0));
            amqp(channel, &Transfer { more, aborted, resume, ..first }, &payload(rng.usize(..400)))
        }
    }
}

/// Feeds `input` in random pieces to an owner that uses whatever it is offered.
fn endure(rng: &mut Rng, mut engine: Owner, mut input: &[u8]) {
    let mut ledger = Ledger::default();
    loop {
        let is_last = input.is_empty();
        if is_last {
            engine.lose_transport(io::ErrorKind::UnexpectedEof.into());
        }
        engine.receive(input.split_off(..rng.usize(1..300).min(input.len())).unwrap());
        while let Some(event) = engine.poll_event() {
            ledger.record(&event, |link| engine.session_of(link));
            match event {
                Event::Authenticate(_) => engine.authenticate(true),
                Event::Opened(_) => engine.open(|_| {}),
                Event::AttachRequested(link, attach) => {
                    engine.accept(link, *attach);
                    engine.drain(link, 20);
                }
                Event::Drained(link) => engine.grant(link, 20),
                Event::Delivery(delivery) => engine.settle(delivery.receipt, &ACCEPTED),
                Event::Credit(link) | Event::Settled { link, .. } if engine.can_send(link) => {
                    engine.send_body(
                        link,
                        &payload(rng.usize(..900)),
                        Some(ledger.new_token(link)),
                    );
                    engine.finish_drain(link);
                }
                _ => {}
            }
        }
        engine.take_output();
        if is_last {
            ledger.assert_balanced();
            return assert!(engine.is_finished());
        }
    }
}

#[test]
fn frames_that_make_no_sense() {
    for_seeds(500, |rng| {
        let (engine, mut said) = conversation(rng);
        said.extend((0..60).map(|_| any_frame(rng)));
        endure(rng, engine, &said.concat());
    });
}

#[test]
fn damaged_frames() {
    for_seeds(2000, |rng| {
        let (engine, mut said) = conversation(rng);
        said.extend((0..8).map(|_| any_frame(rng)));
        let mut input = said.concat();
        for _ in 0..rng.u8(1..4) {
            let at = rng.usize(..input.len().min(600));
            match rng.u8(..8) {
                0 => drop(input.remove(at)),
                1 => input.insert(at, rng.u8(..)),
                2..5 => input[at] = rng.u8(..),
                _ => {
                    input[at] =
                        rng.choice([0, 0x40, 0x45, 0xb0, 0xc1, 0xd0, 0xe0, 0xf0, 0xff]).unwrap()
                }
            }
        }
        endure(rng, engine, &input);
    });
}

#[test]
fn random_bytes_at_every_stage() {
    for_seeds(1000, |rng| {
        let (engine, mut said) = conversation(rng);
        said.truncate(rng.usize(..=said.len()));
        let mut noise = vec![0; rng.usize(..100)];
        rng.fill(&mut noise);
        let described = [&[0, 0x53, rng.u8(0x10..0x19)][..], &noise].concat();
        said.push(match rng.u8(..3) {
            0 => noise,
            1 => frames::raw(rng.u8(..2), 0, &noise),
            _ => frames::raw(0, 0, &described),
        });
        endure(rng, engine, &said.concat());
    });
}

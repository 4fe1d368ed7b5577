//! `ferrymq bench`.

use std::net::TcpListener;

use serde_json::Value;

use crate::fixture::{Broker, fails, ferrymq, succeeds};

fn report(broker: &Broker, flags: &str) -> Value {
    serde_json::from_str(&succeeds(&mut broker.run(&format!("bench --json {flags}")))).unwrap()
}

#[test]
fn every_shape_of_load_delivers_its_count() {
    let broker = Broker::in_memory();
    for (flags, received) in [
        ("", 101),
        ("--address plain --size 16B --persistent --window 1 --credit 1 --backlog 1", 101),
        ("--size 300KiB", 101),
        ("--producers 3 --consumers 4 --threads 2", 101),
        ("--producers 2 --consumers 2 --transaction 7 --backlog 3 --window 2", 101),
        ("--consumers 5 --selectors", 101),
        ("--rate 10000", 101),
        ("--queues 7 --consumers 7 --producers 2 --first 12", 101),
        ("topic://t --subscribers 30 --connections 4", 3030),
        ("topic://t --subscribers 3 --transaction 1", 303),
        ("topic://t --subscribers 30 --selectors", 101),
    ] {
        let report = report(&broker, &format!("--count 101 {flags}"));
        assert_eq!(
            (&report["sent"], &report["received"]),
            (&101.into(), &received.into()),
            "{flags}"
        );
        assert_eq!(report["leftovers"], 0, "{flags}");
    }
}

#[test]
fn a_timed_run_receives_all_that_it_sent() {
    let broker = Broker::in_memory();
    let report =
        report(&broker, &format!("--duration 500ms --broker-pid {}", broker.process.0.id()));
    assert_eq!(report["sent"], report["received"]);
    assert!(report["broker_cpu_us_per_message"].as_f64().unwrap() > 0.0);
}

#[test]
fn the_remains_of_an_earlier_run_are_not_counted() {
    let broker = Broker::in_memory();
    assert_eq!(report(&broker, "--count 20 --consumers 0")["received"], 0);
    let report = report(&broker, "--count 5");
    assert_eq!((&report["received"], &report["leftovers"]), (&5.into(), &20.into()));
}

#[test]
fn a_backlog_is_drained_in_parts() {
    let broker = Broker::in_memory();
    report(&broker, "--queues 3 --consumers 0 --count 50");
    let drain = "--queues 3 --consumers 3 --credit 4 --drain";
    for (first, count) in [(0, 1), (1, 30), (31, 19)] {
        let report = report(&broker, &format!("{drain} --first {first} --count {count}"));
        assert_eq!((&report["sent"], &report["received"]), (&0.into(), &count.into()));
    }
    fails(&mut broker.run(&format!("bench {drain} --count 1 --timeout 500ms")), "1 missing");
}

#[test]
fn a_drain_notices_a_gap() {
    let broker = Broker::in_memory();
    report(&broker, "--consumers 0 --first 1 --count 5");
    fails(&mut broker.run("bench --drain --count 5"), "in place of message 0");
}

#[test]
fn a_delayed_message_is_overtaken() {
    let broker = Broker::in_memory();
    report(&broker, "--consumers 0 --first 1 --count 1 --delay 1h");
    report(&broker, "--consumers 0 --count 1");
    assert_eq!(report(&broker, "--drain --count 1")["received"], 1);
}

#[test]
fn a_message_of_someone_else_stays_in_the_queue() {
    let broker = Broker::in_memory();
    broker.fill("queue://orders", "tea");
    fails(&mut broker.run("bench queue://orders --count 1"), "did not send");
    assert_eq!(succeeds(&mut broker.run("receive queue://orders --count 1")), "tea\n");
}

#[test]
fn a_missing_message_fails_the_run() {
    let broker = Broker::in_memory();
    let _rival = broker.spawn("receive queue://q --count 1 --raw");
    let mut bench = broker.run("bench queue://q --rate 100 --duration 30s");
    fails(&mut bench, "in place of message");
}

#[test]
fn a_silent_broker_is_given_up() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    fails(&mut ferrymq(&format!("bench --timeout 100ms --url amqp://{address}")), "no answer");
}

#[test]
fn a_stalled_run_is_given_up() {
    let broker = Broker::start(Broker::command("--in-memory").env("FERRYMQ_MAX_MEMORY", "1MiB"));
    fails(&mut broker.run("bench --consumers 0 --count 1000000 --timeout 1s"), "no progress in 1s");
}

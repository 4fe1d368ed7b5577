//! `ferrymq receive`, `browse` and `unsubscribe`.

use std::io::{BufRead, BufReader};

use crate::fixture::{Broker, fails, succeeds};

#[test]
fn a_count_leaves_the_rest_unmarked() {
    let broker = Broker::in_memory();
    broker.fill("queue://q", "a\nb\nc\n");
    assert_eq!(succeeds(&mut broker.run("receive queue://q --count 2")), "a\nb\n");
    let rest = broker.take_record("queue://q");
    assert_eq!((rest["body"].as_str(), rest["redelivered"].as_bool()), (Some("c"), Some(false)));
}

#[test]
fn a_count_that_is_not_reached_in_time_is_an_error() {
    let broker = Broker::in_memory();
    broker.fill("queue://q", "a");
    fails(&mut broker.run("receive queue://q --count 2 --timeout 0s"), "only 1 of 2");
    assert_eq!(succeeds(&mut broker.run("receive queue://q --timeout 10ms")), "");
}

#[test]
fn a_closed_pipe_loses_nothing() {
    let broker = Broker::in_memory();
    let mut receive = broker.spawn("receive queue://q");
    let mut output = BufReader::new(receive.0.stdout.take().unwrap()).lines();
    broker.fill("queue://q", "first");
    assert_eq!(output.next().unwrap().unwrap(), "first");
    drop(output);
    broker.fill("queue://q", "second\nthird");
    assert!(receive.wait().success());
    assert_eq!(broker.take("queue://q"), "second\nthird\n");
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_loses_nothing() {
    let broker = Broker::in_memory();
    broker.fill("queue://q", "a\nb");
    let mut receive = crate::fixture::process(&format!("receive queue://q --url {}", broker.url));
    receive.stdout(std::fs::File::create("/dev/full").unwrap());
    receive.stderr(std::process::Stdio::null());
    assert_eq!(crate::fixture::Running(receive.spawn().unwrap()).wait().code(), Some(1));
    assert_eq!(broker.take("queue://q"), "a\nb\n");
}

#[cfg(unix)]
#[test]
fn a_signal_ends_it_even_while_nobody_reads() {
    let broker = Broker::in_memory();
    let large = "x".repeat(1 << 20) + "\n";
    broker.fill("queue://q", &large);
    let mut receive = broker.spawn("receive queue://q");
    let mut output = BufReader::new(receive.0.stdout.take().unwrap());
    assert!(!output.fill_buf().unwrap().is_empty());
    assert!(receive.signal("TERM").success());
    assert!(broker.take("queue://q") == large);
}

#[test]
fn a_message_cannot_drive_the_terminal() {
    let broker = Broker::in_memory();
    let text = "\x1b[2J\u{9b}0m";
    succeeds(broker.run("send queue://q").args([text, "--jms-type", text]));
    succeeds(broker.run("send queue://q --body bytes").arg(text));
    let shown = succeeds(&mut broker.run("browse queue://q"));
    assert_eq!(shown, "\\u001b[2J\\u009b0m\n\\x1b[2J\\xc2\\x9b0m\n");
    let json = succeeds(&mut broker.run("browse queue://q --json"));
    assert!(!json.contains(['\x1b', '\u{9b}']), "{json:?}");
    assert_eq!(broker.take_record("queue://q")["body"], text);
}

#[test]
fn a_selector_picks_and_a_browser_leaves() {
    let broker = Broker::in_memory();
    for size in 1..=3 {
        succeeds(&mut broker.run(&format!("send queue://q m{size} -p size:int={size}")));
    }
    assert_eq!(succeeds(&mut broker.run("browse queue://q --selector size>1 --count 1")), "m2\n");
    assert_eq!(broker.take("queue://q --selector size=2"), "m2\n");
    assert_eq!(broker.take("queue://q"), "m1\nm3\n");
    fails(&mut broker.run("receive queue://q --selector size>"), "column");
}

#[test]
fn a_durable_subscription_collects_until_it_is_deleted() {
    let broker = Broker::in_memory();
    for (flags, owner) in [("--durable", "--client-id me"), ("--shared-durable", "")] {
        let subscription = format!("topic://t {flags} audit {owner}");
        assert_eq!(broker.take(&subscription), "");
        broker.fill("topic://t", "kept");
        assert_eq!(broker.take(&subscription), "kept\n");
        succeeds(&mut broker.run(&format!("unsubscribe audit {owner}")));
        fails(&mut broker.run(&format!("unsubscribe audit {owner}")), "audit");
    }
    fails(&mut broker.run("receive topic://t --durable audit"), "client id");
}

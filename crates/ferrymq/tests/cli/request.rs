//! `ferrymq request`.

use std::io;

use crate::fixture::{Broker, fails, succeeds};

#[test]
fn the_reply_is_written_out() {
    let broker = Broker::in_memory();
    let mut request = broker.spawn("request queue://q ping");
    let asked = broker.take_record("queue://q");
    let [reply_to, id] = ["reply_to", "message_id"].map(|name| asked[name].as_str().unwrap());
    succeeds(&mut broker.run(&format!("send {reply_to} stale --correlation-id other")));
    succeeds(&mut broker.run(&format!("send {reply_to} pong --correlation-id {id}")));
    assert!(request.wait().success());
    assert_eq!(io::read_to_string(request.0.stdout.take().unwrap()).unwrap(), "pong\n");
}

#[test]
fn no_reply_is_an_error() {
    fails(&mut Broker::in_memory().run("request queue://q ping --timeout 50ms"), "no reply");
}

//! `ferrymq send`.

use std::fs;

use serde_json::json;
use tempfile::tempdir;

use crate::fixture::{Broker, fails, ferrymq, succeeds};

#[test]
fn each_body_type_arrives() {
    let broker = Broker::in_memory();
    for (flag, input, body_type, body) in [
        ("text", "grüß", "text", json!("grüß")),
        ("json", "[1]", "text", json!("[1]")),
        ("xml", "<a/>", "text", json!("<a/>")),
        ("bytes", "abc", "bytes", json!("YWJj")),
        ("map", r#"{"a":1,"b":5000000000}"#, "map", json!({"a": 1, "b": 5_000_000_000_i64})),
        ("stream", r#"[1.5,"x",null]"#, "stream", json!([1.5, "x", null])),
        ("object", r#"{"a":[true]}"#, "object", json!({"a": [true]})),
        ("empty", "", "empty", json!(null)),
    ] {
        succeeds(
            broker.run(&format!("send queue://q --body {flag} {input}")).write_stdin("unread"),
        );
        let record = broker.take_record("queue://q");
        assert_eq!((&record["body_type"], &record["body"]), (&json!(body_type), &body));
    }
}

#[test]
fn headers_and_typed_properties_arrive() {
    let broker = Broker::in_memory();
    succeeds(&mut broker.run(
        "send queue://q x --jms-type order --correlation-id c1 --reply-to topic://r --group g \
         --content-type text/csv --priority 7 --ttl 1h --transient \
         -p text=a=b -p count:int=-3 -p fresh:boolean=TRUE -p weight:double=0.5",
    ));
    let record = broker.take_record("queue://q");
    let expected = json!({
        "destination": "queue://q", "jms_type": "order", "correlation_id": "c1",
        "reply_to": "topic://r", "content_type": "text/csv", "priority": 7, "persistent": false,
        "expiration": record["timestamp"].as_u64().unwrap() + 3_600_000,
        "properties": {
            "text": "a=b", "count": -3, "fresh": true, "weight": 0.5,
            "JMSXGroupID": "g", "JMSXDeliveryCount": 1,
        },
    });
    for (name, value) in expected.as_object().unwrap() {
        assert_eq!(&record[name], value, "{name}");
    }
}

#[test]
fn files_arrive_byte_for_byte() {
    let (broker, folder) = (Broker::in_memory(), tempdir().unwrap());
    let large: Vec<u8> = (0..=255).cycle().take(3 << 20).collect();
    fs::write(folder.path().join("a"), &large).unwrap();
    fs::write(folder.path().join("b"), "").unwrap();
    succeeds(broker.run("send queue://q --body bytes --file a b").current_dir(&folder));
    let received = broker.run("receive queue://q --count 2 --raw").assert().success();
    assert!(received.get_output().stdout == large);
}

#[test]
fn lines_saved_on_windows_work_like_clean_ones() {
    let broker = Broker::in_memory();
    let input = "\u{feff}{\"a\":1}\r\n\r\n{\"a\":2}";
    succeeds(broker.run("send queue://q --lines --body map").write_stdin(input));
    assert_eq!(broker.take("queue://q"), "{\"a\":1}\n{\"a\":2}\n");
}

#[test]
fn a_bad_line_is_named_and_those_before_it_are_sent() {
    let broker = Broker::in_memory();
    let mut send = broker.run("send queue://q --lines --body json");
    let errors = fails(send.write_stdin("1\n2\nthree\n4\n"), "line 3 of standard input");
    assert!(errors.contains("Sent 2 messages"), "{errors}");
    assert_eq!(broker.take("queue://q"), "1\n2\n");
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let broker = Broker::in_memory();
    for (arguments, cause) in [
        ("q x", "queue://NAME"),
        ("queue://q x -p n:int=1.5", "is no int"),
        ("queue://q x -p n:date=1", "the type must be"),
        ("queue://q x -p not-a-name=1", "not-a-name"),
        ("queue://q x --priority 10", "0 to 9"),
        ("queue://q [] --body map", "needs a JSON object"),
        ("queue://q x --body empty", "takes no input"),
        ("queue://q --file Cargo.toml missing", "cannot read missing"),
    ] {
        fails(&mut broker.run(&format!("send {arguments}")), cause);
    }
    fails(broker.run("send queue://q").write_stdin(*b"\xff\xfea\0"), "not UTF-8");
    assert_eq!(broker.take("queue://q"), "");
}

#[test]
fn no_message_quotes_the_password() {
    for command in ["send queue://q x", "bench"] {
        let mut command = ferrymq(&format!("{command} --url amqp://me:hunter2@127.0.0.1:port"));
        assert!(!fails(&mut command, "URL").contains("hunter2"));
    }
    let help = succeeds(ferrymq("send --help").env("AMQP_URL", "amqp://me:hunter2@127.0.0.1"));
    assert!(help.contains("AMQP_URL") && !help.contains("hunter2"));
}

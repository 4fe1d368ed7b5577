//! `ferrymq broker` and its settings.

use std::fs;

use assert_cmd::Command;
use tempfile::tempdir;

use crate::fixture::{Broker, fails, ferrymq, process, succeeds};

fn with_file(text: &str, check: impl FnOnce(&mut Command)) {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("settings.toml"), text).unwrap();
    let arguments = "broker --listen 127.0.0.1:0 --config settings.toml";
    check(ferrymq(arguments).current_dir(&folder));
}

#[test]
fn by_default_messages_survive_a_kill() {
    let folder = tempdir().unwrap();
    let start = || Broker::start(Broker::command("").current_dir(&folder));
    start().fill("queue://q", "a\nb\n");
    assert!(folder.path().join("ferrymq-data").is_dir());
    assert_eq!(start().take("queue://q"), "a\nb\n");
}

#[test]
fn in_memory_writes_no_file() {
    let folder = tempdir().unwrap();
    Broker::start(Broker::command("--in-memory").current_dir(&folder)).fill("queue://q", "a");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[cfg(unix)]
#[test]
fn a_signal_stops_it_cleanly() {
    let folder = tempdir().unwrap();
    for (signal, expected) in [("TERM", ""), ("INT", "TERM\n")] {
        let mut broker = Broker::start(Broker::command("--data-dir").arg(folder.path()));
        assert_eq!(broker.take("queue://q"), expected);
        broker.fill("queue://q", signal);
        assert!(broker.process.signal(signal).success());
    }
}

#[test]
fn flags_override_variables_which_override_the_file() {
    let folder = tempdir().unwrap();
    let file = "\u{feff}listen = '127.0.0.1:1'\r\ndata_dir = 'from-file'\r\nuser = 'me'\r\npassword = 'old'\r\n";
    fs::write(folder.path().join("broker.conf"), file).unwrap();
    let mut command = process("broker --config broker.conf --data-dir from-flag");
    command.current_dir(&folder).envs([
        ("FERRYMQ_LISTEN", "127.0.0.1:0"),
        ("FERRYMQ_DATA_DIR", "from-variable"),
        ("FERRYMQ_PASSWORD", "007"),
        ("FERRYMQ_MAX_MESSAGE_SIZE", "1KiB"),
        ("FERRYMQ_MAX_DESTINATIONS", "10"),
    ]);
    let broker = Broker::start(&mut command);
    assert!(folder.path().join("from-flag").is_dir());

    let send = |login: &str| {
        ferrymq(&format!(
            "send queue://q --url {}",
            broker.url.replace("//", &format!("//{login}"))
        ))
    };
    succeeds(send("me:007@").write_stdin("small"));
    send("me:007@").write_stdin([b'x'; 2000]).assert().code(1);
    send("me:old@").write_stdin("small").assert().code(1);
    send("").write_stdin("small").assert().code(1);
}

#[test]
fn an_unknown_key_or_a_bad_value_is_named() {
    with_file("lisen = 'x'", |broker| drop(fails(broker, "lisen")));
    with_file("max_memory = 'lots'", |broker| drop(fails(broker, "max_memory")));
    with_file("[[policy]]\nbogus = 1", |broker| drop(fails(broker, "bogus")));
    with_file("", |broker| drop(fails(broker.env("FERRYMQ_COLOUR", "red"), "colour")));
    with_file("", |broker| {
        fails(broker.env("FERRYMQ_IDLE_TIMEOUT", "soon"), "idle_timeout");
    });
    fails(&mut ferrymq("broker --in-memory --listen nowhere"), "listen");
    fails(
        &mut ferrymq("broker --in-memory --listen 127.0.0.1:0 --config missing.toml"),
        "missing.toml",
    );
}

#[test]
fn a_syntax_error_gives_its_line_but_not_the_password() {
    with_file("user = 'me'\npassword = hunter2\n", |broker| {
        assert!(!fails(broker, "line 2").contains("hunter2"));
    });
}

#[test]
fn a_port_in_use_is_named() {
    let broker = Broker::in_memory();
    let address = broker.url.trim_start_matches("amqp://");
    fails(&mut ferrymq(&format!("broker --in-memory --listen {address}")), address);
}

#[test]
fn allow_anonymous_lifts_the_login() {
    let mut command = Broker::command("--in-memory --allow-anonymous");
    let broker = Broker::start(command.envs([("FERRYMQ_USER", "me"), ("FERRYMQ_PASSWORD", "x")]));
    broker.fill("queue://q", "a");
    assert_eq!(broker.take("queue://q"), "a\n");
}

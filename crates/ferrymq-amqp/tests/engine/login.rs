//! Protocol headers, SASL and pipelined opens.

use std::time::Instant;

use ferrymq_amqp::types::definitions::{AmqpError, ConnectionError, Role};
use ferrymq_amqp::types::performatives::Performative;
use ferrymq_amqp::types::sasl::{
    SaslChallenge, SaslCode, SaslInit, SaslMechanisms, SaslOutcome, SaslResponse,
};
use ferrymq_amqp::{Cause, Config, Connection, Credentials, Event, Mechanism};
use secrecy::ExposeSecret;
use serde::de::DeserializeOwned;

use crate::harness::frames::{self, AMQP_HEADER, SASL_HEADER};
use crate::harness::{Owner, Pair, Script, condition_of, config, expect_events, expect_frames};

fn plain() -> Credentials {
    Credentials::Plain { user: "zoë".into(), password: "open sesame".into() }
}

fn init(mechanism: &str, response: Option<&[u8]>) -> Vec<u8> {
    let initial_response = response.map(|bytes| bytes.to_vec().into());
    frames::sasl(&SaslInit { mechanism: mechanism.into(), initial_response, hostname: None })
}

fn only_sasl_frame<T: DeserializeOwned>(mut bytes: &[u8]) -> T {
    let frame = serde_amqp::from_slice(frames::take_body(&mut bytes).1).unwrap();
    assert!(bytes.is_empty());
    frame
}

/// A server that has offered its mechanisms.
fn offering() -> Owner {
    let mut server = Script::silent(config()).engine;
    server.receive(SASL_HEADER);
    server.poll();
    let output = server.take_output();
    let offer: SaslMechanisms = only_sasl_frame(output.strip_prefix(SASL_HEADER).unwrap());
    assert_eq!(offer.sasl_server_mechanisms.0, ["PLAIN".into(), "ANONYMOUS".into()]);
    server
}

fn log_in(credentials: Credentials) -> Credentials {
    let mut pair = Pair::unopened(Config::new("client"), credentials, Config::new("server"));
    pair.client.open(|open| open.hostname = Some("vhost".into()));
    pair.run();
    expect_events!(pair.client, [Event::Opened(open)] => assert_eq!(open.container_id, "server"));
    expect_events!(pair.server, [Event::Authenticate(seen), Event::Opened(open)] => {
        assert_eq!((&*open.container_id, open.hostname.as_deref()), ("client", Some("vhost")));
        seen.clone()
    })
}

#[test]
fn the_server_sees_each_kind_of_login() {
    assert!(matches!(log_in(Credentials::None), Credentials::None));
    assert!(matches!(log_in(Credentials::Anonymous), Credentials::Anonymous));
    let Credentials::Plain { user, password } = log_in(plain()) else { panic!("not PLAIN") };
    assert_eq!((&*user, password.expose_secret()), ("zoë", "open sesame"));
}

#[test]
fn a_refused_login_is_unauthorized_at_both_ends() {
    for credentials in [Credentials::None, Credentials::Anonymous, plain()] {
        let Pair { mut client, mut server, .. } = Pair::unopened(config(), credentials, config());
        client.open(|_| {});
        loop {
            client.poll();
            server.receive(&client.take_output());
            if let Some(event) = server.poll_event() {
                assert!(matches!(event, Event::Authenticate(_)));
                break;
            }
            client.receive(&server.take_output());
        }
        server.authenticate(false);
        client.receive(&server.take_output());
        for end in [&mut client, &mut server] {
            let condition = expect_events!(end, [Event::Closed(cause)] => condition_of(cause));
            assert_eq!(condition, AmqpError::UnauthorizedAccess.into());
        }
    }
}

#[test]
fn a_client_names_the_mechanism_that_is_missing() {
    let server = Config { mechanisms: vec![Mechanism::Plain], ..config() };
    let mut pair = Pair::unopened(config(), Credentials::Anonymous, server);
    pair.run();
    assert!(pair.client.closing_cause().to_string().contains("ANONYMOUS"));
}

#[test]
fn a_client_takes_one_mechanism_written_without_an_array() {
    let mut client = Owner::new(Connection::client(config(), plain(), Instant::now()));
    client.receive(SASL_HEADER);
    client.receive(&frames::raw(1, 0, b"\x00\x53\x40\xc0\x08\x01\xa3\x05PLAIN"));
    expect_events!(client, []);
    let init: SaslInit = only_sasl_frame(client.take_output().strip_prefix(SASL_HEADER).unwrap());
    assert_eq!(init.initial_response.unwrap().as_slice(), "\0zoë\0open sesame".as_bytes());
}

#[test]
fn plain_without_an_initial_response_is_challenged() {
    let mut server = offering();
    server.receive(&init("PLAIN", None));
    expect_events!(server, []);
    assert!(only_sasl_frame::<SaslChallenge>(&server.take_output()).challenge.is_empty());
    server.receive(&frames::sasl(&SaslResponse { response: b"ann\0ann\0pw".to_vec().into() }));
    expect_events!(server, [Event::Authenticate(Credentials::Plain { .. })]);
    assert_eq!(only_sasl_frame::<SaslOutcome>(&server.take_output()).code, SaslCode::Ok);
}

#[test]
fn unusable_logins_fail_without_asking_the_owner() {
    let responses: [&[u8]; 3] = [b"no separators", b"root\0ann\0pw", b"\0ann\0\xff"];
    let malformed = responses.map(|response| init("PLAIN", Some(response)));
    for login in malformed.into_iter().chain([init("GSSAPI", None)]) {
        let mut server = offering();
        server.receive(&login);
        expect_events!(server, [Event::Closed(_)]);
        assert_eq!(only_sasl_frame::<SaslOutcome>(&server.take_output()).code, SaslCode::Auth);
    }
}

#[test]
fn the_login_cannot_be_skipped() {
    let reply = frames::sasl(&SaslResponse { response: b"\0ann\0pw".to_vec().into() });
    for frame in [frames::amqp(0, &frames::open(), &[]), frames::raw(1, 0, &[]), reply] {
        let mut server = offering();
        server.receive(&frame);
        let condition = expect_events!(server, [Event::Closed(cause)] => condition_of(cause));
        assert_eq!(condition, ConnectionError::FramingError.into());
    }
}

#[test]
fn a_wrong_header_is_answered_with_one_that_would_do() {
    let closed = Config { mechanisms: vec![Mechanism::Plain], ..config() };
    for (config, header, answer) in [
        (config(), b"GET / HT", AMQP_HEADER),
        (config(), b"AMQP\x00\x00\x09\x01", AMQP_HEADER),
        (config(), b"AMQP\x03\x02\x00\x00", SASL_HEADER),
        (closed, b"AMQP\x02\x01\x00\x00", SASL_HEADER),
    ] {
        let mut server = Script::silent(config).engine;
        server.receive(header);
        assert!(matches!(server.closing_cause(), Cause::Local(Some(_))));
        assert_eq!(server.take_output(), answer);
    }
}

#[test]
fn a_client_says_what_is_wrong_with_the_servers_header() {
    for (header, words) in [(&b"HTTP/1.1"[..], "HTTP/1.1"), (AMQP_HEADER, "no SASL")] {
        let mut client = Owner::new(Connection::client(config(), plain(), Instant::now()));
        client.receive(header);
        assert!(client.closing_cause().to_string().contains(words));
    }
}

#[test]
fn a_client_pipelines_up_to_its_first_credit() {
    for credentials in [Credentials::None, plain()] {
        let mut pair = Pair::unopened(config(), credentials, config());
        pair.client.open(|_| {});
        let session = pair.client.begin().unwrap();
        let link = pair.client.attach(session, frames::attach("a", 0, Role::Receiver)).unwrap();
        pair.client.grant(link, 3);
        pair.run();
        expect_events!(pair.client, [Event::Opened(_), Event::Begun(_), Event::Attached(..)]);
        let sender = expect_events!(pair.server, [.., Event::Credit(link)] => *link);
        assert_eq!(pair.server.credit(sender), 3);
    }
}

#[test]
fn pipelined_frames_wait_for_a_late_verdict() {
    let mut server = offering();
    let open = frames::amqp(0, &frames::open(), &[]);
    server.receive(&[&init("ANONYMOUS", None), AMQP_HEADER, &open].concat());
    assert!(matches!(server.poll_event(), Some(Event::Authenticate(_))));
    assert!(server.poll_event().is_none());
    server.authenticate(true);
    assert!(server.has_events());
    expect_events!(server, [Event::Opened(_)]);
}

#[test]
fn no_frame_goes_before_the_open() {
    let mut script = Script::greeted(config());
    script.send(frames::open()).send(frames::begin());
    while script.engine.poll_event().is_some() {}
    expect_frames!(script, [Performative::Open(_), Performative::Begin(_)]);
}

#[test]
fn debug_output_shows_no_password() {
    let mut server = offering();
    server.receive(&init("PLAIN", Some(b"\0ann\0sesame")));
    assert!(!format!("{:?}", *server).contains("sesame"));
    assert!(!format!("{:?}", server.events()).contains("sesame"));
}

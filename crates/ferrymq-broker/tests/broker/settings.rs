//! Settings that the broker refuses to start with.

use std::net::Ipv4Addr;
use std::time::Duration;

use ferrymq_broker::{Broker, Error};

use crate::harness::{ByteSize, Settings, millis, settings, with_policy};

async fn assert_names(key: &str, settings: Settings) {
    let error = Broker::start(settings).await.unwrap_err();
    assert!(matches!(error, Error::Setting { .. }), "{error}");
    assert!(error.to_string().contains(&format!("`{key}`")), "{error}");
}

#[tokio::test]
async fn a_value_out_of_range_is_refused_by_name() {
    let base = settings;
    for (key, settings) in [
        ("user", Settings { user: Some(String::new()), password: Some("p".into()), ..base() }),
        ("user", Settings { password: Some("p".into()), ..base() }),
        ("password", Settings { user: Some("u".into()), ..base() }),
        ("password", Settings { user: Some("u".into()), password: Some("".into()), ..base() }),
        ("max_memory", Settings { max_memory: ByteSize(0), ..base() }),
        ("max_message_size", Settings { max_message_size: ByteSize(0), ..base() }),
        ("max_message_size", Settings { max_message_size: ByteSize::gib(1), ..base() }),
        ("max_transaction_size", Settings { max_transaction_size: ByteSize::gib(1), ..base() }),
        ("max_destinations", Settings { max_destinations: 0, ..base() }),
        ("idle_timeout", Settings { idle_timeout: millis(1), ..base() }),
        ("transaction_timeout", Settings { transaction_timeout: Duration::ZERO, ..base() }),
        ("queues", Settings { queues: vec![String::new()], ..base() }),
        ("topics", Settings { topics: vec!["t".repeat(1025)], ..base() }),
    ] {
        assert_names(key, settings).await;
    }
}

#[tokio::test]
async fn so_is_one_in_a_policy() {
    for (key, settings) in [
        ("pattern", with_policy(|policy| policy.pattern = "queue://".into())),
        ("max_messages", with_policy(|policy| policy.max_messages = Some(0))),
        ("max_bytes", with_policy(|policy| policy.max_bytes = Some(ByteSize(0)))),
        ("max_attempts", with_policy(|policy| policy.max_attempts = Some(0))),
        ("default_ttl", with_policy(|policy| policy.default_ttl = Some(Duration::ZERO))),
        ("dead_letter_queue", with_policy(|policy| policy.dead_letter_queue = Some("".into()))),
        ("expiry_queue", with_policy(|policy| policy.expiry_queue = Some("".into()))),
        ("last_value_key", with_policy(|policy| policy.last_value_key = Some("".into()))),
    ] {
        assert_names(&format!("policy.{key}"), settings).await;
    }
}

/// The address is one for documentation (RFC 5737), so nothing could listen there in any case.
#[tokio::test]
async fn an_address_beyond_loopback_needs_a_login() {
    let listen = (Ipv4Addr::new(192, 0, 2, 1), 0).into();
    assert_names("listen", Settings { listen, ..settings() }).await;
}

#[tokio::test]
async fn an_address_in_use_is_named() {
    let first = Broker::in_memory().await.unwrap();
    let listen = first.address();
    let error = Broker::start(Settings { listen, ..settings() }).await.unwrap_err();
    assert!(error.to_string().contains(&listen.to_string()), "{error}");
}

#[tokio::test]
async fn a_file_in_place_of_the_folder_is_named() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let error = Broker::in_folder(file.path()).await.unwrap_err();
    assert!(error.to_string().contains(file.path().to_str().unwrap()), "{error}");
}

#[tokio::test]
async fn a_prefix_where_a_plain_name_belongs_is_refused() {
    let name = || Some("queue://q".to_owned());
    for (key, settings) in [
        ("queues", Settings { queues: vec!["queue://q".into()], ..settings() }),
        ("topics", Settings { topics: vec!["topic://t".into()], ..settings() }),
        ("policy.pattern", with_policy(|policy| policy.pattern = "Queue://q".into())),
        ("policy.dead_letter_queue", with_policy(|policy| policy.dead_letter_queue = name())),
        ("policy.expiry_queue", with_policy(|policy| policy.expiry_queue = name())),
    ] {
        assert_names(key, settings).await;
    }
}

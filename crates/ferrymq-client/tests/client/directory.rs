//! Looking things up in TOML, the environment and `jndi.properties`.

use std::fmt::Debug;

use anyhow::Result;
use ferrymq_client::property::DEAD_LETTER_REASON;
use ferrymq_client::{Credentials, Destination, Directory, Message};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use secrecy::ExposeSecret;
use tempfile::NamedTempFile;

use crate::fixture::{expect_left, send, start};

fn file(content: impl AsRef<[u8]>) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    file
}

fn jndi(content: impl AsRef<[u8]>) -> ferrymq_client::Result<Directory> {
    Directory::from_jndi_file(file(content))
}

fn login(credentials: &Credentials) -> (&str, &str) {
    match credentials {
        Credentials::Plain { user, password } => (user, password.expose_secret()),
        _ => panic!("there is no login"),
    }
}

#[track_caller]
fn assert_refused<T: Debug>(outcome: ferrymq_client::Result<T>, cause: &str) {
    let message = outcome.unwrap_err().to_string();
    assert!(message.contains(cause), "{message}");
    assert!(!message.contains("31337"), "the password is in {message}");
}

#[test]
fn toml_is_read_as_editors_save_it_and_the_environment_overrides_it() -> Result<()> {
    let text = "\u{feff}[factories.main]\r\nurl = 'amqp://${HOST:-one}:${PORT}'\r\n\
        user = 'a$$b$'\r\npassword = '${SECRET}'\r\n[destinations]\r\n'jms/Orders' = 'queue://thé'\r\n";
    let directory = Directory::from_toml_file(file(text))?;

    let plain = directory.clone().with_env([("PORT", "7"), ("SECRET", "@/${31337}")]);
    let factory = plain.factory("main")?;
    assert_eq!(factory.address(), ("one", 7));
    assert_eq!(login(factory.credentials()), ("a$b$", "@/${31337}"));
    assert_eq!(plain.destination("jms/Orders")?, Destination::queue("thé"));
    assert!(!format!("{plain:?}").contains("31337"));

    let overridden = directory.with_env([
        ("SECRET", "s"),
        ("JMS_FACTORY_MAIN", "amqp://two"),
        ("JMS_FACTORY_EXTRA", "amqp://three"),
        ("JMS_DESTINATION_JMS_ORDERS", "topic://all"),
    ]);
    assert_eq!(overridden.factory("main")?.address(), ("two", 5672));
    assert_eq!(overridden.factory("extra")?.address(), ("three", 5672));
    assert_eq!(overridden.destination("jms/Orders")?, Destination::topic("all"));
    Ok(())
}

#[test]
fn errors_name_the_cause_and_no_password() -> Result<()> {
    for (text, cause) in [
        ("\n[factories]\nmain = 'amqp://u:31337@h'", "line 3: expected a table with a url"),
        ("[factories.main]\nurl = 'amqp://h'\npassword = 31337", "line 3: expected a string"),
        ("[factories.main]\npassword = '31337", "line 2"),
        ("[queues]", "unknown field `queues`"),
        ("[listeners.a]\ndestination = 'b'\nthreads = 2", "unknown field `threads`"),
    ] {
        assert_refused(Directory::from_toml(text), cause);
    }
    assert_refused(Directory::from_toml_file("absent.toml"), "cannot read \"absent.toml\"");
    assert_refused(Directory::from_toml_file(file(b"\xff\xfea\0")), "not UTF-8");
    assert_refused(Directory::from_toml_file(file(vec![b' '; 5 << 20])), "over 4 MiB");

    let directory = Directory::from_toml(
        "factories.unset.url = 'amqp://${FERRYMQ_TEST_UNSET}'
        factories.odd.url = 'amqp://u:31337@h?colour=red'
        factories.half = { url = 'amqp://h', password = '31337' }
        destinations.bare = 'orders'",
    )?;
    assert_refused(directory.factory("unset"), "\"FERRYMQ_TEST_UNSET\" is not set");
    assert_refused(directory.factory("odd"), "colour");
    assert_refused(directory.factory("half"), "both a user and a password");
    assert_refused(directory.factory("main"), "\"unset\"], and JMS_FACTORY_MAIN is not set");
    assert_refused(directory.destination("bare"), "expected queue://NAME");
    assert_refused(directory.destination("dynamicQueues/"), "the name is empty");
    Ok(())
}

#[tokio::test]
async fn a_listener_takes_its_settings_from_the_file() -> Result<()> {
    let (_broker, connection, queue) = start().await?;
    let directory = Directory::from_toml(
        "destinations.jobs = 'queue://work'
        listeners.twice = { destination = 'topic://t', durable = 'a', shared = 'a' }
        [listeners.billing]
        destination = 'jobs'
        selector = 'urgent'
        concurrency = 2
        backoff = '1ms'
        max_attempts = 2",
    )?;
    assert_refused(directory.listener("twice", &connection), "more than one of");
    assert_refused(directory.listener("other", &connection), "[\"billing\", \"twice\"]");

    send(&connection, &queue, "ordinary").await?;
    connection
        .producer(&queue)
        .await?
        .send(Message::empty().with_property("urgent", true)?)
        .await?;
    let listener = directory.listener("billing", &connection)?;
    let listener = listener
        .start(|job| async move { Err(format!("attempt {}", job.delivery_count()).into()) })
        .await?;
    let letter = connection.consumer(Destination::queue("DLQ.work")).await?.receive().await?;
    assert!(letter.property::<String>(DEAD_LETTER_REASON)?.contains("attempt 2"));
    listener.stop().await?;
    expect_left(&connection, &queue, "ordinary").await
}

#[test]
fn jndi_properties_are_read_as_qpid_jms_reads_them() -> Result<()> {
    let directory = jndi(
        b"# A comment\r\n\
        java.naming.factory.initial = org.apache.qpid.jms.jndi.JmsInitialContextFactory\r\n\
        host : ${BROKER:-one}\r\n\
        connectionFactory.myFactory = amqp\\://${host}:\\\r\n    5673 \r\n\
        connectionfactory.fallback =\r\n\
        default.connectionfactory.remoteURI = amqp://two\r\n\
        queue.jms/orders = th\xe9.\\u20ac\r\n\
        topic.prices prices.${BROKER}\r\n",
    )?
    .with_env([("BROKER", "three")]);
    assert_eq!(directory.factory("myFactory")?.address(), ("three", 5673));
    assert_eq!(directory.factory("fallback")?.address(), ("two", 5672));
    assert_eq!(directory.destination("jms/orders")?, Destination::queue("thé.€"));
    assert_eq!(directory.destination("prices")?, Destination::topic("prices.three"));
    assert_eq!(directory.destination("dynamicTopics/a/b")?, Destination::topic("a/b"));
    assert_refused(directory.factory("ConnectionFactory"), "no factory");

    let bare = jndi("\u{feff}java.naming.provider.url=amqp://four")?;
    assert_eq!(bare.factory("ConnectionFactory")?.address(), ("four", 5672));
    assert_eq!(jndi("")?.factory("QueueConnectionFactory")?.address(), ("localhost", 5672));
    Ok(())
}

#[tokio::test]
async fn jndi_properties_become_options_of_plain_and_failover_uris() -> Result<()> {
    let (broker, ..) = start().await?;
    let directory = jndi(
        "connectionfactory.plain = amqp://h?jms.clientID=a)b
        property.connectionfactory.plain.username = ann
        property.connectionfactory.plain.password = a&b=c +%
        connectionfactory.list = failover:(${URL}?amqp.vhost=one)
        connectionfactory.tuned = failover:(${URL})?jms.prefetchPolicy.all=5
        property.connectionfactory.tuned.clientID = own
        default.connectionfactory.clientID = common",
    )?
    .with_env([("URL", broker.url())]);
    assert_eq!(login(directory.factory("plain")?.credentials()), ("ann", "a&b=c +%"));
    for (name, client_id) in [("list", "common"), ("tuned", "own")] {
        let connection = directory.factory(name)?.connect().await?;
        assert_eq!(connection.client_id().as_deref(), Some(client_id));
    }
    Ok(())
}

#[test]
fn jndi_properties_that_cannot_be_honoured_are_refused() -> Result<()> {
    assert_refused(jndi("java.naming.factory.initial=other.Factory"), "not Qpid JMS");
    assert_refused(jndi("queue.a=\\u12"), "Malformed");
    assert_refused(jndi("a=${b}\nb=${a}\nqueue.q=${a}")?.destination("q"), "refers to itself");
    let odd = jndi("connectionfactory.f=amqp://h\nproperty.connectionfactory.f.colour=red")?;
    assert_refused(odd.factory("f"), "jms.colour");
    Ok(())
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(5672),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn any_value_survives_escaping_and_none_panics(value in "[$${}:a\\-é]{1,12}") {
        let lookup = |text: &str| {
            Directory::from_toml(&format!("destinations.d = 'queue://{text}'"))?.destination("d")
        };
        let _ = lookup(&value);
        prop_assert_eq!(lookup(&value.replace('$', "$$"))?, Destination::queue(value));
    }
}

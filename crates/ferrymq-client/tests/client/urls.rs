use anyhow::Result;
use ferrymq_amqp::Credentials;
use ferrymq_client::{ConnectionFactory, ErrorKind};
use secrecy::ExposeSecret;
use tokio::sync::mpsc;

use crate::peer::{self, Event, Then};

#[test]
fn a_malformed_url_is_an_error_that_names_the_cause_and_not_the_password() {
    for (url, cause) in [
        ("amqp://me:secret@host?prefech=1", "\"prefech\""),
        ("amqp://me:secret@host?prefetch=-1", "prefetch"),
        ("amqp://me:secret@host?send_timeout=5", "like 5s"),
        ("amqp://me:secret@host?request_timeout=0s", "above zero"),
        ("amqp://me:secret@host:99999", "port"),
        ("amqp://me:secret@host/orders", "path"),
        ("amqp://me:12?secret@host", "unescaped"),
        ("tcp://me:secret@host", "amqp://"),
        ("localhost:5672", "amqp://"),
        ("", "invalid broker URL"),
    ] {
        let error = ConnectionFactory::new(url).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidArgument, "{url}");
        assert!(error.to_string().contains(cause), "{url}: {error}");
        assert!(!format!("{error:?}").contains("secret"), "{url}: {error}");
    }
}

#[test]
fn tls_is_refused_rather_than_ignored() {
    assert_eq!(ConnectionFactory::new("amqps://host").unwrap_err().kind(), ErrorKind::Unsupported);
}

#[test]
fn a_factory_does_not_show_its_password() -> Result<()> {
    let factory = ConnectionFactory::new("amqp://me:secret@[::1]:5673")?;
    assert!(!format!("{factory:?}").contains("secret"));
    Ok(())
}

#[tokio::test]
async fn the_login_and_options_of_the_url_reach_the_broker() -> Result<()> {
    let (seen, mut log) = mpsc::unbounded_channel();
    let url = peer::listen(move |_, event| {
        let _ = match event {
            Event::Authenticate(Credentials::Plain { user, password }) => {
                seen.send(format!("{user} {}", password.expose_secret()))
            }
            Event::Opened(open) => seen.send(format!("{} {:?}", open.container_id, open.hostname)),
            _ => Ok(()),
        };
        Then::Agree
    })
    .await?;
    let url = url.replace("//", "//zo%C3%AB:p%40ss%2F+@");
    let options = "client_id=billing%201&virtual_host=eu&send_timeout=500years";
    let connection = ferrymq_client::connect(format!("{url}?{options}")).await?;

    assert_eq!(log.recv().await.as_deref(), Some("zoë p@ss/+"));
    assert_eq!(log.recv().await.as_deref(), Some("billing 1 Some(\"eu\")"));
    assert_eq!(connection.broker().container_id, "peer");
    connection.producer(peer::queue()).await?.send("a long time-out fits the clock").await?;
    Ok(())
}

use anyhow::Result;
use ferrymq_amqp::Credentials;
use ferrymq_client::{ConnectionFactory, Destination, ErrorKind};
use secrecy::ExposeSecret;
use tokio::sync::mpsc;

use crate::peer::{self, Event, Then, queue};

#[tokio::test]
async fn the_options_of_a_failover_uri_reach_the_broker() -> Result<()> {
    let (seen, mut log) = mpsc::unbounded_channel();
    let url = peer::listen(move |engine, event| {
        let _ = match event {
            Event::Authenticate(Credentials::Plain { user, password }) => {
                seen.send(format!("{user} {}", password.expose_secret()))
            }
            Event::Opened(open) => seen.send(format!(
                "{} {:?} {:?} {}",
                open.container_id, open.hostname, open.idle_time_out, open.max_frame_size.0
            )),
            Event::Credit(link) => seen.send(engine.credit(*link).to_string()),
            _ => Ok(()),
        };
        Then::Agree
    })
    .await?;
    let connection = ferrymq_client::connect(format!(
        "failover:({url}?amqp.vhost=eu&amqp.idleTimeout=8000,{url}?amqp.idleTimeout=8000)\
         ?jms.password=p%40ss&jms.username=zoe&jms.clientID=billing&jms.sendTimeout=-1\
         &jms.prefetchPolicy.queuePrefetch=3&jms.prefetchPolicy.all=7\
         &jms.prefetchPolicy.durableTopicPrefetch=5&jms.prefetchPolicy.queueBrowserPrefetch=2\
         &failover.nested.amqp.maxFrameSize=4096&failover.maxReconnectAttempts=-1\
         &failover.useReconnectBackOff=false&transport.tcpNoDelay=TRUE"
    ))
    .await?;
    let topic = Destination::topic("news");
    let _consumers = (
        connection.consumer(queue()).await?,
        connection.consumer(&topic).await?,
        connection.consumer(&topic).durable("all").await?,
        connection.browser(queue()).await?,
    );
    for expected in ["zoe p@ss", "billing Some(\"eu\") Some(4000) 4096", "3", "7", "5", "2"] {
        assert_eq!(log.recv().await.as_deref(), Some(expected));
    }
    Ok(())
}

#[test]
fn every_form_of_a_list_is_read() -> Result<()> {
    for uri in [
        "failover:(amqp://one:1,amqp://two)",
        "failover://(amqp://one:1, amqp://two)?failover.randomize=true",
        "failover:amqp://one:1,amqp://two?jms.clientID=me",
        "amqp://one:1?jms.clientID=me&jms.forceSyncSend=true",
    ] {
        assert_eq!(ConnectionFactory::new(uri)?.address(), ("one", 1), "{uri}");
    }
    Ok(())
}

#[test]
fn what_cannot_be_honoured_is_named_and_no_secret_is_shown() {
    use ErrorKind::{InvalidArgument, Unsupported};
    for (uri, kind, cause) in [
        (
            "amqp://host?transport.keyStorePassword=secret",
            Unsupported,
            "transport.keyStorePassword",
        ),
        ("amqp://host?jms.forceAsyncSend=true", Unsupported, "jms.forceAsyncSend"),
        ("amqp://host?jms.clientId=me", Unsupported, "jms.clientId"),
        ("failover:(amqp://host)?failover.nested.amqp.x=1", Unsupported, "failover.nested.amqp.x"),
        ("failover:(amqp://one,amqps://two)", Unsupported, "TLS"),
        ("amqp://host?jms.prefetchPolicy.all=many", InvalidArgument, "jms.prefetchPolicy.all"),
        ("amqp://host?failover.reconnectBackOffMultiplier=NaN", InvalidArgument, "Multiplier"),
        ("failover:(amqp://me:secret@one,amqp://two)", InvalidArgument, "differ"),
        ("failover:(amqp://me:secret@one", InvalidArgument, "not closed"),
        ("failover:(amqp://one)jms.password=secret", InvalidArgument, "may follow"),
        ("failover:()", InvalidArgument, "invalid broker URL"),
    ] {
        let error = ConnectionFactory::new(uri).unwrap_err();
        assert_eq!(error.kind(), kind, "{uri}");
        assert!(error.to_string().contains(cause), "{uri}: {error}");
        assert!(!format!("{error:?}").contains("secret"), "{uri}: {error}");
    }
}

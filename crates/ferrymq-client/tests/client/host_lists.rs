//! Which broker a connection turns to.

use anyhow::Result;
use ferrymq_amqp::error;
use ferrymq_amqp::types::definitions::ConnectionError;
use ferrymq_amqp::types::primitives::{Symbol, Value};
use ferrymq_broker::Broker;
use ferrymq_client::jms::link;
use ferrymq_client::{ConnectionEvent, ConnectionFactory, Destination, ErrorKind};
use tokio::sync::watch;

use crate::fixture::{expect_left, kind};
use crate::peer::{self, Engine, Event, Then, queue};

fn description(port: u16) -> [(Symbol, Value); 2] {
    [("network-host".into(), "127.0.0.1".into()), ("port".into(), Value::Int(port.into()))]
}

fn redirect(engine: &mut Engine, port: u16) -> Then {
    let mut redirect = error(ConnectionError::Redirect, "elsewhere");
    redirect.info = Some(Box::new(description(port).into_iter().collect()));
    peer::refuse_connection(engine, redirect)
}

#[tokio::test]
async fn a_list_is_tried_in_order_at_the_start_and_after_a_loss() -> Result<()> {
    let dead = peer::listen(|_, _| Then::Vanish).await?;
    let (first, second) = (Broker::in_memory().await?, Broker::in_memory().await?);
    let url = format!("failover:({dead},{},{})", first.url(), second.url());
    let connection = ferrymq_client::connect(url).await?;
    let (mut events, queue) = (connection.events(), Destination::queue("work"));
    let producer = connection.producer(&queue).await?;
    producer.send("first").await?;
    first.shutdown().await?;
    producer.send("second").await?;

    assert!(matches!(events.next_event().await, Some(ConnectionEvent::Interrupted(_))));
    let Some(ConnectionEvent::Restored { port, .. }) = events.next_event().await else { panic!() };
    assert_eq!(port, second.address().port());
    expect_left(&connection, &queue, "second").await
}

#[tokio::test]
async fn a_list_without_a_broker_is_tried_until_the_connect_timeout() -> Result<()> {
    let mut refusals = 0..3;
    let late =
        peer::listen(move |_, _| refusals.next().map_or(Then::Agree, |_| Then::Vanish)).await?;
    assert_eq!(kind(ferrymq_client::connect(&late).await), ErrorKind::Connection);
    ferrymq_client::connect(format!("failover:({late})?reconnect_delay=1ms")).await?;

    let dead = peer::listen(|_, _| Then::Vanish).await?;
    for limit in ["jms.connectTimeout=100", "failover.startupMaxReconnectAttempts=2"] {
        assert!(ferrymq_client::connect(format!("failover:({dead})?{limit}")).await.is_err());
    }
    Ok(())
}

#[tokio::test]
async fn a_redirect_is_followed_at_the_start_and_later() -> Result<()> {
    let broker = Broker::in_memory().await?;
    let port = broker.address().port();
    for is_at_start in [true, false] {
        let url = peer::listen(move |engine, event| match event {
            Event::Opened(_) if is_at_start => redirect(engine, port),
            Event::Delivery(_) => redirect(engine, port),
            _ => Then::Agree,
        });
        let connection = ferrymq_client::connect(url.await?).await?;
        connection.producer(queue()).await?.send("moved").await?;
        expect_left(&connection, &queue(), "moved").await?;
        connection.close().await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_circle_of_redirects_ends() -> Result<()> {
    let (tell, own_port) = watch::channel(0);
    let url = peer::listen(move |engine, event| match event {
        Event::Opened(_) => redirect(engine, *own_port.borrow()),
        _ => Then::Agree,
    });
    let factory = ConnectionFactory::new(url.await?)?;
    tell.send(factory.address().1)?;
    assert_eq!(kind(factory.connect().await), ErrorKind::Connection);
    Ok(())
}

#[tokio::test]
async fn the_brokers_that_a_broker_names_are_tried_too() -> Result<()> {
    let backup = Broker::in_memory().await?;
    let entry =
        description(backup.address().port()).map(|(key, value)| (Value::Symbol(key), value));
    let list = Value::List(vec![Value::Null, Value::Map(entry.into_iter().collect())]);
    let mut is_dead = false;
    let url = peer::listen(move |engine, event| {
        is_dead |= matches!(event, Event::Delivery(_));
        if let Event::Opened(_) = event {
            engine.open(|open| {
                let properties = open.properties.get_or_insert_default();
                properties.insert(link::FAILOVER_SERVER_LIST.into(), list.clone());
            });
        }
        if is_dead { Then::Vanish } else { Then::Agree }
    });
    let connection = ferrymq_client::connect(url.await?).await?;
    connection.producer(queue()).await?.send("saved").await?;
    assert_eq!(connection.broker().product.as_deref(), Some("ferrymq"));
    expect_left(&connection, &queue(), "saved").await
}

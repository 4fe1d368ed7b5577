use anyhow::Result;
use ferrymq_broker::Broker;
use ferrymq_client::{Connection, ConnectionFactory, Destination, ErrorKind, SessionMode};

use crate::fixture::{expect, kind, receive, send, start};

async fn connect_as(broker: &Broker, client_id: &str) -> ferrymq_client::Result<Connection> {
    ConnectionFactory::new(broker.url())?.with_client_id(client_id).connect().await
}

fn news() -> Destination {
    Destination::topic("news")
}

#[tokio::test]
async fn a_durable_subscription_outlasts_every_way_to_leave_it_but_unsubscribe() -> Result<()> {
    let (broker, publisher, _) = start().await?;
    let connection = connect_as(&broker, "reader").await?;
    let subscribe = || connection.consumer(news()).durable("all");
    subscribe().await?.close().await?;
    send(&publisher, &news(), "a b c d").await?;

    assert_eq!(receive(&mut subscribe().await?, 1).await?, "a");
    let session = connection.session(SessionMode::Client).await?;
    assert_eq!(receive(&mut session.consumer(news()).durable("all").await?, 1).await?, "b");
    drop(session);
    expect(&mut subscribe().await?, "b+ c d").await?;

    send(&publisher, &news(), "discarded").await?;
    connection.unsubscribe("all").await?;
    expect(&mut subscribe().await?, "").await
}

#[tokio::test]
async fn a_shared_name_belongs_to_the_client_id_or_else_to_the_broker() -> Result<()> {
    let (broker, first, _) = start().await?;
    let (second, named) =
        (ferrymq_client::connect(broker.url()).await?, connect_as(&broker, "reader").await?);
    for is_durable in [false, true] {
        let mut members = Vec::new();
        for connection in [&first, &first, &second, &named] {
            let member = connection.consumer(news()).prefetch(0);
            members.push(
                if is_durable { member.shared_durable("all") } else { member.shared("all") }
                    .await?,
            );
        }
        send(&first, &news(), "a b c").await?;
        for (member, expected) in members.iter_mut().zip(["a", "b", "c", "a"]) {
            assert_eq!(receive(member, 1).await?, expected);
        }
        for member in members {
            member.close().await?;
        }
    }
    second.unsubscribe("all").await?;
    assert_eq!(kind(first.unsubscribe("all").await), ErrorKind::InvalidDestination);
    expect(&mut named.consumer(news()).shared_durable("all").await?, "b c").await
}

#[tokio::test]
async fn a_misused_subscription_fails_that_one_call() -> Result<()> {
    let (broker, nameless, queue) = start().await?;
    let connection = connect_as(&broker, "reader").await?;
    let mut durable = connection.consumer(news()).durable("all").await?;
    let _member = connection.consumer(news()).shared("team").await?;
    let _global = nameless.consumer(news()).shared_durable("world").await?;
    let stranger = ferrymq_client::connect(broker.url()).await?;

    let subscriber = || connection.consumer(news());
    for (found, expected) in [
        (kind(nameless.consumer(news()).durable("all").await), ErrorKind::IllegalState),
        (kind(subscriber().durable("all").await), ErrorKind::IllegalState),
        (kind(subscriber().shared("team").selector("a = 1").await), ErrorKind::IllegalState),
        (kind(subscriber().shared("other").no_local().await), ErrorKind::InvalidArgument),
        (kind(subscriber().durable("a|b").await), ErrorKind::InvalidArgument),
        (kind(connection.consumer(queue).durable("queued").await), ErrorKind::InvalidDestination),
        (kind(connection.unsubscribe("all").await), ErrorKind::IllegalState),
        (kind(connection.unsubscribe("unknown").await), ErrorKind::InvalidDestination),
        (kind(stranger.unsubscribe("world").await), ErrorKind::IllegalState),
    ] {
        assert_eq!(found, expected);
    }
    send(&connection, &news(), "a").await?;
    expect(&mut durable, "a").await
}

#[tokio::test]
async fn a_client_id_serves_one_connection_at_a_time() -> Result<()> {
    let broker = Broker::in_memory().await?;
    let first = connect_as(&broker, "reader").await?;
    assert_eq!(kind(connect_as(&broker, "reader").await), ErrorKind::InvalidClientId);
    first.close().await?;
    connect_as(&broker, "reader").await?;
    Ok(())
}

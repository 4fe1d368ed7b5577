//! No call hangs, and each says what is known, whatever the peer does.

use anyhow::Result;
use ferrymq_amqp::error;
use ferrymq_amqp::types::definitions::{AmqpError, ConnectionError};
use ferrymq_amqp::types::messaging::{DeliveryState, Released};
use ferrymq_amqp::types::transaction::TransactionError;
use ferrymq_client::{Connection, Destination, ErrorKind, SessionMode};
use futures_util::StreamExt;
use tokio::sync::mpsc;

use crate::fixture::kind;
use crate::peer::{self, Engine, Event, Then, is_discharge, is_message, queue, rejected};

const IMPATIENT: &str = "connect_timeout=10s&request_timeout=300ms&send_timeout=300ms";

#[tokio::test]
async fn a_peer_that_never_opens_times_out() -> Result<()> {
    let url = peer::listen(|_, _| Then::Freeze).await?;
    let outcome = ferrymq_client::connect(format!("{url}?connect_timeout=50ms")).await;
    assert_eq!(kind(outcome), ErrorKind::Timeout);
    Ok(())
}

#[tokio::test]
async fn a_refused_login_is_a_security_error() -> Result<()> {
    let url = peer::listen(|engine, _| {
        engine.authenticate(false);
        Then::Nothing
    });
    assert_eq!(kind(ferrymq_client::connect(url.await?).await), ErrorKind::Security);
    Ok(())
}

#[tokio::test]
async fn every_request_to_a_frozen_peer_times_out() -> Result<()> {
    let connection = peer::connect_with(IMPATIENT, |_, event| match event {
        Event::Begun(_) => Then::Freeze,
        _ => Then::Agree,
    })
    .await?;
    let (session, producer, consumer, temporary, unsubscribed) = tokio::join!(
        connection.session(SessionMode::Transacted),
        connection.producer(queue()),
        connection.consumer(queue()),
        connection.temporary_queue(),
        connection.unsubscribe("news"),
    );
    let kinds =
        [kind(session), kind(producer), kind(consumer), kind(temporary), kind(unsubscribed)];
    assert_eq!(kinds, [ErrorKind::Timeout; 5]);
    assert_eq!(kind(connection.close().await), ErrorKind::Connection);
    Ok(())
}

#[tokio::test]
async fn a_silent_peer_ends_a_waiting_receive() -> Result<()> {
    let connection = peer::connect_with("idle_timeout=400ms", |_, event| match event {
        Event::Credit(_) => Then::Freeze,
        _ => Then::Agree,
    })
    .await?;
    assert_eq!(kind(connection.consumer(queue()).await?.receive().await), ErrorKind::Connection);
    assert_eq!(kind(connection.closed().await), ErrorKind::Connection);
    Ok(())
}

#[tokio::test]
async fn a_send_without_credit_times_out_unsent() -> Result<()> {
    let connection = peer::connect_with(IMPATIENT, |engine, event| match event {
        Event::AttachRequested(link, request) => {
            engine.accept(*link, *request.clone());
            Then::Nothing
        }
        _ => Then::Agree,
    })
    .await?;
    let error = connection.producer(queue()).await?.send("held back").await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Timeout);
    assert!(error.to_string().contains("nothing was sent"), "{error}");
    Ok(())
}

#[tokio::test]
async fn an_unconfirmed_send_times_out_and_the_producer_lives_on() -> Result<()> {
    let mut is_first = true;
    let connection = peer::connect_with(IMPATIENT, move |_, event| match event {
        Event::Delivery(_) if std::mem::take(&mut is_first) => Then::Nothing,
        _ => Then::Agree,
    })
    .await?;
    let producer = connection.producer(queue()).await?;
    assert_eq!(kind(producer.send("ignored").await), ErrorKind::Timeout);
    producer.send("confirmed").await?;
    Ok(connection.close().await?)
}

#[tokio::test]
async fn an_unanswered_drain_times_out() -> Result<()> {
    let connection = peer::connect_with(IMPATIENT, |_, event| match event {
        Event::Credit(_) => Then::Nothing,
        _ => Then::Agree,
    })
    .await?;
    let mut consumer = connection.consumer(queue()).await?;
    assert_eq!(kind(consumer.receive_no_wait().await), ErrorKind::Timeout);
    Ok(connection.close().await?)
}

#[tokio::test]
async fn a_drain_that_the_peer_misses_is_repeated() -> Result<()> {
    let mut is_first = true;
    let connection = peer::connect(move |engine, event| match event {
        Event::Credit(link) if engine.is_draining(*link) && std::mem::take(&mut is_first) => {
            Then::Nothing
        }
        _ => Then::Agree,
    })
    .await?;
    assert!(connection.consumer(queue()).await?.receive_no_wait().await?.is_none());
    Ok(())
}

type Ending = fn(&mut Engine, ferrymq_amqp::LinkId) -> Then;

/// The four ways to take a link away, and the error that each gives.
const ENDINGS: [(Ending, ErrorKind); 4] = [
    (
        |engine, link| {
            engine.detach(link, true, Some(error(AmqpError::ResourceDeleted, "gone")));
            Then::Nothing
        },
        ErrorKind::InvalidDestination,
    ),
    (
        |engine, link| {
            engine.end(engine.session_of(link).expect("the link is attached"), None);
            Then::Nothing
        },
        ErrorKind::Refused,
    ),
    (
        |engine, _| {
            engine.close(Some(error(ConnectionError::ConnectionForced, "stopping")));
            Then::Nothing
        },
        ErrorKind::Connection,
    ),
    (|_, _| Then::Vanish, ErrorKind::Connection),
];

#[tokio::test]
async fn sends_fail_when_the_peer_detaches_ends_closes_or_vanishes() -> Result<()> {
    for (ending, expected) in ENDINGS {
        let connection = peer::connect(move |engine, event| match event {
            Event::Delivery(delivery) => ending(engine, delivery.link),
            _ => Then::Agree,
        })
        .await?;
        let producer = connection.producer(queue()).await?;
        assert_eq!(kind(producer.send("under way").await), expected);
        assert_eq!(kind(producer.send("later").await), expected);
        producer.close().await?;
        connection.close().await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_stream_fails_and_ends_when_the_peer_detaches_ends_closes_or_vanishes() -> Result<()> {
    for (ending, expected) in ENDINGS {
        let connection = peer::connect(move |engine, event| match event {
            Event::Credit(link) if engine.credit(*link) > 0 => ending(engine, *link),
            _ => Then::Agree,
        })
        .await?;
        let consumer = connection.consumer(queue()).prefetch(0).await?;
        assert_eq!(consumer.map(kind).collect::<Vec<_>>().await, [expected]);
    }
    Ok(())
}

#[tokio::test]
async fn the_connection_replaces_its_own_session_when_the_peer_ends_it() -> Result<()> {
    let mut is_first = true;
    let connection = peer::connect(move |engine, event| match event {
        Event::Delivery(delivery) if std::mem::take(&mut is_first) => {
            ENDINGS[1].0(engine, delivery.link)
        }
        _ => Then::Agree,
    })
    .await?;
    assert_eq!(kind(connection.producer(queue()).await?.send("lost").await), ErrorKind::Refused);
    connection.producer(queue()).await?.send("on a new session").await?;
    Ok(())
}

#[tokio::test]
async fn only_acceptance_confirms_a_send() -> Result<()> {
    for (state, expected) in [
        (DeliveryState::Released(Released {}), ErrorKind::Refused),
        (rejected(AmqpError::UnauthorizedAccess), ErrorKind::Security),
        (rejected(AmqpError::ResourceLimitExceeded), ErrorKind::ResourceAllocation),
    ] {
        let connection = peer::connect(move |engine, event| match event {
            Event::Delivery(delivery) => {
                engine.settle(delivery.receipt, &state);
                Then::Nothing
            }
            _ => Then::Agree,
        })
        .await?;
        let producer = connection.producer(queue()).await?;
        assert_eq!(kind(producer.send("awaited").await), expected);

        drop(producer.send("flushed").pipelined().await?);
        assert_eq!(kind(producer.flush().await), expected);
        producer.flush().await?;

        drop(producer.send("forgotten").pipelined().await?);
        drop(producer);
        assert_eq!(kind(connection.close().await), expected);
    }
    Ok(())
}

#[tokio::test]
async fn an_acknowledgement_fails_once_the_peer_has_taken_the_message_back() -> Result<()> {
    let mut payload = peer::numbered(1).pop();
    let connection = peer::connect(move |engine, event| match event {
        Event::Credit(link) => match payload.take() {
            Some(payload) => {
                peer::deliver(engine, *link, 0, &payload);
                Then::Nothing
            }
            None => ENDINGS[0].0(engine, *link),
        },
        _ => Then::Agree,
    })
    .await?;
    let session = connection.session(SessionMode::Client).await?;
    let mut consumer = session.consumer(queue()).prefetch(0).await?;
    let message = consumer.receive().await?;
    assert_eq!(kind(consumer.receive().await), ErrorKind::InvalidDestination);
    assert_eq!(kind(message.acknowledge()), ErrorKind::IllegalState);
    Ok(session.close().await?)
}

#[tokio::test]
async fn a_feature_that_the_peer_ignores_is_named_before_any_credit() -> Result<()> {
    let (credited, mut credits) = mpsc::unbounded_channel();
    let connection = peer::connect(move |engine, event| {
        match event {
            Event::Opened(_) => engine.open(|_| {}),
            Event::AttachRequested(link, request) => {
                let mut reply = *request.clone();
                if let Some(source) = &mut reply.source {
                    (source.filter, source.distribution_mode) = (None, None);
                }
                engine.accept(*link, reply);
            }
            Event::Credit(_) => drop(credited.send(())),
            _ => {}
        }
        Then::Agree
    })
    .await?;
    let (topic, producer) = (Destination::topic("news"), connection.producer(queue()).await?);
    let delayed = producer.send("later").delivery_delay(std::time::Duration::from_secs(1));
    for (outcome, feature) in [
        (connection.consumer(queue()).selector("a = 1").await.map(drop), "selectors"),
        (connection.consumer(&topic).no_local().await.map(drop), "no-local"),
        (connection.consumer(&topic).shared("all").await.map(drop), "shared subscriptions"),
        (connection.browser(queue()).await.map(drop), "browsers"),
        (connection.anonymous_producer().await.map(drop), "anonymous producers"),
        (connection.temporary_queue().await.map(drop), "temporary destinations"),
        (delayed.await.map(drop), "delivery delay"),
    ] {
        let error = outcome.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unsupported);
        assert!(error.to_string().contains(feature), "{error}");
    }
    connection.close().await?;
    assert!(credits.try_recv().is_err());
    Ok(())
}

#[tokio::test]
async fn a_selector_beyond_the_peers_frame_size_fails_that_one_call() -> Result<()> {
    let connection = peer::connect(|_, _| Then::Agree).await?;
    let selector = format!("name = '{}'", "x".repeat(100_000));
    let outcome = connection.consumer(queue()).selector(selector).await;
    assert_eq!(kind(outcome), ErrorKind::ResourceAllocation);
    connection.consumer(queue()).await?;
    Ok(())
}

async fn commit_of_one_send(connection: &Connection) -> Result<ferrymq_client::Result<()>> {
    let session = connection.session(SessionMode::Transacted).await?;
    drop(session.producer(queue()).await?.send("work").pipelined().await?);
    Ok(session.commit().await)
}

#[tokio::test]
async fn an_unanswered_commit_has_an_unknown_outcome() -> Result<()> {
    let silence: Ending = |_, _| Then::Freeze;
    for ending in ENDINGS.map(|(ending, _)| ending).into_iter().chain([silence]) {
        let connection = peer::connect_with(IMPATIENT, move |engine, event| match event {
            Event::Delivery(delivery) if is_discharge(delivery) => ending(engine, delivery.link),
            _ => Then::Agree,
        })
        .await?;
        assert_eq!(kind(commit_of_one_send(&connection).await?), ErrorKind::OutcomeUnknown);
    }
    Ok(())
}

#[tokio::test]
async fn a_commit_that_was_never_sent_is_rolled_back() -> Result<()> {
    let rejection: Ending = |_, _| Then::Nothing;
    for ending in ENDINGS.map(|(ending, _)| ending).into_iter().chain([rejection]) {
        let connection = peer::connect(move |engine, event| match event {
            Event::Delivery(delivery) if is_message(delivery) => {
                engine.settle(delivery.receipt, &rejected(AmqpError::InternalError));
                ending(engine, delivery.link)
            }
            _ => Then::Agree,
        })
        .await?;
        assert_eq!(kind(commit_of_one_send(&connection).await?), ErrorKind::TransactionRolledBack);
    }
    Ok(())
}

#[tokio::test]
async fn a_rejected_commit_is_rolled_back_and_the_session_lives_on() -> Result<()> {
    let mut is_first = true;
    let connection = peer::connect(move |engine, event| match event {
        Event::Delivery(delivery) if is_discharge(delivery) && std::mem::take(&mut is_first) => {
            engine.settle(delivery.receipt, &rejected(TransactionError::Rollback));
            Then::Nothing
        }
        _ => Then::Agree,
    })
    .await?;
    let session = connection.session(SessionMode::Transacted).await?;
    let producer = session.producer(queue()).await?;
    producer.send("first").await?;
    assert_eq!(kind(session.commit().await), ErrorKind::TransactionRolledBack);
    producer.send("second").await?;
    Ok(session.commit().await?)
}

#[tokio::test]
async fn a_lost_coordinator_dooms_one_transaction_and_is_replaced() -> Result<()> {
    let (mut coordinator, mut is_first) = (None, true);
    let connection = peer::connect(move |engine, event| {
        match (event, coordinator) {
            (Event::Delivery(delivery), None) => coordinator = Some(delivery.link),
            (Event::Delivery(_), Some(link)) if std::mem::take(&mut is_first) => {
                engine.detach(link, true, Some(error(TransactionError::Timeout, "too slow")));
            }
            _ => {}
        }
        Then::Agree
    })
    .await?;
    let session = connection.session(SessionMode::Transacted).await?;
    let producer = session.producer(queue()).await?;
    producer.send("doomed").await?;
    assert_eq!(kind(producer.send("not sent").await), ErrorKind::TransactionRolledBack);
    assert_eq!(kind(session.commit().await), ErrorKind::TransactionRolledBack);
    producer.send("next").await?;
    Ok(session.commit().await?)
}

#[tokio::test]
async fn a_peer_without_transactions_fails_the_session_alone() -> Result<()> {
    let connection = peer::connect(|engine, event| match event {
        Event::AttachRequested(link, request) => {
            engine.refuse(*link, *request.clone(), error(AmqpError::NotImplemented, "no"));
            Then::Nothing
        }
        _ => Then::Agree,
    })
    .await?;
    assert_eq!(kind(connection.session(SessionMode::Transacted).await), ErrorKind::Unsupported);
    connection.session(SessionMode::Auto).await?;
    Ok(connection.close().await?)
}

//! Failover against a peer that takes links, sessions and connections away.

use anyhow::Result;
use ferrymq_amqp::types::definitions::{AmqpError, ConnectionError, LinkError};
use ferrymq_amqp::types::primitives::Value;
use ferrymq_amqp::{LinkId, error};
use ferrymq_client::jms::{DUPLICATE_ID, EncodedMessage, link};
use ferrymq_client::{Connection, ErrorKind, Message, SessionMode};
use tokio::sync::mpsc;

use crate::fixture::kind;
use crate::peer::{self, Engine, Event, Script, Then, is_message, queue, rejected};

type Ending = fn(&mut Engine, LinkId) -> Then;

const ENDINGS: [Ending; 5] = [
    |engine, link| {
        engine.detach(link, true, Some(error(LinkError::DetachForced, "idle")));
        Then::Nothing
    },
    |engine, link| {
        engine.detach(link, false, None);
        Then::Nothing
    },
    |engine, link| {
        engine.end(engine.session_of(link).expect("the link is attached"), None);
        Then::Nothing
    },
    |engine, _| {
        engine.close(Some(error(ConnectionError::ConnectionForced, "idle")));
        Then::Nothing
    },
    |_, _| Then::Vanish,
];

async fn connect(options: &str, script: impl Script) -> Result<Connection> {
    let url = peer::listen(script).await?;
    Ok(ferrymq_client::connect(format!("{url}?reconnect_delay=1ms&{options}")).await?)
}

#[tokio::test]
async fn an_idle_producer_that_is_taken_away_sends_on_the_same_handle() -> Result<()> {
    for ending in ENDINGS {
        let mut links = Vec::new();
        // The second attach is the cue to take the first link away.
        let connection = connect("", move |engine, event| match event {
            Event::AttachRequested(link, request) if links.len() < 2 => {
                links.push(*link);
                engine.accept(*link, *request.clone());
                engine.grant(*link, 10);
                if links.len() == 2 { ending(engine, links[0]) } else { Then::Nothing }
            }
            _ => Then::Agree,
        })
        .await?;
        let idle = connection.producer(queue()).await?;
        connection.producer(queue()).await?.send("cue").await?;
        idle.send("later").await?;
        connection.close().await?;
    }
    Ok(())
}

#[tokio::test]
async fn only_the_answer_to_the_resend_completes_an_interrupted_send() -> Result<()> {
    for ending in ENDINGS {
        let mut original = None;
        let connection = connect("", move |engine, event| match event {
            Event::Delivery(delivery) => match original.replace(delivery.payload.clone()) {
                None => ending(engine, delivery.link),
                Some(original) if original == delivery.payload => {
                    engine.settle(delivery.receipt, &rejected(AmqpError::UnauthorizedAccess));
                    Then::Nothing
                }
                Some(_) => Then::Agree,
            },
            _ => Then::Agree,
        })
        .await?;
        let producer = connection.producer(queue()).await?;
        assert_eq!(kind(producer.send("refused in the end").await), ErrorKind::Security);
        producer.send("accepted").await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_consumer_that_is_taken_away_receives_on_the_same_handle() -> Result<()> {
    for ending in ENDINGS {
        let (mut is_first, mut serve) = (true, peer::serving(peer::numbered(1), |_| {}));
        let connection = connect("", move |engine, event| match event {
            Event::Credit(link) if std::mem::take(&mut is_first) => ending(engine, *link),
            _ => serve(engine, event),
        })
        .await?;
        assert_eq!(connection.consumer(queue()).await?.receive().await?.text()?, "0");
    }
    Ok(())
}

#[tokio::test]
async fn a_link_whose_destination_is_deleted_stays_closed() -> Result<()> {
    let connection = connect("", |engine, event| match event {
        Event::Delivery(delivery) => {
            engine.detach(delivery.link, true, Some(error(AmqpError::ResourceDeleted, "gone")));
            Then::Nothing
        }
        _ => Then::Agree,
    })
    .await?;
    let producer = connection.producer(queue()).await?;
    assert_eq!(kind(producer.send("first").await), ErrorKind::InvalidDestination);
    assert_eq!(kind(producer.send("second").await), ErrorKind::InvalidDestination);
    Ok(())
}

#[tokio::test]
async fn a_send_that_always_ends_its_link_backs_off_and_times_out() -> Result<()> {
    let (tried, tries) = mpsc::unbounded_channel();
    let connection = connect("send_timeout=300ms", move |engine, event| match event {
        Event::Delivery(delivery) if tried.send(()).is_ok() => ENDINGS[0](engine, delivery.link),
        _ => Then::Agree,
    })
    .await?;
    assert_eq!(kind(connection.producer(queue()).await?.send("bad").await), ErrorKind::Timeout);
    assert!(tries.len() < 15, "{} tries", tries.len());
    Ok(())
}

#[tokio::test]
async fn a_recovery_that_is_cut_at_each_step_finishes() -> Result<()> {
    // Each connection lasts one event longer than the one before, until one lasts.
    let (mut allowed, mut left) = (0, None);
    let connection = connect("max_reconnect_delay=2ms", move |_, event| {
        let is_cue = matches!(event, Event::Delivery(delivery) if is_message(delivery));
        if left == Some(0) || left.is_none() && is_cue {
            allowed += 1;
            left = Some(if allowed < 12 { allowed } else { usize::MAX });
            return Then::Vanish;
        }
        left = left.map(|left| left - 1);
        Then::Agree
    })
    .await?;
    let transacted = connection.session(SessionMode::Transacted).await?;
    let mut consumer = connection.consumer(queue()).await?;
    let producer = connection.producer(queue()).await?;
    let (sent, nothing) = tokio::join!(producer.send("in flight"), consumer.receive_no_wait());
    sent?;
    assert!(nothing?.is_none());
    // The work itself brings on the remaining cuts.
    let enlisted = transacted.producer(queue()).await?;
    while enlisted.send("work").await.is_err() || transacted.commit().await.is_err() {
        transacted.rollback().await?;
    }
    Ok(connection.close().await?)
}

#[tokio::test]
async fn a_peer_that_stops_answering_is_left_for_a_new_connection() -> Result<()> {
    let mut is_first = true;
    let connection = connect("request_timeout=400ms", move |engine, event| match event {
        Event::Credit(link) if engine.is_draining(*link) && std::mem::take(&mut is_first) => {
            Then::Freeze
        }
        _ => Then::Agree,
    })
    .await?;
    assert!(connection.consumer(queue()).await?.receive_no_wait().await?.is_none());
    Ok(())
}

#[tokio::test]
async fn a_client_id_in_use_is_retried_and_a_refused_login_is_not() -> Result<()> {
    let mut logins = 0;
    let connection = connect("client_id=me", move |engine, event| match event {
        Event::Authenticate(_) => {
            logins += 1;
            engine.authenticate(logins < 4);
            Then::Nothing
        }
        Event::Opened(_) if logins > 1 => {
            let mut clash = error(AmqpError::InvalidField, "in use");
            let field = Value::Symbol(link::CONTAINER_ID.into());
            clash.info.get_or_insert_default().insert(link::INVALID_FIELD.into(), field);
            peer::refuse_connection(engine, clash)
        }
        Event::Begun(_) => Then::Vanish,
        _ => Then::Agree,
    })
    .await?;
    assert_eq!(kind(connection.producer(queue()).await), ErrorKind::Security);
    assert_eq!(kind(connection.closed().await), ErrorKind::Security);
    Ok(())
}

#[tokio::test]
async fn artemis_gets_a_duplicate_id_that_a_resend_repeats() -> Result<()> {
    let (seen, mut ids) = mpsc::unbounded_channel();
    let mut is_first = true;
    let connection = connect("", move |engine, event| {
        match event {
            Event::Opened(_) => engine.open(|open| {
                let properties = open.properties.get_or_insert_default();
                properties.insert(link::PRODUCT.into(), "apache-activemq-artemis".into());
            }),
            Event::Delivery(delivery) => {
                let message = EncodedMessage::parse(&delivery.payload).expect("it is well formed");
                let id = message.application_property(DUPLICATE_ID).expect("it is well formed");
                let _ = seen.send(format!("{id:?}"));
                if std::mem::take(&mut is_first) {
                    return Then::Vanish;
                }
            }
            _ => {}
        }
        Then::Agree
    })
    .await?;
    let producer = connection.producer(queue()).await?;
    producer.send("resent").await?;
    producer.send(Message::text("forwarded").with_property(DUPLICATE_ID, "ferrymq:old")?).await?;
    producer.send(Message::text("chosen").with_property(DUPLICATE_ID, "order-7")?).await?;

    let [original, resend, forwarded, chosen] = [(); 4].map(|()| ids.try_recv().unwrap());
    assert!(original.contains("ferrymq:") && original == resend, "{original} {resend}");
    assert!(forwarded != original && !forwarded.contains("old"), "{forwarded}");
    assert!(chosen.contains("order-7"), "{chosen}");
    Ok(())
}

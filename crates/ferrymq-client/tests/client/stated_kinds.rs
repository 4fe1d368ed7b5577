//! A peer never has to guess what kind of body or destination is meant.

use anyhow::Result;
use ferrymq_amqp::types::messaging::TargetArchetype;
use ferrymq_client::jms::EncodedMessage;
use ferrymq_client::jms::link::has_capability;
use ferrymq_client::{DestinationKind, Message};
use tokio::sync::mpsc;

use crate::peer::{self, Event, Then, queue};

#[tokio::test]
async fn a_message_without_a_body_and_a_text_state_their_jms_types() -> Result<()> {
    let (seen, mut payloads) = mpsc::unbounded_channel();
    let connection = peer::connect(move |_, event| {
        if let Event::Delivery(delivery) = event {
            let _ = seen.send(delivery.payload.clone());
        }
        Then::Agree
    })
    .await?;
    let producer = connection.producer(queue()).await?;
    for (message, code) in [(Message::empty(), 0), (Message::text(""), 5)] {
        producer.send(message).await?;
        // The annotation's name, and then an AMQP byte.
        let stated = [b"x-opt-jms-msg-type\x51".as_slice(), &[code]].concat();
        assert!(payloads.try_recv()?.windows(stated.len()).any(|part| part == stated));
    }
    Ok(())
}

#[tokio::test]
async fn named_and_anonymous_producers_say_that_a_new_destination_is_a_queue() -> Result<()> {
    let (seen, mut says_queue) = mpsc::unbounded_channel();
    let connection = peer::connect(move |_, event| {
        match event {
            Event::AttachRequested(_, attach) => {
                if let Some(TargetArchetype::Target(target)) = attach.target.as_deref()
                    && target.address.is_some()
                {
                    let _ = seen.send(has_capability(&target.capabilities, "queue"));
                }
            }
            Event::Delivery(delivery) => {
                let to = EncodedMessage::parse(&delivery.payload).and_then(|message| message.to());
                let _ = seen.send(matches!(to, Ok(Some((_, Some(DestinationKind::Queue))))));
            }
            _ => {}
        }
        Then::Agree
    })
    .await?;
    connection.producer(queue()).await?;
    connection.anonymous_producer().await?.send("first").to(&queue()).await?;
    assert_eq!([says_queue.try_recv()?, says_queue.try_recv()?], [true, true]);
    Ok(())
}

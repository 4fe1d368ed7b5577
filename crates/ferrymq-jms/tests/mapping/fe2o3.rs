use anyhow::Result;
use fe2o3_amqp::types::messaging::message::__private::Serializable;
use fe2o3_amqp::types::messaging::{Batch, Data, DeliveryAnnotations, Footer, Source, Target};
use ferrymq_jms::link::{Consume, has_capability};
use ferrymq_jms::{AmqpBody, Destination, Message, ReceivedMessage};

use crate::bodies::every_body;
use crate::headers::{full_headers, full_message};
use crate::wire::{Foreign, arrival, headers, inspect, sent_with};

#[test]
fn a_message_converts_to_what_is_encoded() -> Result<()> {
    for message in every_body().into_iter().map(Message::new).chain([full_message()?]) {
        assert_eq!(message.to_amqp(&full_headers())?, sent_with(&message, &full_headers()));
    }
    Ok(())
}

#[test]
fn a_message_survives_the_codec_of_fe2o3_amqp() -> Result<()> {
    for message in every_body().into_iter().map(Message::new).chain([full_message()?]) {
        let payload = serde_amqp::to_vec(&Serializable(message.to_amqp(&full_headers())?))?;
        let received = ReceivedMessage::from_amqp(&inspect(&payload), &arrival())?;
        assert_eq!(received.to_message()?, message);
        assert_eq!(received.expiration(), full_headers().expiration());
    }
    Ok(())
}

#[test]
fn every_section_of_a_received_message_is_kept() -> Result<()> {
    let body = AmqpBody::Data(Batch::new(vec![Data(vec![1].into()), Data(vec![2].into())]));
    let mut message = Foreign::new(body).annotated("x-opt-n", 1).property("n", 2).0;
    message.delivery_annotations = Some(DeliveryAnnotations::builder().insert(7_u64, 3).build());
    message.footer = Some(Footer::builder().insert("n", 4).build());
    let received = ReceivedMessage::from_amqp(&message, &arrival())?;
    assert_eq!(received.bytes()?, [1, 2]);
    assert_eq!(inspect(received.payload()), message);
    Ok(())
}

#[test]
fn a_long_stream_converts_both_ways() -> Result<()> {
    let converted = Message::stream(0..70_000).to_amqp(&headers())?;
    let received = ReceivedMessage::from_amqp(&converted, &arrival())?;
    assert_eq!(received.stream()?.remaining().len(), 70_000);
    Ok(())
}

#[test]
fn a_destination_is_a_source_and_a_target() {
    let topic = Destination::topic("news");
    let target = Target::from(&topic);
    assert_eq!(target.address.as_deref(), Some("news"));
    assert!(has_capability(&target.capabilities, "topic"));
    let source = Source::from(&topic);
    assert_eq!(format!("{source:?}"), format!("{:?}", Consume::new(topic).source()));
}

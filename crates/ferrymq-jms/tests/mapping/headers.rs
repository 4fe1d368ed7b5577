use std::time::Duration;

use anyhow::Result;
use fe2o3_amqp::types::messaging::{self, Header, Properties};
use fe2o3_amqp::types::primitives::Timestamp;
use ferrymq_jms::{
    AmqpValue, Arrival, DeliveryMode, Destination, DestinationKind, Dialect, Message, Priority,
    ReceivedMessage, SendHeaders,
};

use crate::wire::{
    ARRIVED, Foreign, ORDERS, SENT, annotation, arrival, deliver, deliver_with, encode, headers,
    inspect, sent_with, time,
};

fn timestamp(millis: u64) -> Option<Timestamp> {
    Some(Timestamp::from_milliseconds(millis.cast_signed()))
}

pub fn full_message() -> Result<Message> {
    Ok(Message::json("{}")
        .with_jms_type("order")
        .with_content_encoding("identity")
        .with_reply_to(Destination::new(DestinationKind::TemporaryTopic, "replies"))
        .with_correlation_id("request")?
        .with_group_id("group")
        .with_group_sequence(-1)
        .with_property("JMS_AMQP_REPLY_TO_GROUP_ID", "answers")?
        .with_property("region", "EU")?)
}

pub fn full_headers() -> SendHeaders<'static> {
    SendHeaders {
        message_id: Some("ID:1".into()),
        priority: Priority::HIGHEST,
        time_to_live: Duration::from_secs(60),
        delivery_delay: Duration::from_secs(5),
        user_id: Some("zoë"),
        ..headers()
    }
}

#[test]
fn every_header_goes_to_its_amqp_field() -> Result<()> {
    let wire = sent_with(&full_message()?, &full_headers());
    let priority = messaging::Priority(9);
    let header = Header { durable: true, priority, ttl: Some(60_000), ..Header::default() };
    assert_eq!(wire.header, Some(header));
    assert_eq!(annotation(&wire, "x-opt-jms-dest"), Some(AmqpValue::Byte(0)));
    assert_eq!(annotation(&wire, "x-opt-jms-reply-to"), Some(AmqpValue::Byte(3)));
    assert_eq!(annotation(&wire, "x-opt-delivery-time"), Some((SENT as i64 + 5000).into()));
    let properties = Properties {
        message_id: Some("ID:1".to_owned().into()),
        user_id: Some("zoë".as_bytes().to_vec().into()),
        to: Some("orders".into()),
        subject: Some("order".into()),
        reply_to: Some("replies".into()),
        correlation_id: Some("request".to_owned().into()),
        content_type: Some("application/json".into()),
        content_encoding: Some("identity".into()),
        absolute_expiry_time: timestamp(SENT + 60_000),
        creation_time: timestamp(SENT),
        group_id: Some("group".into()),
        group_sequence: Some(u32::MAX),
        reply_to_group_id: Some("answers".into()),
    };
    assert_eq!(wire.properties, Some(properties));
    assert!(wire.application_properties.unwrap().keys().eq(["region"]));
    Ok(())
}

#[test]
fn every_header_arrives_as_the_sender_saw_it() -> Result<()> {
    let (message, headers) = (full_message()?, full_headers());
    let received = deliver_with(&message, &headers);
    assert_eq!(received.destination(), *ORDERS);
    assert_eq!(received.delivery_mode(), DeliveryMode::Persistent);
    assert_eq!(received.priority(), Priority::HIGHEST);
    assert_eq!(received.message_id().unwrap(), "ID:1");
    assert_eq!(received.user_id(), Some("zoë"));
    assert_eq!((received.redelivered(), received.delivery_count()), (false, 1));
    let times = [SENT, SENT + 60_000, SENT + 5000].map(|millis| Some(time(millis)));
    assert_eq!([received.timestamp(), received.expiration(), received.delivery_time()], times);
    assert_eq!([headers.timestamp(), headers.expiration(), headers.delivery_time()], times);
    assert_eq!(received.to_message()?, message);
    Ok(())
}

#[test]
fn defaults_are_left_out() {
    let headers =
        SendHeaders { delivery_mode: DeliveryMode::NonPersistent, timestamped: false, ..headers() };
    let wire = sent_with(&Message::text(""), &headers);
    assert_eq!((wire.header, wire.application_properties), (None, None));
    assert_eq!(wire.message_annotations.unwrap().len(), 2);
    assert_eq!(wire.properties, Some(Properties::builder().to("orders").build()));
    assert_eq!([headers.timestamp(), headers.expiration(), headers.delivery_time()], [None; 3]);
}

#[test]
fn a_message_without_sections_has_the_defaults() {
    let received = Foreign::empty().received();
    assert_eq!((received.destination(), received.reply_to()), (ORDERS.clone(), None));
    assert_eq!(received.delivery_mode(), DeliveryMode::NonPersistent);
    assert_eq!(received.priority(), Priority::DEFAULT);
    assert_eq!((received.message_id(), received.correlation_id()), (None, None));
    assert_eq!([received.timestamp(), received.expiration(), received.delivery_time()], [None; 3]);
    assert_eq!([received.jms_type(), received.user_id(), received.group_id()], [None; 3]);
}

#[test]
fn a_life_is_rounded_up_and_a_long_one_has_only_its_end() {
    let cases = [
        (Duration::from_nanos(1), Some(1), timestamp(SENT + 1)),
        (Duration::from_millis(0xffff_fffe), Some(0xffff_fffe), timestamp(SENT + 0xffff_fffe)),
        (Duration::from_millis(0xffff_ffff), None, timestamp(SENT + 0xffff_ffff)),
        (Duration::MAX, None, timestamp(i64::MAX as u64)),
    ];
    for (time_to_live, ttl, end) in cases {
        let wire = sent_with(&Message::text(""), &SendHeaders { time_to_live, ..headers() });
        assert_eq!(wire.header.unwrap().ttl, ttl);
        assert_eq!(wire.properties.unwrap().absolute_expiry_time, end);
    }
}

#[test]
fn the_amqp_ttl_property_replaces_only_the_ttl() -> Result<()> {
    for (property, ttl) in [(7, Some(7)), (0, None)] {
        let message = Message::text("").with_property("JMS_AMQP_TTL", property)?;
        let wire = sent_with(&message, &full_headers());
        assert_eq!(wire.header.unwrap().ttl, ttl);
        assert_eq!(wire.properties.unwrap().absolute_expiry_time, timestamp(SENT + 60_000));
        assert_eq!(wire.application_properties, None);
    }
    for beyond in [-1, 1_i64 << 32] {
        assert!(Message::empty().with_property("JMS_AMQP_TTL", beyond).is_err());
    }
    Ok(())
}

#[test]
fn a_ttl_alone_counts_from_the_arrival() {
    let living = |ttl| Foreign::empty().header(Header { ttl: Some(ttl), ..Header::default() });
    assert_eq!(living(100).received().expiration(), Some(time(ARRIVED + 100)));
    assert_eq!(living(0).received().expiration(), None);
    let both = living(100).fields(|fields| fields.absolute_expiry_time = timestamp(SENT));
    assert_eq!(both.received().expiration(), Some(time(SENT)));
}

#[test]
fn the_delivery_time_is_any_number_or_else_the_timestamp() {
    assert_eq!(deliver(&Message::empty()).delivery_time(), Some(time(SENT)));
    for stated in [AmqpValue::Timestamp(9.into()), 9_u64.into(), 9_i32.into(), 9.0.into()] {
        let received = Foreign::empty().annotated("x-opt-delivery-time", stated).received();
        assert_eq!(received.delivery_time(), Some(time(9)));
    }
}

#[test]
fn priorities_end_at_nine() {
    let header = Header { priority: messaging::Priority(200), ..Header::default() };
    assert_eq!(Foreign::empty().header(header).received().priority(), Priority::HIGHEST);
    assert_eq!("0".parse(), Ok(Priority::LOWEST));
    let error = Priority::try_from(10).unwrap_err();
    assert_eq!(error.to_string(), r#"invalid priority "10": expected 0 to 9"#);
}

#[test]
fn failed_deliveries_make_a_message_redelivered() {
    let after = |delivery_count| {
        Foreign::empty().header(Header { delivery_count, ..Header::default() }).received()
    };
    let mut received = after(0);
    received.count_redelivery();
    for received in [received, after(1)] {
        assert!(received.redelivered());
        assert_eq!(received.property("JMSXDeliveryCount"), Ok(2));
    }
    assert_eq!(after(u32::MAX).property("JMSXDeliveryCount"), Ok(i32::MAX));
}

#[test]
fn the_kind_of_an_address_is_annotated_or_else_the_consumers() -> Result<()> {
    use DestinationKind::{Queue, TemporaryQueue, TemporaryTopic, Topic};
    let addressed = || {
        Foreign::empty().fields(|fields| {
            (fields.to, fields.reply_to) = (Some("a".into()), Some("b".into()));
        })
    };
    let legacy = || {
        addressed()
            .annotated("x-opt-to-type", "queue")
            .annotated("x-opt-reply-type", "topic,temporary")
    };
    let cases = [
        (addressed(), Topic, Topic),
        (addressed().annotated("x-opt-jms-dest", 9_i8), Topic, Topic),
        (legacy(), Queue, TemporaryTopic),
        (legacy().annotated("x-opt-jms-reply-to", 2_i8), Queue, TemporaryQueue),
    ];
    let topic = Destination::topic("news");
    for (message, to, reply_to) in cases {
        let received = ReceivedMessage::decode(message.payload(), &Arrival::new(&topic))?;
        assert_eq!(received.destination(), Destination::new(to, "a"));
        assert_eq!(received.reply_to(), Some(Destination::new(reply_to, "b")));
    }
    Ok(())
}

#[test]
fn a_brokers_prefixes_are_added_and_removed() -> Result<()> {
    let dialect =
        Dialect { queue_prefix: "/q/".into(), topic_prefix: "/t/".into(), ..Dialect::default() };
    assert_eq!(dialect.prefixed(&ORDERS), Destination::queue("/q/orders"));
    let temporary = Destination::new(DestinationKind::TemporaryQueue, "/q/1");
    for (reply_to, address) in [(Destination::topic("news"), "/t/news"), (temporary, "/q/1")] {
        let message = Message::text("").with_reply_to(&reply_to);
        let payload = encode(&message, &SendHeaders { dialect: &dialect, ..headers() })?;
        let fields = inspect(&payload).properties.unwrap();
        assert_eq!(
            (fields.to.unwrap(), fields.reply_to.unwrap()),
            ("/q/orders".into(), address.into())
        );
        let received =
            ReceivedMessage::decode(payload, &Arrival { dialect: &dialect, ..arrival() })?;
        assert_eq!((received.destination(), received.reply_to()), (ORDERS.clone(), Some(reply_to)));
    }
    Ok(())
}

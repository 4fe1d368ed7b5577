//! What a broker reads of a message.

use anyhow::Result;
use fe2o3_amqp::types::messaging::Header;
use fe2o3_amqp::types::primitives::{SimpleValue, Symbol, Timestamp};
use ferrymq_jms::{DestinationKind, EncodedMessage, JmsValue};

use crate::headers::{full_headers, full_message};
use crate::wire::{ARRIVED, Foreign, SENT, encode};

#[test]
fn routing_and_scheduling_come_from_the_headers() -> Result<()> {
    let payload = encode(&full_message()?, &full_headers())?;
    let message = EncodedMessage::parse(&payload)?;
    assert_eq!(message.to()?, Some(("orders", Some(DestinationKind::Queue))));
    assert_eq!(message.expires_at(ARRIVED)?, Some(SENT + 60_000));
    assert_eq!(message.deliver_at(ARRIVED)?, Some(SENT + 5000));
    assert_eq!(message.deliver_at(SENT + 5000)?, None);
    assert_eq!((message.group_id()?, message.group_sequence()?), (Some("group"), Some(-1)));
    assert_eq!(message.user_id()?, Some("zoë".as_bytes()));
    Ok(())
}

#[test]
fn relative_times_count_from_the_arrival() -> Result<()> {
    let relative = Foreign::empty()
        .header(Header { ttl: Some(100), ..Header::default() })
        .annotated("x-opt-delivery-delay", 20);
    let payload = relative.payload();
    let message = EncodedMessage::parse(&payload)?;
    assert_eq!((message.expires_at(1000)?, message.deliver_at(1000)?), (Some(1100), Some(1020)));
    assert_eq!(message.jms_value("JMSExpiration"), JmsValue::Null);

    let payload = relative.annotated("x-opt-delivery-time", Timestamp::from(5000)).payload();
    assert_eq!(EncodedMessage::parse(&payload)?.deliver_at(1000)?, Some(5000));
    Ok(())
}

#[test]
fn a_delivery_time_that_is_no_number_is_an_error() -> Result<()> {
    let payload = Foreign::empty().annotated("x-opt-delivery-time", "soon").payload();
    assert!(EncodedMessage::parse(&payload)?.deliver_at(0).is_err());
    Ok(())
}

#[test]
fn selectors_see_the_headers_or_their_defaults() -> Result<()> {
    use JmsValue::{Int, Long, Null, Text};
    let cases = [
        ("JMSDeliveryMode", Text("PERSISTENT"), Text("NON_PERSISTENT")),
        ("JMSPriority", Int(9), Int(4)),
        ("JMSMessageID", Text("ID:1"), Null),
        ("JMSCorrelationID", Text("request"), Null),
        ("JMSTimestamp", Long(SENT as i64), Long(0)),
        ("JMSExpiration", Long(SENT as i64 + 60_000), Long(0)),
        ("JMSType", Text("order"), Null),
        ("JMSXGroupID", Text("group"), Null),
        ("JMSXGroupSeq", Int(-1), Null),
        ("JMSXUserID", Text("zoë"), Null),
        ("JMS_AMQP_REPLY_TO_GROUP_ID", Text("answers"), Null),
        ("region", Text("EU"), Null),
    ];
    let payload = encode(&full_message()?, &full_headers())?;
    let (full, bare) = (EncodedMessage::parse(&payload)?, EncodedMessage::parse(&[])?);
    for (name, set, default) in cases {
        assert_eq!((full.jms_value(name), bare.jms_value(name)), (set, default), "{name}");
    }
    Ok(())
}

#[test]
fn selectors_see_an_id_as_the_consumer_does() -> Result<()> {
    let foreign = Foreign::empty().fields(|fields| fields.message_id = Some(7_u64.into()));
    let (payload, received) = (foreign.payload(), foreign.received());
    let message = EncodedMessage::parse(&payload)?;
    assert_eq!(message.jms_value("JMSMessageID"), JmsValue::Text(&received.message_id().unwrap()));
    Ok(())
}

#[test]
fn selectors_see_each_property_as_a_java_type() -> Result<()> {
    let cases: [(SimpleValue, JmsValue<'_>); 11] = [
        (SimpleValue::Null, JmsValue::Null),
        (true.into(), JmsValue::Bool(true)),
        ((-1_i8).into(), JmsValue::Int(-1)),
        (u16::MAX.into(), JmsValue::Int(65_535)),
        (u32::MAX.into(), JmsValue::Long(u32::MAX.into())),
        (Timestamp::from(9).into(), JmsValue::Long(9)),
        (1.5_f32.into(), JmsValue::Float(1.5)),
        (1.5_f64.into(), JmsValue::Double(1.5)),
        (Symbol::new("a").into(), JmsValue::Text("a")),
        (u64::MAX.into(), JmsValue::Other),
        ('c'.into(), JmsValue::Other),
    ];
    for (wire, seen) in cases {
        let payload = Foreign::empty().property("p", wire).payload();
        assert_eq!(EncodedMessage::parse(&payload)?.jms_value("p"), seen);
    }
    Ok(())
}

use anyhow::Result;
use fe2o3_amqp::types::messaging::MessageId;
use ferrymq_jms::{Error, Message, WireId};
use proptest::prelude::*;

use crate::wire::{Foreign, deliver, seeded, sent};

fn string(text: &str) -> MessageId {
    MessageId::String(text.into())
}

fn sent_as(correlation_id: &str) -> Result<Option<MessageId>> {
    let message = Message::text("").with_correlation_id(correlation_id)?;
    Ok(sent(&message).properties.unwrap().correlation_id)
}

#[test]
fn each_wire_type_has_its_text_and_is_sent_back_as_it_came() -> Result<()> {
    let uuid = "ID:AMQP_UUID:abababab-abab-abab-abab-abababababab";
    let escaped = "ID:AMQP_STRING:ID:AMQP_ULONG:7";
    let cases = [
        (MessageId::Uuid([0xab; 16].into()), uuid, None),
        (MessageId::Ulong(u64::MAX), "ID:AMQP_ULONG:18446744073709551615", None),
        (MessageId::Binary(vec![0x0a, 0xff].into()), "ID:AMQP_BINARY:0AFF", None),
        (MessageId::Binary(vec![].into()), "ID:AMQP_BINARY:", None),
        (string("ID:1"), "ID:1", None),
        (string("ID:AMQP_ULONG:7"), escaped, None),
        (string("größe"), "ID:AMQP_NO_PREFIX:größe", Some("größe")),
        (string(""), "ID:AMQP_NO_PREFIX:", Some("")),
    ];
    for (wire, as_message_id, as_correlation_id) in cases {
        let message = Foreign::empty().fields(|fields| {
            (fields.message_id, fields.correlation_id) = (Some(wire.clone()), Some(wire.clone()));
        });
        let received = message.received();
        let as_correlation_id = as_correlation_id.unwrap_or(as_message_id);
        assert_eq!(received.message_id().unwrap(), as_message_id);
        assert_eq!(received.correlation_id().unwrap(), as_correlation_id);
        assert_eq!(sent_as(as_message_id)?.as_ref(), Some(&wire));
        assert_eq!(sent_as(as_correlation_id)?.as_ref(), Some(&wire));
    }
    Ok(())
}

#[test]
fn hexadecimal_digits_may_have_either_case() -> Result<()> {
    assert_eq!(sent_as("ID:AMQP_BINARY:aB")?, Some(MessageId::Binary(vec![0xab].into())));
    Ok(())
}

#[test]
fn a_malformed_tagged_id_is_refused() {
    for id in ["UUID:7", "ULONG:-1", "ULONG:", "BINARY:A", "BINARY:+A", "BINARY:é"] {
        let result = Message::empty().with_correlation_id(format!("ID:AMQP_{id}"));
        assert!(matches!(result, Err(Error::InvalidName { what: "correlation id", .. })), "{id}");
    }
}

#[test]
fn a_reply_is_correlated_by_correlation_id_or_else_by_message_id() {
    let request = Foreign::empty().fields(|fields| fields.message_id = Some(7_u64.into()));
    let reply = request.received().reply("pong");
    assert_eq!(reply, Message::text("pong").with_wire_correlation_id(WireId::Ulong(7)));

    let request = request.fields(|fields| {
        fields.correlation_id = Some(string("mine"));
        fields.reply_to_group_id = Some("answers".into());
    });
    let reply = request.received().reply("pong");
    assert_eq!(reply.wire_correlation_id(), Some(WireId::String("mine")));
    assert_eq!(reply.group_id(), Some("answers"));
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn any_string_id_survives_being_shown_and_set_again(
        id in "(ID:|AMQP_UUID:|AMQP_STRING:|AMQP_NO_PREFIX:|AMQP_BINARY:|.){0,4}",
    ) {
        let wire = WireId::String(&id);
        for text in [wire.message_id_text(), wire.correlation_id_text()] {
            let received = deliver(&Message::empty().with_correlation_id(text)?);
            prop_assert_eq!(received.wire_correlation_id(), Some(wire));
        }
    }
}

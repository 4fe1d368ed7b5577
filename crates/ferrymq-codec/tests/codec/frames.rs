use std::fmt::Debug;

use anyhow::Result;
use ferrymq_codec::frame::{self, Control, FrameHeader, Layer, Performative, Sasl, Tag, Transfer};
use ferrymq_codec::types::definitions::{
    self, AmqpError, Handle, ReceiverSettleMode, Role, SenderSettleMode,
};
use ferrymq_codec::types::messaging::{
    Accepted, DeliveryState, Modified, Outcome, Received, Rejected, Released, Source, Target,
};
use ferrymq_codec::types::performatives::{self, Attach, Close, Detach, Disposition, End, Flow};
use ferrymq_codec::types::primitives::{Array, SymbolRef, Value};
use ferrymq_codec::types::sasl::SaslInit;
use ferrymq_codec::types::transaction::{Declared, TransactionalState};
use ferrymq_codec::{DecodeError, Encode, Encoded, Writer};
use proptest::option;
use proptest::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::encoded;
use crate::generate::{any_value, seeded, uint};

fn error() -> Option<definitions::Error> {
    Some(definitions::Error::new(AmqpError::NotFound, "größe".to_owned(), None))
}

fn states() -> Vec<DeliveryState> {
    let transactional = |outcome| {
        DeliveryState::TransactionalState(TransactionalState { txn_id: vec![1].into(), outcome })
    };
    vec![
        DeliveryState::Accepted(Accepted {}),
        DeliveryState::Released(Released {}),
        DeliveryState::Rejected(Rejected { error: error() }),
        DeliveryState::Received(Received { section_number: 1, section_offset: 2 }),
        DeliveryState::Modified(Modified {
            delivery_failed: Some(true),
            undeliverable_here: Some(false),
            message_annotations: None,
        }),
        DeliveryState::Declared(Declared { txn_id: vec![1, 2].into() }),
        transactional(None),
        transactional(Some(Outcome::Accepted(Accepted {}))),
        transactional(Some(Outcome::Rejected(Rejected { error: error() }))),
    ]
}

fn disposition(state: DeliveryState) -> Disposition {
    let state = Some(state);
    Disposition {
        role: Role::Receiver,
        first: 1,
        last: None,
        settled: true,
        state,
        batchable: false,
    }
}

fn attach() -> Attach {
    let source = Source::builder().address("orders").capabilities(vec!["queue".into()]);
    Attach {
        name: "größe".into(),
        handle: Handle(300),
        role: Role::Sender,
        snd_settle_mode: SenderSettleMode::Unsettled,
        rcv_settle_mode: ReceiverSettleMode::Second,
        source: Some(Box::new(source.build())),
        target: Some(Box::new(Target::default().into())),
        unsettled: None,
        incomplete_unsettled: false,
        initial_delivery_count: Some(0),
        max_message_size: Some(1 << 40),
        offered_capabilities: None,
        desired_capabilities: Some(Array(vec!["A".into(), "B".into()])),
        properties: Some([("key".into(), Value::from("value"))].into_iter().collect()),
    }
}

fn composite(descriptor: u64, fields: impl FnOnce(&mut Writer<'_>)) -> Vec<u8> {
    let mut bytes = Vec::new();
    Writer::new(&mut bytes).composite(descriptor, fields);
    bytes
}

fn sasl_init() -> Vec<u8> {
    let initial_response = Some(b"\0user\0password".to_vec().into());
    encoded(Control(&SaslInit { mechanism: "PLAIN".into(), initial_response, hostname: None }))
}

/// The bodies of frames that are read through `serde_amqp`.
fn control_samples() -> Vec<Vec<u8>> {
    vec![
        composite(0x10, |open| {
            open.put("container").put("host").put(1024_u32).put(7_u16);
        }),
        composite(0x11, |begin| {
            begin.put(3_u16).put(1_u32).put(2000_u32).put(2000_u32);
        }),
        encoded(Control(&attach())),
        encoded(Control(&Detach { handle: Handle(1), closed: true, error: error() })),
        encoded(Control(&End { error: error() })),
        encoded(Control(&Close { error: None })),
    ]
}

pub fn samples() -> Vec<Vec<u8>> {
    let dispositions = states().into_iter().map(|state| encoded(disposition(state)));
    let transfer =
        encoded(Transfer { delivery_id: Some(1), tag: Some(1.into()), ..Transfer::default() });
    dispositions.chain(control_samples()).chain([transfer, sasl_init()]).collect()
}

/// Asserts that each codec reads what the other writes. Not all of these types have `PartialEq`.
fn assert_codecs_agree<T: Debug + Encode + Serialize + DeserializeOwned>(
    value: T,
    variant: fn(T) -> Performative,
) {
    let theirs: T = serde_amqp::from_slice(&encoded(&value)).unwrap();
    assert_eq!(format!("{theirs:?}"), format!("{value:?}"));
    let ours = Performative::take(&mut &*serde_amqp::to_vec(&value).unwrap()).unwrap();
    assert_eq!(format!("{ours:?}"), format!("{:?}", variant(value)));
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn flows_agree_with_serde_amqp(
        [incoming_window, next_outgoing_id, outgoing_window] in prop::array::uniform(uint()),
        [next_incoming_id, handle, delivery_count, link_credit, available]
            in prop::array::uniform(option::of(uint())),
        [drain, echo, has_properties] in any::<[bool; 3]>(),
    ) {
        let flow = Flow {
            next_incoming_id, incoming_window, next_outgoing_id, outgoing_window,
            handle: handle.map(Handle), delivery_count, link_credit, available, drain, echo,
            properties: attach().properties.filter(|_| has_properties),
        };
        assert_codecs_agree(flow, Performative::Flow);
    }

    #[test]
    fn dispositions_agree_with_serde_amqp(
        first in uint(),
        last in option::of(uint()),
        [receiver, settled, batchable] in any::<[bool; 3]>(),
        state in option::of(prop::sample::select(states())),
    ) {
        let role = if receiver { Role::Receiver } else { Role::Sender };
        let disposition = Disposition { role, first, last, settled, state, batchable };
        assert_codecs_agree(disposition, Performative::Disposition);
    }

    #[test]
    fn transfers_agree_with_serde_amqp(
        handle in uint(),
        [delivery_id, message_format] in prop::array::uniform(option::of(uint())),
        tag in option::of(prop::collection::vec(any::<u8>(), 0..=32)),
        [more, resume, aborted] in any::<[bool; 3]>(),
        settled in any::<Option<bool>>(),
        rcv_settle_mode in option::of(
            prop_oneof![Just(ReceiverSettleMode::First), Just(ReceiverSettleMode::Second)]
        ),
        state in option::of(prop::sample::select(states())),
    ) {
        let ours = Transfer {
            handle, delivery_id, message_format, settled, more, resume, aborted,
            tag: tag.as_deref().map(Tag::new).transpose()?,
            rcv_settle_mode: rcv_settle_mode.clone(), state: state.clone(),
        };
        let theirs = performatives::Transfer {
            handle: Handle(handle), delivery_id, message_format, settled, more, rcv_settle_mode,
            delivery_tag: tag.map(Into::into),
            state, resume, aborted, batchable: false,
        };
        let read: performatives::Transfer = serde_amqp::from_slice(&encoded(&ours))?;
        prop_assert_eq!(format!("{read:?}"), format!("{theirs:?}"));
        let read = Performative::take(&mut &*serde_amqp::to_vec(&theirs)?)?;
        prop_assert_eq!(format!("{read:?}"), format!("{:?}", Performative::Transfer(ours)));
    }
}

#[test]
fn control_frames_are_read_as_serde_amqp_reads_them() -> Result<()> {
    for bytes in control_samples() {
        let theirs: performatives::Performative = serde_amqp::from_slice(&bytes)?;
        let ours = Performative::take(&mut &*bytes)?;
        assert_eq!(format!("{ours:?}"), format!("{theirs:?}"));
        let echo: performatives::Performative = serde_amqp::from_slice(&encoded(ours))?;
        assert_eq!(format!("{echo:?}"), format!("{theirs:?}"));
    }
    Ok(())
}

#[test]
fn an_empty_array_of_capabilities_is_the_same_as_none() -> Result<()> {
    let empty = Attach { offered_capabilities: Some(Array(vec![])), ..attach() };
    assert_eq!(encoded(Control(&empty)), encoded(Control(&attach())));
    let read = Performative::take(&mut &*encoded(serde_amqp::to_value(&empty)?))?;
    assert_eq!(format!("{read:?}"), format!("{:?}", Performative::Attach(Box::new(attach()))));
    Ok(())
}

#[test]
fn a_frame_is_its_header_its_performative_and_its_payload() -> Result<()> {
    let mut out = b"before".to_vec();
    let size = frame::write(&mut out, Layer::Amqp, 513, |body| {
        Transfer { handle: 9, ..Transfer::default() }.encode(body);
        body.extend(b"payload");
    });
    let (header, mut body) = out[6..].split_first_chunk().unwrap();
    let expected = FrameHeader { size, body_offset: 8, layer: Layer::Amqp, channel: 513 };
    assert_eq!((FrameHeader::parse(header)?, size), (expected, out.len() - 6));
    let performative = Performative::take(&mut body)?;
    assert!(matches!(performative, Performative::Transfer(Transfer { handle: 9, .. })));
    assert_eq!(body, b"payload");
    Ok(())
}

#[test]
fn an_inconsistent_frame_header_is_refused() {
    let headers = [[0, 0, 0, 7, 2, 0, 0, 0], [0, 0, 0, 8, 1, 0, 0, 0], [0, 0, 0, 8, 2, 2, 0, 0]];
    for header in headers {
        assert!(matches!(FrameHeader::parse(&header), Err(DecodeError::Malformed(_))));
    }
}

#[test]
fn frames_on_the_path_of_a_message_allocate_nothing() {
    let mut out = Vec::with_capacity(256);
    let flow = composite(0x13, |flow| {
        flow.put(1_u32).put(2_u32).put(3_u32).put(4_u32);
    });
    let usage = allocation_counter::measure(|| {
        Transfer { delivery_id: Some(1), tag: Some(1.into()), ..Transfer::default() }
            .encode(&mut out);
        disposition(DeliveryState::Accepted(Accepted {})).encode(&mut out);
        Performative::take(&mut &*flow).unwrap().encode(&mut out);
        let mut rest = &out[..];
        while !rest.is_empty() {
            Performative::take(&mut rest).unwrap();
        }
    });
    assert_eq!(usage.count_total, 0);
}

#[test]
fn a_performative_may_have_a_symbolic_descriptor() -> Result<()> {
    let mut bytes = b"\x00\xa3\x10amqp:detach:list".to_vec();
    Writer::new(&mut bytes).list_of([4_u32]);
    let read = Performative::take(&mut &*bytes)?;
    assert!(matches!(read, Performative::Detach(Detach { handle: Handle(4), .. })));
    Ok(())
}

#[test]
fn each_fault_in_a_performative_is_named() {
    let long_tag = composite(0x14, |transfer| {
        transfer.put(0_u32).put(0_u32).put(&[0_u8; 33][..]);
    });
    let cases = [
        (composite(0x14, |_| {}), "the mandatory field handle is missing"),
        (composite(0x15, |_| {}), "the mandatory field role is missing"),
        (composite(0x19, |_| {}), "unknown performative"),
        (long_tag, "a delivery tag is longer than 32 bytes"),
    ];
    for (bytes, reason) in cases {
        assert_eq!(Performative::take(&mut &*bytes).unwrap_err().to_string(), reason);
    }
    let bare_attach = Performative::take(&mut &*composite(0x12, |_| {}));
    assert!(matches!(bare_attach, Err(DecodeError::Performative(_))));
}

#[test]
fn sasl_frames_are_read_only_as_such() {
    let init = Sasl::read(&sasl_init());
    assert!(matches!(init, Ok(Sasl::Init(init)) if init.mechanism.as_str() == "PLAIN"));
    assert!(Performative::take(&mut &*sasl_init()).is_err());
    assert!(Sasl::read(&encoded(Control(&attach()))).is_err());
}

proptest! {
    #![proptest_config(seeded(1000))]

    /// A broker echoes sources and targets, so whatever is read must also be writable.
    #[test]
    fn any_value_in_a_map_of_a_control_frame_is_read_and_can_be_echoed(value in any_value()) {
        let read = Performative::take(&mut &*attach_with_property(&value))?;
        let echo = Performative::take(&mut &*encoded(&read))?;
        prop_assert_eq!(format!("{echo:?}"), format!("{read:?}"));

        let Performative::Attach(attach) = read else { panic!("{read:?}") };
        let properties = Vec::from_iter(attach.properties.unwrap().into_values());
        prop_assert_eq!(&properties[1..], [Value::Binary(b"bytes".to_vec().into())]);
        if !format!("{value:?}").contains("Array") {
            prop_assert_eq!(&properties[0], &value);
        }
    }

    #[test]
    fn any_value_in_any_field_is_refused_or_can_be_echoed(
        sample in prop::sample::select(samples()),
        field in any::<prop::sample::Index>(),
        value in any_value(),
    ) {
        let Value::Described(mut frame) = Encoded::whole(&sample)?.to_value()? else { panic!() };
        if let Value::List(fields) = &mut frame.value && !fields.is_empty() {
            *field.get_mut(fields) = value;
        }
        let bytes = encoded(Value::Described(frame));
        drop(Sasl::read(&bytes));
        if let Ok(performative) = Performative::take(&mut &*bytes) {
            prop_assert!(Performative::take(&mut &*encoded(performative)).is_ok());
        }
    }
}

fn attach_with_property(value: &Value) -> Vec<u8> {
    composite(0x12, |fields| {
        fields.put("name").put(0_u32).put(true);
        for _ in 3..13 {
            fields.put(());
        }
        fields.map(|properties| {
            properties.put(SymbolRef("key")).put(value).put(SymbolRef("next")).put(&b"bytes"[..]);
        });
    })
}

#[test]
fn a_map_that_serde_amqp_cannot_write_is_echoed() -> Result<()> {
    let entry = (Value::Timestamp(0.into()), Value::from("after a timestamp"));
    let bytes = attach_with_property(&Value::Map([entry].into_iter().collect()));
    assert_eq!(encoded(Performative::take(&mut &*bytes)?), bytes);
    Ok(())
}

#[test]
fn echoing_a_map_takes_memory_by_its_size_and_not_by_its_first_entry() -> Result<()> {
    let first = (Value::Null, Value::from("x".repeat(100_000)));
    let entries = [first].into_iter().chain((0..2000).map(|n| (n.into(), Value::Null)));
    let attach = Performative::take(&mut &*attach_with_property(&Value::Map(entries.collect())))?;
    let usage = allocation_counter::measure(|| drop(encoded(&attach)));
    assert!(usage.bytes_max < 2 << 20, "{usage:?}");
    Ok(())
}

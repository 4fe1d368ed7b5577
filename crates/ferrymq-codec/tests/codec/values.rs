use anyhow::Result;
use ferrymq_codec::types::primitives::{Array, SymbolRef, Value};
use ferrymq_codec::{DecodeError, DescriptorRef, Encoded, Joined, Writer};
use proptest::prelude::*;

use crate::encoded;
use crate::generate::{any_value, portable_value, seeded};

fn decoded(bytes: &[u8]) -> Result<Value, DecodeError> {
    Encoded::whole(bytes)?.to_value()
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn serde_amqp_reads_what_is_written(value in portable_value()) {
        prop_assert_eq!(serde_amqp::from_slice::<Value>(&encoded(&value))?, value);
    }

    #[test]
    fn what_serde_amqp_writes_is_read(value in portable_value()) {
        prop_assert_eq!(decoded(&serde_amqp::to_vec(&value)?)?, value);
    }

    #[test]
    fn every_value_survives_a_round_trip(value in any_value()) {
        prop_assert_eq!(decoded(&encoded(&value))?, value);
    }

    #[test]
    fn an_encoded_value_is_copied_byte_for_byte(value in portable_value()) {
        let bytes = serde_amqp::to_vec(&value)?;
        prop_assert_eq!(&encoded(Encoded::whole(&bytes)?), &bytes);
    }
}

#[test]
fn numbers_take_their_shortest_encoding() {
    assert_eq!(encoded(0_u32), [0x43]);
    assert_eq!(encoded(255_u32), [0x52, 255]);
    assert_eq!(encoded(256_u32), [0x70, 0, 0, 1, 0]);
    assert_eq!(encoded(0_u64), [0x44]);
    assert_eq!(encoded(-128_i32), [0x54, 0x80]);
    assert_eq!(encoded(128_i32), [0x71, 0, 0, 0, 128]);
    assert_eq!(encoded(-1_i64), [0x55, 0xff]);
}

#[test]
fn longer_encodings_of_a_value_are_read_too() -> Result<()> {
    assert_eq!(decoded(&[0x56, 1])?, Value::Bool(true));
    assert_eq!(decoded(&[0x70, 0, 0, 0, 0])?, Value::Uint(0));
    assert_eq!(decoded(&[0xb1, 0, 0, 0, 1, b'a'])?, Value::from("a"));
    assert_eq!(decoded(&[0xd0, 0, 0, 0, 4, 0, 0, 0, 0])?, Value::List(vec![]));
    assert_eq!(decoded(&[0xe0, 2, 0, 0xa3])?, Value::Array(Array(vec![])));
    assert_eq!(decoded(&[0xe0, 1, 0])?, Value::Array(Array(vec![])));
    Ok(())
}

#[test]
fn a_list_widens_when_its_size_passes_one_byte() -> Result<()> {
    for (count, code) in [(0, 0x45), (254, 0xc0), (255, 0xd0), (100_000, 0xd0)] {
        let list = Value::List(vec![Value::Bool(true); count]);
        let bytes = encoded(&list);
        assert_eq!(bytes[0], code, "{count} items");
        assert_eq!(decoded(&bytes)?, list);
    }
    Ok(())
}

#[test]
fn an_array_of_mixed_types_is_written_as_a_list() -> Result<()> {
    let items = vec![Value::Int(1), Value::from("two")];
    assert_eq!(decoded(&encoded(Value::Array(Array(items.clone()))))?, Value::List(items));
    Ok(())
}

#[test]
fn a_composite_leaves_out_only_its_trailing_nulls() -> Result<()> {
    let mut bytes = Vec::new();
    Writer::new(&mut bytes).composite(0x70, |fields| {
        fields.put(()).put(true).put(()).put(None::<u32>);
    });
    assert_eq!(bytes, [0x00, 0x53, 0x70, 0xc0, 3, 2, 0x40, 0x41]);

    let (descriptor, list) = Encoded::whole(&bytes)?.described()?;
    assert_eq!(descriptor, DescriptorRef::Code(0x70));
    let mut fields = list.list()?;
    assert_eq!(fields.field::<bool>()?, None);
    assert_eq!(fields.field::<bool>()?, Some(true));
    assert_eq!(fields.mandatory::<u32>("ttl"), Err(DecodeError::MissingField("ttl")));
    Ok(())
}

#[test]
fn a_joined_string_is_one_string() {
    for size in [0, 254, 255] {
        let end = "x".repeat(size);
        assert_eq!(encoded(Joined("/", &end)), encoded(format!("/{end}")));
    }
}

#[test]
fn a_map_entry_is_found_by_string_or_symbol() -> Result<()> {
    let mut bytes = Vec::new();
    Writer::new(&mut bytes).map(|map| {
        map.put(&b"a"[..]).put(0).put("a").put(1).put(SymbolRef("b")).put(2);
    });
    let map = Encoded::whole(&bytes)?.map()?;
    let number = |key| map.get(key)?.map_or(Ok(None), Encoded::get::<i32>);
    assert_eq!([number("a")?, number("b")?, number("c")?], [Some(1), Some(2), None]);
    Ok(())
}

#[test]
fn a_value_of_another_type_names_both() -> Result<()> {
    let error = Encoded::whole(&[0x41])?.get::<&str>().unwrap_err();
    assert_eq!(error.to_string(), "expected a string, found format code 0x41");
    Ok(())
}

#[test]
fn each_break_of_the_encoding_is_named() {
    let cases: [(&[u8], &str); 7] = [
        (&[0x57, 0], "unknown format code 0x57"),
        (&[0x40, 0x40], "bytes follow the value"),
        (&[0xa1, 1, 0xff], "text is not valid UTF-8"),
        (&[0x73, 0, 0, 0xd8, 0], "a char is not a Unicode scalar value"),
        (&[0xc1, 2, 1, 0x40], "a map has a key without a value"),
        (&[0xc0, 3, 1, 0x40, 0x40], "a size is larger than its items"),
        (&[0x00, 0x41, 0x40], "expected a ulong or symbol as descriptor, found format code 0x41"),
    ];
    for (bytes, reason) in cases {
        assert_eq!(decoded(bytes).unwrap_err().to_string(), reason);
    }
}

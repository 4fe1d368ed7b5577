//! Java serialization. `java_streams.txt` has, in Base64, what the `ObjectOutputStream` of
//! OpenJDK 17 wrote for the objects that the tests describe.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use ferrymq_jms::{Map, Message, Object, Value};
use proptest::prelude::*;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value as Json, json};

use crate::wire::{deliver, seeded};

const HEADER: &[u8] = b"\xac\xed\x00\x05";

fn streams() -> impl Iterator<Item = (&'static str, Vec<u8>)> {
    let lines = include_str!("java_streams.txt").lines().filter_map(|line| line.split_once(' '));
    lines.map(|(name, stream)| (name, BASE64_STANDARD.decode(stream).unwrap()))
}

fn from_java(name: &str) -> Vec<u8> {
    streams().find(|(found, _)| *found == name).unwrap().1
}

fn read<T: DeserializeOwned>(stream: impl Into<Bytes>) -> ferrymq_jms::Result<T> {
    deliver(&Object::JavaSerialized(stream.into()).into()).object()
}

#[track_caller]
fn assert_refused(stream: Vec<u8>, cause: &str) {
    let error = read::<IgnoredAny>(stream).unwrap_err().to_string();
    assert!(error.contains(cause), "{error}");
}

/// The start of a stream whose object is an array of the class `name`, which gets handle 0.
fn array(name: &str, length: u32) -> Vec<u8> {
    let size = (name.len() as u16).to_be_bytes();
    let no_fields = b"\x02\0\0\x78\x70";
    [HEADER, b"\x75\x72", &size, name.as_bytes(), &[0; 8], no_fields, &length.to_be_bytes()]
        .concat()
}

/// The start of another array of that class.
fn inner_array(length: u32) -> Vec<u8> {
    [&[0x75][..], &reference(0), &length.to_be_bytes()].concat()
}

fn reference(handle: u32) -> Vec<u8> {
    [&[0x71][..], &(0x7e_0000 + handle).to_be_bytes()].concat()
}

/// A class with a superclass, a shared string, an enum, arrays, a transient field and records.
#[test]
fn a_plain_class_reads_as_its_fields() -> Result<()> {
    #[derive(Debug, PartialEq, serde::Deserialize)]
    #[serde(rename_all = "UPPERCASE")]
    enum Size {
        Large,
    }
    #[derive(Debug, PartialEq, serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Order {
        id: u64,
        item: String,
        same: String,
        size: Size,
        grams: Vec<i32>,
        seal: Vec<u8>,
        paid: bool,
        grade: char,
        price: f64,
        none: Option<i32>,
        lines: Json,
    }
    let expected = Order {
        id: 7,
        item: "thé 🍵\0".into(),
        same: "thé 🍵\0".into(),
        size: Size::Large,
        grams: vec![250, -1],
        seal: vec![1, 254],
        paid: true,
        grade: 'A',
        price: 2.5,
        none: None,
        lines: json!([{"name": "pot", "count": 2}]),
    };
    assert_eq!(read::<Order>(from_java("order"))?, expected);
    Ok(())
}

/// Each stream is an `Object[]` with one instance of each class in `docs/mapping.md`.
#[test]
fn the_standard_classes_read_as_their_content() -> Result<()> {
    assert_eq!(read::<Vec<Json>>(from_java("lists"))?, vec![json!(["a", "b"]); 15]);
    assert_eq!(read::<Vec<Json>>(from_java("maps"))?, vec![json!({"a": "b"}); 9]);
    let uuid = "00000000-0000-0001-ffff-ffffffffffff";
    assert_eq!(
        read::<Json>(from_java("others"))?,
        json!([[], [], {}, ["a"], ["a"], ["a"], {"SMALL": 1}, 1234, uuid, "java.lang.String"])
    );
    Ok(())
}

#[test]
fn what_is_written_is_what_java_writes() -> Result<()> {
    let map = Map::new().with("k", Value::from_iter([9]));
    let bytes = Value::Bytes(vec![1, 2]);
    let all = (true, -1_i8, 2_i16, 3, 4_i64, 0.5_f32, 1.5, 'é', "🍵\0", (), bytes, map);
    assert_eq!(Object::java(&all)?, Object::JavaSerialized(from_java("written").into()));
    assert_eq!(read::<Json>([HEADER, b"\x70"].concat())?, Json::Null);

    let long = "é".repeat(40_000);
    assert_eq!(deliver(&Message::java_object(&long)?).object::<String>()?, long);
    assert!(Object::java(&u64::MAX).is_err());
    Ok(())
}

#[test]
fn what_is_not_plain_data_is_refused_by_name() {
    assert_refused(from_java("loop"), "contains itself");
    assert_refused(from_java("custom"), "\"Gen$Custom\" writes data of its own");
    assert_refused(from_java("instant"), "\"java.time.Ser\" writes data of its own");
    assert_refused(b"{}".into(), "does not start");
    assert_refused([HEADER, b"\x70\x70"].concat(), "more data");
    assert_refused([HEADER, &reference(0)].concat(), "leads nowhere");
    assert_refused([HEADER, b"\x74\0\x03\xed\xa0\x80"].concat(), "not Unicode");
}

#[test]
fn a_length_is_not_believed() {
    for name in ["[B", "[J", "[Ljava.lang.Object;"] {
        assert_refused(array(name, u32::MAX), "cut short");
    }
    assert_refused([HEADER, b"\x7c", &[0xff; 8]].concat(), "cut short");
}

#[test]
fn depth_is_limited() -> Result<()> {
    let nested =
        |depth: usize| [array("[L", 1), inner_array(1).repeat(depth - 1), vec![0x70]].concat();
    read::<IgnoredAny>(nested(100))?;
    assert_refused(nested(101), "100 deep");
    assert_refused(nested(100_000), "100 deep");

    let subclass = [&b"\x72\0\x01A"[..], &[0; 8], b"\x02\0\0\x78"].concat();
    assert_refused([HEADER, b"\x73", &subclass.repeat(100_000)].concat(), "ancestors");

    let deepest = (0..100).fold(json!(1), |inner, _| json!({"a": inner}));
    assert_eq!(Object::java(&deepest)?.deserialize::<Json>()?, deepest);
    Ok(())
}

#[test]
fn size_is_limited_however_objects_are_shared() {
    assert_refused([array("[Z", 1_000_001), vec![0; 1_000_001]].concat(), "1000000 values");

    // Each array holds the one before it twice.
    let mut doubling = [array("[L", 60), inner_array(0)].concat();
    for handle in 2..61 {
        doubling.extend([inner_array(2), reference(handle).repeat(2)].concat());
    }
    assert_refused(doubling, "1000000 values");

    let text = [&b"\x74\xff\xff"[..], &[b'a'; 0xffff]].concat();
    assert_refused([array("[L", 2001), text, reference(2).repeat(2000)].concat(), "64 MiB");
}

#[test]
fn every_truncated_stream_is_refused() {
    for (_, stream) in streams() {
        let stream = Bytes::from(stream);
        for end in 0..stream.len() {
            assert!(
                Object::JavaSerialized(stream.slice(..end)).deserialize::<IgnoredAny>().is_err()
            );
        }
    }
}

fn any_json() -> impl Strategy<Value = Json> {
    let leaf = prop_oneof![
        Just(Json::Null),
        any::<bool>().prop_map(Json::from),
        any::<i64>().prop_map(Json::from),
        any::<f64>().prop_map(Json::from),
        prop::collection::vec(any::<char>(), 0..8).prop_map(|text| String::from_iter(text).into()),
    ];
    leaf.prop_recursive(4, 32, 5, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..5).prop_map(Json::from),
            prop::collection::vec((".{0,4}", inner), 0..5).prop_map(Json::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn what_is_written_reads_back(data in any_json()) {
        prop_assert_eq!(deliver(&Message::java_object(&data)?).object::<Json>()?, data);
    }

    #[test]
    fn a_damaged_stream_gives_data_or_a_printable_error(
        which in any::<prop::sample::Index>(),
        damage in prop::collection::vec(
            (any::<prop::sample::Index>(), prop_oneof![any::<u8>(), 0x70..0x7f_u8, 0..8_u8]),
            1..4,
        ),
    ) {
        let (_, mut stream) = streams().nth(which.index(streams().count())).unwrap();
        for (place, byte) in damage {
            *place.get_mut(&mut stream) = byte;
        }
        if let Err(error) = read::<Json>(stream) {
            prop_assert!(!error.to_string().contains(char::is_control), "{error:?}");
        }
    }
}

//! Seeded generators of AMQP values.

use ferrymq_codec::types::primitives::{Array, Symbol, Timestamp, Value};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_amqp::described::Described;
use serde_amqp::descriptor::Descriptor;

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(5672),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// Numbers on both sides of each boundary between encodings.
pub fn uint() -> impl Strategy<Value = u32> {
    prop_oneof![0..=1_u32, 254..=257_u32, any::<u32>()]
}

fn text() -> impl Strategy<Value = String> {
    prop_oneof![
        vec(any::<char>(), 0..6).prop_map(String::from_iter),
        (250..260_usize).prop_map(|size| "x".repeat(size)),
    ]
}

pub fn scalar() -> impl Strategy<Value = Value> {
    let int = || prop_oneof![-130..130_i32, any::<i32>()];
    prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::Bool),
        any::<u8>().prop_map(Value::Ubyte),
        any::<u16>().prop_map(Value::Ushort),
        uint().prop_map(Value::Uint),
        prop_oneof![uint().prop_map(u64::from), any::<u64>()].prop_map(Value::Ulong),
        any::<i8>().prop_map(Value::Byte),
        any::<i16>().prop_map(Value::Short),
        int().prop_map(Value::Int),
        prop_oneof![int().prop_map(i64::from), any::<i64>()].prop_map(Value::Long),
        any::<u32>().prop_map(|bits| Value::Float(f32::from_bits(bits).into())),
        any::<u64>().prop_map(|bits| Value::Double(f64::from_bits(bits).into())),
        any::<[u8; 4]>().prop_map(|bytes| Value::Decimal32(bytes.into())),
        any::<[u8; 8]>().prop_map(|bytes| Value::Decimal64(bytes.into())),
        any::<[u8; 16]>().prop_map(|bytes| Value::Decimal128(bytes.into())),
        any::<char>().prop_map(Value::Char),
        any::<i64>().prop_map(|millis| Value::Timestamp(Timestamp::from_milliseconds(millis))),
        any::<[u8; 16]>().prop_map(|bytes| Value::Uuid(bytes.into())),
        text().prop_map(|text| Value::Binary(text.into_bytes().into())),
        text().prop_map(Value::String),
        (0..300_usize).prop_map(|size| Value::Symbol(Symbol::new("s".repeat(size)))),
    ]
}

fn array_of<T: std::fmt::Debug>(
    element: impl Strategy<Value = T>,
    variant: fn(T) -> Value,
    least: usize,
) -> impl Strategy<Value = Value> {
    vec(element.prop_map(variant), least..5).prop_map(|items| Value::Array(Array(items)))
}

fn nested(
    leaf: impl Strategy<Value = Value> + 'static,
    key: BoxedStrategy<Value>,
) -> impl Strategy<Value = Value> {
    leaf.prop_recursive(3, 24, 5, move |inner| {
        let descriptor = prop_oneof![
            any::<u64>().prop_map(Descriptor::Code),
            Just(Descriptor::Name("test:described".into())),
        ];
        prop_oneof![
            vec(inner.clone(), 0..5).prop_map(Value::List),
            vec((key.clone(), inner.clone()), 0..4)
                .prop_map(|entries| Value::Map(entries.into_iter().collect())),
            (descriptor, inner).prop_map(|(descriptor, value)| {
                Value::Described(Box::new(Described { descriptor, value }))
            }),
        ]
    })
}

/// Values without the arrays and the timestamp keys that `serde_amqp` gets wrong.
pub fn portable_value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        8 => scalar(),
        1 => array_of(any::<i32>(), Value::Int, 1),
        1 => array_of(uint(), Value::Uint, 1),
        1 => array_of(any::<bool>(), Value::Bool, 1),
        1 => array_of(Just(Symbol::new("capability")), Value::Symbol, 1),
    ];
    let key = scalar().prop_filter("timestamp", |key| !matches!(key, Value::Timestamp(_)));
    nested(leaf, key.boxed())
}

pub fn any_value() -> impl Strategy<Value = Value> {
    let map = |entries: Vec<_>| Value::Map(entries.into_iter().collect());
    let described = |number| {
        let descriptor = Descriptor::Code(7);
        Value::Described(Box::new(Described { descriptor, value: Value::Int(number) }))
    };
    let repeated = |(item, count)| Value::Array(Array(vec![item; count]));
    let leaf = prop_oneof![
        6 => scalar(),
        3 => (scalar(), 0..20_usize).prop_map(repeated),
        1 => array_of(text(), Value::String, 0),
        1 => array_of(-200..200_i64, Value::Long, 0),
        1 => array_of(any::<i32>(), described, 0),
        1 => array_of(vec(scalar(), 0..3), Value::List, 0),
        1 => array_of(vec((scalar(), scalar()), 0..3), map, 0),
        1 => array_of(array_of(any::<i16>(), Value::Short, 0), |array| array, 0),
    ]
    .boxed();
    nested(leaf.clone(), leaf)
}

/// `bytes` with a few of them replaced.
pub fn damaged(bytes: impl Strategy<Value = Vec<u8>>) -> impl Strategy<Value = Vec<u8>> {
    let change = (any::<prop::sample::Index>(), any::<u8>());
    (bytes, vec(change, 1..4)).prop_map(|(mut bytes, changes)| {
        for (at, byte) in changes {
            *at.get_mut(&mut bytes) = byte;
        }
        bytes
    })
}

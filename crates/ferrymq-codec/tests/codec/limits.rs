//! Truncated, oversized, deeply nested and random bytes.

use ferrymq_codec::frame::{MAX_CONTROL_VALUES, Performative, Sasl};
use ferrymq_codec::types::primitives::Value;
use ferrymq_codec::{DecodeError, Encoded, MAX_DEPTH, MAX_EMPTY_ELEMENTS, Sections, Writer};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::generate::{any_value, damaged, seeded};
use crate::{encoded, frames, sections};

/// Beginnings that take random bytes past the first check: an attach, a body and an array.
const STARTS: &[&[u8]] = &[&[], &[0, 0x53, 0x12, 0xc0], &[0, 0x53, 0x77], &[0xe0]];

/// Runs every decoder over `bytes`, and returns the most memory that they held at once.
fn peak_memory_to_decode(bytes: &[u8]) -> usize {
    let usage = allocation_counter::measure(|| {
        let _ = Encoded::take(&mut &*bytes).and_then(Encoded::to_value);
        let _ = Performative::take(&mut &*bytes);
        let _ = Sasl::read(bytes);
        if let Ok(message) = Sections::parse(bytes) {
            let _ = (message.header(), message.properties().map(|p| p.reply_to_group_id()));
            let maps = [message.message_annotations(), message.application_properties()];
            maps.iter().flatten().for_each(|map| drop(map.get("absent")));
            message.body().for_each(|section| drop(section.value.to_value()));
        }
    });
    usage.bytes_max as usize
}

/// Room for a few copies of a `Value` per byte, and for a one-byte count of empty elements.
fn memory_allowed(bytes: &[u8]) -> usize {
    4 * size_of::<Value>() * (bytes.len() + 256)
}

fn samples() -> Vec<Vec<u8>> {
    [frames::samples(), vec![sections::sample()]].concat()
}

fn nested_lists(depth: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    for below in (0..depth as u32).rev() {
        bytes.push(0xd0);
        bytes.extend((below * 9 + 5).to_be_bytes());
        bytes.extend(1_u32.to_be_bytes());
    }
    bytes.push(0x40);
    bytes
}

fn array_of_nulls(count: usize) -> Vec<u8> {
    [&[0xf0, 0, 0, 0, 5][..], &(count as u32).to_be_bytes(), &[0x40]].concat()
}

fn check(bytes: &[u8]) -> Result<usize, DecodeError> {
    Encoded::whole(bytes)?.check()
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn random_bytes_cost_little(
        start in prop::sample::select(STARTS),
        rest in vec(any::<u8>(), 0..80),
    ) {
        let bytes = [start, &rest].concat();
        prop_assert!(peak_memory_to_decode(&bytes) <= memory_allowed(&bytes));
    }

    #[test]
    fn damaged_frames_and_messages_cost_little(
        bytes in damaged(prop::sample::select(samples())),
    ) {
        prop_assert!(peak_memory_to_decode(&bytes) <= memory_allowed(&bytes));
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_damaged_value_that_passes_the_check_decodes(
        bytes in damaged(any_value().prop_map(encoded)),
    ) {
        let decoded = Encoded::whole(&bytes).and_then(Encoded::to_value);
        prop_assert_eq!(check(&bytes).err(), decoded.err());
    }

    #[test]
    fn every_truncation_is_refused(value in any_value()) {
        let bytes = encoded(value);
        for size in 0..bytes.len() {
            prop_assert_eq!(Encoded::whole(&bytes[..size]), Err(DecodeError::Truncated));
        }
    }
}

#[test]
fn sizes_and_counts_beyond_the_data_are_refused_without_allocating() {
    let claims: [&[u8]; 6] = [
        &[0xb0, 0xff, 0xff, 0xff, 0xff],
        &[0xb1, 0x04, 0, 0, 0, b'a'],
        &[0xd0, 0xff, 0xff, 0xff, 0xff, 0, 0, 0, 1],
        &[0xd0, 0, 0, 0, 5, 0xff, 0xff, 0xff, 0xff, 0x40],
        &[0xd1, 0, 0, 0, 6, 0xff, 0xff, 0xff, 0xfe, 0x40, 0x40],
        &[0xf0, 0, 0, 0, 6, 0xff, 0xff, 0xff, 0xff, 0x50, 1],
    ];
    for bytes in claims {
        assert_eq!(check(bytes), Err(DecodeError::Truncated), "{bytes:x?}");
        assert_eq!(peak_memory_to_decode(bytes), 0, "{bytes:x?}");
    }
}

#[test]
fn nesting_stops_at_the_limit() {
    assert_eq!(check(&nested_lists(MAX_DEPTH)), Ok(MAX_DEPTH + 1));
    assert_eq!(check(&nested_lists(MAX_DEPTH + 1)), Err(DecodeError::TooDeep));
}

#[test]
fn very_deep_nesting_costs_no_stack_and_little_memory() {
    let lists = nested_lists(100_000);
    let descriptors = [[0, 0x53, 1].repeat(100_000), vec![0x40]].concat();
    let attach = [&[0, 0x53, 0x12][..], &lists].concat();
    assert_eq!(Performative::take(&mut &*attach).err(), Some(DecodeError::TooDeep));
    for bytes in [lists, descriptors, attach] {
        assert_eq!(check(&bytes), Err(DecodeError::TooDeep));
        assert!(peak_memory_to_decode(&bytes) < 32 << 10);
    }
    assert_eq!(check(&[0; 100_000]), Err(DecodeError::UnknownCode(0)));
}

#[test]
fn elements_without_bytes_are_limited() {
    assert_eq!(check(&array_of_nulls(MAX_EMPTY_ELEMENTS)), Ok(MAX_EMPTY_ELEMENTS + 1));
    for count in [MAX_EMPTY_ELEMENTS + 1, u32::MAX as usize] {
        assert_eq!(check(&array_of_nulls(count)), Err(DecodeError::TooMany(MAX_EMPTY_ELEMENTS)));
    }
}

#[test]
fn many_arrays_share_the_limit_on_elements_without_bytes() {
    let array = array_of_nulls(MAX_EMPTY_ELEMENTS);
    let mut bytes = Vec::new();
    Writer::new(&mut bytes).list_of([Encoded::whole(&array).unwrap(); 1000]);
    assert!(matches!(check(&bytes), Err(DecodeError::TooMany(_))));
    assert!(peak_memory_to_decode(&bytes) < 1024);
}

#[test]
fn a_performative_has_a_limit_on_its_values() {
    let mut open = Vec::new();
    Writer::new(&mut open).composite(0x10, |fields| {
        fields.put("container").list_of([true; MAX_CONTROL_VALUES]);
    });
    let error = Performative::take(&mut &*open).err();
    assert_eq!(error, Some(DecodeError::TooMany(MAX_CONTROL_VALUES)));
}

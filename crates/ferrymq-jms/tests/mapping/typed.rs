//! Serde types in map and JSON messages.

use std::collections::BTreeMap;

use anyhow::Result;
use ferrymq_jms::{BodyKind, Error, Map, Message, Value};
use proptest::prelude::*;
use serde::{Deserialize, Serialize};

use crate::wire::{deliver, seeded};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Order {
    item: String,
    grams: u16,
    note: Option<char>,
    extras: BTreeMap<String, Vec<u64>>,
}

#[test]
fn a_struct_is_a_map_message_with_java_types() -> Result<()> {
    let order = Order { item: "tea".into(), grams: 250, note: None, extras: BTreeMap::new() };
    let expected = Map::new().with("item", "tea").with("grams", 250).with("note", Value::Null);
    assert_eq!(deliver(&Message::map_of(&order)?).map()?, expected.with("extras", Map::new()));

    assert!(matches!(Message::map_of(&[1]), Err(Error::MessageFormat(_))));
    assert!(matches!(Message::map_of(&BTreeMap::from([(1, 2)])), Err(Error::MessageFormat(_))));
    Ok(())
}

#[test]
fn json_is_read_from_text_and_bytes() -> Result<()> {
    let received = deliver(&Message::json_of(&[1, 2])?);
    assert_eq!(received.body_kind(), BodyKind::Text);
    assert_eq!((received.text()?, received.content_type()), ("[1,2]", Some("application/json")));

    for message in [Message::text("\u{feff}[1,\r\n2]"), Message::bytes("\u{feff}[1, 2]")] {
        assert_eq!(deliver(&message).json::<Vec<u8>>()?, [1, 2]);
    }
    for (message, cause) in [
        (Message::text("[1,"), "line 1 column 3"),
        (Message::text("[".repeat(100_000)), "recursion limit"),
        (Message::map([("a", 1)]), "the body is map"),
    ] {
        let error = deliver(&message).json::<serde_json::Value>().unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
    Ok(())
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn a_struct_comes_back_from_each_kind_of_body(
        (item, grams, note) in any::<(String, u16, Option<char>)>(),
        extras in prop::collection::btree_map(".*", prop::collection::vec(any::<u64>(), 0..4), 0..4),
    ) {
        let order = Order { item, grams, note, extras };
        prop_assert_eq!(&deliver(&Message::map_of(&order)?).object::<Order>()?, &order);
        prop_assert_eq!(&deliver(&Message::json_of(&order)?).json::<Order>()?, &order);
    }
}

//! Laws that hold for any selector and message.

use ferrymq_selector::{Lookup, Selector, Value};
use proptest::prelude::*;
use proptest::sample::select;

use crate::message::{Message, TRUE, parse, seeded};

fn value() -> impl Strategy<Value = Value<'static>> {
    use Value::*;
    select(&[
        Null,
        Other,
        Bool(true),
        Int(0),
        Int(1),
        Long(i64::MIN),
        Float(1.0),
        Double(f64::NAN),
        Text("x"),
        Text(""),
    ])
}

fn properties() -> impl Strategy<Value = [(&'static str, Value<'static>); 2]> {
    (value(), value()).prop_map(|(a, b)| [("a", a), ("b", b)])
}

/// A condition as its text with only the parentheses that it needs, and as one with them all.
#[derive(Clone, Debug)]
struct Condition {
    bare: String,
    bracketed: String,
    precedence: u8,
}

impl Condition {
    fn within(&self, precedence: u8) -> String {
        if self.precedence < precedence { format!("({})", self.bare) } else { self.bare.clone() }
    }
}

fn condition() -> impl Strategy<Value = Condition> {
    let tests = &[
        "a",
        "a = 1",
        "'x' = b",
        "a <> b",
        "a / b < 1",
        "b IS NULL",
        "a LIKE '_'",
        "b BETWEEN 0 AND a",
    ];
    let leaf = select(tests).prop_map(|test| Condition {
        bare: test.into(),
        bracketed: test.into(),
        precedence: 3,
    });
    leaf.prop_recursive(4, 16, 2, |inner| {
        prop_oneof![
            1 => inner.clone().prop_map(|operand| Condition {
                bare: format!("NOT {}", operand.within(2)),
                bracketed: format!("NOT ({})", operand.bracketed),
                precedence: 2,
            }),
            3 => (inner.clone(), select(&[("OR", 0), ("AND", 1)]), inner).prop_map(|(left, (word, precedence), right)| {
                Condition {
                    bare: format!("{} {word} {}", left.within(precedence), right.within(precedence)),
                    bracketed: format!("({}) {word} ({})", left.bracketed, right.bracketed),
                    precedence,
                }
            }),
        ]
    })
}

const FRAGMENTS: &[&str] = &[
    "a",
    "é",
    " ",
    " ",
    "\n",
    "(",
    ")",
    "'",
    "\"",
    "0",
    "9",
    ".",
    "e",
    "0x",
    "p",
    "_",
    "-",
    "/",
    "*",
    "%",
    "=",
    "<",
    ",",
    " NOT ",
    " AND ",
    " IN ",
    " LIKE ",
    " ESCAPE ",
    " BETWEEN ",
    " IS NULL",
    "'%'",
    "a = ",
];

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_text_is_evaluated_or_refused_at_a_place_in_it(
        fragments in prop::collection::vec(select(FRAGMENTS), 0..10),
        properties in properties(),
    ) {
        let text = fragments.concat();
        match Selector::parse(&text) {
            Ok(selector) => _ = selector.matches(&Message(&properties)),
            Err(error) => {
                let line = text.split('\n').nth(error.line() - 1).unwrap();
                prop_assert!(error.column() <= line.chars().count() + 1);
            }
        }
    }

    #[test]
    fn redundant_parentheses_change_nothing(condition in condition(), properties in properties()) {
        let message = Message(&properties);
        prop_assert_eq!(message.truth(&condition.bare), message.truth(&condition.bracketed));
    }

    #[test]
    fn a_match_has_what_the_selector_requires(condition in condition(), properties in properties()) {
        let (selector, message) = (parse(&condition.bare), Message(&properties));
        if selector.matches(&message) {
            if let Some((name, text)) = selector.required_text() {
                prop_assert_eq!(message.get(name), Value::Text(text));
            }
            if let Some((name, integer)) = selector.required_integer() {
                prop_assert_eq!(message.truth(&format!("{name} = {integer}")), TRUE);
            }
        }
    }

    #[test]
    fn between_and_in_equal_their_expansions(properties in properties()) {
        let message = Message(&properties);
        prop_assert_eq!(message.truth("a BETWEEN 0 AND b"), message.truth("a >= 0 AND a <= b"));
        prop_assert_eq!(message.truth("a NOT BETWEEN 0 AND b"), message.truth("a < 0 OR a > b"));
        prop_assert_eq!(message.truth("a NOT IN ('x', 'y')"), message.truth("NOT (a = 'x' OR a = 'y')"));
    }

    #[test]
    fn a_printed_value_reads_back(long: i64, double: f64, characters: Vec<char>) {
        let text = String::from_iter(characters);
        let selector = format!("l = {long} AND l = {long:#x}L AND d = {double:e} AND s = '{}'", text.replace('\'', "''"));
        let properties = [("l", Value::Long(long)), ("d", Value::Double(double)), ("s", Value::Text(&text))];
        prop_assert!(parse(&selector).matches(&Message(&properties)));
    }
}

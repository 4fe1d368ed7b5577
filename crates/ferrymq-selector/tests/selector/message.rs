//! A message that is only its properties, and the checks that the other files share.

use ferrymq_selector::{Lookup, Selector, Value};
use proptest::test_runner::{Config, RngSeed};

pub const TRUE: Option<bool> = Some(true);
pub const FALSE: Option<bool> = Some(false);
pub const UNKNOWN: Option<bool> = None;

#[derive(Debug)]
pub struct Message<'a>(pub &'a [(&'a str, Value<'a>)]);

impl Lookup for Message<'_> {
    fn get(&self, name: &str) -> Value<'_> {
        self.0.iter().find(|(key, _)| *key == name).map_or(Value::Null, |&(_, value)| value)
    }
}

impl Message<'_> {
    /// Tells FALSE from UNKNOWN by asking for the negation too.
    #[track_caller]
    pub fn truth(&self, selector: &str) -> Option<bool> {
        match (parse(selector).matches(self), parse(&format!("NOT ({selector})")).matches(self)) {
            (true, true) => panic!("both {selector} and its negation match"),
            (false, false) => UNKNOWN,
            (truth, _) => Some(truth),
        }
    }

    #[track_caller]
    pub fn assert(&self, expected: Option<bool>, selectors: &[&str]) {
        for selector in selectors {
            assert_eq!(self.truth(selector), expected, "{selector}");
        }
    }
}

#[track_caller]
pub fn parse(selector: &str) -> Selector {
    Selector::parse(selector).unwrap_or_else(|error| panic!("{selector}: {error}"))
}

#[track_caller]
pub fn refusal(selector: &str) -> String {
    Selector::parse(selector).expect_err("the selector should be refused").to_string()
}

pub fn seeded() -> Config {
    Config {
        cases: 2_000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

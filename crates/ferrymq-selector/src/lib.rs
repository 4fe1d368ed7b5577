//! JMS message selectors, as section 3.8 of Jakarta Messaging 3.1 defines them.
//!
//! A [`Selector`] is compiled once, and then evaluated against anything that can [`Lookup`] a name.
//!
//! ```
//! use ferrymq_selector::{Lookup, Selector, Value};
//!
//! struct Order {
//!     region: String,
//!     total: f64,
//! }
//!
//! impl Lookup for Order {
//!     fn get(&self, name: &str) -> Value<'_> {
//!         match name {
//!             "region" => Value::Text(&self.region),
//!             "total" => Value::Double(self.total),
//!             _ => Value::Null,
//!         }
//!     }
//! }
//!
//! let selector = Selector::parse("region IN ('EU', 'UK') AND total > 100")?;
//! assert!(selector.matches(&Order { region: "EU".into(), total: 250.0 }));
//! assert!(!selector.matches(&Order { region: "US".into(), total: 250.0 }));
//! # Ok::<(), ferrymq_selector::SelectorError>(())
//! ```

mod error;
mod expression;
mod like;
mod number;
mod numeral;
mod parser;
mod token;
mod value;

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

pub use error::SelectorError;
pub use value::{Lookup, Value};

use error::Cause;
use expression::Expression;

/// The longest selector, in bytes: room for an `IN` list of 25,000 UUIDs.
pub const MAX_LENGTH: usize = 1 << 20;

/// How deep parentheses, `NOT` and signs may nest. A chain such as `a OR b OR c` does not nest.
pub const MAX_DEPTH: usize = 100;

/// A compiled message selector. Clones share it, and two are equal when their texts are.
#[derive(Clone)]
pub struct Selector(Arc<Compiled>);

struct Compiled {
    text: Box<str>,
    condition: Expression,
}

impl Selector {
    /// Compiles a selector. A blank one selects every message, as in JMS.
    ///
    /// # Errors
    ///
    /// The text is not a selector, or exceeds a limit such as [`MAX_LENGTH`] or [`MAX_DEPTH`].
    pub fn parse(text: &str) -> Result<Self, SelectorError> {
        let condition = if text.len() > MAX_LENGTH {
            Err(Cause::TooLong.at(text.floor_char_boundary(MAX_LENGTH)))
        } else {
            parser::parse(text)
        };
        let condition = condition.map_err(|fault| fault.locate(text))?;
        Ok(Self(Arc::new(Compiled { text: text.into(), condition })))
    }

    /// The text that was compiled, unchanged.
    pub fn as_str(&self) -> &str {
        &self.0.text
    }

    /// Whether the selector is TRUE for this message, rather than FALSE or UNKNOWN. Never allocates.
    pub fn matches(&self, message: &impl Lookup) -> bool {
        self.0.condition.truth(message) == Some(true)
    }

    /// A name and a string such that the selector only matches where the name has that string as its value.
    ///
    /// With many selectors, index them by this pair and evaluate only those that a message's value finds.
    pub fn required_text(&self) -> Option<(&str, &str)> {
        self.0.condition.required(&|value| match value {
            Value::Text(text) => Some(text),
            _ => None,
        })
    }

    /// A name and an integer such that the selector only matches where `name = integer` holds.
    ///
    /// That comparison promotes, so `n = 42` also holds for 42.0, and one large float equals several integers.
    /// An index can look up a [`Value::Int`] or [`Value::Long`], but for a [`Value::Float`] or [`Value::Double`] it
    /// must evaluate every selector filed under the name.
    pub fn required_integer(&self) -> Option<(&str, i64)> {
        self.0.condition.required(&|value| match value {
            Value::Int(integer) => Some(integer.into()),
            Value::Long(integer) => Some(integer),
            _ => None,
        })
    }
}

impl FromStr for Selector {
    type Err = SelectorError;

    fn from_str(text: &str) -> Result<Self, SelectorError> {
        Self::parse(text)
    }
}

impl PartialEq for Selector {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for Selector {}

impl fmt::Debug for Selector {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Selector").field(&self.as_str()).finish()
    }
}

//! The compiled form of a selector, and its evaluation in three-valued logic, where `None` is UNKNOWN.

use crate::like::Pattern;
use crate::number::{Arithmetic, Comparison};
use crate::{Lookup, Value};

/// Chains of operators are flat, so the height of the tree follows the nesting that the parser limits.
pub(crate) enum Expression {
    Name(Box<str>),
    Text(Box<str>),
    /// A number or a boolean.
    Constant(Value<'static>),
    /// Applied from left to right.
    Arithmetic(Box<Self>, Box<[(Arithmetic, Self)]>),
    Compare(Comparison, Box<[Self; 2]>),
    /// The value, then the low and high bounds.
    Between(Box<[Self; 3]>),
    /// `value < low OR value > high`, which for unlike types and NaN is not the negation of `Between`.
    NotBetween(Box<[Self; 3]>),
    /// The list is sorted.
    In(Box<Self>, Box<[Box<str>]>),
    Like(Box<Self>, Box<Pattern>),
    IsNull(Box<Self>),
    Not(Box<Self>),
    And(Box<[Self]>),
    Or(Box<[Self]>),
}

impl Expression {
    pub(crate) fn truth(&self, message: &impl Lookup) -> Option<bool> {
        match self {
            Self::Compare(comparison, operands) => {
                let [left, right] = &**operands;
                comparison.apply(left.value(message), right.value(message))
            }
            Self::Between(operands) => {
                let [value, low, high] = operands.each_ref().map(|operand| operand.value(message));
                all([
                    Comparison::GreaterOrEqual.apply(value, low),
                    Comparison::LessOrEqual.apply(value, high),
                ])
            }
            Self::NotBetween(operands) => {
                let [value, low, high] = operands.each_ref().map(|operand| operand.value(message));
                any([Comparison::Less.apply(value, low), Comparison::Greater.apply(value, high)])
            }
            Self::In(operand, list) => test_text(operand.value(message), |text| {
                list.binary_search_by(|item| (**item).cmp(text)).is_ok()
            }),
            Self::Like(operand, pattern) => {
                test_text(operand.value(message), |text| pattern.matches(text))
            }
            Self::IsNull(operand) => Some(matches!(operand.value(message), Value::Null)),
            Self::Not(operand) => not(operand.truth(message)),
            Self::And(terms) => all(terms.iter().map(|term| term.truth(message))),
            Self::Or(terms) => any(terms.iter().map(|term| term.truth(message))),
            Self::Name(_) | Self::Text(_) | Self::Constant(_) | Self::Arithmetic(..) => {
                match self.value(message) {
                    Value::Bool(truth) => Some(truth),
                    _ => None,
                }
            }
        }
    }

    fn value<'a>(&'a self, message: &'a impl Lookup) -> Value<'a> {
        match self {
            Self::Name(name) => message.get(name),
            Self::Text(text) => Value::Text(text),
            Self::Constant(value) => *value,
            Self::Arithmetic(first, steps) => {
                steps.iter().fold(first.value(message), |result, (operator, operand)| {
                    operator.apply(result, operand.value(message))
                })
            }
            _ => self.truth(message).map_or(Value::Null, Value::Bool),
        }
    }

    /// The first `name = literal` that must hold for this to be TRUE, among the literals that `pick` takes.
    pub(crate) fn required<'a, T>(
        &'a self,
        pick: &impl Fn(Value<'a>) -> Option<T>,
    ) -> Option<(&'a str, T)> {
        let (name, literal) = match self {
            Self::And(terms) => return terms.iter().find_map(|term| term.required(pick)),
            Self::Compare(Comparison::Equal, operands) => match &**operands {
                [Self::Name(name), Self::Text(text)] | [Self::Text(text), Self::Name(name)] => {
                    (name, Value::Text(text))
                }
                [Self::Name(name), Self::Constant(value)]
                | [Self::Constant(value), Self::Name(name)] => (name, *value),
                _ => return None,
            },
            Self::In(operand, list) => match (&**operand, &**list) {
                (Self::Name(name), [only]) => (name, Value::Text(only)),
                _ => return None,
            },
            _ => return None,
        };
        Some((name, pick(literal)?))
    }
}

fn test_text(value: Value<'_>, test: impl FnOnce(&str) -> bool) -> Option<bool> {
    match value {
        Value::Null => None,
        Value::Text(text) => Some(test(text)),
        _ => Some(false),
    }
}

fn not(truth: Option<bool>) -> Option<bool> {
    truth.map(|known| !known)
}

fn any(truths: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
    let mut result = Some(false);
    for truth in truths {
        match truth {
            Some(true) => return truth,
            Some(false) => {}
            None => result = None,
        }
    }
    result
}

fn all(truths: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
    not(any(truths.into_iter().map(not)))
}

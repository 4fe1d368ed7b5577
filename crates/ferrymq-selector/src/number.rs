//! Comparison and arithmetic, with Java's binary numeric promotion (JLS 5.6).

use std::ops::{Add, Div, Mul, Rem, Sub};

use crate::Value;

/// Two numbers, promoted to the wider of their types.
enum Promoted {
    Int(i32, i32),
    Long(i64, i64),
    Float(f32, f32),
    Double(f64, f64),
}

fn promote(left: Value<'_>, right: Value<'_>) -> Option<Promoted> {
    Some(match (left, right) {
        (Value::Int(left), Value::Int(right)) => Promoted::Int(left, right),
        (Value::Double(_), _) | (_, Value::Double(_)) => {
            Promoted::Double(double(left)?, double(right)?)
        }
        (Value::Float(_), _) | (_, Value::Float(_)) => Promoted::Float(float(left)?, float(right)?),
        _ => Promoted::Long(long(left)?, long(right)?),
    })
}

fn long(value: Value<'_>) -> Option<i64> {
    match value {
        Value::Int(number) => Some(number.into()),
        Value::Long(number) => Some(number),
        _ => None,
    }
}

fn float(value: Value<'_>) -> Option<f32> {
    match value {
        Value::Float(number) => Some(number),
        _ => long(value).map(|number| number as f32),
    }
}

fn double(value: Value<'_>) -> Option<f64> {
    match value {
        Value::Float(number) => Some(number.into()),
        Value::Double(number) => Some(number),
        _ => long(value).map(|number| number as f64),
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    pub(crate) fn is_equality(self) -> bool {
        matches!(self, Self::Equal | Self::NotEqual)
    }

    /// UNKNOWN (`None`) with a NULL, and FALSE between unlike types, even for `<>`.
    pub(crate) fn apply(self, left: Value<'_>, right: Value<'_>) -> Option<bool> {
        Some(match (left, right) {
            (Value::Null, _) | (_, Value::Null) => return None,
            (Value::Text(left), Value::Text(right)) => {
                self.is_equality() && self.holds(left, right)
            }
            (Value::Bool(left), Value::Bool(right)) => {
                self.is_equality() && self.holds(left, right)
            }
            _ => match promote(left, right) {
                Some(Promoted::Int(left, right)) => self.holds(left, right),
                Some(Promoted::Long(left, right)) => self.holds(left, right),
                Some(Promoted::Float(left, right)) => self.holds(left, right),
                Some(Promoted::Double(left, right)) => self.holds(left, right),
                None => false,
            },
        })
    }

    fn holds<T: PartialOrd>(self, left: T, right: T) -> bool {
        match self {
            Self::Equal => left == right,
            Self::NotEqual => left != right,
            Self::Less => left < right,
            Self::LessOrEqual => left <= right,
            Self::Greater => left > right,
            Self::GreaterOrEqual => left >= right,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Arithmetic {
    /// NULL with a NULL, and where Java would throw for a zero divisor. An operand that is no number gives
    /// [`Value::Other`], so the comparison around it is FALSE, as it would be for the operand alone.
    pub(crate) fn apply(self, left: Value<'_>, right: Value<'_>) -> Value<'static> {
        if matches!(left, Value::Null) || matches!(right, Value::Null) {
            return Value::Null;
        }
        match promote(left, right) {
            // Cutting the 64-bit result to 32 bits gives what wrapping in 32 bits does.
            Some(Promoted::Int(left, right)) => self
                .exact(left.into(), right.into())
                .map_or(Value::Null, |result| Value::Int(result as i32)),
            Some(Promoted::Long(left, right)) => {
                self.exact(left, right).map_or(Value::Null, Value::Long)
            }
            Some(Promoted::Float(left, right)) => Value::Float(self.approximate(left, right)),
            Some(Promoted::Double(left, right)) => Value::Double(self.approximate(left, right)),
            None => Value::Other,
        }
    }

    fn exact(self, left: i64, right: i64) -> Option<i64> {
        match self {
            Self::Add => Some(left.wrapping_add(right)),
            Self::Subtract => Some(left.wrapping_sub(right)),
            Self::Multiply => Some(left.wrapping_mul(right)),
            Self::Divide => (right != 0).then(|| left.wrapping_div(right)),
            Self::Remainder => (right != 0).then(|| left.wrapping_rem(right)),
        }
    }

    fn approximate<T>(self, left: T, right: T) -> T
    where
        T: Add<Output = T> + Sub<Output = T> + Mul<Output = T> + Div<Output = T> + Rem<Output = T>,
    {
        match self {
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Divide => left / right,
            Self::Remainder => left % right,
        }
    }
}

//! Floating-point numbers as Java spells them.

use std::fmt::{Debug, LowerExp};
use std::str::FromStr;

/// Java's `Double.toString`: plain from 0.001 to below 10 million, and otherwise as `1.5E-7`.
pub fn format<T: Copy + Into<f64> + Debug + LowerExp>(number: T) -> String {
    let scientific = format!("{number:e}");
    match scientific.split_once('e') {
        None => scientific.replace("inf", "Infinity"),
        Some(_) if number.into() == 0.0 || (1e-3..1e7).contains(&number.into().abs()) => {
            format!("{number:?}")
        }
        Some((digits, exponent)) if digits.contains('.') => format!("{digits}E{exponent}"),
        Some((digit, exponent)) => format!("{digit}.0E{exponent}"),
    }
}

/// Java's `Double.valueOf`, for decimal numbers.
pub fn parse<T: FromStr>(text: &str) -> Option<T> {
    let text = text.trim_matches(|c| c <= ' ');
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    if matches!(unsigned, "NaN" | "Infinity") {
        return text.parse().ok();
    }
    // Rust also takes "inf" and "nan" in any case.
    if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        return None;
    }
    text.strip_suffix(['f', 'F', 'd', 'D']).unwrap_or(text).parse().ok()
}

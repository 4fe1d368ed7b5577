//! Java's integer and floating-point literals (JLS 3.10.1 and 3.10.2).

use winnow::ascii::Caseless;
use winnow::combinator::{alt, opt, preceded, terminated};
use winnow::error::EmptyError;
use winnow::prelude::*;
use winnow::token::{one_of, take_while};

use crate::Value;
use crate::error::Cause;

/// A literal of valid shape. Its value waits for its sign, since the least `int` and `long` have no positive twin.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Numeral<'t> {
    Exact { digits: &'t str, radix: u32, long: bool },
    Approximate { digits: &'t str, hexadecimal: bool, float: bool },
}

impl Numeral<'_> {
    pub(crate) fn value(self, negative: bool) -> Result<Value<'static>, Cause> {
        match self {
            Self::Exact { digits, radix, long } => {
                exact_value(&digits.replace('_', ""), radix, long, negative)
            }
            Self::Approximate { digits, hexadecimal, float } => {
                let sign = if negative { "-" } else { "" };
                approximate_value(&format!("{sign}{}", digits.replace('_', "")), hexadecimal, float)
                    .ok_or(Cause::OutOfRange(if float { "float" } else { "double" }))
            }
        }
    }
}

/// Unlike Java, JMS needs no `L` on a literal that is too large for an `int`.
fn exact_value(
    digits: &str,
    radix: u32,
    long: bool,
    negative: bool,
) -> Result<Value<'static>, Cause> {
    if !digits.chars().all(|digit| digit.is_digit(radix)) {
        return Err(Cause::MalformedNumber);
    }
    let magnitude = u64::from_str_radix(digits, radix).map_err(|_| Cause::OutOfRange("long"))?;
    let signed = if negative { -i128::from(magnitude) } else { magnitude.into() };
    // The other bases spell bits, so 0xFFFFFFFF is -1.
    let (fits_int, fits_long) = match radix {
        10 => (i32::try_from(signed).is_ok(), i64::try_from(signed).is_ok()),
        _ => (u32::try_from(magnitude).is_ok(), true),
    };
    if fits_int && !long {
        Ok(Value::Int(signed as i32))
    } else if fits_long {
        Ok(Value::Long(signed as i64))
    } else {
        Err(Cause::OutOfRange("long"))
    }
}

fn approximate_value(digits: &str, hexadecimal: bool, float: bool) -> Option<Value<'static>> {
    let is_zero = digits
        .chars()
        .take_while(|c| !matches!(c, 'e' | 'E'))
        .all(|c| matches!(c, '0' | '.' | '-'));
    let in_range = |number: f64| number.is_finite() && (number != 0.0 || is_zero);
    match (hexadecimal, float) {
        (true, true) => hexf_parse::parse_hexf32(digits, false).ok().map(Value::Float),
        (true, false) => hexf_parse::parse_hexf64(digits, false).ok().map(Value::Double),
        (false, true) => {
            digits.parse::<f32>().ok().filter(|&number| in_range(number.into())).map(Value::Float)
        }
        (false, false) => digits.parse().ok().filter(|&number| in_range(number)).map(Value::Double),
    }
}

pub(crate) fn numeral<'t>(input: &mut &'t str) -> Result<Numeral<'t>, EmptyError> {
    alt((hexadecimal_fraction, decimal_fraction, integer)).parse_next(input)
}

fn integer<'t>(input: &mut &'t str) -> Result<Numeral<'t>, EmptyError> {
    let (digits, radix) = alt((
        preceded(Caseless("0x"), digits(16)).map(|digits| (digits, 16)),
        preceded(Caseless("0b"), digits(2)).map(|digits| (digits, 2)),
        digits(10).map(|digits| (digits, if digits.starts_with('0') { 8 } else { 10 })),
    ))
    .parse_next(input)?;
    let long = opt(one_of(['l', 'L'])).parse_next(input)?.is_some();
    Ok(Numeral::Exact { digits, radix, long })
}

/// A point, an exponent or a suffix sets it apart from an integer.
fn decimal_fraction<'t>(input: &mut &'t str) -> Result<Numeral<'t>, EmptyError> {
    alt((
        (
            alt(((with_point(10), opt(exponent("e"))).take(), (digits(10), exponent("e")).take())),
            opt(suffix),
        ),
        (digits(10), suffix.map(Some)),
    ))
    .map(|(digits, float)| Numeral::Approximate {
        digits,
        hexadecimal: false,
        float: float == Some(true),
    })
    .parse_next(input)
}

fn hexadecimal_fraction<'t>(input: &mut &'t str) -> Result<Numeral<'t>, EmptyError> {
    ((Caseless("0x"), alt((with_point(16), digits(16))), exponent("p")).take(), opt(suffix))
        .map(|(digits, float)| Numeral::Approximate {
            digits,
            hexadecimal: true,
            float: float == Some(true),
        })
        .parse_next(input)
}

/// Whether the suffix makes a `float` rather than a `double`.
fn suffix(input: &mut &str) -> Result<bool, EmptyError> {
    alt((Caseless("f").value(true), Caseless("d").value(false))).parse_next(input)
}

fn with_point<'t>(radix: u32) -> impl Parser<&'t str, &'t str, EmptyError> {
    alt((terminated(digits(radix), ('.', opt(digits(radix)))), preceded('.', digits(radix)))).take()
}

fn exponent<'t>(letter: &'static str) -> impl Parser<&'t str, (), EmptyError> {
    (Caseless(letter), opt(one_of(['+', '-'])), digits(10)).void()
}

fn digits<'t>(radix: u32) -> impl Parser<&'t str, &'t str, EmptyError> {
    take_while(1.., move |c: char| c.is_digit(radix) || c == '_')
        .verify(|digits: &str| !digits.starts_with('_') && !digits.ends_with('_'))
}

use ferrymq_selector::Value::*;

use crate::message::{FALSE, Message, TRUE, UNKNOWN};

const MESSAGE: Message = Message(&[
    ("i", Int(5)),
    ("int_max", Int(i32::MAX)),
    ("int_min", Int(i32::MIN)),
    ("long_min", Long(i64::MIN)),
    ("f", Float(1.1)),
    ("zero", Double(0.0)),
    ("nan", Double(f64::NAN)),
]);

#[test]
fn arithmetic_has_the_usual_precedence_and_runs_left_to_right() {
    MESSAGE.assert(
        TRUE,
        &[
            "1 + 2 * 3 = 7",
            "(1 + 2) * 3 = 9",
            "9 - 3 - 2 = 4",
            "24 / 4 / 2 = 3",
            "1 + 7 % 4 * 2 = 7",
        ],
    );
    MESSAGE.assert(TRUE, &["-i + 6 = 1", "- -i = +i", "i-1 = 4", "i - -1 = 6", "-(i + 1) = -6"]);
}

#[test]
fn integers_divide_toward_zero() {
    MESSAGE.assert(
        TRUE,
        &["i / 2 = 2", "-i / 2 = -2", "-i % 2 = -1", "i / 2.0 = 2.5", "5.5 % 2 = 1.5"],
    );
}

#[test]
fn integers_wrap_at_the_width_of_their_type() {
    MESSAGE.assert(
        TRUE,
        &["int_max + 1 = int_min", "int_max + 1L = 2147483648", "-int_min = int_min"],
    );
    MESSAGE.assert(
        TRUE,
        &[
            "int_min / -1 = int_min",
            "long_min / -1 = long_min",
            "long_min % -1 = 0",
            "long_min - 1 > 0",
        ],
    );
}

#[test]
fn a_zero_divisor_is_unknown_for_integers_and_infinite_otherwise() {
    MESSAGE.assert(UNKNOWN, &["i / 0 = 0", "i % 0L = 0"]);
    MESSAGE.assert(TRUE, &["i / zero > 1e308", "i / -zero < -1e308"]);
}

#[test]
fn operands_are_promoted_as_in_java() {
    MESSAGE.assert(
        TRUE,
        &["f = 1.1f", "i = 5.0", "i = 5L", "16777217 = 16777216f", "16777216f + 1 = 16777216"],
    );
    MESSAGE
        .assert(FALSE, &["f = 1.1", "16777217 = 16777216d", "9007199254740993 = 9007199254740992"]);
}

#[test]
fn nan_differs_from_everything_and_has_no_order() {
    MESSAGE.assert(TRUE, &["nan <> nan"]);
    MESSAGE.assert(
        FALSE,
        &["nan = nan", "nan < 1", "nan >= 1", "nan BETWEEN 0 AND 1", "nan NOT BETWEEN 0 AND 1"],
    );
}

#[test]
fn integer_literals_are_those_of_java() {
    MESSAGE.assert(
        TRUE,
        &["0x1F = 31", "0X1fL = 31", "017 = 15", "0b101 = 5", "1_000 = 1000", "0L = 0", "+62 = 62"],
    );
    MESSAGE.assert(
        TRUE,
        &["0xFFFFFFFF = -1", "0xFFFFFFFFL = 4294967295", "0xFFFFFFFFFFFFFFFF = -1", "-0x10 = -16"],
    );
    MESSAGE.assert(
        TRUE,
        &["-9223372036854775808 = long_min", "-2147483648 - 1 = int_max", "2147483648 * 2 > 0"],
    );
}

#[test]
fn floating_point_literals_are_those_of_java() {
    MESSAGE.assert(
        TRUE,
        &["7. = 7", ".5 = 0.5", "7E3 = 7000", "-57.9E2 = -5790", "5.5e-2 = 0.055", "1.e+1 = 10"],
    );
    MESSAGE.assert(
        TRUE,
        &["5f / 2 = 2.5", "5D / 2 = 2.5", "09.5 = 9.5", "1_0.2_5 = 10.25", "0e-999 = -0.0"],
    );
    MESSAGE.assert(TRUE, &["0x1.8p1 = 3", "-0X1P-1f = -0.5", "0x.8p0 = .5"]);
}

use ferrymq_selector::Value::*;

use crate::message::{FALSE, Message, TRUE, UNKNOWN};

const MESSAGE: Message = Message(&[
    ("t", Bool(true)),
    ("f", Bool(false)),
    ("n", Int(5)),
    ("s", Text("5")),
    ("z", Text("z")),
    ("o", Other),
]);

#[test]
fn and_or_and_not_follow_the_three_valued_tables() {
    MESSAGE.assert(TRUE, &["t AND t", "t OR t", "t OR f", "f OR t", "t OR u", "u OR t", "NOT f"]);
    MESSAGE
        .assert(FALSE, &["t AND f", "f AND t", "f AND f", "f AND u", "u AND f", "f OR f", "NOT t"]);
    MESSAGE
        .assert(UNKNOWN, &["t AND u", "u AND t", "u AND u", "f OR u", "u OR f", "u OR u", "NOT u"]);
}

#[test]
fn not_binds_looser_than_a_comparison_and_tighter_than_and() {
    MESSAGE.assert(
        TRUE,
        &["NOT n = 1", "NOT n > 9", "NOT s LIKE 'x'", "NOT n IS NULL", "NOT t OR t", "NOT NOT t"],
    );
    MESSAGE.assert(FALSE, &["NOT f AND f", "NOT n BETWEEN 1 AND 9"]);
}

#[test]
fn and_binds_tighter_than_or() {
    MESSAGE.assert(TRUE, &["t OR t AND f", "f AND f OR t"]);
    MESSAGE.assert(FALSE, &["(t OR t) AND f", "n BETWEEN 1 AND 9 AND f"]);
}

#[test]
fn a_missing_name_makes_every_test_unknown() {
    MESSAGE.assert(
        UNKNOWN,
        &["u = 1", "1 = u", "u <> 1", "n <> u", "u = u", "u < 1", "u + 1 = 1", "-u = 1"],
    );
    MESSAGE.assert(
        UNKNOWN,
        &["u IN ('a')", "u NOT IN ('a')", "u LIKE '%'", "u NOT LIKE '%'", "u BETWEEN 1 AND 2"],
    );
}

#[test]
fn is_null_is_never_unknown() {
    MESSAGE.assert(TRUE, &["u IS NULL", "n IS NOT NULL", "o IS NOT NULL", "u + 1 IS NULL"]);
    MESSAGE.assert(FALSE, &["u IS NOT NULL", "f IS NULL", "o IS NULL"]);
}

#[test]
fn unlike_types_compare_false_and_are_never_converted() {
    MESSAGE.assert(
        FALSE,
        &["s = 5", "s <> 5", "n = '5'", "n <> '5'", "s > 1", "t = 1", "t = 'true'", "s + 0 = 5"],
    );
    MESSAGE.assert(
        FALSE,
        &[
            "o = o",
            "o <> 1",
            "n IN ('5')",
            "n LIKE '%'",
            "s BETWEEN 1 AND 9",
            "s NOT BETWEEN 1 AND 2",
        ],
    );
}

#[test]
fn strings_and_booleans_have_equality_but_no_order() {
    MESSAGE.assert(TRUE, &["s = '5'", "s <> z", "t = TRUE", "t <> f", "(n > 1) = t"]);
    MESSAGE.assert(FALSE, &["z = 'Z'", "z = 'z '", "s < z", "z > s", "s <= s", "f < t"]);
}

#[test]
fn a_name_that_holds_no_boolean_is_an_unknown_condition() {
    MESSAGE.assert(UNKNOWN, &["n", "s", "o"]);
}

#[test]
fn between_includes_its_bounds_and_one_known_bound_can_decide() {
    MESSAGE
        .assert(TRUE, &["n BETWEEN 5 AND 5", "n BETWEEN 4.5 AND n + 1", "n NOT BETWEEN 6 AND u"]);
    MESSAGE.assert(FALSE, &["n BETWEEN 9 AND 1", "n NOT BETWEEN 5 AND 5", "n BETWEEN u AND 4"]);
    MESSAGE.assert(UNKNOWN, &["n BETWEEN 1 AND u", "n NOT BETWEEN 1 AND u"]);
}

#[test]
fn in_finds_any_item_of_the_list() {
    MESSAGE.assert(TRUE, &["z IN ('z', 'b', 'a')", "z IN ('a', 'z', 'z')", "z NOT IN ('Z', '')"]);
    MESSAGE.assert(FALSE, &["z IN ('zz')", "z NOT IN ('a', 'z')"]);
}

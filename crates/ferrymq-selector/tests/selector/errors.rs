use ferrymq_selector::Selector;

use crate::message::refusal;

#[track_caller]
fn assert_refused(cases: &[(&str, usize, &str)]) {
    for (selector, column, cause) in cases {
        assert_eq!(
            refusal(selector),
            format!("invalid selector at column {column}: {cause}"),
            "{selector}"
        );
    }
}

#[test]
fn a_bad_token_is_named_at_its_start() {
    assert_refused(&[
        ("a = 'it''s", 5, "this string is never closed"),
        ("\"a = 1", 1, "this quoted name is never closed"),
        ("\"\" = 1", 1, "a quoted name cannot be empty"),
        ("a /* b", 3, "this comment is never closed"),
        ("a.b = 1", 2, "unexpected character '.'"),
        ("\u{feff}a = 1", 1, r"unexpected character '\u{feff}'"),
        ("a == 1", 3, "== is written = in a selector"),
        ("a != 1", 3, "!= is written <> in a selector"),
        ("a && b", 3, "&& is written AND in a selector"),
    ]);
}

#[test]
fn a_number_that_java_refuses_is_refused() {
    for number in ["08", "0x", "0b12", "1_", "1e", "1.2.3", "1st", "1.5L", "0x1.8"] {
        assert_refused(&[(&format!("a = {number}"), 5, "malformed number")]);
    }
    assert_refused(&[
        ("a = 9223372036854775808", 5, "this number does not fit a long"),
        ("a = -9223372036854775809", 6, "this number does not fit a long"),
        ("a = 0x10000000000000000", 5, "this number does not fit a long"),
        ("a = 1e309", 5, "this number does not fit a double"),
        ("a = 1e-999", 5, "this number does not fit a double"),
        ("a = 1e39f", 5, "this number does not fit a float"),
    ]);
}

#[test]
fn bad_grammar_says_what_was_expected() {
    assert_refused(&[
        ("a =", 4, "expected a name or a value, found the end"),
        ("like = 1", 1, r#"expected a name or a value, found "like""#),
        ("a = 1 b", 7, r#"expected an operator or the end, found "b""#),
        ("(a = 1", 7, "expected an operator or a closing parenthesis, found the end"),
        ("a IN ()", 7, r#"expected a string in single quotes, found ")""#),
        ("a IN (1)", 7, r#"expected a string in single quotes, found "1""#),
        ("a NOT NULL", 7, r#"expected BETWEEN, IN or LIKE, found "NULL""#),
        ("a IS TRUE", 6, r#"expected NULL, found "TRUE""#),
        ("a BETWEEN 1 OR 2", 13, r#"expected AND, found "OR""#),
        ("1 < a < 3", 7, "comparisons cannot be chained; join them with AND"),
        ("a = NULL", 5, "NULL is not a value; test for it with IS NULL or IS NOT NULL"),
        ("a LIKE 'x' ESCAPE ''", 19, "ESCAPE takes exactly one character"),
        ("a LIKE 'x' ESCAPE '!!'", 19, "ESCAPE takes exactly one character"),
        ("a LIKE 'x!' ESCAPE '!'", 8, "the pattern ends with its escape character"),
    ]);
}

#[test]
fn an_operand_of_evidently_wrong_type_is_refused() {
    assert_refused(&[
        ("a + 1", 1, "expected a condition, found a number"),
        ("a OR 'b'", 6, "expected a condition, found a string"),
        ("NOT 1", 5, "expected a condition, found a number"),
        ("TRUE = 0", 8, "expected a condition, found a number"),
        ("a + 'b' = 1", 5, "expected a number, found a string"),
        ("-(a > 1) = 1", 2, "expected a number, found a condition"),
        ("1 LIKE 'a'", 1, "expected a string, found a number"),
        ("a > 'b'", 5, "strings and booleans can only be compared with = and <>"),
        ("a BETWEEN 1 AND TRUE", 17, "strings and booleans can only be compared with = and <>"),
    ]);
}

#[test]
fn the_position_counts_lines_and_characters() {
    let error = Selector::parse("a = 1 AND\r\ngröße # 2").unwrap_err();
    assert_eq!((error.line(), error.column()), (2, 7));
    assert_eq!(error.to_string(), "invalid selector at line 2, column 7: unexpected character '#'");
}

#[test]
fn quoted_input_is_short_and_escaped() {
    let message = refusal(&format!("a '\n\x1b[0m{}'", "é".repeat(1_000)));
    assert!(message.len() < 150 && message.contains(r"\n\u{1b}[0m"), "{message}");
}

use ferrymq_selector::Selector;
use ferrymq_selector::Value::*;

use crate::message::{Message, TRUE, UNKNOWN, parse};

#[test]
fn a_blank_selector_selects_everything() {
    for blank in ["", " \t\r\n\x0c", "/* nothing */"] {
        assert!(parse(blank).matches(&Message(&[])));
    }
}

#[test]
fn keywords_ignore_case_and_names_do_not() {
    let message = Message(&[("a", Int(1))]);
    message.assert(TRUE, &["a between 0 AnD 2 or false", "a Is nOt null and True"]);
    message.assert(UNKNOWN, &["A = 1"]);
}

#[test]
fn names_are_java_identifiers() {
    for name in [
        "_",
        "$a1",
        "größe",
        "価格",
        "€uro",
        "मूल्य",
        "a‿b",
        "Ⅷ",
        "𝒳",
        "notes",
        "android",
        "in_",
        "ıs",
    ] {
        Message(&[(name, Int(1))]).assert(TRUE, &[&format!("{name}=1")]);
    }
}

#[test]
fn double_quotes_allow_any_name() {
    Message(&[("x-a.b c", Int(1)), ("NOT", Int(2)), ("a\"b", Int(3))])
        .assert(TRUE, &[r#""x-a.b c" = 1"#, r#""NOT" = 2"#, r#""a""b" = 3"#]);
}

#[test]
fn only_a_doubled_quote_is_special_in_a_string() {
    for (literal, text) in
        [("'it''s'", "it's"), ("''", ""), ("''''", "'"), (r"'\n'", r"\n"), ("'/*--\n'", "/*--\n")]
    {
        Message(&[("s", Text(text))]).assert(TRUE, &[&format!("s = {literal}")]);
    }
}

#[test]
fn comments_are_skipped() {
    Message(&[("a", Int(1))])
        .assert(TRUE, &["a /* ' * / */ = /**/ 1", "-- why\r\na = 1 -- it's so\nAND a > 0"]);
}

#[test]
fn two_minus_signs_are_a_comment_only_before_a_line_end() {
    Message(&[("a", Int(1))]).assert(TRUE, &["a--1 = 2", "a = 1\nAND a--1 = 2", "a--1\n = 1"]);
}

#[test]
fn spaces_are_needed_only_between_words() {
    Message(&[("a", Int(1)), ("s", Text("x"))])
        .assert(TRUE, &["a>=1AND(s='x')AND s IN('x')AND NOT(a<>1)"]);
}

#[test]
fn a_selector_keeps_its_text_and_can_be_shared() {
    let selector: Selector = " a = 1 ".parse().unwrap();
    let shared = selector.clone();
    assert_eq!(
        std::thread::scope(|scope| scope.spawn(|| shared.as_str()).join().unwrap()),
        " a = 1 "
    );
    assert_eq!(selector, shared);
    assert_ne!(selector, parse("a = 1"));
}

use ferrymq_selector::Value::Text;
use proptest::prelude::*;

use crate::message::{Message, parse, seeded};

#[track_caller]
fn assert_like(pattern: &str, matching: &[&str], others: &[&str]) {
    for (texts, expected) in [(matching, true), (others, false)] {
        for text in texts {
            let message = Message(&[("s", Text(text))]);
            message.assert(Some(expected), &[&format!("s LIKE {pattern}")]);
            message.assert(Some(!expected), &[&format!("s NOT LIKE {pattern}")]);
        }
    }
}

#[test]
fn a_pattern_covers_the_whole_text() {
    assert_like("'12%3'", &["123", "12993"], &["1234", "0123"]);
    assert_like("'ab%ba'", &["abba"], &["aba"]);
    assert_like("''", &[""], &["a"]);
    assert_like("'%'", &["", "a\nb"], &[]);
}

#[test]
fn an_underscore_is_exactly_one_character() {
    assert_like("'l_se'", &["lose", "löse", "l🙂se", "l\nse"], &["loose", "lse", "Lose"]);
}

#[test]
fn nothing_escapes_unless_it_is_declared() {
    assert_like(r"'\_.*'", &[r"\a.*"], &["_.*", r"\abc"]);
    assert_like(r"'\_%' ESCAPE '\'", &["_foo"], &["bar"]);
    assert_like("'%é%éé%' ESCAPE 'é'", &["a%éb"], &["aéb"]);
    assert_like("'5%%' ESCAPE '%'", &["5%"], &["5", "5%x"]);
}

/// The definition, which takes exponential time.
fn backtrack(pattern: &[char], text: &[char]) -> bool {
    match (pattern, text) {
        ([], _) => text.is_empty(),
        (['%', rest @ ..], _) => (0..=text.len()).any(|skipped| backtrack(rest, &text[skipped..])),
        (['_', rest @ ..], [_, tail @ ..]) => backtrack(rest, tail),
        ([wanted, rest @ ..], [found, tail @ ..]) => wanted == found && backtrack(rest, tail),
        (_, []) => false,
    }
}

fn string_of(alphabet: &'static [char], longest: usize) -> impl Strategy<Value = Vec<char>> {
    prop::collection::vec(prop::sample::select(alphabet), 0..=longest)
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn like_agrees_with_its_definition(
        pattern in string_of(&['%', '%', '_', 'a', 'é'], 8),
        texts in prop::collection::vec(string_of(&['a', 'é', '🙂'], 8), 8),
    ) {
        let selector = parse(&format!("s LIKE '{}'", String::from_iter(&pattern)));
        for text in texts {
            let matches = selector.matches(&Message(&[("s", Text(&String::from_iter(&text)))]));
            prop_assert_eq!(matches, backtrack(&pattern, &text), "{:?}", text);
        }
    }
}

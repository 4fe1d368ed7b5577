//! Name patterns: words are separated by `.`; `*` is any one word and `#` any number of words.

pub(crate) fn has_wildcard(pattern: &str) -> bool {
    pattern.split('.').any(|word| word == "*" || word == "#")
}

/// Only the last `#` is ever retried, so the cost is at most the product of the two lengths.
pub(crate) fn matches(pattern: &str, name: &str) -> bool {
    let (mut wanted, mut words) = (pattern.split('.'), name.split('.'));
    let mut retry = None;
    loop {
        let expected = wanted.next();
        if expected == Some("#") {
            retry = Some((wanted.clone(), words.clone()));
            continue;
        }
        match (expected, words.next()) {
            (None, None) => return true,
            (Some(expected), Some(word)) if expected == "*" || expected == word => {}
            _ => {
                let Some((after_hash, swallowed)) = &mut retry else { return false };
                if swallowed.next().is_none() {
                    return false;
                }
                (wanted, words) = (after_hash.clone(), swallowed.clone());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn star_is_one_word_and_hash_any_number() {
        for (pattern, name, expected) in [
            ("a.b", "a.b", true),
            ("a.b", "a.b.c", false),
            ("a.*", "a.b", true),
            ("a.*", "a", false),
            ("a.*", "a.b.c", false),
            ("a.#", "a", true),
            ("a.#", "a.b.c", true),
            ("a.#", "ab", false),
            ("#", "x.y", true),
            ("#.c", "a.c.b.c", true),
            ("a.#.b.*", "a.b.b.b.x", true),
            ("a.#.b", "a.b.x", false),
            ("a*", "ab", false),
        ] {
            assert_eq!(matches(pattern, name), expected, "{pattern} against {name}");
        }
    }
}

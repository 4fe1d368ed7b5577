use crate::message::parse;

#[test]
fn an_equality_in_a_chain_of_and_is_required() {
    for selector in
        ["k = 'v'", "'v' = k", "k IN ('v')", "a > 1 AND (b OR c) AND (n = 1 AND \"k\" = 'v')"]
    {
        assert_eq!(parse(selector).required_text(), Some(("k", "v")), "{selector}");
    }
    for selector in ["n = -42", "-42L = n", "k = 'v' AND n = -0x2A"] {
        assert_eq!(parse(selector).required_integer(), Some(("n", -42)), "{selector}");
    }
}

#[test]
fn nothing_else_is_required() {
    for selector in [
        "",
        "k = 'v' OR n = 1",
        "NOT k = 'v'",
        "n <> 1",
        "k IN ('v', 'w')",
        "k NOT IN ('v')",
        "n = 1.0",
    ] {
        let selector = parse(selector);
        assert_eq!(
            (selector.required_text(), selector.required_integer()),
            (None, None),
            "{selector:?}"
        );
    }
}

use ferrymq_selector::Value::*;
use ferrymq_selector::{MAX_DEPTH, MAX_LENGTH};

use crate::message::{Message, parse, refusal};

const MESSAGE: Message = Message(&[("n", Int(9_999)), ("s", Text("item-9999")), ("t", Bool(true))]);

/// Half of what a thread has by default, so the caller keeps room even in an unoptimised build.
fn on_a_small_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(1 << 20).spawn(test).unwrap().join().unwrap();
}

fn joined(separator: &str, item: impl Fn(usize) -> String) -> String {
    (0..10_000).map(item).collect::<Vec<_>>().join(separator)
}

#[test]
fn long_chains_and_lists_do_not_count_as_depth() {
    on_a_small_stack(|| {
        assert!(parse(&joined(" OR ", |n| format!("(n = {n})"))).matches(&MESSAGE));
        assert!(parse(&joined(" AND ", |n| format!("NOT n < {n}"))).matches(&MESSAGE));
        assert!(parse(&format!("{} = n + 1", joined(" + ", |_| "1".into()))).matches(&MESSAGE));
        assert!(
            parse(&format!("s IN ({})", joined(",", |n| format!("'item-{n}'")))).matches(&MESSAGE)
        );
    });
}

#[test]
fn nesting_works_up_to_the_limit_and_is_refused_beyond() {
    on_a_small_stack(|| {
        for (open, core, close) in [
            ("(", "t", ")"),
            ("NOT ", "t", ""),
            ("- ", "n > 0", ""),
            ("FALSE OR t AND t = (", "t", ")"),
            ("FALSE OR t AND 1 NOT BETWEEN 2 AND 1 + 1 * n OR (", "t", ")"),
        ] {
            let nest = |depth| format!("{}{core}{}", open.repeat(depth), close.repeat(depth));
            assert!(parse(&nest(MAX_DEPTH)).matches(&MESSAGE), "{open}");
            for depth in [MAX_DEPTH + 1, 10_000] {
                assert!(
                    refusal(&nest(depth)).ends_with("nested deeper than the limit of 100 levels"),
                    "{open}"
                );
            }
        }
        // The path that takes the most stack for each level.
        assert!(
            refusal(&"t OR t AND 1 NOT BETWEEN 2 AND 1 + 1 * (".repeat(10_000))
                .contains("nested deeper")
        );
    });
}

#[test]
fn length_works_up_to_the_limit_and_is_refused_beyond() {
    let longest = format!("s <> '{}'", "x".repeat(MAX_LENGTH - 7));
    assert!(parse(&longest).matches(&MESSAGE));
    assert!(refusal(&format!("{longest} ")).ends_with("longer than the limit of 1048576 bytes"));
}

#[test]
fn many_minus_signs_are_not_each_searched_for_a_line_end() {
    assert!(parse(&format!("0{} = 100000", "--1".repeat(100_000))).matches(&MESSAGE));
}

#[test]
fn patterns_that_stall_a_backtracking_matcher_finish() {
    let text = "a".repeat(200_000);
    for part in ["%a".repeat(50_000), "%_a".repeat(50_000), "a".repeat(100_000), "a_".repeat(63)] {
        assert!(!parse(&format!("s LIKE '%{part}b%'")).matches(&Message(&[("s", Text(&text))])));
    }
}

#[test]
fn only_a_searched_part_with_an_underscore_is_limited() {
    let text = "a".repeat(129);
    let message = Message(&[("s", Text(&text))]);
    assert!(parse(&format!("s LIKE '%{}%'", "_".repeat(128))).matches(&message));
    assert!(parse(&format!("s LIKE '%{}'", "_".repeat(129))).matches(&message));
    assert!(
        refusal(&format!("s LIKE '%{}%'", "_".repeat(129)))
            .ends_with("over the limit of 128 characters")
    );
}

#[test]
fn matching_does_not_allocate() {
    let selector = parse(
        "s LIKE 'i%em%-_9%9' AND s IN ('a', 'item-9999') AND s <> 'x' AND -n * 1.5 NOT BETWEEN 0 AND 1
         AND n BETWEEN 0 AND n AND (u IS NOT NULL OR t)",
    );
    assert_eq!(allocation_counter::measure(|| assert!(selector.matches(&MESSAGE))).count_total, 0);
}

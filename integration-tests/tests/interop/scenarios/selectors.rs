//! Message selectors, as the broker evaluates them.

use anyhow::{Context, Result, ensure};

use crate::harness::prelude::*;

pub fn rows() -> Vec<Row> {
    vec![
        Row::new(comparisons),
        Row::new(between_in_like_and_null),
        Row::new(literals_and_arithmetic),
        Row::new(numbers_are_promoted_as_in_java)
            .artemis_departs("Artemis divides integers as doubles and refuses 1.5f"),
        Row::new(logic_has_three_values)
            .artemis_departs("Artemis compares with a null on the right as if it were a value"),
        Row::new(not_binds_looser_than_a_comparison)
            .artemis_departs("Artemis binds NOT as tightly as a sign"),
        Row::new(identifiers_may_be_unicode)
            .artemis_departs("Artemis takes only ASCII identifiers"),
        Row::new(identifiers_may_be_quoted),
        Row::new(headers_on_a_queue),
        Row::new(headers_on_a_topic)
            .artemis_departs("on a topic, Artemis lacks four of the six JMS header names"),
        // Artemis makes a regular expression of it, which would spin for the rest of the run.
        Row::new(like_cannot_blow_up).only_on(FERRYMQ),
        Row::new(what_a_consumer_skips_stays_in_order),
        Row::new(a_match_is_found_deep_in_the_backlog),
        Row::new(a_blank_selector_is_none),
        Row::new(a_bad_selector_fails_only_its_call),
        Row::new(the_broker_refuses_a_bad_selector),
        Row::new(an_error_points_at_its_column).only_on(FERRYMQ),
    ]
}

fn sample() -> Message {
    let numbers = Message::text("sample").with("tiny", 5i8).with("small", 5i16).with("n", 5);
    let numbers = numbers.with("big", 5_000_000_000i64).with("f", 1.5f32).with("d", 2.5);
    let others = numbers.with("s", "it's 100%").with("digits", "5").with("yes", true);
    others.with("nothing", Value::Null).with("größe", 3).with("世界", "é🚢").with("max", i32::MAX)
}

/// Checks selectors against a message, on a queue and on a topic.
fn judge(w: &World, message: &Message, matching: &[&str], others: &[&str]) -> Outcome {
    for via in [w.queue("q"), w.topic("t")] {
        judge_via(w, &via, message, matching, others)?;
    }
    Ok(())
}

fn judge_via(
    w: &World,
    via: &Destination,
    message: &Message,
    matching: &[&str],
    others: &[&str],
) -> Result<()> {
    let app = w.open_unchecked()?;
    let is_queue = matches!(via, Destination::Queue(_));
    if is_queue {
        app.send_all(via, [message.clone()])?;
    }
    let selects = |selector: &str| -> Result<bool> {
        if is_queue {
            return Ok(!app.browse(via, Some(selector))?.is_empty());
        }
        let subscriber = app.consumer(&Source::of(via).selecting(selector))?;
        app.send_all(via, [message.clone()])?;
        let selected = subscriber.receive(Duration::ZERO)?.is_some();
        subscriber.close()?;
        Ok(selected)
    };
    let mut wrong = Vec::new();
    for selector in matching.iter().chain(others) {
        if selects(selector).with_context(|| selector.to_string())? != matching.contains(selector) {
            wrong.push(selector);
        }
    }
    ensure!(wrong.is_empty(), "judged wrongly on {via:?}: {wrong:?}");
    Ok(())
}

fn comparisons(w: &World) -> Outcome {
    let matching = [
        "n = 5 and n <> 6 AND n < 6 And n <= 5 AND n > 4 AND n >= 5",
        "tiny = small AND small = n AND big > n AND f < d",
        "s = 'it''s 100%'",
        "yes",
        "yes = TRUE",
        "n = 1 AND n = 2 OR n = 5",
    ];
    let others = [
        "n = 6",
        "N = 5",
        "s = 'IT''S 100%'",
        "digits = 5",
        "n = '5'",
        "n = 1 AND (n = 2 OR n = 5)",
    ];
    judge(w, &sample(), &matching, &others)
}

fn between_in_like_and_null(w: &World) -> Outcome {
    let matching = [
        "n BETWEEN 5 AND 6 AND n NOT BETWEEN 6 AND 9",
        "digits IN ('4', '5') AND digits NOT IN ('6')",
        "s LIKE 'it_s%' AND s NOT LIKE 'it'",
        "s LIKE '%100!%' ESCAPE '!'",
        "missing IS NULL AND nothing IS NULL AND n IS NOT NULL",
    ];
    let others = ["n BETWEEN 6 AND 4", "s LIKE 'it.*'", "s LIKE '%1!%' ESCAPE '!'", "n IS NULL"];
    judge(w, &sample(), &matching, &others)
}

fn literals_and_arithmetic(w: &World) -> Outcome {
    let matching = [
        "n = 0x5 AND n + 3 = 010 AND big = 5000000000L",
        "d = 25E-1 AND d > .5 AND d < 7.",
        "1 + n * 2 = 11 AND (1 + n) * 2 = 12 AND n - 2 - 1 = 2",
        "-n = -5 AND +n = 5 AND f * 2 = 3",
    ];
    judge(w, &sample(), &matching, &["n + 1 = 5"])
}

fn numbers_are_promoted_as_in_java(w: &World) -> Outcome {
    let matching =
        ["n / 2 = 2", "n / 2.0 = 2.5", "n = 5.0", "f = 1.5f", "max + n < 0", "max + big > 0"];
    judge(w, &sample(), &matching, &["n / 2 = 2.5"])
}

fn logic_has_three_values(w: &World) -> Outcome {
    let matching = ["missing = 1 OR yes", "NOT (missing = 1 AND n = 6)"];
    let unknown = [
        "missing <> 1",
        "1 <> missing",
        "NOT (missing = 1)",
        "NOT (n = missing)",
        "NOT (missing = 1 OR n = 6)",
        "missing = missing",
        "NOT (missing + 1 > 0)",
        "missing NOT IN ('a')",
        "missing NOT LIKE 'a'",
        "missing NOT BETWEEN 1 AND 2",
    ];
    judge(w, &sample(), &matching, &unknown)
}

fn not_binds_looser_than_a_comparison(w: &World) -> Outcome {
    judge(w, &sample(), &["NOT n = 6", "NOT n > 6 AND yes"], &["NOT n = 5"])
}

fn identifiers_may_be_unicode(w: &World) -> Outcome {
    judge(w, &sample(), &["größe = 3", "世界 LIKE 'é_'"], &["größe = 4"])
}

fn identifiers_may_be_quoted(w: &World) -> Outcome {
    judge(w, &sample(), &[r#""n" = 5"#, r#""content-type" IS NULL"#], &[r#""n" = 6"#])
}

fn headers_on_a_queue(w: &World) -> Outcome {
    headers_on(w, &w.queue("q"))
}

fn headers_on_a_topic(w: &World) -> Outcome {
    headers_on(w, &w.topic("t"))
}

fn headers_on(w: &World, via: &Destination) -> Outcome {
    let message =
        Message { correlation_id: "c1".into(), jms_type: Some("order".into()), ..sample() };
    let matching = [
        "JMSDeliveryMode = 'PERSISTENT'",
        "JMSPriority = 4",
        &format!("JMSTimestamp >= {}", now_ms()),
        "JMSMessageID LIKE 'ID:%'",
        "JMSCorrelationID = 'c1'",
        "JMSType = 'order'",
        "JMSXGroupID = 'g'",
    ];
    let others = ["JMSDeliveryMode = 'NON_PERSISTENT'", "JMSPriority > 4", "JMSType IS NULL"];
    Ok(judge_via(w, via, &message.with("JMSXGroupID", "g"), &matching, &others)?)
}

fn like_cannot_blow_up(w: &World) -> Outcome {
    let message = Message::text("a").with("s", "a".repeat(5000).as_str());
    let like = |end| format!("s LIKE '{}{end}'", "%a".repeat(40));
    judge(w, &message, &[&like("%")], &[&like("%b")])
}

fn numbered(count: i32) -> impl Iterator<Item = Message> {
    (0..count).map(|n| Message::text(n.to_string()).with("n", n))
}

fn what_a_consumer_skips_stays_in_order(w: &World) -> Outcome {
    let (queue, app) = (w.queue("q"), w.open(Mode::Auto)?);
    app.send_all(&queue, numbered(5))?;
    app.consumer(&Source::of(&queue).selecting("n = 1 OR n = 3"))?.expect_only(["1", "3"])?;
    app.consume(&queue)?.expect_only(["0", "2", "4"])?;
    Ok(())
}

fn a_match_is_found_deep_in_the_backlog(w: &World) -> Outcome {
    let (queue, app) = (w.queue("q"), w.open(Mode::Auto)?);
    app.send_all(&queue, numbered(5000))?;
    assert_eq!(app.browse_texts(&queue, Some("n = 4998"))?, ["4998"]);
    app.consumer(&Source::of(&queue).selecting("n = 4999"))?.expect_only(["4999"])?;
    Ok(())
}

fn a_blank_selector_is_none(w: &World) -> Outcome {
    judge(w, &sample(), &["", "  "], &[])
}

const BAD: &str = "n = 1 AND ) = 2";

fn a_bad_selector_fails_only_its_call(w: &World) -> Outcome {
    let (queue, app) = (w.queue("q"), w.open(Mode::Auto)?);
    for from in [&queue, &w.topic("t")] {
        let consumer = app.consumer(&Source::of(from).selecting(BAD));
        assert_eq!(refusal(consumer)?, ErrorKind::InvalidSelector);
    }
    assert_eq!(refusal(app.browse(&queue, Some(BAD)))?, ErrorKind::InvalidSelector);
    Ok(app.expect_alive()?)
}

/// Qpid JMS has `InvalidSelectorException` only for what its own parser finds.
fn the_broker_refuses_a_bad_selector(w: &World) -> Outcome {
    let app = w.open_unchecked()?;
    let kind = refusal(app.consumer(&Source::of(&w.queue("q")).selecting(BAD)))?;
    assert!(matches!(kind, ErrorKind::InvalidSelector | ErrorKind::General), "{kind:?}");
    Ok(app.expect_alive()?)
}

fn an_error_points_at_its_column(w: &World) -> Outcome {
    let consumer = w.open_unchecked()?.consumer(&Source::of(&w.queue("q")).selecting(BAD));
    let error = consumer.err().context("the selector was accepted")?;
    assert!(error.detail.contains("column 11"), "{error}");
    Ok(())
}

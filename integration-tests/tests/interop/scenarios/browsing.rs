//! Queue browsers.

use crate::harness::prelude::*;

pub fn rows() -> Vec<Row> {
    vec![
        Row::new(a_browser_sees_all_in_order_and_takes_nothing),
        Row::new(a_browser_sees_the_order_of_delivery),
        Row::new(a_browser_ends_on_an_empty_queue),
        Row::new(a_browser_does_not_see_a_message_before_its_delivery_time),
    ]
}

fn a_browser_sees_all_in_order_and_takes_nothing(w: &World) -> Outcome {
    let (queue, app) = (w.queue("q"), w.open_prefetching(Mode::Auto, 20)?);
    app.send(&queue, numbers(0..150))?;
    for _ in 0..2 {
        assert_eq!(app.browse_texts(&queue, None)?, numbers(0..150));
    }
    app.consume(&queue)?.expect_attempt(1, numbers(0..150))?;
    Ok(())
}

fn a_browser_sees_the_order_of_delivery(w: &World) -> Outcome {
    let (queue, app) = (w.queue("q"), w.open(Mode::Auto)?);
    for (text, priority) in [("low", 1), ("high", 8), ("usual", 4)] {
        app.send_one(
            &queue,
            &Message::text(text),
            &SendOptions { priority, ..SendOptions::DEFAULT },
        )?;
    }
    assert_eq!(app.browse_texts(&queue, None)?, ["high", "usual", "low"]);
    Ok(())
}

fn a_browser_ends_on_an_empty_queue(w: &World) -> Outcome {
    assert!(w.open(Mode::Auto)?.browse(&w.queue("q"), None)?.is_empty());
    Ok(())
}

fn a_browser_does_not_see_a_message_before_its_delivery_time(w: &World) -> Outcome {
    let (queue, app) = (w.queue("q"), w.open(Mode::Auto)?);
    let options = SendOptions { delay_ms: 600_000, ..SendOptions::DEFAULT };
    app.send_one(&queue, &Message::text("later"), &options)?;
    app.send(&queue, ["now"])?;
    assert_eq!(app.browse_texts(&queue, None)?, ["now"]);
    Ok(())
}

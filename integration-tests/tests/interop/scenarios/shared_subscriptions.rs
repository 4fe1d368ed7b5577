//! Shared subscriptions, durable or not, with and without a client id.

use anyhow::Result;

use crate::harness::prelude::*;

pub fn rows() -> Vec<Row> {
    vec![
        Row::new(consumers_without_a_client_id_share_across_connections),
        Row::new(consumers_with_a_client_id_share_within_it),
        Row::new(a_volatile_one_ends_with_its_last_consumer),
        Row::new(a_durable_one_without_a_client_id_lasts_until_unsubscribed),
        Row::new(a_durable_one_with_a_client_id_lasts_until_unsubscribed),
        Row::new(a_durable_and_a_volatile_one_may_share_a_name),
        Row::new(an_active_one_refuses_another_selector_or_topic)
            .artemis_departs("Artemis closes the whole connection instead"),
        Row::new(an_idle_one_with_a_changed_selector_starts_afresh),
        Row::new(unsubscribe_refuses_one_that_another_connection_uses)
            .artemis_departs("Artemis reports success"),
        Row::new(what_a_consumer_leaves_unacknowledged_goes_to_the_next),
    ]
}

/// A volatile and a durable subscription.
fn both_kinds(w: &World, topic: &Destination) -> [Source; 2] {
    [Source::of(topic).shared(&w.name("s")), Source::of(topic).shared_durable(&w.name("d"))]
}

/// Two consumers without prefetch, which take turns, get each message once between them.
fn expect_shared(consumers: &[Box<dyn Consumer>; 2], texts: &[String]) -> Result<()> {
    for (text, consumer) in texts.iter().zip(consumers.iter().cycle()) {
        consumer.expect([text])?;
    }
    consumers.iter().try_for_each(|consumer| consumer.expect_nothing())
}

fn consumers_without_a_client_id_share_across_connections(w: &World) -> Outcome {
    let topic = w.topic("t");
    for source in both_kinds(w, &topic) {
        let apps = [w.open_prefetching(Mode::Auto, 0)?, w.open_prefetching(Mode::Auto, 0)?];
        let consumers = [apps[0].consumer(&source)?, apps[1].consumer(&source)?];
        apps[0].send(&topic, numbers(0..6))?;
        expect_shared(&consumers, &numbers(0..6))?;
    }
    Ok(())
}

fn consumers_with_a_client_id_share_within_it(w: &World) -> Outcome {
    let topic = w.topic("t");
    let options =
        ConnectOptions { client_id: Some(w.name("id")), prefetch: Some(0), ..Default::default() };
    let app = w.open_with(Mode::Auto, &options)?;
    let outsiders = [w.open_as("other")?, w.open_as(None)?];
    for source in both_kinds(w, &topic) {
        let consumers = [app.consumer(&source)?, app.consumer(&source)?];
        let separate = [outsiders[0].consumer(&source)?, outsiders[1].consumer(&source)?];
        app.send(&topic, numbers(0..6))?;
        expect_shared(&consumers, &numbers(0..6))?;
        for consumer in separate {
            consumer.expect(numbers(0..6))?;
        }
    }
    Ok(())
}

fn a_volatile_one_ends_with_its_last_consumer(w: &World) -> Outcome {
    let (topic, app) = (w.topic("t"), w.open_prefetching(Mode::Auto, 0)?);
    let source = Source::of(&topic).shared(&w.name("s"));
    let (first, last) = (app.consumer(&source)?, app.consumer(&source)?);
    app.send(&topic, ["a", "left over"])?;
    first.close()?;
    last.expect(["a"])?;
    last.close()?;
    app.send(&topic, ["unheard"])?;
    app.consumer(&source)?.expect_nothing()?;
    Ok(())
}

fn a_durable_one_without_a_client_id_lasts_until_unsubscribed(w: &World) -> Outcome {
    lasts_until_unsubscribed(w, None)
}

fn a_durable_one_with_a_client_id_lasts_until_unsubscribed(w: &World) -> Outcome {
    lasts_until_unsubscribed(w, Some("id"))
}

fn lasts_until_unsubscribed(w: &World, client_id: Option<&str>) -> Outcome {
    let (topic, name, first) = (w.topic("t"), w.name("s"), w.open_as(client_id)?);
    let source = Source::of(&topic).shared_durable(&name);
    first.consumer(&source)?.close()?;
    first.send(&topic, ["kept", "discarded"])?;
    first.disconnect()?;

    let second = w.open_as(client_id)?;
    let consumer = second.consumer(&source)?;
    consumer.expect(["kept"])?;
    consumer.close()?;
    second.unsubscribe(&name)?;
    assert_eq!(refusal(second.unsubscribe(&name))?, ErrorKind::InvalidDestination);
    second.consumer(&source)?.expect_nothing()?;
    Ok(())
}

fn a_durable_and_a_volatile_one_may_share_a_name(w: &World) -> Outcome {
    let (topic, name, app) = (w.topic("t"), w.name("s"), w.open(Mode::Auto)?);
    let volatile = app.consumer(&Source::of(&topic).shared(&name))?;
    let durable = app.consumer(&Source::of(&topic).shared_durable(&name))?;
    app.send(&topic, ["a", "b"])?;
    volatile.expect(["a", "b"])?;
    durable.expect(["a", "b"])?;
    Ok(())
}

fn an_active_one_refuses_another_selector_or_topic(w: &World) -> Outcome {
    let (topic, app, other) = (w.topic("t"), w.open(Mode::Auto)?, w.open(Mode::Auto)?);
    for source in both_kinds(w, &topic) {
        let consumer = app.consumer(&source)?;
        refusal(other.consumer(&source.clone().selecting("n = 1")))?;
        refusal(other.consumer(&Source { destination: w.topic("other"), ..source }))?;
        other.send(&topic, ["a"])?;
        consumer.expect(["a"])?;
    }
    Ok(())
}

fn an_idle_one_with_a_changed_selector_starts_afresh(w: &World) -> Outcome {
    let (topic, app) = (w.topic("t"), w.open(Mode::Auto)?);
    let source = Source::of(&topic).shared_durable(&w.name("s"));
    app.consumer(&source)?.close()?;
    app.send_all(&topic, [Message::text("old").with("n", 1)])?;
    let consumer = app.consumer(&source.selecting("n = 1"))?;
    app.send_all(&topic, [Message::text("other"), Message::text("new").with("n", 1)])?;
    consumer.expect_only(["new"])?;
    Ok(())
}

fn unsubscribe_refuses_one_that_another_connection_uses(w: &World) -> Outcome {
    let (topic, name, app) = (w.topic("t"), w.name("s"), w.open(Mode::Auto)?);
    let consumer = app.consumer(&Source::of(&topic).shared_durable(&name))?;
    let other = w.open(Mode::Auto)?;
    refusal(other.unsubscribe(&name))?;
    other.send(&topic, ["a"])?;
    consumer.expect(["a"])?;
    Ok(())
}

fn what_a_consumer_leaves_unacknowledged_goes_to_the_next(w: &World) -> Outcome {
    let (topic, heir) = (w.topic("t"), w.open(Mode::Auto)?);
    for source in both_kinds(w, &topic) {
        let app = w.open(Mode::Client)?;
        let first = app.consumer(&source)?;
        app.send(&topic, ["a"])?;
        first.expect(["a"])?;
        let second = heir.consumer(&source)?;
        app.disconnect()?;
        second.expect_attempt(2, ["a"])?;
    }
    Ok(())
}

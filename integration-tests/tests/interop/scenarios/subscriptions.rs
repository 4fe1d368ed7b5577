//! Unshared durable subscriptions, and client ids.

use crate::harness::prelude::*;

pub fn rows() -> Vec<Row> {
    vec![
        Row::new(a_durable_subscription_outlives_its_consumer_and_connection),
        Row::new(a_durable_subscription_outlives_a_lost_connection),
        Row::new(a_name_belongs_to_its_client_id),
        Row::new(a_durable_subscription_needs_a_client_id),
        Row::new(a_durable_subscription_has_one_consumer),
        Row::new(a_durable_subscription_may_have_a_wildcard),
        Row::new(no_local_follows_the_client_id),
        Row::new(a_changed_selector_starts_afresh),
        Row::new(a_changed_topic_starts_afresh),
        Row::new(unsubscribe_discards_the_backlog),
        Row::new(unsubscribe_refuses_an_unknown_name),
        Row::new(unsubscribe_refuses_a_subscription_in_use),
        Row::new(a_client_id_serves_one_connection_at_a_time),
    ]
}

fn a_durable_subscription_outlives_its_consumer_and_connection(w: &World) -> Outcome {
    let (topic, app) = (w.topic("t"), w.open_as("id")?);
    let source = Source::of(&topic).durable("s");
    app.consumer(&source)?.close()?;
    app.send(&topic, ["a", "b"])?;
    app.consumer(&source)?.expect(["a"])?;
    app.disconnect()?;
    w.open(Mode::Auto)?.send(&topic, ["c"])?;
    w.open_as("id")?.consumer(&source)?.expect_only(["b", "c"])?;
    Ok(())
}

fn a_durable_subscription_outlives_a_lost_connection(w: &World) -> Outcome {
    let topic = w.topic("t");
    let source = Source::of(&topic).durable("s");
    let options = ConnectOptions { client_id: Some(w.name("id")), ..ConnectOptions::default() };
    let (lost, proxy) = w.open_proxied_with(Mode::Auto, &options)?;
    let _subscriber = lost.consumer(&source)?;
    drop(proxy);
    // The id is taken until the broker notices the loss.
    let app = eventually(|| Ok(w.open_as("id")?))?;
    app.send(&topic, ["a"])?;
    app.consumer(&source)?.expect_only(["a"])?;
    Ok(())
}

fn a_name_belongs_to_its_client_id(w: &World) -> Outcome {
    let (topic, apps) = (w.topic("t"), [w.open_as("one")?, w.open_as("other")?]);
    let source = Source::of(&topic).durable("s");
    for app in &apps {
        app.consumer(&source)?.close()?;
    }
    apps[0].send(&topic, ["a"])?;
    for app in &apps {
        app.consumer(&source)?.expect_only(["a"])?;
    }
    Ok(())
}

fn a_durable_subscription_needs_a_client_id(w: &World) -> Outcome {
    let app = w.open(Mode::Auto)?;
    let source = Source::of(&w.topic("t")).durable("s");
    assert_eq!(refusal(app.consumer(&source))?, ErrorKind::IllegalState);
    Ok(app.expect_alive()?)
}

fn a_durable_subscription_has_one_consumer(w: &World) -> Outcome {
    let (topic, app) = (w.topic("t"), w.open_as("id")?);
    let source = Source::of(&topic).durable("s");
    let first = app.consumer(&source)?;
    refusal(app.consumer(&source))?;
    refusal(app.consumer(&Source::of(&topic).shared_durable("s")))?;
    app.send(&topic, ["a"])?;
    first.expect(["a"])?;
    Ok(())
}

fn a_durable_subscription_may_have_a_wildcard(w: &World) -> Outcome {
    let app = w.open_as("id")?;
    let topic = |word: &str| Destination::Topic(format!("{}.{word}", w.name("t")));
    let source = Source::of(&topic("*")).durable("s");
    app.consumer(&source)?.close()?;
    app.send(&topic("new"), ["a"])?;
    app.consumer(&source)?.expect_only(["a"])?;
    Ok(())
}

fn no_local_follows_the_client_id(w: &World) -> Outcome {
    let (topic, first) = (w.topic("t"), w.open_as("id")?);
    let source = Source::of(&topic).durable("s").no_local();
    first.consumer(&source)?.close()?;
    first.disconnect()?;
    let second = w.open_as("id")?;
    second.send(&topic, ["local"])?;
    w.open(Mode::Auto)?.send(&topic, ["remote"])?;
    second.consumer(&source)?.expect_only(["remote"])?;
    Ok(())
}

fn a_changed_selector_starts_afresh(w: &World) -> Outcome {
    let (topic, app) = (w.topic("t"), w.open_as("id")?);
    let source = |selector| Source::of(&topic).durable("s").selecting(selector);
    app.consumer(&source("n > 0"))?.close()?;
    app.send_all(&topic, [Message::text("old").with("n", 2)])?;
    let subscriber = app.consumer(&source("n > 1"))?;
    app.send_all(&topic, [Message::text("one").with("n", 1), Message::text("two").with("n", 2)])?;
    subscriber.expect_only(["two"])?;
    Ok(())
}

fn a_changed_topic_starts_afresh(w: &World) -> Outcome {
    let (old, new, app) = (w.topic("old"), w.topic("new"), w.open_as("id")?);
    app.consumer(&Source::of(&old).durable("s"))?.close()?;
    app.send(&old, ["backlog"])?;
    let subscriber = app.consumer(&Source::of(&new).durable("s"))?;
    app.send(&old, ["old"])?;
    app.send(&new, ["new"])?;
    subscriber.expect_only(["new"])?;
    Ok(())
}

fn unsubscribe_discards_the_backlog(w: &World) -> Outcome {
    let (topic, first) = (w.topic("t"), w.open_as("id")?);
    let source = Source::of(&topic).durable("s");
    first.consumer(&source)?.close()?;
    first.send(&topic, ["before"])?;
    first.disconnect()?;
    let second = w.open_as("id")?;
    second.unsubscribe("s")?;
    second.send(&topic, ["after"])?;
    second.consumer(&source)?.expect_nothing()?;
    Ok(())
}

fn unsubscribe_refuses_an_unknown_name(w: &World) -> Outcome {
    let app = w.open_as("id")?;
    assert_eq!(refusal(app.unsubscribe("unknown"))?, ErrorKind::InvalidDestination);
    Ok(app.expect_alive()?)
}

fn unsubscribe_refuses_a_subscription_in_use(w: &World) -> Outcome {
    let (topic, app) = (w.topic("t"), w.open_as("id")?);
    let subscriber = app.consumer(&Source::of(&topic).durable("s"))?;
    refusal(app.unsubscribe("s"))?;
    app.send(&topic, ["a"])?;
    subscriber.expect(["a"])?;
    Ok(())
}

fn a_client_id_serves_one_connection_at_a_time(w: &World) -> Outcome {
    let first = w.open_as("id")?;
    assert_eq!(refusal(w.open_as("id"))?, ErrorKind::InvalidClientId);
    first.expect_alive()?;
    first.disconnect()?;
    Ok(w.open_as("id")?.expect_alive()?)
}

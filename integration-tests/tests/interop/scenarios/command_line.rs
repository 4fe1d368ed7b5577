//! The `ferrymq` command, with a JMS application at the other end.

use std::thread;

use anyhow::Result;
use ferrymq_integration_tests::peers::{ferrymq, output_of};

use super::replies::answer_once;
use crate::harness::prelude::*;

pub fn rows() -> Vec<Row> {
    let rows = [
        Row::new(send_publishes_to_a_topic),
        Row::new(browse_and_receive_take_a_selector),
        Row::new(receive_uses_the_subscription_of_a_jms_application),
        Row::new(request_writes_out_the_reply),
    ];
    rows.map(|row| row.only_with(Library::Qpid)).into()
}

fn run(w: &World, verb: &str, destination: &Destination, options: &[&str]) -> Result<String> {
    let scheme = if matches!(destination, Destination::Topic(_)) { "topic" } else { "queue" };
    let mut command = ferrymq::command()?;
    command.args([verb, "--url", w.broker.url(), &format!("{scheme}://{}", destination.name())]);
    output_of(command.args(options), PATIENCE)
}

fn send_publishes_to_a_topic(w: &World) -> Outcome {
    let (topic, app) = (w.topic("t"), w.open(Mode::Auto)?);
    let subscriber = app.consume(&topic)?;
    run(w, "send", &topic, &["Grüße", "--property", "n:int=7"])?;
    assert_eq!(subscriber.next()?.message, Message::text("Grüße").with("n", 7));
    Ok(())
}

fn browse_and_receive_take_a_selector(w: &World) -> Outcome {
    let (queue, app) = (w.queue("q"), w.open(Mode::Auto)?);
    app.send_all(&queue, [1, 2, 3].map(|n| Message::text(n.to_string()).with("n", n)))?;
    assert_eq!(run(w, "browse", &queue, &["--selector", "n > 1"])?, "2\n3\n");
    assert_eq!(run(w, "receive", &queue, &["--selector", "n = 2", "--count", "1"])?, "2\n");
    app.consume(&queue)?.expect_only(["1", "3"])?;
    Ok(())
}

fn receive_uses_the_subscription_of_a_jms_application(w: &World) -> Outcome {
    let (topic, name, app) = (w.topic("t"), w.name("s"), w.open(Mode::Auto)?);
    let source = Source::of(&topic).shared_durable(&name);
    app.consumer(&source)?.close()?;
    app.send(&topic, ["a", "b"])?;
    assert_eq!(run(w, "receive", &topic, &["--shared-durable", &name, "--count", "1"])?, "a\n");
    app.consumer(&source)?.expect_only(["b"])?;
    Ok(())
}

fn request_writes_out_the_reply(w: &World) -> Outcome {
    let queue = w.queue("q");
    let reply = thread::scope(|scope| {
        let service = scope.spawn(|| answer_once(w, &queue));
        let reply = run(w, "request", &queue, &["ping"]);
        service.join().expect("the service panicked").and(reply)
    })?;
    assert_eq!(reply, "ping pong\n");
    Ok(())
}

//! Topics and their plain subscribers.

use std::{fs, path::Path, process::Command};

use ferrymq_integration_tests::peers::output_of;

use crate::harness::prelude::*;

pub fn rows() -> Vec<Row> {
    vec![
        Row::new(each_subscriber_gets_what_is_published_while_it_is_open),
        Row::new(a_queue_and_a_topic_may_share_a_name)
            .artemis_departs("Artemis fixes the kind of a name at its first use"),
        Row::new(no_local_leaves_out_the_own_connection),
        Row::new(no_local_holds_beside_a_selector)
            .departs(|column| column.broker == ARTEMIS && column.client == Some(Library::Qpid), "Artemis applies no-local only to the last term of an OR; the Rust client adds brackets"),
        Row::new(wildcards_match_words),
        Row::new(a_slow_subscriber_loses_nothing_and_stalls_nobody),
        Row::new(a_body_is_held_once_for_all_subscriptions)
            .only_on(FERRYMQ)
            .only_with(Library::Qpid)
            .on_own_broker(),
    ]
}

fn each_subscriber_gets_what_is_published_while_it_is_open(w: &World) -> Outcome {
    let (topic, app, other) = (w.topic("t"), w.open(Mode::Auto)?, w.open(Mode::Auto)?);
    app.send(&topic, ["too early"])?;
    let (first, second) = (app.consume(&topic)?, other.consume(&topic)?);
    app.send(&topic, ["a", "b"])?;
    first.expect_only(["a", "b"])?;
    second.expect(["a"])?;
    second.close()?;
    app.send(&topic, ["c"])?;
    first.expect(["c"])?;
    other.consume(&topic)?.expect_nothing()?;
    Ok(())
}

fn a_queue_and_a_topic_may_share_a_name(w: &World) -> Outcome {
    let (queue, topic, app) = (w.queue("same"), w.topic("same"), w.open(Mode::Auto)?);
    let (subscriber, consumer) = (app.consume(&topic)?, app.consume(&queue)?);
    app.send(&queue, ["queued"])?;
    app.send(&topic, ["published"])?;
    consumer.expect_only(["queued"])?;
    subscriber.expect_only(["published"])?;
    Ok(())
}

fn no_local_leaves_out_the_own_connection(w: &World) -> Outcome {
    let (topic, app) = (w.topic("t"), w.open(Mode::Auto)?);
    let (choosy, plain) = (app.consumer(&Source::of(&topic).no_local())?, app.consume(&topic)?);
    let other_session = app.connection.session(Mode::Auto)?;
    other_session.producer(Some(&topic))?.send(&Message::text("local"), &SendOptions::DEFAULT)?;
    w.open(Mode::Auto)?.send(&topic, ["remote"])?;
    choosy.expect_only(["remote"])?;
    plain.expect(["local", "remote"])?;
    Ok(())
}

fn no_local_holds_beside_a_selector(w: &World) -> Outcome {
    let (topic, app) = (w.topic("t"), w.open(Mode::Auto)?);
    let subscriber = app.consumer(&Source::of(&topic).selecting("n = 1 OR n = 2").no_local())?;
    app.send_all(&topic, [Message::text("local").with("n", 1)])?;
    let remote = [Message::text("other").with("n", 3), Message::text("remote").with("n", 1)];
    w.open(Mode::Auto)?.send_all(&topic, remote)?;
    subscriber.expect_only(["remote"])?;
    Ok(())
}

fn wildcards_match_words(w: &World) -> Outcome {
    let app = w.open(Mode::Auto)?;
    let topic = |words: &str| Destination::Topic(format!("{}.{words}", w.name("t")));
    let published = ["eu", "eu.fr", "eu.fr.paris", "us.fr", "europe.de"];
    let cases: [(&str, &[&str]); 4] = [
        ("eu.*", &["eu.fr"]),
        ("*.fr", &["eu.fr", "us.fr"]),
        ("eu.#", &["eu", "eu.fr", "eu.fr.paris"]),
        ("#.paris", &["eu.fr.paris"]),
    ];
    let subscribers = cases.map(|(pattern, _)| app.consume(&topic(pattern)));
    for words in published {
        app.send(&topic(words), [words])?;
    }
    for (subscriber, (_, expected)) in subscribers.into_iter().zip(cases) {
        for received in subscriber?.expect_only(expected)? {
            assert_eq!(received.headers.destination, topic(text_of(&received)));
        }
    }
    Ok(())
}

fn a_slow_subscriber_loses_nothing_and_stalls_nobody(w: &World) -> Outcome {
    let (topic, app) = (w.topic("t"), w.open(Mode::Auto)?);
    let idle = w.open_prefetching(Mode::Auto, 10)?;
    let (slow, fast) = (idle.consume(&topic)?, app.consume(&topic)?);
    let texts: Vec<_> = (0..1200).map(|n| format!("{n:1000}")).collect();
    app.send(&topic, &texts)?;
    fast.expect(&texts)?;
    slow.expect_only(&texts)?;
    Ok(())
}

fn a_body_is_held_once_for_all_subscriptions(w: &World) -> Outcome {
    const BODY: usize = 4 << 20;
    let (topic, app) = (w.topic("t"), w.open_as("id")?);
    let sources: Vec<_> = numbers(0..100).iter().map(|n| Source::of(&topic).durable(n)).collect();
    for source in &sources {
        app.consumer(source)?.close()?;
    }
    let held = || -> anyhow::Result<_> {
        let server = w.server();
        Ok(resident_bytes(server.pid())? + bytes_in(server.folder())?)
    };
    let before = held()?;
    let body = "x".repeat(BODY);
    app.send(&topic, [&body])?;
    let copies = held()?.saturating_sub(before) / BODY as u64;
    // Buffers and the log's next file cost a few copies, whatever the number of subscriptions.
    assert!(copies < 25, "memory and disk grew by {copies} times the body");
    app.consumer(&sources[0])?.expect([&body])?;
    app.consumer(&sources[99])?.expect([&body])?;
    Ok(())
}

fn resident_bytes(pid: u32) -> anyhow::Result<u64> {
    let mut ps = Command::new("ps");
    let kibibytes = output_of(ps.args(["-o", "rss=", "-p", &pid.to_string()]), PATIENCE)?;
    Ok(kibibytes.trim().parse::<u64>()? * 1024)
}

fn bytes_in(path: &Path) -> std::io::Result<u64> {
    if path.is_dir() {
        fs::read_dir(path)?.map(|entry| bytes_in(&entry?.path())).sum()
    } else {
        Ok(path.metadata()?.len())
    }
}

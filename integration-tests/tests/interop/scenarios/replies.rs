//! Temporary destinations, and request and reply.

use std::thread;

use anyhow::{Context, Result, ensure};

use crate::harness::prelude::*;

const REVIVES: &str = "Artemis creates it again for a late sender";

pub fn rows() -> Vec<Row> {
    vec![
        Row::new(a_reply_reaches_a_temporary_queue_or_topic),
        Row::new(only_the_owner_consumes_from_a_temporary_destination),
        Row::new(a_temporary_destination_outlives_its_session),
        Row::new(a_temporary_destination_in_use_cannot_be_deleted),
        Row::new(a_temporary_destination_goes_when_deleted).artemis_departs(REVIVES),
        Row::new(a_temporary_destination_goes_with_its_connection).artemis_departs(REVIVES),
        Row::new(a_request_gets_its_reply),
        Row::new(a_request_without_a_reply_times_out),
    ]
}

/// A temporary queue and topic of `owner`, which `other` has learned of as it would in JMS.
fn shared_temporaries(w: &World, owner: &App, other: &App) -> Result<[Destination; 2]> {
    let (queue, temporaries) = (w.queue("q"), [owner.temporary_queue()?, owner.temporary_topic()?]);
    owner.send_all(&queue, temporaries.iter().map(|t| Message::text("a").replying_to(t)))?;
    let requests = other.consume(&queue)?.expect(["a", "a"])?;
    let learned = requests.iter().filter_map(|request| request.message.reply_to.as_ref());
    ensure!(learned.eq(&temporaries), "{requests:?}");
    Ok(temporaries)
}

fn expect_gone(sender: &App, temporary: &Destination) -> Result<()> {
    let kind = refusal(sender.send(temporary, ["late"]))?;
    ensure!(kind == ErrorKind::InvalidDestination, "{kind:?}");
    Ok(())
}

fn a_reply_reaches_a_temporary_queue_or_topic(w: &World) -> Outcome {
    let (owner, other) = (w.open(Mode::Auto)?, w.open(Mode::Auto)?);
    for temporary in shared_temporaries(w, &owner, &other)? {
        let replies = owner.consume(&temporary)?;
        other.send(&temporary, ["named"])?;
        other.producer(None)?.send(&Message::text("anonymous"), &SendOptions::to(&temporary))?;
        assert_eq!(replies.expect(["named", "anonymous"])?[0].headers.destination, temporary);
    }
    Ok(())
}

fn only_the_owner_consumes_from_a_temporary_destination(w: &World) -> Outcome {
    let (owner, other) = (w.open(Mode::Auto)?, w.open(Mode::Auto)?);
    for temporary in shared_temporaries(w, &owner, &other)? {
        assert_eq!(refusal(other.consume(&temporary))?, ErrorKind::InvalidDestination);
    }
    Ok(other.expect_alive()?)
}

fn a_temporary_destination_outlives_its_session(w: &World) -> Outcome {
    let app = w.open(Mode::Auto)?;
    let session = app.connection.session(Mode::Auto)?;
    let queue = session.temporary_queue()?;
    app.send(&queue, ["a"])?;
    session.close()?;
    app.consume(&queue)?.expect_only(["a"])?;
    Ok(())
}

fn a_temporary_destination_in_use_cannot_be_deleted(w: &World) -> Outcome {
    let app = w.open(Mode::Auto)?;
    for temporary in [app.temporary_queue()?, app.temporary_topic()?] {
        let consumer = app.consume(&temporary)?;
        refusal(app.delete(&temporary))?;
        app.send(&temporary, ["a"])?;
        consumer.expect(["a"])?;
        consumer.close()?;
        app.delete(&temporary)?;
    }
    Ok(())
}

fn a_temporary_destination_goes_when_deleted(w: &World) -> Outcome {
    let (owner, other) = (w.open(Mode::Auto)?, w.open(Mode::Auto)?);
    for temporary in shared_temporaries(w, &owner, &other)? {
        owner.delete(&temporary)?;
        eventually(|| expect_gone(&other, &temporary))?;
    }
    Ok(other.expect_alive()?)
}

fn a_temporary_destination_goes_with_its_connection(w: &World) -> Outcome {
    let ((owner, proxy), other) = (w.open_proxied(Mode::Auto)?, w.open(Mode::Auto)?);
    let temporaries = shared_temporaries(w, &owner, &other)?;
    drop(proxy);
    for temporary in &temporaries {
        eventually(|| expect_gone(&other, temporary))?;
    }
    Ok(())
}

fn a_request_gets_its_reply(w: &World) -> Outcome {
    let (queue, app) = (w.queue("q"), w.open(Mode::Auto)?);
    let reply = thread::scope(|scope| {
        let service = scope.spawn(|| answer_once(w, &queue));
        let reply = app.request(&queue, &Message::text("ping"), PATIENCE);
        service.join().expect("the service panicked").and(reply.map_err(Into::into))
    })?;
    assert_eq!(reply.as_ref().map(text_of), Some("ping pong"));
    Ok(())
}

/// Correlates as Spring's listeners do: by the request's correlation id, or else its message id.
pub fn answer_once(w: &World, queue: &Destination) -> Result<()> {
    let app = w.open(Mode::Auto)?;
    let request = app.consume(queue)?.next()?;
    let mut reply = Message::text(format!("{} pong", text_of(&request)));
    reply.correlation_id = match request.message.correlation_id {
        Value::Null => Value::String(request.headers.message_id.context("no message id")?),
        id => id,
    };
    Ok(app.send_all(&request.message.reply_to.context("no reply-to")?, [reply])?)
}

fn a_request_without_a_reply_times_out(w: &World) -> Outcome {
    let (app, timeout, start) = (w.open(Mode::Auto)?, Duration::from_millis(300), Instant::now());
    assert!(app.request(&w.queue("q"), &Message::text("ping"), timeout)?.is_none());
    assert!(start.elapsed() >= timeout);
    Ok(app.expect_alive()?)
}

//! Local transactions.

use crate::harness::prelude::*;

pub fn rows() -> Vec<Row> {
    vec![
        Row::new(sends_and_receipts_take_effect_together_at_commit),
        Row::new(rollback_undoes_sends_and_receipts),
        Row::new(rollback_redelivers_in_the_original_order),
        Row::new(a_receive_right_after_a_rollback_gets_the_message),
        Row::new(a_commit_covers_a_closed_consumer),
        Row::new(closing_the_session_rolls_back),
        Row::new(a_lost_connection_rolls_back),
        Row::new(a_failed_send_makes_the_commit_a_rollback),
        Row::new(a_commit_without_an_answer_is_not_called_a_rollback),
        Row::new(abandoned_work_times_out_but_an_empty_transaction_does_not)
            .on_own_ferrymq("config/strict.toml"),
        Row::new(only_a_transacted_session_commits_and_only_another_recovers),
        Row::new(sessions_of_one_connection_have_their_own_transactions),
        Row::new(a_transaction_may_exceed_credit_and_prefetch),
        Row::new(a_rollback_on_a_topic_concerns_only_its_subscriber),
    ]
}

/// A transaction that has received `in` from one queue, and sent `out` to a queue and a topic.
struct Work {
    consumer: Box<dyn Consumer>,
    subscriber: Box<dyn Consumer>,
    observer: App,
    input: Destination,
    output: Destination,
}

impl Work {
    fn begin(w: &World, app: &App) -> anyhow::Result<Self> {
        let (input, output, topic) = (w.queue("in"), w.queue("out"), w.topic("t"));
        let observer = w.open(Mode::Auto)?;
        let subscriber = observer.consume(&topic)?;
        observer.send(&input, ["in"])?;
        let consumer = app.consume(&input)?;
        consumer.expect(["in"])?;
        app.send(&output, ["out"])?;
        app.send(&topic, ["out"])?;
        let work = Self { consumer, subscriber, observer, input, output };
        work.expect_no_output().map(|()| work)
    }

    fn expect_no_output(&self) -> anyhow::Result<()> {
        anyhow::ensure!(self.observer.browse(&self.output, None)?.is_empty(), "a send took effect");
        self.subscriber.expect_nothing()
    }

    fn expect_undone(&self) -> anyhow::Result<()> {
        self.observer.consume(&self.input)?.expect_attempt(2, ["in"])?;
        self.expect_no_output()
    }
}

fn sends_and_receipts_take_effect_together_at_commit(w: &World) -> Outcome {
    let app = w.open(Mode::Transacted)?;
    let work = Work::begin(w, &app)?;
    app.commit()?;
    app.disconnect()?;
    work.observer.consume(&work.output)?.expect_only(["out"])?;
    work.subscriber.expect_only(["out"])?;
    Ok(work.observer.consume(&work.input)?.expect_nothing()?)
}

fn rollback_undoes_sends_and_receipts(w: &World) -> Outcome {
    let app = w.open(Mode::Transacted)?;
    let work = Work::begin(w, &app)?;
    app.rollback()?;
    work.consumer.expect_attempt(2, ["in"])?;
    app.commit()?;
    Ok(work.expect_no_output()?)
}

fn rollback_redelivers_in_the_original_order(w: &World) -> Outcome {
    let (queue, app) = (w.queue("q"), w.open(Mode::Transacted)?);
    w.open(Mode::Auto)?.send(&queue, numbers(0..20))?;
    let consumer = app.consume(&queue)?;
    consumer.expect(numbers(0..2))?;
    app.commit()?;
    consumer.expect(numbers(2..6))?;
    app.rollback()?;
    consumer.expect_attempt(2, numbers(2..6))?;
    consumer.expect_attempt(1, numbers(6..20))?;
    Ok(())
}

fn a_receive_right_after_a_rollback_gets_the_message(w: &World) -> Outcome {
    let (queue, app) = (w.queue("q"), w.open(Mode::Transacted)?);
    w.open(Mode::Auto)?.send(&queue, ["a"])?;
    let consumer = app.consume(&queue)?;
    consumer.expect(["a"])?;
    for attempt in 2..=5 {
        app.rollback()?;
        assert_eq!(consumer.receive(Duration::ZERO)?.map(|m| m.delivery_count), Some(attempt));
    }
    Ok(())
}

fn a_commit_covers_a_closed_consumer(w: &World) -> Outcome {
    let (queue, app, observer) = (w.queue("q"), w.open(Mode::Transacted)?, w.open(Mode::Auto)?);
    observer.send(&queue, ["a", "b"])?;
    let consumer = app.consume(&queue)?;
    consumer.expect(["a"])?;
    consumer.close()?;
    app.commit()?;
    app.disconnect()?;
    observer.consume(&queue)?.expect_only(["b"])?;
    Ok(())
}

fn closing_the_session_rolls_back(w: &World) -> Outcome {
    let app = w.open(Mode::Transacted)?;
    let work = Work::begin(w, &app)?;
    app.close()?;
    Ok(work.expect_undone()?)
}

fn a_lost_connection_rolls_back(w: &World) -> Outcome {
    let (app, proxy) = w.open_proxied(Mode::Transacted)?;
    let work = Work::begin(w, &app)?;
    drop(proxy);
    work.expect_undone()?;
    refusal(app.commit())?;
    Ok(())
}

fn a_failed_send_makes_the_commit_a_rollback(w: &World) -> Outcome {
    let (queue, app) = (w.queue("q"), w.open(Mode::Transacted)?);
    app.send(&queue, ["lost"])?;
    let anonymous = app.producer(None)?;
    // A client may report the failure here, or leave it to the commit.
    let _ = anonymous.send(&Message::text("refused"), &SendOptions::to(&w.queue("refused")));
    assert_eq!(refusal(app.commit())?, ErrorKind::TransactionRolledBack);
    app.send(&queue, ["next"])?;
    app.commit()?;
    w.open(Mode::Auto)?.consume(&queue)?.expect_only(["next"])?;
    Ok(())
}

fn a_commit_without_an_answer_is_not_called_a_rollback(w: &World) -> Outcome {
    let (queue, (app, proxy)) = (w.queue("q"), w.open_proxied(Mode::Transacted)?);
    app.send(&queue, ["a"])?;
    proxy.cut_after(proxy::DISCHARGE);
    let kind = refusal(app.commit())?;
    assert_ne!(kind, ErrorKind::TransactionRolledBack);
    // Without failover, Qpid JMS reports only that the connection has failed.
    if w.column.client == Some(Library::Rust) {
        assert_eq!(kind, ErrorKind::OutcomeUnknown);
    }
    Ok(())
}

fn abandoned_work_times_out_but_an_empty_transaction_does_not(w: &World) -> Outcome {
    let (idle, abandoned) = (w.open(Mode::Transacted)?, w.open(Mode::Transacted)?);
    let work = Work::begin(w, &abandoned)?;
    work.consumer.close()?;
    work.expect_undone()?;
    assert_eq!(refusal(abandoned.commit())?, ErrorKind::TransactionRolledBack);

    idle.send(&work.output, ["late"])?;
    idle.commit()?;
    work.observer.consume(&work.output)?.expect_only(["late"])?;
    Ok(())
}

fn only_a_transacted_session_commits_and_only_another_recovers(w: &World) -> Outcome {
    let (plain, transacted) = (w.open(Mode::Auto)?, w.open(Mode::Transacted)?);
    for result in [plain.commit(), plain.rollback(), transacted.recover()] {
        assert_eq!(refusal(result)?, ErrorKind::IllegalState);
    }
    Ok(transacted.commit()?)
}

fn sessions_of_one_connection_have_their_own_transactions(w: &World) -> Outcome {
    let (queue, app) = (w.queue("q"), w.open(Mode::Transacted)?);
    let other = app.connection.session(Mode::Transacted)?;
    app.send(&queue, ["undone"])?;
    other.producer(Some(&queue))?.send(&Message::text("kept"), &SendOptions::DEFAULT)?;
    app.rollback()?;
    other.commit()?;
    w.open(Mode::Auto)?.consume(&queue)?.expect_only(["kept"])?;
    Ok(())
}

fn a_transaction_may_exceed_credit_and_prefetch(w: &World) -> Outcome {
    let (queue, app) = (w.queue("q"), w.open_prefetching(Mode::Transacted, 10)?);
    app.send(&queue, numbers(0..1200))?;
    app.commit()?;
    let consumer = app.consume(&queue)?;
    consumer.expect(numbers(0..100))?;
    app.rollback()?;
    consumer.expect(numbers(0..1200))?;
    app.commit()?;
    Ok(consumer.expect_nothing()?)
}

fn a_rollback_on_a_topic_concerns_only_its_subscriber(w: &World) -> Outcome {
    let (topic, app, other) = (w.topic("t"), w.open(Mode::Transacted)?, w.open(Mode::Auto)?);
    let (failing, steady) = (app.consume(&topic)?, other.consume(&topic)?);
    other.send(&topic, ["a", "b"])?;
    failing.expect(["a"])?;
    app.rollback()?;
    failing.expect_attempt(2, ["a"])?;
    failing.expect_attempt(1, ["b"])?;
    steady.expect_attempt(1, ["a", "b"])?;
    Ok(steady.expect_nothing()?)
}

//! Handlers that succeed, fail, panic and linger.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use ferrymq_broker::{Policy, Settings};
use ferrymq_client::property::DEAD_LETTER_REASON;
use ferrymq_client::{Connection, ConnectionEvent, Destination, ErrorKind, Message};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::sync::{Barrier, Semaphore};

use crate::fixture::{expect_left, kind, send, start, start_with};
use crate::proxy::Proxy;

const BRIEF: Duration = Duration::from_millis(1);
const LONG: Duration = Duration::from_secs(3600);

/// A function for handlers to report with, and its reports.
fn reports<T>() -> (impl Fn(T) + Clone, UnboundedReceiver<T>) {
    let (sender, receiver) = unbounded_channel();
    (move |report| drop(sender.send(report)), receiver)
}

async fn take<T>(reports: &mut UnboundedReceiver<T>, count: usize) -> Vec<T> {
    let mut taken = Vec::new();
    while taken.len() < count {
        taken.push(reports.recv().await.expect("the listener should still run"));
    }
    taken
}

async fn dead_letter_reason(connection: &Connection) -> Result<String> {
    let letter = connection.consumer(Destination::queue("DLQ.work")).await?.receive().await?;
    Ok(letter.property(DEAD_LETTER_REASON)?)
}

#[tokio::test]
async fn success_acknowledges() -> Result<()> {
    let (_broker, connection, queue) = start().await?;
    send(&connection, &queue, "a b c").await?;
    let (report, mut seen) = reports();
    let listener = connection.listener(&queue).start(move |message| {
        report(message.text().unwrap().to_owned());
        async { Ok(()) }
    });
    let listener = listener.await?;
    assert_eq!(take(&mut seen, 3).await, ["a", "b", "c"]);
    listener.stop().await?;
    expect_left(&connection, &queue, "").await
}

#[tokio::test]
async fn a_handler_that_always_fails_is_counted_backed_off_and_dead_lettered() -> Result<()> {
    for transacted in [false, true] {
        let policy = vec![Policy { max_attempts: Some(4), ..Policy::new("work") }];
        let (_broker, connection, queue) =
            start_with(Settings { policy, ..Settings::any_port() }).await?;
        send(&connection, &queue, "poison").await?;
        let (report, mut calls) = reports();
        // The idle handlers must not take the message over during its back-off.
        let listener = connection.listener(&queue).concurrency(3).backoff(10 * BRIEF);
        let listener = if transacted { listener.transacted() } else { listener };
        let listener = listener.start(move |message| {
            report((message.delivery_count(), Instant::now()));
            async { Err("no".into()) }
        });
        let listener = listener.await?;

        assert_eq!(dead_letter_reason(&connection).await?, "delivery failed 4 times");
        listener.stop().await?;
        let (counts, times): (Vec<_>, Vec<_>) = take(&mut calls, 4).await.into_iter().unzip();
        assert_eq!(counts, [1, 2, 3, 4]);
        assert!(calls.recv().await.is_none());
        for (pair, least) in times.windows(2).zip([10, 20, 40]) {
            assert!(pair[1] - pair[0] >= least * BRIEF);
        }
    }
    Ok(())
}

#[tokio::test]
async fn the_last_attempt_gives_the_error_or_panic_as_the_reason() -> Result<()> {
    let (_broker, connection, queue) = start().await?;
    let listener = connection.listener(&queue).backoff(BRIEF).max_attempts(2);
    let listener = listener.start(|message| {
        assert!(message.text().unwrap() != "early", "before the future");
        async move {
            let attempt = message.delivery_count();
            assert!(message.text()? != "late", "in attempt {attempt}");
            Err(anyhow::anyhow!("no stock").context(format!("attempt {attempt}")).into())
        }
    });
    let listener = listener.await?;
    for (text, reason) in [
        ("early", "the handler panicked: before the future"),
        ("late", "the handler panicked: in attempt 2"),
        ("error", "attempt 2: no stock"),
    ] {
        send(&connection, &queue, text).await?;
        let found = dead_letter_reason(&connection).await?;
        assert!(found.contains(reason), "{found}");
    }
    Ok(listener.stop().await?)
}

#[tokio::test]
async fn handlers_run_at_once_on_a_backlog() -> Result<()> {
    let (_broker, connection, queue) = start().await?;
    send(&connection, &queue, "1 2 3 4 5 6 7 8").await?;
    let (all, gate) = (Arc::new(Barrier::new(5)), Arc::new(Semaphore::new(0)));
    let shared = (all.clone(), gate.clone());
    let listener = connection.listener(&queue).concurrency(4).start(move |_| {
        let (all, gate) = shared.clone();
        async move {
            if !gate.is_closed() {
                all.wait().await;
                let _ = gate.acquire().await;
            }
            Ok(())
        }
    });
    let listener = listener.await?;
    all.wait().await;
    gate.close();
    Ok(listener.stop().await?)
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_group_stays_in_order_through_failures() -> Result<()> {
    for (transacted, prefetch) in [(false, 1), (false, 20), (true, 1), (true, 20)] {
        let (_broker, connection, queue) = start().await?;
        let producer = connection.producer(&queue).await?;
        for number in 0..100 {
            let message = Message::empty().with_group_id(format!("g{}", number % 5));
            producer.send(message.with_property("number", number)?).await?;
        }
        let (report, mut done) = reports();
        let listener = connection.listener(&queue).concurrency(3).prefetch(prefetch).backoff(BRIEF);
        let listener = if transacted { listener.transacted() } else { listener };
        let listener = listener.start(move |message| {
            let report = report.clone();
            async move {
                let number: i32 = message.property("number")?;
                tokio::task::yield_now().await;
                if number % 7 == 0 && message.delivery_count() < 3 {
                    return Err("not yet".into());
                }
                report(number);
                Ok(())
            }
        });
        let listener = listener.await?;
        let mut next: HashMap<_, _> = (0..5).map(|group| (group, group)).collect();
        for number in take(&mut done, 100).await {
            assert_eq!(next.insert(number % 5, number + 5), Some(number));
        }
        listener.stop().await?;
        expect_left(&connection, &queue, "").await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_transacted_handler_sends_only_when_it_succeeds() -> Result<()> {
    let (_broker, connection, queue) = start().await?;
    send(&connection, &queue, "a").await?;
    let listener = connection.listener(&queue).transacted().backoff(BRIEF);
    let listener = listener.start(|message| async move {
        let (attempt, out) = (message.delivery_count(), Destination::queue("out"));
        message.producer().await?.send(format!("attempt{attempt}")).to(&out).await?;
        if attempt < 3 { Err("not yet".into()) } else { Ok(()) }
    });
    let listener = listener.await?;
    let mut out = connection.consumer(Destination::queue("out")).await?;
    assert_eq!(out.receive().await?.text()?, "attempt3");
    listener.stop().await?;
    assert!(out.receive_no_wait().await?.is_none());
    expect_left(&connection, &queue, "").await
}

#[tokio::test]
async fn a_failed_commit_or_pipelined_send_is_an_attempt_and_the_listener_goes_on() -> Result<()> {
    for transacted in [false, true] {
        let policy = vec![Policy { auto_create: Some(false), ..Policy::new("absent") }];
        let (_broker, connection, queue) =
            start_with(Settings { policy, ..Settings::any_port() }).await?;
        send(&connection, &queue, "a").await?;
        let listener = connection.listener(&queue).backoff(BRIEF);
        let listener = if transacted { listener.transacted() } else { listener };
        let listener = listener.start(|message| async move {
            let to = Destination::queue(if message.redelivered() { "out" } else { "absent" });
            message.producer().await?.send("done").to(&to).pipelined().await?;
            Ok(())
        });
        let listener = listener.await?;
        connection.consumer(Destination::queue("out")).await?.receive().await?;
        listener.stop().await?;
        expect_left(&connection, &queue, "").await?;
    }
    Ok(())
}

#[tokio::test]
async fn replies_reach_the_requester_and_one_that_has_gone_fails_nothing() -> Result<()> {
    for transacted in [false, true] {
        let (_broker, connection, queue) = start().await?;
        let gone = connection.temporary_queue().await?;
        let orphan = Message::text("orphan").with_reply_to(&gone);
        connection.producer(&queue).await?.send(orphan).await?;
        connection.delete_temporary(&gone).await?;

        // A failure would hold the next request up for the whole back-off.
        let listener = connection.listener(&queue).backoff(LONG);
        let listener = if transacted { listener.transacted() } else { listener };
        let listener = listener
            .start(
                |request| async move { Ok(request.reply(request.text()?.to_uppercase()).await?) },
            )
            .await?;
        let mut requester = connection.requester(&queue).await?;
        assert_eq!(requester.request("hi", Duration::from_secs(20)).await?.text()?, "HI");
        listener.stop().await?;
        expect_left(&connection, &queue, "").await?;
    }
    Ok(())
}

#[tokio::test]
async fn stopping_finishes_the_running_handler_and_returns_the_rest_unmarked() -> Result<()> {
    let (_broker, connection, queue) = start().await?;
    send(&connection, &queue, "a b c").await?;
    let (report, mut begun) = reports();
    let listener = connection.listener(&queue).start(move |_| {
        let (finish, finished) = tokio::sync::oneshot::channel::<()>();
        report(finish);
        async { Ok(finished.await?) }
    });
    let listener = listener.await?;
    let finish = begun.recv().await.unwrap();
    let (stopped, _) = tokio::join!(biased; listener.stop(), async { finish.send(()) });
    stopped?;
    expect_left(&connection, &queue, "b c").await
}

#[tokio::test]
async fn stopping_cancels_a_handler_that_lingers_and_cuts_a_backoff_short() -> Result<()> {
    for lingers in [true, false] {
        let (_broker, connection, queue) = start().await?;
        send(&connection, &queue, "a b").await?;
        let (report, mut begun) = reports();
        let listener = connection.listener(&queue).backoff(LONG).stop_timeout(BRIEF);
        let listener = listener.start(move |_| {
            report(());
            async move { if lingers { std::future::pending().await } else { Err("no".into()) } }
        });
        let listener = listener.await?;
        begun.recv().await;
        let failure = listener.stop().await.err().map(|error| error.kind());
        assert_eq!(failure, lingers.then_some(ErrorKind::Timeout));
        expect_left(&connection, &queue, "a+ b").await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_listener_ends_when_it_is_dropped_or_its_connection_is_closed() -> Result<()> {
    let (_broker, connection, queue) = start().await?;
    let (report, mut calls) = reports();
    let listener = connection.listener(&queue).concurrency(2).start(move |_| {
        report(());
        async { Ok(()) }
    });
    drop(listener.await?);
    assert!(calls.recv().await.is_none());

    let listener = connection.listener(&queue).concurrency(2).start(|_| async { Ok(()) }).await?;
    connection.close().await?;
    Ok(listener.ended().await?)
}

#[tokio::test]
async fn a_listener_carries_on_when_a_reconnect_spoils_its_acknowledgement_or_commit() -> Result<()>
{
    for (transacted, succeeds) in [(false, true), (false, false), (true, true), (true, false)] {
        let (broker, direct, queue) = start().await?;
        let proxy = Proxy::start(broker.address()).await?;
        let connection = ferrymq_client::connect(proxy.url()).await?;
        let (report, mut begun) = reports();
        let listener = connection.listener(&queue).backoff(BRIEF);
        let listener = if transacted { listener.transacted() } else { listener };
        let listener = listener.start(move |message| {
            let (finish, finished) = tokio::sync::oneshot::channel();
            report((message.delivery_count(), finish));
            async move {
                // Makes the producer, which has to outlive the reconnect too.
                let producer = message.producer().await?;
                if !finished.await? {
                    return Err("no".into());
                }
                if message.redelivered() {
                    producer.send("done").to(&Destination::queue("out")).await?;
                }
                Ok(())
            }
        });
        let listener = listener.await?;
        send(&direct, &queue, "a").await?;

        let (_, finish) = begun.recv().await.unwrap();
        let mut events = connection.events();
        proxy.cut();
        while !matches!(events.next_event().await.unwrap(), ConnectionEvent::Restored { .. }) {}
        finish.send(succeeds).unwrap();

        let (count, finish) = begun.recv().await.unwrap();
        assert_eq!(count, 2);
        finish.send(true).unwrap();
        listener.stop().await?;
        expect_left(&direct, &queue, "").await?;
        expect_left(&direct, &Destination::queue("out"), "done").await?;
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn no_message_is_lost_or_committed_twice_through_many_reconnects() -> Result<()> {
    const COUNT: usize = 200;
    for transacted in [false, true] {
        let policy = vec![Policy { max_attempts: Some(1000), ..Policy::new("work") }];
        let (broker, direct, queue) =
            start_with(Settings { policy, ..Settings::any_port() }).await?;
        let numbers: Vec<_> = (0..COUNT).map(|number| number.to_string()).collect();
        let proxy = Arc::new(Proxy::start(broker.address()).await?);
        let connection = ferrymq_client::connect(proxy.url()).await?;
        let listener = connection.listener(&queue).concurrency(3).backoff(BRIEF).max_backoff(BRIEF);
        let listener = if transacted { listener.transacted() } else { listener };
        let (cutter, calls) = (proxy.clone(), AtomicUsize::new(1));
        let listener = listener.start(move |message| {
            if calls.fetch_add(1, Ordering::Relaxed).is_multiple_of(23) {
                cutter.cut();
            }
            async move {
                let out = Destination::queue("out");
                message.producer().await?.send(message.text()?).to(&out).await?;
                Ok(())
            }
        });
        let listener = listener.await?;
        send(&direct, &queue, &numbers.join(" ")).await?;

        let mut out = direct.consumer(Destination::queue("out")).await?;
        let mut missing: HashSet<_> = numbers.into_iter().collect();
        while !missing.is_empty() {
            let is_first = missing.remove(out.receive().await?.text()?);
            assert!(is_first || !transacted);
        }
        // A cut may be under way, and then the close is not confirmed.
        let failure = listener.stop().await.err().map(|error| error.kind());
        assert!(matches!(failure, None | Some(ErrorKind::Connection)), "{failure:?}");
    }
    Ok(())
}

#[tokio::test]
async fn a_listener_says_why_it_lost_its_connection_for_good() -> Result<()> {
    let (broker, _, queue) = start().await?;
    let proxy = Proxy::start(broker.address()).await?;
    let connection = ferrymq_client::connect(proxy.url() + "&failover=false").await?;
    let listener = connection.listener(&queue).concurrency(2).start(|_| async { Ok(()) }).await?;
    proxy.cut();
    assert_eq!(kind(listener.ended().await), ErrorKind::Connection);
    Ok(())
}

#[tokio::test]
async fn a_shared_subscription_with_a_selector_is_handled_once() -> Result<()> {
    let (_broker, connection, _) = start().await?;
    let topic = Destination::topic("news");
    let (report, mut seen) = reports();
    let listener = connection.listener(&topic).shared("desk").concurrency(3).selector("n > 1");
    let listener = listener.start(move |message| {
        report(message.property::<i32>("n").unwrap());
        async { Ok(()) }
    });
    let listener = listener.await?;
    let producer = connection.producer(&topic).await?;
    for n in 1..=4 {
        producer.send(Message::empty().with_property("n", n)?).await?;
    }
    let mut numbers = take(&mut seen, 3).await;
    numbers.sort_unstable();
    listener.stop().await?;
    assert_eq!((numbers, seen.recv().await), (vec![2, 3, 4], None));
    Ok(())
}

#[tokio::test]
async fn settings_that_cannot_be_honoured_are_refused() -> Result<()> {
    let (_broker, connection, queue) = start().await?;
    let on_queue = || connection.listener(&queue);
    for (listener, cause) in [
        (on_queue().concurrency(0), "concurrency"),
        (on_queue().concurrency(1001), "concurrency"),
        (on_queue().backoff(Duration::ZERO), "backoff"),
        (on_queue().max_attempts(0), "max_attempts"),
        (on_queue().max_attempts(3).transacted(), "transacted"),
        (connection.listener(Destination::topic("news")).concurrency(2), "shared subscription"),
    ] {
        let error = listener.start(|_| async { Ok(()) }).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidArgument);
        assert!(error.to_string().contains(cause), "{error}");
    }
    let malformed = on_queue().selector("a >").start(|_| async { Ok(()) }).await;
    assert_eq!(kind(malformed), ErrorKind::InvalidSelector);
    Ok(())
}

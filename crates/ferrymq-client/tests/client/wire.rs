//! What the client says to its peer, and when.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use bytes::Bytes;
use ferrymq_amqp::types::messaging::DeliveryState;
use ferrymq_client::jms::SendHeaders;
use ferrymq_client::{Connection, SessionMode};
use futures_util::FutureExt;
use tokio::sync::mpsc::{self, UnboundedReceiver};

use crate::peer::{self, ACCEPTED, Event, Then, numbered, queue};

/// A connection to a queue of `payloads`, and the outcome of each as the peer hears it.
async fn serve(
    payloads: Vec<Bytes>,
) -> Result<(Connection, UnboundedReceiver<(u32, &'static str)>)> {
    let (heard, outcomes) = mpsc::unbounded_channel();
    let script = peer::serving(payloads, move |event| {
        if let Event::Settled { token, state: Some(state), .. } = event {
            let outcome = match state {
                DeliveryState::Accepted(_) => "accepted",
                DeliveryState::Modified(modified) if modified.undeliverable_here == Some(true) => {
                    "undeliverable"
                }
                _ => "other",
            };
            let _ = heard.send((*token, outcome));
        }
    });
    Ok((peer::connect(script).await?, outcomes))
}

#[tokio::test]
async fn confirmations_complete_in_the_order_of_their_sends() -> Result<()> {
    let mut receipts = Vec::new();
    let connection = peer::connect(move |engine, event| {
        match event {
            Event::Delivery(delivery) => receipts.push(delivery.receipt),
            // Each new session has the latest unsettled send confirmed.
            Event::Begun(_) => {
                receipts.pop().into_iter().for_each(|last| engine.settle(last, &ACCEPTED));
            }
            _ => return Then::Agree,
        }
        Then::Nothing
    })
    .await?;
    let producer = connection.producer(queue()).await?;
    let first = producer.send("first").pipelined().await?;
    let mut second = producer.send("second").pipelined().await?;

    connection.session(SessionMode::Auto).await?;
    connection.producer(queue()).await?;
    assert!((&mut second).now_or_never().is_none());

    connection.session(SessionMode::Auto).await?;
    second.await?;
    assert!(first.now_or_never().is_some_and(|outcome| outcome.is_ok()));
    Ok(())
}

#[tokio::test]
async fn expired_and_undecodable_messages_go_back_and_do_not_stop_the_consumer() -> Result<()> {
    let queue = queue();
    let long_ago = SystemTime::now() - Duration::from_secs(60);
    let stale =
        SendHeaders { time_to_live: Duration::from_secs(1), ..SendHeaders::at(&queue, long_ago) };
    let (connection, mut outcomes) = serve(vec![
        peer::encode("stale", &stale),
        Bytes::from_static(b"\xff not AMQP"),
        peer::encode("good", &SendHeaders::new(&queue)),
    ])
    .await?;
    let mut consumer = connection.consumer(&queue).prefetch(1).await?;
    assert_eq!(consumer.receive().await?.text()?, "good");
    for expected in [(0, "undeliverable"), (1, "undeliverable"), (2, "accepted")] {
        assert_eq!(outcomes.recv().await, Some(expected));
    }
    Ok(())
}

#[tokio::test]
async fn dups_ok_acknowledges_in_batches_and_the_rest_soon_after() -> Result<()> {
    let (connection, mut outcomes) = serve(numbered(300)).await?;
    let session = connection.session(SessionMode::DupsOk).await?;
    let mut consumer = session.consumer(queue()).await?;
    // A round trip, after which every message is here.
    connection.session(SessionMode::Auto).await?;

    let started = Instant::now();
    for _ in 0..300 {
        consumer.receive().await?;
    }
    connection.session(SessionMode::Auto).await?;
    let heard = outcomes.len();
    // On a machine that stalls, the timer may rightly have sent the rest.
    assert!(heard == 256 || started.elapsed() >= Duration::from_millis(100), "{heard}");

    for number in 0..300 {
        assert_eq!(outcomes.recv().await, Some((number, "accepted")));
    }
    Ok(())
}

#[tokio::test]
async fn the_peer_is_never_more_than_the_prefetch_ahead() -> Result<()> {
    for prefetch in [0, 1, 2, 10] {
        let sent = Arc::new(AtomicU32::new(0));
        let (counter, payload) = (sent.clone(), numbered(1).remove(0));
        let connection = peer::connect(move |engine, event| {
            while let Event::Credit(link) = event
                && engine.can_send(*link)
            {
                peer::deliver(engine, *link, counter.fetch_add(1, Ordering::Relaxed), &payload);
            }
            Then::Agree
        })
        .await?;
        let mut consumer = connection.consumer(queue()).prefetch(prefetch).await?;
        for received in 1..=25 {
            consumer.receive().await?;
            connection.session(SessionMode::Auto).await?;
            assert!(sent.load(Ordering::Relaxed) <= received + prefetch);
        }
    }
    Ok(())
}

#[test]
fn a_program_that_ends_without_closing_still_acknowledges() -> Result<()> {
    let peer_runtime = tokio::runtime::Runtime::new()?;
    let builders =
        [tokio::runtime::Builder::new_current_thread, tokio::runtime::Builder::new_multi_thread];
    for builder in builders {
        let (heard, settled) = std::sync::mpsc::channel();
        let url =
            peer_runtime.block_on(peer::listen(peer::serving(numbered(1), move |event| {
                if let Event::Settled { state, .. } = event {
                    let _ = heard.send(matches!(state, Some(DeliveryState::Accepted(_))));
                }
            })))?;

        let runtime = builder().enable_all().build()?;
        let consumer = runtime.block_on(async {
            let session = ferrymq_client::connect(url).await?.session(SessionMode::DupsOk).await?;
            let mut consumer = session.consumer(queue()).await?;
            consumer.receive().await?;
            anyhow::Ok(consumer)
        })?;
        drop(runtime);
        assert!(settled.recv()?);
        drop(consumer);
    }
    Ok(())
}

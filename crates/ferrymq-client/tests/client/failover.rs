//! What comes back after a lost connection to the broker, and what is reported as lost.

use std::time::Duration;

use anyhow::Result;
use ferrymq_broker::{Broker, Policy, Settings, WhenFull};
use ferrymq_client::{Connection, ConnectionEvent, Destination, ErrorKind, SessionMode};
use ferrymq_store::{LogStore, Store};
use futures_util::{FutureExt, StreamExt};

use crate::fixture::{self, expect, expect_left, kind, receive, send};
use crate::proxy::{Fault, Proxy};

/// A connection through a proxy, and a direct one to see what the broker holds.
struct Rig {
    broker: Broker,
    proxy: Proxy,
    connection: Connection,
    direct: Connection,
    queue: Destination,
}

impl Rig {
    async fn start(options: &str) -> Result<Self> {
        Self::with(Settings::any_port(), options).await
    }

    async fn with(settings: Settings, options: &str) -> Result<Self> {
        let (broker, direct, queue) = fixture::start_with(settings).await?;
        let proxy = Proxy::start(broker.address()).await?;
        let connection = ferrymq_client::connect(format!("{}&{options}", proxy.url())).await?;
        Ok(Self { broker, proxy, connection, direct, queue })
    }

    /// Breaks the connection and keeps it away.
    async fn interrupt(&self, fault: Fault) {
        let mut events = self.connection.events();
        self.proxy.refuse(true);
        self.proxy.inflict(fault);
        assert!(matches!(events.next_event().await, Some(ConnectionEvent::Interrupted(_))));
    }

    async fn restore(&self) {
        let mut events = self.connection.events();
        self.proxy.refuse(false);
        assert!(matches!(events.next_event().await, Some(ConnectionEvent::Restored { .. })));
    }

    async fn bounce(&self) {
        self.interrupt(Fault::Cut).await;
        self.restore().await;
    }

    /// Waits until the queue has `count` messages.
    async fn await_depth(&self, count: usize) -> Result<()> {
        while self.direct.browser(&self.queue).await?.count().await < count {}
        Ok(())
    }
}

#[tokio::test]
async fn producers_consumers_and_subscriptions_come_back_behind_their_handles() -> Result<()> {
    let rig = Rig::start("client_id=me").await?;
    let topic = Destination::topic("news");
    let session = rig.connection.session(SessionMode::DupsOk).await?;
    let producer = session.producer(&rig.queue).await?;
    let anonymous = rig.connection.anonymous_producer().await?;
    let mut consumer = session.consumer(&rig.queue).prefetch(0).await?;
    let mut durable = rig.connection.consumer(&topic).durable("one").await?;
    let mut shared = rig.connection.consumer(&topic).shared_durable("two").await?;
    let mut plain = rig.connection.consumer(&topic).await?;

    rig.interrupt(Fault::Cut).await;
    assert!(!rig.connection.is_connected());
    send(&rig.direct, &topic, "meanwhile").await?;
    rig.restore().await;
    assert!(rig.connection.is_connected());

    producer.send("named").await?;
    anonymous.send("after").to(&topic).await?;
    expect(&mut consumer, "named").await?;
    expect(&mut durable, "meanwhile after").await?;
    expect(&mut shared, "meanwhile after").await?;
    expect(&mut plain, "after").await?;
    let mut events = rig.connection.events();
    rig.connection.close().await?;
    assert!(events.next_event().await.is_none());
    Ok(())
}

#[tokio::test]
async fn a_client_takes_its_id_and_subscription_from_its_half_dead_connection() -> Result<()> {
    let rig = Rig::start("client_id=me").await?;
    let topic = Destination::topic("news");
    let mut durable = rig.connection.consumer(&topic).durable("one").await?;
    rig.interrupt(Fault::HalfCloseClient).await;
    let stranger = ferrymq_client::connect(format!("{}?client_id=me", rig.broker.url())).await;
    assert_eq!(kind(stranger), ErrorKind::InvalidClientId);
    send(&rig.direct, &topic, "kept").await?;
    rig.restore().await;
    assert_eq!(durable.receive().await?.text()?, "kept");
    Ok(())
}

#[tokio::test]
async fn a_resend_of_what_had_arrived_is_dropped() -> Result<()> {
    let rig = Rig::start("").await?;
    let producer = rig.connection.producer(&rig.queue).await?;
    rig.proxy.inflict(Fault::Deafen);
    let (first, second) =
        (producer.send("a").pipelined().await?, producer.send("b").pipelined().await?);
    rig.await_depth(2).await?;
    rig.bounce().await;
    producer.send("c").await?;
    first.await?;
    second.await?;
    expect_left(&rig.direct, &rig.queue, "a b c").await
}

#[tokio::test]
async fn a_resend_is_answered_by_what_became_of_the_original() -> Result<()> {
    let policy = Policy {
        max_bytes: Some(ferrymq_broker::ByteSize(1000)),
        when_full: Some(WhenFull::Reject),
        ..Policy::new("#")
    };
    let rig = Rig::with(Settings { policy: vec![policy], ..Settings::any_port() }, "").await?;
    let producer = rig.connection.producer(&rig.queue).await?;
    rig.proxy.inflict(Fault::Deafen);
    let mut sends = Vec::new();
    for size in [500, 500, 1] {
        sends.push(producer.send(vec![0_u8; size]).pipelined().await?);
    }
    rig.await_depth(2).await?;
    rig.bounce().await;
    let outcomes = futures_util::future::join_all(sends).await;
    assert_eq!(outcomes.iter().map(Result::is_ok).collect::<Vec<_>>(), [true, false, true]);
    Ok(())
}

#[tokio::test]
async fn a_resend_is_dropped_also_after_a_restart() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let settings = Settings { data_dir: Some(folder.path().into()), ..Settings::any_port() };
    let rig = Rig::with(settings.clone(), "").await?;
    let producer = rig.connection.producer(&rig.queue).await?;
    rig.proxy.inflict(Fault::Deafen);
    let confirmation = producer.send("once").pipelined().await?;
    rig.await_depth(1).await?;
    rig.interrupt(Fault::Cut).await;

    let listen = rig.broker.address();
    rig.broker.shutdown().await?;
    let _broker = Broker::start(Settings { listen, ..settings }).await?;
    rig.proxy.refuse(false);
    confirmation.await?;
    expect_left(&rig.connection, &rig.queue, "once").await
}

#[tokio::test]
async fn the_broker_keeps_one_record_for_an_open_producer_and_none_for_a_closed_one() -> Result<()>
{
    let folder = tempfile::tempdir()?;
    let settings = Settings { data_dir: Some(folder.path().into()), ..Settings::any_port() };
    let (broker, connection, queue) = fixture::start_with(settings).await?;
    send(&connection, &queue, "closed").await?;
    let open = connection.producer(&queue).await?;
    open.send("one").await?;
    open.send("two").await?;
    broker.shutdown().await?;
    assert_eq!(LogStore::open(folder.path())?.records()?.len(), 1);
    Ok(())
}

#[tokio::test]
async fn an_interrupted_transaction_is_rolled_back_and_the_next_one_works() -> Result<()> {
    let rig = Rig::start("").await?;
    let results = Destination::queue("results");
    send(&rig.direct, &rig.queue, "job").await?;
    let session = rig.connection.session(SessionMode::Transacted).await?;
    let (mut consumer, producer) =
        (session.consumer(&rig.queue).await?, session.producer(&results).await?);
    consumer.receive().await?;
    producer.send("lost").await?;
    rig.bounce().await;
    assert_eq!(kind(producer.send("half").await), ErrorKind::TransactionRolledBack);
    assert_eq!(kind(session.commit().await), ErrorKind::TransactionRolledBack);

    assert_eq!(receive(&mut consumer, 1).await?, "job+");
    producer.send("done").await?;
    session.commit().await?;
    // A transaction without work has nothing to lose.
    rig.bounce().await;
    producer.send("more").await?;
    session.commit().await?;
    expect(&mut consumer, "").await?;
    expect_left(&rig.direct, &results, "done more").await
}

#[tokio::test]
async fn a_commit_whose_answer_is_lost_has_an_unknown_outcome() -> Result<()> {
    let rig = Rig::start("").await?;
    let session = rig.connection.session(SessionMode::Transacted).await?;
    let producer = session.producer(&rig.queue).await?;
    producer.send("doubtful").await?;
    rig.proxy.inflict(Fault::Deafen);
    let (outcome, arrived) = tokio::join!(session.commit(), async {
        rig.await_depth(1).await.map(|()| rig.proxy.cut())
    });
    arrived?;
    assert_eq!(kind(outcome), ErrorKind::OutcomeUnknown);
    producer.send("certain").await?;
    session.commit().await?;
    expect_left(&rig.direct, &rig.queue, "doubtful certain").await
}

#[tokio::test]
async fn a_stale_acknowledgement_fails_and_touches_no_other_message() -> Result<()> {
    for mode in [SessionMode::Individual, SessionMode::Client] {
        let rig = Rig::start("").await?;
        send(&rig.direct, &rig.queue, "a").await?;
        let session = rig.connection.session(mode).await?;
        let mut consumer = session.consumer(&rig.queue).prefetch(0).await?;
        let stale = consumer.receive().await?;
        rig.bounce().await;
        assert_eq!(receive(&mut consumer, 1).await?, "a+");
        assert_eq!(kind(stale.acknowledge()), ErrorKind::IllegalState);
        session.close().await?;
        expect_left(&rig.direct, &rig.queue, "a++").await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_temporary_queue_and_a_browser_are_reported_lost() -> Result<()> {
    let rig = Rig::start("").await?;
    let temporary = rig.connection.temporary_queue().await?;
    let mut consumer = rig.connection.consumer(&temporary).await?;
    let producer = rig.connection.producer(&temporary).await?;
    let mut browser = rig.connection.browser(&rig.queue).await?;
    rig.interrupt(Fault::Cut).await;
    assert_eq!(kind(browser.next_message().await), ErrorKind::Connection);
    let error = consumer.receive().await.unwrap_err();
    assert!(error.to_string().contains("temporary destination is lost"), "{error}");
    rig.restore().await;
    assert_eq!(kind(producer.send("late").await), ErrorKind::InvalidDestination);
    assert_eq!(kind(rig.connection.consumer(&temporary).await), ErrorKind::InvalidDestination);
    Ok(rig.connection.delete_temporary(&temporary).await?)
}

#[tokio::test]
async fn a_requester_gets_a_new_reply_queue() -> Result<()> {
    let rig = Rig::start("").await?;
    let mut requester = rig.connection.requester(&rig.queue).await?;
    let mut requests = rig.direct.consumer(&rig.queue).await?;
    let replies = rig.direct.anonymous_producer().await?;
    rig.bounce().await;
    let (reply, _) = tokio::try_join!(requester.request("ping", Duration::from_secs(30)), async {
        replies.reply(&*requests.receive().await?, "pong").await
    })?;
    assert_eq!(reply.text()?, "pong");
    Ok(())
}

#[tokio::test]
async fn what_is_created_during_an_interruption_attaches_after_it() -> Result<()> {
    let rig = Rig::start("").await?;
    rig.interrupt(Fault::Cut).await;
    let (consumer, session, ()) = tokio::join!(
        rig.connection.consumer(&rig.queue),
        rig.connection.session(SessionMode::Transacted),
        rig.restore(),
    );
    let session = session?;
    session.producer(&rig.queue).await?.send("hello").await?;
    session.commit().await?;
    expect(&mut consumer?, "hello").await
}

#[tokio::test]
async fn calls_during_a_long_interruption_time_out_and_the_handles_live_on() -> Result<()> {
    let rig = Rig::start("request_timeout=500ms&send_timeout=500ms").await?;
    let producer = rig.connection.producer(&rig.queue).await?;
    let mut consumer = rig.connection.consumer(&rig.queue).await?;
    rig.interrupt(Fault::Cut).await;
    let outcomes = tokio::join!(
        producer.send("never").into_future().map(kind),
        consumer.receive_no_wait().map(kind),
        rig.connection.consumer(&rig.queue).into_future().map(kind),
        rig.connection.session(SessionMode::Transacted).map(kind),
        rig.connection.temporary_queue().map(kind),
    );
    assert_eq!(<[_; 5]>::from(outcomes), [ErrorKind::Timeout; 5]);
    rig.restore().await;
    producer.send("now").await?;
    expect(&mut consumer, "now").await
}

#[tokio::test]
async fn a_close_during_an_interruption_says_that_the_broker_did_not_hear_it() -> Result<()> {
    let rig = Rig::start("").await?;
    let session = rig.connection.session(SessionMode::Client).await?;
    let (producer, consumer) =
        (session.producer(&rig.queue).await?, session.consumer(&rig.queue).await?);
    rig.interrupt(Fault::Cut).await;
    producer.close().await?;
    session.recover().await?;
    assert_eq!(kind(consumer.close().await), ErrorKind::Connection);
    assert_eq!(kind(session.close().await), ErrorKind::Connection);
    assert_eq!(kind(rig.connection.close().await), ErrorKind::Connection);
    Ok(())
}

#[tokio::test]
async fn a_close_waits_for_the_resend_of_what_is_unconfirmed() -> Result<()> {
    let rig = Rig::start("").await?;
    let producer = rig.connection.producer(&rig.queue).await?;
    rig.proxy.cut();
    drop(producer.send("last").pipelined().await?);
    rig.connection.close().await?;
    expect_left(&rig.direct, &rig.queue, "last").await
}

#[tokio::test]
async fn the_connection_ends_when_its_attempts_are_used_up() -> Result<()> {
    let rig = Rig::start("reconnect_attempts=3").await?;
    let mut consumer = rig.connection.consumer(&rig.queue).await?;
    rig.interrupt(Fault::Cut).await;
    assert_eq!(kind(consumer.receive().await), ErrorKind::Connection);
    let error = rig.connection.closed().await.unwrap_err();
    assert!(error.to_string().contains("gave up"), "{error}");
    Ok(())
}

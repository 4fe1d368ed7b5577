//! Random use of one session, against a model of which message must come next.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use ferrymq_broker::{Policy, Settings};
use ferrymq_client::{Connection, Destination, Message, Received, Session, SessionMode};
use futures_util::FutureExt;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::fixture::start_with;

const MESSAGES: i32 = 40;

#[derive(Debug, Clone, Copy)]
enum Step {
    Receive,
    /// An acknowledgement or a commit.
    Confirm,
    /// A recovery or a rollback.
    Undo,
    CancelledUndo,
    DropConsumer,
    CloseConsumer,
    DropSession,
}

/// How often each message that the queue still owns has been handed over.
struct Model {
    waiting: BTreeMap<i32, u32>,
    held: BTreeMap<i32, u32>,
}

impl Model {
    fn check(&mut self, message: &Received) -> Result<()> {
        let found = (message.property("number")?, message.delivery_count());
        let expected = self.waiting.pop_first().map(|(number, count)| (number, count + 1));
        ensure!(Some(found) == expected, "{found:?} came instead of {expected:?}");
        self.held.insert(found.0, found.1);
        Ok(())
    }

    fn give_back(&mut self) {
        self.waiting.append(&mut self.held);
    }
}

async fn undo(session: &Session) -> ferrymq_client::Result<()> {
    match session.mode() {
        SessionMode::Transacted => session.rollback().await,
        _ => session.recover().await,
    }
}

async fn fill(connection: &Connection, queue: &Destination) -> Result<Model> {
    let producer = connection.producer(queue).await?;
    for number in 0..MESSAGES {
        producer.send(Message::empty().with_property("number", number)?).pipelined().await?;
    }
    producer.close().await?;
    Ok(Model { waiting: (0..MESSAGES).map(|number| (number, 0)).collect(), held: BTreeMap::new() })
}

async fn run(mode: SessionMode, prefetch: u32, steps: Vec<Step>) -> Result<()> {
    let policy = vec![Policy { max_attempts: Some(u32::MAX), ..Policy::new("#") }];
    let (_broker, connection, queue) =
        start_with(Settings { policy, ..Settings::any_port() }).await?;
    let mut model = fill(&connection, &queue).await?;
    let mut session = connection.session(mode).await?;
    let mut consumer = session.consumer(&queue).prefetch(prefetch).await?;

    for step in steps {
        match step {
            Step::Receive => model.check(&consumer.receive().await?)?,
            Step::Confirm if mode == SessionMode::Transacted => session.commit().await?,
            Step::Confirm => session.acknowledge()?,
            Step::Undo => undo(&session).await?,
            Step::CancelledUndo => {
                undo(&session).now_or_never();
                undo(&session).await?;
            }
            Step::DropConsumer | Step::CloseConsumer | Step::DropSession => {
                if matches!(step, Step::CloseConsumer) {
                    consumer.close().await?;
                }
                drop(consumer);
                if matches!(step, Step::DropSession) {
                    drop(session);
                    session = connection.session(mode).await?;
                }
                consumer = session.consumer(&queue).prefetch(prefetch).await?;
            }
        }
        match step {
            Step::Confirm => model.held.clear(),
            Step::Undo | Step::CancelledUndo | Step::DropSession => model.give_back(),
            Step::Receive | Step::DropConsumer | Step::CloseConsumer => {}
        }
    }

    session.close().await?;
    model.give_back();
    let mut rest = connection.consumer(&queue).await?;
    while let Some(message) = rest.receive_no_wait().await? {
        model.check(&message)?;
    }
    ensure!(model.waiting.is_empty(), "{:?} are lost", model.waiting);
    Ok(connection.close().await?)
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    use Step::*;
    let others =
        select(vec![Confirm, Undo, CancelledUndo, DropConsumer, CloseConsumer, DropSession]);
    prop::collection::vec(prop_oneof![Just(Receive), others], 0..MESSAGES as usize)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 150,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn messages_come_in_order_with_true_counts_and_none_is_lost(
        mode in select(vec![SessionMode::Client, SessionMode::Transacted]),
        prefetch in select(vec![0_u32, 1, 4, 1000]),
        steps in steps(),
    ) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let outcome = runtime.block_on(run(mode, prefetch, steps));
        outcome.map_err(|error| TestCaseError::fail(error.to_string()))?;
    }
}

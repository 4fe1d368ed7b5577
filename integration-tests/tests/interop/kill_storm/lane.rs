//! The load. One client sends to a queue; the other moves its messages on, in transactions.
//!
//! ```text
//! send ─▶ input ─▶ move ─┬▶ output queue ─▶ acknowledge
//!                        └▶ topic ─┬▶ durable subscription ─▶ commit
//!                                  └▶ archive, a shared durable one, which only the audit reads
//! ```

use std::{
    iter,
    sync::atomic::{AtomicBool, AtomicUsize, Ordering},
    thread,
};

use anyhow::{Context, Result, bail, ensure};
use ferrymq_integration_tests::brokers::Broker;
use parking_lot::Mutex;

use super::{
    draw,
    ledger::{Fate, Ledger, Moved, Output},
};
use crate::harness::prelude::*;

/// Marks a finding of the ledger, as against a failed call.
pub const BREACH: &str = "the broker broke a promise";

const LONGEST_PIPELINE: u64 = 64;
const LONGEST_TRANSACTION: u64 = 20;
/// Until a kill is near, the sender pauses while this many messages wait. That bounds the audit.
const LEAD: u64 = 500;
const POLL: Duration = Duration::from_millis(50);
const TRANSACTION_PROPERTY: &str = "movedBy";

#[derive(Clone, Copy, Debug)]
pub enum Job {
    Send,
    Move,
    Acknowledge,
    Commit,
}

pub const JOBS: [Job; 4] = [Job::Send, Job::Move, Job::Acknowledge, Job::Commit];

/// One life of the broker.
pub struct Round {
    broker: Broker,
    /// How many workers have completed a step.
    pub working: AtomicUsize,
    /// Set some milliseconds before the kill, so that it meets sends in flight.
    pub ending: AtomicBool,
    /// Set just before the kill. Until then, no call may fail.
    pub killed: AtomicBool,
}

impl Round {
    pub fn new(broker: &Broker) -> Self {
        Self {
            broker: broker.clone(),
            working: 0.into(),
            ending: false.into(),
            killed: false.into(),
        }
    }

    /// Repeats `step` until the kill makes it fail. It returns whether it found work.
    fn repeat(&self, mut step: impl FnMut() -> Result<bool>) -> Result<()> {
        let mut has_worked = false;
        loop {
            match step()? {
                false if self.killed.load(Ordering::SeqCst) => return Ok(()),
                true if !has_worked => {
                    has_worked = true;
                    self.working.fetch_add(1, Ordering::SeqCst);
                }
                _ => {}
            }
        }
    }
}

pub struct Lane<'a> {
    pub name: &'static str,
    /// Sends, and consumes from the subscription.
    sender: &'a dyn Client,
    /// Moves, and consumes from the output queue.
    mover: &'a dyn Client,
    input: Destination,
    output: Destination,
    topic: Destination,
    ledger: Mutex<Ledger>,
}

impl<'a> Lane<'a> {
    pub fn new(name: &'static str, sender: &'a dyn Client, mover: &'a dyn Client) -> Self {
        let [input, output] = ["in", "out"].map(|end| Destination::Queue(format!("{name}.{end}")));
        let topic = Destination::Topic(name.into());
        Self { name, sender, mover, input, output, topic, ledger: Mutex::default() }
    }

    pub fn subscribe(&self, broker: &Broker) -> Result<()> {
        let (connection, session) = open(self.sender, broker, Mode::Auto, Some(self.name))?;
        session.consumer(&self.source(Output::Subscription))?.close()?;
        session.consumer(&self.archive())?.close()?;
        Ok(connection.close()?)
    }

    /// Does a job until the broker is killed, which must show as a JMS exception.
    pub fn work(&self, job: Job, round: &Round) -> Result<()> {
        let ended = match job {
            Job::Send => self.send(round),
            Job::Move => self.move_on(round),
            Job::Acknowledge => self.acknowledge(round),
            Job::Commit => self.commit(round),
        };
        match ended.as_ref().err().and_then(|error| error.downcast_ref::<JmsError>()) {
            Some(JmsError { kind, .. })
                if *kind != ErrorKind::Unexpected && round.killed.load(Ordering::SeqCst) =>
            {
                Ok(())
            }
            _ => ended.with_context(|| format!("{}, {job:?}", self.name)),
        }
    }

    /// Empties every destination, and checks what they held against the ledger.
    pub fn audit(&self, client: &dyn Client, broker: &Broker) -> Result<String> {
        let (_connection, session) = open(client, broker, Mode::Auto, Some(self.name))?;
        let mut ledger = self.ledger.lock();
        for output in [Output::Queue, Output::Subscription] {
            for moved in drain(&*session, &self.source(output), moved)? {
                ledger.note_arrival(output, moved).context(BREACH)?;
            }
        }
        let archive = drain(&*session, &self.archive(), moved)?;
        let unmoved = drain(&*session, &Source::of(&self.input), number_of)?;
        ledger.audit(&archive, &unmoved).context(BREACH)
    }

    fn send(&self, round: &Round) -> Result<()> {
        let (_connection, session) = open(self.sender, &round.broker, Mode::Auto, None)?;
        let producer = session.producer(Some(&self.input))?;
        round.repeat(|| {
            if self.ledger.lock().lead() > LEAD && !round.ending.load(Ordering::SeqCst) {
                thread::sleep(Duration::from_millis(2));
                return Ok(true);
            }
            let numbers = self.ledger.lock().next_numbers(LONGEST_PIPELINE);
            let mut started = Vec::new();
            let sent = numbers.into_iter().try_for_each(|number| {
                let message = Message::text(text(number));
                producer.start_send(&message, &SendOptions::DEFAULT).map(|()| started.push(number))
            });
            // Also after a failure, because the last confirmations are those most at risk.
            for number in started {
                producer.next_completion()?;
                self.ledger.lock().confirm(number);
            }
            Ok(sent.map(|()| true)?)
        })
    }

    fn move_on(&self, round: &Round) -> Result<()> {
        let (_connection, session) = open(self.mover, &round.broker, Mode::Transacted, None)?;
        let (consumer, producer) =
            (session.consumer(&Source::of(&self.input))?, session.producer(None)?);
        round.repeat(|| {
            let batch = receive_some(&*consumer)?;
            if batch.is_empty() {
                return Ok(false);
            }
            let numbers = batch.iter().map(number_of).collect::<Result<_>>()?;
            let transaction = self.ledger.lock().begin(numbers);
            for received in batch {
                let message = Message::new(received.message.body)
                    .with(TRANSACTION_PROPERTY, transaction as i64);
                producer.send(&message, &SendOptions::to(&self.output))?;
                producer.send(&message, &SendOptions::to(&self.topic))?;
            }
            if draw(transaction, 10) == 0 {
                session.rollback()?;
                return Ok(false);
            }
            self.ledger.lock().decide(transaction, Fate::InDoubt);
            session.commit()?;
            self.ledger.lock().decide(transaction, Fate::Committed);
            Ok(true)
        })
    }

    fn acknowledge(&self, round: &Round) -> Result<()> {
        let (_connection, session) = open(self.mover, &round.broker, Mode::Client, None)?;
        let consumer = session.consumer(&self.source(Output::Queue))?;
        round.repeat(|| {
            let batch = self.take(&*consumer, Output::Queue)?;
            batch.last().map(|last| consumer.acknowledge(last)).transpose()?;
            Ok(!batch.is_empty())
        })
    }

    fn commit(&self, round: &Round) -> Result<()> {
        let (_connection, session) =
            open(self.sender, &round.broker, Mode::Transacted, Some(self.name))?;
        let consumer = session.consumer(&self.source(Output::Subscription))?;
        round.repeat(|| {
            let batch = self.take(&*consumer, Output::Subscription)?;
            let Some(last) = batch.last() else { return Ok(false) };
            session.commit()?;
            self.ledger.lock().consume_up_to(number_of(last)?);
            Ok(true)
        })
    }

    fn take(&self, consumer: &dyn Consumer, output: Output) -> Result<Vec<Received>> {
        let batch = receive_some(consumer)?;
        for received in &batch {
            self.ledger.lock().note_arrival(output, moved(received)?).context(BREACH)?;
        }
        Ok(batch)
    }

    fn source(&self, output: Output) -> Source {
        match output {
            Output::Queue => Source::of(&self.output),
            Output::Subscription => Source::of(&self.topic).durable("live"),
        }
    }

    fn archive(&self) -> Source {
        Source::of(&self.topic).shared_durable("archive")
    }
}

fn open(
    client: &dyn Client,
    broker: &Broker,
    mode: Mode,
    client_id: Option<&str>,
) -> JmsResult<(Box<dyn Connection>, Box<dyn Session>)> {
    // A rollback gives the whole prefetch back, so a large one would leave little time for work.
    let (client_id, prefetch) = (client_id.map(String::from), Some(50));
    let connection =
        client.connect(broker, &ConnectOptions { client_id, prefetch, ..Default::default() })?;
    connection.start()?;
    let session = connection.session(mode)?;
    Ok((connection, session))
}

fn receive_some(consumer: &dyn Consumer) -> JmsResult<Vec<Received>> {
    let Some(first) = consumer.receive(POLL)? else { return Ok(Vec::new()) };
    let more = draw(&first.headers.message_id, LONGEST_TRANSACTION) as usize;
    iter::once(Ok(first)).chain(available(consumer).take(more)).collect()
}

fn drain<T>(
    session: &dyn Session,
    source: &Source,
    read: fn(&Received) -> Result<T>,
) -> Result<Vec<T>> {
    let consumer = session.consumer(source)?;
    available(&*consumer).map(|next| read(&next?)).collect()
}

/// Ends when the broker says that it has no more, which a time-out would not show.
fn available(consumer: &dyn Consumer) -> impl Iterator<Item = JmsResult<Received>> {
    iter::from_fn(|| consumer.receive(Duration::ZERO).transpose())
}

/// The body that has this number. One in 200 is large, and may take two frames.
fn text(number: u64) -> String {
    let longest = if draw(number, 200) == 0 { 1_500_000 } else { 1000 };
    let word = format!("{number} ");
    word.repeat(1 + draw((number, "size"), longest) as usize / word.len())
}

fn number_of(received: &Received) -> Result<u64> {
    let found = text_of(received);
    let number = found.split(' ').next().and_then(|word| word.parse().ok());
    let number = number.with_context(|| format!("{found:.80?} was never sent"))?;
    ensure!(found == text(number), "message {number} has a changed body");
    Ok(number)
}

fn moved(received: &Received) -> Result<Moved> {
    let number = number_of(received)?;
    match received.message.properties.get(TRANSACTION_PROPERTY) {
        Some(&Value::Long(transaction)) => Ok(Moved { number, transaction: transaction as usize }),
        found => bail!("message {number} names the transaction {found:?}"),
    }
}

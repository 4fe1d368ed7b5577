//! Short forms for sending texts and for saying what must arrive.

use std::{
    ops::{Deref, Range},
    thread,
    time::{Duration, Instant, SystemTime},
};

use anyhow::{Context, Result, bail, ensure};
use ferrymq_integration_tests::client::{
    Body, Connection, Consumer, Destination, ErrorKind, Headers, JmsResult, Message, Mode,
    Received, SendOptions, Session, Source,
};

/// How long something that must happen may take on a busy machine.
pub const PATIENCE: Duration = Duration::from_secs(45);
/// How long a consumer listens for what must not come. At the end it also asks the broker.
const QUIET: Duration = Duration::from_millis(150);

/// A started connection and one session, to which it dereferences.
pub struct App {
    session: Box<dyn Session>,
    pub connection: Box<dyn Connection>,
}

impl App {
    pub(super) fn start(connection: Box<dyn Connection>, mode: Mode) -> JmsResult<Self> {
        connection.start()?;
        Ok(Self { session: connection.session(mode)?, connection })
    }

    /// Sends persistent text messages.
    pub fn send(
        &self,
        to: &Destination,
        texts: impl IntoIterator<Item: Into<String>>,
    ) -> JmsResult<()> {
        self.send_all(to, texts.into_iter().map(Message::text))
    }

    /// Sends persistent messages, and waits until all are confirmed.
    pub fn send_all(
        &self,
        to: &Destination,
        messages: impl IntoIterator<Item = Message>,
    ) -> JmsResult<()> {
        let sends: Vec<_> = messages.into_iter().map(|m| (m, SendOptions::DEFAULT)).collect();
        let producer = self.producer(Some(to))?;
        producer.send_pipelined(&sends)?;
        producer.close()
    }

    pub fn send_one(
        &self,
        to: &Destination,
        message: &Message,
        options: &SendOptions,
    ) -> JmsResult<Headers> {
        let producer = self.producer(Some(to))?;
        let headers = producer.send(message, options)?;
        producer.close().map(|()| headers)
    }

    pub fn consume(&self, from: &Destination) -> JmsResult<Box<dyn Consumer>> {
        self.consumer(&Source::of(from))
    }

    /// The texts that a browser sees.
    pub fn browse_texts(
        &self,
        queue: &Destination,
        selector: Option<&str>,
    ) -> JmsResult<Vec<String>> {
        Ok(self.browse(queue, selector)?.iter().map(|seen| text_of(seen).to_owned()).collect())
    }

    /// Shows that the session still works.
    pub fn expect_alive(&self) -> Result<()> {
        let queue = self.temporary_queue()?;
        self.send(&queue, ["alive"])?;
        self.consume(&queue)?.expect(["alive"]).map(drop)
    }

    /// Closes the connection cleanly.
    pub fn disconnect(self) -> JmsResult<()> {
        self.connection.close()
    }
}

impl Deref for App {
    type Target = dyn Session;

    fn deref(&self) -> &Self::Target {
        &*self.session
    }
}

/// What must arrive at a consumer.
pub trait Expect: Consumer {
    /// The next message, whatever it is.
    fn next(&self) -> Result<Received> {
        self.receive(PATIENCE)?.context("no message arrived")
    }

    /// These texts come next, in this order.
    fn expect(&self, texts: impl IntoIterator<Item: AsRef<str>>) -> Result<Vec<Received>> {
        let expect_one = |text: &str| {
            let received = self.next().with_context(|| format!("expected {text:.80?}"))?;
            ensure!(
                text_of(&received) == text,
                "expected {text:.80?}, not {:.80?}",
                text_of(&received)
            );
            Ok(received)
        };
        texts.into_iter().map(|text| expect_one(text.as_ref())).collect()
    }

    /// These texts come next, and then nothing.
    fn expect_only(&self, texts: impl IntoIterator<Item: AsRef<str>>) -> Result<Vec<Received>> {
        let received = self.expect(texts)?;
        self.expect_nothing().map(|()| received)
    }

    /// These texts come next, each with this `JMSXDeliveryCount` and a fitting `JMSRedelivered`.
    fn expect_attempt(
        &self,
        count: u32,
        texts: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<Vec<Received>> {
        let all = self.expect(texts)?;
        for received in &all {
            let found = (received.delivery_count, received.redelivered);
            ensure!(
                found == (count, count > 1),
                "expected attempt {count} at {:?}, not {found:?}",
                text_of(received)
            );
        }
        Ok(all)
    }

    fn expect_nothing(&self) -> Result<()> {
        match self.receive(QUIET)? {
            None => Ok(()),
            Some(received) => bail!("expected nothing, not {:.80?}", text_of(&received)),
        }
    }

    /// The texts that arrive until the consumer falls quiet.
    fn rest(&self) -> JmsResult<Vec<String>> {
        let messages = std::iter::from_fn(|| self.receive(QUIET).transpose());
        messages.map(|received| Ok(text_of(&received?).to_owned())).collect()
    }
}

impl Expect for dyn Consumer {}

pub fn text_of(received: &Received) -> &str {
    match &received.message.body {
        Body::Text(text) => text,
        _ => "(not a text)",
    }
}

/// The numbers as texts.
pub fn numbers(range: Range<usize>) -> Vec<String> {
    range.map(|number| number.to_string()).collect()
}

/// The JMS exception with which a call failed, and must have.
pub fn refusal<T>(result: JmsResult<T>) -> Result<ErrorKind> {
    match result {
        Ok(_) => bail!("the call succeeded, but must be refused"),
        Err(error) if error.kind == ErrorKind::Unexpected => Err(error.into()),
        Err(error) => Ok(error.kind),
    }
}

/// Repeats `attempt` until it succeeds, for what a broker does in the background.
pub fn eventually<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match attempt() {
            Err(_) if Instant::now() < deadline => thread::sleep(Duration::from_millis(50)),
            result => return result,
        }
    }
}

/// The clock of JMS headers.
pub fn now_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_millis() as u64)
}

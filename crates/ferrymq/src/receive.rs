//! `ferrymq receive`, `ferrymq browse` and `ferrymq unsubscribe`.

use std::io::{self, IsTerminal};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Args, value_parser};
use ferrymq_client::{Connection, Consumer, Destination, Received, SessionMode};
use futures_util::FutureExt;

use crate::format::{Format, write_out};
use crate::remote::Remote;
use crate::signals::StopSignals;
use crate::terminal::Inert;

/// Messages that are at hand are written together, up to about this many bytes.
const BATCH_SIZE: usize = 32 << 10;
/// Below this count, no more is prefetched than is wanted, which leaves the rest to others.
const SMALL_COUNT: u32 = 1000;

#[derive(Debug, Args)]
struct Selection {
    /// queue://NAME or topic://NAME
    destination: Destination,
    #[command(flatten)]
    remote: Remote,
    /// Only messages that match, such as "region = 'EU' AND JMSPriority > 4"
    #[arg(long, short, default_value = "", hide_default_value = true)]
    selector: String,
    /// Stop after this many messages
    #[arg(long, short = 'n', value_parser = value_parser!(u64).range(1..))]
    count: Option<u64>,
    #[command(flatten)]
    format: Format,
}

#[derive(Debug, Args)]
pub struct Receive {
    #[command(flatten)]
    selection: Selection,
    /// Stop when no message has come for this long, such as 5s; 0s takes only what is there
    #[arg(long, value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,
    /// Use this durable subscription, which keeps collecting afterwards
    #[arg(long, value_name = "NAME", group = "subscription", help_heading = "Subscription")]
    durable: Option<String>,
    /// Compete with the other consumers of this shared subscription
    #[arg(long, value_name = "NAME", group = "subscription", help_heading = "Subscription")]
    shared: Option<String>,
    /// Use this subscription, which is both shared and durable
    #[arg(long, value_name = "NAME", group = "subscription", help_heading = "Subscription")]
    shared_durable: Option<String>,
    /// The client id that the subscription belongs to; --durable needs one
    #[arg(long, value_name = "ID", help_heading = "Subscription")]
    client_id: Option<String>,
}

#[derive(Debug, Args)]
pub struct Browse {
    #[command(flatten)]
    selection: Selection,
}

#[derive(Debug, Args)]
pub struct Unsubscribe {
    /// The name of the subscription
    name: String,
    #[command(flatten)]
    remote: Remote,
    /// The client id that the subscription belongs to, if any
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
}

impl Receive {
    pub async fn run(self) -> Result<()> {
        self.selection.format.validate()?;
        let connection = self.selection.remote.connect(self.client_id.as_deref()).await?;
        let mut consumer = self.consumer(&connection).await?;
        let mut signals = StopSignals::listen()?;
        if self.timeout.is_none() && io::stderr().is_terminal() {
            eprintln!(
                "Receiving from {}; Ctrl-C stops",
                Inert(&consumer.destination().to_string())
            );
        }
        let result = tokio::select! {
            biased;
            result = self.copy(&mut consumer) => result,
            () = signals.next() => Ok(()),
        };
        // Also after a failure, so that the acknowledgements reach the broker.
        let closed = connection.close().await;
        result.and(closed.map_err(Into::into))
    }

    async fn consumer(&self, connection: &Connection) -> Result<Consumer> {
        let Selection { destination, selector, count, .. } = &self.selection;
        let session = connection.session(SessionMode::Individual).await?;
        let mut builder = session.consumer(destination).selector(selector);
        if let Some(count) = count.filter(|count| *count < SMALL_COUNT.into()) {
            builder = builder.prefetch(count as u32);
        }
        let builder = match (&self.durable, &self.shared, &self.shared_durable) {
            (Some(name), _, _) => builder.durable(name),
            (_, Some(name), _) => builder.shared(name),
            (_, _, Some(name)) => builder.shared_durable(name),
            _ => builder,
        };
        Ok(builder.await?)
    }

    /// Writes messages out, and acknowledges each only after that.
    async fn copy(&self, consumer: &mut Consumer) -> Result<()> {
        let (mut written, mut batch, mut text) = (0, Vec::new(), Vec::new());
        let wanted = self.selection.count.unwrap_or(u64::MAX);
        while written < wanted {
            let first = match self.timeout {
                Some(limit) => consumer.receive_timeout(limit).await?,
                None => Some(consumer.receive().await?),
            };
            let Some(first) = first else {
                ensure!(
                    self.selection.count.is_none(),
                    "only {written} of {wanted} messages came in time"
                );
                break;
            };
            let gathered = self.gather(first, consumer, wanted - written, &mut batch, &mut text);
            if write_out(&mut text).await?.is_break() {
                break;
            }
            written += batch.len() as u64;
            batch.drain(..).try_for_each(|message| message.acknowledge())?;
            gathered?;
        }
        Ok(())
    }

    /// Formats `first`, and the messages that have arrived with it.
    fn gather(
        &self,
        first: Received,
        consumer: &mut Consumer,
        most: u64,
        batch: &mut Vec<Received>,
        text: &mut Vec<u8>,
    ) -> Result<()> {
        let mut next = Some(first);
        while let Some(message) = next.take() {
            let formatted = self.selection.format.write(&message, text);
            formatted
                .with_context(|| format!("cannot show {message:?}, which stays with the broker"))?;
            batch.push(message);
            if (batch.len() as u64) < most && text.len() < BATCH_SIZE {
                next = consumer.receive().now_or_never().transpose()?;
            }
        }
        Ok(())
    }
}

impl Browse {
    pub async fn run(self) -> Result<()> {
        let Selection { destination, remote, selector, count, format } = self.selection;
        format.validate()?;
        let connection = remote.connect(None).await?;
        let mut browser = connection.browser(destination).selector(selector).await?;
        let (mut left, mut text) = (count.unwrap_or(u64::MAX), Vec::new());
        let mut outcome = Ok(());
        while left > 0 && outcome.is_ok() {
            let Some(message) = browser.next_message().await? else { break };
            outcome = format
                .write(&message, &mut text)
                .with_context(|| format!("cannot show {message:?}"));
            left -= 1;
            if text.len() >= BATCH_SIZE && write_out(&mut text).await?.is_break() {
                break;
            }
        }
        let _ = write_out(&mut text).await?;
        connection.close().await?;
        outcome
    }
}

impl Unsubscribe {
    pub async fn run(self) -> Result<()> {
        let connection = self.remote.connect(self.client_id.as_deref()).await?;
        connection.unsubscribe(&self.name).await?;
        Ok(connection.close().await?)
    }
}

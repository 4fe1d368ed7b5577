//! One connection to the broker, and the links on it.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use ferrymq_amqp::types::definitions::Role;
use ferrymq_amqp::types::messaging::TargetArchetype;
use ferrymq_amqp::types::performatives::Attach;
use ferrymq_amqp::{Config, Connection, Event, LinkId, SessionId, Transport};
use ferrymq_client::ConnectionFactory;
use ferrymq_jms::link::LinkNames;
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::Options;

/// What an unsettled delivery was.
#[derive(Debug, Clone, Copy)]
pub enum Token {
    Message { sent_at: u64 },
    Commit { sent_at: u64 },
    Declare,
}

pub struct Wire {
    pub connection: Connection<Token>,
    transport: Transport,
    pub names: LinkNames,
    patience: Duration,
}

impl Wire {
    pub async fn open(options: &Options) -> Result<Self> {
        let broker = ConnectionFactory::new(&options.remote.url)?;
        let (host, port) = broker.address();
        let connect = async {
            let stream = timeout(options.timeout, TcpStream::connect((host, port))).await??;
            let config = Config::new(format!("ferrymq-bench-{}", uuid::Uuid::new_v4()));
            let mut wire = Self {
                connection: Connection::client(
                    config,
                    broker.credentials().clone(),
                    Instant::now(),
                ),
                transport: Transport::tcp(stream)?,
                names: LinkNames::default(),
                patience: options.timeout,
            };
            wire.connection.open(|open| open.hostname = Some(broker.virtual_host().to_owned()));
            wire.wait_for(|event| matches!(event, Event::Opened(_))).await?;
            anyhow::Ok(wire)
        };
        connect.await.with_context(|| format!("cannot connect to {host} port {port}"))
    }

    pub async fn begin(&mut self) -> Result<SessionId> {
        let session = self.connection.begin()?;
        self.wait_for(|event| matches!(event, Event::Begun(_))).await?;
        Ok(session)
    }

    pub async fn attach(&mut self, session: SessionId, attach: Attach) -> Result<LinkId> {
        let link = self.connection.attach(session, attach)?;
        // A refusal has no terminus, and the detach that follows it gives the reason.
        let has_terminus = |reply: &Attach| match reply.role {
            Role::Sender => reply.source.is_some(),
            Role::Receiver => reply.target.is_some(),
        };
        self.wait_for(|event| matches!(event, Event::Attached(_, reply) if has_terminus(reply)))
            .await?;
        Ok(link)
    }

    /// The next event. The end of any link, session or connection is an error.
    #[inline]
    pub fn poll_event(&mut self) -> Result<Option<Event<Token>>> {
        match self.connection.poll_event() {
            Some(Event::Detached(detached)) => bail!("{}", detached.cause),
            Some(Event::Ended(_, cause) | Event::Closed(cause)) => bail!("{cause}"),
            event => Ok(event),
        }
    }

    /// Writes what is waiting, and completes when there may be more to do. It is safe to cancel.
    pub async fn exchange(&mut self) {
        if !self.connection.has_events() {
            self.transport.exchange(&mut self.connection).await;
        }
    }

    /// Writes the last acknowledgements, and closes within the connection's own time limit.
    pub async fn close(mut self) {
        self.connection.close(None);
        loop {
            while self.connection.poll_event().is_some() {}
            if self.connection.is_finished() {
                return;
            }
            self.exchange().await;
        }
    }

    async fn wait_for(&mut self, is_wanted: impl Fn(&Event<Token>) -> bool) -> Result<()> {
        let patience = self.patience;
        let wait = async {
            loop {
                match self.poll_event()? {
                    Some(event) if is_wanted(&event) => return Ok(()),
                    Some(event) => ensure!(
                        !matches!(event, Event::Delivery(_)),
                        "the broker sent a message too early"
                    ),
                    None => self.exchange().await,
                }
            }
        };
        timeout(patience, wait).await.ok().with_context(|| format!("no answer in {patience:?}"))?
    }
}

/// Removes what marks a link's address as a JMS queue or topic.
pub fn strip_capabilities(attach: &mut Attach) {
    if let Some(source) = &mut attach.source {
        source.capabilities = None;
    }
    if let Some(TargetArchetype::Target(target)) = attach.target.as_deref_mut() {
        target.capabilities = None;
    }
}

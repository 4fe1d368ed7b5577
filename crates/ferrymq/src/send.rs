//! `ferrymq send` and `ferrymq request`.

use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use ferrymq_client::{
    Confirmation, DeliveryMode, Destination, Message, Priority, Producer, SendOptions,
};
use tokio::sync::mpsc;

use crate::compose::Composer;
use crate::format::{Format, write_out};
use crate::input::{Bodies, Input};
use crate::remote::Remote;
use crate::terminal::Inert;

/// The most messages that wait for their confirmation.
const WINDOW: usize = 1000;

#[derive(Debug, Args)]
pub struct Send {
    /// queue://NAME or topic://NAME
    destination: Destination,
    #[command(flatten)]
    remote: Remote,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    composer: Composer,
    /// JMSReplyTo
    #[arg(long, value_name = "DESTINATION")]
    reply_to: Option<Destination>,
    #[command(flatten)]
    delivery: Delivery,
}

#[derive(Debug, Args)]
pub struct Request {
    /// queue://NAME or topic://NAME
    destination: Destination,
    #[command(flatten)]
    remote: Remote,
    #[command(flatten)]
    input: Input,
    /// How long to wait for a reply
    #[arg(long, default_value = "30s", value_parser = humantime::parse_duration)]
    timeout: Duration,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    composer: Composer,
    #[command(flatten)]
    delivery: Delivery,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Delivery")]
struct Delivery {
    /// Let a failure of the broker lose the message
    #[arg(long)]
    transient: bool,
    /// From 0, the lowest, to 9
    #[arg(long, default_value_t)]
    priority: Priority,
    /// Let the message expire after this long, such as 10m
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    ttl: Option<Duration>,
    /// Have the broker hold the message back for this long
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    delay: Option<Duration>,
}

impl Send {
    pub async fn run(self) -> Result<()> {
        let template = self.composer.template(self.reply_to)?;
        let bodies = self.input.bodies(self.composer.body)?;
        let connection = self.remote.connect(None).await?;
        let producer = connection.producer(&self.destination).await?;
        let producer = producer.with_options(self.delivery.options());

        let (under_way, mut confirmations) = mpsc::channel(WINDOW);
        let mut confirmed = 0_u64;
        let confirm_all = async {
            while let Some(confirmation) = confirmations.recv().await {
                confirmation.await?;
                confirmed += 1;
            }
            anyhow::Ok(())
        };
        // Bad input lets the sends before it finish, so that the count is exact. A failed send
        // ends everything at once.
        let send_all = async { Ok(send_all(&producer, template, bodies, under_way).await) };
        let result = tokio::try_join!(send_all, confirm_all).and_then(|(sent, ())| sent);
        let closed = connection.close().await;

        let plural = if confirmed == 1 { "" } else { "s" };
        if result.is_ok() || confirmed > 0 {
            eprintln!(
                "Sent {confirmed} message{plural} to {}",
                Inert(&self.destination.to_string())
            );
        }
        result.and(closed.map_err(Into::into))
    }
}

async fn send_all(
    producer: &Producer,
    mut message: Message,
    mut bodies: Bodies,
    under_way: mpsc::Sender<Confirmation>,
) -> Result<()> {
    while let Some(body) = bodies.next().await? {
        *message.body_mut() = body;
        under_way.send(producer.send(&message).pipelined().await?).await?;
    }
    Ok(())
}

impl Request {
    pub async fn run(self) -> Result<()> {
        self.format.validate()?;
        let mut request = self.composer.template(None)?;
        let mut bodies = self.input.bodies(self.composer.body)?;
        let connection = self.remote.connect(None).await?;
        let requester = connection.requester(self.destination).await?;
        let mut requester = requester.with_options(self.delivery.options());
        let mut text = Vec::new();
        while let Some(body) = bodies.next().await? {
            *request.body_mut() = body;
            let reply = requester.request(&request, self.timeout).await?;
            self.format.write(&reply, &mut text).context("cannot show the reply")?;
            if write_out(&mut text).await?.is_break() {
                break;
            }
        }
        Ok(connection.close().await?)
    }
}

impl Delivery {
    fn options(&self) -> SendOptions {
        SendOptions {
            delivery_mode: match self.transient {
                true => DeliveryMode::NonPersistent,
                false => DeliveryMode::Persistent,
            },
            priority: self.priority,
            time_to_live: self.ttl.unwrap_or_default(),
            delivery_delay: self.delay.unwrap_or_default(),
            ..SendOptions::default()
        }
    }
}

//! What a run does.

use std::ops::Range;
use std::time::Duration;

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use clap::{Args, value_parser};
use ferrymq_jms::Destination;

use super::payload::STAMP_SIZE;
use crate::remote::Remote;

const MAX_SIZE: ByteSize = ByteSize::mib(100);
const DEFAULT_DURATION: Duration = Duration::from_secs(5);

#[derive(Debug, Args)]
#[command(args_override_self = true)]
pub struct Options {
    /// queue://NAME, whose consumers compete, or topic://NAME, whose consumers each get a copy
    #[arg(default_value = "queue://ferrymq-bench")]
    pub destination: Destination,
    /// The AMQP address of a queue, used as it stands, such as /queues/orders
    #[arg(long, conflicts_with = "destination")]
    pub address: Option<String>,
    /// Deal the messages out to N queues, NAME.0 and so on
    #[arg(long, value_name = "N", conflicts_with_all = ["address", "selectors"])]
    #[arg(value_parser = value_parser!(u16).range(1..=10_000))]
    pub queues: Option<u16>,
    #[command(flatten)]
    pub remote: Remote,

    /// Send this many messages, over all producers
    #[arg(long, value_parser = value_parser!(u64).range(1..1 << 40), conflicts_with = "duration")]
    pub count: Option<u64>,
    /// Send for this long [default: 5s]
    #[arg(long, value_parser = humantime::parse_duration)]
    pub duration: Option<Duration>,
    /// Send this many messages a second, over all producers [default: as many as possible]
    #[arg(long, value_parser = value_parser!(u32).range(1..))]
    pub rate: Option<u32>,
    /// The number of each producer's first message
    #[arg(long, value_name = "N", default_value_t = 0)]
    #[arg(value_parser = value_parser!(u64).range(..1 << 40))]
    pub first: u64,
    /// Send nothing: receive and verify --count messages that earlier runs left
    #[arg(long, requires = "count", conflicts_with_all = ["duration", "producers", "rate", "delay"])]
    pub drain: bool,

    /// The size of each body, from 16B to 100MiB
    #[arg(long, default_value = "100B", value_parser = body_size)]
    pub size: usize,
    /// Send persistent messages
    #[arg(long)]
    pub persistent: bool,
    /// Have the broker hold each message back for this long
    #[arg(long, value_parser = humantime::parse_duration)]
    pub delay: Option<Duration>,
    /// Send and acknowledge in transactions of this many messages
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub transaction: Option<u32>,

    /// Producers, each with a connection of its own
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u16).range(1..=10_000))]
    pub producers: u16,
    /// Consumers or subscribers, each with a session of its own; 0 only fills the queue
    #[arg(long, visible_alias = "subscribers", default_value_t = 1)]
    #[arg(value_parser = value_parser!(u16).range(..=10_000))]
    pub consumers: u16,
    /// Spread the consumers over at most this many connections
    #[arg(long, default_value_t = 100, value_parser = value_parser!(u16).range(1..))]
    pub connections: u16,
    /// Give each consumer a selector of its own, and match each message to one of them
    #[arg(long)]
    pub selectors: bool,

    /// The most unconfirmed sends of one producer; 1 waits for each
    #[arg(long, default_value_t = 1000, value_parser = value_parser!(u32).range(1..))]
    pub window: u32,
    /// The link credit (prefetch) of each consumer
    #[arg(long, default_value_t = 1000, value_parser = value_parser!(u32).range(1..1 << 31))]
    pub credit: u32,
    /// Producers wait while the consumers are this many deliveries behind
    #[arg(long, default_value_t = 10_000, value_parser = value_parser!(u64).range(1..))]
    pub backlog: u64,

    /// Threads that generate the load
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u16).range(1..=256))]
    pub threads: u16,
    /// Fail when the broker has made no progress for this long
    #[arg(long, default_value = "30s", value_parser = humantime::parse_duration)]
    pub timeout: Duration,
    /// Count the messages that arrive out of order, rather than fail
    #[arg(long)]
    pub allow_disorder: bool,
    /// Also report the CPU time of this local process
    #[arg(long, value_name = "PID")]
    pub broker_pid: Option<u32>,
    /// Print the report as JSON
    #[arg(long)]
    pub json: bool,
}

impl Options {
    pub fn validate(&self) -> Result<()> {
        ensure!(self.consumers > 0 || !self.selectors, "--selectors needs at least one consumer");
        ensure!(self.duration != Some(Duration::ZERO), "--duration must be more than zero");
        ensure!(
            self.destination.kind().is_queue() || (self.queues.is_none() && !self.drain),
            "--queues and --drain need a queue, not a topic"
        );
        ensure!(
            self.queues.is_none_or(|queues| [0, queues].contains(&self.consumers)),
            "--queues needs as many --consumers as queues, or none"
        );
        ensure!(
            !self.drain || u64::from(self.consumers) == self.shards(),
            "--drain needs exactly one consumer for each queue or selector"
        );
        Ok(())
    }

    /// How long the producers send, unless a count ends the run.
    pub fn time_limit(&self) -> Option<Duration> {
        self.count.is_none().then(|| self.duration.unwrap_or(DEFAULT_DURATION))
    }

    /// The destination to describe in the link of a shard.
    pub fn target(&self, shard: u16) -> Destination {
        match (&self.address, self.queues) {
            (Some(address), _) => Destination::queue(address.as_str()),
            (None, Some(_)) => Destination::queue(format!("{}.{shard}", self.destination.name())),
            (None, None) => self.destination.clone(),
        }
    }

    /// The numbers of the messages that earlier runs left for this one.
    pub fn inherited(&self) -> Range<u64> {
        self.first..self.first + self.count.filter(|_| self.drain).unwrap_or(0)
    }

    /// The number of the first message of a consumer's shard.
    pub fn first_for(&self, consumer: u16) -> u64 {
        let shards = self.shards();
        self.first + (u64::from(consumer) + shards - self.first % shards) % shards
    }

    /// The most deliveries that a consumer may take. A drain must leave later messages untouched.
    pub fn allowance(&self, consumer: u16) -> u64 {
        if !self.drain {
            return u64::MAX;
        }
        self.inherited().end.saturating_sub(self.first_for(consumer)).div_ceil(self.shards())
    }

    /// How many consumers should get each message.
    pub fn copies(&self) -> u64 {
        let fans_out = self.destination.kind().is_topic() && !self.selectors;
        u64::from(if fans_out { self.consumers } else { self.consumers.min(1) })
    }

    /// How many classes of message there are. Each selector picks one, or each queue holds one.
    pub fn shards(&self) -> u64 {
        if self.selectors { self.consumers.into() } else { self.queues.unwrap_or(1).into() }
    }

    /// Whether a consumer shares its messages with others, and so sees gaps in their numbers.
    pub fn consumers_compete(&self) -> bool {
        self.destination.kind().is_queue() && u64::from(self.consumers) > self.shards()
    }

    /// The part of the count that one producer sends.
    pub fn quota(&self, producer: u16) -> u64 {
        let share = |count: u64| (count + u64::from(producer)) / u64::from(self.producers);
        self.count.map_or(u64::MAX, share)
    }
}

fn body_size(text: &str) -> Result<usize, String> {
    match text.parse()? {
        ByteSize(size) if (STAMP_SIZE as u64..=MAX_SIZE.0).contains(&size) => Ok(size as usize),
        _ => Err(format!("a body must have from {STAMP_SIZE} B to {MAX_SIZE}")),
    }
}

//! The brokers: how each starts, what it can run, and how it is addressed.

use std::time::Duration;

use anyhow::Result;
use clap::ValueEnum;
use ferrymq_integration_tests::peers::rabbitmq::{self, QueueType};
use ferrymq_integration_tests::peers::{Server, artemis, ferrymq, ramqp};

use crate::case::{Case, Shape};

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Contender {
    Ferrymq,
    Ramqp,
    Artemis,
    /// Artemis without the timer of its journal buffer, which suits senders that wait
    ArtemisUnbuffered,
    Rabbitmq,
}

impl Contender {
    pub fn title(self) -> &'static str {
        match self {
            Self::Ferrymq => "ferrymq",
            Self::Ramqp => "ramqp-broker",
            Self::Artemis => "Artemis",
            Self::ArtemisUnbuffered => "Artemis, no journal timer",
            Self::Rabbitmq => "RabbitMQ",
        }
    }

    pub fn runs(self, case: &Case) -> bool {
        match self {
            Self::Ferrymq | Self::Artemis => true,
            Self::ArtemisUnbuffered => case.shape == Shape::TransactedQueue,
            Self::Ramqp | Self::Rabbitmq => case.shape == Shape::Queue,
        }
    }

    /// How many runs' worth of load to throw away. A JVM compiles as it goes.
    pub fn warm_up_runs(self) -> u32 {
        match self {
            Self::Artemis | Self::ArtemisUnbuffered => 4,
            Self::Ferrymq | Self::Ramqp | Self::Rabbitmq => 1,
        }
    }

    /// ramqp-broker's durable queues release the messages of one sync in no fixed order.
    pub fn keeps_order(self, case: &Case) -> bool {
        !(self == Self::Ramqp && case.persistent)
    }

    pub fn start(self, cases: &[Case]) -> Result<Server> {
        match self {
            Self::Ferrymq => ferrymq::start(None),
            Self::Ramqp => ramqp::start(),
            Self::Artemis => artemis::start(None),
            Self::ArtemisUnbuffered => artemis::start_with_buffer_timeout(None, Duration::ZERO),
            Self::Rabbitmq => {
                let kind = |case: &Case| match case.persistent {
                    true => QueueType::Quorum,
                    false => QueueType::Classic,
                };
                let queues: Vec<_> = cases.iter().map(|case| (case.name, kind(case))).collect();
                rabbitmq::start(&queues)
            }
        }
    }

    /// The argument of `ferrymq bench` that names the destination of a case.
    pub fn destination(self, case: &Case) -> String {
        match (self, case.shape) {
            (Self::Ramqp, _) => format!("--address={}", ramqp::address(case.name, case.persistent)),
            (Self::Rabbitmq, _) => format!("--address={}", rabbitmq::address(case.name)),
            (_, Shape::Topic) => format!("topic://{}", case.name),
            (_, Shape::Queue | Shape::TransactedQueue) => format!("queue://{}", case.name),
        }
    }
}

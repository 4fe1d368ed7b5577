//! The workloads.

use clap::ValueEnum;
use clap::builder::PossibleValue;

/// One workload. It has a queue or topic of its own, of the same name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Case {
    pub name: &'static str,
    pub title: &'static str,
    pub shape: Shape,
    pub persistent: bool,
    /// Further flags of `ferrymq bench`.
    pub flags: &'static str,
}

/// What a workload needs of a broker.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Queue,
    TransactedQueue,
    Topic,
}

pub const CASES: &[Case] = &[
    Case {
        name: "transient",
        title: "Queue, 100 B transient",
        shape: Shape::Queue,
        persistent: false,
        flags: "--size 100B",
    },
    Case {
        name: "persistent",
        title: "Queue, 1 KiB persistent",
        shape: Shape::Queue,
        persistent: true,
        flags: "--size 1KiB",
    },
    Case {
        name: "fan-out-10",
        title: "Topic, 10 subscribers, 100 B",
        shape: Shape::Topic,
        persistent: false,
        flags: "--size 100B --subscribers 10",
    },
    Case {
        name: "fan-out-1000",
        title: "Topic, 1,000 subscribers, 100 B",
        shape: Shape::Topic,
        persistent: false,
        // The default would allow only ten messages in flight.
        flags: "--size 100B --subscribers 1000 --backlog 100000",
    },
    Case {
        name: "selectors",
        title: "Topic, 1,000 selectors, 100 B",
        shape: Shape::Topic,
        persistent: false,
        flags: "--size 100B --subscribers 1000 --selectors",
    },
    Case {
        name: "transactions-100",
        title: "Transactions of 100, 1 KiB persistent",
        shape: Shape::TransactedQueue,
        persistent: true,
        flags: "--size 1KiB --transaction 100",
    },
    Case {
        name: "transactions-1",
        title: "Transactions of 1, 1 KiB persistent",
        shape: Shape::TransactedQueue,
        persistent: true,
        flags: "--size 1KiB --transaction 1",
    },
];

impl ValueEnum for Case {
    fn value_variants<'a>() -> &'a [Self] {
        CASES
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.name).help(self.title))
    }
}

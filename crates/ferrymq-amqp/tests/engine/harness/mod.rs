//! What the tests drive the engine with.

pub mod frames;
mod ledger;
mod owner;
mod pair;
mod script;
mod seeds;

pub use ledger::Ledger;
pub use owner::{Owner, condition_of, payload};
pub use pair::Pair;
pub use script::Script;
pub use seeds::for_seeds;

use ferrymq_amqp::Config;
use ferrymq_amqp::types::messaging::{Accepted, DeliveryState, Released};

pub const ACCEPTED: DeliveryState = DeliveryState::Accepted(Accepted {});
pub const RELEASED: DeliveryState = DeliveryState::Released(Released {});

pub fn config() -> Config {
    Config::new("engine")
}

/// Matches the list of an owner's new events against slice patterns, and yields `$value`.
macro_rules! expect_events {
    ($owner:expr, [$($pattern:tt)*]) => { expect_events!($owner, [$($pattern)*] => ()) };
    ($owner:expr, [$($pattern:tt)*] => $value:expr) => {
        match &$owner.events()[..] {
            [$($pattern)*] => $value,
            other => panic!("unexpected events: {other:#?}"),
        }
    };
}
pub(crate) use expect_events;

/// Matches the list of frames that a script has received, and yields `$value`.
macro_rules! expect_frames {
    ($script:expr, [$($pattern:tt)*]) => { expect_frames!($script, [$($pattern)*] => ()) };
    ($script:expr, [$($pattern:tt)*] => $value:expr) => {
        match &$script.performatives()[..] {
            [$($pattern)*] => $value,
            other => panic!("unexpected frames: {other:#?}"),
        }
    };
}
pub(crate) use expect_frames;

//! Real peers for tests and benchmarks: brokers as fixtures, and JMS clients behind one trait.
//!
//! The fixtures use process groups, so this crate is empty except on Unix.
#![cfg(unix)]

pub mod brokers;
pub mod client;
pub mod peers;
pub mod proxy;

//! Brokers and other programs as fixtures.
//!
//! Each broker's `start` fetches what it needs into `target/peers`, runs it on free loopback ports
//! with a temporary data folder, and returns a [`Server`] once it answers AMQP.

pub mod artemis;
mod cache;
pub mod ferrymq;
pub mod java;
mod process;
pub mod python;
pub mod rabbitmq;
pub mod ramqp;
mod server;

pub use cache::source;
pub use process::{Process, output_of};
pub use server::Server;

#[cfg(test)]
mod tests {
    use std::{fs, time::Duration};

    use super::{rabbitmq::QueueType, *};

    /// The process is the broker itself, and Proton gets its messages back from each address.
    fn check(server: &Server, program: &str, addresses: [String; 2]) -> anyhow::Result<()> {
        assert_eq!(fs::read_to_string(format!("/proc/{}/comm", server.pid()))?.trim(), program);
        for address in addresses {
            let mut script = python::command("exchange.py")?;
            output_of(script.args([server.broker().url(), &address]), Duration::from_secs(60))?;
        }
        Ok(())
    }

    #[test]
    #[ignore = "downloads RabbitMQ, which only the benchmark needs"]
    fn rabbitmq_serves_both_kinds_of_queue() -> anyhow::Result<()> {
        let server = rabbitmq::start(&[("a", QueueType::Classic), ("b", QueueType::Quorum)])?;
        check(&server, "beam.smp", ["a", "b"].map(rabbitmq::address))
    }

    #[test]
    #[ignore = "builds ramqp-broker, which only the benchmark needs"]
    fn ramqp_serves_both_kinds_of_queue() -> anyhow::Result<()> {
        let addresses = [ramqp::address("a", false), ramqp::address("b", true)];
        check(&ramqp::start()?, "ramqp-brokerd", addresses)
    }
}

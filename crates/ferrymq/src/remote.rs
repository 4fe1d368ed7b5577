//! The broker that a command talks to.

use anyhow::Result;
use clap::Args;
use ferrymq_client::{Connection, ConnectionFactory};

#[derive(Debug, Args)]
pub struct Remote {
    // Plain text, because clap would quote a malformed URL, with its password. The variable is not
    // FERRYMQ_URL, which a broker in the same shell would refuse as an unknown setting.
    #[arg(long, env = "AMQP_URL", hide_env_values = true, default_value = "amqp://127.0.0.1:5672")]
    #[arg(help = "The broker: amqp://[USER:PASSWORD@]HOST[:PORT]")]
    pub url: String,
}

impl Remote {
    pub async fn connect(&self, client_id: Option<&str>) -> Result<Connection> {
        // A command ends when its broker goes, unless it was given others to turn to.
        let has_others = self.url.trim_start().starts_with("failover:");
        let factory = ConnectionFactory::new(&self.url)?;
        let factory = if has_others { factory } else { factory.with_failover(false) };
        let factory = client_id.into_iter().fold(factory, ConnectionFactory::with_client_id);
        Ok(factory.connect().await?)
    }
}

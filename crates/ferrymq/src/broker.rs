//! `ferrymq broker`: gathers the settings, and runs the broker until it is told to stop.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Error, Result, anyhow};
use clap::Args;
use config::{Config, ConfigError, Environment, File, FileFormat};
use ferrymq_broker::{Broker, Settings};

use crate::signals::StopSignals;

const DEFAULT_DATA_DIR: &str = "ferrymq-data";

#[derive(Debug, Args)]
pub struct Options {
    /// The IP address and port to listen on [default: 127.0.0.1:5672]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// The folder for persistent messages [default: ferrymq-data]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<String>,
    /// Keep everything in memory, and lose it at the end
    #[arg(long, conflicts_with = "data_dir")]
    in_memory: bool,
    /// A TOML file of settings, which FERRYMQ_* variables and these flags override
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Let anyone in without a login, even on an address other than loopback
    #[arg(long)]
    allow_anonymous: bool,
}

pub async fn run(options: Options) -> Result<()> {
    let settings =
        settings(options).context("bad settings, in the file, a FERRYMQ_* variable or a flag")?;
    let mut signals = StopSignals::listen()?;
    match &settings.data_dir {
        Some(folder) => tracing::info!(?folder, "opening the store"),
        None => tracing::warn!("there is no data folder: persistent messages end with the broker"),
    }
    let broker = Broker::start(settings).await?;
    tracing::info!("ferrymq {} listens on {}", env!("CARGO_PKG_VERSION"), broker.url());
    tokio::select! {
        () = signals.next() => tracing::info!("stopping"),
        failure = broker.failed() => return Err(failure).context("the broker cannot go on"),
    }
    Ok(broker.shutdown().await?)
}

fn settings(options: Options) -> Result<Settings> {
    let read =
        |path: PathBuf| fs::read_to_string(&path).with_context(|| format!("cannot read {path:?}"));
    let text = options.config.map(read).transpose()?;
    let file = text.map(|text| File::from_str(&text, FileFormat::Toml));
    let sources = Config::builder()
        .set_default("data_dir", DEFAULT_DATA_DIR)?
        .add_source(Vec::from_iter(file))
        .add_source(Environment::with_prefix("FERRYMQ").prefix_separator("_").separator("__"))
        .set_override_option("listen", options.listen)?
        .set_override_option("data_dir", options.data_dir)?
        .set_override_option("allow_anonymous", options.allow_anonymous.then_some(true))?;
    let mut settings: Settings = sources.build().map_err(without_excerpt)?.try_deserialize()?;
    settings.data_dir.take_if(|_| options.in_memory);
    Ok(settings)
}

/// A syntax error quotes its line, behind a `|`, and that line may hold the password.
fn without_excerpt(error: ConfigError) -> Error {
    let text = error.to_string();
    let is_excerpt =
        |line: &&str| line.trim_start_matches(|c| matches!(c, '0'..='9' | ' ')).starts_with('|');
    let lines: Vec<_> = text.lines().filter(|line| !is_excerpt(line)).collect();
    anyhow!(lines.join(": "))
}

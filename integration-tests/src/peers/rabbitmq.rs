//! RabbitMQ from conda-forge, for the benchmark.
//!
//! Only a quorum queue syncs before it confirms, so it is the one to compare for persistent
//! messages; a classic queue is the faster one for transient messages. Following RabbitMQ's
//! networking and runtime guides, it gets large TCP buffers with Nagle's algorithm off, and no
//! busy waiting in the schedulers, which would be counted as its CPU. No plugin is enabled.

use std::{
    env, fs,
    path::Path,
    process::{Command, Stdio},
};

use anyhow::Result;
use serde_json::json;

use super::{Process, Server, cache, server};
use crate::brokers::Broker;

const VERSION: &str = "4.2";
const LOGIN: &str = "guest";
const ERLANG_FLAGS: &str = "+sbwt none +sbwtdcpu none +sbwtdio none -start_epmd false \
                            -kernel inet_dist_use_interface {127,0,0,1}";

/// How RabbitMQ stores a queue.
#[derive(Clone, Copy, Debug, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum QueueType {
    /// Does not sync before it confirms.
    Classic,
    /// Syncs its write-ahead log before it confirms.
    Quorum,
}

/// Starts the broker with these queues: it creates none on first use. Needs `micromamba`.
pub fn start(queues: &[(&str, QueueType)]) -> Result<Server> {
    let root = cache::install(&format!("rabbitmq-{VERSION}"), &[], |root| {
        let mut mamba = Command::new("micromamba");
        mamba.args(["create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix"]);
        mamba.arg(root).arg(format!("rabbitmq-server={VERSION}"));
        vec![mamba]
    })?;
    let folder = server::data_folder("rabbitmq")?;
    let (home, port) = (folder.path(), server::free_port()?);
    write_configuration(home, port, queues)?;

    let mapper_port = server::free_port()?.to_string();
    let mapper = [("ERL_EPMD_ADDRESS", "127.0.0.1"), ("ERL_EPMD_PORT", &mapper_port)];
    let mut epmd = Command::new(root.join("bin/epmd"));
    let port_mapper = Process::spawn(epmd.envs(mapper).stdin(Stdio::null()))?;

    let mut path = root.join("bin:").into_os_string();
    path.push(env::var_os("PATH").unwrap_or_default());
    let pid_file = home.join("pid");
    let mut command = Command::new(root.join("lib/rabbitmq/sbin/rabbitmq-server"));
    command
        .envs(mapper)
        .env("PATH", path)
        .env("HOME", home)
        .env("RABBITMQ_NODENAME", "rabbit@localhost")
        .env("RABBITMQ_DIST_PORT", server::free_port()?.to_string())
        .env("RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS", ERLANG_FLAGS)
        .env("RABBITMQ_CONFIG_FILE", home.join("rabbitmq.conf"))
        .env("RABBITMQ_ENABLED_PLUGINS_FILE", home.join("plugins"))
        .env("RABBITMQ_MNESIA_BASE", home.join("data"))
        .env("RABBITMQ_LOG_BASE", home)
        .env("RABBITMQ_LOGS", "-")
        .env("RABBITMQ_PID_FILE", &pid_file);
    let broker = Broker::new("rabbitmq", &format!("amqp://{LOGIN}:{LOGIN}@127.0.0.1:{port}"))?;
    let mut server = Server::start(broker, folder, command)?;
    server.pid = fs::read_to_string(pid_file)?.trim().parse()?;
    server.companion = Some(port_mapper);
    Ok(server)
}

/// The address of a queue whose name needs no percent-encoding.
pub fn address(queue: &str) -> String {
    format!("/queues/{queue}")
}

/// RabbitMQ imports the definitions before it listens, so the queues exist once it answers.
fn write_configuration(home: &Path, port: u16, queues: &[(&str, QueueType)]) -> Result<()> {
    let queues = queues.iter().map(|(name, kind)| {
        json!({
            "name": name, "vhost": "/", "durable": true, "auto_delete": false,
            "arguments": { "x-queue-type": kind },
        })
    });
    let definitions = json!({
        "vhosts": [{ "name": "/" }],
        "users": [{ "name": LOGIN, "password": LOGIN, "tags": [] }],
        "permissions": [
            { "user": LOGIN, "vhost": "/", "configure": ".*", "write": ".*", "read": ".*" },
        ],
        "queues": queues.collect::<Vec<_>>(),
    });
    fs::write(home.join("definitions.json"), definitions.to_string())?;
    let settings = format!(
        "listeners.tcp.1 = 127.0.0.1:{port}\n\
         distribution.listener.interface = 127.0.0.1\n\
         tcp_listen_options.nodelay = true\n\
         tcp_listen_options.sndbuf = 196608\n\
         tcp_listen_options.recbuf = 196608\n\
         definitions.import_backend = local_filesystem\n\
         definitions.local.path = {}/definitions.json\n",
        home.display()
    );
    Ok(fs::write(home.join("rabbitmq.conf"), settings)?)
}

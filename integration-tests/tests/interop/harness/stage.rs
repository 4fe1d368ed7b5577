//! The brokers and client libraries that tests share. Only those that are needed get started.

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::Arc,
};

use anyhow::Result;
use ferrymq_integration_tests::{
    brokers::{Broker, FERRYMQ},
    client::{Client, Qpid, QpidLine, Rust},
    peers::{self, Server, artemis, ferrymq},
};
use parking_lot::Mutex;

use super::{
    row::{Column, Library, Outcome, Row},
    world::World,
};

/// How many of a broker's last log lines are shown after a failure.
const LOG_LINES: usize = 20;

#[derive(Default)]
pub struct Stage {
    clients: Mutex<HashMap<Library, Arc<dyn Client>>>,
    brokers: Mutex<HashMap<&'static str, Broker>>,
    servers: Mutex<Vec<Server>>,
}

impl Stage {
    /// Starts what a cell needs. `running` is its broker, if someone else has started that.
    pub fn prepare(&self, row: &Row, column: Column, running: Option<&Broker>) -> Result<()> {
        for library in column.libraries() {
            if let Entry::Vacant(entry) = self.clients.lock().entry(library) {
                entry.insert(start_client(library)?);
            }
        }
        if let (false, Entry::Vacant(entry)) =
            (row.own_broker, self.brokers.lock().entry(column.broker))
        {
            match running {
                Some(broker) => drop(entry.insert(broker.clone())),
                None => {
                    let server = start_broker(column.broker, None)?;
                    entry.insert(server.broker().clone());
                    self.servers.lock().push(server);
                }
            }
        }
        Ok(())
    }

    /// Runs a cell that has been prepared.
    pub fn perform(&self, row: &Row, column: Column) -> Outcome {
        let own = row.own_broker.then(|| start_broker(column.broker, row.config)).transpose()?;
        let broker = match &own {
            Some(server) => server.broker().clone(),
            None => self.brokers.lock()[column.broker].clone(),
        };
        let clients = self.clients.lock().clone();
        (row.run)(&World::new(column, clients, broker, own))
    }

    pub fn show_logs(&self) -> Result<()> {
        for server in self.servers.lock().iter() {
            let log = server.log()?;
            let lines: Vec<_> = log.lines().collect();
            let last = &lines[lines.len().saturating_sub(LOG_LINES)..];
            eprintln!("The log of {:?} ends:\n{}\n", server.broker(), last.join("\n"));
        }
        Ok(())
    }
}

fn start_client(library: Library) -> Result<Arc<dyn Client>> {
    Ok(match library {
        Library::Qpid => Arc::new(Qpid::start(QpidLine::Jakarta)?),
        Library::Javax => Arc::new(Qpid::start(QpidLine::Javax)?),
        Library::Rust => Arc::new(Rust::start()?),
    })
}

fn start_broker(name: &str, config: Option<&str>) -> Result<Server> {
    match name {
        FERRYMQ => ferrymq::start(Some(&peers::source(config.unwrap_or("config/ferrymq.toml")))),
        _ => artemis::start(Some(&peers::source("config/artemis.properties"))),
    }
}

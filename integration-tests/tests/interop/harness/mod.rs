//! Turns rows and columns into tests, and gives a row the words in which it is written.

mod app;
mod row;
mod stage;
mod world;

use std::{process::ExitCode, sync::Arc};

use anyhow::Result;
use ferrymq_integration_tests::{
    brokers::{self, VARIABLE},
    peers::{java, python},
};
use libtest_mimic::{Arguments, Completion, Trial};

use self::{row::Row, stage::Stage};

/// What a file of rows needs.
pub mod prelude {
    pub use std::time::{Duration, Instant};

    pub use ferrymq_integration_tests::{
        brokers::{ARTEMIS, FERRYMQ},
        client::*,
        proxy,
    };

    pub use super::{
        app::{App, Expect, PATIENCE, eventually, now_ms, numbers, refusal, text_of},
        row::{Library, Outcome, Row},
        world::World,
    };
}

/// Tests mostly wait, so more of them run at once than there are cores.
const THREADS: usize = 6;

pub fn run(rows: Vec<Row>) -> Result<ExitCode> {
    let mut arguments = Arguments::from_args();
    arguments.test_threads.get_or_insert(THREADS);
    let listed = brokers::from_environment()?;
    if listed.is_empty() && !arguments.list {
        eprintln!("These tests need real peers: integration-tests/run fetches and starts them.");
    }
    if !listed.is_empty() {
        java::build()?;
        python::build()?;
    }
    let stage = Arc::new(Stage::default());
    let mut trials = Vec::new();
    for row in &rows {
        for column in row.columns() {
            let name = format!("{}::{column}", row.name);
            let departure = row.departure(column).filter(|_| !arguments.include_ignored);
            let (Some(running), None) = (listed.get(column.broker), departure) else {
                let reason = departure.map_or(format!("not in {VARIABLE}"), String::from);
                trials.push(Trial::ignorable_test(name, || Ok(Completion::ignored_with(reason))));
                continue;
            };
            let (cell_row, cell_stage) = (row.clone(), stage.clone());
            let trial = Trial::test(name, move || Ok(cell_stage.perform(&cell_row, column)?));
            // Done ahead, so that no download or start competes with a running test.
            if !arguments.list && !arguments.is_filtered_out(&trial) {
                stage.prepare(row, column, running.as_ref())?;
            }
            trials.push(trial);
        }
    }
    let conclusion = libtest_mimic::run(&arguments, trials);
    if conclusion.has_failed() {
        stage.show_logs()?;
    }
    Ok(conclusion.exit_code())
}

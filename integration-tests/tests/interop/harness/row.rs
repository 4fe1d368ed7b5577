//! A row of a table, and the columns in which it runs.

use std::{any, fmt, panic::Location};

use ferrymq_integration_tests::brokers::{ARTEMIS, FERRYMQ};

use super::world::World;

/// A client library.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Library {
    /// Qpid JMS 2.x, for `jakarta.jms`.
    Qpid,
    /// Qpid JMS 1.x, for `javax.jms`.
    Javax,
    /// `ferrymq-client`.
    Rust,
}

/// The libraries and the broker of one test.
#[derive(Clone, Copy, Debug)]
pub struct Column {
    pub client: Option<Library>,
    /// The library at the far end, for a row that crosses between two.
    pub receiver: Option<Library>,
    pub broker: &'static str,
}

impl Column {
    pub fn libraries(self) -> impl Iterator<Item = Library> {
        self.client.into_iter().chain(self.receiver)
    }
}

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let client = self.client.map(|library| format!("{library:?}_"));
        let receiver = self.receiver.map(|library| format!("to_{library:?}_"));
        let libraries: String = client.into_iter().chain(receiver).collect();
        write!(f, "{}on_{}", libraries.to_lowercase(), self.broker)
    }
}

/// A choice among the cells of a row.
type Cells = fn(Column) -> bool;

/// A scenario, named after its function.
#[derive(Clone)]
pub struct Row {
    pub(super) name: &'static str,
    pub(super) run: &'static (dyn Fn(&World) -> Outcome + Sync),
    pub(super) own_broker: bool,
    pub(super) config: Option<&'static str>,
    columns: Vec<Column>,
    departures: Vec<(Cells, &'static str)>,
}

/// The function of a row.
pub trait Scenario: Fn(&World) -> Outcome + Sync + 'static {}
impl<F: Fn(&World) -> Outcome + Sync + 'static> Scenario for F {}

impl Row {
    /// Runs with each library on each broker. Qpid JMS on Artemis is the control.
    pub fn new(run: impl Scenario) -> Self {
        let libraries = [Library::Qpid, Library::Rust, Library::Javax];
        Self::with(run, &libraries.map(|library| (Some(library), None)))
    }

    /// Runs from one library to another, on each broker.
    pub fn crossing(run: impl Scenario) -> Self {
        use Library::{Javax, Qpid, Rust};
        let pairs =
            [(Qpid, Qpid), (Rust, Qpid), (Qpid, Rust), (Rust, Rust), (Rust, Javax), (Javax, Rust)];
        Self::with(run, &pairs.map(|(from, to)| (Some(from), Some(to))))
    }

    /// Runs a program that brings its own client, on each broker.
    pub fn program(run: impl Scenario) -> Self {
        Self::with(run, &[(None, None)])
    }

    fn with(run: impl Scenario, libraries: &[(Option<Library>, Option<Library>)]) -> Self {
        let on = |broker| {
            libraries.iter().map(move |&(client, receiver)| Column { client, receiver, broker })
        };
        // One line of Qpid JMS is control enough.
        let control = on(ARTEMIS).filter(|column| column.libraries().all(|l| l != Library::Javax));
        Self {
            name: any::type_name_of_val(&run).trim_start_matches("interop::"),
            run: Box::leak(Box::new(run)),
            own_broker: false,
            config: None,
            columns: on(FERRYMQ).chain(control).collect(),
            departures: Vec::new(),
        }
    }

    /// For what JMS does not promise and only one broker does.
    pub fn only_on(mut self, broker: &str) -> Self {
        self.columns.retain(|column| column.broker == broker);
        self
    }

    /// For what JMS does not promise and only one library does.
    pub fn only_with(mut self, library: Library) -> Self {
        self.columns.retain(|column| column.client == Some(library));
        self
    }

    /// Gives each test a broker that it may kill. Artemis is slow to start, so it runs only the
    /// control.
    pub fn on_own_broker(mut self) -> Self {
        self.columns.retain(|c| c.broker == FERRYMQ || c.client == Some(Library::Qpid));
        Self { own_broker: true, ..self }
    }

    /// Gives each test a ferrymq with this configuration file instead of the usual one.
    pub fn on_own_ferrymq(self, config: &'static str) -> Self {
        Self { config: Some(config), ..self.only_on(FERRYMQ).on_own_broker() }
    }

    /// Shows the cells of Artemis as ignored, with the way in which it fails them.
    pub fn artemis_departs(self, reason: &'static str) -> Self {
        self.departs(|column| column.broker == ARTEMIS, reason)
    }

    /// Shows some cells as ignored, with the way in which a peer fails them.
    pub fn departs(mut self, cells: Cells, reason: &'static str) -> Self {
        self.departures.push((cells, reason));
        self
    }

    pub(super) fn columns(&self) -> impl Iterator<Item = Column> {
        self.columns.iter().copied()
    }

    pub(super) fn departure(&self, column: Column) -> Option<&'static str> {
        self.departures.iter().find(|(applies, _)| applies(column)).map(|(_, reason)| *reason)
    }
}

/// The result of a row.
pub type Outcome<T = ()> = Result<T, Failure>;

/// An error, and the place of the `?` that met it.
pub struct Failure(anyhow::Error, &'static Location<'static>);

impl<E: Into<anyhow::Error>> From<E> for Failure {
    #[track_caller]
    fn from(error: E) -> Self {
        Self(error.into(), Location::caller())
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {:#}", self.1, self.0)
    }
}

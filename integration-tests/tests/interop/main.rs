//! Every test that needs a real broker or client: the rows of three tables, each run in the
//! columns that apply to it. Without a list of brokers, all of them show as ignored.

#[cfg(unix)]
mod fidelity;
#[cfg(unix)]
mod harness;
#[cfg(unix)]
mod kill_storm;
#[cfg(unix)]
mod programs;
#[cfg(unix)]
mod scenarios;

#[cfg(unix)]
fn main() -> anyhow::Result<std::process::ExitCode> {
    harness::run(
        [fidelity::rows(), scenarios::rows(), programs::rows(), kill_storm::rows()].concat(),
    )
}

#[cfg(not(unix))]
fn main() {
    eprintln!("The integration tests need Unix.");
}

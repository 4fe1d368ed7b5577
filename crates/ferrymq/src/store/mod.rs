//! `ferrymq store`: checking, salvaging and backing up a broker's data folder.

mod findings;
mod stream;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;
use ferrymq_store::backup::{self, BackupError};
use ferrymq_store::{LogStore, Progress, StoreError};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use self::findings::Counted;

const EXIT_DAMAGED: u8 = 3;

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Read every byte of a data folder, and list each damage; exits with 3 if there is any
    Check {
        /// The data folder, which is not changed and may be in use
        folder: PathBuf,
    },
    /// Copy what can be read to a new data folder, and list what cannot; exits with 3 after a loss
    Salvage {
        /// The damaged folder, which is not changed
        folder: PathBuf,
        /// A folder that holds no store yet
        new_folder: PathBuf,
    },
    /// Write a backup of a data folder, also while its broker runs
    Export {
        /// The data folder
        folder: PathBuf,
        /// A new file, or - for standard output
        file: PathBuf,
    },
    /// Make a new data folder from a backup
    Import {
        /// The backup, or - for standard input
        file: PathBuf,
        /// A folder that holds no store yet
        new_folder: PathBuf,
    },
}

impl Command {
    pub fn run(self) -> Result<()> {
        // A folder is read with all of its files held open. If the limit cannot be raised and
        // turns out too low, the error says so.
        _ = rlimit::increase_nofile_limit(u64::MAX);
        match self {
            Self::Check { folder } => {
                let report = LogStore::check(&folder, &mut progress_bar())?;
                findings::print(&report)?;
                if !report.damage.is_empty() {
                    return Err(Harm::Damage.into());
                }
                writeln!(io::stdout(), "sound: {}", Counted(report.readable))?;
            }
            Self::Salvage { folder, new_folder } => {
                let report = LogStore::salvage(&folder, &new_folder, &mut progress_bar())?;
                findings::print(&report)?;
                writeln!(io::stdout(), "salvaged: {}", Counted(report.readable))?;
                if !report.losses.is_empty() {
                    return Err(Harm::Loss.into());
                }
            }
            Self::Export { folder, file } => {
                let store = LogStore::view(&folder)?;
                let export =
                    |output: &mut dyn Write| backup::export(&store, output, &mut progress_bar());
                eprintln!("exported: {}", Counted(stream::write_whole(&file, export)?));
            }
            Self::Import { file, new_folder } => {
                let input = stream::open(&file)?;
                let totals = LogStore::create(&new_folder, |store| {
                    backup::import(input, store, &mut progress_bar())
                })?;
                eprintln!("imported: {}", Counted(totals));
            }
        }
        Ok(())
    }
}

#[derive(Debug)]
enum Harm {
    Damage,
    Loss,
}

impl std::fmt::Display for Harm {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Damage => "the folder is damaged; `ferrymq store salvage` saves what is left",
            Self::Loss => "the new folder is ready, but lacks what is listed as lost",
        })
    }
}

impl std::error::Error for Harm {}

/// Lets a script tell damaged data from every other failure.
pub fn exit_code(error: &anyhow::Error) -> ExitCode {
    let is_damage = error.is::<Harm>()
        || matches!(error.downcast_ref(), Some(StoreError::Damaged { .. }))
        || matches!(
            error.downcast_ref(),
            Some(BackupError::Damaged { .. } | BackupError::Store(StoreError::Damaged { .. }))
        );
    if is_damage { ExitCode::from(EXIT_DAMAGED) } else { ExitCode::FAILURE }
}

/// Shows on a terminal only, until it is dropped.
fn progress_bar() -> impl FnMut(Progress) {
    let style = ProgressStyle::with_template("{bar:40} {percent:>3}% {eta} left");
    let bar = ProgressBar::no_length()
        .with_style(style.expect("the template is valid"))
        .with_finish(ProgressFinish::AndClear);
    let mut shown_total = None;
    move |Progress { done, total }| {
        if shown_total.replace(total) != Some(total) {
            bar.set_length(total);
            bar.reset();
        }
        bar.set_position(done);
    }
}

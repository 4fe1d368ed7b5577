//! The scripts in `python/`, and a virtual environment with Qpid Proton for them.

use std::{path::PathBuf, process::Command};

use anyhow::Result;

use super::cache;

/// Creates the environment if its requirements have changed, and returns its folder.
pub fn build() -> Result<PathBuf> {
    let requirements = cache::source("python/requirements.txt");
    cache::install("python", std::slice::from_ref(&requirements), |folder| {
        let mut create = Command::new("python3");
        create.args(["-m", "venv"]).arg(folder);
        let mut pip = Command::new(folder.join("bin/pip"));
        pip.args(["install", "--quiet", "--disable-pip-version-check", "--requirement"]);
        pip.arg(&requirements);
        vec![create, pip]
    })
}

/// A command that runs `script` in the environment.
pub fn command(script: &str) -> Result<Command> {
    let mut python = Command::new(build()?.join("bin/python"));
    python.arg(cache::source("python").join(script));
    Ok(python)
}

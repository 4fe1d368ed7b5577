//! The programs of the Maven project in `java/`.

use std::{fs, path::PathBuf, process::Command};

use anyhow::Result;

use super::cache;

/// Flags for a JVM that does little work, and so should start quickly.
pub const QUICK_START: [&str; 2] = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"];

/// Builds the project if its source has changed, and returns the folder of the results.
pub fn build() -> Result<PathBuf> {
    let project = cache::source("java");
    cache::install("java", std::slice::from_ref(&project), |_| {
        let mut maven = Command::new("mvn");
        maven.arg("compile").current_dir(&project);
        vec![maven]
    })
}

/// A `java` command with the class path of `module`. The caller adds flags and the main class.
pub fn command(module: &str) -> Result<Command> {
    let output = build()?.join(module);
    let mut class_path = output.join("classes").into_os_string();
    class_path.push(":");
    class_path.push(fs::read_to_string(output.join("classpath"))?);
    let mut java = Command::new("java");
    java.env("CLASSPATH", class_path);
    Ok(java)
}

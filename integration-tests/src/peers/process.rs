//! Child processes that cannot outlive their owner.

use std::{
    io::{self, Read, Seek},
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};

/// A process group, which is killed on drop and also when this process dies without unwinding.
#[derive(Debug)]
pub struct Process {
    /// The program itself.
    pub child: Child,
    /// The group's leader, which kills it once its input, a pipe from this process, ends.
    watchdog: Child,
}

impl Process {
    /// Starts `command` in a new process group.
    pub fn spawn(command: &mut Command) -> Result<Self> {
        let mut watchdog = Command::new("sh")
            .args(["-c", "read -r _; kill -s KILL 0"])
            .stdin(Stdio::piped())
            .process_group(0)
            .spawn()?;
        match command.process_group(watchdog.id().try_into()?).spawn() {
            Ok(child) => Ok(Self { child, watchdog }),
            Err(error) => {
                watchdog.wait()?;
                Err(error).with_context(|| format!("cannot run {:?}", command.get_program()))
            }
        }
    }

    /// Kills the whole group with SIGKILL, and waits for the child.
    pub fn kill(&mut self) -> io::Result<()> {
        // Waiting closes the watchdog's input first.
        self.watchdog.wait()?;
        self.child.wait().map(drop)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Err(error) = self.kill() {
            eprintln!("cannot stop process {}: {error}", self.child.id());
        }
    }
}

/// Runs `command` and returns its standard output. Fails, with all that it wrote, unless it
/// succeeds within `limit`.
pub fn output_of(command: &mut Command, limit: Duration) -> Result<String> {
    let files = [tempfile::tempfile()?, tempfile::tempfile()?];
    command.stdout(files[0].try_clone()?).stderr(files[1].try_clone()?);
    let mut process = Process::spawn(command.stdin(Stdio::null()))?;
    let deadline = Instant::now() + limit;
    while process.child.try_wait()?.is_none() && Instant::now() < deadline {
        thread::sleep(Duration::from_millis(20));
    }
    let status = process.child.try_wait()?;
    let [output, errors] = files.map(|mut file| {
        let mut text = String::new();
        file.rewind()?;
        file.read_to_string(&mut text).map(|_| text)
    });
    match status {
        Some(status) if status.success() => Ok(output?),
        Some(status) => bail!("failed with {status}:\n{}{}", output?, errors?),
        None => bail!("did not end within {limit:?}:\n{}{}", output?, errors?),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dropping_a_process_ends_its_children() {
        let mut command = Command::new("sh");
        command.args(["-c", "sleep 600 & echo; wait"]).stdout(Stdio::piped());
        let mut process = Process::spawn(&mut command).unwrap();
        let mut output = process.child.stdout.take().unwrap();
        output.read_exact(&mut [0]).unwrap();
        drop(process);
        // The pipe ends only when the grandchild, which also holds it, is gone.
        assert_eq!(output.read(&mut [0]).unwrap(), 0);
    }

    #[test]
    fn a_program_that_overruns_its_limit_is_an_error() {
        let error = output_of(Command::new("sleep").arg("600"), Duration::ZERO).unwrap_err();
        assert!(error.to_string().starts_with("did not end"), "{error}");
    }
}

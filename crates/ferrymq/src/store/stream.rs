//! The file, or standard stream, that a backup goes to or comes from.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::path::{self, Path};

use anyhow::{Context, Result, ensure};
use ferrymq_store::backup::BackupError;

pub fn open(file: &Path) -> Result<Box<dyn Read>> {
    if file == Path::new("-") {
        return Ok(Box::new(io::stdin()));
    }
    Ok(Box::new(File::open(file).with_context(|| format!("cannot open {file:?}"))?))
}

/// The file gets its name only when all of it is synced.
pub fn write_whole<T>(
    file: &Path,
    write: impl FnOnce(&mut dyn Write) -> Result<T, BackupError>,
) -> Result<T> {
    if file == Path::new("-") {
        ensure!(!io::stdout().is_terminal(), "a backup is binary; send it to a file or a pipe");
        return Ok(write(&mut io::stdout().lock())?);
    }
    ensure!(!file.exists(), "{file:?} already exists");
    let context = || format!("cannot write {file:?}");
    let path = path::absolute(file).with_context(context)?;
    let folder = path.parent().with_context(context)?;
    let draft = tempfile::Builder::new().prefix("ferrymq-").suffix(".partial").tempfile_in(folder);
    let mut draft = draft.with_context(context)?;
    let written = write(&mut draft)?;
    draft.as_file().sync_all().with_context(context)?;
    draft.persist_noclobber(&path).with_context(context)?;
    // Windows cannot open a folder as a file.
    if cfg!(unix) {
        File::open(folder).and_then(|folder| folder.sync_all()).with_context(context)?;
    }
    Ok(written)
}

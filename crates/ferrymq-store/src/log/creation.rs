//! Filling a new store, so that it is there whole or not at all.

use std::path::Path;

use super::disk::{Access, Folder};
use super::tuning::Tuning;
use super::{LogStore, recovery, spare};
use crate::{Store, StoreError};

/// While this file is there, the store is refused.
const INCOMPLETE: &str = "incomplete";

pub fn check_complete(folder: &Path, files: &[String]) -> Result<(), StoreError> {
    if files.iter().any(|file| file == INCOMPLETE) {
        return Err(StoreError::Incomplete { folder: folder.to_owned() });
    }
    Ok(())
}

pub fn create<T, E: From<StoreError>>(
    folder: &Folder,
    tuning: Tuning,
    fill: impl FnOnce(&dyn Store) -> Result<T, E>,
) -> Result<T, E> {
    let files = folder.list()?;
    if check_complete(folder.0.path(), &files).is_err() {
        remove_store(folder)?;
    } else if files.iter().any(|file| recovery::is_store_file(file)) {
        return Err(StoreError::Exists { folder: folder.0.path().to_owned() }.into());
    }
    folder.open(INCOMPLETE, Access::Create)?;
    folder.sync()?;

    let fill_and_close = || {
        let store = LogStore::start(folder.clone(), None, tuning)?;
        let filled = fill(&store)?;
        store.close()?;
        Ok(filled)
    };
    let result = fill_and_close();
    // If this fails too, the first error says more, and the folder stays refused.
    if result.is_err() && remove_store(folder).is_err() {
        return result;
    }
    folder.remove(INCOMPLETE)?;
    folder.sync()?;
    result
}

fn remove_store(folder: &Folder) -> Result<(), StoreError> {
    let mut files = folder.list()?;
    files.retain(|file| recovery::is_store_file(file) || file == spare::FILE);
    files.iter().try_for_each(|file| folder.remove(file))?;
    folder.sync()
}

//! One dead segment file, kept to become a later segment.
//!
//! Overwriting a file needs no new blocks or cache pages, which about halves the cost of a large
//! group. The old frames are harmless, because they have another salt.

use std::mem;

use parking_lot::Mutex;

use super::disk::{Access, File, Folder};
use super::tuning::Tuning;
use crate::StoreError;

pub const FILE: &str = "ferrymq.spare";

/// The lock is held while the file is changed. A file from an earlier run is never reused.
#[derive(Default)]
pub struct Spare {
    is_ready: Mutex<bool>,
}

impl Spare {
    /// Keeps `log`, which no durable checkpoint names, if there is a use for it. Else removes it.
    pub fn keep_or_remove(
        &self,
        folder: &Folder,
        log: &str,
        tuning: &Tuning,
    ) -> Result<(), StoreError> {
        let len = folder.open(log, Access::Read)?.len()?;
        let mut is_ready = self.is_ready.lock();
        if *is_ready || !(tuning.segment_bytes / 2..tuning.segment_bytes * 2).contains(&len) {
            drop(is_ready);
            return folder.remove(log);
        }
        folder.rename(log, FILE)?;
        *is_ready = true;
        Ok(())
    }

    /// Durably gives the spare this name and these first bytes, if there is one.
    pub fn reuse(
        &self,
        folder: &Folder,
        name: &str,
        start: &[u8],
    ) -> Result<Option<File>, StoreError> {
        let mut is_ready = self.is_ready.lock();
        let reuse = || folder.install(FILE, Access::Write, name, start);
        mem::take(&mut *is_ready).then(reuse).transpose()
    }

    /// Removes the file, if it is there.
    pub fn discard(&self, folder: &Folder) -> Result<(), StoreError> {
        let mut is_ready = self.is_ready.lock();
        *is_ready = false;
        if folder.list()?.iter().any(|file| file == FILE) {
            folder.remove(FILE)?;
        }
        Ok(())
    }
}

//! What can go wrong in a store.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use crate::MAX_BATCH_BYTES;

/// Why a store could not be opened, read or written.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// The operating system refused a call.
    #[error("cannot {action} {file:?}{}: {cause}", at(*.offset))]
    Io {
        /// What the store was doing, such as "sync".
        action: &'static str,
        /// The file or folder.
        file: PathBuf,
        /// The position in the file, for a read or write.
        offset: Option<u64>,
        /// The operating system's error.
        cause: Arc<io::Error>,
    },
    /// Data that had been synced is changed, cut or missing.
    #[error("{file:?} is damaged at offset {offset}: {cause}")]
    Damaged {
        /// The damaged file.
        file: PathBuf,
        /// Where the part that failed its check starts.
        offset: u64,
        /// What is wrong there.
        cause: String,
    },
    /// Another store has the folder open.
    #[error("{folder:?} is in use by another broker")]
    Locked {
        /// The store's folder.
        folder: PathBuf,
    },
    /// The folder holds no store to read.
    #[error("{folder:?} holds no store")]
    NoStore {
        /// The folder.
        folder: PathBuf,
    },
    /// The folder for a new store already holds one.
    #[error("{folder:?} already holds a store")]
    Exists {
        /// The folder.
        folder: PathBuf,
    },
    /// [`LogStore::create`](crate::LogStore::create) did not finish in the folder.
    #[error("an import or salvage into {folder:?} did not finish; run it again")]
    Incomplete {
        /// The folder.
        folder: PathBuf,
    },
    /// The store is a [`LogStore::view`](crate::LogStore::view).
    #[error("the store is open for reading only")]
    ReadOnly,
    /// A newer release wrote the folder.
    #[error("{file:?} has format version {found}; this release reads up to version {supported}")]
    NewerFormat {
        /// The file that states the version.
        file: PathBuf,
        /// Its version.
        found: u32,
        /// The newest version that this release reads.
        supported: u32,
    },
    /// A batch is over [`MAX_BATCH_BYTES`]. Nothing of it was stored.
    #[error("a batch of {size} bytes is over the limit of {MAX_BATCH_BYTES}")]
    BatchTooLarge {
        /// The batch's size.
        size: usize,
    },
    /// The store is closed.
    #[error("the store is closed")]
    Closed,
}

fn at(offset: Option<u64>) -> String {
    offset.map_or_else(String::new, |offset| format!(" at offset {offset}"))
}

//! A backup stream that does not depend on the kind of store. `docs/backup.md` has its format.
//!
//! ```
//! use ferrymq_store::{Batch, MemoryStore, QueueId, Store, backup};
//!
//! let (old, new) = (MemoryStore::new(), MemoryStore::new());
//! let mut batch = Batch::default();
//! batch.define_queue(QueueId(1), "orders".into());
//! old.commit(batch).wait()?;
//!
//! let mut stream = Vec::new();
//! backup::export(&old, &mut stream, &mut |_| {})?;
//! backup::import(&stream[..], &new, &mut |_| {})?;
//! assert_eq!(new.queues()?, old.queues()?);
//! # Ok::<(), backup::BackupError>(())
//! ```

mod item;
mod load;
mod walk;

use std::io::{self, BufReader, BufWriter, ErrorKind, Read, Write};

use self::item::Item;
use self::load::Loader;
use crate::blocks::{BlockEncoder, BlockReader};
use crate::encoding::{PREAMBLE_LEN, preamble, version_in};
use crate::{Progress, Store, StoreError};

const MAGIC: &[u8; 8] = b"FERRYBAK";
const VERSION: u32 = 1;
const BUFFER_LEN: usize = 256 << 10;

/// How much a backup holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    /// Queues and durable subscriptions.
    pub queues: u64,
    /// Records of the key-value space.
    pub records: u64,
    /// Messages. One that is in several queues counts once.
    pub messages: u64,
}

/// Why a backup could not be written or read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BackupError {
    /// The store failed.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The stream refused a write.
    #[error("cannot write the backup: {0}")]
    Write(io::Error),
    /// The stream refused a read.
    #[error("cannot read the backup: {0}")]
    Read(io::Error),
    /// The stream does not start like a backup.
    #[error("this is not a ferrymq backup; if it is compressed, unpack it first")]
    NotABackup,
    /// A newer release wrote the stream, in this version.
    #[error("the backup has format version {0}; this release reads up to version {VERSION}")]
    NewerFormat(u32),
    /// The stream is changed or cut.
    #[error("the backup is damaged at offset {offset}: {cause}")]
    Damaged {
        /// Where the block that failed its check starts.
        offset: u64,
        /// What is wrong there.
        cause: &'static str,
    },
    /// A message left the store during the export.
    #[error("the store was changed during the export")]
    Changed,
    /// The store to import into has queues or records.
    #[error("the store is not empty")]
    NotEmpty,
}

/// Writes all that `store` holds to `output`. Progress counts messages.
///
/// Nothing may change the store meanwhile. For the folder of a running broker, export a
/// [`LogStore::view`](crate::LogStore::view).
pub fn export(
    store: &dyn Store,
    output: impl Write,
    progress: &mut dyn FnMut(Progress),
) -> Result<Totals, BackupError> {
    let mut output = BufWriter::with_capacity(BUFFER_LEN, output);
    output.write_all(&preamble(MAGIC, VERSION)).map_err(BackupError::Write)?;
    let mut blocks = BlockEncoder::default();
    let totals = walk::walk(store, progress, &mut |item| {
        output.write_all(blocks.next(|out| item.encode(out))).map_err(BackupError::Write)
    })?;
    output.flush().map_err(BackupError::Write)?;
    Ok(totals)
}

/// Fills the empty `store` from a backup, and returns once all is synced. Messages keep their
/// order and get new ids. Progress counts messages.
///
/// After an error the store holds a part of the backup;
/// [`LogStore::create`](crate::LogStore::create) leaves nothing of it.
pub fn import(
    input: impl Read,
    store: &dyn Store,
    progress: &mut dyn FnMut(Progress),
) -> Result<Totals, BackupError> {
    let mut input = BufReader::with_capacity(BUFFER_LEN, input);
    match version_in(MAGIC, &read_up_to(&mut input, PREAMBLE_LEN)?) {
        None => return Err(BackupError::NotABackup),
        Some(version) if version > VERSION => return Err(BackupError::NewerFormat(version)),
        Some(_) => {}
    }
    let mut blocks = BlockReader::new(input);
    let mut loader = Loader::new(store)?;
    let Item::Totals(totals) = read_item(&mut blocks)? else {
        return Err(damaged(&blocks, "the totals are missing"));
    };
    for _ in (0..totals.queues).chain(0..totals.records).chain(0..totals.messages) {
        loader.push(read_item(&mut blocks)?)?;
        progress(Progress { done: loader.totals.messages, total: totals.messages });
    }
    if loader.totals != totals {
        return Err(damaged(&blocks, "the contents differ from the totals"));
    }
    if !read_up_to(&mut blocks.input, 1)?.is_empty() {
        return Err(damaged(&blocks, "bytes follow the last block"));
    }
    loader.finish()?;
    Ok(totals)
}

/// An export and an import with no stream between them.
pub(crate) fn copy(
    from: &dyn Store,
    to: &dyn Store,
    progress: &mut dyn FnMut(Progress),
) -> Result<Totals, BackupError> {
    let mut loader = Loader::new(to)?;
    let totals = walk::walk(from, progress, &mut |item| Ok(loader.push(item)?))?;
    loader.finish()?;
    Ok(totals)
}

fn read_up_to(input: &mut impl Read, len: usize) -> Result<Vec<u8>, BackupError> {
    let mut bytes = Vec::new();
    input.take(len as u64).read_to_end(&mut bytes).map_err(BackupError::Read)?;
    Ok(bytes)
}

fn read_item(blocks: &mut BlockReader<impl Read>) -> Result<Item, BackupError> {
    let cause = match blocks.next().map(|block| block.map(Item::decode)) {
        Ok(Some(Some(item))) => return Ok(item),
        Ok(Some(None)) => "a block is not understood",
        Ok(None) => "a block fails its check",
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => "the stream is cut",
        Err(error) => return Err(BackupError::Read(error)),
    };
    Err(damaged(blocks, cause))
}

fn damaged(blocks: &BlockReader<impl Read>, cause: &'static str) -> BackupError {
    BackupError::Damaged { offset: blocks.offset, cause }
}

//! The store on local disk: a segmented, group-committed, checksummed log.
//!
//! [`writer`] appends frames and keeps [`contents`] up to date. Whenever it closes a segment,
//! [`janitor`] writes a [`checkpoint`] and deletes or merges older segments. [`recovery`] loads
//! the checkpoint and replays the rest. `docs/storage.md` describes the files.

mod appender;
mod checkpoint;
mod compaction;
mod contents;
mod disk;
mod encoding;
mod header;
mod index;
mod janitor;
mod mailbox;
mod marker;
mod os_disk;
mod payload;
mod recovery;
mod replay;
mod schedule;
mod segment;
mod spare;
mod state;
#[cfg(test)]
mod tests;
mod tuning;
mod writer;

use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::{fmt, fs, io};

use bytes::Bytes;
use parking_lot::Mutex;

use self::disk::{Folder, io_error};
use self::janitor::Janitor;
use self::os_disk::OsDisk;
use self::state::Shared;
use self::tuning::Tuning;
use self::writer::Writer;
use crate::{
    Batch, Commit, Failure, MessageId, PageLimit, QueueId, Store, StoreError, StoredMessage,
};

/// A [`Store`] in a folder on local disk. It runs two threads, which sleep while it is idle.
pub struct LogStore {
    shared: Arc<Shared>,
    resources: Mutex<Resources>,
}

struct Resources {
    threads: Vec<JoinHandle<()>>,
    folder_lock: Option<fs::File>,
}

impl LogStore {
    /// Opens the store in `folder`, creating both if need be. This blocks while it reads the end
    /// of the log. An unfinished write there is saved to a `.torn` file, logged and discarded.
    ///
    /// # Errors
    ///
    /// [`StoreError::Locked`], [`StoreError::NewerFormat`] and [`StoreError::Damaged`] leave the
    /// folder's data as it was. [`StoreError::Io`] is a call that the operating system refused.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self, StoreError> {
        let (disk, lock) = OsDisk::lock(folder.as_ref())?;
        Self::start(Folder(Arc::new(disk)), Some(lock), Tuning::default())
    }

    fn start(
        folder: Folder,
        folder_lock: Option<fs::File>,
        tuning: Tuning,
    ) -> Result<Self, StoreError> {
        let writer = Writer::open(folder, tuning)?;
        let janitor = Janitor::new(writer.shared.clone());
        let store = Self {
            shared: writer.shared.clone(),
            resources: Mutex::new(Resources { threads: Vec::new(), folder_lock }),
        };
        store.spawn("store-writer", || writer.run())?;
        store.spawn("store-janitor", || janitor.run())?;
        Ok(store)
    }

    /// Starts a thread whose error or panic fails the store, so that no commit waits for ever.
    fn spawn(
        &self,
        name: &str,
        work: impl FnOnce() -> Result<(), StoreError> + Send + 'static,
    ) -> Result<(), StoreError> {
        let shared = self.shared.clone();
        let thread = thread::Builder::new().name(name.into()).spawn(move || {
            let result = panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
                let cause = io::Error::other("a thread of the store panicked");
                Err(io_error("write", shared.folder.0.path(), None)(cause))
            });
            if let Err(error) = result {
                shared.mailbox.fail(error);
            }
        });
        let thread =
            thread.map_err(io_error("start a thread for", self.shared.folder.0.path(), None))?;
        self.resources.lock().threads.push(thread);
        Ok(())
    }
}

impl Store for LogStore {
    fn commit(&self, batch: Batch) -> Commit {
        self.shared.mailbox.commit(batch)
    }

    fn submit(&self, batch: Batch) {
        self.shared.mailbox.submit(batch);
    }

    fn queues(&self) -> Result<Vec<(QueueId, Bytes)>, StoreError> {
        self.shared.read_contents(|contents| {
            let queues = contents.queues.iter();
            queues.map(|(id, queue)| (*id, queue.definition.clone())).collect()
        })
    }

    fn records(&self) -> Result<Vec<(Bytes, Bytes)>, StoreError> {
        self.shared.read_contents(|contents| contents.records.clone().into_iter().collect())
    }

    fn read_page(
        &self,
        queue: QueueId,
        after: Option<MessageId>,
        limit: PageLimit,
    ) -> Result<Vec<StoredMessage>, StoreError> {
        self.shared.read_page(queue, after, limit)
    }

    fn failed(&self) -> Failure {
        self.shared.mailbox.failed()
    }

    fn close(&self) -> Result<(), StoreError> {
        let mut resources = self.resources.lock();
        self.shared.mailbox.close();
        for thread in resources.threads.drain(..) {
            // The thread has turned any panic into the store's failure.
            _ = thread.join();
        }
        *self.shared.readable.write() = false;
        if let Some(lock) = resources.folder_lock.take() {
            // Closing alone is not enough while a process that was just forked shares the file.
            _ = lock.unlock();
        }
        self.shared.mailbox.failure().map_or(Ok(()), Err)
    }
}

impl Drop for LogStore {
    fn drop(&mut self) {
        // A failure was logged when it happened.
        _ = self.close();
    }
}

impl fmt::Debug for LogStore {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let folder = self.shared.folder.0.path();
        formatter.debug_tuple("LogStore").field(&folder).finish()
    }
}

//! The store on local disk: a segmented, group-committed, checksummed log.
//!
//! [`writer`] appends frames and keeps [`contents`] up to date. Whenever it closes a segment,
//! [`janitor`] writes a [`checkpoint`] and deletes or merges older segments. [`recovery`] loads
//! the checkpoint and replays the rest. `docs/storage.md` describes the files.

mod appender;
mod checkpoint;
mod compaction;
mod contents;
mod creation;
mod disk;
mod envelope;
mod examination;
mod header;
mod index;
mod janitor;
mod listing;
mod mailbox;
mod marker;
mod os_disk;
mod outline;
mod payload;
mod reading;
mod recovery;
mod replay;
mod schedule;
mod segment;
mod spare;
mod state;
#[cfg(test)]
mod tests;
mod tuning;
mod view;
mod writer;

use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::{Arc, Once};
use std::thread::{self, JoinHandle};
use std::{fmt, fs, io};

use bytes::Bytes;
use parking_lot::Mutex;

use self::disk::{Folder, io_error};
use self::janitor::Janitor;
use self::os_disk::OsDisk;
use self::recovery::Recovered;
use self::state::Shared;
use self::tuning::Tuning;
use self::writer::Writer;
use crate::backup::{self, BackupError};
use crate::{
    Attributes, Batch, Commit, Failure, MessageId, PageLimit, Progress, QueueId, Report, Store,
    StoreError, StoredMessage,
};

/// A [`Store`] in a folder on local disk. It runs two threads, which sleep while it is idle.
pub struct LogStore {
    shared: Arc<Shared>,
    /// A disposable store starts its threads with its first batch.
    started: Once,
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
        let (disk, lock) = OsDisk::durable(folder.as_ref())?;
        let folder = Folder(Arc::new(disk));
        creation::check_complete(folder.0.path(), &folder.list()?)?;
        Self::start(folder, Some(lock), Tuning::default())
    }

    /// Makes a new store in `folder`, lets `fill` write to it, and closes it.
    ///
    /// If `fill` fails, the store is deleted. If the process ends first, the folder is refused
    /// with [`StoreError::Incomplete`] until this is called again. A folder that holds a store
    /// is refused with [`StoreError::Exists`].
    pub fn create<T, E: From<StoreError>>(
        folder: impl AsRef<Path>,
        fill: impl FnOnce(&dyn Store) -> Result<T, E>,
    ) -> Result<T, E> {
        let (disk, lock) = OsDisk::durable(folder.as_ref())?;
        let result = creation::create(&Folder(Arc::new(disk)), Tuning::default(), fill);
        _ = lock.unlock();
        result
    }

    /// The store in `folder` as it is now, for reading only. Another process may have it open and
    /// go on writing: the view holds every batch confirmed before this call, and never changes.
    ///
    /// It keeps two files open for each segment. Their space is not freed until it is dropped.
    pub fn view(folder: impl AsRef<Path>) -> Result<Self, StoreError> {
        let folder = view::hold(folder.as_ref())?;
        let recovered = recovery::read_only(&folder)?;
        Ok(Self::read_only(folder, recovered))
    }

    /// Reads all data in `folder` and reports every damage. It writes nothing, and the store may
    /// be in use. Progress counts segments.
    pub fn check(
        folder: impl AsRef<Path>,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Report, StoreError> {
        let (report, _) = examination::examine(&view::hold(folder.as_ref())?, progress)?;
        Ok(report)
    }

    /// [Checks](Self::check) `folder`, and copies what can be read to a [new](Self::create) store
    /// in `new_folder`. Progress counts segments, and then messages.
    pub fn salvage(
        folder: impl AsRef<Path>,
        new_folder: impl AsRef<Path>,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Report, BackupError> {
        let folder = view::hold(folder.as_ref())?;
        Self::create(new_folder, |new| {
            let (report, recovered) = examination::examine(&folder, progress)?;
            backup::copy(&Self::read_only(folder, recovered), new, progress)?;
            Ok(report)
        })
    }

    fn read_only(folder: Folder, recovered: Recovered) -> Self {
        let shared = Shared::new(folder, Tuning::default(), recovered);
        shared.mailbox.close(StoreError::ReadOnly);
        Self::new(shared, None)
    }

    /// Opens a store for messages that need not outlive it. Whatever `folder` holds is deleted
    /// now, and the folder itself at [`close`](Store::close).
    ///
    /// It never syncs: a commit completes when it can be read. Every queue counts as defined.
    /// Until its first batch it has no thread, and no file but an empty lock.
    pub fn disposable(folder: impl AsRef<Path>) -> Result<Self, StoreError> {
        let (disk, lock) = OsDisk::disposable(folder.as_ref())?;
        let tuning = Tuning { is_disposable: true, padding_bytes: 0, ..Tuning::default() };
        let mut empty = Recovered::empty();
        empty.contents.has_every_queue = true;
        Ok(Self::new(Shared::new(Folder(Arc::new(disk)), tuning, empty), Some(lock)))
    }

    fn new(shared: Arc<Shared>, folder_lock: Option<fs::File>) -> Self {
        let resources = Mutex::new(Resources { threads: Vec::new(), folder_lock });
        Self { shared, started: Once::new(), resources }
    }

    fn start(
        folder: Folder,
        folder_lock: Option<fs::File>,
        tuning: Tuning,
    ) -> Result<Self, StoreError> {
        let writer = Writer::open(folder, tuning)?;
        let store = Self::new(writer.shared.clone(), folder_lock);
        store.spawn_threads(|| Ok(writer))?;
        Ok(store)
    }

    fn start_if_disposable(&self) {
        if !self.shared.tuning.is_disposable {
            return;
        }
        self.started.call_once(|| {
            let shared = self.shared.clone();
            if let Err(error) = self.spawn_threads(|| Writer::begin(shared)) {
                self.shared.mailbox.fail(error);
            }
        });
    }

    fn spawn_threads(
        &self,
        writer: impl FnOnce() -> Result<Writer, StoreError> + Send + 'static,
    ) -> Result<(), StoreError> {
        let janitor = Janitor::new(self.shared.clone());
        self.spawn("store-writer", || writer()?.run())?;
        self.spawn("store-janitor", || janitor.run())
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
        self.start_if_disposable();
        self.shared.mailbox.commit(batch)
    }

    fn submit(&self, batch: Batch) {
        self.start_if_disposable();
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

    fn survey(
        &self,
        queue: QueueId,
        visit: &mut dyn FnMut(MessageId, Attributes),
    ) -> Result<(), StoreError> {
        self.shared.survey(queue, visit)
    }

    fn read(
        &self,
        queue: QueueId,
        ids: &[MessageId],
        max_bytes: usize,
    ) -> Result<Vec<StoredMessage>, StoreError> {
        self.shared.read(queue, ids, max_bytes)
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
        self.started.call_once(|| {});
        let mut resources = self.resources.lock();
        self.shared.mailbox.close(StoreError::Closed);
        for thread in resources.threads.drain(..) {
            // The thread has turned any panic into the store's failure.
            _ = thread.join();
        }
        *self.shared.readable.write() = false;
        if let Some(lock) = resources.folder_lock.take() {
            // Closing alone is not enough while a process that was just forked shares the file.
            _ = lock.unlock();
            if self.shared.tuning.is_disposable {
                let folder = self.shared.folder.0.path();
                OsDisk::dispose(folder).map_err(io_error("remove", folder, None))?;
            }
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

//! The interface that every store implements.

use std::fmt::Debug;
use std::pin::Pin;

use bytes::Bytes;

use crate::{Batch, Commit, MessageId, PageLimit, QueueId, StoreError, StoredMessage};

/// The future of [`Store::failed`].
pub type Failure = Pin<Box<dyn Future<Output = StoreError> + Send>>;

/// Durable queues and records.
///
/// Batches take effect in the order of the calls that hand them over, and a crash keeps a prefix
/// of them. A read sees every batch up to the last completed commit, and perhaps later ones.
/// Reads may block on I/O.
pub trait Store: Debug + Send + Sync + 'static {
    /// Hands over a batch without blocking. The result completes when this batch and all before
    /// it are synced, so an empty batch is a barrier.
    ///
    /// The store does not limit what is waiting: callers bound their incomplete commits.
    fn commit(&self, batch: Batch) -> Commit;

    /// Hands over a batch that nobody waits for, such as acknowledgements. It is written promptly,
    /// so it survives the end of the process, but causes no immediate sync.
    ///
    /// There is no result to carry a refusal, so a batch over
    /// [`MAX_BATCH_BYTES`](crate::MAX_BATCH_BYTES) is logged as an error and dropped.
    fn submit(&self, batch: Batch);

    /// Every queue and its definition, in id order.
    fn queues(&self) -> Result<Vec<(QueueId, Bytes)>, StoreError>;

    /// Every record as key and value, in key order.
    fn records(&self) -> Result<Vec<(Bytes, Bytes)>, StoreError>;

    /// The first messages of `queue` with ids above `after`, in id order.
    /// Only an empty page means that there are no more.
    fn read_page(
        &self,
        queue: QueueId,
        after: Option<MessageId>,
        limit: PageLimit,
    ) -> Result<Vec<StoredMessage>, StoreError>;

    /// Completes when a write or sync has failed, after which every commit fails.
    /// It never completes for a store that stays healthy, even after [`close`](Self::close).
    fn failed(&self) -> Failure;

    /// Blocks until all that was handed over is synced, then releases the store's threads and
    /// files. Later commits and reads fail with [`StoreError::Closed`]. Dropping a store closes it.
    fn close(&self) -> Result<(), StoreError>;
}

/// Reports a batch that [`Store::submit`] cannot accept.
pub(crate) fn report_refusal(error: &StoreError) {
    if matches!(error, StoreError::BatchTooLarge { .. }) {
        tracing::error!(%error, "dropped a submitted batch");
    }
}

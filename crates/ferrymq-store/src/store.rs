//! The interface that every store implements.

use std::fmt::Debug;
use std::pin::Pin;

use bytes::Bytes;

use crate::{Attributes, Batch, Commit, MessageId, PageLimit, QueueId, StoreError, StoredMessage};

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

    /// Visits every message of `queue` in id order, without reading bodies. `visit` must not call
    /// the store.
    ///
    /// `priority` and `deliver_at` are exact, and so is `expires_at` where `deliver_at` is set.
    /// Elsewhere it may be too early. It is `None` only if the message never expires.
    fn survey(
        &self,
        queue: QueueId,
        visit: &mut dyn FnMut(MessageId, Attributes),
    ) -> Result<(), StoreError>;

    /// The messages `ids` of `queue`, in that order; ascending ids cost least. It stops before
    /// the first that the queue does not have, and before one that would exceed `max_bytes`,
    /// unless that is the first. A store may count a few bytes of overhead with each body.
    fn read(
        &self,
        queue: QueueId,
        ids: &[MessageId],
        max_bytes: usize,
    ) -> Result<Vec<StoredMessage>, StoreError>;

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

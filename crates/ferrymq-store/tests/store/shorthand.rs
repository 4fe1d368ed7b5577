//! Short ways to fill a store and to read it back.

use bytes::Bytes;
use ferrymq_store::{Attributes, Batch, MessageId, PageLimit, QueueId, Store, StoredMessage};

pub const A: QueueId = QueueId(1);
pub const B: QueueId = QueueId(u64::MAX);

pub fn batch(fill: impl FnOnce(&mut Batch)) -> Batch {
    let mut batch = Batch::default();
    fill(&mut batch);
    batch
}

/// Commits, waits, and returns the id of the first append.
pub fn commit(store: &dyn Store, fill: impl FnOnce(&mut Batch)) -> MessageId {
    let commit = store.commit(batch(fill));
    let first = commit.first_message();
    commit.wait().unwrap();
    first
}

pub fn define_both(store: &dyn Store) {
    commit(store, |batch| {
        batch.define_queue(A, "a".into());
        batch.define_queue(B, "b".into());
    });
}

pub fn append(store: &dyn Store, body: impl Into<Bytes>, queues: &[QueueId]) -> MessageId {
    commit(store, |batch| batch.append(body.into(), Attributes::default(), queues))
}

pub fn messages(store: &dyn Store, queue: QueueId) -> Vec<StoredMessage> {
    let mut all: Vec<StoredMessage> = Vec::new();
    loop {
        let after = all.last().map(|message| message.id);
        match store.read_page(queue, after, PageLimit::default()).unwrap() {
            page if page.is_empty() => return all,
            page => all.extend(page),
        }
    }
}

pub fn bodies(store: &dyn Store, queue: QueueId) -> Vec<Bytes> {
    messages(store, queue).into_iter().map(|message| message.body).collect()
}

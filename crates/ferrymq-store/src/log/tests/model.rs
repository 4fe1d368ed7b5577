//! All that a store holds, as a value to compare and to predict.

use std::collections::BTreeMap;

use bytes::Bytes;

use crate::batch::Operation;
use crate::{Attempts, Batch, MessageId, PageLimit, QueueId, Store, StoreError, StoredMessage};

/// Messages are lists in the order read, so that duplicates and disorder make models differ.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Model {
    pub queues: BTreeMap<QueueId, (Bytes, Vec<StoredMessage>)>,
    pub records: BTreeMap<Bytes, Bytes>,
}

impl Model {
    pub fn read(store: &dyn Store) -> Result<Self, StoreError> {
        let mut model = Self { records: store.records()?.into_iter().collect(), ..Self::default() };
        for (queue, definition) in store.queues()? {
            let mut messages: Vec<StoredMessage> = Vec::new();
            loop {
                let after = messages.last().map(|message| message.id);
                match store.read_page(queue, after, PageLimit { messages: 20, bytes: 1500 })? {
                    page if page.is_empty() => break,
                    page => messages.extend(page),
                }
            }
            check_survey_and_read(store, queue, &messages)?;
            model.queues.insert(queue, (definition, messages));
        }
        Ok(model)
    }

    pub fn messages(&self) -> impl Iterator<Item = &StoredMessage> {
        self.queues.values().flat_map(|(_, messages)| messages)
    }

    pub fn bodies(&self) -> Vec<Bytes> {
        self.messages().map(|message| message.body.clone()).collect()
    }

    pub fn apply(&mut self, batch: Batch, mut id: MessageId) {
        for operation in batch.operations {
            match operation {
                Operation::DefineQueue(queue, definition) => {
                    self.queues.entry(queue).or_default().0 = definition;
                }
                Operation::DeleteQueue(queue) => drop(self.queues.remove(&queue)),
                Operation::Append(body, attributes, queues) => {
                    let attempts = Attempts::default();
                    let message = StoredMessage { id, body, attributes, attempts };
                    for queue in queues {
                        self.edit(queue, |messages| messages.push(message.clone()));
                    }
                    id.0 += 1;
                }
                Operation::Remove(queue, id) => {
                    self.edit(queue, |messages| messages.retain(|message| message.id != id));
                }
                Operation::SetAttempts(queue, id, attempts) => self.edit(queue, |messages| {
                    let named = messages.iter_mut().filter(|message| message.id == id);
                    named.for_each(|message| message.attempts = attempts);
                }),
                Operation::PutRecord(key, value) => drop(self.records.insert(key, value)),
                Operation::DeleteRecord(key) => drop(self.records.remove(&key)),
            }
        }
    }

    fn edit(&mut self, queue: QueueId, edit: impl FnOnce(&mut Vec<StoredMessage>)) {
        if let Some((_, messages)) = self.queues.get_mut(&queue) {
            edit(messages);
        }
    }
}

/// The other two ways to read a queue must agree with its pages.
fn check_survey_and_read(
    store: &dyn Store,
    queue: QueueId,
    messages: &[StoredMessage],
) -> Result<(), StoreError> {
    let mut surveyed = Vec::new();
    store.survey(queue, &mut |id, attributes| surveyed.push((id, attributes)))?;
    assert_eq!(surveyed.len(), messages.len());
    for ((id, found), message) in surveyed.iter().zip(messages) {
        let mut expected = message.attributes;
        if expected.deliver_at.is_none() {
            expected.expires_at = expected.expires_at.into_iter().chain(found.expires_at).min();
        }
        assert_eq!((*id, *found), (message.id, expected));
    }
    let ids: Vec<_> = surveyed.iter().map(|(id, _)| *id).collect();
    assert!(store.read(queue, &ids, usize::MAX)? == messages);
    Ok(())
}

//! Listing all that a store holds, with each message once and in order.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::item::{Item, Message};
use super::{BackupError, Totals};
use crate::id_set::IdSet;
use crate::{MessageId, Progress, QueueId, Store};

/// Messages are gathered from all queues in windows of at most this many, and this many bytes.
const WINDOW_MESSAGES: usize = 16 << 10;
const WINDOW_BYTES: usize = 4 << 20;

pub fn walk(
    store: &dyn Store,
    progress: &mut dyn FnMut(Progress),
    accept: &mut dyn FnMut(Item) -> Result<(), BackupError>,
) -> Result<Totals, BackupError> {
    let (definitions, records) = (store.queues()?, store.records()?);
    let mut queues = Vec::new();
    for (queue, _) in &definitions {
        let mut ids = IdSet::default();
        store.survey(*queue, &mut |id, _| ids.push(id))?;
        queues.push((*queue, ids));
    }
    let all = IdSet::union(queues.iter().map(|(_, ids)| ids));
    let totals =
        Totals { queues: queues.len() as u64, records: records.len() as u64, messages: all.len() };
    queues.retain(|(_, ids)| !ids.is_empty());

    accept(Item::Totals(totals))?;
    definitions.into_iter().try_for_each(|(id, definition)| accept(Item::Queue(id, definition)))?;
    records.into_iter().try_for_each(|(key, value)| accept(Item::Record(key, value)))?;
    let (mut first, mut size, mut done) = (0, 1, 0);
    while let Some(last) = all.within(first..=u64::MAX).take(size).last() {
        let mut window = Window { messages: BTreeMap::new(), bytes: 0, first, last };
        queues.iter().try_for_each(|(queue, ids)| window.gather(store, *queue, ids))?;
        // Sizes are known only once they are read, and what does not fit is read again.
        size = (2 * window.messages.len()).clamp(1, WINDOW_MESSAGES);
        first = window.last.0 + 1;
        done += window.messages.len() as u64;
        window.messages.into_values().try_for_each(|message| accept(Item::Message(message)))?;
        progress(Progress { done, total: totals.messages });
    }
    Ok(totals)
}

/// The messages from `first` to `last`. It ends earlier if they turn out not to fit.
struct Window {
    messages: BTreeMap<MessageId, Message>,
    bytes: usize,
    first: u64,
    last: MessageId,
}

impl Window {
    fn gather(
        &mut self,
        store: &dyn Store,
        queue: QueueId,
        ids: &IdSet,
    ) -> Result<(), BackupError> {
        let ids: Vec<_> = ids.within(self.first..=self.last.0).collect();
        if ids.is_empty() {
            return Ok(());
        }
        let found = store.read(queue, &ids, WINDOW_BYTES)?;
        if found.is_empty() {
            return Err(BackupError::Changed);
        }
        let unread = ids.get(found.len());
        for stored in found {
            let message = self.messages.entry(stored.id).or_insert_with(|| {
                let (body, attributes) = (stored.body, stored.attributes);
                self.bytes += body.len();
                Message { body, attributes, holders: SmallVec::new() }
            });
            message.holders.push((queue, stored.attempts));
            self.bytes += size_of_val(&message.holders[0]);
        }
        if let Some(unread) = unread {
            self.last = MessageId(unread.0 - 1);
        }
        self.trim();
        Ok(())
    }

    fn trim(&mut self) {
        while self.messages.len() > 1
            && let Some(newest) = self.messages.last_entry()
            && (*newest.key() > self.last || self.bytes > WINDOW_BYTES)
        {
            let (id, message) = newest.remove_entry();
            self.bytes -= message.body.len() + size_of_val(&message.holders[..]);
            self.last = self.last.min(MessageId(id.0 - 1));
        }
    }
}

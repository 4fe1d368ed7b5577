//! What the writer, the janitor and readers share, and reading pages from it.

use std::sync::Arc;

use parking_lot::{Mutex, RwLock, RwLockReadGuard};

use super::contents::{Contents, ids_within};
use super::disk::Folder;
use super::mailbox::Mailbox;
use super::segment::{OpenSegment, Segment};
use super::spare::Spare;
use super::tuning::Tuning;
use crate::message::PageBudget;
use crate::{Attempts, MessageId, PageLimit, QueueId, StoreError, StoredMessage};

/// The most ids that a reader looks up while it holds the writer up.
const IDS_PER_LOOK_UP: usize = 1024;

pub struct Shared {
    pub folder: Folder,
    pub tuning: Tuning,
    pub mailbox: Mailbox,
    pub spare: Spare,
    /// Never held during I/O.
    pub state: Mutex<State>,
    /// Whether the store is open. Readers hold it throughout a read, so whoever takes it for
    /// writing knows that none still uses a segment that has left `state`.
    pub readable: RwLock<bool>,
}

pub struct State {
    pub contents: Contents,
    /// In id order. The writer adds to the end, and the janitor replaces the others.
    pub closed: Vec<Arc<Segment>>,
    pub active: OpenSegment,
}

/// The next messages of a queue that are all in one segment.
struct Wanted {
    segment: Arc<Segment>,
    messages: Vec<(MessageId, Attempts)>,
}

impl State {
    fn wanted(&self, queue: QueueId, after: Option<MessageId>, most: usize) -> Option<Wanted> {
        let queue = self.contents.queues.get(&queue)?;
        let from = after.map_or(Some(0), |after| after.0.checked_add(1))?;
        let first = ids_within(&queue.messages, from..=u64::MAX).next()?.0;
        let position = self.closed.partition_point(|closed| *closed.ids.end() < first);
        let closed = self.closed.get(position);
        let last = closed.map_or(u64::MAX, |closed| *closed.ids.end());
        let messages: Vec<_> = ids_within(&queue.messages, first..=last)
            .take(most.clamp(1, IDS_PER_LOOK_UP))
            .map(|id| (id, queue.attempts.get(&id).copied().unwrap_or_default()))
            .collect();
        let segment = closed.cloned().unwrap_or_else(|| {
            let excerpt = self.active.excerpt(messages.iter().map(|(id, _)| *id));
            Arc::new(excerpt.expect("a message that is in no closed segment is in the active one"))
        });
        Some(Wanted { segment, messages })
    }
}

impl Shared {
    pub fn read_contents<T>(&self, read: impl FnOnce(&Contents) -> T) -> Result<T, StoreError> {
        let _reading = self.begin_read()?;
        Ok(read(&self.state.lock().contents))
    }

    pub fn read_page(
        &self,
        queue: QueueId,
        mut after: Option<MessageId>,
        limit: PageLimit,
    ) -> Result<Vec<StoredMessage>, StoreError> {
        let _reading = self.begin_read()?;
        let mut budget = PageBudget::new(limit);
        let mut page = Vec::new();
        while budget.has_room_for(0) {
            let most = limit.messages.saturating_sub(page.len());
            let Some(Wanted { segment, messages }) = self.state.lock().wanted(queue, after, most)
            else {
                break;
            };
            let mut entries = segment.locate(&self.folder, messages.iter().map(|(id, _)| *id))?;
            let fitting = entries.iter().take_while(|entry| budget.admit(entry.len as usize));
            entries.truncate(fitting.count());

            let start = page.len();
            page.reserve(entries.len());
            segment.read(&self.folder, &entries, |message| {
                let (_, attempts) = messages[page.len() - start];
                page.push(StoredMessage { attempts, ..message });
                Ok(())
            })?;
            if entries.len() < messages.len() {
                break;
            }
            after = page.last().map(|message| message.id);
        }
        Ok(page)
    }

    fn begin_read(&self) -> Result<RwLockReadGuard<'_, bool>, StoreError> {
        let readable = self.readable.read();
        match *readable {
            true => Ok(readable),
            false => Err(StoreError::Closed),
        }
    }
}

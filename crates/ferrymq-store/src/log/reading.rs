//! Reading queues while the writer and the janitor go on.

use std::sync::Arc;

use parking_lot::RwLockReadGuard;

use super::contents::{Contents, Queue};
use super::segment::Segment;
use super::state::{Shared, State};
use crate::message::PageBudget;
use crate::{Attempts, Attributes, MessageId, PageLimit, QueueId, StoreError, StoredMessage};

/// The most ids that a reader looks up while it holds the writer up.
const IDS_PER_LOOK_UP: usize = 1024;

/// Ascending messages of a queue that are all in one segment.
struct Wanted {
    segment: Arc<Segment>,
    messages: Vec<(MessageId, Attempts)>,
}

impl State {
    /// The longest start of `ids`, which are all in `queue`, that can be read in one go.
    fn wanted(&self, queue: &Queue, ids: impl Iterator<Item = MessageId>) -> Option<Wanted> {
        let mut ids = ids.take(IDS_PER_LOOK_UP).peekable();
        let first = ids.peek()?.0;
        let position = self.closed.partition_point(|closed| *closed.ids.end() < first);
        let closed = self.closed.get(position);
        let mut open_ids = first..=closed.map_or(u64::MAX, |closed| *closed.ids.end());
        let mut messages = Vec::with_capacity(ids.size_hint().1.unwrap_or(0));
        while let Some(id) = ids.next_if(|id| open_ids.contains(&id.0)) {
            messages.push((id, queue.attempts.get(&id).copied().unwrap_or_default()));
            open_ids = id.0 + 1..=*open_ids.end();
        }
        let segment = match closed {
            Some(closed) => closed.clone(),
            None => Arc::new(self.active.excerpt(messages.iter().map(|(id, _)| *id))?),
        };
        Some(Wanted { segment, messages })
    }
}

impl Shared {
    pub fn read_contents<T>(&self, read: impl FnOnce(&Contents) -> T) -> Result<T, StoreError> {
        let _reading = self.begin_read()?;
        Ok(read(&self.state.lock().contents))
    }

    pub fn survey(
        &self,
        queue: QueueId,
        visit: &mut dyn FnMut(MessageId, Attributes),
    ) -> Result<(), StoreError> {
        let _reading = self.begin_read()?;
        let state = self.state.lock();
        let Some(ids) = state.contents.queues.get(&queue).map(|queue| queue.messages.clone())
        else {
            return Ok(());
        };
        let mut segments = state.closed.clone();
        let newest = ids.within(state.active.header.first_message.0..=u64::MAX);
        segments.extend(state.active.excerpt(newest).map(Arc::new));
        drop(state);

        for segment in segments {
            if ids.count_within(segment.ids.clone()) > 0 {
                segment.survey(&self.folder, queue, ids.within(segment.ids.clone()), visit)?;
            }
        }
        Ok(())
    }

    pub fn read(
        &self,
        queue: QueueId,
        ids: &[MessageId],
        max_bytes: usize,
    ) -> Result<Vec<StoredMessage>, StoreError> {
        let limit = PageLimit { messages: ids.len(), bytes: max_bytes };
        self.fill_page(queue, limit, |state, queue, page| {
            let rest = ids[page.len()..].iter().copied();
            state.wanted(queue, rest.take_while(|id| queue.messages.contains(*id)))
        })
    }

    pub fn read_page(
        &self,
        queue: QueueId,
        after: Option<MessageId>,
        limit: PageLimit,
    ) -> Result<Vec<StoredMessage>, StoreError> {
        self.fill_page(queue, limit, |state, queue, page| {
            let after = page.last().map(|message| message.id).or(after);
            let from = after.map_or(Some(0), |after| after.0.checked_add(1))?;
            let most = limit.messages.saturating_sub(page.len()).max(1);
            state.wanted(queue, queue.messages.within(from..=u64::MAX).take(most))
        })
    }

    /// Reads what `next` wants to follow the page so far, until it or the limit says to stop.
    fn fill_page(
        &self,
        queue: QueueId,
        limit: PageLimit,
        next: impl Fn(&State, &Queue, &[StoredMessage]) -> Option<Wanted>,
    ) -> Result<Vec<StoredMessage>, StoreError> {
        let _reading = self.begin_read()?;
        let mut budget = PageBudget::new(limit);
        let mut page = Vec::new();
        while budget.has_room_for(0) {
            let state = self.state.lock();
            let wanted =
                state.contents.queues.get(&queue).and_then(|queue| next(&state, queue, &page));
            drop(state);
            let Some(Wanted { segment, messages }) = wanted else { break };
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

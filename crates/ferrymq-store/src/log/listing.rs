//! The place and the attributes of each message of a segment that is not sealed yet.

use super::payload::Placed;
use crate::{Attributes, MessageId};

/// The place of one message in its segment file.
#[derive(Clone, Copy)]
pub struct Entry {
    pub id: MessageId,
    pub offset: u32,
    pub len: u32,
}

impl Entry {
    /// For a message placed in a buffer that starts at `base` in the file.
    pub fn new(base: u64, (id, range): Placed) -> Self {
        // The limits on segments and batches keep a file far below 4 GiB.
        Self { id, offset: (base + range.start as u64) as u32, len: range.len() as u32 }
    }

    pub fn end(&self) -> u32 {
        self.offset + self.len
    }

    /// Where `id` is in `entries`, which ascend.
    pub fn position(entries: &[Self], id: MessageId) -> Option<usize> {
        // Ids have no gaps until messages are removed.
        let guess = id.0.checked_sub(entries.first()?.id.0)? as usize;
        match entries.get(guess) {
            Some(entry) if entry.id == id => Some(guess),
            _ => entries.binary_search_by_key(&id, |entry| entry.id).ok(),
        }
    }
}

/// In id order, and in columns, so that a time which a message does not have takes no memory.
#[derive(Clone, Default)]
pub struct Listing {
    pub entries: Vec<Entry>,
    priorities: Vec<u8>,
    expiries: Vec<(MessageId, u64)>,
    deliveries: Vec<(MessageId, u64)>,
}

impl Listing {
    pub fn push(&mut self, entry: Entry, attributes: &Attributes) {
        self.entries.push(entry);
        self.priorities.push(attributes.priority);
        self.expiries.extend(attributes.expires_at.map(|time| (entry.id, time)));
        self.deliveries.extend(attributes.deliver_at.map(|time| (entry.id, time)));
    }

    /// Moves the messages of `later` to the end of this listing.
    pub fn append(&mut self, later: &mut Self) {
        self.entries.append(&mut later.entries);
        self.priorities.append(&mut later.priorities);
        self.expiries.append(&mut later.expiries);
        self.deliveries.append(&mut later.deliveries);
    }

    pub fn contains(&self, id: MessageId) -> bool {
        Entry::position(&self.entries, id).is_some()
    }

    /// The entry of a message that must be listed.
    pub fn entry(&self, id: MessageId) -> Entry {
        self.entries[self.position(id)]
    }

    /// The attributes of a message that must be listed.
    pub fn attributes(&self, id: MessageId) -> Attributes {
        let position = self.position(id);
        let time = |times: &[(MessageId, u64)]| match times.len() == self.entries.len() {
            true => Some(times[position].1),
            false => Some(times[times.binary_search_by_key(&id, |(id, _)| *id).ok()?].1),
        };
        Attributes {
            priority: self.priorities[position],
            expires_at: time(&self.expiries),
            deliver_at: time(&self.deliveries),
        }
    }

    fn position(&self, id: MessageId) -> usize {
        Entry::position(&self.entries, id).expect("every append is listed")
    }
}

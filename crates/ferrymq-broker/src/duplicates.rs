//! The duplicate ids that each destination has seen last.
//!
//! The id of a persistent message is a record in the store, committed with the message. Its key is
//! the AMQP list `["duplicate", destination, id]`, and its value a ulong that gives the order.

use std::collections::{HashMap, HashSet, VecDeque};

use bytes::Bytes;
use ferrymq_codec::{DecodeError, Encode, Encoded, Writer};
use ferrymq_jms::Destination;
use ferrymq_store::Batch;

const RECORD_TYPE: &str = "duplicate";

/// The longest id, in bytes of its encoding.
pub(crate) const MAX_ID_SIZE: usize = 512;

/// A sender's claim that messages with the same id are the same.
#[derive(Debug)]
pub(crate) struct DuplicateId {
    pub destination: Destination,
    pub id: Bytes,
    pub window: usize,
}

#[derive(Debug, Default)]
pub(crate) struct Duplicates {
    windows: HashMap<String, Window>,
    last_sequence: u64,
}

#[derive(Debug, Default)]
struct Window {
    seen: HashSet<Bytes>,
    /// Oldest first, each with whether it is stored.
    order: VecDeque<(Bytes, bool)>,
}

impl Duplicates {
    pub fn restore(records: &[(Bytes, Bytes)]) -> Result<Self, DecodeError> {
        let mut ids = Vec::new();
        for (key, value) in records {
            let mut fields = Encoded::whole(key)?.list()?;
            if fields.mandatory::<&str>("type")? != RECORD_TYPE {
                return Err(DecodeError::Malformed("unknown record type"));
            }
            let destination: &str = fields.mandatory("destination")?;
            let id = Bytes::copy_from_slice(fields.mandatory("id")?);
            ids.push((Encoded::whole(value)?.get::<u64>()?.unwrap_or(0), destination, id));
        }
        ids.sort_unstable();
        let mut duplicates = Self::default();
        for (sequence, destination, id) in ids {
            let window = duplicates.windows.entry(destination.to_owned()).or_default();
            window.seen.insert(id.clone());
            window.order.push_back((id, true));
            duplicates.last_sequence = sequence;
        }
        Ok(duplicates)
    }

    /// Whether ids can be kept for `destination`, if at most `limit` destinations may have any.
    pub fn has_room(&self, destination: &Destination, limit: usize) -> bool {
        self.windows.len() < limit || self.windows.contains_key(&destination.to_string())
    }

    /// Remembers an id, and returns whether it is new.
    pub fn insert(&mut self, claim: &DuplicateId, is_durable: bool, batch: &mut Batch) -> bool {
        let destination = claim.destination.to_string();
        let window = self.windows.entry(destination.clone()).or_default();
        if !window.seen.insert(claim.id.clone()) {
            return false;
        }
        let is_stored = is_durable && !claim.destination.kind().is_temporary();
        window.order.push_back((claim.id.clone(), is_stored));
        if is_stored {
            self.last_sequence += 1;
            let mut sequence = Vec::new();
            self.last_sequence.encode(&mut sequence);
            batch.put_record(record_key(&destination, &claim.id), sequence.into());
        }
        for (id, was_stored) in
            window.order.drain(..window.order.len().saturating_sub(claim.window))
        {
            window.seen.remove(&id);
            if was_stored {
                batch.delete_record(record_key(&destination, &id));
            }
        }
        true
    }

    /// Forgets the ids of a temporary destination.
    pub fn forget(&mut self, destination: &Destination) {
        self.windows.remove(&destination.to_string());
    }
}

fn record_key(destination: &str, id: &[u8]) -> Bytes {
    let mut key = Vec::new();
    Writer::new(&mut key).list(|fields| {
        fields.put(RECORD_TYPE).put(destination).put(id);
    });
    key.into()
}

//! The sequence numbers that each producer has had accepted, by which a resend is known.
//!
//! A producer with stored messages has one record, rewritten in each batch that adds to them. Its
//! key is [`KEY_PREFIX`] and the producer's id. Its value is big-endian `u64`s: when it was last
//! used, and then the first and last number of each run.

use std::collections::{BTreeMap, HashMap};

use bytes::{Buf, BufMut, Bytes};
use ferrymq_codec::DecodeError;
use ferrymq_store::Batch;

/// No AMQP list, and so no other record's key, begins like this.
const KEY_PREFIX: &[u8] = b"producer:";
/// Beyond this many, the producer that has been quiet for longest is forgotten.
const MAX_PRODUCERS: usize = 10_000;
/// Each refused message ends a run. Beyond this many, the lowest is forgotten.
const MAX_RUNS: usize = 64;

pub(crate) type ProducerId = [u8; 16];

/// What a message and its resends have in common.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Stamp {
    pub producer: ProducerId,
    pub sequence: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Resends {
    producers: HashMap<ProducerId, History>,
    by_last_use: BTreeMap<u64, ProducerId>,
}

/// Runs rather than a highest number, since the resend of a refused message is no duplicate.
#[derive(Debug, Default)]
pub(crate) struct History {
    /// The first and last number of each, ascending.
    runs: Vec<(u64, u64)>,
    last_use: u64,
    is_stored: bool,
}

impl Resends {
    pub fn owns(key: &[u8]) -> bool {
        key.starts_with(KEY_PREFIX)
    }

    pub fn restore(records: &[(Bytes, Bytes)]) -> Result<Self, DecodeError> {
        let mut resends = Self::default();
        for (key, value) in records {
            let id = key.strip_prefix(KEY_PREFIX).and_then(|id| ProducerId::try_from(id).ok());
            let id = id
                .filter(|_| value.len() % 16 == 8)
                .ok_or(DecodeError::Malformed("a producer's record has the wrong size"))?;
            let mut value = &value[..];
            let mut history = History { runs: vec![], last_use: value.get_u64(), is_stored: true };
            while value.has_remaining() {
                history.runs.push((value.get_u64(), value.get_u64()));
            }
            resends.by_last_use.insert(history.last_use, id);
            resends.producers.insert(id, history);
        }
        Ok(resends)
    }

    pub fn has_seen(&self, stamp: Stamp) -> bool {
        let history = self.producers.get(&stamp.producer);
        history.is_some_and(|history| history.find(stamp.sequence).is_ok())
    }

    /// The history of a producer that is sending now.
    pub fn history(&mut self, id: ProducerId, batch: &mut Batch) -> &mut History {
        let now = self.by_last_use.last_key_value().map_or(1, |(latest, _)| latest + 1);
        if self.producers.len() >= MAX_PRODUCERS
            && !self.producers.contains_key(&id)
            && let Some((_, quietest)) = self.by_last_use.pop_first()
        {
            self.forget(quietest, batch);
        }
        let history = self.producers.entry(id).or_default();
        self.by_last_use.remove(&std::mem::replace(&mut history.last_use, now));
        self.by_last_use.insert(now, id);
        history
    }

    pub fn forget(&mut self, id: ProducerId, batch: &mut Batch) {
        let Some(history) = self.producers.remove(&id) else { return };
        self.by_last_use.remove(&history.last_use);
        if history.is_stored {
            batch.delete_record(record_key(id));
        }
    }
}

impl History {
    /// Remembers a number, and returns whether it is new.
    #[inline]
    pub fn insert(&mut self, number: u64) -> bool {
        if let Some((_, last)) = self.runs.last_mut()
            && last.checked_add(1) == Some(number)
        {
            *last = number;
            return true;
        }
        let Err(place) = self.find(number) else { return false };
        self.runs.insert(place, (number, number));
        self.runs.dedup_by(|next, run| {
            let touches = run.1 + 1 == next.0;
            if touches {
                run.1 = next.1;
            }
            touches
        });
        if self.runs.len() > MAX_RUNS {
            self.runs.remove(0);
        }
        true
    }

    pub fn store(&mut self, id: ProducerId, batch: &mut Batch) {
        self.is_stored = true;
        let mut value = Vec::with_capacity(8 + 16 * self.runs.len());
        value.put_u64(self.last_use);
        for (first, last) in &self.runs {
            value.put_u64(*first);
            value.put_u64(*last);
        }
        batch.put_record(record_key(id), value.into());
    }

    /// The run that has `number`, or else where a run for it belongs.
    fn find(&self, number: u64) -> Result<usize, usize> {
        let place = self.runs.partition_point(|(_, last)| *last < number);
        self.runs.get(place).filter(|(first, _)| *first <= number).map(|_| place).ok_or(place)
    }
}

fn record_key(id: ProducerId) -> Bytes {
    [KEY_PREFIX, &id].concat().into()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use ferrymq_store::{MemoryStore, Store};

    use super::*;

    #[test]
    fn a_number_is_new_exactly_once_in_any_order() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut history, mut seen) = (History::default(), HashSet::new());
        for _ in 0..2000 {
            let number = u64::MAX - random.u64(..2 * MAX_RUNS as u64);
            assert_eq!(history.insert(number), seen.insert(number));
        }
        assert_eq!(history.runs.len(), 1);
    }

    #[test]
    fn a_number_beyond_the_window_counts_as_new() {
        let mut history = History::default();
        (0..=MAX_RUNS as u64).for_each(|run| assert!(history.insert(2 * run)));
        assert!(!history.insert(2));
        assert!(history.insert(0));
        assert_eq!(history.runs.len(), MAX_RUNS);
    }

    #[tokio::test]
    async fn the_quietest_producer_makes_room_also_in_the_store() {
        let stamp = |id: usize| Stamp { producer: (id as u128).to_be_bytes(), sequence: 7 };
        let (mut resends, mut batch) = (Resends::default(), Batch::default());
        for id in (0..MAX_PRODUCERS).chain([0, MAX_PRODUCERS]) {
            let history = resends.history(stamp(id).producer, &mut batch);
            history.insert(7);
            history.store(stamp(id).producer, &mut batch);
        }
        let store = MemoryStore::new();
        store.commit(batch).await.unwrap();
        let restored = Resends::restore(&store.records().unwrap()).unwrap();
        assert_eq!(restored.by_last_use, resends.by_last_use);
        assert_eq!(restored.producers.len(), MAX_PRODUCERS);
        assert_eq!([0, 1, 2].map(|id| restored.has_seen(stamp(id))), [true, false, true]);
    }
}

//! A compressed set of message ids whose clones share their memory.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use roaring::{MultiOps, RoaringBitmap};

use crate::MessageId;

/// A change after a clone copies one chunk, which spans about a million ids.
const CHUNK_BITS: u32 = 20;
const LOW_MASK: u64 = (1 << CHUNK_BITS) - 1;

#[derive(Clone, Default)]
pub struct IdSet {
    /// The low bits of the ids, by their high bits. No chunk is empty.
    pub chunks: BTreeMap<u64, Arc<RoaringBitmap>>,
}

fn split(id: MessageId) -> (u64, u32) {
    (id.0 >> CHUNK_BITS, (id.0 & LOW_MASK) as u32)
}

impl IdSet {
    pub fn union<'a>(sets: impl Iterator<Item = &'a Self>) -> Self {
        let mut parts: BTreeMap<u64, Vec<&RoaringBitmap>> = BTreeMap::new();
        for (high, chunk) in sets.flat_map(|set| &set.chunks) {
            parts.entry(*high).or_default().push(chunk);
        }
        let chunks = parts.into_iter().map(|(high, parts)| (high, Arc::new(parts.union())));
        Self { chunks: chunks.collect() }
    }

    /// Adds an id that is not below any in the set.
    pub fn push(&mut self, id: MessageId) {
        let (high, low) = split(id);
        if let Some(mut last) = self.chunks.last_entry() {
            if *last.key() == high {
                Arc::make_mut(last.get_mut()).insert(low);
                return;
            }
            // That chunk is complete, and a copy has no spare capacity.
            let mut tight = RoaringBitmap::clone(last.get());
            tight.optimize();
            last.insert(Arc::new(tight));
        }
        self.chunks.insert(high, Arc::new(RoaringBitmap::from([low])));
    }

    pub fn remove(&mut self, id: MessageId) -> bool {
        let (high, low) = split(id);
        let Some(chunk) = self.chunks.get_mut(&high).map(Arc::make_mut) else {
            return false;
        };
        // Runs suit removal from the front. Cut into many pieces, they are large and slow.
        if low.checked_sub(1).is_some_and(|before| chunk.contains(before)) {
            chunk.remove_run_compression();
        }
        let was_there = chunk.remove(low);
        if chunk.is_empty() {
            self.chunks.remove(&high);
        }
        was_there
    }

    pub fn contains(&self, id: MessageId) -> bool {
        let (high, low) = split(id);
        self.chunks.get(&high).is_some_and(|chunk| chunk.contains(low))
    }

    pub fn is_empty(&self) -> bool {
        self.chunks.is_empty()
    }

    pub fn len(&self) -> u64 {
        self.chunks.values().map(|chunk| chunk.len()).sum()
    }

    /// The members within `range`, ascending.
    pub fn within(&self, range: RangeInclusive<u64>) -> impl Iterator<Item = MessageId> {
        self.parts(range).flat_map(|(base, chunk, lows)| {
            chunk.range(lows).map(move |low| MessageId(base | u64::from(low)))
        })
    }

    pub fn count_within(&self, range: RangeInclusive<u64>) -> u64 {
        self.parts(range).map(|(_, chunk, lows)| chunk.range_cardinality(lows)).sum()
    }

    /// Each chunk that `range` touches: its lowest possible id, and its part of the range.
    fn parts(
        &self,
        range: RangeInclusive<u64>,
    ) -> impl Iterator<Item = (u64, &RoaringBitmap, RangeInclusive<u32>)> {
        let (first, last) = range.into_inner();
        self.chunks.range(first >> CHUNK_BITS..=last >> CHUNK_BITS).map(move |(high, chunk)| {
            let base = high << CHUNK_BITS;
            let lows = first.saturating_sub(base) as u32..=(last - base).min(LOW_MASK) as u32;
            (base, &**chunk, lows)
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn it_agrees_with_a_plain_set_across_chunks_and_leaves_its_clones_alone() {
        let mut rng = fastrand::Rng::with_seed(1);
        let edges = [1 << CHUNK_BITS, 3 << CHUNK_BITS, 1 << 32, u64::MAX - 300];
        let all = Vec::from_iter(edges.into_iter().flat_map(|edge| edge - 300..=edge + 300));
        let (mut set, mut plain) = (IdSet::default(), BTreeSet::from_iter(all.clone()));
        all.iter().for_each(|id| set.push(MessageId(*id)));
        let clone = set.clone();
        for _ in 0..1000 {
            let [id, a, b] = [(); 3].map(|()| all[rng.usize(..all.len())]);
            assert_eq!(set.remove(MessageId(id)), plain.remove(&id));
            let range = a.min(b)..=a.max(b);
            assert!(
                set.within(range.clone()).map(|id| id.0).eq(plain.range(range.clone()).copied())
            );
            assert_eq!(set.count_within(range.clone()), plain.range(range).count() as u64);
        }
        assert_eq!(IdSet::union([&set, &clone].into_iter()).len(), all.len() as u64);
    }
}

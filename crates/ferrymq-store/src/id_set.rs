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

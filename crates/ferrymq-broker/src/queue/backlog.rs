//! The messages that wait for a consumer, in delivery order: some in memory, the rest in pages.

use std::collections::{BTreeMap, BTreeSet, HashMap, btree_map};
use std::ops::Range;

use super::entry::{Entry, Location, Position};
use super::pages::Pages;

/// What an entry costs in a tree whose nodes are half full.
pub(super) const ENTRY_COST: usize = 2 * size_of::<(Position, Entry)>();

#[derive(Debug)]
pub(super) struct Backlog {
    pub pages: Pages,
    entries: BTreeMap<Position, Entry>,
    size: u64,
    /// The memory that paging out would free, if no other queue had the same messages.
    pageable: usize,
    expiries: BTreeSet<(u64, Position)>,
    last_values: Option<LastValues>,
}

/// The one waiting message for each value of a property.
#[derive(Debug)]
struct LastValues {
    property: String,
    positions: HashMap<Vec<u8>, Position>,
}

impl Backlog {
    pub fn new(last_value_key: Option<String>) -> Self {
        Self {
            pages: Pages::default(),
            entries: BTreeMap::new(),
            size: 0,
            pageable: 0,
            expiries: BTreeSet::new(),
            last_values: last_value_key
                .map(|property| LastValues { property, positions: HashMap::new() }),
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.pages.is_empty()
    }

    /// How many messages there are, and the total of their sizes.
    pub fn totals(&self) -> (usize, u64) {
        let (len, size) = self.pages.totals();
        (len + self.entries.len(), size + self.size)
    }

    pub fn resident(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub fn get(&self, position: Position) -> Option<&Entry> {
        self.entries.get(&position)
    }

    #[inline]
    pub fn first_resident(&self) -> Option<&Entry> {
        self.entries.first_key_value().map(|(_, entry)| entry)
    }

    pub fn residents(&self, range: Range<Position>) -> btree_map::Range<'_, Position, Entry> {
        self.entries.range(range)
    }

    pub fn first_from(&self, start: Position) -> Option<Position> {
        let resident = self.entries.range(start..).next().map(|(position, _)| *position);
        resident.into_iter().chain(self.pages.first_from(start)).min()
    }

    /// Adds `entry`. In a last-value queue, returns the older of two with the same value.
    pub fn insert(&mut self, entry: Entry) -> Option<Entry> {
        let mut superseded = None;
        if let Some(values) = &self.last_values
            && let Some(value) = entry.message.property_key(&values.property)
        {
            match values.positions.get(&value).copied() {
                Some(rival) if rival.sequence() > entry.position.sequence() => return Some(entry),
                Some(rival) => superseded = self.remove(rival),
                None => {}
            }
            self.last_values.as_mut()?.positions.insert(value, entry.position);
        }
        if let Some(time) = entry.message.attributes.expires_at {
            self.expiries.insert((time, entry.position));
        }
        self.size += u64::from(entry.size);
        self.pageable += pageable(&entry);
        self.entries.insert(entry.position, entry);
        superseded
    }

    /// Takes out an entry that is in memory.
    pub fn remove(&mut self, position: Position) -> Option<Entry> {
        let entry = self.entries.remove(&position)?;
        self.size -= u64::from(entry.size);
        self.pageable -= pageable(&entry);
        if let Some(time) = entry.message.attributes.expires_at {
            self.expiries.remove(&(time, position));
        }
        if let Some(values) = &mut self.last_values
            && let Some(value) = entry.message.property_key(&values.property)
        {
            values.positions.remove(&value);
        }
        Some(entry)
    }

    pub fn next_expiry(&self) -> Option<u64> {
        self.expiries.first().map(|(time, _)| *time)
    }

    pub fn pop_expired(&mut self, epoch_ms: u64) -> Option<Entry> {
        let (_, position) = self.expiries.first().filter(|(time, _)| *time <= epoch_ms)?;
        self.remove(*position)
    }

    /// Removes the message that has waited longest, whatever its priority, and returns its
    /// location and size.
    pub fn pop_oldest(&mut self) -> Option<(Option<Location>, u32)> {
        let heads =
            (0..Position::LANES).filter_map(|lane| self.first_from(Position::lane_start(lane)));
        let oldest = heads.min_by_key(|position| position.sequence())?;
        let resident = self.remove(oldest).map(|entry| (entry.location, entry.size));
        resident.or_else(|| self.pages.remove(oldest).map(|item| (Some(item.location), item.size)))
    }

    /// Lets `locate` put on disk the entries that are not there yet.
    pub fn locate(&mut self, mut locate: impl FnMut(&Entry) -> Option<Location>) {
        for entry in self.entries.values_mut().filter(|entry| entry.location.is_none()) {
            entry.location = locate(entry);
            self.pageable += pageable(entry);
        }
    }

    /// Turns entries into items, all but the first `kept` bytes of them.
    pub fn page_out(&mut self, kept: usize) {
        if self.pageable <= kept * 2 {
            return;
        }
        let mut seen = 0;
        let surplus = self.entries.extract_if(.., |_, entry| {
            seen += pageable(entry);
            seen > kept && pageable(entry) > 0
        });
        for (position, entry) in surplus {
            self.size -= u64::from(entry.size);
            self.pageable -= pageable(&entry);
            if let Some(time) = entry.message.attributes.expires_at {
                self.expiries.remove(&(time, position));
            }
            entry.to_item().into_iter().for_each(|item| self.pages.insert(item));
        }
    }
}

#[inline]
fn pageable(entry: &Entry) -> usize {
    entry.to_item().map_or(0, |_| entry.message.cost() + ENTRY_COST)
}

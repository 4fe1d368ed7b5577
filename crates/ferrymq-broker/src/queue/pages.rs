//! The waiting messages whose bodies are only on disk, at one or two bytes each.

use std::collections::{BTreeMap, BTreeSet};

use ferrymq_store::{Attempts, MessageId};
use integer_encoding::VarInt;

use super::entry::{Location, Position};

/// Enough to make a read's fixed cost negligible, and few enough to rewrite a page cheaply.
const PAGE_LENGTH: usize = 512;

/// What is kept of an entry while its message is not in memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Item {
    pub position: Position,
    pub location: Location,
    /// It does not expire before this.
    pub expires_at: Option<u64>,
    pub attempts: Attempts,
    pub size: u32,
    pub losses: u8,
}

/// Pages do not overlap each other, but entries in memory may lie between their items.
#[derive(Debug, Default)]
pub(super) struct Pages {
    by_first: BTreeMap<Position, Page>,
    expiries: BTreeSet<(u64, Position)>,
    /// The first and last position of each read that is under way.
    loading: Vec<(Position, Position)>,
    len: usize,
    size: u64,
    memory: usize,
}

/// Items of one lane in order, each as its difference from the one before.
#[derive(Debug)]
struct Page {
    last: (Position, Location),
    len: usize,
    earliest_expiry: Option<u64>,
    encoded: Vec<u8>,
}

/// The low bits of an item's first number say which further numbers follow.
const HAS_GAP: i64 = 1;
const HAS_DETAILS: i64 = 2;

impl Pages {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.by_first.is_empty() && self.loading.is_empty()
    }

    /// How many items there are, and the total of their sizes.
    pub fn totals(&self) -> (usize, u64) {
        (self.len, self.size)
    }

    pub fn memory(&self) -> usize {
        self.memory + self.by_first.len() * 2 * size_of::<Page>()
    }

    /// Like [`insert`](Self::insert), but does not lengthen the page before.
    pub fn insert_apart(&mut self, item: Item) {
        if self.around(item.position).is_some() {
            self.insert(item)
        } else {
            self.add_pages(&[item])
        }
    }

    pub fn insert(&mut self, item: Item) {
        let before = self.by_first.range_mut(..item.position).next_back();
        match before.filter(|(first, _)| first.lane() == item.position.lane()) {
            Some((&first, page)) if item.position < page.last.0 => {
                let mut items = self.remove_page(first);
                items.insert(items.partition_point(|other| other.position < item.position), item);
                self.add_pages(&items);
            }
            Some((&first, page)) if page.len < PAGE_LENGTH => {
                let (memory, expiry) = (page.encoded.len(), page.earliest_expiry);
                page.push(&item);
                if page.earliest_expiry != expiry {
                    expiry.map(|time| self.expiries.remove(&(time, first)));
                    self.expiries.extend(page.earliest_expiry.map(|time| (time, first)));
                }
                self.memory += page.encoded.len() - memory;
                self.len += 1;
                self.size += u64::from(item.size);
            }
            before => {
                // A page that grew step by step would leave holes all over the heap.
                let expected = before.map_or(0, |(_, full)| full.encoded.len());
                self.add_pages(&[item]);
                self.by_first
                    .entry(item.position)
                    .and_modify(|page| page.encoded.reserve_exact(expected));
            }
        }
    }

    /// The first position from `start` on that is on disk or being read.
    #[inline]
    pub fn first_from(&self, start: Position) -> Option<Position> {
        if self.is_empty() {
            return None;
        }
        let within = self.around(start).and_then(|(first, page)| {
            page.items(first).map(|item| item.position).find(|position| *position >= start)
        });
        let paged = within.or_else(|| self.by_first.range(start..).next().map(|(first, _)| *first));
        let loading = self.loading.iter().filter(|(_, last)| *last >= start);
        loading.map(|(first, _)| start.max(*first)).chain(paged).min()
    }

    /// Takes out the items of one page from `start` on, to be read. `None` if that is under way.
    pub fn start_load(&mut self, start: Position) -> Option<Vec<Item>> {
        if self.loading.iter().any(|(first, last)| (*first..=*last).contains(&start)) {
            return None;
        }
        let mut items = self.remove_page(self.around(start)?.0);
        let taken = items.split_off(items.partition_point(|item| item.position < start));
        self.add_pages(&items);
        self.loading.push((taken.first()?.position, taken.last()?.position));
        Some(taken)
    }

    pub fn finish_load(&mut self, first: Position) {
        self.loading.retain(|(start, _)| *start != first);
    }

    /// Takes out the item at `position`, unless it is being read.
    pub fn remove(&mut self, position: Position) -> Option<Item> {
        let mut items = self.remove_page(self.around(position)?.0);
        let item = items.extract_if(.., |item| item.position == position).next();
        self.add_pages(&items);
        item
    }

    /// When a page should next be read to find its expired messages, and which. It is put off a
    /// little, the more the deeper the queue, so that mixed lifetimes cause no constant reading.
    #[inline]
    pub fn next_expiry(&self) -> Option<(u64, Position)> {
        let (time, first) = self.expiries.first().filter(|_| self.loading.is_empty())?;
        Some((time.saturating_add(1000 + self.by_first.len() as u64), *first))
    }

    /// The page whose range holds `position`.
    fn around(&self, position: Position) -> Option<(Position, &Page)> {
        let (first, page) = self.by_first.range(..=position).next_back()?;
        (page.last.0 >= position).then_some((*first, page))
    }

    fn add_pages(&mut self, items: &[Item]) {
        // Halves leave room, so that a run of insertions does not split off one page each.
        let length = if items.len() > PAGE_LENGTH { items.len().div_ceil(2) } else { PAGE_LENGTH };
        for items in items.chunks(length) {
            let first = items[0].position;
            let mut page = Page {
                last: Page::origin(first),
                len: 0,
                earliest_expiry: None,
                encoded: Vec::new(),
            };
            items.iter().for_each(|item| page.push(item));
            self.expiries.extend(page.earliest_expiry.map(|time| (time, first)));
            self.len += items.len();
            self.size += items.iter().map(|item| u64::from(item.size)).sum::<u64>();
            self.memory += page.encoded.len();
            self.by_first.insert(first, page);
        }
    }

    fn remove_page(&mut self, first: Position) -> Vec<Item> {
        let Some(page) = self.by_first.remove(&first) else { return Vec::new() };
        let items: Vec<Item> = page.items(first).collect();
        page.earliest_expiry.map(|time| self.expiries.remove(&(time, first)));
        self.len -= items.len();
        self.size -= items.iter().map(|item| u64::from(item.size)).sum::<u64>();
        self.memory -= page.encoded.len();
        items
    }
}

impl Page {
    /// What the first item of a page is compared with.
    fn origin(first: Position) -> (Position, Location) {
        (first.offset(-1), Location::stored(MessageId(0)))
    }

    fn push(&mut self, item: &Item) {
        let (position, location) =
            std::mem::replace(&mut self.last, (item.position, item.location));
        let gap = item.position.steps_from(position) - 1;
        let details =
            [item.size, item.attempts.delivered, item.attempts.failed, item.losses.into()];
        let has_details = details != [0; 4];

        let flags = i64::from(gap > 0) * HAS_GAP + i64::from(has_details) * HAS_DETAILS;
        put(&mut self.encoded, item.location.steps_from(location) << 2 | flags);
        if gap > 0 {
            put(&mut self.encoded, gap);
        }
        if has_details {
            details.into_iter().for_each(|number| put(&mut self.encoded, number));
        }
        self.len += 1;
        self.earliest_expiry = self.earliest_expiry.into_iter().chain(item.expires_at).min();
        if self.len == PAGE_LENGTH {
            self.encoded.shrink_to_fit();
        }
    }

    fn items(&self, first: Position) -> impl Iterator<Item = Item> {
        let (mut position, mut location) = Self::origin(first);
        let mut rest = self.encoded.as_slice();
        std::iter::from_fn(move || {
            let lead: i64 = take(&mut rest)?;
            let gap: i64 = if lead & HAS_GAP == 0 { 0 } else { take(&mut rest)? };
            (position, location) = (position.offset(gap + 1), location.offset(lead >> 2));
            let mut detail =
                || if lead & HAS_DETAILS == 0 { Some(0) } else { take::<u32>(&mut rest) };
            Some(Item {
                position,
                location,
                expires_at: self.earliest_expiry,
                size: detail()?,
                attempts: Attempts { delivered: detail()?, failed: detail()? },
                losses: detail()? as u8,
            })
        })
    }
}

#[inline]
fn put(bytes: &mut Vec<u8>, number: impl VarInt) {
    let mut encoded = [0; 10];
    let size = number.encode_var(&mut encoded);
    bytes.extend_from_slice(&encoded[..size]);
}

#[inline]
fn take<N: VarInt>(bytes: &mut &[u8]) -> Option<N> {
    let (number, size) = N::decode_var(bytes)?;
    *bytes = &bytes[size..];
    Some(number)
}

//! The messages that wait for a consumer, in delivery order.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::entry::{Entry, Position};

#[derive(Debug)]
pub(super) struct Backlog {
    entries: BTreeMap<Position, Entry>,
    bytes: u64,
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
        let last_values =
            last_value_key.map(|property| LastValues { property, positions: HashMap::new() });
        Self { entries: BTreeMap::new(), bytes: 0, expiries: BTreeSet::new(), last_values }
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn get(&self, position: Position) -> Option<&Entry> {
        self.entries.get(&position)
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
        self.bytes += u64::from(entry.size);
        self.entries.insert(entry.position, entry);
        superseded
    }

    pub fn remove(&mut self, position: Position) -> Option<Entry> {
        let entry = self.entries.remove(&position)?;
        self.bytes -= u64::from(entry.size);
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

    /// Removes the message that has waited longest, whatever its priority.
    pub fn pop_oldest(&mut self) -> Option<Entry> {
        let heads =
            (0..Position::LANES).filter_map(|lane| self.first_from(Position::lane_start(lane)));
        self.remove(heads.min_by_key(|position| position.sequence())?)
    }

    fn first_from(&self, start: Position) -> Option<Position> {
        self.entries.range(start..).next().map(|(position, _)| *position)
    }
}

/// How far one consumer has searched the backlog, so that it tests no message twice.
#[derive(Debug, Default)]
pub(super) struct Cursor(Option<Box<Passed>>);

#[derive(Debug)]
struct Passed {
    /// For each lane, the first position that has not been passed over.
    next: [Position; Position::LANES],
    /// Messages that have come back to a place before that.
    returned: BTreeSet<Position>,
}

impl Cursor {
    /// The first message that `is_wanted`. Those before it are not offered again.
    #[inline]
    pub fn find(
        &mut self,
        backlog: &Backlog,
        mut is_wanted: impl FnMut(&Entry) -> bool,
    ) -> Option<Position> {
        if self.0.is_none() {
            let (position, entry) = backlog.entries.first_key_value()?;
            if is_wanted(entry) {
                return Some(*position);
            }
        }
        let passed = self.passed();
        while passed
            .returned
            .first()
            .is_some_and(|first| !backlog.get(*first).is_some_and(&mut is_wanted))
        {
            passed.returned.pop_first();
        }
        let returned = passed.returned.first().copied();

        let mut lane = 0;
        while let Some(head) = backlog.first_from(Position::lane_start(lane)) {
            lane = head.lane() + 1;
            let next = &mut passed.next[head.lane()];
            if returned.is_some_and(|returned| returned < *next) {
                break;
            }
            for (position, entry) in backlog.entries.range(*next..Position::lane_start(lane)) {
                if is_wanted(entry) {
                    return Some(*position);
                }
                *next = position.next();
            }
        }
        returned
    }

    /// Passes over the message that was just found, though it stays in the backlog.
    pub fn pass(&mut self, position: Position) {
        self.passed().next[position.lane()] = position.next();
    }

    pub fn note_return(&mut self, position: Position) {
        if let Some(passed) =
            self.0.as_mut().filter(|passed| position < passed.next[position.lane()])
        {
            passed.returned.insert(position);
        }
    }

    fn passed(&mut self) -> &mut Passed {
        self.0.get_or_insert_with(|| {
            Box::new(Passed {
                next: std::array::from_fn(Position::lane_start),
                returned: BTreeSet::new(),
            })
        })
    }
}

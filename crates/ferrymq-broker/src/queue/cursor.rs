//! How far one consumer has searched the backlog, so that it tests no message twice.

use std::collections::BTreeSet;

use super::backlog::Backlog;
use super::entry::{Entry, Position};

/// Empty until the consumer first passes a message over.
#[derive(Debug, Default)]
pub(super) struct Cursor(Option<Box<Passed>>);

#[derive(Debug)]
struct Passed {
    /// For each lane, the first position that has not been passed over.
    next: [Position; Position::LANES],
    /// Messages that have come back to a place before that.
    returned: BTreeSet<Position>,
}

/// Where a search stopped.
#[derive(Debug, Clone, Copy)]
pub(super) enum Found {
    Wanted(Position),
    /// This must be read before the search can go on.
    OnDisk(Position),
}

impl Cursor {
    /// The first message that `is_wanted`. Those before it are not offered again.
    #[inline]
    pub fn find(
        &mut self,
        backlog: &Backlog,
        mut is_wanted: impl FnMut(&Entry) -> bool,
    ) -> Option<Found> {
        if self.0.is_none() {
            let on_disk = backlog.pages.first_from(Position::lane_start(0));
            match backlog.first_resident() {
                Some(first) if on_disk.is_none_or(|position| first.position < position) => {
                    if is_wanted(first) {
                        return Some(Found::Wanted(first.position));
                    }
                }
                _ => return on_disk.map(Found::OnDisk),
            }
        }
        let passed = self.passed();
        let returned = passed.first_returned(backlog, &mut is_wanted);

        let mut end = Position::lane_start(0);
        while let Some(head) = backlog.first_from(end) {
            end = Position::lane_start(head.lane() + 1);
            let next = &mut passed.next[head.lane()];
            if passed.returned.first().is_some_and(|returned| returned < next) {
                break;
            }
            let on_disk = backlog.pages.first_from(*next).filter(|position| *position < end);
            for (position, entry) in backlog.residents(*next..on_disk.unwrap_or(end)) {
                if is_wanted(entry) {
                    return Some(Found::Wanted(*position));
                }
                *next = position.offset(1);
            }
            if on_disk.is_some() {
                return on_disk.map(Found::OnDisk);
            }
        }
        returned
    }

    /// Passes over the message that was just found, though it stays in the backlog.
    pub fn pass(&mut self, position: Position) {
        self.passed().next[position.lane()] = position.offset(1);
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

impl Passed {
    /// Forgets returned messages that have gone or are not wanted, up to the first that remains.
    fn first_returned(
        &mut self,
        backlog: &Backlog,
        mut is_wanted: impl FnMut(&Entry) -> bool,
    ) -> Option<Found> {
        loop {
            let position = *self.returned.first()?;
            match backlog.get(position) {
                Some(entry) if is_wanted(entry) => return Some(Found::Wanted(position)),
                None if backlog.pages.first_from(position) == Some(position) => {
                    return Some(Found::OnDisk(position));
                }
                _ => self.returned.pop_first(),
            };
        }
    }
}

//! A queue's consumers, and whose turn it is.

use std::collections::VecDeque;
use std::sync::Arc;

use ferrymq_selector::Selector;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Effects;
use super::cursor::Cursor;
use super::entry::{Entry, Position};
use super::groups::Groups;
use super::isolation::Isolation;
use crate::mailbox::Signal;

/// The most that waits for one connection to collect it, whatever the credit. A stalled
/// connection thus keeps little from the others, and a fast one still gets a full write's worth.
const OUTBOX_LENGTH: usize = 1024;
const OUTBOX_BYTES: usize = 512 << 10;

/// A consumer remembers this many messages that it released or refused.
const REMEMBERED: usize = 100_000;

/// Later consumers have higher ids.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ConsumerId(u64);

#[derive(Debug)]
pub(super) struct Consumer {
    pub id: ConsumerId,
    pub signal: Signal,
    pub selector: Option<Arc<Selector>>,
    pub browses: bool,
    /// The link's credit, less what its connection has collected.
    pub credit: usize,
    outbox: VecDeque<Entry>,
    outbox_bytes: usize,
    /// The connection knows that it must collect.
    pub is_signalled: bool,
    pub is_draining: bool,
    /// Its search has stopped at a message on disk.
    pub awaits_page: bool,
    /// Dispatched and not settled, the outbox included.
    pub in_flight: usize,
    pub cursor: Cursor,
    pub isolation: Isolation,
    /// It is in one of the two lines of [`Consumers`].
    in_line: bool,
    releases: FxHashMap<Position, u32>,
    refused: FxHashSet<Position>,
}

impl Consumer {
    #[inline]
    pub fn has_room(&self) -> bool {
        self.outbox.len() < self.credit && !self.is_outbox_full()
    }

    #[inline]
    pub fn is_outbox_full(&self) -> bool {
        self.outbox.len() >= OUTBOX_LENGTH || self.outbox_bytes >= OUTBOX_BYTES
    }

    pub fn is_outbox_empty(&self) -> bool {
        self.outbox.is_empty()
    }

    #[inline]
    pub fn give(&mut self, entry: Entry, effects: &mut Effects) {
        self.outbox_bytes += entry.message.bytes.len();
        self.outbox.push_back(entry);
        self.notify(effects);
    }

    #[inline]
    pub fn notify(&mut self, effects: &mut Effects) {
        if !std::mem::replace(&mut self.is_signalled, true) {
            effects.signals.push(self.signal.clone());
        }
    }

    /// A connection that is draining waits to hear that the search has gone on.
    #[inline]
    pub fn set_awaits_page(&mut self, awaits_page: bool, effects: &mut Effects) {
        if std::mem::replace(&mut self.awaits_page, awaits_page) && !awaits_page && self.is_draining
        {
            self.notify(effects);
        }
    }

    /// Takes back what the outbox holds beyond its first `kept` messages.
    pub fn withdraw(&mut self, kept: usize) -> VecDeque<Entry> {
        let surplus = self.outbox.split_off(kept.min(self.outbox.len()));
        self.outbox_bytes -= surplus.iter().map(|entry| entry.message.bytes.len()).sum::<usize>();
        surplus
    }

    /// Moves as much as there is credit for to the empty `collected`.
    pub fn empty_outbox(&mut self, collected: &mut VecDeque<Entry>) {
        // Only a browser can have more than that.
        let surplus = self.withdraw(self.credit);
        std::mem::swap(collected, &mut self.outbox);
        self.outbox_bytes = surplus.iter().map(|entry| entry.message.bytes.len()).sum();
        self.outbox.extend(surplus);
        self.credit -= collected.len();
    }

    #[inline]
    pub fn wants(&self, entry: &Entry, groups: &mut Groups) -> bool {
        (self.refused.is_empty() || !self.refused.contains(&entry.position))
            && self.selector.as_ref().is_none_or(|selector| entry.message.matches(selector))
            && (self.browses
                || entry.message.group.is_none_or(|group| groups.allows(group, self.id)))
    }

    /// Counts a release, and returns how often this consumer has released that message.
    pub fn count_release(&mut self, position: Position) -> u32 {
        if self.releases.len() >= REMEMBERED {
            self.releases.clear();
        }
        let count = self.releases.entry(position).or_default();
        *count = count.saturating_add(1);
        *count
    }

    pub fn refuse(&mut self, position: Position) {
        if self.refused.len() >= REMEMBERED {
            self.refused.clear();
        }
        self.refused.insert(position);
    }
}

#[derive(Debug, Default)]
pub(super) struct Consumers {
    all: FxHashMap<ConsumerId, Consumer>,
    joined: u64,
    /// Those with room, in the order of their turns.
    line: VecDeque<ConsumerId>,
    /// Those with room who want nothing that is in the backlog.
    unmatched: Vec<ConsumerId>,
    /// The oldest that is not a browser.
    senior: Option<ConsumerId>,
}

impl Consumers {
    pub fn add(
        &mut self,
        signal: Signal,
        selector: Option<Arc<Selector>>,
        browses: bool,
    ) -> ConsumerId {
        self.joined += 1;
        let id = ConsumerId(self.joined);
        let consumer = Consumer {
            id,
            signal,
            selector,
            browses,
            credit: 0,
            outbox: VecDeque::new(),
            outbox_bytes: 0,
            is_signalled: false,
            is_draining: false,
            awaits_page: false,
            in_flight: 0,
            cursor: Cursor::default(),
            isolation: Isolation::default(),
            in_line: false,
            releases: FxHashMap::default(),
            refused: FxHashSet::default(),
        };
        self.all.insert(id, consumer);
        self.senior = self.senior.or((!browses).then_some(id));
        id
    }

    pub fn remove(&mut self, id: ConsumerId) -> Option<Consumer> {
        let consumer = self.all.remove(&id)?;
        self.recall_unmatched();
        self.line.retain(|other| *other != id);
        if self.senior == Some(id) {
            self.senior =
                self.all.values().filter(|other| !other.browses).map(|other| other.id).min();
        }
        Some(consumer)
    }

    #[inline]
    pub fn get_mut(&mut self, id: ConsumerId) -> Option<&mut Consumer> {
        self.all.get_mut(&id)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Consumer> {
        self.all.values_mut()
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn senior(&self) -> Option<ConsumerId> {
        self.senior
    }

    /// Puts a consumer at the end of the line, if it has room and is not waiting already.
    pub fn line_up(&mut self, id: ConsumerId) {
        if let Some(consumer) =
            self.all.get_mut(&id).filter(|found| found.has_room() && !found.in_line)
        {
            consumer.in_line = true;
            self.line.push_back(id);
        }
    }

    /// The first in line who has room.
    #[inline]
    pub fn first(&mut self) -> Option<&mut Consumer> {
        loop {
            let consumer = self.all.get_mut(self.line.front()?)?;
            if consumer.has_room() {
                return self.all.get_mut(self.line.front()?);
            }
            consumer.in_line = false;
            self.line.pop_front();
        }
    }

    /// Sends the first in line to its end.
    #[inline]
    pub fn rotate(&mut self) {
        if self.line.len() > 1 {
            self.line.rotate_left(1);
        }
    }

    /// Takes the first out of the line until something changes.
    pub fn set_first_aside(&mut self) {
        self.unmatched.extend(self.line.pop_front());
    }

    /// Gives those who were set aside their places back.
    #[inline]
    pub fn recall_unmatched(&mut self) {
        while let Some(id) = self.unmatched.pop() {
            self.line.push_front(id);
        }
    }
}

//! The deliveries that a session has sent and the peer has not settled.

use std::collections::VecDeque;

use crate::LinkId;
use crate::id::is_within;

/// Sorted by delivery id. Most are settled in order; one settled early leaves a hole, and holes
/// are swept out when they are the majority.
#[derive(Debug)]
pub(crate) struct Unsettled<T> {
    entries: VecDeque<Entry<T>>,
    holes: usize,
}

#[derive(Debug)]
struct Entry<T> {
    id: u32,
    link: LinkId,
    token: Option<T>,
}

impl<T> Unsettled<T> {
    pub fn new() -> Self {
        Self { entries: VecDeque::new(), holes: 0 }
    }

    #[inline]
    pub fn push(&mut self, id: u32, link: LinkId, token: T) {
        self.entries.push_back(Entry { id, link, token: Some(token) });
    }

    /// Removes the first delivery with an id in `first..=last`.
    #[inline]
    pub fn take_first_in(&mut self, first: u32, last: u32) -> Option<(u32, LinkId, T)> {
        // Ids are ordered by distance from the oldest, which may be further back than serial
        // order can tell.
        let oldest = self.entries.front()?.id;
        let start = if is_within(oldest, first, last) {
            0
        } else {
            let distance = first.wrapping_sub(oldest);
            self.entries.partition_point(|entry| entry.id.wrapping_sub(oldest) < distance)
        };
        let found = self
            .entries
            .range_mut(start..)
            .take_while(|entry| is_within(entry.id, first, last))
            .find_map(|entry| Some((entry.id, entry.link, entry.token.take()?)))?;
        self.holes += 1;
        self.sweep();
        Some(found)
    }

    /// Removes the deliveries of the links that `is_wanted`, in order.
    pub fn take_all(&mut self, is_wanted: impl Fn(LinkId) -> bool) -> Vec<(LinkId, T)> {
        let taken: Vec<_> = self
            .entries
            .iter_mut()
            .filter(|entry| is_wanted(entry.link))
            .filter_map(|entry| Some((entry.link, entry.token.take()?)))
            .collect();
        self.holes += taken.len();
        self.sweep();
        taken
    }

    #[inline]
    fn sweep(&mut self) {
        while self.entries.pop_front_if(|entry| entry.token.is_none()).is_some() {
            self.holes -= 1;
        }
        if self.holes > self.entries.len() / 2 {
            self.entries.retain(|entry| entry.token.is_some());
            self.holes = 0;
        }
    }
}

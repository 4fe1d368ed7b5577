//! The attributes of a sealed segment's messages, which a survey reads in place of the messages.
//!
//! They are kept as *runs*: "every message up to this id has these attributes". A list of runs
//! stays true for any subset of its messages, so it outlasts removals and queues can share it.

use std::ops::RangeInclusive;

use super::contents::Contents;
use super::disk::File;
use super::listing::Listing;
use crate::encoding::{Decoder, Salt, put_attributes, put_number};
use crate::id_set::IdSet;
use crate::{Attributes, MessageId, QueueId, StoreError};

/// Expiry times are rounded down to this many milliseconds, so that neighbours share a run.
const EXPIRY_STEP: u64 = 1000;
/// A queue gets runs of its own if the shared ones outnumber its messages by more than this.
const SHARED_RUNS_PER_MESSAGE: u64 = 4;

#[derive(Clone)]
pub enum Outline {
    /// All messages are alike, so there is nothing to read.
    Uniform(Attributes),
    /// `own` is in queue order.
    Varied { shared: Section, own: Vec<(QueueId, Section)> },
}

/// The place of a list of runs, and its checksum, in the index file.
#[derive(Clone, Copy)]
pub struct Section {
    pub offset: u64,
    pub len: u32,
}

impl Outline {
    /// Outlines the `live` messages among `ids`. `write` adds bytes to the index file.
    pub fn write(
        listing: &Listing,
        ids: RangeInclusive<u64>,
        live: &IdSet,
        contents: &Contents,
        mut write: impl FnMut(&[u8]) -> Result<Section, StoreError>,
    ) -> Result<Self, StoreError> {
        let mut out = Vec::new();
        let shared_runs = put_runs(&mut out, listing, live.within(ids.clone()));
        if shared_runs == 1
            && let Some(first) = live.within(ids.clone()).next()
        {
            return Ok(Self::Uniform(coarse(listing.attributes(first))));
        }
        let shared = write(&out)?;
        let mut own = Vec::new();
        for (id, queue) in &contents.queues {
            let messages = queue.messages.count_within(ids.clone());
            if messages > 0 && messages * SHARED_RUNS_PER_MESSAGE < shared_runs {
                out.clear();
                put_runs(&mut out, listing, queue.messages.within(ids.clone()));
                own.push((*id, write(&out)?));
            }
        }
        own.shrink_to_fit();
        Ok(Self::Varied { shared, own })
    }

    /// Every section, in the order of the file.
    pub fn sections(&self) -> Vec<Section> {
        match self {
            Self::Uniform(_) => Vec::new(),
            Self::Varied { shared, own } => {
                [*shared].into_iter().chain(own.iter().map(|(_, section)| *section)).collect()
            }
        }
    }

    /// Visits `ids`, which ascend and belong to `queue`. `open` opens the index file.
    pub fn survey(
        &self,
        open: impl FnOnce() -> Result<File, StoreError>,
        salt: Salt,
        queue: QueueId,
        mut ids: impl Iterator<Item = MessageId>,
        visit: &mut dyn FnMut(MessageId, Attributes),
    ) -> Result<(), StoreError> {
        let section = match self {
            Self::Uniform(attributes) => {
                ids.for_each(|id| visit(id, *attributes));
                return Ok(());
            }
            Self::Varied { shared, own } => (own.binary_search_by_key(&queue, |(id, _)| *id))
                .map_or(*shared, |position| own[position].1),
        };
        let file = open()?;
        let runs = section.read(&file, salt)?;
        let mut input = Decoder(&runs);
        let (mut last, mut attributes) = (0, Attributes::default());
        let outlined = ids.try_for_each(|id| {
            while last < id.0 {
                last += input.number::<u64>()?;
                attributes = input.attributes()?;
            }
            visit(id, attributes);
            Some(())
        });
        outlined.ok_or_else(|| file.damaged(section.offset, "a message is not outlined"))
    }
}

impl Section {
    pub fn read(self, file: &File, salt: Salt) -> Result<Vec<u8>, StoreError> {
        let mut bytes = file.read_at(self.offset, self.len as usize)?;
        let len = salt.unseal(&bytes).map(<[u8]>::len);
        bytes.truncate(len.ok_or_else(|| file.damaged(self.offset, "an outline fails its check"))?);
        Ok(bytes)
    }
}

fn coarse(attributes: Attributes) -> Attributes {
    match (attributes.expires_at, attributes.deliver_at) {
        (Some(time), None) => {
            Attributes { expires_at: Some(time - time % EXPIRY_STEP), ..attributes }
        }
        _ => attributes,
    }
}

/// Appends the runs of `ids`, and returns their number.
fn put_runs(out: &mut Vec<u8>, listing: &Listing, ids: impl Iterator<Item = MessageId>) -> u64 {
    let mut messages = ids.map(|id| (id, coarse(listing.attributes(id)))).peekable();
    let (mut runs, mut previous) = (0, 0);
    while let Some((id, attributes)) = messages.next() {
        if messages.peek().is_none_or(|(_, next)| *next != attributes) {
            put_number(out, id.0 - previous);
            put_attributes(out, &attributes);
            (runs, previous) = (runs + 1, id.0);
        }
    }
    runs
}

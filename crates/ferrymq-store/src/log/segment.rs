//! A segment's summary, and reading messages out of it.

use std::ops::RangeInclusive;

use bytes::Bytes;

use super::disk::{Access, File, Folder};
use super::header::{SegmentHeader, SegmentName};
use super::index::SparseIndex;
use super::listing::{Entry, Listing};
use super::payload;
use crate::encoding::Salt;
use crate::{Attempts, Attributes, MessageId, QueueId, StoreError, StoredMessage};

/// Messages this close together are fetched in one call. Skipping more would read the messages
/// of interleaved queues many times over.
const MAX_GAP: u32 = 512;
/// The most that one call fetches, unless it is a single message.
const MAX_SPAN: u32 = 256 << 10;

#[derive(Clone)]
pub struct Segment {
    pub name: SegmentName,
    pub salt: Salt,
    /// The end of the last frame.
    pub len: u64,
    /// Covers every message in the segment. The ranges of segments never overlap.
    pub ids: RangeInclusive<u64>,
    /// The size of the largest message.
    pub largest: u32,
    pub index: Index,
}

#[derive(Clone)]
pub enum Index {
    Memory(Listing),
    Sealed(SparseIndex),
}

/// A segment that still grows, or is being replayed.
pub struct OpenSegment {
    pub header: SegmentHeader,
    pub listing: Listing,
}

impl OpenSegment {
    pub fn new(header: SegmentHeader) -> Self {
        Self { header, listing: Listing::default() }
    }

    /// The finished segment, unless it holds no message.
    pub fn close(self, len: u64) -> Option<Segment> {
        Some(Segment {
            name: self.header.name,
            salt: self.header.salt,
            len,
            ids: self.listing.entries.first()?.id.0..=self.listing.entries.last()?.id.0,
            largest: self.listing.entries.iter().map(|entry| entry.len).max()?,
            index: Index::Memory(self.listing),
        })
    }

    /// A copy with only `ids`, which can be read while this segment goes on growing.
    pub fn excerpt(&self, ids: impl Iterator<Item = MessageId>) -> Option<Segment> {
        let mut excerpt = Self::new(self.header);
        ids.for_each(|id| {
            excerpt.listing.push(self.listing.entry(id), &self.listing.attributes(id))
        });
        let len = excerpt.listing.entries.last()?.end().into();
        excerpt.close(len)
    }
}

impl Segment {
    /// The entries of `ids`, which ascend and must all be in this segment.
    pub fn locate(
        &self,
        folder: &Folder,
        ids: impl Iterator<Item = MessageId>,
    ) -> Result<Vec<Entry>, StoreError> {
        match &self.index {
            Index::Memory(listing) => Ok(ids.map(|id| listing.entry(id)).collect()),
            Index::Sealed(index) => {
                let file = folder.open(&self.name.index(), Access::Read)?;
                index.locate(&file, self.salt, ids)
            }
        }
    }

    /// Visits `ids`, which ascend and must all be in this segment and in `queue`.
    pub fn survey(
        &self,
        folder: &Folder,
        queue: QueueId,
        ids: impl Iterator<Item = MessageId>,
        visit: &mut dyn FnMut(MessageId, Attributes),
    ) -> Result<(), StoreError> {
        match &self.index {
            Index::Memory(listing) => {
                ids.for_each(|id| visit(id, listing.attributes(id)));
                Ok(())
            }
            Index::Sealed(index) => {
                let open = || folder.open(&self.name.index(), Access::Read);
                index.outline.survey(open, self.salt, queue, ids, visit)
            }
        }
    }

    /// Verifies the messages at `entries` and hands them to `accept`, with zero attempts.
    pub fn read(
        &self,
        folder: &Folder,
        mut entries: &[Entry],
        mut accept: impl FnMut(StoredMessage) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        let file = folder.open(&self.name.log(), Access::Read)?;
        while let Some(first) = entries.first() {
            let is_near = |pair: &&[Entry]| {
                pair[1].offset - pair[0].end() <= MAX_GAP
                    && pair[1].end() - first.offset <= MAX_SPAN
            };
            let (span, rest) = entries.split_at(1 + entries.windows(2).take_while(is_near).count());
            self.read_span(&file, span, &mut accept)?;
            entries = rest;
        }
        Ok(())
    }

    fn read_span(
        &self,
        file: &File,
        span: &[Entry],
        accept: &mut impl FnMut(StoredMessage) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        let (start, end) = (span[0].offset, span[span.len() - 1].end());
        let buffer = Bytes::from(file.read_at(start.into(), (end - start) as usize)?);
        for entry in span {
            let bytes = &buffer[(entry.offset - start) as usize..][..entry.len as usize];
            let message = payload::decode_message(bytes, self.salt)
                .filter(|message| message.id == entry.id)
                .ok_or_else(|| {
                    let cause = format!("message {} fails its check", entry.id.0);
                    file.damaged(entry.offset.into(), cause)
                })?;
            accept(StoredMessage {
                id: message.id,
                // A body must not keep its neighbours in memory.
                body: match span.len() {
                    1 => buffer.slice_ref(message.body),
                    _ => Bytes::copy_from_slice(message.body),
                },
                attributes: message.attributes,
                attempts: Attempts::default(),
            })?;
        }
        Ok(())
    }
}

//! The index file of a sealed segment: where each message is, and then its [`Outline`].

use bytes::BufMut;

use super::contents::Contents;
use super::disk::{Access, File, Folder};
use super::listing::{Entry, Listing};
use super::outline::{Outline, Section};
use super::segment::Segment;
use crate::encoding::{CHECKSUM_LEN, Decoder, Salt};
use crate::id_set::IdSet;
use crate::{MessageId, StoreError};

const ENTRY_LEN: usize = 16;
/// One look-up reads 1 KiB, and memory holds 8 bytes for every 64 messages.
const BLOCK_ENTRIES: usize = 64;
const BLOCK_LEN: usize = BLOCK_ENTRIES * ENTRY_LEN + CHECKSUM_LEN;

/// What memory holds of an index file.
#[derive(Clone)]
pub struct SparseIndex {
    pub entries: usize,
    /// The length of all listed messages.
    pub listed_bytes: u64,
    /// The first id of each block.
    pub block_starts: Vec<MessageId>,
    pub outline: Outline,
}

impl SparseIndex {
    /// Writes and syncs the index of the segment's `live` messages. Its name is durable after the
    /// folder's next sync.
    pub fn write(
        folder: &Folder,
        segment: &Segment,
        listing: &Listing,
        live: &IdSet,
        contents: &Contents,
    ) -> Result<Self, StoreError> {
        let file = folder.open(&segment.name.index(), Access::Create)?;
        let mut out = file.writer();
        let mut write = |bytes: &[u8]| {
            let offset = out.position();
            out.write(bytes)?;
            out.write(&segment.salt.checksum(bytes).to_le_bytes())?;
            Ok(Section { offset, len: (bytes.len() + CHECKSUM_LEN) as u32 })
        };

        let entries = live.count_within(segment.ids.clone()) as usize;
        let mut block_starts = Vec::with_capacity(entries.div_ceil(BLOCK_ENTRIES));
        let mut ids = live.within(segment.ids.clone()).peekable();
        let mut block = Vec::with_capacity(BLOCK_LEN);
        let mut listed_bytes = 0;
        while let Some(first) = ids.peek() {
            block_starts.push(*first);
            block.clear();
            for entry in ids.by_ref().take(BLOCK_ENTRIES).map(|id| listing.entry(id)) {
                block.put_u64_le(entry.id.0);
                block.put_u32_le(entry.offset);
                block.put_u32_le(entry.len);
                listed_bytes += u64::from(entry.len);
            }
            write(&block)?;
        }
        let outline = Outline::write(listing, segment.ids.clone(), live, contents, write)?;
        out.finish()?;
        file.sync()?;
        Ok(Self { entries, listed_bytes, block_starts, outline })
    }

    pub fn file_len(&self) -> u64 {
        let last = self.outline.sections().pop();
        last.map_or(self.blocks_len(), |last| last.offset + u64::from(last.len))
    }

    fn blocks_len(&self) -> u64 {
        (self.entries * ENTRY_LEN + self.block_starts.len() * CHECKSUM_LEN) as u64
    }

    /// The entries of `ids`, which ascend. Each block that holds one is read once.
    pub fn locate(
        &self,
        file: &File,
        salt: Salt,
        ids: impl Iterator<Item = MessageId>,
    ) -> Result<Vec<Entry>, StoreError> {
        let mut found = Vec::new();
        let mut number = 0;
        let mut block: Vec<Entry> = Vec::new();
        for id in ids {
            if block.last().is_none_or(|last| last.id < id) {
                let following = self.block_starts.partition_point(|start| *start <= id);
                number = following.saturating_sub(1);
                block = self.read_block(file, salt, number)?;
            }
            found.push(Entry::position(&block, id).map(|at| block[at]).ok_or_else(|| {
                let offset = (number * BLOCK_LEN) as u64;
                file.damaged(offset, format!("message {} is not listed", id.0))
            })?);
        }
        Ok(found)
    }

    pub fn read_block(
        &self,
        file: &File,
        salt: Salt,
        number: usize,
    ) -> Result<Vec<Entry>, StoreError> {
        let offset = (number * BLOCK_LEN) as u64;
        let len = (self.blocks_len() - offset).min(BLOCK_LEN as u64);
        let sealed = file.read_at(offset, len as usize)?;
        let decode = |bytes| {
            let mut input = Decoder(bytes);
            Some(Entry { id: MessageId(input.u64()?), offset: input.u32()?, len: input.u32()? })
        };
        let mut entries = Vec::with_capacity(BLOCK_ENTRIES);
        let block = salt.unseal(&sealed);
        let block = block.ok_or_else(|| file.damaged(offset, "an index block fails its check"))?;
        entries.extend(block.chunks_exact(ENTRY_LEN).filter_map(decode));
        Ok(entries)
    }
}

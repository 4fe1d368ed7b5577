//! Where each message of a segment is: in memory at first, in an index file once it is sealed.

use bytes::BufMut;

use super::disk::{Access, File, Folder};
use super::encoding::{CHECKSUM_LEN, Decoder, Salt};
use super::header::SegmentName;
use super::payload::Placed;
use crate::{MessageId, StoreError};

const ENTRY_LEN: usize = 16;
/// One look-up reads 1 KiB, and memory holds 8 bytes for every 64 messages.
const BLOCK_ENTRIES: usize = 64;
const BLOCK_LEN: usize = BLOCK_ENTRIES * ENTRY_LEN + CHECKSUM_LEN;

/// The place of one message in its segment file.
#[derive(Clone, Copy)]
pub struct Entry {
    pub id: MessageId,
    pub offset: u32,
    pub len: u32,
}

impl Entry {
    /// For a message placed in a buffer that starts at `base` in the file.
    pub fn new(base: u64, (id, range): Placed) -> Self {
        // The limits on segments and batches keep a file far below 4 GiB.
        Self { id, offset: (base + range.start as u64) as u32, len: range.len() as u32 }
    }

    pub fn end(&self) -> u32 {
        self.offset + self.len
    }

    pub fn find(entries: &[Self], id: MessageId) -> Option<Self> {
        let position = entries.binary_search_by_key(&id, |entry| entry.id).ok()?;
        Some(entries[position])
    }
}

/// What memory holds of an index file.
#[derive(Clone)]
pub struct SparseIndex {
    pub entries: usize,
    /// The first id of each block.
    pub block_starts: Vec<MessageId>,
}

impl SparseIndex {
    /// Writes and syncs an index file. Its name is durable after the folder's next sync.
    pub fn write(
        folder: &Folder,
        name: SegmentName,
        salt: Salt,
        entries: &[Entry],
    ) -> Result<Self, StoreError> {
        let blocks = entries.chunks(BLOCK_ENTRIES);
        let block_starts = blocks.clone().map(|block| block[0].id).collect();
        let mut out = Vec::with_capacity(blocks.len() * BLOCK_LEN);
        for block in blocks {
            let start = out.len();
            for entry in block {
                out.put_u64_le(entry.id.0);
                out.put_u32_le(entry.offset);
                out.put_u32_le(entry.len);
            }
            salt.seal(&mut out, start);
        }
        let file = folder.open(&name.index(), Access::Create)?;
        file.write_at(&out, 0)?;
        file.sync()?;
        Ok(Self { entries: entries.len(), block_starts })
    }

    pub fn file_len(&self) -> u64 {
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
            found.push(Entry::find(&block, id).ok_or_else(|| {
                let offset = (number * BLOCK_LEN) as u64;
                file.damaged(offset, format!("message {} is not listed", id.0))
            })?);
        }
        Ok(found)
    }

    fn read_block(&self, file: &File, salt: Salt, number: usize) -> Result<Vec<Entry>, StoreError> {
        let offset = (number * BLOCK_LEN) as u64;
        let len = (self.file_len() - offset).min(BLOCK_LEN as u64);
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

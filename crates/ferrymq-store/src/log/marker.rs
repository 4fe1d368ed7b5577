//! The marker file, which says how far the log is known to be synced.
//!
//! It is apart from the segments so that whatever cuts, zeroes or deletes the end of the log
//! does not take the evidence too.

use bytes::BufMut;

use super::disk::{Access, File, Folder};
use super::envelope;
use crate::StoreError;
use crate::encoding::{CHECKSUM_LEN, PREAMBLE_LEN};

pub const FILE: &str = "marker";
const MAGIC: &[u8; 8] = b"FERRYMRK";
const MARK_LEN: usize = PREAMBLE_LEN + 2 * 8 + CHECKSUM_LEN;
/// The two slots are in different sectors.
const SLOT_LEN: usize = 4096;

/// This segment exists, and the frames up to this sequence number are synced.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mark {
    pub segment: u64,
    pub sequence: u64,
}

impl Mark {
    /// The later of the two slots. A crash can tear one of them.
    pub fn read(folder: &Folder) -> Result<Self, StoreError> {
        Self::read_slots(folder).map(|(mark, _)| mark)
    }

    /// Like [`Self::read`], with the offset of a slot that is torn.
    pub fn read_slots(folder: &Folder) -> Result<(Self, Option<u64>), StoreError> {
        let file = folder.open(FILE, Access::Read)?;
        let bytes = file.read_at(0, SLOT_LEN + MARK_LEN)?;
        let [first, second] = [0, SLOT_LEN].map(|offset| {
            envelope::unwrap(MAGIC, &file, &bytes[offset..][..MARK_LEN], |input| {
                let (segment, sequence) = (input.u64()?, input.u64()?);
                Some(Self { segment, sequence })
            })
        });
        match (first, second) {
            (Ok(first), Ok(second)) => Ok((first.max(second), None)),
            (Err(_), Ok(second)) => Ok((second, Some(0))),
            (first, Err(_)) => Ok((first?, Some(SLOT_LEN as u64))),
        }
    }

    fn encode(self) -> Vec<u8> {
        envelope::wrap(MAGIC, |out| {
            out.put_u64_le(self.segment);
            out.put_u64_le(self.sequence);
        })
    }
}

/// Overwrites one slot until that is synced, then the other, so one always holds a durable mark.
pub struct Marker {
    file: File,
    slot: usize,
    written: Mark,
    synced: Mark,
}

impl Marker {
    pub fn create(folder: &Folder, mark: Mark) -> Result<Self, StoreError> {
        let mut bytes = mark.encode();
        bytes.resize(SLOT_LEN, 0);
        bytes.extend_from_within(..MARK_LEN);
        Ok(Self { file: folder.replace(FILE, &bytes)?, slot: 0, written: mark, synced: mark })
    }

    /// Writes a mark that survives the process, but not yet a power loss.
    pub fn write(&mut self, mark: Mark) -> Result<(), StoreError> {
        if mark != self.written {
            let offset = (self.slot * SLOT_LEN) as u64;
            self.file.write_at(&mark.encode(), offset)?;
            self.written = mark;
        }
        Ok(())
    }

    pub fn sync(&mut self) -> Result<(), StoreError> {
        if self.synced != self.written {
            self.file.sync()?;
            self.synced = self.written;
            self.slot = 1 - self.slot;
        }
        Ok(())
    }

    pub fn synced(&self) -> Mark {
        self.synced
    }
}

//! Writing frames to the end of a segment file.

use std::mem;

use super::disk::{File, Folder};
use super::header::{FrameHeader, SegmentHeader};
use super::listing::{Entry, Listing};
use super::payload;
use super::tuning::Tuning;
use crate::batch::Operation;
use crate::{MessageId, StoreError};

pub struct Appender {
    pub header: SegmentHeader,
    /// The end of the last whole frame.
    pub len: u64,
    /// The sequence number of the last whole frame.
    pub written: u64,
    /// The sequence number of the last synced frame.
    pub synced: u64,
    file: File,
    /// The end of the file, padding included.
    file_len: u64,
    /// The unwritten part of the open frame, which starts with room for its header.
    buffer: Vec<u8>,
    /// How much of the open frame has left the buffer.
    spilled: usize,
    payload_hasher: crc32fast::Hasher,
    tuning: Tuning,
}

impl Appender {
    /// Durably creates an empty segment in a new file.
    pub fn create(
        folder: &Folder,
        header: SegmentHeader,
        tuning: Tuning,
    ) -> Result<Self, StoreError> {
        Self::new(folder.replace(&header.name.log(), &header.empty_segment())?, header, tuning)
    }

    /// For a file that starts with [`SegmentHeader::empty_segment`].
    pub fn new(file: File, header: SegmentHeader, tuning: Tuning) -> Result<Self, StoreError> {
        Ok(Self {
            file_len: file.len()?,
            file,
            header,
            len: SegmentHeader::LEN as u64,
            written: header.first_sequence - 1,
            synced: header.first_sequence - 1,
            buffer: vec![0; FrameHeader::LEN],
            spilled: 0,
            payload_hasher: header.salt.hasher(),
            tuning,
        })
    }

    /// The size of the open frame's payload.
    pub fn payload_len(&self) -> usize {
        self.spilled + self.buffer.len() - FrameHeader::LEN
    }

    /// Adds an operation to the open frame. An append gets `id`, and is added to `listing`.
    pub fn push(
        &mut self,
        operation: &Operation,
        id: MessageId,
        listing: &mut Listing,
    ) -> Result<(), StoreError> {
        if self.buffer.len() >= self.tuning.buffer_bytes {
            self.hash_buffer();
            self.write_buffer()?;
            self.spilled += self.buffer.len();
            self.buffer.clear();
        }
        let placed = payload::encode(&mut self.buffer, operation, id, self.header.salt);
        if let (Some(placed), Operation::Append(_, attributes, _)) = (placed, operation) {
            listing.push(Entry::new(self.len + self.spilled as u64, placed), attributes);
        }
        Ok(())
    }

    /// Writes the open frame, unless it is empty. A frame that fits the buffer takes one call.
    pub fn end_frame(&mut self) -> Result<(), StoreError> {
        let payload_len = self.payload_len();
        if payload_len == 0 {
            return Ok(());
        }
        self.hash_buffer();
        let hasher = mem::replace(&mut self.payload_hasher, self.header.salt.hasher());
        let header = FrameHeader {
            sequence: self.written + 1,
            synced: self.synced,
            payload_len: payload_len as u32,
            payload_checksum: hasher.finalize(),
        };
        let header = header.encode(self.header.salt);
        let end = self.len + (FrameHeader::LEN + payload_len) as u64;
        self.buffer.extend(FrameHeader::END.encode(self.header.salt));
        if self.spilled == 0 {
            self.buffer[..FrameHeader::LEN].copy_from_slice(&header);
            self.pad();
        } else {
            self.file.write_at(&header, self.len)?;
        }
        self.write_buffer()?;

        self.len = end;
        self.written += 1;
        self.spilled = 0;
        self.buffer.clear();
        self.buffer.shrink_to(4 * self.tuning.buffer_bytes);
        self.buffer.resize(FrameHeader::LEN, 0);
        Ok(())
    }

    pub fn sync(&mut self) -> Result<(), StoreError> {
        if self.synced < self.written {
            self.file.sync()?;
            self.synced = self.written;
        }
        Ok(())
    }

    /// Follows a small frame that grows the file with zeros. The next frames then overwrite
    /// allocated blocks, and their syncs need not touch the file system's journal.
    fn pad(&mut self) {
        let padding = self.tuning.padding_bytes;
        let grows = self.len + self.buffer.len() as u64 > self.file_len;
        if grows && self.buffer.len() <= padding / 3 {
            self.buffer.resize(self.buffer.len() + padding, 0);
        }
    }

    fn hash_buffer(&mut self) {
        let header_len = FrameHeader::LEN.saturating_sub(self.spilled);
        self.payload_hasher.update(&self.buffer[header_len..]);
    }

    fn write_buffer(&mut self) -> Result<(), StoreError> {
        let offset = self.len + self.spilled as u64;
        self.file.write_at(&self.buffer, offset)?;
        self.file_len = self.file_len.max(offset + self.buffer.len() as u64);
        Ok(())
    }
}

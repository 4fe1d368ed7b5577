//! Reading one segment's frames back into the contents.

use std::io::{self, ErrorKind, Read};

use bytes::Bytes;

use super::contents::Contents;
use super::disk::{Access, File, Folder, PIECE_LEN};
use super::header::{FrameHeader, SegmentHeader, SegmentName};
use super::listing::Entry;
use super::payload;
use super::segment::OpenSegment;
use crate::batch::Operation;
use crate::encoding::{Decoder, Salt};
use crate::{MessageId, StoreError};

/// A segment, read up to its first frame that is missing or not valid.
pub struct Replayed {
    pub file: File,
    pub segment: OpenSegment,
    /// The end of the last valid frame.
    pub len: u64,
    /// The sequence number that the next frame would have.
    pub next_sequence: u64,
    /// The end of the last frame that the marker covers.
    pub marked_len: u64,
}

impl Replayed {
    pub fn read(
        folder: &Folder,
        name: SegmentName,
        marked_sequence: u64,
        contents: &mut Contents,
    ) -> Result<Self, StoreError> {
        let file = folder.open(&name.log(), Access::Read)?;
        let header = SegmentHeader::read(&file, name)?;
        let mut replayed = Self::new(file, header);
        replayed.advance(marked_sequence, contents)?;
        Ok(replayed)
    }

    /// A segment of which nothing is read yet.
    pub fn new(file: File, header: SegmentHeader) -> Self {
        let (segment, len) = (OpenSegment::new(header), SegmentHeader::LEN as u64);
        Self { file, segment, len, next_sequence: header.first_sequence, marked_len: len }
    }

    /// Applies the valid frames that follow, and returns whether there was one.
    pub fn advance(
        &mut self,
        marked_sequence: u64,
        contents: &mut Contents,
    ) -> Result<bool, StoreError> {
        let (old_len, salt) = (self.len, self.segment.header.salt);
        let mut input = self.file.stream(self.len)?;
        loop {
            let payload = match read_frame(&mut input, salt, self.next_sequence) {
                Ok(Some(payload)) => payload,
                Err(error) if error.kind() != ErrorKind::UnexpectedEof => {
                    return Err(self.file.read_error(self.len, error));
                }
                _ => return Ok(self.len > old_len),
            };
            let start = self.len + FrameHeader::LEN as u64;
            apply(&payload, start, &mut self.segment, contents)
                .ok_or_else(|| self.file.damaged(self.len, "a frame holds an unknown operation"))?;
            self.len = start + payload.len() as u64;
            if self.next_sequence <= marked_sequence {
                self.marked_len = self.len;
            }
            self.next_sequence += 1;
        }
    }

    /// Every valid frame header or end mark after the last valid frame, with its offset.
    pub fn later_headers(&self) -> Result<Vec<(u64, FrameHeader)>, StoreError> {
        let salt = self.segment.header.salt;
        let mut input = self.file.stream(self.len)?;
        let (mut headers, mut offset) = (Vec::new(), self.len);
        let mut piece = Vec::new();
        loop {
            let read = input.by_ref().take(PIECE_LEN as u64).read_to_end(&mut piece);
            if read.map_err(|error| self.file.read_error(offset, error))? == 0 {
                return Ok(headers);
            }
            for at in memchr::memmem::find_iter(&piece, &salt.0.to_le_bytes()) {
                let bytes = piece[at..].get(..FrameHeader::LEN);
                let header = bytes.and_then(|bytes| FrameHeader::decode(bytes, salt));
                headers.extend(header.map(|header| (offset + at as u64, header)));
            }
            // A header may start in this piece and end in the next.
            let searched = piece.len().saturating_sub(FrameHeader::LEN - 1);
            piece.drain(..searched);
            offset += searched as u64;
        }
    }

    /// Whether the frame at which reading stopped had been synced, as `synced` or one of the
    /// `later` headers says.
    pub fn stops_short(&self, synced: u64, later: &[(u64, FrameHeader)]) -> bool {
        // Unsynced writes reach the disk in any order, so a later valid frame proves nothing by
        // being there. Only what it says was synced counts.
        self.next_sequence <= synced
            || later.iter().rev().any(|(_, header)| self.next_sequence <= header.synced)
    }

    pub fn is_at_end_mark(&self) -> bool {
        let end_mark = FrameHeader::END.encode(self.segment.header.salt);
        self.file.read_at(self.len, FrameHeader::LEN).is_ok_and(|bytes| bytes == end_mark)
    }

    /// An id above every one that this segment has seen.
    pub fn next_message(&self) -> MessageId {
        let last = self.segment.listing.entries.last();
        last.map_or(self.segment.header.first_message, |last| MessageId(last.id.0 + 1))
    }

    /// The error for when the frame at which reading stopped is known to have been synced.
    pub fn lost_frame(&self) -> StoreError {
        let sequence = self.next_sequence;
        let cause = format!("frame {sequence} was synced, but is missing or fails its check");
        self.file.damaged(self.len, cause)
    }
}

/// The next frame's payload, if `input` starts with a valid frame `sequence`.
fn read_frame(input: &mut impl Read, salt: Salt, sequence: u64) -> io::Result<Option<Bytes>> {
    let mut bytes = [0; FrameHeader::LEN];
    input.read_exact(&mut bytes)?;
    let Some(header) = FrameHeader::decode(&bytes, salt)
        .filter(|header| header.sequence == sequence && header.payload_len > 0)
    else {
        return Ok(None);
    };
    let mut payload = vec![0; header.payload_len as usize];
    input.read_exact(&mut payload)?;
    Ok((salt.checksum(&payload) == header.payload_checksum).then(|| payload.into()))
}

fn apply(
    payload: &Bytes,
    offset: u64,
    segment: &mut OpenSegment,
    contents: &mut Contents,
) -> Option<()> {
    let mut input = Decoder(payload);
    let first_message = segment.header.first_message;
    while !input.0.is_empty() {
        let (operation, placed) = payload::decode(payload, &mut input)?;
        let entry = placed.map(|placed| Entry::new(offset, placed));
        let id = entry.map_or(first_message, |entry| entry.id);
        contents.apply(&operation, id, first_message);
        if let (Some(entry), Operation::Append(_, attributes, _)) = (entry, &operation) {
            segment.listing.push(entry, attributes);
        }
    }
    Some(())
}

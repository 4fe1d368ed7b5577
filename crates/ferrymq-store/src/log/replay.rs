//! Reading one segment's frames back into the contents.

use std::io::{BufReader, Read};

use bytes::Bytes;

use super::contents::Contents;
use super::disk::{Access, File, Folder};
use super::encoding::Decoder;
use super::header::{FrameHeader, SegmentHeader, SegmentName};
use super::listing::Entry;
use super::payload;
use super::segment::OpenSegment;
use crate::batch::Operation;
use crate::{MessageId, StoreError};

const READ_AHEAD: usize = 256 << 10;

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
        let file = folder.open(&name.log(), Access::Write)?;
        let header = SegmentHeader::read(&file, name)?;
        let mut segment = OpenSegment::new(header);
        let mut len = SegmentHeader::LEN as u64;
        let mut marked_len = len;
        let mut sequence = header.first_sequence;

        let file_len = file.len()?;
        let mut input = BufReader::with_capacity(READ_AHEAD, file.stream(len, file_len));
        while let Some(payload) = read_frame(&mut input, file_len - len, &header, sequence)
            .map_err(|error| file.read_error(len, error))?
        {
            let start = len + FrameHeader::LEN as u64;
            apply(&payload, start, &mut segment, contents)
                .ok_or_else(|| file.damaged(len, "a frame holds an unknown operation"))?;
            len = start + payload.len() as u64;
            if sequence <= marked_sequence {
                marked_len = len;
            }
            sequence += 1;
        }
        drop(input);
        Ok(Self { file, segment, len, next_sequence: sequence, marked_len })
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

/// The next frame's payload, if the `remaining` bytes start with a valid frame `sequence`.
fn read_frame(
    input: &mut impl Read,
    remaining: u64,
    segment: &SegmentHeader,
    sequence: u64,
) -> std::io::Result<Option<Bytes>> {
    let Some(room) = remaining.checked_sub(FrameHeader::LEN as u64) else {
        return Ok(None);
    };
    let mut bytes = [0; FrameHeader::LEN];
    input.read_exact(&mut bytes)?;
    let Some(header) = FrameHeader::decode(&bytes, segment.salt)
        .filter(|header| header.sequence == sequence && u64::from(header.payload_len) <= room)
    else {
        return Ok(None);
    };
    let mut payload = vec![0; header.payload_len as usize];
    input.read_exact(&mut payload)?;
    Ok((segment.salt.checksum(&payload) == header.payload_checksum).then(|| payload.into()))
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

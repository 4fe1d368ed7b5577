//! The names of segment files, and the headers of segments and frames.

use std::hash::{BuildHasher, RandomState};

use bytes::BufMut;

use super::disk::File;
use super::envelope;
use crate::encoding::{CHECKSUM_LEN, Decoder, PREAMBLE_LEN, Salt};
use crate::{MessageId, StoreError};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SegmentName {
    /// The segment's place in the log, from 1.
    pub number: u64,
    /// Zero as first written, and one more after each compaction.
    pub generation: u64,
}

impl SegmentName {
    pub fn original(number: u64) -> Self {
        Self { number, generation: 0 }
    }

    pub fn file(self, extension: &str) -> String {
        format!("{:010}-{}.{extension}", self.number, self.generation)
    }

    pub fn log(self) -> String {
        self.file("log")
    }

    pub fn index(self) -> String {
        self.file("idx")
    }

    /// The segment that a log, an index or a draft of one belongs to.
    pub fn of_file(file: &str) -> Option<Self> {
        let file = file.strip_suffix(".tmp").unwrap_or(file);
        let (number, generation) = file.split_once('.')?.0.split_once('-')?;
        let name = Self { number: number.parse().ok()?, generation: generation.parse().ok()? };
        (file == name.log() || file == name.index()).then_some(name)
    }
}

#[derive(Clone, Copy)]
pub struct SegmentHeader {
    pub name: SegmentName,
    pub salt: Salt,
    /// The sequence number of the first frame.
    pub first_sequence: u64,
    /// No message in the segment has a lower id.
    pub first_message: MessageId,
}

impl SegmentHeader {
    pub const LEN: usize = PREAMBLE_LEN + 5 * 8 + CHECKSUM_LEN;
    const MAGIC: &[u8; 8] = b"FERRYLOG";

    pub fn new(name: SegmentName, first_sequence: u64, first_message: MessageId) -> Self {
        Self {
            name,
            // `RandomState` is seeded by the operating system. An odd salt never matches padding.
            salt: Salt(RandomState::new().hash_one(name) | 1),
            first_sequence,
            first_message,
        }
    }

    /// The bytes of a segment without frames: this header and an end mark.
    pub fn empty_segment(&self) -> Vec<u8> {
        let mut out = envelope::wrap(Self::MAGIC, |out| {
            out.put_u64_le(self.name.number);
            out.put_u64_le(self.name.generation);
            out.put_u64_le(self.salt.0);
            out.put_u64_le(self.first_sequence);
            out.put_u64_le(self.first_message.0);
        });
        out.extend(FrameHeader::END.encode(self.salt));
        out
    }

    pub fn read(file: &File, name: SegmentName) -> Result<Self, StoreError> {
        let bytes = file.read_at(0, Self::LEN)?;
        let header = envelope::unwrap(Self::MAGIC, file, &bytes, |input| {
            Some(Self {
                name: SegmentName { number: input.u64()?, generation: input.u64()? },
                salt: Salt(input.u64()?),
                first_sequence: input.u64()?,
                first_message: MessageId(input.u64()?),
            })
        })?;
        if header.name != name {
            return Err(file.damaged(0, format!("it has the header of {}", header.name.log())));
        }
        Ok(header)
    }

    /// Stands in for a bad header: enough to read the frames, given the salt or a first frame.
    pub fn from_first_frame(file: &File, name: SegmentName, salt: Option<Salt>) -> Option<Self> {
        let bytes = file.read_at(Self::LEN as u64, FrameHeader::LEN).ok()?;
        let frame_salt = salt.or(Decoder(&bytes).u64().map(Salt))?;
        let first_sequence = FrameHeader::decode(&bytes, frame_salt)
            // After an end mark no frame is due.
            .map(|frame| if frame.frame_len() == 0 { u64::MAX } else { frame.sequence });
        // The first frame of some other file must not be replayed under this name.
        let has_header = file
            .read_at(0, Self::LEN)
            .is_ok_and(|bytes| envelope::unwrap(Self::MAGIC, file, &bytes, |_| Some(())).is_ok());
        (salt.is_some() || (first_sequence.is_some() && !has_header)).then_some(Self {
            name,
            salt: frame_salt,
            first_sequence: first_sequence.unwrap_or(0),
            first_message: MessageId(0),
        })
    }
}

pub struct FrameHeader {
    pub sequence: u64,
    /// The last sequence number that had been synced when this frame was written.
    pub synced: u64,
    pub payload_len: u32,
    pub payload_checksum: u32,
}

impl FrameHeader {
    pub const LEN: usize = 3 * 8 + 2 * 4 + CHECKSUM_LEN;
    /// Written behind each frame and overwritten by the next. It tells the old bytes of a reused
    /// file from a torn write.
    pub const END: Self = Self { sequence: 0, synced: 0, payload_len: 0, payload_checksum: 0 };

    /// The length of the whole frame; zero for [`Self::END`].
    pub fn frame_len(&self) -> usize {
        match self.payload_len {
            0 => 0,
            len => Self::LEN + len as usize,
        }
    }

    pub fn encode(&self, salt: Salt) -> Vec<u8> {
        let mut out = Vec::with_capacity(Self::LEN);
        out.put_u64_le(salt.0);
        out.put_u64_le(self.sequence);
        out.put_u64_le(self.synced);
        out.put_u32_le(self.payload_len);
        out.put_u32_le(self.payload_checksum);
        salt.seal(&mut out, 0);
        out
    }

    pub fn decode(bytes: &[u8], salt: Salt) -> Option<Self> {
        if !bytes.starts_with(&salt.0.to_le_bytes()) {
            return None;
        }
        let mut input = Decoder(salt.unseal(bytes)?);
        let _salt = input.u64()?;
        Some(Self {
            sequence: input.u64()?,
            synced: input.u64()?,
            payload_len: input.u32()?,
            payload_checksum: input.u32()?,
        })
    }
}

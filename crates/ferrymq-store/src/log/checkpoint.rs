//! The checkpoint file: the contents at the start of a segment, and a summary of each sealed one.

use std::sync::Arc;

use bytes::{BufMut, Bytes};
use roaring::RoaringTreemap;

use super::contents::{Contents, Queue};
use super::disk::{Access, Folder};
use super::encoding::{self, Decoder, Salt, put_bytes, put_list, put_number};
use super::header::SegmentName;
use super::index::SparseIndex;
use super::payload::{put_attempts, take_attempts};
use super::segment::{Index, Segment};
use crate::{MessageId, QueueId, StoreError};

pub const FILE: &str = "checkpoint";
const MAGIC: &[u8; 8] = b"FERRYCKP";

/// The result of every frame before segment `next_segment`. All of them are synced.
pub struct Snapshot {
    pub next_segment: u64,
    pub contents: Contents,
}

/// Durably replaces the checkpoint. Every segment must be sealed.
pub fn write(
    folder: &Folder,
    snapshot: &Snapshot,
    segments: &[Arc<Segment>],
) -> Result<(), StoreError> {
    let bytes = encoding::wrap(MAGIC, |out| {
        put_number(out, snapshot.next_segment);
        put_list(out, &snapshot.contents.queues, put_queue);
        put_list(out, &snapshot.contents.records, |out, (key, value)| {
            put_bytes(out, key);
            put_bytes(out, value);
        });
        put_list(out, segments, |out, segment| put_segment(out, segment));
    });
    folder.replace(FILE, &bytes).map(drop)
}

pub fn read(folder: &Folder) -> Result<(Snapshot, Vec<Arc<Segment>>), StoreError> {
    let file = folder.open(FILE, Access::Read)?;
    encoding::unwrap(MAGIC, &file, &file.read_from(0)?, |input| {
        let snapshot = Snapshot {
            next_segment: input.number()?,
            contents: Contents {
                queues: input.list(take_queue)?,
                records: input.list(|input| Some((take_bytes(input)?, take_bytes(input)?)))?,
            },
        };
        Some((snapshot, input.list(take_segment)?))
    })
}

fn take_bytes(input: &mut Decoder) -> Option<Bytes> {
    input.bytes().map(Bytes::copy_from_slice)
}

fn put_queue(out: &mut Vec<u8>, (id, queue): (&QueueId, &Queue)) {
    put_number(out, id.0);
    put_bytes(out, &queue.definition);
    let written = queue.messages.serialize_into(&mut *out);
    written.expect("writing to a vector cannot fail");
    put_list(out, &queue.attempts, |out, (message, attempts)| {
        put_attempts(out, *message, *attempts);
    });
}

fn take_queue(input: &mut Decoder) -> Option<(QueueId, Queue)> {
    let id = QueueId(input.number()?);
    let queue = Queue {
        definition: take_bytes(input)?,
        messages: RoaringTreemap::deserialize_from(&mut input.0).ok()?,
        attempts: input.list(take_attempts)?,
    };
    Some((id, queue))
}

fn put_segment(out: &mut Vec<u8>, segment: &Segment) {
    let Index::Sealed(index) = &segment.index else {
        unreachable!("segments are sealed before they are checkpointed");
    };
    put_number(out, segment.name.number);
    put_number(out, segment.name.generation);
    out.put_u64_le(segment.salt.0);
    put_number(out, segment.len);
    put_number(out, *segment.ids.start());
    put_number(out, *segment.ids.end());
    put_number(out, segment.largest.into());
    put_number(out, index.entries as u64);
    put_list(out, &index.block_starts, |out, id| put_number(out, id.0));
}

fn take_segment(input: &mut Decoder) -> Option<Arc<Segment>> {
    Some(Arc::new(Segment {
        name: SegmentName { number: input.number()?, generation: input.number()? },
        salt: Salt(input.u64()?),
        len: input.number()?,
        ids: input.number()?..=input.number()?,
        largest: input.number()?,
        index: Index::Sealed(SparseIndex {
            entries: input.number()?,
            block_starts: input.list(|input| input.number().map(MessageId))?,
        }),
    }))
}

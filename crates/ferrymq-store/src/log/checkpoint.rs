//! The checkpoint file: the contents at the start of a segment, and a summary of each sealed one.

use std::sync::Arc;

use bytes::{BufMut, Bytes};
use roaring::RoaringBitmap;

use super::contents::{Contents, Queue};
use super::disk::{Access, Folder};
use super::encoding::{self, Decoder, Salt, put_bytes, put_list, put_number};
use super::header::SegmentName;
use super::index::SparseIndex;
use super::outline::{Outline, Section};
use super::payload::{put_attempts, put_attributes, take_attempts, take_attributes};
use super::segment::{Index, Segment};
use crate::id_set::IdSet;
use crate::{MessageId, QueueId, StoreError};

pub const FILE: &str = "checkpoint";
const MAGIC: &[u8; 8] = b"FERRYCKP";
const UNIFORM: u8 = 0;
const VARIED: u8 = 1;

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
                has_every_queue: false,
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
    put_list(out, &queue.messages.chunks, |out, (high, chunk)| {
        put_number(out, *high);
        chunk.serialize_into(out).expect("writing to a vector cannot fail");
    });
    put_list(out, &queue.attempts, |out, (message, attempts)| {
        put_attempts(out, *message, *attempts);
    });
}

fn take_queue(input: &mut Decoder) -> Option<(QueueId, Queue)> {
    let id = QueueId(input.number()?);
    let queue = Queue {
        definition: take_bytes(input)?,
        messages: IdSet { chunks: input.list(take_chunk)? },
        attempts: input.list(take_attempts)?,
    };
    Some((id, queue))
}

fn take_chunk(input: &mut Decoder) -> Option<(u64, Arc<RoaringBitmap>)> {
    Some((input.number()?, Arc::new(RoaringBitmap::deserialize_from(&mut input.0).ok()?)))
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
    match &index.outline {
        Outline::Uniform(attributes) => {
            out.push(UNIFORM);
            put_attributes(out, attributes);
        }
        Outline::Varied { shared, own } => {
            out.push(VARIED);
            put_section(out, *shared);
            put_list(out, own, |out, (queue, section)| {
                put_number(out, queue.0);
                put_section(out, *section);
            });
        }
    }
}

fn put_section(out: &mut Vec<u8>, section: Section) {
    put_number(out, section.offset);
    put_number(out, section.len.into());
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
            outline: take_outline(input)?,
        }),
    }))
}

fn take_outline(input: &mut Decoder) -> Option<Outline> {
    let section =
        |input: &mut Decoder| Some(Section { offset: input.number()?, len: input.number()? });
    match input.u8()? {
        UNIFORM => take_attributes(input).map(Outline::Uniform),
        VARIED => Some(Outline::Varied {
            shared: section(input)?,
            own: input.list(|input| Some((QueueId(input.number()?), section(input)?)))?,
        }),
        _ => None,
    }
}

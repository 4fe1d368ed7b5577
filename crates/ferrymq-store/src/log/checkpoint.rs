//! The checkpoint file: the contents at the start of a segment, and a summary of each sealed one.

use std::io::Read;
use std::sync::Arc;

use bytes::BufMut;
use roaring::RoaringBitmap;

use super::contents::{Contents, Queue};
use super::disk::{Access, File, Folder};
use super::envelope::{self, FORMAT_VERSION};
use super::header::SegmentName;
use super::index::SparseIndex;
use super::outline::{Outline, Section};
use super::payload::{put_attempts, take_attempts};
use super::segment::{Index, Segment};
use crate::blocks::{BlockEncoder, BlockReader};
use crate::encoding::{
    Decoder, PREAMBLE_LEN, Salt, preamble, put_attributes, put_bytes, put_list, put_number,
};
use crate::id_set::IdSet;
use crate::{MessageId, QueueId, StoreError};

pub const FILE: &str = "checkpoint";
/// The last checkpoint before which files were deleted. With the log after it, it gives the same
/// contents as the newest, so salvage can fall back on it.
pub const COPY: &str = "checkpoint.copy";
const MAGIC: &[u8; 8] = b"FERRYCKP";
const UNIFORM: u8 = 0;
const VARIED: u8 = 1;

/// The result of every frame before segment `next_segment`. All of them are synced.
pub struct Snapshot {
    pub next_segment: u64,
    pub contents: Contents,
}

impl Snapshot {
    pub fn empty() -> Self {
        Self { next_segment: 1, contents: Contents::default() }
    }
}

/// Durably replaces the checkpoint `name`, a block at a time. Every segment must be sealed.
pub fn write(
    folder: &Folder,
    name: &str,
    snapshot: &Snapshot,
    segments: &[Arc<Segment>],
) -> Result<(), StoreError> {
    let Contents { queues, records, .. } = &snapshot.contents;
    folder.replace_in_pieces(name, |file| {
        file.write(&preamble(MAGIC, FORMAT_VERSION))?;
        let mut blocks = BlockEncoder::default();
        let mut block = |fill: &dyn Fn(&mut Vec<u8>)| file.write(blocks.next(fill));
        block(&|out| {
            put_number(out, snapshot.next_segment);
            for count in [queues.len(), records.len(), segments.len()] {
                put_number(out, count as u64);
            }
        })?;
        queues.iter().try_for_each(|queue| block(&|out| put_queue(out, queue)))?;
        for (key, value) in records {
            block(&|out| [key, value].into_iter().for_each(|bytes| put_bytes(out, bytes)))?;
        }
        segments.iter().try_for_each(|segment| block(&|out| put_segment(out, segment)))
    })
}

pub fn read(folder: &Folder, name: &str) -> Result<(Snapshot, Vec<Arc<Segment>>), StoreError> {
    let file = folder.open(name, Access::Read)?;
    envelope::check_preamble(MAGIC, &file, &file.read_at(0, PREAMBLE_LEN)?)?;
    let blocks = &mut BlockReader::new(file.stream(PREAMBLE_LEN as u64)?);
    let (next_segment, queues, records, segments): (u64, u64, u64, u64) =
        take_block(&file, blocks, |input| {
            Some((input.number()?, input.number()?, input.number()?, input.number()?))
        })?;
    let take_record = |input: &mut Decoder| Some((input.owned_bytes()?, input.owned_bytes()?));
    let contents = Contents {
        queues: take_blocks(&file, blocks, queues, take_queue)?,
        records: take_blocks(&file, blocks, records, take_record)?,
        has_every_queue: false,
    };
    Ok((Snapshot { next_segment, contents }, take_blocks(&file, blocks, segments, take_segment)?))
}

fn take_blocks<T, C: FromIterator<T>>(
    file: &File,
    blocks: &mut BlockReader<impl Read>,
    count: u64,
    take: impl Fn(&mut Decoder) -> Option<T>,
) -> Result<C, StoreError> {
    (0..count).map(|_| take_block(file, blocks, &take)).collect()
}

fn take_block<T>(
    file: &File,
    blocks: &mut BlockReader<impl Read>,
    take: impl FnOnce(&mut Decoder) -> Option<T>,
) -> Result<T, StoreError> {
    let taken = blocks.next().map(|block| take(&mut Decoder(block?)));
    let taken = taken.map_err(|error| file.read_error(blocks.offset, error))?;
    taken.ok_or_else(|| file.damaged(blocks.offset, "a block fails its check"))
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
        definition: input.owned_bytes()?,
        is_implied: false,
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
    put_number(out, index.listed_bytes);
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
            listed_bytes: input.number()?,
            block_starts: input.list(|input| input.number().map(MessageId))?,
            outline: take_outline(input)?,
        }),
    }))
}

fn take_outline(input: &mut Decoder) -> Option<Outline> {
    let section =
        |input: &mut Decoder| Some(Section { offset: input.number()?, len: input.number()? });
    match input.u8()? {
        UNIFORM => input.attributes().map(Outline::Uniform),
        VARIED => Some(Outline::Varied {
            shared: section(input)?,
            own: input.list(|input| Some((QueueId(input.number()?), section(input)?)))?,
        }),
        _ => None,
    }
}

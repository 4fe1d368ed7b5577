//! Opening a folder: telling damage from a torn tail, and repairing only the tail.
//!
//! Every check comes before the first change, so a folder that is refused stays as it was.

use std::ops::Range;
use std::sync::Arc;

use super::checkpoint::{self, Snapshot};
use super::contents::Contents;
use super::disk::{Access, Folder, PIECE_LEN};
use super::header::{FrameHeader, SegmentHeader, SegmentName};
use super::marker::{self, Mark, Marker};
use super::replay::Replayed;
use super::segment::{Index, Segment};
use crate::{MessageId, StoreError};

/// Commits that a crash lost had been given ids. Skipping more ids than memory could have held
/// keeps those from being used again.
const ID_GAP: u64 = 1 << 32;

/// A checked and synced folder.
pub struct Recovered {
    pub contents: Contents,
    pub segments: Vec<Arc<Segment>>,
    /// For the segment that the log goes on in, which does not exist yet.
    pub next: SegmentHeader,
}

impl Recovered {
    pub fn empty() -> Self {
        let next = SegmentHeader::new(SegmentName::original(1), 1, MessageId(1));
        Self { contents: Contents::default(), segments: Vec::new(), next }
    }

    /// A log that is only read, and does not go on.
    pub fn finished(contents: Contents, segments: Vec<Arc<Segment>>) -> Self {
        let next = SegmentHeader::new(SegmentName::original(u64::MAX), 1, MessageId(u64::MAX));
        Self { contents, segments, next }
    }
}

/// The checkpoint, and the log after it up to the first frame that is not valid.
struct Loaded {
    contents: Contents,
    /// All but the last.
    segments: Vec<Arc<Segment>>,
    last: Option<Replayed>,
    mark: Mark,
}

pub fn recover(folder: &Folder) -> Result<Recovered, StoreError> {
    let files = folder.list()?;
    if is_new(folder, &files)? {
        initialize(folder)?;
    }
    let Loaded { contents, mut segments, last, mark } = load(folder, &files)?;
    let mut next = Recovered::empty().next;
    if let Some(last) = last {
        let later = last.later_headers()?;
        if last.stops_short(mark.sequence, &later) {
            return Err(last.lost_frame());
        }
        // After a kill, the files that were listed may not be durable yet.
        folder.sync()?;
        save_torn_tail(folder, &files, &last, &later)?;
        repair(folder, &last)?;
        let name = SegmentName::original(last.segment.header.name.number + 1);
        let first_message = MessageId(last.next_message().0 + ID_GAP);
        next = SegmentHeader::new(name, last.next_sequence, first_message);
        segments.extend(last.segment.close(last.len).map(Arc::new));
    }
    Ok(Recovered { contents, segments, next })
}

/// Like [`recover`], but it changes nothing, and a broker may be adding frames.
pub fn read_only(folder: &Folder) -> Result<Recovered, StoreError> {
    let Loaded { mut contents, mut segments, last, mark } = load(folder, &folder.list()?)?;
    if let Some(mut last) = last {
        let later = last.later_headers()?;
        while last.stops_short(mark.sequence, &later) {
            if !last.advance(mark.sequence, &mut contents)? {
                return Err(last.lost_frame());
            }
        }
        segments.extend(last.segment.close(last.len).map(Arc::new));
    }
    Ok(Recovered::finished(contents, segments))
}

fn load(folder: &Folder, files: &[String]) -> Result<Loaded, StoreError> {
    let (snapshot, mut segments) = checkpoint::read(folder, checkpoint::FILE)?;
    let mark = Mark::read(folder)?;
    for segment in &segments {
        check_sealed(folder, segment)?;
    }

    let mut contents = snapshot.contents;
    let mut last: Option<Replayed> = None;
    for number in snapshot.next_segment..=last_segment(files, snapshot.next_segment, mark) {
        let name = SegmentName::original(number);
        let replayed = Replayed::read(folder, name, mark.sequence, &mut contents)?;
        if let Some(previous) = last.take() {
            if previous.next_sequence != replayed.segment.header.first_sequence {
                return Err(previous.lost_frame());
            }
            segments.extend(previous.segment.close(previous.len).map(Arc::new));
        }
        last = Some(replayed);
    }
    Ok(Loaded { contents, segments, last, mark })
}

/// Whether `file` is one that a store is recovered from, or a draft of one.
pub fn is_store_file(file: &str) -> bool {
    let name = file.strip_suffix(".tmp").unwrap_or(file);
    [checkpoint::FILE, checkpoint::COPY, marker::FILE].contains(&name)
        || SegmentName::of_file(name).is_some()
}

/// Whether the folder holds nothing but what an interrupted [`initialize`] leaves.
fn is_new(folder: &Folder, files: &[String]) -> Result<bool, StoreError> {
    let is_used = |file: &String| {
        [checkpoint::FILE, checkpoint::COPY].contains(&file.as_str())
            || SegmentName::of_file(file).is_some()
    };
    if files.iter().any(is_used) {
        return Ok(false);
    }
    let has_marker = files.iter().any(|file| file == marker::FILE);
    Ok(!has_marker || Mark::read(folder)? == Mark::default())
}

fn initialize(folder: &Folder) -> Result<(), StoreError> {
    Marker::create(folder, Mark::default())?;
    checkpoint::write(folder, checkpoint::FILE, &Snapshot::empty(), &[])
}

/// Finds a sealed segment that is missing or cut. Its bytes are checked when they are read.
fn check_sealed(folder: &Folder, segment: &Segment) -> Result<(), StoreError> {
    let log = folder.open(&segment.name.log(), Access::Read)?;
    log.require_len(segment.len)?;
    if let Index::Sealed(index) = &segment.index {
        let file = folder.open(&segment.name.index(), Access::Read)?;
        file.require_len(index.file_len())?;
    }
    Ok(())
}

/// The highest segment that is there or is known to have been; zero if there never was one.
pub fn last_segment(files: &[String], checkpointed: u64, mark: Mark) -> u64 {
    let logs = files.iter().filter(|file| file.ends_with(".log"));
    let found = logs.filter_map(|file| Some(SegmentName::of_file(file)?.number));
    // Only the checkpoint of a new folder names a segment before it is created.
    let checkpointed = (checkpointed > 1).then_some(checkpointed);
    found.chain(checkpointed).fold(mark.segment, u64::max)
}

/// Saves what follows the last valid frame, unless that is only an end mark.
fn save_torn_tail(
    folder: &Folder,
    files: &[String],
    last: &Replayed,
    later: &[(u64, FrameHeader)],
) -> Result<(), StoreError> {
    // Without a header to say where the writing stopped, all is kept, even zeros or nothing.
    let end = later.last().map(|(offset, header)| offset + header.frame_len() as u64);
    if end == Some(last.len) {
        return Ok(());
    }
    let torn = last.len..end.unwrap_or(u64::MAX).min(last.file.len()?);
    let name = last.segment.header.name.file(&format!("{}.torn", last.len));
    // An interrupted repair has saved the whole tail, and may have cut it since.
    if !files.contains(&name) {
        folder.replace_in_pieces(&name, |out| {
            pieces(torn.clone()).try_for_each(|(at, len)| out.write(&last.file.read_at(at, len)?))
        })?;
    }
    tracing::warn!(
        file = ?last.file.path(),
        offset = last.len,
        bytes = torn.end - torn.start,
        saved_as = name,
        "discarded an unfinished write at the end of the log",
    );
    Ok(())
}

/// Ends the segment after its last valid frame, and makes all its frames durable.
fn repair(folder: &Folder, last: &Replayed) -> Result<(), StoreError> {
    // After a failed sync, Linux serves pages from its cache that it will never write. Writing
    // the unmarked frames again makes this sync cover them.
    let header = last.segment.header;
    let file = folder.open(&header.name.log(), Access::Write)?;
    for (offset, len) in pieces(last.marked_len..last.len) {
        file.write_at(&file.read_at(offset, len)?, offset)?;
    }
    file.write_at(&FrameHeader::END.encode(header.salt), last.len)?;
    file.truncate(last.len + FrameHeader::LEN as u64)?;
    file.sync()
}

/// Splits a part of a file into offsets and lengths.
fn pieces(bytes: Range<u64>) -> impl Iterator<Item = (u64, usize)> {
    let end = bytes.end;
    bytes.step_by(PIECE_LEN).map(move |at| (at, (end - at).min(PIECE_LEN as u64) as usize))
}

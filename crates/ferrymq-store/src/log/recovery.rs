//! Opening a folder: telling damage from a torn tail, and repairing only the tail.
//!
//! Every check comes before the first change, so a folder that is refused stays as it was.

use std::sync::Arc;

use super::checkpoint::{self, Snapshot};
use super::contents::Contents;
use super::disk::{Access, Folder};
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
}

pub fn recover(folder: &Folder) -> Result<Recovered, StoreError> {
    let files = folder.list()?;
    if is_new(folder, &files)? {
        initialize(folder)?;
    }
    let (snapshot, mut segments) = checkpoint::read(folder)?;
    let mark = Mark::read(folder)?;
    for segment in &segments {
        check_sealed(folder, segment)?;
    }

    let mut contents = snapshot.contents;
    let mut last: Option<Replayed> = None;
    for number in snapshot.next_segment..=last_segment(&files, snapshot.next_segment, mark) {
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

    let mut next = Recovered::empty().next;
    if let Some(last) = last {
        let torn = torn_tail(&last, mark)?;
        // After a kill, the files that were listed may not be durable yet.
        folder.sync()?;
        if let Some(torn) = torn {
            save(folder, &files, &last, &torn)?;
        }
        repair(&last)?;
        let name = SegmentName::original(last.segment.header.name.number + 1);
        let first_message = MessageId(last.next_message().0 + ID_GAP);
        next = SegmentHeader::new(name, last.next_sequence, first_message);
        segments.extend(last.segment.close(last.len).map(Arc::new));
    }
    Ok(Recovered { contents, segments, next })
}

/// Whether the folder holds nothing but what an interrupted [`initialize`] leaves.
fn is_new(folder: &Folder, files: &[String]) -> Result<bool, StoreError> {
    let is_used = |file: &String| file == checkpoint::FILE || SegmentName::of_file(file).is_some();
    if files.iter().any(is_used) {
        return Ok(false);
    }
    let has_marker = files.iter().any(|file| file == marker::FILE);
    Ok(!has_marker || Mark::read(folder)? == Mark::default())
}

fn initialize(folder: &Folder) -> Result<(), StoreError> {
    Marker::create(folder, Mark::default())?;
    let empty = Snapshot { next_segment: 1, contents: Contents::default() };
    checkpoint::write(folder, &empty, &[])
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
fn last_segment(files: &[String], checkpointed: u64, mark: Mark) -> u64 {
    let logs = files.iter().filter(|file| file.ends_with(".log"));
    let found = logs.filter_map(|file| Some(SegmentName::of_file(file)?.number));
    // Only the checkpoint of a new folder names a segment before it is created.
    let checkpointed = (checkpointed > 1).then_some(checkpointed);
    found.chain(checkpointed).fold(mark.segment, u64::max)
}

/// What follows the last valid frame, unless that is only an end mark. It is an error if any of
/// it had been synced.
fn torn_tail(last: &Replayed, mark: Mark) -> Result<Option<Vec<u8>>, StoreError> {
    let mut tail = last.file.read_from(last.len)?;
    let headers = FrameHeader::find_all(&tail, last.segment.header.salt);
    // Unsynced writes reach the disk in any order, so a later valid frame proves nothing by
    // being there. Only what it says was synced counts.
    let synced = headers.iter().map(|(_, header)| header.synced).fold(mark.sequence, u64::max);
    if last.next_sequence <= synced {
        return Err(last.lost_frame());
    }
    // Without a header to say where the writing stopped, all is kept, even zeros or nothing.
    match headers.last().map(|(position, header)| position + header.frame_len()) {
        Some(0) => return Ok(None),
        Some(end) => tail.truncate(end),
        None => {}
    }
    Ok(Some(tail))
}

fn save(folder: &Folder, files: &[String], last: &Replayed, torn: &[u8]) -> Result<(), StoreError> {
    let name = last.segment.header.name.file(&format!("{}.torn", last.len));
    // An interrupted repair has saved the whole tail, and may have cut it since.
    if !files.contains(&name) {
        folder.replace(&name, torn)?;
    }
    tracing::warn!(
        file = ?last.file.path(),
        offset = last.len,
        bytes = torn.len(),
        saved_as = name,
        "discarded an unfinished write at the end of the log",
    );
    Ok(())
}

/// Ends the segment after its last valid frame, and makes all its frames durable.
fn repair(last: &Replayed) -> Result<(), StoreError> {
    // After a failed sync, Linux serves pages from its cache that it will never write. Writing
    // the unmarked frames again makes this sync cover them.
    let unmarked_len = (last.len - last.marked_len) as usize;
    let mut unmarked = last.file.read_at(last.marked_len, unmarked_len)?;
    unmarked.extend(FrameHeader::END.encode(last.segment.header.salt));
    last.file.write_at(&unmarked, last.marked_len)?;
    last.file.truncate(last.len + FrameHeader::LEN as u64)?;
    last.file.sync()
}

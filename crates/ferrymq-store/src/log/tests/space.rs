//! Giving back the space of removed messages.

use std::thread;

use super::model::Model;
use super::rig::{QUEUE, Rig, TINY, appending, removing};
use super::simulated_disk::{Fate, SimulatedDisk};
use crate::log::LogStore;
use crate::log::tuning::Tuning;
use crate::{Batch, MessageId, PageLimit, Store};

const SEGMENT: usize = TINY.segment_bytes as usize;

/// The marker aside, whose size is fixed.
fn used(disk: &SimulatedDisk) -> usize {
    let files = disk.image().files().into_iter();
    files.filter(|(name, _)| name != "marker").map(|(_, bytes)| bytes.len()).sum()
}

/// About 40 segments of messages.
fn backlog(rig: &mut Rig) -> Vec<MessageId> {
    let ids = (0..300).map(|number| rig.commit(appending([number as u8; 250]))).collect();
    rig.tidy().unwrap();
    ids
}

#[test]
fn a_drained_backlog_is_deleted_without_further_writes() {
    let (disk, mut rig) = Rig::with_queue(TINY);
    let ids = backlog(&mut rig);
    assert!(used(&disk) > 40 * SEGMENT);
    rig.commit(removing(ids));
    rig.rest().unwrap();
    assert!(used(&disk) < SEGMENT / 8, "{}", used(&disk));
}

#[test]
fn a_deleted_queue_gives_back_its_space() {
    let (disk, mut rig) = Rig::with_queue(TINY);
    backlog(&mut rig);
    let mut batch = Batch::default();
    batch.delete_queue(QUEUE);
    rig.commit(batch);
    rig.rest().unwrap();
    assert!(used(&disk) < SEGMENT / 8, "{}", used(&disk));
}

#[test]
fn survivors_are_copied_out_under_the_same_ids_and_in_order() {
    let (disk, mut rig) = Rig::with_queue(TINY);
    let ids = backlog(&mut rig);
    rig.commit(removing(ids.into_iter().filter(|id| id.0 % 20 != 0)));
    let survivors = Model::read(&rig.store).unwrap();
    rig.rest().unwrap();
    assert!(used(&disk) < 3 * SEGMENT, "{}", used(&disk));
    assert_eq!(Model::read(&rig.store).unwrap(), survivors);
    assert_eq!(Model::read(&Rig::open(&disk, TINY).unwrap().store).unwrap(), survivors);
}

#[test]
fn steady_traffic_takes_a_few_segments_and_a_pause_frees_them() {
    let (disk, mut rig) = Rig::with_queue(TINY);
    let mut in_flight = None;
    for _ in 0..300 {
        let mut batch = appending([7; 250]);
        batch.extend(removing(in_flight));
        in_flight = Some(rig.commit(batch));
        rig.tidy().unwrap();
        assert!(used(&disk) < 4 * SEGMENT, "{}", used(&disk));
    }
    rig.commit(removing(in_flight));
    rig.rest().unwrap();
    assert!(used(&disk) < SEGMENT / 8, "{}", used(&disk));
}

#[test]
fn a_nearly_full_disk_gets_its_space_back_and_compaction_does_not_fill_it() {
    let (disk, mut rig) = Rig::with_queue(TINY);
    let ids = backlog(&mut rig);
    // As the broker's 256 MiB are to a real segment.
    let capacity = disk.image().used() + 4 * SEGMENT;
    disk.set_capacity(capacity);
    disk.set_hook(move |_, file, image| {
        assert!(image.used() < capacity && file != "ferrymq.spare");
        Fate::Done
    });
    // An idle subscription pins every segment.
    for removed in ids.chunks(3).map(|ids| ids[1..].to_vec()).chain([Vec::new()]) {
        rig.commit(removing(removed));
        rig.rest().unwrap();
    }
    let live_bytes = 100 * 250;
    assert!(used(&disk) < 2 * live_bytes, "{}", used(&disk));
    rig.commit(removing(ids));
    rig.rest().unwrap();
    assert!(used(&disk) < SEGMENT / 8, "{}", used(&disk));
}

#[test]
fn with_no_room_for_a_copy_dead_segments_are_still_deleted() {
    let (disk, mut rig) = Rig::with_queue(TINY);
    let ids = backlog(&mut rig);
    let before = used(&disk);
    disk.set_capacity(0);
    rig.commit(removing(ids.into_iter().filter(|id| id.0 < 150 || id.0 % 4 != 0)));
    rig.rest().unwrap();
    assert!(!disk.image().files().keys().any(|name| name.ends_with("-1.log")));
    assert!(used(&disk) < before * 2 / 3, "{} of {before}", used(&disk));
}

#[test]
fn restarts_do_not_pile_up_small_segments() {
    let (disk, mut rig) = Rig::with_queue(TINY);
    for _ in 0..40 {
        rig.commit(appending("small"));
        rig = Rig::open(&disk, TINY).unwrap();
        rig.tidy().unwrap();
    }
    assert!(disk.image().files().keys().filter(|name| name.ends_with(".log")).count() <= 9);
    assert_eq!(Model::read(&rig.store).unwrap().bodies().len(), 40);
}

#[test]
fn reads_stay_whole_while_segments_are_merged_reused_and_deleted() {
    let (disk, _) = Rig::with_queue(TINY);
    let store = LogStore::start(disk.folder(), None, Tuning { segment_messages: 400, ..TINY });
    let store = store.unwrap();
    let first = store.commit(Batch::default()).first_message().0;
    let is_kept = |id: &u64| id.is_multiple_of(25);
    thread::scope(|scope| {
        let producer = scope.spawn(|| {
            for id in first..first + 1500 {
                let mut batch = appending([id as u8; 150]);
                batch.extend(removing(Some(id - 3).filter(|id| !is_kept(id)).map(MessageId)));
                store.commit(batch).wait().unwrap();
            }
        });
        while !producer.is_finished() {
            let page = store.read_page(QUEUE, None, PageLimit::default()).unwrap();
            assert!(page.iter().all(|message| message.body == [message.id.0 as u8; 150][..]));
            let last = page.last().map_or(0, |message| message.id.0);
            let kept = page.iter().map(|message| message.id.0).filter(is_kept);
            assert!(kept.eq((first..=last).filter(is_kept)));
        }
    });
    store.close().unwrap();
}

//! Unfinished writes at the end of the log.

use memchr::memmem;

use super::model::Model;
use super::rig::{Rig, TINY, appending, removing};
use super::simulated_disk::{Call, Fate, Files, Image, SimulatedDisk};
use crate::Store;

fn saved_tails(disk: &SimulatedDisk) -> Vec<Vec<u8>> {
    let files = disk.image().files().into_iter();
    files.filter(|(name, _)| name.ends_with(".torn")).map(|(_, bytes)| bytes).collect()
}

fn newest_log(files: &mut Files) -> &mut Vec<u8> {
    files.iter_mut().rfind(|(name, _)| name.ends_with(".log")).unwrap().1
}

/// Writes two frames without a sync, and loses a part of the first.
fn tear(disk: &SimulatedDisk, mut rig: Rig) -> SimulatedDisk {
    for body in ["torn in two", "overtook it"] {
        rig.store.submit(appending(body));
        rig.write().unwrap();
    }
    let mut files = disk.image().files();
    let log = newest_log(&mut files);
    let at = memmem::find(log, b"in two").unwrap();
    log[at..at + 6].fill(0);
    SimulatedDisk::new(Image::of(files))
}

/// A store whose active segment is a file full of older frames.
fn in_a_reused_file() -> (SimulatedDisk, Rig) {
    let (disk, mut rig) = Rig::with_queue(TINY);
    let calls = disk.record_calls();
    for _ in 0..100 {
        let id = rig.commit(appending("stale".repeat(40)));
        rig.commit(removing([id]));
        if calls.lock().contains(&(Call::Rename, "ferrymq.spare".into())) {
            return (disk, rig);
        }
        rig.tidy().unwrap();
    }
    panic!("no file was reused");
}

#[test]
fn a_torn_tail_is_saved_and_later_writes_are_readable() {
    for (disk, mut rig) in [Rig::with_queue(TINY), in_a_reused_file()] {
        rig.commit(appending("before"));
        let disk = tear(&disk, rig);
        Rig::open(&disk, TINY).unwrap().commit(appending("after"));

        let rig = Rig::open(&disk, TINY).unwrap();
        assert_eq!(Model::read(&rig.store).unwrap().bodies(), ["before", "after"]);
        let [saved] = &saved_tails(&disk)[..] else { panic!("not one saved tail") };
        let has = |text: &str| memmem::find(saved, text.as_bytes()).is_some();
        assert!(has("torn") && has("overtook it") && !has("before") && !has("stale"));
    }
}

#[test]
fn an_interrupted_repair_does_not_spoil_the_saved_tail() {
    let (disk, rig) = Rig::with_queue(TINY);
    let disk = tear(&disk, rig);
    disk.set_hook(|call, _, _| if call == Call::Truncate { Fate::Failed } else { Fate::Done });
    assert!(Rig::open(&disk, TINY).is_err());
    let saved = saved_tails(&disk);

    let disk = SimulatedDisk::new(disk.image());
    Rig::open(&disk, TINY).unwrap();
    assert!(saved.len() == 1 && saved_tails(&disk) == saved);
}

#[test]
fn neither_padding_nor_the_old_frames_of_a_reused_file_are_a_tail() {
    for (disk, mut rig) in [Rig::with_queue(TINY), in_a_reused_file()] {
        rig.commit(appending("only"));
        let rig = Rig::open(&disk, TINY).unwrap();
        assert_eq!(Model::read(&rig.store).unwrap().bodies(), ["only"]);
        assert!(saved_tails(&disk).is_empty());
    }
}

#[test]
fn an_unmarked_group_that_is_zeroed_or_cut_off_is_still_reported() {
    let (disk, mut rig) = Rig::with_queue(TINY);
    let end = memmem::find(newest_log(&mut disk.image().files()), b"queue").unwrap() + 5;
    rig.store.submit(appending("lost"));
    rig.write().unwrap();
    for zeros in [0, 100] {
        let mut files = disk.image().files();
        newest_log(&mut files).splice(end.., vec![0; zeros]);
        let disk = SimulatedDisk::new(Image::of(files));
        Rig::open(&disk, TINY).unwrap();
        assert_eq!(saved_tails(&disk), [vec![0; zeros]]);
    }
}

#[test]
fn the_frames_of_another_log_in_a_body_prove_nothing() {
    let (other_disk, mut other) = Rig::with_queue(TINY);
    (0..10).for_each(|_| _ = other.commit(appending("foreign")));

    let (disk, mut rig) = Rig::with_queue(TINY);
    rig.store
        .submit(appending([b"start", &newest_log(&mut other_disk.image().files())[..]].concat()));
    rig.write().unwrap();
    let mut files = disk.image().files();
    let log = newest_log(&mut files);
    let at = memmem::find(log, b"start").unwrap();
    log[at] = 0;

    let rig = Rig::open(&SimulatedDisk::new(Image::of(files)), TINY).unwrap();
    assert!(Model::read(&rig.store).unwrap().bodies().is_empty());
}

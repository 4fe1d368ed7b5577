//! Checking a damaged folder, and saving what is left.

use std::path::Path;

use fastrand::Rng;
use memchr::memmem;

use super::damage::damage;
use super::model::Model;
use super::rig::{QUEUE, Rig, TINY, appending};
use super::simulated_disk::{Call, Files, Image, SimulatedDisk};
use super::workload::Workload;
use crate::log::{LogStore, examination};
use crate::{Attributes, Batch, Loss, QueueId, Report, StoreError};

/// The report, and what salvage would copy.
pub fn examine(image: Image) -> (Report, Model) {
    let disk = SimulatedDisk::new(image);
    let calls = disk.record_calls();
    let (report, recovered) = examination::examine(&disk.folder(), &mut |_| {}).unwrap();
    let model = Model::read(&LogStore::read_only(disk.folder(), recovered)).unwrap();
    assert!(calls.lock().iter().all(|(call, _)| matches!(call, Call::Read(_))));
    (report, model)
}

fn places(report: &Report) -> Vec<(&Path, usize)> {
    let places = report.damage.iter().map(|error| match error {
        StoreError::Damaged { file, offset, .. } => (file.as_path(), *offset as usize),
        other => panic!("{other}"),
    });
    places.collect()
}

fn settled_workload(seed: u64, groups: usize) -> (Files, Model) {
    let (mut workload, disk) = (Workload::new(seed), SimulatedDisk::new(Image::default()));
    workload.run(&disk, groups).unwrap().settle().unwrap();
    (disk.image().files(), Model::clone(&workload.latest()))
}

fn spoil(files: &mut Files, text: &str) {
    let mut logs = files.iter_mut().filter(|(name, _)| name.ends_with(".log"));
    let found = logs.find_map(|(_, log)| Some((memmem::find(log, text.as_bytes())?, log)));
    let (at, log) = found.unwrap();
    log[at] ^= 1;
}

#[test]
fn of_1000_damages_each_loss_is_listed_and_all_else_is_salvaged() {
    let (mut with_losses, mut mended) = (0, 0);
    for seed in 0..10 {
        let (sound, whole) = settled_workload(seed, 10 + 6 * seed as usize);
        let mut rng = Rng::with_seed(seed);
        for round in 0..100 {
            let mut files = sound.clone();
            let (name, end) = damage(&mut files, &mut rng);
            let context = format!("seed {seed}, round {round}, {name}");
            let (report, found) = examine(Image::of(files.clone()));
            let places = places(&report);
            assert!(places.iter().all(|(file, _)| *file == Path::new(&name)), "{context}");
            assert!(places.first().is_none_or(|(_, offset)| *offset <= end), "{context}");
            let opened = Rig::open(&SimulatedDisk::new(Image::of(files)), TINY);
            let is_refused = opened.and_then(|rig| Model::read(&rig.store)).is_err();
            assert!(!is_refused || !places.is_empty(), "{context}: the check missed it");

            // What lost batches did is not known, so there is nothing to compare with.
            if report.losses.iter().any(|loss| matches!(loss, Loss::Batches { .. })) {
                continue;
            }
            let mut expected = whole.clone();
            for loss in &report.losses {
                let Loss::Messages { queue, ids, .. } = loss else { continue };
                let (_, messages) = expected.queues.get_mut(queue).unwrap();
                messages.retain(|message| !ids.iter().any(|run| run.contains(&message.id.0)));
            }
            assert!(found == expected, "{context}: {report:?}");
            with_losses += usize::from(!report.losses.is_empty());
            mended += usize::from(is_refused && report.losses.is_empty());
        }
    }
    assert!(with_losses > 20 && mended > 200, "{with_losses} with losses, {mended} mended");
}

#[test]
fn a_check_finds_a_flipped_bit_in_any_byte_even_of_a_removed_message() {
    let (disk, mut rig) = Rig::with_queue(TINY);
    for priority in 0..12 {
        let mut batch = Batch::default();
        batch.append(vec![7; 300].into(), Attributes { priority, ..Default::default() }, &[QUEUE]);
        batch.remove(QUEUE, crate::MessageId(2));
        rig.commit(batch);
        rig.tidy().unwrap();
    }
    rig.rest().unwrap();
    let sound = disk.image().files();
    assert!(examine(disk.image()).0.damage.is_empty());
    // The marker is mostly padding, and a torn slot is no damage.
    for (name, bytes) in sound.iter().filter(|(name, _)| *name != "marker") {
        for at in 0..bytes.len() {
            let mut files = sound.clone();
            files.get_mut(name).unwrap()[at] ^= 0x10;
            let disk = SimulatedDisk::new(Image::of(files));
            let (report, _) = examination::examine(&disk.folder(), &mut |_| {}).unwrap();
            let ends = report.unfinished.iter().map(|(file, at)| (file.as_path(), *at as usize));
            let [(file, offset)] = places(&report).into_iter().chain(ends).collect::<Vec<_>>()[..]
            else {
                panic!("{name} at {at}: {report:?}");
            };
            assert!(file == Path::new(name) && offset <= at, "{name} at {at}: {report:?}");
        }
    }
}

#[test]
fn each_of_several_damages_is_reported_and_costs_only_its_message() {
    let (disk, mut rig) = Rig::with_queue(TINY);
    for group in ["abc", "def"] {
        let mut batch = Batch::default();
        group.chars().for_each(|name| batch.extend(appending(format!("message {name}"))));
        rig.commit(batch);
    }
    let rig = &mut Rig::open(&disk, TINY).unwrap();
    rig.tidy().unwrap();
    let mut files = disk.image().files();
    ["message b", "message d", "message e"].into_iter().for_each(|text| spoil(&mut files, text));
    files.get_mut("marker").unwrap().clear();

    let (report, found) = examine(Image::of(files));
    assert_eq!(found.bodies(), ["message a", "message c", "message f"]);
    assert_eq!(report.damage.len(), 3, "{report:?}");
    let (definition, ids) = (Some("queue".into()), vec![2..=2, 4..=5]);
    assert_eq!(report.losses, [Loss::Messages { queue: QUEUE, definition, ids }]);
}

#[test]
fn a_bad_frame_in_the_tail_is_lost_whole_and_later_ones_are_kept() {
    let (disk, mut rig) = Rig::with_queue(TINY);
    let other = QueueId(2);
    rig.commit(appending("before"));
    let mut transaction = appending("spoilt");
    transaction.extend(appending("intact, but in the same transaction"));
    transaction.define_queue(other, "other".into());
    rig.commit(transaction);
    let mut last = appending("after");
    last.append("orphan".into(), Attributes::default(), &[other]);
    rig.commit(last);
    let mut files = disk.image().files();
    spoil(&mut files, "spoilt");

    let (report, found) = examine(Image::of(files));
    assert_eq!(found.bodies(), ["before", "after"]);
    let [Loss::Batches { bytes, .. }, orphans] = &report.losses[..] else { panic!("{report:?}") };
    assert_eq!(places(&report), [(Path::new("0000000001-0.log"), bytes.start as usize)]);
    assert!(bytes.end - bytes.start < 150);
    assert_eq!(*orphans, Loss::Messages { queue: other, definition: None, ids: vec![5..=5] });
}

#[test]
fn a_lost_checkpoint_loses_nothing() {
    for seed in 0..10 {
        let (mut files, whole) = settled_workload(seed, 8 * seed as usize);
        files.remove("checkpoint");
        let (report, found) = examine(Image::of(files));
        assert!(found == whole && report.losses.is_empty(), "seed {seed}: {report:?}");
    }
}

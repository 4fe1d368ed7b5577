//! The calls that the disk gets for each kind of work.

use std::mem;

use fastrand::Rng;

use super::model::Model;
use super::rig::{Rig, TINY, appending};
use super::simulated_disk::{Call, SimulatedDisk};
use crate::log::tuning::Tuning;
use crate::{Batch, Store};

const LOG: &str = "0000000001-0.log";

fn calls_during(disk: &SimulatedDisk, work: impl FnOnce()) -> Vec<(Call, String)> {
    let calls = disk.record_calls();
    work();
    mem::take(&mut calls.lock())
}

#[test]
fn a_group_of_any_number_of_commits_costs_one_write_and_one_sync_of_the_log() {
    let (disk, mut rig) = Rig::with_queue(Tuning::default());
    for count in [1, 100] {
        let commits: Vec<_> = (0..count).map(|_| rig.store.commit(appending([7; 1024]))).collect();
        assert_eq!(
            calls_during(&disk, || rig.write().unwrap()),
            [(Call::Write, LOG.into()), (Call::Sync, LOG.into()), (Call::Write, "marker".into())]
        );
        commits.into_iter().for_each(|commit| commit.wait().unwrap());
    }
}

#[test]
fn a_submitted_batch_is_written_at_once_and_synced_later() {
    let (disk, mut rig) = Rig::with_queue(TINY);
    rig.store.submit(appending("submitted"));
    assert_eq!(calls_during(&disk, || rig.write().unwrap()), [(Call::Write, LOG.into())]);
    let bodies = |image| {
        let rig = Rig::open(&SimulatedDisk::new(image), TINY).unwrap();
        Model::read(&rig.store).unwrap().bodies()
    };
    assert_eq!(bodies(disk.image()), ["submitted"]);

    rig.settle().unwrap();
    for seed in 0..10 {
        assert_eq!(bodies(disk.image().after_power_loss(&mut Rng::with_seed(seed))), ["submitted"]);
    }
}

#[test]
fn a_barrier_with_nothing_before_it_costs_nothing() {
    let (disk, mut rig) = Rig::with_queue(TINY);
    assert_eq!(calls_during(&disk, || _ = rig.commit(Batch::default())), []);
}

#[test]
fn an_idle_store_has_no_timer_and_no_chore() {
    let (_, mut rig) = Rig::with_queue(TINY);
    for _ in 0..30 {
        rig.commit(appending([7; 200]));
    }
    assert!(rig.writer.deadline().is_some());
    rig.rest().unwrap();
    assert_eq!(rig.writer.deadline(), None);
    assert!(!rig.store.shared.mailbox.calls_janitor());
}

#[test]
fn a_restart_reads_no_sealed_segment() {
    let (disk, mut rig) = Rig::with_queue(TINY);
    for _ in 0..200 {
        rig.commit(appending([7; 200]));
        rig.tidy().unwrap();
    }
    let calls = calls_during(&disk, || rig = Rig::open(&disk, TINY).unwrap());
    let reads = calls.into_iter().filter(|(call, _)| matches!(call, Call::Read(_)));
    let mut files: Vec<_> = reads.map(|(_, file)| file).collect();
    files.dedup();
    assert_eq!(files[..2], ["checkpoint", "marker"]);
    assert_eq!(files.len(), 3, "{files:?}");
    assert_eq!(Model::read(&rig.store).unwrap().bodies().len(), 200);
}

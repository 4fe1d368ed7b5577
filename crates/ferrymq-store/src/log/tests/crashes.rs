//! Kills and power losses at every call that changes the disk.

use std::ops::Range;
use std::sync::Arc;
use std::{env, mem};

use fastrand::Rng;
use parking_lot::Mutex;

use super::model::Model;
use super::rig::{Rig, TINY};
use super::salvage::examine;
use super::simulated_disk::{Call, Fate, Image, SimulatedDisk};
use super::workload::{Allowed, Workload};

/// The instant before a call.
struct Moment {
    call: Call,
    file: String,
    image: Image,
    allowed: Allowed,
}

/// Picks the calls that the disk skips.
type Skip = fn(Call, &str) -> bool;

/// Runs the workload, and returns every moment of it.
fn moments(
    workload: &mut Workload,
    disk: &SimulatedDisk,
    groups: usize,
    skip: Skip,
) -> Vec<Moment> {
    let moments = Arc::new(Mutex::new(Vec::new()));
    let (recorded, allowed) = (moments.clone(), workload.allowed.clone());
    disk.set_hook(move |call, file, image| {
        if !matches!(call, Call::Read(_)) {
            let (image, allowed) = (image.clone(), allowed.lock().clone());
            recorded.lock().push(Moment { call, file: file.into(), image, allowed });
        }
        if skip(call, file) { Fate::Skipped } else { Fate::Done }
    });
    workload.run(disk, groups).unwrap();
    mem::take(&mut moments.lock())
}

/// Every moment of two runs in a new folder, with a kill between them.
fn two_runs(seed: u64, skip: Skip) -> Vec<Moment> {
    let (mut workload, disk) = (Workload::new(seed), SimulatedDisk::new(Image::default()));
    [70, 20].into_iter().flat_map(|groups| moments(&mut workload, &disk, groups, skip)).collect()
}

impl Moment {
    /// Restarts on `image`. Being one of the allowed models rules out loss, duplicates, disorder
    /// and partial batches.
    fn check(&self, image: Image) -> Result<(), String> {
        let rig = Rig::open(&SimulatedDisk::new(image), TINY);
        let fault = match rig.and_then(|rig| Model::read(&rig.store)).map(Arc::new) {
            Ok(found) if self.allowed.contains(&found) => return Ok(()),
            Ok(_) => "the contents are wrong".into(),
            Err(error) => error.to_string(),
        };
        Err(format!("before {:?} of {:?}: {fault}", self.call, self.file))
    }
}

fn lose_power_at_each(moments: &[Moment], seed: u64) -> Result<(), String> {
    let mut rng = Rng::with_seed(seed);
    moments.iter().try_for_each(|moment| moment.check(moment.image.after_power_loss(&mut rng)))
}

/// `FERRYMQ_STORE_SEEDS` asks for a longer search.
fn seeds() -> Range<u64> {
    0..env::var("FERRYMQ_STORE_SEEDS").map_or(2, |count| count.parse().unwrap())
}

const NOTHING: Skip = |_, _| false;

#[test]
fn the_workload_reaches_every_part_of_the_log() {
    let moments = two_runs(0, NOTHING);
    let has = |call, end| moments.iter().any(|at| at.call == call && at.file.ends_with(end));
    assert!(has(Call::Write, "-1.log"), "compaction");
    assert!(has(Call::Rename, "ferrymq.spare"), "reuse of a file");
    assert!(has(Call::Remove, ".log") && has(Call::Remove, ".idx"), "removal");
    assert!(has(Call::Rename, "checkpoint.copy.tmp"), "the copy of a checkpoint");
}

#[test]
fn a_power_loss_at_any_call_keeps_a_prefix_with_every_confirmed_batch() {
    for seed in seeds() {
        assert_eq!(lose_power_at_each(&two_runs(seed, NOTHING), seed), Ok(()), "seed {seed}");
    }
}

#[test]
fn a_kill_at_any_call_keeps_a_prefix_with_every_confirmed_batch() {
    for seed in seeds() {
        for moment in two_runs(seed, NOTHING) {
            assert_eq!(moment.check(moment.image.clone()), Ok(()), "seed {seed}");
        }
    }
}

#[test]
fn a_check_after_a_power_loss_at_any_call_finds_no_damage() {
    let mut rng = Rng::with_seed(0);
    for moment in two_runs(0, NOTHING) {
        let image = moment.image.after_power_loss(&mut rng);
        // Until then the folder is not a store.
        if image.files().contains_key("checkpoint") {
            let (report, found) = examine(image);
            assert!(report.damage.is_empty() && report.losses.is_empty(), "{report:?}");
            assert!(moment.allowed.contains(&Arc::new(found)));
        }
    }
}

#[test]
fn crashes_during_and_after_recovery_lose_nothing() {
    for seed in seeds() {
        let mut rng = Rng::with_seed(seed);
        let (mut workload, mut image) = (Workload::new(seed), Image::default());
        for _ in 0..25 {
            let mut moments = moments(&mut workload, &SimulatedDisk::new(image), 4, NOTHING);
            assert_eq!(lose_power_at_each(&moments, seed), Ok(()), "seed {seed}");
            // History goes on from one of the moments.
            let crash = moments.swap_remove(rng.usize(..moments.len()));
            image = if rng.bool() { crash.image } else { crash.image.after_power_loss(&mut rng) };
            workload = Workload::new(rng.u64(..));
            *workload.allowed.lock() = crash.allowed;
        }
    }
}

#[test]
fn a_restart_does_not_build_on_names_that_a_kill_left_unsynced() {
    let kills = two_runs(0, NOTHING).into_iter().filter(|moment| moment.call == Call::SyncFolder);
    for (seed, kill) in (0..).zip(kills) {
        let mut workload = Workload::new(seed);
        *workload.allowed.lock() = kill.allowed;
        let mut restart = moments(&mut workload, &SimulatedDisk::new(kill.image), 0, NOTHING);
        restart.retain(|moment| moment.call == Call::SyncFolder);
        for round in 0..3 {
            assert_eq!(lose_power_at_each(&restart, seed * 3 + round), Ok(()), "kill {seed}");
        }
    }
}

#[test]
fn the_power_loss_test_fails_when_a_sync_is_taken_out() {
    let omissions: [(&str, Skip); 7] = [
        ("frames", |call, file| call == Call::Sync && file.ends_with("-0.log")),
        ("survivors", |call, file| call == Call::Sync && file.ends_with("-1.log")),
        ("new segments", |call, file| call == Call::Sync && file.ends_with(".log.tmp")),
        ("reused segments", |call, file| call == Call::Sync && file == "ferrymq.spare"),
        ("indexes", |call, file| call == Call::Sync && file.ends_with(".idx")),
        ("checkpoints", |call, file| call == Call::Sync && file == "checkpoint.tmp"),
        ("the folder", |call, _| call == Call::SyncFolder),
    ];
    for (what, skip) in omissions {
        assert!(lose_power_at_each(&two_runs(0, skip), 0).is_err(), "without syncs of {what}");
    }
}

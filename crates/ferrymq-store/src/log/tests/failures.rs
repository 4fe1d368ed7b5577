//! Calls that the disk refuses.

use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::task::{Context, Waker};

use fastrand::Rng;

use super::model::Model;
use super::rig::{Rig, TINY, appending};
use super::simulated_disk::{Call, Fate, Image, SimulatedDisk};
use super::workload::Workload;
use crate::log::LogStore;
use crate::{Store, StoreError};

#[test]
fn a_failure_of_any_call_is_reported_and_loses_nothing_confirmed() {
    for failing in 0.. {
        let disk = SimulatedDisk::new(Image::default());
        let has_failed = Arc::new(AtomicBool::new(false));
        let (flag, mut changes) = (has_failed.clone(), 0..);
        disk.set_hook(move |call, _, _| {
            if matches!(call, Call::Read(_)) || changes.next() != Some(failing) {
                return Fate::Done;
            }
            flag.store(true, Ordering::Relaxed);
            Fate::Failed
        });
        let mut workload = Workload::new(1);
        let result = workload.run(&disk, 30).map(drop);
        if !has_failed.load(Ordering::Relaxed) {
            return assert!(result.is_ok() && failing > 100);
        }
        assert!(matches!(result, Err(StoreError::Io { .. })), "call {failing}: {result:?}");

        // The broker is restarted and goes on, and then the power fails.
        workload.run(&disk, 2).unwrap();
        let image = disk.image().after_power_loss(&mut Rng::with_seed(failing));
        let rig = Rig::open(&SimulatedDisk::new(image), TINY);
        let found = rig.and_then(|rig| Model::read(&rig.store));
        let found = found.unwrap_or_else(|error| panic!("call {failing}: {error}"));
        assert!(workload.allowed.lock().contains(&Arc::new(found)), "call {failing}");
    }
}

#[test]
fn a_failed_sync_stops_the_store_and_is_not_tried_again() {
    let (disk, _) = Rig::with_queue(TINY);
    let store = LogStore::start(disk.folder(), None, TINY).unwrap();
    let mut has_failed = false;
    disk.set_hook(move |call, file, _| {
        let fails = call == Call::Sync && file.ends_with(".log") && !has_failed;
        has_failed |= fails;
        if fails { Fate::Failed } else { Fate::Done }
    });
    let is_the_cause = |error| matches!(error, StoreError::Io { action: "sync", .. });
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();

    assert!(is_the_cause(store.commit(appending("first")).wait().unwrap_err()));
    assert!(is_the_cause(runtime.block_on(store.failed())));
    assert!(is_the_cause(store.commit(appending("later")).wait().unwrap_err()));
    assert!(is_the_cause(store.close().unwrap_err()));
}

#[test]
fn a_stalled_sync_confirms_nothing_and_blocks_no_caller() {
    let (disk, _) = Rig::with_queue(TINY);
    let store = LogStore::start(disk.folder(), None, TINY).unwrap();
    let ((stalled, has_stalled), (resume, resumed)) = (mpsc::channel(), mpsc::channel::<()>());
    disk.set_hook(move |call, file, _| {
        if call == Call::Sync && file.ends_with(".log") {
            _ = stalled.send(());
            _ = resumed.recv();
        }
        Fate::Done
    });
    let mut commits = vec![store.commit(appending("first"))];
    has_stalled.recv().unwrap();
    commits.push(store.commit(appending("second")));
    let context = &mut Context::from_waker(Waker::noop());
    let is_pending = commits.iter_mut().all(|commit| Pin::new(commit).poll(context).is_pending());
    drop(resume);
    assert!(is_pending);
    commits.into_iter().for_each(|commit| commit.wait().unwrap());
}

#[test]
fn a_failure_in_the_background_stops_the_store() {
    let (disk, _) = Rig::with_queue(TINY);
    disk.set_hook(|_, file, _| if file == "checkpoint.tmp" { Fate::Failed } else { Fate::Done });
    let store = LogStore::start(disk.folder(), None, TINY).unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    assert!(runtime.block_on(store.failed()).to_string().contains("checkpoint.tmp"));
    assert!(store.commit(appending("later")).wait().is_err());
}

#[test]
fn a_failed_read_is_not_taken_for_a_torn_tail() {
    let (disk, mut rig) = Rig::with_queue(TINY);
    rig.store.submit(appending("unmarked"));
    rig.write().unwrap();
    for failing in 0.. {
        let disk = SimulatedDisk::new(disk.image());
        let mut reads = 0..;
        disk.set_hook(move |call, _, _| match call {
            Call::Read(_) if reads.next() == Some(failing) => Fate::Failed,
            _ => Fate::Done,
        });
        match Rig::open(&disk, TINY).and_then(|rig| Model::read(&rig.store)) {
            Ok(found) => return assert_eq!(found.bodies(), ["unmarked"]),
            Err(error) => assert!(matches!(error, StoreError::Io { action: "read", .. })),
        }
    }
}

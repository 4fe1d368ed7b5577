//! Backups of a real folder, taken while its store writes, merges, reuses and deletes segments.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread;

use super::model::Model;
use super::rig::{QUEUE, TINY};
use crate::log::LogStore;
use crate::log::disk::Folder;
use crate::log::os_disk::OsDisk;
use crate::log::tuning::Tuning;
use crate::{Attributes, Batch, MemoryStore, MessageId, Store, backup};

/// Every 25th message stays, and so do the last three.
fn is_waiting(id: u64, newest: u64) -> bool {
    id.is_multiple_of(25) || id + 3 > newest
}

/// Adds message `id`, removes an older one and notes `id` in a record, all or nothing.
fn step(id: u64) -> Batch {
    let mut batch = Batch::default();
    batch.define_queue(QUEUE, "queue".into());
    batch.append(format!("{id:0400}").into(), Attributes::default(), &[QUEUE]);
    if id > 3 && !is_waiting(id - 3, id) {
        batch.remove(QUEUE, MessageId(id - 3));
    }
    batch.put_record("newest".into(), id.to_string().into());
    batch
}

#[test]
fn a_backup_beside_a_busy_store_is_one_instant_with_all_that_was_confirmed() {
    let folder = tempfile::tempdir().unwrap();
    let (disk, lock) = OsDisk::durable(folder.path()).unwrap();
    let tuning = Tuning { segment_bytes: 16 << 10, ..TINY };
    let store = LogStore::start(Folder(Arc::new(disk)), Some(lock), tuning).unwrap();
    store.commit(step(1)).wait().unwrap();
    let (confirmed, is_done) = (AtomicU64::new(1), AtomicBool::new(false));

    let back_up = |lag: u64| {
        let at_least = confirmed.load(Ordering::Acquire);
        let view = LogStore::view(&folder).unwrap();
        // The segments of the view die before they are read.
        while confirmed.load(Ordering::Acquire) < at_least + lag {
            store.commit(Batch::default()).wait().unwrap();
            thread::yield_now();
        }
        let (mut stream, copy) = (Vec::new(), MemoryStore::new());
        backup::export(&view, &mut stream, &mut |_| {}).unwrap();
        backup::import(&stream[..], &copy, &mut |_| {}).unwrap();
        let found = Model::read(&copy).unwrap();
        let newest = str::from_utf8(&found.records[&b"newest"[..]]).unwrap().parse().unwrap();
        let ids = (1..=newest).filter(|id| is_waiting(*id, newest));
        assert!(newest >= at_least);
        assert!(found.bodies() == Vec::from_iter(ids.map(|id| format!("{id:0400}"))));
        drop(view);
        let report = LogStore::check(&folder, &mut |_| {}).unwrap();
        assert!(report.damage.is_empty(), "{report:?}");
    };
    thread::scope(|scope| {
        scope.spawn(|| {
            for id in (2..).take_while(|_| !is_done.load(Ordering::Relaxed)) {
                store.commit(step(id)).wait().unwrap();
                confirmed.store(id, Ordering::Release);
            }
        });
        let backups = scope.spawn(|| [0, 0, 0, 200].repeat(5).into_iter().for_each(back_up)).join();
        is_done.store(true, Ordering::Relaxed);
        backups.unwrap();
    });
    store.close().unwrap();
}

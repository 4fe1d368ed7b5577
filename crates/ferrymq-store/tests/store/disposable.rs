//! The store for messages that need not outlive it.

use std::fs;
use std::path::Path;

use bytes::Bytes;
use ferrymq_store::{Batch, LogStore, Store, StoreError};

use crate::shorthand::{A, B, append, bodies, commit, define_both};

fn names(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[test]
fn it_starts_empty_writes_nothing_until_used_and_leaves_nothing() {
    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("spill");
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join("0000000001-0.log"), "left by a kill").unwrap();

    let store = LogStore::disposable(&folder).unwrap();
    assert!(bodies(&store, A).is_empty());
    assert_eq!(names(&folder), ["lock"]);
    append(&store, "spilled", &[A]);
    store.close().unwrap();
    assert!(!folder.exists());
}

#[test]
fn every_queue_is_defined_also_after_it_was_emptied_or_deleted() {
    let parent = tempfile::tempdir().unwrap();
    let store = LogStore::disposable(parent.path().join("spill")).unwrap();
    let first = append(&store, "first", &[A, B]);
    assert_eq!(store.read(B, &[first], 0).unwrap()[0].body, "first");
    commit(&store, |batch| {
        batch.remove(A, first);
        batch.delete_queue(B);
    });
    assert_eq!(store.queues().unwrap(), []);
    append(&store, "second", &[A, B]);
    assert_eq!([bodies(&store, A), bodies(&store, B)], [["second"]; 2]);
}

#[test]
fn it_holds_more_than_a_segment() {
    let parent = tempfile::tempdir().unwrap();
    let store = LogStore::disposable(parent.path().join("spill")).unwrap();
    let large = Bytes::from(vec![7; 10 << 20]);
    (0..9).for_each(|_| _ = append(&store, large.clone(), &[A]));
    assert!(bodies(&store, A) == vec![large; 9]);
    store.close().unwrap();
}

#[test]
fn closing_before_the_first_use_refuses_later_batches() {
    let parent = tempfile::tempdir().unwrap();
    let store = LogStore::disposable(parent.path().join("spill")).unwrap();
    store.close().unwrap();
    assert!(matches!(store.commit(Batch::default()).wait(), Err(StoreError::Closed)));
    assert!(names(parent.path()).is_empty());
}

#[test]
fn it_is_not_wiped_while_in_use_and_the_store_around_it_ignores_it() {
    let folder = tempfile::tempdir().unwrap();
    let spill = LogStore::disposable(folder.path().join("spill")).unwrap();
    append(&spill, "spilled", &[A]);
    let second = LogStore::disposable(folder.path().join("spill"));
    assert!(matches!(second, Err(StoreError::Locked { .. })));
    for _ in 0..2 {
        let store = LogStore::open(&folder).unwrap();
        define_both(&store);
        assert!(bodies(&store, A).is_empty());
    }
    assert_eq!(bodies(&spill, A), ["spilled"]);
}

//! The log store on a real file system.

use std::fs;

use bytes::Bytes;
use ferrymq_store::{Attributes, LogStore, Store, StoreError};

use crate::shorthand::{A, append, bodies, commit, define_both};

#[test]
fn a_folder_serves_one_store_at_a_time() {
    let folder = tempfile::tempdir().unwrap();
    let first = LogStore::open(&folder).unwrap();
    let refusal = LogStore::open(&folder).unwrap_err();
    assert!(matches!(&refusal, StoreError::Locked { folder: named } if named == folder.path()));
    first.close().unwrap();
    LogStore::open(&folder).unwrap();
}

#[test]
fn missing_folders_are_created_and_other_files_left_alone() {
    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("var").join("data");
    drop(LogStore::open(&folder).unwrap());
    let others = ["1-0.log", "notes.txt"].map(|name| folder.join(name));
    others.iter().for_each(|file| fs::write(file, "mine").unwrap());
    drop(LogStore::open(&folder).unwrap());
    assert!(others.iter().all(|file| fs::read(file).unwrap() == b"mine"));
}

#[test]
fn a_file_in_place_of_the_folder_is_named() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let refusal = LogStore::open(&file).unwrap_err();
    assert!(matches!(&refusal, StoreError::Io { file: named, .. } if named == file.path()));
}

#[test]
fn a_batch_of_200_megabytes_survives_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let store = LogStore::open(&folder).unwrap();
    define_both(&store);
    let large = Bytes::from(b"0123456789".repeat(10_000_000));
    let mut expected: Vec<_> = (0..100).map(|at| large.slice(at..at + 1_000_000)).collect();
    expected.push(large);
    commit(&store, |batch| {
        expected.iter().for_each(|body| batch.append(body.clone(), Attributes::default(), &[A]));
    });
    append(&store, "after", &[A]);
    expected.push("after".into());
    drop(store);
    // Not `assert_eq`, which would print the bodies.
    assert!(bodies(&LogStore::open(&folder).unwrap(), A) == expected);
}

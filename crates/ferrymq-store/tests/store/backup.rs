//! Export and import, between both kinds of store.

use std::fs;

use bytes::Bytes;
use fastrand::Rng;
use ferrymq_store::backup::{self, BackupError, Totals};
use ferrymq_store::{
    Attempts, Attributes, Batch, LogStore, MemoryStore, MessageId, Progress, QueueId, Store,
    StoreError,
};

use crate::shorthand::{A, B, append, bodies, commit, define_both, messages};

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/version-1.backup");

fn export(store: &dyn Store) -> Vec<u8> {
    let mut stream = Vec::new();
    backup::export(store, &mut stream, &mut |_| {}).unwrap();
    stream
}

fn import(stream: &[u8]) -> Result<MemoryStore, BackupError> {
    let store = MemoryStore::new();
    backup::import(stream, &store, &mut |_| {}).map(|_| store)
}

/// Ids aside, which an import assigns anew.
fn assert_same(one: &dyn Store, other: &dyn Store) {
    assert_eq!(one.queues().unwrap(), other.queues().unwrap());
    assert_eq!(one.records().unwrap(), other.records().unwrap());
    for (queue, _) in one.queues().unwrap() {
        let [one, other] = [one, other].map(|store| {
            let messages = messages(store, queue).into_iter();
            Vec::from_iter(messages.map(|found| (found.body, found.attributes, found.attempts)))
        });
        assert!(one == other, "{queue:?}");
    }
}

fn small_store() -> MemoryStore {
    let store = MemoryStore::new();
    define_both(&store);
    commit(&store, |batch| {
        let timed = Attributes { priority: 9, expires_at: Some(1 << 41), deliver_at: Some(7) };
        batch.append("published".into(), timed, &[A, B]);
        batch.append("sent".into(), Attributes::default(), &[A]);
        batch.set_attempts(B, MessageId(1), Attempts { delivered: 3, failed: 2 });
        batch.put_record("key".into(), "value".into());
    });
    store
}

#[test]
fn a_mixed_store_survives_the_trip_through_a_log_and_back() {
    let (original, mut rng) = (MemoryStore::new(), Rng::with_seed(1));
    let queues = Vec::from_iter((0..7).map(QueueId));
    let filler = Bytes::from(vec![7; 5 << 20]);
    commit(&original, |batch| {
        queues.iter().for_each(|queue| batch.define_queue(*queue, format!("{queue:?}").into()));
        batch.put_record("key".into(), "value".into());
        for id in (1..=3000).map(MessageId) {
            let body = match id.0 {
                1000..1012 => filler.slice(rng.usize(..filler.len())..),
                _ => id.0.to_string().into(),
            };
            let (priority, expires_at) = (rng.u8(..), rng.bool().then(|| rng.u64(..)));
            let count = rng.usize(1..4);
            let holders = rng.choose_multiple(queues[1..].iter().copied(), count);
            batch.append(body, Attributes { priority, expires_at, deliver_at: None }, &holders);
            let attempts = Attempts { delivered: rng.u32(..3), failed: rng.u32(..2) };
            batch.set_attempts(holders[0], id, attempts);
            batch.remove(QueueId(rng.u64(..20)), id);
        }
    });
    let (stream, folder) = (export(&original), tempfile::tempdir().unwrap());
    let mut last = None;
    let fill = |store: &dyn Store| backup::import(&stream[..], store, &mut |now| last = Some(now));
    let Totals { queues: 7, records: 1, messages } = LogStore::create(&folder, fill).unwrap()
    else {
        panic!("wrong totals");
    };
    assert_eq!(last, Some(Progress { done: messages, total: messages }));

    let log = LogStore::open(&folder).unwrap();
    assert_same(&original, &log);
    assert!(export(&LogStore::view(&folder).unwrap()) == stream);
}

#[test]
fn a_published_body_is_kept_once() {
    let stream = export(&small_store());
    assert_eq!(memchr::memmem::find_iter(&stream, "published").count(), 1);
    let copy = import(&stream).unwrap();
    assert_eq!(messages(&copy, A)[0].id, messages(&copy, B)[0].id);
}

#[test]
fn a_backup_in_format_version_1_is_read() {
    assert_same(&small_store(), &import(&fs::read(FIXTURE).unwrap()).unwrap());
}

#[test]
#[ignore = "a tool: writes a backup to keep as the fixture of a new format version"]
fn write_the_fixture() {
    fs::write(format!("{FIXTURE}.new"), export(&small_store())).unwrap();
}

#[test]
fn any_flipped_bit_cut_or_addition_is_refused() {
    let stream = export(&small_store());
    for at in 0..stream.len() {
        let mut flipped = stream.clone();
        flipped[at] ^= 1 << (at % 8);
        for spoilt in [&flipped, &stream[..at]] {
            match import(spoilt).unwrap_err() {
                BackupError::Damaged { offset, .. } => assert!(offset as usize <= at),
                error => assert!(at < 16 && matches!(error, BackupError::NotABackup), "{error}"),
            }
        }
    }
    let error = import(&stream.repeat(2)).unwrap_err();
    assert!(error.to_string().ends_with("bytes follow the last block"), "{error}");
}

#[test]
fn a_newer_backup_is_refused_by_its_version() {
    let mut stream = b"FERRYBAK\x02\0\0\0".to_vec();
    stream.extend(crc32fast::hash(&stream).to_le_bytes());
    assert!(matches!(import(&stream), Err(BackupError::NewerFormat(2))));
}

#[test]
fn a_store_with_contents_is_not_imported_into() {
    let (store, folder) = (small_store(), tempfile::tempdir().unwrap());
    let stream = export(&store);
    let fill = |store: &dyn Store| backup::import(&stream[..], store, &mut |_| {});
    assert!(matches!(fill(&store), Err(BackupError::NotEmpty)));
    LogStore::create(&folder, fill).unwrap();
    let second = LogStore::create(&folder, fill);
    assert!(matches!(second, Err(BackupError::Store(StoreError::Exists { .. }))));
    assert_same(&store, &LogStore::open(&folder).unwrap());
}

#[test]
fn an_import_that_fails_leaves_no_store() {
    let (stream, folder) = (export(&small_store()), tempfile::tempdir().unwrap());
    let cut = &stream[..stream.len() - 1];
    assert!(LogStore::create(&folder, |store| backup::import(cut, store, &mut |_| {})).is_err());
    assert!(matches!(LogStore::view(&folder), Err(StoreError::NoStore { .. })));
}

#[test]
fn an_import_that_is_killed_is_refused_until_it_is_run_again() {
    let [folder, killed] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let copy_files = |store: &dyn Store| {
        define_both(store);
        for file in fs::read_dir(&folder).unwrap().map(Result::unwrap) {
            // A draft may be gone by now.
            _ = fs::copy(file.path(), killed.path().join(file.file_name()));
        }
        Ok::<_, StoreError>(())
    };
    LogStore::create(&folder, copy_files).unwrap();
    assert!(matches!(LogStore::open(&killed), Err(StoreError::Incomplete { .. })));
    assert!(matches!(LogStore::view(&killed), Err(StoreError::Incomplete { .. })));

    let stream = export(&small_store());
    LogStore::create(&killed, |store| backup::import(&stream[..], store, &mut |_| {})).unwrap();
    assert_same(&small_store(), &LogStore::open(&killed).unwrap());
}

#[test]
fn a_view_stays_as_it_was_and_takes_no_batch() {
    let folder = tempfile::tempdir().unwrap();
    let store = LogStore::open(&folder).unwrap();
    define_both(&store);
    let first = append(&store, "first", &[A]);
    let view = LogStore::view(&folder).unwrap();
    append(&store, "second", &[A]);
    commit(&store, |batch| batch.remove(A, first));
    assert_eq!(bodies(&view, A), ["first"]);
    assert!(matches!(view.commit(Batch::default()).wait(), Err(StoreError::ReadOnly)));
}

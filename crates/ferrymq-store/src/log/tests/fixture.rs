//! A folder in format version 1, which every later release must read.

use std::fs;

use super::model::Model;
use super::rig::{QUEUE, Rig, TINY, removing};
use super::simulated_disk::{Image, SimulatedDisk};
use crate::log::LogStore;
use crate::{Attempts, Attributes, Batch, MessageId, QueueId};

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/version-1");
const SUBSCRIPTION: QueueId = QueueId(300);

/// What was committed: first the batches in the checkpoint, then one with every operation.
fn history() -> Vec<Batch> {
    let attributes = Attributes { priority: 9, expires_at: Some(1 << 41), deliver_at: Some(7) };
    let mut first = Batch::default();
    first.define_queue(QUEUE, "queue".into());
    first.define_queue(SUBSCRIPTION, "subscription".into());
    first.define_queue(QueueId(2), "deleted".into());
    first.append("shared".into(), attributes, &[QUEUE, SUBSCRIPTION]);
    first.set_attempts(QUEUE, MessageId(1), Attempts { delivered: 3, failed: 2 });
    first.put_record("kept".into(), "in the checkpoint".into());
    first.put_record("deleted".into(), "".into());

    let mut batches = vec![first];
    for len in [5000, 2000] {
        let mut batch = Batch::default();
        batch.append(vec![b'x'; len].into(), Attributes::default(), &[QUEUE]);
        batches.push(batch);
    }
    batches[2].extend(removing([MessageId(2)]));
    // Unlike messages, so that the index has an outline, with a section for the subscription.
    for priority in 0..6 {
        let queue = if priority == 0 { SUBSCRIPTION } else { QUEUE };
        batches[2].append("ranked".into(), Attributes { priority, ..attributes }, &[queue]);
    }

    let mut last = removing([MessageId(3)]);
    last.define_queue(QUEUE, "redefined".into());
    last.delete_queue(QueueId(2));
    last.append("in the tail".into(), attributes, &[QUEUE, SUBSCRIPTION]);
    last.set_attempts(SUBSCRIPTION, MessageId(10), Attempts { delivered: 1, failed: 0 });
    last.put_record("added".into(), "in the tail".into());
    last.delete_record("deleted".into());
    batches.push(last);
    batches
}

#[test]
fn a_folder_in_format_version_1_is_read() {
    let folder = tempfile::tempdir().unwrap();
    for file in fs::read_dir(FIXTURE).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), folder.path().join(file.file_name())).unwrap();
    }
    let (mut expected, mut next) = (Model::default(), 1);
    for batch in history() {
        expected.apply(batch.clone(), MessageId(next));
        next += batch.appends() as u64;
    }
    assert_eq!(expected.bodies().len(), 10);
    assert!(LogStore::check(&folder, &mut |_| {}).unwrap().damage.is_empty());
    assert_eq!(Model::read(&LogStore::open(&folder).unwrap()).unwrap(), expected);
}

#[test]
#[ignore = "a tool: writes a folder to keep as the fixture of a new format version"]
fn write_the_fixture() {
    let disk = SimulatedDisk::new(Image::default());
    let mut rig = Rig::open(&disk, TINY).unwrap();
    for batch in history() {
        rig.commit(batch);
        rig.tidy().unwrap();
    }
    rig.settle().unwrap();
    let folder = tempfile::tempdir().unwrap().keep();
    println!("writing {folder:?}");
    for (name, bytes) in disk.image().files() {
        fs::write(folder.join(name), bytes).unwrap();
    }
}

//! `ferrymq store`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use assert_cmd::Command;
use ferrymq_store::LogStore;
use tempfile::{TempDir, tempdir};

use crate::fixture::{Broker, fails, ferrymq, succeeds};

const LINES: &str = "first\nsecond\nthird\n";

struct Place(TempDir);

impl Place {
    /// With a running broker on the folder `data`, which holds [`LINES`].
    fn with_broker() -> (Self, Broker) {
        let place = Self(tempdir().unwrap());
        let broker = place.broker("data");
        broker.fill("queue://orders", LINES);
        (place, broker)
    }

    /// With the second message spoilt, in a sealed segment of the folder `data`.
    fn damaged() -> Self {
        let (place, _) = Self::with_broker();
        drop(LogStore::open(place.path("data")).unwrap());
        let log = place.path("data/0000000001-0.log");
        let mut bytes = fs::read(&log).unwrap();
        let at = bytes.windows(6).position(|window| window == b"second").unwrap();
        bytes[at] ^= 1;
        fs::write(log, bytes).unwrap();
        place
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn broker(&self, folder: &str) -> Broker {
        Broker::start(Broker::command("--data-dir").arg(self.path(folder)))
    }

    fn store(&self, arguments: &str) -> Command {
        let mut command = ferrymq(&format!("store {arguments}"));
        command.current_dir(&self.0);
        command
    }
}

fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths
        .filter(|path| path.is_file())
        .map(|path| (path.clone(), fs::read(path).unwrap()))
        .collect()
}

#[track_caller]
fn finds_damage(command: &mut Command) -> String {
    String::from_utf8(command.assert().code(3).get_output().stdout.clone()).unwrap()
}

#[test]
fn a_backup_of_a_running_broker_starts_another() {
    let (place, broker) = Place::with_broker();
    succeeds(&mut place.store("export data backup"));
    assert_eq!(broker.take("queue://orders"), LINES);
    succeeds(&mut place.store("import backup restored"));
    assert_eq!(place.broker("restored").take("queue://orders"), LINES);
}

#[test]
fn a_backup_goes_through_a_pipe_and_a_cut_one_leaves_no_store() {
    let (place, _broker) = Place::with_broker();
    let stream = place.store("export data -").assert().success().get_output().stdout.clone();
    finds_damage(place.store("import - restored").write_stdin(&stream[..stream.len() - 1]));
    fails(&mut place.store("check restored"), "holds no store");
    succeeds(place.store("import - restored").write_stdin(stream));
    assert!(succeeds(&mut place.store("check restored")).starts_with("sound: messages 3,"));
}

#[test]
fn nothing_is_overwritten_and_no_folder_is_made_by_mistake() {
    let (place, broker) = Place::with_broker();
    succeeds(&mut place.store("export data backup"));
    fails(&mut place.store("export data backup"), "already exists");
    fails(&mut place.store("import backup data"), "in use");
    drop(broker);
    fails(&mut place.store("import backup data"), "already holds a store");
    fails(&mut place.store("salvage data data"), "already holds a store");
    fails(place.store("import - other").write_stdin("hello"), "not a ferrymq backup");
    for arguments in ["check typo", "export typo -", "salvage typo new", "import typo new"] {
        place.store(arguments).assert().code(1);
    }
    assert!(!place.path("typo").exists() && !place.path("new").exists());
}

#[test]
fn a_check_names_the_damage_and_writes_nothing() {
    let place = Place::damaged();
    let before = files(&place.path("data"));
    let findings = finds_damage(&mut place.store("check data"));
    assert!(findings.contains("0000000001-0.log\" is damaged at offset "), "{findings}");
    assert!(files(&place.path("data")) == before);
}

#[test]
fn a_damaged_folder_gives_no_backup() {
    let place = Place::damaged();
    finds_damage(&mut place.store("export data backup"));
    assert!(files(place.0.path()).is_empty());
}

#[test]
fn salvage_lists_the_loss_and_a_broker_serves_the_rest() {
    let place = Place::damaged();
    let findings = finds_damage(&mut place.store("salvage data saved"));
    assert!(findings.contains("lost: 1 message of queue \"orders\": id 2\n"), "{findings}");
    assert_eq!(place.broker("saved").take("queue://orders"), "first\nthird\n");
}

#[test]
fn salvage_succeeds_when_nothing_is_lost() {
    let (place, _) = Place::with_broker();
    fs::write(place.path("data/checkpoint"), "overwritten").unwrap();
    assert!(succeeds(&mut place.store("salvage data saved")).starts_with("damage: "));
    assert_eq!(place.broker("saved").take("queue://orders"), LINES);
}

//! Changes to data that had been synced.

use std::path::Path;

use fastrand::Rng;

use super::model::Model;
use super::rig::{Rig, TINY, appending};
use super::simulated_disk::{Files, Image, SECTOR, SimulatedDisk};
use super::workload::Workload;
use crate::StoreError;
use crate::encoding::{PREAMBLE_LEN, Salt};
use crate::log::header::SegmentHeader;

/// Damages one file, and returns its name and where the damage ends.
pub fn damage(files: &mut Files, rng: &mut Rng) -> (String, usize) {
    let name = rng.choice(files.keys()).unwrap().clone();
    let other = rng.choice(files.values()).unwrap().clone();
    let file = files.get_mut(&name).unwrap();
    let (len, at) = (file.len(), rng.usize(..file.len()));
    let sector = at / SECTOR * SECTOR..len.min((at / SECTOR + 1) * SECTOR);
    match rng.u8(..12) {
        0..4 => file[at] ^= 1 << rng.u8(..8),
        4..6 => file[sector.clone()].fill(0),
        6 => rng.fill(&mut file[sector.clone()]),
        7 => {
            file[at..].fill(0);
            return (name, len);
        }
        8..10 => file.truncate(at),
        10 => {
            *file = other;
            return (name, usize::MAX);
        }
        _ => drop(files.remove(&name)),
    }
    (name, sector.end)
}

#[test]
fn no_damage_changes_the_contents_silently() {
    let mut refused = 0;
    for seed in 0..10 {
        let (mut workload, disk) = (Workload::new(seed), SimulatedDisk::new(Image::default()));
        workload.run(&disk, 10 + 6 * seed as usize).unwrap().settle().unwrap();
        let mut rng = Rng::with_seed(seed);
        for round in 0..100 {
            let mut files = disk.image().after_power_loss(&mut rng).files();
            let (name, end) = damage(&mut files, &mut rng);
            let context = format!("seed {seed}, round {round}, {name}");
            let disk = SimulatedDisk::new(Image::of(files.clone()));
            let opened = Rig::open(&disk, TINY);
            assert!(opened.is_ok() || disk.image().files() == files, "{context}: files changed");
            // Compaction must not give damaged bytes a new checksum.
            match opened.and_then(|mut rig| rig.tidy().and_then(|()| Model::read(&rig.store))) {
                // The damage hit bytes that are not needed any more.
                Ok(found) => assert!(found == *workload.latest(), "{context}: silent change"),
                Err(StoreError::Damaged { file, offset, .. }) => {
                    assert_eq!(file, Path::new(&name), "{context}");
                    assert!(offset <= end as u64, "{context}: offset {offset} is past {end}");
                    refused += 1;
                }
                Err(error) => panic!("{context}: {error}"),
            }
        }
    }
    println!("{refused} of 1000 damages were refused");
    assert!(refused > 400, "most damages missed: only {refused} were refused");
}

#[test]
fn a_later_frame_proves_damage_even_if_the_marker_is_behind() {
    let (disk, mut rig) = Rig::with_queue(TINY);
    let before = disk.image().files();
    rig.commit(appending("first"));
    rig.commit(appending("second"));
    let mut files = disk.image().files();
    files.insert("marker".into(), before["marker"].clone());
    let log = files.get_mut("0000000001-0.log").unwrap();
    let at = memchr::memmem::find(log, b"first").unwrap();
    log[at] ^= 1;

    let error = Rig::open(&SimulatedDisk::new(Image::of(files)), TINY).err().unwrap();
    assert_eq!(
        error.to_string(),
        "\"0000000001-0.log\" is damaged at offset 104: \
         frame 2 was synced, but is missing or fails its check"
    );
}

#[test]
fn after_a_kill_even_the_last_confirmed_group_cannot_be_cut_off() {
    let (disk, mut rig) = Rig::with_queue(TINY);
    let before = disk.image().files();
    rig.commit(appending("confirmed"));
    let mut files = disk.image().files();
    files.insert("0000000001-0.log".into(), before["0000000001-0.log"].clone());
    let opened = Rig::open(&SimulatedDisk::new(Image::of(files)), TINY);
    assert!(matches!(opened, Err(StoreError::Damaged { .. })));
}

#[test]
fn a_torn_marker_write_leaves_the_last_durable_mark() {
    let (disk, mut rig) = Rig::with_queue(TINY);
    let before = disk.image().files();
    rig.commit(appending("marked, but not durably"));
    let mut files = disk.image().files();
    let marker = files.get_mut("marker").unwrap().iter_mut();
    *marker.zip(&before["marker"]).find(|(new, old)| new != old).unwrap().0 ^= 0x80;
    let open = |files| Rig::open(&SimulatedDisk::new(Image::of(files)), TINY);
    assert!(open(files.clone()).is_ok());

    files.get_mut("0000000001-0.log").unwrap().truncate(SegmentHeader::LEN);
    assert!(matches!(open(files), Err(StoreError::Damaged { .. })));
}

#[test]
fn a_newer_format_is_refused_and_left_alone() {
    let (disk, _) = Rig::with_queue(TINY);
    for name in ["checkpoint", "0000000001-0.log"] {
        let mut files = disk.image().files();
        let file = files.get_mut(name).unwrap();
        let mut preamble = [&file[..8], &2u32.to_le_bytes()].concat();
        Salt::NONE.seal(&mut preamble, 0);
        file[..PREAMBLE_LEN].copy_from_slice(&preamble);

        let disk = SimulatedDisk::new(Image::of(files.clone()));
        assert_eq!(
            Rig::open(&disk, TINY).err().unwrap().to_string(),
            format!("{name:?} has format version 2; this release reads up to version 1")
        );
        assert!(disk.image().files() == files);
    }
}

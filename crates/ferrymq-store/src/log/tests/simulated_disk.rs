//! A disk in memory that keeps only the promises that a real one makes.
//!
//! At a power loss, each sector of each unsynced write is kept or lost on its own, so writes
//! vanish, tear and overtake each other. So is each unsynced truncation, create, rename and remove.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::mem;
use std::path::Path;
use std::sync::Arc;

use fastrand::Rng;
use parking_lot::{Mutex, MutexGuard};

use crate::log::disk::{Access, Disk, DiskFile, Folder};

/// Far smaller than a real sector, so that small frames tear too.
pub const SECTOR: usize = 64;

pub type Files = BTreeMap<String, Vec<u8>>;

/// A call that changes the disk, or reads a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    Create,
    Read(usize),
    Write,
    Truncate,
    Sync,
    Rename,
    Remove,
    SyncFolder,
}

/// What becomes of a call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Done,
    /// It returns an error. A write has half happened, and a sync has lost its data for good,
    /// although reads still show it.
    Failed,
    /// It reports success and does nothing.
    Skipped,
}

/// Sees each call, the file's name and the disk before the call.
type Hook = Box<dyn FnMut(Call, &str, &Image) -> Fate + Send>;

/// The state of a disk and of the operating system's cache. A clone is what a kill leaves.
#[derive(Clone, Default)]
pub struct Image {
    inodes: Vec<Arc<Inode>>,
    names: Names,
    durable_names: Names,
    unsynced_moves: Vec<Move>,
}

type Names = BTreeMap<String, usize>;

#[derive(Clone, Default)]
struct Inode {
    cached: Vec<u8>,
    durable: Vec<u8>,
    unsynced: Vec<Change>,
}

#[derive(Clone)]
enum Change {
    Write(usize, Vec<u8>),
    Resize(usize),
}

impl Change {
    fn apply(&self, file: &mut Vec<u8>) {
        match self {
            Self::Write(offset, bytes) => write(file, *offset, bytes),
            Self::Resize(len) => file.resize(*len, 0),
        }
    }

    fn apply_in_part(&self, file: &mut Vec<u8>, is_kept: &mut impl FnMut() -> bool) {
        let Self::Write(offset, bytes) = self else {
            return if is_kept() {
                self.apply(file)
            };
        };
        let (head, rest) = bytes.split_at(bytes.len().min(SECTOR - offset % SECTOR));
        let mut offset = *offset;
        for sector in [head].into_iter().chain(rest.chunks(SECTOR)) {
            if is_kept() {
                write(file, offset, sector);
            }
            offset += sector.len();
        }
    }
}

fn write(file: &mut Vec<u8>, offset: usize, bytes: &[u8]) {
    let end = offset + bytes.len();
    file.extend_from_slice(&vec![0; end.saturating_sub(file.len())]);
    file[offset..end].copy_from_slice(bytes);
}

/// A create, a rename or a remove.
#[derive(Clone)]
struct Move {
    inode: usize,
    from: Option<String>,
    to: Option<String>,
}

impl Move {
    fn apply(&self, names: &mut Names) {
        self.from.as_ref().and_then(|from| names.remove(from));
        names.extend(self.to.clone().map(|to| (to, self.inode)));
    }
}

impl Image {
    /// A disk on which these files are durable.
    pub fn of(files: Files) -> Self {
        let names: Names = files.keys().cloned().zip(0..).collect();
        let inode = |cached: Vec<u8>| Inode { durable: cached.clone(), cached, unsynced: vec![] };
        let inodes = files.into_values().map(inode).map(Arc::new).collect();
        Self { inodes, durable_names: names.clone(), names, unsynced_moves: Vec::new() }
    }

    /// The files as reads show them.
    pub fn files(&self) -> Files {
        let names = self.names.iter();
        names.map(|(name, inode)| (name.clone(), self.inodes[*inode].cached.clone())).collect()
    }

    pub fn used(&self) -> usize {
        self.names.values().map(|inode| self.inodes[*inode].cached.len()).sum()
    }

    pub fn after_power_loss(&self, rng: &mut Rng) -> Self {
        let chance = |rng: &mut Rng| [0.0, 0.5, 0.9, 1.0][rng.usize(..4)];
        let mut names = self.durable_names.clone();
        let kept = chance(rng);
        let moves = self.unsynced_moves.iter().filter(|_| rng.f32() < kept);
        moves.for_each(|kept| kept.apply(&mut names));
        let survivor = |(name, inode): (String, usize)| {
            let mut file = self.inodes[inode].durable.clone();
            for change in &self.inodes[inode].unsynced {
                let kept = chance(rng);
                change.apply_in_part(&mut file, &mut || rng.f32() < kept);
            }
            (name, file)
        };
        Self::of(names.into_iter().map(survivor).collect())
    }

    fn find(&self, name: &str) -> io::Result<usize> {
        self.names.get(name).copied().ok_or(ErrorKind::NotFound.into())
    }

    fn change(&mut self, inode: usize, change: Change) {
        let inode = Arc::make_mut(&mut self.inodes[inode]);
        change.apply(&mut inode.cached);
        inode.unsynced.push(change);
    }

    fn move_name(&mut self, inode: usize, from: Option<&str>, to: Option<&str>) {
        let change = Move { inode, from: from.map(Into::into), to: to.map(Into::into) };
        change.apply(&mut self.names);
        self.unsynced_moves.push(change);
    }
}

#[derive(Clone)]
pub struct SimulatedDisk(Arc<Mutex<Device>>);

struct Device {
    image: Image,
    hook: Hook,
    capacity: usize,
}

impl SimulatedDisk {
    pub fn new(image: Image) -> Self {
        Self(Arc::new(Mutex::new(Device {
            image,
            hook: Box::new(|_, _, _| Fate::Done),
            capacity: usize::MAX,
        })))
    }

    /// Sets the size that free space is reckoned from. Writes beyond it still succeed.
    pub fn set_capacity(&self, bytes: usize) {
        self.0.lock().capacity = bytes;
    }

    pub fn set_hook(&self, hook: impl FnMut(Call, &str, &Image) -> Fate + Send + 'static) {
        self.0.lock().hook = Box::new(hook);
    }

    /// Replaces the hook with one that lists the calls from now on.
    pub fn record_calls(&self) -> Arc<Mutex<Vec<(Call, String)>>> {
        let calls = Arc::new(Mutex::new(Vec::new()));
        let recorded = calls.clone();
        self.set_hook(move |call, name, _| {
            recorded.lock().push((call, name.to_owned()));
            Fate::Done
        });
        calls
    }

    pub fn folder(&self) -> Folder {
        Folder(Arc::new(self.clone()))
    }

    pub fn image(&self) -> Image {
        self.0.lock().image.clone()
    }

    fn begin(&self, call: Call, name: &str) -> (MutexGuard<'_, Device>, Fate) {
        let mut guard = self.0.lock();
        let device = &mut *guard;
        let fate = (device.hook)(call, name, &device.image);
        (guard, fate)
    }

    /// A call that happens whole or not at all.
    fn call(
        &self,
        call: Call,
        name: &str,
        effect: impl FnOnce(&mut Image) -> io::Result<()>,
    ) -> io::Result<()> {
        match self.begin(call, name) {
            (mut device, Fate::Done) => effect(&mut device.image),
            (_, fate) => fate.result(),
        }
    }
}

impl Fate {
    fn result(self) -> io::Result<()> {
        match self {
            Self::Failed => Err(io::Error::other("simulated failure")),
            Self::Done | Self::Skipped => Ok(()),
        }
    }
}

impl Disk for SimulatedDisk {
    fn path(&self) -> &Path {
        Path::new("")
    }

    fn list(&self) -> io::Result<Vec<String>> {
        Ok(self.0.lock().image.names.keys().cloned().collect())
    }

    fn open(&self, name: &str, access: Access) -> io::Result<Box<dyn DiskFile>> {
        if access == Access::Create {
            self.call(Call::Create, name, |image| {
                if let Ok(inode) = image.find(name) {
                    image.change(inode, Change::Resize(0));
                } else {
                    image.move_name(image.inodes.len(), None, Some(name));
                    image.inodes.push(Arc::default());
                }
                Ok(())
            })?;
        }
        let inode = self.0.lock().image.find(name)?;
        Ok(Box::new(SimulatedFile { disk: self.clone(), name: name.into(), inode }))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.call(Call::Rename, from, |image| {
            image.find(from).map(|inode| image.move_name(inode, Some(from), Some(to)))
        })
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.call(Call::Remove, name, |image| {
            image.find(name).map(|inode| image.move_name(inode, Some(name), None))
        })
    }

    fn sync(&self) -> io::Result<()> {
        self.call(Call::SyncFolder, "", |image| {
            image.durable_names = image.names.clone();
            image.unsynced_moves.clear();
            Ok(())
        })
    }

    fn free_bytes(&self) -> io::Result<u64> {
        let device = self.0.lock();
        Ok(device.capacity.saturating_sub(device.image.used()) as u64)
    }

    fn is_viewed(&self) -> bool {
        false
    }
}

struct SimulatedFile {
    disk: SimulatedDisk,
    name: String,
    inode: usize,
}

impl DiskFile for SimulatedFile {
    fn len(&self) -> io::Result<u64> {
        Ok(self.disk.0.lock().image.inodes[self.inode].cached.len() as u64)
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.disk.call(Call::Read(buffer.len()), &self.name, |image| {
            let range = offset as usize..offset as usize + buffer.len();
            let bytes = image.inodes[self.inode].cached.get(range);
            buffer.copy_from_slice(bytes.ok_or(ErrorKind::UnexpectedEof)?);
            Ok(())
        })
    }

    fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let (mut device, fate) = self.disk.begin(Call::Write, &self.name);
        let written = match fate {
            Fate::Done => bytes,
            Fate::Failed => &bytes[..bytes.len() / 2],
            Fate::Skipped => return Ok(()),
        };
        device.image.change(self.inode, Change::Write(offset as usize, written.to_vec()));
        fate.result()
    }

    fn truncate(&self, len: u64) -> io::Result<()> {
        self.disk.call(Call::Truncate, &self.name, |image| {
            image.change(self.inode, Change::Resize(len as usize));
            Ok(())
        })
    }

    fn sync(&self) -> io::Result<()> {
        let (mut device, fate) = self.disk.begin(Call::Sync, &self.name);
        let inode = Arc::make_mut(&mut device.image.inodes[self.inode]);
        match fate {
            Fate::Done => {
                let changes = mem::take(&mut inode.unsynced);
                changes.iter().for_each(|change| change.apply(&mut inode.durable));
            }
            Fate::Failed => inode.unsynced.clear(),
            Fate::Skipped => {}
        }
        fate.result()
    }
}

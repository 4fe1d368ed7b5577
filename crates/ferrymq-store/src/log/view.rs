//! A folder as it was at one instant, although a broker may go on writing to it.
//!
//! The log only grows, and its other files are replaced whole, so it is enough to hold each file
//! open: deleting one then takes effect only when the view is dropped. What would spoil a view
//! is the reuse of a dead segment, and a shared lock on [`VIEWERS`] stops that.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, path};

use parking_lot::Mutex;

use super::disk::{Access, Disk, DiskFile, Folder, io_error};
use super::os_disk::{OsDisk, VIEWERS};
use super::{creation, marker, recovery};
use crate::StoreError;

/// Opening every file takes far less time than a busy store takes to fill a segment.
const ATTEMPTS: usize = 100;

struct View {
    folder: PathBuf,
    files: BTreeMap<String, HeldFile>,
    _lock: Option<fs::File>,
}

#[derive(Clone)]
enum HeldFile {
    Open(Arc<Mutex<Box<dyn DiskFile>>>),
    /// The marker is changed in place, and must not run ahead of the files that were listed.
    Copied(Arc<[u8]>),
}

/// Holds the store's files in `folder`, without changing or creating any.
pub fn hold(folder: &Path) -> Result<Folder, StoreError> {
    let folder = path::absolute(folder).map_err(io_error("open", folder, None))?;
    let viewers = folder.join(VIEWERS);
    let lock = match fs::File::open(&viewers) {
        Ok(lock) => lock.lock_shared().map(|()| Some(lock)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    };
    let _lock = lock.map_err(io_error("lock", &viewers, None))?;
    let disk = OsDisk::unlocked(folder.clone());
    for _ in 0..ATTEMPTS {
        if let Some(files) = open_all(&disk)? {
            return Ok(Folder(Arc::new(View { folder, files, _lock })));
        }
    }
    Err(io_error("hold", &folder, None)(io::Error::other("its files keep changing")))
}

/// Opens the files, unless one comes or goes meanwhile.
fn open_all(disk: &OsDisk) -> Result<Option<BTreeMap<String, HeldFile>>, StoreError> {
    let list = || {
        let mut names = disk.list().map_err(io_error("list", disk.path(), None))?;
        creation::check_complete(disk.path(), &names)?;
        names.retain(|name| recovery::is_store_file(name) && !name.ends_with(".tmp"));
        names.sort();
        Ok::<_, StoreError>(names)
    };
    let names = list()?;
    if names.is_empty() {
        return Err(StoreError::NoStore { folder: disk.path().to_owned() });
    }
    let mut files = BTreeMap::new();
    for name in &names {
        let path = disk.path().join(name);
        let file = match name.as_str() {
            marker::FILE => fs::read(&path).map(|bytes| HeldFile::Copied(bytes.into())),
            _ => disk.open(name, Access::Read).map(|file| HeldFile::Open(Arc::new(file.into()))),
        };
        match file {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            file => files.insert(name.clone(), file.map_err(io_error("open", &path, None))?),
        };
    }
    Ok((list()? == names).then_some(files))
}

fn refuse<T>() -> io::Result<T> {
    Err(ErrorKind::ReadOnlyFilesystem.into())
}

impl Disk for View {
    fn path(&self) -> &Path {
        &self.folder
    }

    fn list(&self) -> io::Result<Vec<String>> {
        Ok(self.files.keys().cloned().collect())
    }

    fn open(&self, name: &str, _: Access) -> io::Result<Box<dyn DiskFile>> {
        Ok(Box::new(self.files.get(name).ok_or(ErrorKind::NotFound)?.clone()))
    }

    fn rename(&self, _: &str, _: &str) -> io::Result<()> {
        refuse()
    }

    fn remove(&self, _: &str) -> io::Result<()> {
        refuse()
    }

    fn sync(&self) -> io::Result<()> {
        refuse()
    }

    fn free_bytes(&self) -> io::Result<u64> {
        Ok(0)
    }

    fn is_viewed(&self) -> bool {
        true
    }
}

impl DiskFile for HeldFile {
    fn len(&self) -> io::Result<u64> {
        match self {
            Self::Open(file) => file.lock().len(),
            Self::Copied(bytes) => Ok(bytes.len() as u64),
        }
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        match self {
            Self::Open(file) => file.lock().read_exact_at(buffer, offset),
            Self::Copied(bytes) => {
                let mut rest = bytes.get(offset as usize..).unwrap_or_default();
                io::Read::read_exact(&mut rest, buffer)
            }
        }
    }

    fn write_all_at(&self, _: &[u8], _: u64) -> io::Result<()> {
        refuse()
    }

    fn truncate(&self, _: u64) -> io::Result<()> {
        refuse()
    }

    fn sync(&self) -> io::Result<()> {
        refuse()
    }
}

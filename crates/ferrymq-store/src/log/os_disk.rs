//! The operating system's file system as a [`Disk`], and the lock on the folder.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use super::disk::{Access, Disk, DiskFile, io_error};
use super::{recovery, spare};
use crate::StoreError;

const LOCK: &str = "lock";
/// Whoever reads the folder beside its store holds a shared lock on this file.
pub const VIEWERS: &str = "viewers";

pub struct OsDisk {
    folder: PathBuf,
    syncs: bool,
}

struct OsFile {
    file: File,
    syncs: bool,
}

impl OsDisk {
    /// Creates the folder if need be. It stays locked until the returned file is dropped.
    pub fn durable(folder: &Path) -> Result<(Self, File), StoreError> {
        let folder = std::path::absolute(folder).map_err(io_error("open", folder, None))?;
        create_durably(&folder).map_err(io_error("create", &folder, None))?;
        let lock = lock(&folder)?;
        create_empty(&folder.join(VIEWERS))?;
        Ok((Self::unlocked(folder), lock))
    }

    pub fn unlocked(folder: PathBuf) -> Self {
        Self { folder, syncs: true }
    }

    /// Like [`Self::durable`], but an earlier store in it is removed, and syncs do nothing.
    pub fn disposable(folder: &Path) -> Result<(Self, File), StoreError> {
        let folder = std::path::absolute(folder).map_err(io_error("open", folder, None))?;
        fs::create_dir_all(&folder).map_err(io_error("create", &folder, None))?;
        let lock = lock(&folder)?;
        let disk = Self { folder, syncs: false };
        disk.remove_store_files().map_err(io_error("empty", &disk.folder, None))?;
        Ok((disk, lock))
    }

    /// Removes a disposable store's folder, unless somebody else has files in it.
    pub fn dispose(folder: &Path) -> io::Result<()> {
        Self::unlocked(folder.to_owned()).remove_store_files()?;
        fs::remove_file(folder.join(LOCK))?;
        fs::remove_dir(folder).or_else(|error| match error.kind() {
            io::ErrorKind::DirectoryNotEmpty => Ok(()),
            _ => Err(error),
        })
    }

    fn remove_store_files(&self) -> io::Result<()> {
        let is_ours = |name: &&String| recovery::is_store_file(name) || *name == spare::FILE;
        self.list()?.iter().filter(is_ours).try_for_each(|name| self.remove(name))
    }
}

fn create_empty(path: &Path) -> Result<File, StoreError> {
    let file = File::options().write(true).create(true).truncate(false).open(path);
    file.map_err(io_error("open", path, None))
}

fn lock(folder: &Path) -> Result<File, StoreError> {
    let path = folder.join(LOCK);
    let lock = create_empty(&path)?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::WouldBlock) => Err(StoreError::Locked { folder: folder.to_owned() }),
        Err(TryLockError::Error(error)) => Err(io_error("lock", &path, None)(error)),
    }
}

fn create_durably(folder: &Path) -> io::Result<()> {
    let missing = folder.ancestors().take_while(|path| !path.exists()).count();
    fs::create_dir_all(folder)?;
    let mut parents = folder.ancestors().skip(1).take(missing);
    parents.try_for_each(sync_folder)
}

fn sync_folder(folder: &Path) -> io::Result<()> {
    // Windows cannot open a folder as a file.
    if cfg!(unix) {
        File::open(folder)?.sync_all()?;
    }
    Ok(())
}

impl Disk for OsDisk {
    fn path(&self) -> &Path {
        &self.folder
    }

    fn list(&self) -> io::Result<Vec<String>> {
        fs::read_dir(&self.folder)?
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
            .collect()
    }

    fn open(&self, name: &str, access: Access) -> io::Result<Box<dyn DiskFile>> {
        let file = File::options()
            .read(true)
            .write(access != Access::Read)
            .create(access == Access::Create)
            .truncate(access == Access::Create)
            .open(self.folder.join(name))?;
        Ok(Box::new(OsFile { file, syncs: self.syncs }))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.folder.join(from), self.folder.join(to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        fs::remove_file(self.folder.join(name))
    }

    fn sync(&self) -> io::Result<()> {
        if self.syncs { sync_folder(&self.folder) } else { Ok(()) }
    }

    fn free_bytes(&self) -> io::Result<u64> {
        fs4::available_space(&self.folder)
    }

    fn is_viewed(&self) -> bool {
        let viewers = File::open(self.folder.join(VIEWERS));
        viewers.is_ok_and(|viewers| viewers.try_lock().is_err() || viewers.unlock().is_err())
    }
}

impl DiskFile for OsFile {
    fn len(&self) -> io::Result<u64> {
        Ok(self.file.metadata()?.len())
    }

    #[cfg(unix)]
    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        std::os::unix::fs::FileExt::read_exact_at(&self.file, buffer, offset)
    }

    #[cfg(unix)]
    fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        std::os::unix::fs::FileExt::write_all_at(&self.file, bytes, offset)
    }

    // No two threads share a handle, so seeking is safe.
    #[cfg(not(unix))]
    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let mut file = &self.file;
        io::Seek::seek(&mut file, io::SeekFrom::Start(offset))?;
        io::Read::read_exact(&mut file, buffer)
    }

    #[cfg(not(unix))]
    fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let mut file = &self.file;
        io::Seek::seek(&mut file, io::SeekFrom::Start(offset))?;
        io::Write::write_all(&mut file, bytes)
    }

    fn truncate(&self, len: u64) -> io::Result<()> {
        self.file.set_len(len)
    }

    fn sync(&self) -> io::Result<()> {
        if self.syncs { self.file.sync_data() } else { Ok(()) }
    }
}

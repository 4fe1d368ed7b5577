//! The one seam between the log and the disk, and the errors that name a file.

use std::io::{self, BufReader, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::StoreError;

/// Long files are read and written in pieces of this size.
pub const PIECE_LEN: usize = 256 << 10;

/// A flat folder. Creates, renames and removes are durable only after [`Disk::sync`].
pub trait Disk: Send + Sync {
    fn path(&self) -> &Path;
    fn list(&self) -> io::Result<Vec<String>>;
    fn open(&self, name: &str, access: Access) -> io::Result<Box<dyn DiskFile>>;
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    fn remove(&self, name: &str) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;
    fn free_bytes(&self) -> io::Result<u64>;
    /// Whether another process may be reading files that this one no longer needs.
    fn is_viewed(&self) -> bool;
}

/// An open file. Changes are durable only after [`DiskFile::sync`].
pub trait DiskFile: Send {
    fn len(&self) -> io::Result<u64>;
    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()>;
    fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()>;
    fn truncate(&self, len: u64) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    /// Write, starting from an empty file.
    Create,
}

/// A [`Disk`] whose errors name their file. The log opens and reads only what must exist, so
/// anything missing is damage.
#[derive(Clone)]
pub struct Folder(pub Arc<dyn Disk>);

impl Folder {
    pub fn list(&self) -> Result<Vec<String>, StoreError> {
        self.0.list().map_err(io_error("list", self.0.path(), None))
    }

    pub fn open(&self, name: &str, access: Access) -> Result<File, StoreError> {
        let path = self.0.path().join(name);
        match self.0.open(name, access) {
            Ok(inner) => Ok(File { inner, path }),
            Err(error) if error.kind() == ErrorKind::NotFound && access != Access::Create => {
                Err(self.missing(name))
            }
            Err(error) => Err(io_error("open", &path, None)(error)),
        }
    }

    /// Durably gives `name` these contents. A crash leaves the old file or the new one.
    pub fn replace(&self, name: &str, contents: &[u8]) -> Result<File, StoreError> {
        self.install(&format!("{name}.tmp"), Access::Create, name, contents)
    }

    /// Like [`Self::replace`], for contents that need not fit in memory.
    pub fn replace_in_pieces(
        &self,
        name: &str,
        write: impl FnOnce(&mut FileWriter) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        let draft = format!("{name}.tmp");
        let file = self.open(&draft, Access::Create)?;
        let mut writer = file.writer();
        write(&mut writer)?;
        writer.finish()?;
        self.publish(&file, &draft, name)
    }

    /// Writes `start` to the file `draft`, which only then, and durably, becomes `name`.
    pub fn install(
        &self,
        draft: &str,
        access: Access,
        name: &str,
        start: &[u8],
    ) -> Result<File, StoreError> {
        let file = self.open(draft, access)?;
        file.write_at(start, 0)?;
        self.publish(&file, draft, name)?;
        self.open(name, Access::Write)
    }

    fn publish(&self, file: &File, draft: &str, name: &str) -> Result<(), StoreError> {
        file.sync()?;
        self.rename(draft, name)?;
        self.sync()
    }

    pub fn rename(&self, from: &str, to: &str) -> Result<(), StoreError> {
        let path = self.0.path().join(from);
        self.0.rename(from, to).map_err(io_error("rename", &path, None))
    }

    pub fn remove(&self, name: &str) -> Result<(), StoreError> {
        let path = self.0.path().join(name);
        self.0.remove(name).map_err(io_error("remove", &path, None))
    }

    pub fn sync(&self) -> Result<(), StoreError> {
        self.0.sync().map_err(io_error("sync", self.0.path(), None))
    }

    pub fn free_bytes(&self) -> Result<u64, StoreError> {
        self.0.free_bytes().map_err(io_error("measure the free space of", self.0.path(), None))
    }

    pub fn missing(&self, name: &str) -> StoreError {
        StoreError::Damaged {
            file: self.0.path().join(name),
            offset: 0,
            cause: "the file is missing".into(),
        }
    }
}

/// A [`DiskFile`] whose errors name it.
pub struct File {
    inner: Box<dyn DiskFile>,
    path: PathBuf,
}

impl File {
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn len(&self) -> Result<u64, StoreError> {
        let len = self.inner.len();
        len.map_err(io_error("measure", &self.path, None))
    }

    pub fn require_len(&self, expected: u64) -> Result<(), StoreError> {
        match self.len()? {
            len if len < expected => {
                Err(self.damaged(len, format!("the file is cut; it had {expected} bytes")))
            }
            _ => Ok(()),
        }
    }

    pub fn read_at(&self, offset: u64, len: usize) -> Result<Vec<u8>, StoreError> {
        let mut bytes = vec![0; len];
        match self.inner.read_exact_at(&mut bytes, offset) {
            Ok(()) => Ok(bytes),
            Err(error) => Err(self.read_error(offset, error)),
        }
    }

    /// Reads from `offset` to the present end. Pass its errors to [`File::read_error`].
    pub fn stream(&self, offset: u64) -> Result<impl Read, StoreError> {
        let end = self.len()?;
        let capacity = end.saturating_sub(offset).min(PIECE_LEN as u64) as usize;
        Ok(BufReader::with_capacity(capacity, Stream { file: &*self.inner, offset, end }))
    }

    /// Writes the file from its start, in large pieces.
    pub fn writer(&self) -> FileWriter<'_> {
        FileWriter { file: self, written: 0, buffer: Vec::new() }
    }

    pub fn read_error(&self, offset: u64, error: io::Error) -> StoreError {
        match error.kind() {
            ErrorKind::UnexpectedEof => self.damaged(offset, "the file is cut"),
            _ => io_error("read", &self.path, Some(offset))(error),
        }
    }

    pub fn write_at(&self, bytes: &[u8], offset: u64) -> Result<(), StoreError> {
        let written = self.inner.write_all_at(bytes, offset);
        written.map_err(io_error("write", &self.path, Some(offset)))
    }

    pub fn truncate(&self, len: u64) -> Result<(), StoreError> {
        let truncated = self.inner.truncate(len);
        truncated.map_err(io_error("truncate", &self.path, Some(len)))
    }

    pub fn sync(&self) -> Result<(), StoreError> {
        let synced = self.inner.sync();
        synced.map_err(io_error("sync", &self.path, None))
    }

    pub fn damaged(&self, offset: u64, cause: impl Into<String>) -> StoreError {
        StoreError::Damaged { file: self.path.clone(), offset, cause: cause.into() }
    }
}

pub struct FileWriter<'a> {
    file: &'a File,
    written: u64,
    buffer: Vec<u8>,
}

impl FileWriter<'_> {
    pub fn position(&self) -> u64 {
        self.written + self.buffer.len() as u64
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<(), StoreError> {
        if self.buffer.len() >= PIECE_LEN {
            self.file.write_at(&self.buffer, self.written)?;
            self.written = self.position();
            self.buffer.clear();
        }
        self.buffer.extend_from_slice(bytes);
        Ok(())
    }

    pub fn finish(self) -> Result<(), StoreError> {
        self.file.write_at(&self.buffer, self.written)
    }
}

struct Stream<'a> {
    file: &'a dyn DiskFile,
    offset: u64,
    end: u64,
}

impl Read for Stream<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.end.saturating_sub(self.offset).min(buffer.len() as u64) as usize;
        match self.file.read_exact_at(&mut buffer[..len], self.offset) {
            // A running broker cuts the padding off a segment that a view may be reading.
            Err(error)
                if error.kind() == ErrorKind::UnexpectedEof && self.file.len()? < self.end =>
            {
                self.end = self.file.len()?;
                self.read(buffer)
            }
            result => {
                result?;
                self.offset += len as u64;
                Ok(len)
            }
        }
    }
}

pub fn io_error(
    action: &'static str,
    file: &Path,
    offset: Option<u64>,
) -> impl FnOnce(io::Error) -> StoreError {
    move |cause| StoreError::Io { action, file: file.to_owned(), offset, cause: Arc::new(cause) }
}

//! The folder of private copies. Only a copy is ever mapped, so the original may be overwritten.
//!
//! A loader holds a lock on its folder, which the system drops when the process ends. The next loader to make a folder
//! in the same place removes those that are not locked.

use super::patch::Patch;
use crate::error::{ErrorKind, Fault};
use crate::trust::check_trusted;
use parking_lot::Mutex;
use std::env::consts::DLL_SUFFIX;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const PREFIX: &str = "tenon-copies-";
/// The last copy that was unmapped. Overwriting its pages takes a fifth of the time that new ones do.
const SPARE: &str = ".spare";
const MAX_SPARE_LEN: u64 = 32 << 20;

pub(super) struct Copies {
    parent: PathBuf,
    folder: Mutex<Option<Folder>>,
}

/// Deleted when dropped.
pub(super) struct PrivateCopy {
    path: PathBuf,
    /// Holds the bytes, if the folder cannot.
    _memory: Option<File>,
    original_len: usize,
    /// What the original has where this was patched.
    undo: Vec<Patch>,
}

/// A name that this process never uses again: a known name would give back the old image.
pub(super) fn unique_name(label: &str) -> String {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    let label: String = label.chars().take(64).map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect();
    format!("{label}.{}{DLL_SUFFIX}", NEXT.fetch_add(1, Relaxed))
}

impl PrivateCopy {
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn read_original(&self) -> io::Result<Vec<u8>> {
        let mut bytes = fs::read(&self.path)?;
        bytes.resize(self.original_len, 0);
        for Patch { at, bytes: original } in &self.undo {
            bytes[*at..][..original.len()].copy_from_slice(original);
        }
        Ok(bytes)
    }

    /// Offers the file for the next copy. Nothing may have it mapped any more.
    pub fn recycle(&self) {
        let spare = self.path.with_file_name(SPARE);
        let is_small_file = |found: fs::Metadata| found.is_file() && found.len() <= MAX_SPARE_LEN;
        if cfg!(target_os = "linux") && fs::symlink_metadata(&self.path).is_ok_and(is_small_file) && !spare.exists() {
            let _ = fs::rename(&self.path, spare);
        }
    }
}

impl Drop for PrivateCopy {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

impl Copies {
    pub fn new(parent: PathBuf) -> Self {
        Self { parent, folder: Mutex::new(None) }
    }

    pub fn remove_folder(&self) {
        drop(self.folder.lock().take());
    }

    /// Where the next copy will be.
    pub fn folder(&self) -> Result<PathBuf, Fault> {
        let folder = self.intact(&mut self.folder.lock()).map(|folder| folder.path.clone());
        folder.map_err(|error| self.fault(&error))
    }

    pub fn write(&self, name: &OsStr, bytes: &[u8], patches: &[Patch]) -> Result<PrivateCopy, Fault> {
        self.try_write(name, bytes, patches).map_err(|error| self.fault(&error))
    }

    fn fault(&self, error: &io::Error) -> Fault {
        let cause = format!("its private copy could not be made in {}: {error}", self.parent.display());
        Fault::new(ErrorKind::Copy, cause, "make room there, or choose another folder for private copies")
    }

    /// A cleaner of temporary files may have removed the folder.
    fn intact<'a>(&self, slot: &'a mut Option<Folder>) -> io::Result<&'a Folder> {
        let folder = match slot.take().filter(Folder::is_intact) {
            Some(folder) => folder,
            None => {
                Folder::make(&self.parent).or_else(|error| Folder::make(&std::env::temp_dir()).map_err(|_| error))?
            }
        };
        Ok(slot.insert(folder))
    }

    fn try_write(&self, name: &OsStr, bytes: &[u8], patches: &[Patch]) -> io::Result<PrivateCopy> {
        let (path, mut file, memory) = self.create(name)?;
        let undo = |new: &Patch| Some(Patch { at: new.at, bytes: bytes.get(new.at..new.at + new.bytes.len())?.into() });
        let undo = patches.iter().filter_map(undo).collect();
        let copy = PrivateCopy { path, _memory: memory, original_len: bytes.len(), undo };
        file.write_all(bytes)?;
        file.set_len(bytes.len() as u64)?;
        for patch in patches {
            file.seek(SeekFrom::Start(patch.at as u64))?;
            file.write_all(&patch.bytes)?;
        }
        Ok(copy)
    }

    /// Gives the path, the file to write, and what keeps that alive if it is only in memory.
    fn create(&self, name: &OsStr) -> io::Result<(PathBuf, File, Option<File>)> {
        let mut slot = self.folder.lock();
        let folder = self.intact(&mut slot)?;
        let path = folder.path.join(name);
        #[cfg(target_os = "linux")]
        if super::linux::is_noexec(&folder.lock) {
            let (memory, target) = super::linux::memory_file(name)?;
            let file = memory.try_clone()?;
            std::os::unix::fs::symlink(target, &path)?;
            return Ok((path, file, Some(memory)));
        }
        let reused = !path.exists() && fs::rename(folder.path.join(SPARE), &path).is_ok();
        drop(slot);
        let file = File::options().write(true).create_new(!reused).open(&path)?;
        Ok((path, file, None))
    }
}

struct Folder {
    path: PathBuf,
    lock: File,
}

impl Folder {
    fn make(parent: &Path) -> io::Result<Self> {
        #[cfg_attr(not(unix), allow(unused_mut))]
        let (mut parents, mut builder) = (fs::DirBuilder::new(), tempfile::Builder::new());
        #[cfg(unix)]
        {
            std::os::unix::fs::DirBuilderExt::mode(&mut parents, 0o700);
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        }
        parents.recursive(true).create(parent)?;
        check_trusted(parent.join(PREFIX), &[]).map_err(|untrusted| io::Error::other(untrusted.cause()))?;
        remove_abandoned(parent);
        let prefix = format!("{PREFIX}{}-", std::process::id());
        let attempt = || {
            let path = builder.clone().prefix(&prefix).tempdir_in(parent)?.keep();
            let folder = Self { lock: lock::take(&path)?, path };
            if folder.is_intact() { Ok(folder) } else { Err(io::Error::other("its folder was removed at once")) }
        };
        // Another host may take a new folder for abandoned just before it is locked.
        attempt().or_else(|_| attempt()).or_else(|_| attempt())
    }

    fn is_intact(&self) -> bool {
        lock::is_on(&self.lock, &self.path)
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        if self.is_intact() {
            // The unloading thread may rename a copy meanwhile.
            let _ = fs::remove_dir_all(&self.path).or_else(|_| fs::remove_dir_all(&self.path));
        }
    }
}

fn remove_abandoned(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())
            && entry.file_type().is_ok_and(|kind| kind.is_dir())
            && check_trusted(entry.path(), &[]).is_ok()
            && let Ok(_lock) = lock::take(&entry.path())
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

#[cfg(unix)]
mod lock {
    use super::*;
    use std::os::unix::fs::MetadataExt;

    pub fn take(folder: &Path) -> io::Result<File> {
        let file = File::open(folder)?;
        file.try_lock()?;
        Ok(file)
    }

    pub fn is_on(lock: &File, folder: &Path) -> bool {
        let identity = |metadata: io::Result<fs::Metadata>| metadata.ok().map(|found| (found.dev(), found.ino()));
        identity(fs::symlink_metadata(folder)).is_some_and(|found| Some(found) == identity(lock.metadata()))
    }
}

#[cfg(windows)]
mod lock {
    use super::*;
    use std::os::windows::fs::OpenOptionsExt;

    const FILE_SHARE_DELETE: u32 = 4;
    const NAME: &str = ".lock";

    pub fn take(folder: &Path) -> io::Result<File> {
        File::options().write(true).create(true).truncate(false).share_mode(FILE_SHARE_DELETE).open(folder.join(NAME))
    }

    pub fn is_on(_: &File, folder: &Path) -> bool {
        folder.join(NAME).exists()
    }
}

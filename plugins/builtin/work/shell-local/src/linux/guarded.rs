//! Holding on to files while paths may change.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use tenon_harness::prelude::*;

/// Opens a resolved path, unless a link has been put in its way since.
pub fn pin(path: &Path) -> Result<File> {
    let file = File::options().read(true).custom_flags(libc::O_PATH).open(path);
    let file = file.with_context(|| format!("cannot open {}", path.display()))?;
    let place = fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()))?;
    ensure!(place == path, "{} was moved while the sandbox was being made", path.display());
    Ok(file)
}

/// A path that a mount protects. Replacing it from outside, as an editor's save does, takes the mount away.
pub struct Guarded {
    pub path: PathBuf,
    /// While it is open, no other file gets its number.
    file: File,
}

impl Guarded {
    pub fn new(path: &Path) -> Result<Self> {
        Ok(Self { path: path.into(), file: pin(path)? })
    }

    pub fn is_replaced(&self) -> bool {
        let identity = |found: io::Result<fs::Metadata>| found.ok().map(|found| (found.dev(), found.ino()));
        identity(self.file.metadata()) != identity(self.path.symlink_metadata())
    }
}

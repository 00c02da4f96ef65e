//! Looking at files, when a command may have closed a folder with `chmod`. The next command could open it again, so
//! what cannot be seen counts as being there.

use std::fs::{self, DirEntry, Metadata};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use tenon_harness::prelude::*;

pub fn is_denied<T>(outcome: &io::Result<T>) -> bool {
    outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::PermissionDenied)
}

pub fn may_exist(path: &Path) -> bool {
    let found = path.metadata();
    found.is_ok() || is_denied(&found)
}

/// Those that can be listed.
pub fn entries(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

/// What changes whenever a file or a folder's list of names does.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    /// The device and the inode.
    pub identity: (u64, u64),
    changed: SystemTime,
    /// Clocks tick, so a change right after the last one may get the same time.
    is_settled: bool,
}

impl Stamp {
    pub fn of(found: &Metadata) -> Self {
        #[cfg(unix)]
        let (identity, changed) = {
            use std::os::unix::fs::MetadataExt;
            let since = Duration::new(found.ctime().max(0) as u64, found.ctime_nsec() as u32);
            ((found.dev(), found.ino()), UNIX_EPOCH + since)
        };
        #[cfg(not(unix))]
        let (identity, changed) = ((0, 0), found.modified().unwrap_or_else(|_| SystemTime::now()));
        let counts_seconds = changed.duration_since(UNIX_EPOCH).is_ok_and(|since| since.subsec_nanos() == 0);
        let tick = Duration::from_millis(if counts_seconds { 2000 } else { 50 });
        Self { identity, changed, is_settled: changed.elapsed().is_ok_and(|age| age > tick) }
    }

    /// Whether what was read after taking `earlier` is still true.
    pub fn confirms(&self, earlier: &Self) -> bool {
        earlier.is_settled && self == earlier
    }
}

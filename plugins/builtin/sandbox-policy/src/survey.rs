//! Looking at files, when a command may have closed a folder with `chmod`. The next command could open it again, so
//! what cannot be seen counts as being there.

use std::fs::{self, DirEntry};
use std::io::{self, ErrorKind};
use std::path::Path;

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

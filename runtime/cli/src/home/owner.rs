//! Keeps root and a user from sharing a home, as they would after `sudo -E tenon`.

use super::{entries, user_home};
use anyhow::{Result, bail};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

const ROOT: u32 = 0;
const STICKY: u32 = 0o1000;

/// What root created in a user's folder would be private to root, and lock that user out.
pub fn refuse_another_users(home: &Path) -> Result<()> {
    if !rustix::process::geteuid().is_root() {
        return Ok(());
    }
    let nearest = home.ancestors().find(|folder| folder.exists());
    let user_home = user_home().filter(|folder| home.starts_with(folder));
    for folder in nearest.into_iter().chain(user_home.as_deref()) {
        let Ok(found) = fs::metadata(folder) else { continue };
        // In a user namespace, `/tmp` seems to be a stranger's.
        if found.uid() != ROOT && found.mode() & STICKY == 0 {
            bail!(
                "root does not use {} as its home, since {} belongs to another user (uid {})\n  \
                 = run tenon as that user, or set TENON_HOME to a folder of root's",
                home.display(),
                folder.display(),
                found.uid()
            );
        }
    }
    Ok(())
}

/// A part of `home` that is root's, and that this user cannot read.
pub fn locked_by_root(home: &Path) -> Option<PathBuf> {
    let is_locked = |path: &PathBuf| {
        let is_denied = fs::File::open(path).is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied);
        is_denied && fs::symlink_metadata(path).is_ok_and(|found| found.uid() == ROOT)
    };
    let parts = [home.to_owned()].into_iter().chain(entries(home)).chain(entries(&home.join("profiles")));
    // Opening a pipe would block.
    parts.filter(|path| path.is_dir() || path.is_file()).find(is_locked)
}

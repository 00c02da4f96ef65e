//! The plugin's own files in Tenon's home.

use crate::survey::entries;
use std::fs::{self, DirEntry};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;
use tenon_harness::paths;

pub const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// The name of what is kept about `subject`.
pub fn name_for(subject: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    subject.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

/// Whether [`name_for`] could have made it.
pub fn is_made_name(name: &str) -> bool {
    name.len() == 16 && name.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// The home may be a folder that the user keeps other things in, so only the names that Tenon makes count.
pub fn older_than(limit: Duration, folder: &Path, is_ours: fn(&str) -> bool) -> impl Iterator<Item = PathBuf> + use<> {
    let age = |entry: &DirEntry| entry.metadata().ok()?.modified().ok()?.elapsed().ok();
    let ours = entries(folder).filter(move |entry| entry.file_name().to_str().is_some_and(is_ours));
    ours.filter(move |entry| age(entry) > Some(limit)).map(|entry| entry.path())
}

/// Replaces a file in one step, since other hosts read it. One process must not write it twice at once.
pub fn replace(file: &Path, bytes: &[u8]) -> io::Result<()> {
    file.parent().map(paths::create_private_folder).transpose()?;
    let partial = file.with_extension(format!("{}.partial", std::process::id()));
    fs::write(&partial, bytes)
        .and_then(|()| fs::rename(&partial, file))
        .inspect_err(|_| drop(fs::remove_file(&partial)))
}

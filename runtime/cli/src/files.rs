//! Writing files so that they appear whole or not at all.

use anyhow::{Context, Result};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

const PARTIAL: &str = ".tenon-partial-";
/// No write takes this long.
const ABANDONED: Duration = Duration::from_secs(600);

/// Removes what writers that were killed have left in `folder`, if it is at least so old.
pub fn remove_partials(folder: &Path, age: Duration) {
    let is_left = |entry: &fs::DirEntry| {
        let changed = || entry.metadata().and_then(|found| found.modified());
        entry.file_name().as_encoded_bytes().starts_with(PARTIAL.as_bytes())
            && changed().is_ok_and(|time| time.elapsed().unwrap_or_default() >= age)
    };
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .filter(is_left)
        .for_each(|it| drop(fs::remove_file(it.path())));
}

/// Replaces a file. A link stays a link, and permissions stay.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    replace_with(path, bytes, |_| Ok(()))
}

/// The same, after `finish` has had its turn with the new file.
pub fn replace_with(path: &Path, bytes: &[u8], finish: impl FnOnce(&File) -> io::Result<()>) -> Result<()> {
    let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let prepare = |file: &File| {
        fs::metadata(&real).map_or(Ok(()), |old| file.set_permissions(old.permissions())).and_then(|()| finish(file))
    };
    write(&real, bytes, 0o600, true, prepare).with_context(|| format!("cannot write {}", path.display()))
}

/// Makes a file that has its Unix `mode` from the start.
pub fn create(path: &Path, bytes: &[u8], mode: u32, may_replace: bool) -> Result<()> {
    write(path, bytes, mode, may_replace, |_| Ok(())).with_context(|| format!("cannot write {}", path.display()))
}

#[cfg_attr(not(unix), expect(unused_variables))]
fn write(
    path: &Path,
    bytes: &[u8],
    mode: u32,
    may_replace: bool,
    prepare: impl FnOnce(&File) -> io::Result<()>,
) -> io::Result<()> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(mode));
    let folder = std::path::absolute(path)?.with_file_name("");
    remove_partials(&folder, ABANDONED);
    let mut file = builder.prefix(PARTIAL).tempfile_in(folder)?;
    file.write_all(bytes)?;
    prepare(file.as_file())?;
    file.as_file().sync_all()?;
    // Closed first, since a watcher waits for a file's writers.
    let closed = file.into_temp_path();
    Ok(if may_replace { closed.persist(path) } else { closed.persist_noclobber(path) }?)
}

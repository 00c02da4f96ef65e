//! The folders that several plugins have to agree on.

use std::path::{Path, PathBuf};
use std::{env, fs, io};
use tenon_sdk::prelude::*;

/// `$TENON_HOME`, by default `~/.tenon`.
pub fn home() -> Result<PathBuf> {
    match env::var_os("TENON_HOME").filter(|home| !home.is_empty()) {
        Some(home) => Ok(std::path::absolute(home)?),
        None => Ok(env::home_dir().context("there is no home folder; set TENON_HOME")?.join(".tenon")),
    }
}

/// The nearest folder at or above `cwd` that has a `.git`, or else `cwd`.
pub fn project_root(cwd: &Path) -> &Path {
    cwd.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(cwd)
}

/// Creates a folder and its missing parents, for their owner only.
pub fn create_private_folder(folder: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

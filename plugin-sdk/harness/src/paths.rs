//! The folders that several plugins have to agree on.

use std::path::{Path, PathBuf};
use std::{env, fs, io};
use tenon_sdk::prelude::*;

/// `$TENON_HOME`, by default `~/.tenon`.
pub fn home() -> Result<PathBuf> {
    let named = env::var_os("TENON_HOME").filter(|home| !home.is_empty());
    expand(&named.map_or_else(|| "~/.tenon".into(), PathBuf::from)).context("set TENON_HOME")
}

/// The absolute form of a path that no shell has seen, and that may start with `~`.
pub fn expand(path: &Path) -> Result<PathBuf> {
    let Ok(rest) = path.strip_prefix("~") else { return Ok(std::path::absolute(path)?) };
    Ok(env::home_dir().context("this user has no home folder")?.join(rest))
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

/// A folder's `.env.local` and its kin, which hold secrets as `.env` does, without the patterns to copy.
pub fn dotenv_variants(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let is_variant = |name: &str| {
        name.starts_with(".env.") && ![".example", ".sample", ".template"].iter().any(|end| name.ends_with(end))
    };
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(move |entry| is_variant(&entry.file_name().to_string_lossy())).map(|entry| entry.path())
}

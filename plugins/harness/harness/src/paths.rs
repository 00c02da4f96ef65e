//! The folders that several plugins have to agree on.

use std::ffi::OsStr;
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

/// The process's working folder. If that was deleted and made anew, the process moves into the new one.
pub fn working_folder() -> Result<PathBuf> {
    let error = match env::current_dir() {
        Ok(folder) => return Ok(folder),
        Err(error) => error,
    };
    let former = former_working_folder().ok_or(error).context("cannot find the working folder")?;
    env::set_current_dir(&former).with_context(|| format!("the working folder {} is gone", former.display()))?;
    Ok(env::current_dir()?)
}

fn former_working_folder() -> Option<PathBuf> {
    if !cfg!(target_os = "linux") {
        return env::var_os("PWD").map(PathBuf::from);
    }
    let link = fs::read_link("/proc/self/cwd").ok()?;
    Some(link.to_str()?.strip_suffix(" (deleted)")?.into())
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

/// Whether a file of this name holds secrets: `.env`, and `.env.local` and its kin without the patterns to copy.
pub fn is_dotenv(name: &OsStr) -> bool {
    let Some(rest) = name.as_encoded_bytes().strip_prefix(b".env") else { return false };
    let is_pattern = [".example", ".sample", ".template"].iter().any(|end| rest.ends_with(end.as_bytes()));
    rest.is_empty() || (rest.starts_with(b".") && !is_pattern)
}

/// The files of a folder that are [like `.env`](is_dotenv), without `.env` itself.
pub fn dotenv_variants(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_name() != ".env" && is_dotenv(&entry.file_name())).map(|entry| entry.path())
}

//! The home folder.

#[cfg(unix)]
mod owner;

use anyhow::{Context, Result};
use std::fs;
use std::path::{Path, PathBuf};

pub const PATCH_FILE: &str = "cordis.patch.yml";

/// `$TENON_HOME`, by default `~/.tenon`. It need not exist.
#[derive(Clone)]
pub struct Home(PathBuf);

impl Home {
    pub fn find() -> Result<Self> {
        let named = std::env::var_os("TENON_HOME").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        let folder = expand_tilde(&named.unwrap_or_else(|| "~/.tenon".into())).context("set TENON_HOME")?;
        let folder = std::path::absolute(folder)?;
        #[cfg(unix)]
        owner::refuse_another_users(&folder)?;
        Ok(Self(folder))
    }

    /// After a failure, names what root has left here that may be its cause.
    #[cfg(unix)]
    pub fn explain_lockout(&self) {
        if let Some(part) = owner::locked_by_root(&self.0) {
            crate::output::note(format_args!(
                "  = {} belongs to root; if a run with sudo left it, take it back with `sudo chown -R \"$USER\"` on it",
                part.display()
            ));
        }
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The libraries that every profile runs.
    pub fn plugins(&self) -> PathBuf {
        self.0.join("plugins")
    }

    pub fn patch_file(&self) -> PathBuf {
        self.0.join(PATCH_FILE)
    }

    pub fn profiles(&self) -> PathBuf {
        self.0.join("profiles")
    }

    /// The libraries of the crates that were built here and belong to no profile.
    pub fn built(&self) -> PathBuf {
        self.0.join("built")
    }

    /// Where running hosts can be found.
    pub fn hosts(&self) -> PathBuf {
        self.0.join("run")
    }
}

pub fn user_home() -> Option<PathBuf> {
    std::env::home_dir().filter(|folder| folder.is_absolute())
}

/// For paths that no shell has seen.
pub fn expand_tilde(path: &Path) -> Result<PathBuf> {
    let Ok(rest) = path.strip_prefix("~") else { return Ok(path.to_owned()) };
    Ok(user_home().context("this user has no home folder")?.join(rest))
}

/// Makes a folder, and those above it that are missing, for this user alone.
pub fn create_private(folder: &Path) -> Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder).with_context(|| format!("cannot create {}", folder.display()))
}

/// What is in a folder, sorted. One that cannot be read is empty.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()));
    paths.sort();
    paths
}

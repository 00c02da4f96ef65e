//! How the builds of `tenon dev` are going, for other commands to tell, also before there is a host to ask.
//!
//! Each `tenon dev` keeps a file beside the hosts' records locked while it lives, and its state next to that.

use crate::home::{self, Home};
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

const VERSION: u32 = 1;
const LOCK: &str = "dev";
const STATE: &str = "state";

#[derive(Serialize, Deserialize)]
pub struct Progress {
    version: u32,
    pub pid: u32,
    folder: String,
    #[serde(flatten)]
    stage: Stage,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "kebab-case")]
pub enum Stage {
    Building,
    Built,
    Failed { errors: String },
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let folder = &self.folder;
        match &self.stage {
            Stage::Building => write!(f, "`tenon dev` is building {folder}"),
            Stage::Built => write!(f, "`tenon dev` has built {folder}"),
            Stage::Failed { errors } => write!(f, "`tenon dev` failed in {folder}:\n{}", errors.trim_end()),
        }
    }
}

/// That of each living `tenon dev`. What dead ones have left is removed.
pub fn all(home: &Home) -> Vec<Progress> {
    let read = |lock: PathBuf| {
        if File::open(&lock).ok()?.try_lock().is_ok() {
            remove(&lock);
            return None;
        }
        let progress: Progress = serde_json::from_slice(&fs::read(lock.with_extension(STATE)).ok()?).ok()?;
        (progress.version == VERSION).then_some(progress)
    };
    let locks = home::entries(&home.hosts()).into_iter().filter(|path| path.extension().is_some_and(|end| end == LOCK));
    locks.filter_map(read).collect()
}

fn remove(lock: &Path) {
    let _ = (fs::remove_file(lock.with_extension(STATE)), fs::remove_file(lock));
}

/// This process's entry. Dropping it takes the entry out.
pub struct Reporter {
    folder: String,
    path: PathBuf,
    _lock: File,
}

impl Reporter {
    pub fn open(home: &Home, folder: &Path) -> Result<Self> {
        home::create_private(&home.hosts())?;
        let file = tempfile::NamedTempFile::new_in(home.hosts())?;
        file.as_file().lock_shared()?;
        let path = home.hosts().join(format!("{:016x}.{LOCK}", getrandom::u64().unwrap_or_default()));
        Ok(Self { _lock: file.persist(&path)?, path, folder: folder.display().to_string() })
    }

    pub fn report(&self, stage: Stage) {
        let progress = Progress { version: VERSION, pid: std::process::id(), folder: self.folder.clone(), stage };
        let partial = self.path.with_extension("partial");
        let write = || {
            fs::write(&partial, serde_json::to_vec(&progress)?)?;
            fs::rename(&partial, self.path.with_extension(STATE))
        };
        if let Err(error) = write() {
            tracing::warn!("`tenon status` will not know of this build: {error}");
        }
    }
}

impl Drop for Reporter {
    fn drop(&mut self) {
        remove(&self.path);
    }
}

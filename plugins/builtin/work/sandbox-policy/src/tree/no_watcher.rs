//! Systems that cannot be asked which folders have changed up to this moment.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

pub enum Watcher {}

impl Watcher {
    pub fn new() -> Option<Self> {
        None
    }

    pub fn watch(&mut self, _: &Path) -> bool {
        match *self {}
    }

    pub fn unwatch(&mut self, _: &Path) {}

    pub fn changed_folders(&mut self) -> Option<HashSet<PathBuf>> {
        match *self {}
    }
}

//! Copies of helper libraries on systems where they cannot be renamed.
//!
//! The system finds a needed library by its name, among all that are mapped. So a process can have only one build of
//! each name at a time, and plugins that need it share one copy.

use super::build::refuse;
use super::copies::{Copies, PrivateCopy};
use super::system;
use crate::error::Fault;
use crate::file::{BuildHash, Image};
use crate::helper::Helper;
use parking_lot::Mutex;
use std::path::{Path, PathBuf};
use std::sync::Arc;

struct SharedCopy {
    name: String,
    hash: BuildHash,
    copy: PrivateCopy,
}

static IN_USE: Mutex<Vec<Arc<SharedCopy>>> = Mutex::new(Vec::new());

/// One plugin's helpers, each after those that it needs.
#[derive(Default)]
pub(super) struct SharedHelpers(Vec<Arc<SharedCopy>>);

impl SharedHelpers {
    /// Gives the path of the helper's copy.
    pub fn add(&mut self, helper: &Helper, image: &Image, copies: &Copies) -> Result<PathBuf, Fault> {
        let shared = share(helper, image, copies)?;
        let path = shared.copy.path().to_owned();
        self.0.push(shared);
        Ok(path)
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().map(|shared| shared.copy.path())
    }
}

impl Drop for SharedHelpers {
    fn drop(&mut self) {
        if !self.0.is_empty() {
            self.0.clear();
            IN_USE.lock().retain(|shared| Arc::strong_count(shared) > 1 || system::is_mapped(shared.copy.path()));
        }
    }
}

fn share(helper: &Helper, image: &Image, copies: &Copies) -> Result<Arc<SharedCopy>, Fault> {
    let mut in_use = IN_USE.lock();
    match in_use.iter().find(|shared| shared.name == helper.name) {
        Some(shared) if shared.hash == image.hash() => Ok(shared.clone()),
        Some(shared) => {
            let cause =
                format!("build {} of `{}` is mapped and would be used instead", shared.hash.short(), shared.name);
            let fix = "give the new helper another name, first remove the plugins that use the old one, or restart";
            Err(refuse(helper, &cause, fix.into()))
        }
        None => {
            let copy = copies.write(helper.name.as_ref(), &image.bytes, &[])?;
            let shared = Arc::new(SharedCopy { name: helper.name.clone(), hash: image.hash(), copy });
            in_use.push(shared.clone());
            Ok(shared)
        }
    }
}

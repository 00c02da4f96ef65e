//! Private copies of helper libraries.
//!
//! The system finds a needed library by its name, among all that are mapped. So a process can have only one build of
//! each name at a time, and plugins that need it share one copy.

use super::copies::{Copies, PrivateCopy};
use super::system;
use crate::error::{ErrorKind, Fault};
use crate::file::{BuildHash, Image, LibraryFile};
use crate::helper::Helper;
use crate::trust::check_trusted;
use parking_lot::Mutex;
use std::path::{Path, PathBuf};
use std::sync::Arc;

struct SharedCopy {
    name: String,
    hash: BuildHash,
    copy: PrivateCopy,
}

static IN_USE: Mutex<Vec<Arc<SharedCopy>>> = Mutex::new(Vec::new());

/// One plugin's helpers, in the order of [`LibraryFile::helpers`].
pub(super) struct Helpers(Vec<Arc<SharedCopy>>);

impl Helpers {
    pub fn copy(file: &LibraryFile, copies: &Copies, vouched: &[PathBuf]) -> Result<Self, Fault> {
        let mut helpers = Self(Vec::new());
        for helper in file.helpers() {
            helpers.0.push(share(helper, checked(helper, vouched)?, copies)?);
        }
        Ok(helpers)
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().map(|shared| shared.copy.path())
    }
}

impl Drop for Helpers {
    fn drop(&mut self) {
        if !self.0.is_empty() {
            self.0.clear();
            IN_USE.lock().retain(|shared| Arc::strong_count(shared) > 1 || system::is_mapped(shared.copy.path()));
        }
    }
}

fn refuse(helper: &Helper, cause: &str, fix: String) -> Fault {
    Fault::new(ErrorKind::BadHelper, format!("it needs {}, but {cause}", helper.path().display()), fix)
}

fn checked<'a>(helper: &'a Helper, vouched: &[PathBuf]) -> Result<&'a Image, Fault> {
    check_trusted(helper.path(), vouched).map_err(|error| refuse(helper, &error.cause(), error.fix()))?;
    helper.image.as_ref().map_err(|error| refuse(helper, &error.cause, error.fix.clone()))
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
            let copy = copies.write(&helper.name, &image.bytes)?;
            let shared = Arc::new(SharedCopy { name: helper.name.clone(), hash: image.hash(), copy });
            in_use.push(shared.clone());
            Ok(shared)
        }
    }
}

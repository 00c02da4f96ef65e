//! Which paths code and configuration may come from, and whose signature code needs.

use crate::mapper::load_failure;
use parking_lot::Mutex;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tenon_kernel::{Failure, Stage};
use tenon_loader::{ErrorKind, LibraryFile, PublicKey, Signature, SignatureError, check_trusted};

#[derive(Clone, Default)]
pub(crate) struct Trust {
    pub vouched: Vec<PathBuf>,
    /// How the user vouches for a folder, with `DIR` in its place.
    pub option: String,
    pub keys: Vec<PublicKey>,
    /// Folders of more keys. They are read for each library, so that a running host follows them.
    pub key_folders: Vec<PathBuf>,
    /// Files and folders that need no signature. Crates' libraries are added as they are found.
    pub built_here: Arc<Mutex<BTreeSet<PathBuf>>>,
}

impl Trust {
    pub fn check(&self, path: &Path) -> Result<(), String> {
        check_trusted(path, &self.vouched).map_err(|refusal| {
            let refusal = refusal.with_option(&self.option);
            format!("{}; {}", refusal.cause(), refusal.fix())
        })
    }

    /// A library that may be run. Run these very bytes, and not the file again.
    pub fn read(&self, path: &Path) -> Result<LibraryFile, Failure> {
        let file = self.read_unverified(path).map_err(|(_, failure)| failure)?;
        self.verify(&file)?;
        Ok(file)
    }

    pub(super) fn read_unverified(&self, path: &Path) -> Result<LibraryFile, (Option<ErrorKind>, Failure)> {
        self.check(path).map_err(|cause| (None, Failure::new(Stage::Trust, cause)))?;
        LibraryFile::read(path).map_err(|error| (Some(error.kind), load_failure(error)))
    }

    /// Where there are keys, one of them must have signed the plugin, and one each of its helpers.
    pub(super) fn verify(&self, file: &LibraryFile) -> Result<(), Failure> {
        let refuse = |cause: String| Failure::new(Stage::Trust, cause);
        let keys =
            self.keys_for(file.path()).map_err(|cause| refuse(format!("the trusted keys cannot be used: {cause}")))?;
        if keys.is_empty() {
            return Ok(());
        }
        signed(file.path(), file.bytes(), &keys).map_err(|error| refuse(error.to_string()))?;
        file.helpers().iter().try_for_each(|helper| {
            // A helper that could not be read is never mapped.
            let verified = helper.bytes().map_or(Ok(()), |bytes| signed(helper.path(), bytes, &keys));
            verified.map_err(|error| refuse(format!("it needs {}, but {error}", helper.path().display())))
        })
    }

    /// Whether a signature that arrives now could save the library at `path` from being refused.
    pub fn lacks_signature(&self, path: &Path) -> bool {
        let Some(keys) = self.keys_for(path).ok().filter(|keys| !keys.is_empty()) else { return false };
        match self.read_unverified(path) {
            Ok(file) => self.verify(&file).is_err(),
            Err((Some(ErrorKind::NotPlugin), _)) => {
                std::fs::read(path).is_ok_and(|helper| signed(path, &helper, &keys).is_err())
            }
            Err(_) => false,
        }
    }

    fn keys_for(&self, library: &Path) -> Result<Vec<PublicKey>, String> {
        if self.built_here.lock().iter().any(|place| library.starts_with(place)) {
            return Ok(Vec::new());
        }
        let mut keys = self.keys.clone();
        for folder in &self.key_folders {
            for file in PublicKey::files_in(folder)? {
                self.check(&file)?;
                keys.push(PublicKey::read(&file)?);
            }
        }
        Ok(keys)
    }
}

fn signed(path: &Path, bytes: &[u8], keys: &[PublicKey]) -> Result<(), SignatureError> {
    Signature::of(path)?.verify(bytes, keys).map(drop)
}

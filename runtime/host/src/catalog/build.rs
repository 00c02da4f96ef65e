//! One reading of one library's file.

use super::Trust;
use crate::mapper::{LibraryPlugin, Mapper, load_failure};
use parking_lot::Mutex;
use semver::Version;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::SystemTime;
use tenon_abi::manifest::Manifest;
use tenon_kernel::{Failure, Stage};
use tenon_loader::{BuildHash, LibraryFile};

pub(crate) struct Build {
    pub path: PathBuf,
    /// Its own; or if it has none, that of the last plugin at its path, whose row it then stands for.
    pub manifest: Option<Manifest>,
    /// The text of the patch that it bundles. A broken file keeps that of the last plugin at its path.
    pub patch: Option<Arc<str>>,
    pub assets: BTreeMap<String, Vec<u8>>,
    pub hash: Option<BuildHash>,
    /// Why it cannot be loaded.
    pub defect: Option<Failure>,
    /// Its manifest is only the claim of a file that no trusted key has signed.
    pub(super) is_claim: bool,
    /// It is a library without a manifest, which may be meant for some plugin.
    pub(super) is_plain_library: bool,
    pub(super) helpers: Vec<PathBuf>,
    folder: PathBuf,
    /// When its file had last been written or renamed.
    changed_at: Option<SystemTime>,
    pub(super) file: Mutex<Option<LibraryFile>>,
    /// Rows that run one build share its image. A refused build is not kept mapped, so a retry starts afresh.
    mapped: Mutex<Weak<LibraryPlugin>>,
}

impl Build {
    /// With `keep`, it holds on to the bytes.
    pub(super) fn sound(file: LibraryFile, keep: bool) -> Self {
        let described = Self::unhashed(&file);
        Self { hash: Some(file.hash()), file: Mutex::new(keep.then_some(file)), ..described }
    }

    /// Enough to compose rows with, but not to run.
    pub(super) fn unhashed(file: &LibraryFile) -> Self {
        Self {
            path: file.path().to_owned(),
            manifest: Some(file.manifest().clone()),
            patch: file.embedded().patch.map(Arc::from),
            assets: file.embedded().assets.into_iter().map(|(name, bytes)| (name.into(), bytes.into())).collect(),
            hash: None,
            defect: file.check_loadable().err().map(load_failure),
            is_claim: false,
            is_plain_library: false,
            folder: file.folder(),
            changed_at: changed_at(file.path()),
            helpers: helper_paths(file),
            file: Mutex::default(),
            mapped: Mutex::default(),
        }
    }

    /// What a file without a trusted signature says is believed only so far that its row fails by name, and its
    /// waterfalls stay closed.
    pub(super) fn unsigned(file: &LibraryFile, last: Option<&Self>, refusal: Failure) -> Self {
        let mut build = Self::broken(file.path(), last.filter(|last| !last.is_claim), refusal);
        build.is_claim = build.manifest.is_none();
        build.manifest.get_or_insert_with(|| file.manifest().clone());
        Self { helpers: helper_paths(file), ..build }
    }

    pub(super) fn broken(path: &Path, stands_for: Option<&Self>, defect: Failure) -> Self {
        let (manifest, patch) =
            stands_for.map(|build| (build.manifest.clone(), build.patch.clone())).unwrap_or_default();
        let (assets, is_plain_library, folder, changed_at, file, mapped) = Default::default();
        let helpers = stands_for.map(|build| build.helpers.clone()).unwrap_or_default();
        let is_claim = stands_for.is_some_and(|build| build.is_claim);
        Self {
            path: path.to_owned(),
            manifest,
            patch,
            assets,
            hash: None,
            defect: Some(defect),
            is_claim,
            is_plain_library,
            folder,
            changed_at,
            helpers,
            file,
            mapped,
        }
    }

    pub fn name(&self) -> Option<&str> {
        self.manifest.as_ref().map(|manifest| manifest.name.as_str())
    }

    /// Its plugin's name and version.
    pub(super) fn release(&self) -> Option<(&str, &str)> {
        self.manifest.as_ref().map(|manifest| (manifest.name.as_str(), manifest.version.as_str()))
    }

    pub fn short_hash(&self) -> String {
        self.hash.map(|hash| hash.short()).unwrap_or_default()
    }

    pub(super) fn version(&self) -> Option<Version> {
        Version::parse(&self.manifest.as_ref()?.version).ok()
    }

    /// Whether running one is as good as running the other.
    pub fn is_same_code(&self, other: &Self) -> bool {
        self.defect.is_none() && other.defect.is_none() && self.hash == other.hash
    }

    /// Makes this reading stand for the image that `other`, which is the same code, has mapped.
    pub fn share_image_of(&self, other: &Self) {
        let image = other.mapped.lock().clone();
        *self.mapped.lock() = image;
    }

    /// The same, for a reading that takes the place of `other`.
    pub fn take_over_image_of(&self, other: &Self) {
        self.share_image_of(other);
        let image = self.mapped.lock().upgrade();
        image.inspect(|image| image.move_to(&self.folder));
    }

    /// Whether nothing has touched the file between the two readings.
    pub fn is_untouched_since(&self, other: &Self) -> bool {
        self.is_same_code(other) && self.path == other.path && self.changed_at == other.changed_at
    }

    pub fn plugin(&self, mapper: &Arc<Mapper>, trust: &Trust) -> Result<Arc<LibraryPlugin>, Failure> {
        self.defect.clone().map_or(Ok(()), Err)?;
        let mut mapped = self.mapped.lock();
        if let Some(plugin) = mapped.upgrade() {
            return Ok(plugin);
        }
        let plugin = mapper.map(&self.verified_file(trust)?)?;
        *mapped = Arc::downgrade(&plugin);
        Ok(plugin)
    }

    /// The bytes of this reading.
    pub fn verified_file(&self, trust: &Trust) -> Result<LibraryFile, Failure> {
        self.defect.clone().map_or(Ok(()), Err)?;
        let file = self.file.lock().take().map_or_else(|| trust.read(&self.path), Ok)?;
        if Some(file.hash()) != self.hash {
            return Err(Failure::new(Stage::Read, "it changed while it was being loaded"));
        }
        Ok(file)
    }
}

fn helper_paths(file: &LibraryFile) -> Vec<PathBuf> {
    file.helpers().iter().map(|helper| helper.path().to_owned()).collect()
}

fn changed_at(file: &Path) -> Option<SystemTime> {
    tenon_loader::changed_at(&file.metadata().ok()?)
}

//! The library files on disk, and which of them is the best build of each plugin.

pub(crate) mod parallel;
mod trust;

use crate::mapper::{Mapper, load_failure};
use parking_lot::Mutex;
use semver::Version;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use tenon_abi::manifest::Manifest;
use tenon_bridge::ForeignPlugin;
use tenon_kernel::{Failure, Stage};
use tenon_loader::{BuildHash, ErrorKind, LibraryFile};

pub(crate) use trust::Trust;

/// Files are kept in memory from reading to mapping. Past this much they are read again instead.
const HELD_BYTES: usize = 32 << 20;

/// One reading of one file.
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
    is_claim: bool,
    helpers: Vec<PathBuf>,
    file: Mutex<Option<LibraryFile>>,
    /// Rows that run one build share its image. A refused build is not kept mapped, so a retry starts afresh.
    mapped: Mutex<Weak<ForeignPlugin>>,
}

impl Build {
    fn broken(path: &Path, stands_for: Option<&Self>, defect: Failure) -> Self {
        let (manifest, patch) =
            stands_for.map(|build| (build.manifest.clone(), build.patch.clone())).unwrap_or_default();
        let (assets, helpers, file, mapped) = Default::default();
        let is_claim = stands_for.is_some_and(|build| build.is_claim);
        Self {
            path: path.to_owned(),
            manifest,
            patch,
            assets,
            hash: None,
            defect: Some(defect),
            is_claim,
            helpers,
            file,
            mapped,
        }
    }

    pub fn name(&self) -> Option<&str> {
        self.manifest.as_ref().map(|manifest| manifest.name.as_str())
    }

    pub fn short_hash(&self) -> String {
        self.hash.map(|hash| hash.short()).unwrap_or_default()
    }

    fn version(&self) -> Option<Version> {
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

    pub fn plugin(&self, mapper: &Mapper, trust: &Trust) -> Result<Arc<ForeignPlugin>, Failure> {
        self.defect.clone().map_or(Ok(()), Err)?;
        let mut mapped = self.mapped.lock();
        if let Some(plugin) = mapped.upgrade() {
            return Ok(plugin);
        }
        let plugin = Arc::new(mapper.map(&self.verified_file(trust)?)?);
        *mapped = Arc::downgrade(&plugin);
        Ok(plugin)
    }

    /// The bytes of this reading.
    pub fn verified_file(&self, trust: &Trust) -> Result<LibraryFile, Failure> {
        self.defect.clone().map_or(Ok(()), Err)?;
        let file =
            self.file.lock().take().map_or_else(|| trust.read(&self.path).map_err(|(_, failure)| failure), Ok)?;
        if Some(file.hash()) != self.hash {
            return Err(Failure::new(Stage::Read, "it changed while it was being loaded"));
        }
        Ok(file)
    }
}

/// Why a file is watched. A plugin in a file of a later kind hides its namesakes in earlier ones.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Origin {
    /// A row names its path. It is not mounted otherwise.
    Row,
    Folder,
    /// The application named it.
    Named,
}

#[derive(Default)]
pub(crate) struct Catalog {
    files: BTreeMap<PathBuf, (Origin, Arc<Build>)>,
    holding: Vec<Arc<Build>>,
    /// Since the bytes were last released.
    read_bytes: AtomicUsize,
}

impl Catalog {
    pub fn get(&self, path: &Path) -> Option<&Arc<Build>> {
        self.files.get(path).map(|(_, build)| build)
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.files.keys()
    }

    pub fn origin(&self, path: &Path) -> Option<Origin> {
        self.files.get(path).map(|(origin, _)| *origin)
    }

    /// Reads files again. One that has just gone is left as it was, since its removal is reported later.
    pub fn read(&mut self, files: &[(PathBuf, Origin)], trust: &Trust) {
        let readings = parallel::map(files, |(path, _)| self.examine(path, trust));
        for ((path, origin), reading) in files.iter().zip(readings) {
            let known = self.get(path).cloned();
            let build = match reading {
                Ok(build) => Arc::new(build),
                Err((Some(ErrorKind::Missing), _)) if known.is_some() || *origin == Origin::Folder => continue,
                Err((kind, failure)) => {
                    if kind == Some(ErrorKind::NotPlugin) {
                        self.read_users_of(path, trust);
                    }
                    Arc::new(Build::broken(path, known.as_deref(), failure))
                }
            };
            known.iter().filter(|known| known.is_same_code(&build)).for_each(|known| build.share_image_of(known));
            if build.file.lock().is_some() {
                self.holding.push(build.clone());
            }
            self.files.insert(path.clone(), (*origin, build));
        }
    }

    fn examine(&self, path: &Path, trust: &Trust) -> Result<Build, (Option<ErrorKind>, Failure)> {
        let file = trust.read_unverified(path)?;
        let Err(refusal) = trust.verify(&file) else { return Ok(self.sound(file)) };
        // What it says is believed only so far that its row fails by name, and its waterfalls stay closed.
        let mut build = Build::broken(path, self.get(path).map(Arc::as_ref).filter(|known| !known.is_claim), refusal);
        build.is_claim = build.manifest.is_none();
        build.manifest.get_or_insert_with(|| file.manifest().clone());
        build.helpers = helper_paths(&file);
        Ok(build)
    }

    /// A library that is no plugin may be the helper that its neighbours have been missing.
    fn read_users_of(&mut self, helper: &Path, trust: &Trust) {
        for user in tenon_loader::plugins_needing(helper) {
            if let Some(origin) = self.origin(&user) {
                self.read(&[(user, origin)], trust);
            }
        }
    }

    fn sound(&self, file: LibraryFile) -> Build {
        let read_before = self.read_bytes.fetch_add(file.bytes().len(), Ordering::Relaxed);
        let keep = read_before == 0 || read_before + file.bytes().len() <= HELD_BYTES;
        Build {
            path: file.path().to_owned(),
            manifest: Some(file.manifest().clone()),
            patch: file.embedded().patch.map(Arc::from),
            assets: file.embedded().assets.into_iter().map(|(name, bytes)| (name.into(), bytes.into())).collect(),
            hash: Some(file.hash()),
            defect: file.check_loadable().err().map(load_failure),
            is_claim: false,
            helpers: helper_paths(&file),
            file: Mutex::new(keep.then_some(file)),
            mapped: Mutex::default(),
        }
    }

    pub fn remove(&mut self, path: &Path) {
        self.files.remove(path);
    }

    /// Forgets the files that only rows named, and that none names any more.
    pub fn keep_rows(&mut self, named: &BTreeSet<PathBuf>) {
        self.files.retain(|path, (origin, _)| *origin != Origin::Row || named.contains(path));
    }

    /// Lets go of the bytes of files that were read and not mapped.
    pub fn release_bytes(&mut self) {
        self.holding.drain(..).for_each(|build| *build.file.lock() = None);
        *self.read_bytes.get_mut() = 0;
    }

    /// The builds of each plugin, best first. Two of one version with different bytes count as one broken build.
    pub fn plugins(&self) -> BTreeMap<&str, Vec<Arc<Build>>> {
        let mut found: BTreeMap<&str, Vec<(Origin, &Arc<Build>)>> = BTreeMap::new();
        for (origin, build) in self.files.values().filter(|(origin, _)| *origin != Origin::Row) {
            if let Some(name) = build.name().filter(|_| !self.is_pretender(build)) {
                found.entry(name).or_default().push((*origin, build));
            }
        }
        let rank = |mut builds: Vec<(Origin, &Arc<Build>)>| {
            if let [(_, only)] = builds[..] {
                return vec![only.clone()];
            }
            builds.sort_by_cached_key(|(origin, build)| {
                std::cmp::Reverse((*origin, build.version(), build.defect.is_none()))
            });
            let equals = builds.chunk_by(|(first, a), (second, b)| first == second && a.version() == b.version());
            equals.map(one_of_equals).collect()
        };
        found.into_iter().map(|(name, builds)| (name, rank(builds))).collect()
    }

    /// An unsigned file never competes with a signed namesake, whatever version it claims.
    fn is_pretender(&self, build: &Build) -> bool {
        let is_namesake = |other: &Build| !other.is_claim && other.name() == build.name();
        build.is_claim && self.files.values().any(|(origin, other)| *origin != Origin::Row && is_namesake(other))
    }

    /// The files that stand for no plugin and that no plugin needs.
    pub fn strays(&self) -> impl Iterator<Item = &Arc<Build>> {
        let builds = || self.files.values().filter(|(origin, _)| *origin != Origin::Row).map(|(_, build)| build);
        let helpers: BTreeSet<&PathBuf> = builds().flat_map(|build| &build.helpers).collect();
        builds().filter(move |build| {
            (build.manifest.is_none() || self.is_pretender(build)) && !helpers.contains(&build.path)
        })
    }
}

fn helper_paths(file: &LibraryFile) -> Vec<PathBuf> {
    file.helpers().iter().map(|helper| helper.path().to_owned()).collect()
}

fn one_of_equals(equals: &[(Origin, &Arc<Build>)]) -> Arc<Build> {
    let first = equals[0].1;
    let Some((_, other)) = equals.iter().find(|(_, other)| other.defect.is_none() && other.hash != first.hash) else {
        return first.clone();
    };
    let version = first.manifest.as_ref().map_or("", |manifest| &manifest.version);
    let cause = format!(
        "{} is version {version} too, with other bytes; remove one, or raise its version",
        other.path.display()
    );
    Arc::new(Build::broken(&first.path, Some(first), Failure::new(Stage::Order, cause)))
}

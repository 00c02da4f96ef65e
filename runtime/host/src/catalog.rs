//! The library files on disk, and which of them is the best build of each plugin.

mod build;
mod folders;
pub(crate) mod parallel;
mod trust;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use tenon_kernel::{Failure, Stage};
use tenon_loader::{ErrorKind, is_versioned_name};

pub(crate) use build::Build;
pub(crate) use folders::unlistable;
pub(crate) use trust::Trust;

/// Files are kept in memory from reading to mapping. Past this much they are read again instead.
const HELD_BYTES: usize = 32 << 20;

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
    /// Nothing will be run, so no file needs to be hashed or kept.
    pub is_preview: bool,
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
        let mut helpers = Vec::new();
        for ((path, origin), reading) in files.iter().zip(readings) {
            let known = self.get(path);
            let build = match reading {
                Ok(build) => build,
                Err((Some(ErrorKind::Missing), _)) if known.is_some() || *origin == Origin::Folder => continue,
                Err((Some(ErrorKind::ProcMacro), _)) if known.is_none() && *origin == Origin::Folder => continue,
                Err((kind, failure)) => {
                    let mut build = Build::broken(path, known.map(Arc::as_ref), failure);
                    build.is_plain_library = kind == Some(ErrorKind::NotPlugin);
                    helpers.extend(build.is_plain_library.then_some(path.as_path()));
                    build
                }
            };
            self.insert(*origin, build);
        }
        let just_read = BTreeSet::from_iter(files.iter().map(|(path, _)| path));
        self.forget_replaced(&just_read);
        if !helpers.is_empty() {
            self.read_users_of(&helpers, &just_read, trust);
        }
    }

    /// A file that has just gone would clash with a successor of its version until its removal is reported.
    fn forget_replaced(&mut self, just_read: &BTreeSet<&PathBuf>) {
        let arrivals = just_read.iter().filter_map(|path| self.get(path)).filter(|build| build.defect.is_none());
        let arrived = BTreeSet::from_iter(arrivals.filter_map(|build| build.release()));
        let is_replaced = |(origin, build): &&(Origin, Arc<Build>)| {
            *origin == Origin::Folder
                && build.release().is_some_and(|release| arrived.contains(&release))
                && !just_read.contains(&build.path)
                && !build.path.exists()
        };
        let replaced = Vec::from_iter(self.files.values().filter(is_replaced).map(|(_, build)| build.path.clone()));
        replaced.iter().for_each(|path| self.remove(path));
    }

    fn insert(&mut self, origin: Origin, build: Build) {
        let build = Arc::new(build);
        if let Some(known) = self.get(&build.path).filter(|known| known.is_same_code(&build)) {
            build.share_image_of(known);
        }
        if build.file.lock().is_some() {
            self.holding.push(build.clone());
        }
        self.files.insert(build.path.clone(), (origin, build));
    }

    fn examine(&self, path: &Path, trust: &Trust) -> Result<Build, (Option<ErrorKind>, Failure)> {
        let file = trust.read_unverified(path)?;
        if let Err(refusal) = trust.verify(&file) {
            return Ok(Build::unsigned(&file, self.get(path).map(Arc::as_ref), refusal));
        }
        if self.is_preview {
            return Ok(Build::unhashed(&file));
        }
        let read_before = self.read_bytes.fetch_add(file.bytes().len(), Ordering::Relaxed);
        let keep = read_before == 0 || read_before + file.bytes().len() <= HELD_BYTES;
        Ok(Build::sound(file, keep))
    }

    /// A library that is no plugin may be the helper that a plugin in its folder, or the one above, has been missing.
    fn read_users_of(&mut self, helpers: &[&Path], just_read: &BTreeSet<&PathBuf>, trust: &Trust) {
        let folders = BTreeSet::from_iter(helpers.iter().flat_map(|helper| helper.ancestors().skip(1).take(2)));
        let helpers = BTreeSet::from_iter(helpers.iter().filter_map(|helper| helper.canonicalize().ok()));
        let is_among_them = |helper: &PathBuf| helper.canonicalize().is_ok_and(|real| helpers.contains(&real));
        let neighbours = self.files.iter().filter(|(path, (_, build))| {
            build.manifest.is_some()
                && !just_read.contains(path)
                && path.parent().is_some_and(|it| folders.contains(it))
        });
        let readings = neighbours.filter_map(|(path, (origin, _))| Some((*origin, self.examine(path, trust).ok()?)));
        let users = Vec::from_iter(readings.filter(|(_, build)| build.helpers.iter().any(is_among_them)));
        users.into_iter().for_each(|(origin, build)| self.insert(origin, build));
    }

    /// Each plugin that has helpers, with those.
    pub fn groups(&self) -> impl Iterator<Item = Vec<PathBuf>> {
        let builds = self.files.values().map(|(_, build)| build).filter(|build| !build.helpers.is_empty());
        builds.map(|build| [&build.path].into_iter().chain(&build.helpers).cloned().collect())
    }

    /// The plugins that were read with this helper.
    pub fn users_of(&self, helper: &Path) -> impl Iterator<Item = (PathBuf, Origin)> {
        let users = self.files.iter().filter(move |(_, (_, build))| build.helpers.iter().any(|it| it == helper));
        users.map(|(path, (origin, _))| (path.clone(), *origin))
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
            // `libx.so.1` may be a backup of `libx.so`.
            let standing =
                |(origin, build): &(Origin, &Arc<Build>)| (*origin, !is_versioned_name(&build.path), build.version());
            builds.sort_by_cached_key(|found| std::cmp::Reverse((standing(found), found.1.defect.is_none())));
            let equals = builds.chunk_by(|one, other| standing(one) == standing(other));
            equals.map(one_of_equals).collect()
        };
        found.into_iter().map(|(name, builds)| (name, rank(builds))).collect()
    }

    /// An unsigned file never competes with a signed namesake, whatever version it claims.
    fn is_pretender(&self, build: &Build) -> bool {
        let is_namesake = |other: &Build| !other.is_claim && other.name() == build.name();
        build.is_claim && self.files.values().any(|(origin, other)| *origin != Origin::Row && is_namesake(other))
    }

    /// The files that stand for no plugin and that no plugin needs. A library with a name like `libz.so.1` may be one
    /// that a plugin opens itself.
    pub fn strays(&self) -> impl Iterator<Item = &Arc<Build>> {
        let helpers: BTreeSet<&PathBuf> = self.files.values().flat_map(|(_, build)| &build.helpers).collect();
        let is_helper = move |path: &PathBuf| {
            let is_same_file = |real: PathBuf| helpers.iter().any(|it| it.canonicalize().is_ok_and(|it| it == real));
            helpers.contains(path) || path.canonicalize().is_ok_and(is_same_file)
        };
        let builds = self.files.values().filter(|(origin, _)| *origin != Origin::Row).map(|(_, build)| build);
        builds.filter(move |build| {
            let is_versioned_library = build.is_plain_library && is_versioned_name(&build.path);
            (build.manifest.is_none() || self.is_pretender(build)) && !is_versioned_library && !is_helper(&build.path)
        })
    }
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

//! Keeps the home's copies of crates' libraries as new as cargo's. Hosts run the copies, which outlive `cargo clean`.

use crate::cargo::Crate;
use crate::profile::Profile;
use crate::receipt::Receipt;
use crate::{files, home};
use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;
use tenon_loader::{BuildHash, LibraryFile, Targets, Watcher};

/// The crates of one tree: those added to its profile, and those that its rows name.
#[derive(Clone)]
pub struct Builds(Arc<Shared>);

struct Shared {
    profile: Profile,
    may_build: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The folders of the copies for rows.
    of_rows: BTreeSet<PathBuf>,
    following: bool,
    /// Made for the first crate, so that a tree without one starts no thread.
    watcher: Option<Watcher>,
}

impl Builds {
    pub fn new(profile: Profile, may_build: bool) -> Self {
        Self(Arc::new(Shared { profile, may_build, state: Mutex::default() }))
    }

    /// From now on, catches up with each build as it appears.
    pub fn follow(&self) {
        self.0.state.lock().following = true;
        self.catch_up();
    }

    /// Copies each build that is newer than its copy.
    pub fn catch_up(&self) {
        let (profile, mut state) = (&self.0.profile, self.0.state.lock());
        let read = |folder: PathBuf| {
            profile.check_trusted(&folder).ok()?;
            let receipt = Receipt::read(&folder).inspect_err(|error| tracing::warn!("{error:#}")).ok()??;
            Some((folder, receipt))
        };
        let folders = home::entries(&profile.built()).into_iter().chain(state.of_rows.iter().cloned());
        let copies = Vec::from_iter(folders.filter_map(read));
        let files = Vec::from_iter(copies.iter().flat_map(|(_, receipt)| receipt.follows.iter().cloned()));
        if state.following && state.watcher.is_none() && !files.is_empty() {
            let shared = Arc::downgrade(&self.0);
            let watcher = Watcher::new(move |_| shared.upgrade().into_iter().for_each(|it| Self(it).catch_up()));
            state.watcher = watcher.inspect_err(|error| tracing::warn!("later builds are not followed: {error}")).ok();
        }
        if let Some(watcher) = &state.watcher {
            watcher.watch(Targets { folders: Vec::new(), files });
        }
        for (folder, receipt) in copies {
            if let Err(error) = copy_if_newer(profile, &folder, &receipt) {
                tracing::warn!("the latest build of {} was not taken: {error:#}", receipt.plugin);
            }
        }
    }

    /// The copy for a row that names a crate. Cargo runs only if there is none yet.
    pub fn library_of(&self, folder: &Path) -> Result<PathBuf> {
        let source = Crate::at(folder)?;
        let copies = folder_for(&self.0.profile, "rows", &source.folder);
        let find = || home::entries(&copies).into_iter().find(|file| tenon_loader::is_library_name(file));
        if find().is_none() || Receipt::read(&copies)?.is_none() {
            ensure!(self.0.may_build, "{} has not been built yet", folder.display());
            source.layout()?;
            let library = source.build(&[])?;
            home::create_private(&copies)?;
            let receipt = receipt_for(&source, &library)?;
            copy_if_newer(&self.0.profile, &copies, &receipt)?;
            receipt.write(&copies)?;
        }
        self.0.state.lock().of_rows.insert(copies.clone());
        self.catch_up();
        find().with_context(|| format!("there is no library in {}", copies.display()))
    }
}

/// Where the copy of a crate's library goes, for one purpose.
pub fn folder_for(profile: &Profile, purpose: &str, source: &Path) -> PathBuf {
    let key = BuildHash::of(source.as_os_str().as_encoded_bytes()).short();
    let name = source.file_name().unwrap_or_default().to_string_lossy();
    profile.home.built().join(purpose).join(format!("{name}-{key}"))
}

/// Follows the debug and the release build of the crate whose `library` has just been built.
pub fn receipt_for(source: &Crate, library: &Path) -> Result<Receipt> {
    let (target, name) = library.ancestors().nth(2).zip(library.file_name()).context("cargo gave an odd path")?;
    let follows = ["debug", "release"].map(|profile| target.join(profile).join(name)).into();
    Ok(Receipt::new(&LibraryFile::read(library)?.manifest().name, source.folder.display().to_string(), follows))
}

/// A copy carries the time of the build that it is of.
pub fn copy_if_newer(profile: &Profile, folder: &Path, receipt: &Receipt) -> Result<()> {
    let latest = receipt.follows.iter().filter_map(|file| Some((modified(file)?, file, file.file_name()?))).max();
    let Some((built_at, library, name)) = latest else { return Ok(()) };
    let copy = folder.join(name);
    if modified(&copy) >= Some(built_at) {
        return Ok(());
    }
    profile.check_trusted(library)?;
    let file = LibraryFile::read(library)?;
    file.check_loadable()?;
    let name = &file.manifest().name;
    ensure!(*name == receipt.plugin, "{} now holds the plugin `{name}`; add it again", library.display());
    files::replace_with(&copy, file.bytes(), |copy| copy.set_modified(built_at))
}

fn modified(file: &Path) -> Option<SystemTime> {
    file.metadata().and_then(|found| found.modified()).ok()
}

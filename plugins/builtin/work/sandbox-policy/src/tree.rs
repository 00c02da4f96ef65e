//! Where a workspace has `.env` files and repositories, at any depth.
//!
//! The first call lists every folder. Later ones list only those that have changed, which the kernel reports or, where
//! it cannot, their stamps show.

mod listing;
mod saved;
#[cfg(target_os = "linux")]
mod watcher;
#[cfg(not(target_os = "linux"))]
#[path = "tree/no_watcher.rs"]
mod watcher;

pub use listing::Finding;

use crate::survey::Stamp;
use listing::Listing;
use parking_lot::Mutex;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tenon_harness::prelude::*;
use watcher::Watcher;

const MAX_FOLDERS: usize = 500_000;
/// How many workspaces are remembered.
const MAX_TREES: usize = 8;
/// Listing fewer folders takes no longer than saving them.
const WORTH_SAVING: usize = 200;

/// The trees that were asked about, the latest last.
#[derive(Default)]
pub struct Trees(Mutex<Vec<(Extent, Slot)>>);

/// Empty until the first call has succeeded.
type Slot = Arc<Mutex<Option<Tree>>>;

#[derive(Clone, PartialEq, Hash)]
pub struct Extent {
    pub root: PathBuf,
    /// Folders that are not entered.
    pub skipped: Vec<PathBuf>,
}

impl Trees {
    /// What is there now, outer folders first.
    pub fn findings(&self, extent: &Extent) -> Result<Vec<Finding>> {
        let slot = self.slot(extent);
        let mut slot = slot.lock();
        let tree = match slot.take() {
            Some(known) => known.refreshed(extent)?,
            None => Tree::open(extent)?,
        };
        Ok(slot.insert(tree).findings.values().flatten().cloned().collect())
    }

    fn slot(&self, extent: &Extent) -> Slot {
        let mut trees = self.0.lock();
        let known = trees.iter().position(|(other, _)| other == extent);
        let slot = known.map(|at| trees.remove(at).1).unwrap_or_default();
        trees.push((extent.clone(), slot.clone()));
        if trees.len() > MAX_TREES {
            trees.remove(0);
        }
        slot
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Tree {
    folders: HashMap<PathBuf, Folder>,
    /// By folder, for those that have any.
    findings: BTreeMap<PathBuf, Vec<Finding>>,
    /// The folders whose changes the watcher would not report.
    #[serde(skip)]
    unwatched: HashSet<PathBuf>,
    #[serde(skip)]
    watcher: Option<Watcher>,
}

#[derive(Default, Serialize, Deserialize)]
struct Folder {
    /// None until it has been listed.
    stamp: Option<Stamp>,
    /// Sorted.
    subfolders: Vec<PathBuf>,
}

impl Tree {
    /// It sets no watch, from which a host that makes one call would gain nothing.
    fn open(extent: &Extent) -> Result<Self> {
        let mut tree = saved::load(extent).unwrap_or_default();
        tree.folders.entry(extent.root.clone()).or_default();
        let listed = tree.update(tree.all_folders(), extent)?;
        if listed >= WORTH_SAVING
            && let Err(error) = saved::save(extent, &tree)
        {
            debug!("the folders of {} were not saved: {error:#}", extent.root.display());
        }
        Ok(tree)
    }

    fn refreshed(mut self, extent: &Extent) -> Result<Self> {
        let changed = self.watcher.as_mut().and_then(Watcher::changed_folders);
        let unwatched = mem::take(&mut self.unwatched);
        let due = match changed {
            Some(mut changed) => {
                changed.extend(unwatched);
                // Nothing reports that the root was replaced.
                changed.insert(extent.root.clone());
                Vec::from_iter(changed)
            }
            None => self.all_folders(),
        };
        if self.watcher.is_none() {
            self.watcher = Watcher::new();
        }
        self.update(due, extent)?;
        Ok(self)
    }

    fn all_folders(&self) -> Vec<PathBuf> {
        self.folders.keys().cloned().collect()
    }

    /// Brings these folders and their new subfolders up to date, and says how many had to be listed.
    fn update(&mut self, mut due: Vec<PathBuf>, extent: &Extent) -> Result<usize> {
        let mut listed = 0;
        while !due.is_empty() {
            for (path, listing) in self.list_changed(mem::take(&mut due)) {
                self.record(path, listing, extent, &mut due);
                listed += 1;
            }
            ensure!(
                self.folders.len() <= MAX_FOLDERS,
                "{} has over {MAX_FOLDERS} folders, too many to search for keys; start in a project's folder, or \
                 list large folders in `hidden` of the row `sandbox-policy`",
                extent.root.display()
            );
        }
        Ok(listed)
    }

    fn list_changed(&mut self, paths: Vec<PathBuf>) -> Vec<(PathBuf, Listing)> {
        let mut stamped = Vec::new();
        for path in paths {
            let Some(folder) = self.folders.get(&path) else { continue };
            // The watch comes before the listing, so that no change falls between them.
            if self.watcher.as_mut().is_some_and(|watcher| !watcher.watch(&path)) {
                self.unwatched.insert(path.clone());
            }
            stamped.push((path, folder.stamp));
        }
        let listings = listing::of_changed(&stamped);
        stamped.into_iter().zip(listings).filter_map(|((path, _), listing)| Some((path, listing?))).collect()
    }

    /// Adds to `next` the subfolders that have to be looked at.
    fn record(&mut self, path: PathBuf, listing: Listing, extent: &Extent, next: &mut Vec<PathBuf>) {
        let Listing { stamp, subfolders, findings } = listing;
        // Its parent's listing may have come first, and lacked it.
        let Some(old) = self.folders.remove(&path) else { return };
        let identity = |stamp: Option<Stamp>| stamp.map(|stamp| stamp.identity);
        let is_replaced = identity(old.stamp) != identity(stamp);
        for gone in old.subfolders.iter().filter(|name| subfolders.binary_search(name).is_err()) {
            self.forget(&path.join(gone));
        }
        for name in subfolders.iter().filter(|name| is_replaced || old.subfolders.binary_search(name).is_err()) {
            let subfolder = path.join(name);
            if !extent.skipped.contains(&subfolder) {
                self.folders.entry(subfolder.clone()).or_default();
                next.push(subfolder);
            }
        }
        if findings.is_empty() {
            self.findings.remove(&path);
        } else {
            self.findings.insert(path.clone(), findings);
        }
        if stamp.is_none() {
            self.unwatched.insert(path.clone());
        }
        self.folders.insert(path, Folder { stamp, subfolders });
    }

    fn forget(&mut self, top: &Path) {
        let mut pending = vec![top.to_owned()];
        while let Some(path) = pending.pop() {
            let Some(folder) = self.folders.remove(&path) else { continue };
            pending.extend(folder.subfolders.iter().map(|name| path.join(name)));
            self.findings.remove(&path);
            self.unwatched.remove(&path);
            if let Some(watcher) = &mut self.watcher {
                watcher.unwatch(&path);
            }
        }
    }
}

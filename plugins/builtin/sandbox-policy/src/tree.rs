//! Where a workspace has `.env` files and repositories, at any depth.
//!
//! The first call lists every folder. Later ones list only those that have changed, which the kernel reports or, where
//! it cannot, their stamps show.

mod listing;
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
use std::ffi::OsString;
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tenon_harness::prelude::*;
use watcher::Watcher;

const MAX_FOLDERS: usize = 500_000;
/// How many workspaces are remembered.
const MAX_TREES: usize = 8;

/// The trees that were asked about, the latest last.
#[derive(Default)]
pub struct Trees(Mutex<Vec<(Extent, Arc<Mutex<Tree>>)>>);

#[derive(Clone, PartialEq)]
pub struct Extent {
    pub root: PathBuf,
    /// Folders that are not entered.
    pub skipped: Vec<PathBuf>,
}

impl Trees {
    /// What is there now, outer folders first.
    pub fn findings(&self, extent: &Extent) -> Result<Vec<Finding>> {
        let tree = self.tree(extent);
        let mut tree = tree.lock();
        if let Err(error) = tree.refresh(extent) {
            *tree = Tree::default();
            return Err(error);
        }
        Ok(tree.findings.values().flatten().cloned().collect())
    }

    fn tree(&self, extent: &Extent) -> Arc<Mutex<Tree>> {
        let mut trees = self.0.lock();
        let known = trees.iter().position(|(other, _)| other == extent);
        let tree = known.map(|at| trees.remove(at).1).unwrap_or_default();
        trees.push((extent.clone(), tree.clone()));
        if trees.len() > MAX_TREES {
            trees.remove(0);
        }
        tree
    }
}

#[derive(Default)]
struct Tree {
    folders: HashMap<PathBuf, Folder>,
    /// By folder, for those that have any.
    findings: BTreeMap<PathBuf, Vec<Finding>>,
    /// The folders whose changes nothing would report.
    unwatched: HashSet<PathBuf>,
    watcher: Option<Watcher>,
}

#[derive(Default)]
struct Folder {
    /// None until it has been listed.
    stamp: Option<Stamp>,
    /// Sorted.
    subfolders: Vec<OsString>,
}

impl Tree {
    fn refresh(&mut self, extent: &Extent) -> Result<()> {
        // A host that makes one call would gain nothing from watches.
        if self.watcher.is_none() && !self.folders.is_empty() {
            self.watcher = Watcher::new();
        }
        let mut due = mem::take(&mut self.unwatched);
        if let Some(watcher) = &mut self.watcher {
            match watcher.changed_folders() {
                Some(changed) => due.extend(changed),
                None => due.extend(self.folders.keys().cloned()),
            }
        }
        // Nothing reports that the root was replaced.
        self.folders.entry(extent.root.clone()).or_default();
        due.insert(extent.root.clone());

        let mut due = Vec::from_iter(due);
        while !due.is_empty() {
            due = self.visit(due, extent);
            ensure!(
                self.folders.len() <= MAX_FOLDERS,
                "{} has over {MAX_FOLDERS} folders, too many to search for keys; start in a project's folder, or \
                 list large folders in `hidden` of the row `sandbox-policy`",
                extent.root.display()
            );
        }
        Ok(())
    }

    /// Brings these folders up to date, and gives those that have to be visited next.
    fn visit(&mut self, paths: Vec<PathBuf>, extent: &Extent) -> Vec<PathBuf> {
        let mut stamped = Vec::new();
        for path in paths {
            let Some(folder) = self.folders.get(&path) else { continue };
            // The watch comes before the listing, so that no change falls between them.
            if !self.watcher.as_mut().is_some_and(|watcher| watcher.watch(&path)) {
                self.unwatched.insert(path.clone());
            }
            stamped.push((path, folder.stamp));
        }
        let listings = listing::of_changed(&stamped);
        let mut next = Vec::new();
        for ((path, _), listing) in stamped.into_iter().zip(listings) {
            if let Some(listing) = listing {
                self.record(path, listing, extent, &mut next);
            }
        }
        next
    }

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

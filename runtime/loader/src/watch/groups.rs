//! Holds back the changes of files that belong together, so that a plugin never meets half of an update.

use super::{Change, GROUP_DELAY};
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::time::Instant;

#[derive(Default)]
pub(super) struct Groups {
    /// For each file of a group, all the files that share a group with it, itself included.
    companions: HashMap<PathBuf, Vec<PathBuf>>,
    /// Each with the time at which it has waited long enough.
    held: BTreeMap<PathBuf, (Change, Instant)>,
    looked_at: Option<Instant>,
}

impl Groups {
    pub fn set(&mut self, groups: Vec<Vec<PathBuf>>) {
        self.companions.clear();
        for group in &groups {
            for file in group {
                self.companions.entry(file.clone()).or_default().extend(group.iter().cloned());
            }
        }
    }

    /// A change that has waited long enough and is still held goes when its companion does.
    pub fn next_deadline(&self) -> Option<Instant> {
        self.held.values().map(|(_, until)| *until).filter(|until| Some(*until) > self.looked_at).min()
    }

    /// Takes in new changes, and gives those to report now, sorted by path.
    pub fn pass(&mut self, mut changes: Vec<Change>, is_on_its_way: impl Fn(&Path) -> bool) -> Vec<Change> {
        let now = Instant::now();
        self.looked_at = Some(now);
        let is_grouped = |change: &mut Change| self.companions.contains_key(change.path());
        for change in Vec::from_iter(changes.extract_if(.., is_grouped)) {
            self.held.insert(change.path().to_owned(), (change, now + GROUP_DELAY));
        }
        changes.iter().for_each(|change| drop(self.held.remove(change.path())));

        let is_unsettled = |file: &PathBuf| is_on_its_way(file) || self.held.get(file).is_some_and(|it| it.1 > now);
        let is_due =
            |file: &&PathBuf| !self.companions.get(*file).into_iter().flatten().chain([*file]).any(is_unsettled);
        let due = Vec::from_iter(self.held.keys().filter(is_due).cloned());
        changes.extend(due.iter().filter_map(|file| self.held.remove(file)).map(|(change, _)| change));
        changes.sort_by(|one, other| one.path().cmp(other.path()));
        changes
    }
}

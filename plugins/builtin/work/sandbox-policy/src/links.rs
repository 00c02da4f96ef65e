//! The other names by which a file can be reached.

use std::fs;
use std::path::{Path, PathBuf};

pub use hard::HardLinks;

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// The symbolic links that are followed to reach `path`, each by its own real place, and the path without them.
pub fn follow(path: &Path) -> (Vec<PathBuf>, PathBuf) {
    let (mut links, mut path) = (Vec::new(), path.to_owned());
    while links.len() < MAX_LINKS {
        let Some(link) = path.ancestors().filter(|part| part.is_symlink()).last() else { break };
        let folder = link.parent().and_then(|folder| fs::canonicalize(folder).ok());
        let (Some(folder), Some(name), Ok(target)) = (folder, link.file_name(), fs::read_link(link)) else { break };
        links.push(folder.join(name));
        path = folder.join(target).join(path.strip_prefix(link).unwrap_or(&path)).components().collect();
    }
    (links, path)
}

#[cfg(unix)]
mod hard {
    use crate::survey::{entries, is_denied};
    use parking_lot::Mutex;
    use std::collections::HashMap;
    use std::fs::{self, Metadata};
    use std::os::unix::fs::{DirEntryExt, MetadataExt};
    use std::path::{Path, PathBuf};
    use tenon_harness::sandbox::{Access, Policy};

    /// Finding a file's names takes a walk, so they are kept for each file and writable folder.
    #[derive(Default)]
    pub struct HardLinks(Mutex<HashMap<(PathBuf, PathBuf), Names>>);

    struct Names {
        /// It changes when a name is added.
        stamp: (u64, i64, i64),
        paths: Vec<PathBuf>,
    }

    impl HardLinks {
        /// The names that `file` has in writable folders, if it has several, and the closed folders that may hold more.
        pub fn other_names(&self, file: &Path, policy: &Policy) -> Vec<PathBuf> {
            let Some(found) = fs::metadata(file).ok().filter(|found| found.is_file() && found.nlink() > 1) else {
                return Vec::new();
            };
            let (stamp, mut known) = ((found.ino(), found.ctime(), found.ctime_nsec()), self.0.lock());
            let names_in = |folder: &PathBuf| {
                let key = (file.to_owned(), folder.clone());
                let is_found = |path: &PathBuf| may_be(&found, path) || is_denied(&fs::read_dir(path));
                let is_current = |names: &&Names| names.stamp == stamp && names.paths.iter().all(is_found);
                let cached = known.get(&key).filter(is_current).map(|names| names.paths.clone());
                let paths = cached.or_else(|| all_nearby(file, &found)).unwrap_or_else(|| search(folder, &found));
                known.insert(key, Names { stamp, paths: paths.clone() });
                paths
            };
            let writable = policy.rules.iter().filter(|rule| rule.access == Access::Write);
            writable.map(|rule| &rule.path).flat_map(names_in).collect()
        }
    }

    fn may_be(file: &Metadata, path: &Path) -> bool {
        let other = fs::symlink_metadata(path);
        is_denied(&other) || other.is_ok_and(|other| (other.dev(), other.ino()) == (file.dev(), file.ino()))
    }

    /// Cargo gives a program a second name in `deps`. Finding that spares a walk of the workspace.
    fn all_nearby(path: &Path, file: &Metadata) -> Option<Vec<PathBuf>> {
        let folder = path.parent()?;
        // Through a link, one name would count twice.
        let below = Some(folder.join("deps")).filter(|below| !below.is_symlink());
        let candidates = entries(folder).chain(below.iter().flat_map(|below| entries(below)));
        let names = candidates.filter(|entry| entry.ino() == file.ino() && may_be(file, &entry.path()));
        let names = Vec::from_iter(names.take(file.nlink() as usize).map(|entry| entry.path()));
        (names.len() as u64 == file.nlink()).then_some(names)
    }

    fn search(root: &Path, file: &Metadata) -> Vec<PathBuf> {
        let (mut names, mut closed, mut folders) = (Vec::new(), Vec::new(), vec![root.to_owned()]);
        while let Some(folder) = folders.pop().filter(|_| (names.len() as u64) < file.nlink()) {
            let entries = fs::read_dir(&folder);
            closed.extend(is_denied(&entries).then_some(folder));
            for entry in entries.into_iter().flatten().flatten() {
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    folders.push(entry.path());
                } else if entry.ino() == file.ino() && may_be(file, &entry.path()) {
                    names.push(entry.path());
                }
            }
        }
        if (names.len() as u64) < file.nlink() { [names, closed].concat() } else { names }
    }
}

/// No command is confined here, and the file tools never write through a hard link.
#[cfg(not(unix))]
mod hard {
    use super::{Path, PathBuf};

    #[derive(Default)]
    pub struct HardLinks {}

    impl HardLinks {
        pub fn other_names(&self, _: &Path, _: &tenon_harness::sandbox::Policy) -> Vec<PathBuf> {
            Vec::new()
        }
    }
}

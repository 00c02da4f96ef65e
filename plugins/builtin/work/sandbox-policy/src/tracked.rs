//! Whether git tracks a file, which makes it no secret of this machine.

use crate::git::GitFolders;
use crate::git_config;
use crate::git_index::{self, Entry, Name};
use crate::survey::Stamp;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use tenon_harness::paths;

const SHA1_BYTES: usize = 20;
const SHA256_BYTES: usize = 32;

#[derive(Clone, Copy, PartialEq)]
pub enum Tracking {
    /// Git has these very bytes.
    Unchanged,
    /// It has changes that `git diff` would show.
    Changed,
}

/// What was last looked up in each index, since a large one takes a while to read.
#[derive(Default)]
pub struct Indexes(Mutex<HashMap<PathBuf, Lookup>>);

struct Lookup {
    stamp: Stamp,
    wanted: BTreeSet<Name>,
    found: HashMap<Name, Entry>,
}

impl Indexes {
    /// Those of these resolved files that git tracks. One whose content is kept from git on purpose is not among them.
    pub fn tracked<'a>(&self, files: impl Iterator<Item = &'a Path>) -> HashMap<&'a Path, Tracking> {
        let mut by_repository = BTreeMap::<&Path, BTreeMap<Name, &Path>>::new();
        for file in files {
            let root = paths::project_root(file.parent().unwrap_or(file));
            let parts = Vec::from_iter(file.iter().skip(root.iter().count()).map(|part| part.as_encoded_bytes()));
            by_repository.entry(root).or_default().insert(parts.join(&b'/'), file);
        }
        let mut tracked = HashMap::new();
        for (root, files) in by_repository {
            let GitFolders { own, common } = GitFolders::of(root);
            let config = git_config::text(&common.join("config"));
            let is_sha256 = git_config::values(&config, "extensions", "objectFormat").iter().any(|it| it == "sha256");
            // With git-crypt and its kin, git has only the cipher text.
            let may_encrypt = git_config::values(&config, "filter", "clean").iter().any(|it| !it.contains("git-lfs"));
            let hash_bytes = if is_sha256 { SHA256_BYTES } else { SHA1_BYTES };
            for (name, entry) in self.look_up(own.join("index"), hash_bytes, files.keys().cloned().collect()) {
                let file = files[&name];
                if has_content(file, &entry.object) {
                    tracked.insert(file, Tracking::Unchanged);
                } else if !entry.is_set_aside && !may_encrypt {
                    tracked.insert(file, Tracking::Changed);
                }
            }
        }
        tracked
    }

    /// An index that cannot be read has nothing.
    fn look_up(&self, index: PathBuf, hash_bytes: usize, wanted: BTreeSet<Name>) -> HashMap<Name, Entry> {
        let Some(stamp) = index.metadata().ok().filter(|found| found.is_file()).map(|found| Stamp::of(&found)) else {
            return HashMap::new();
        };
        let mut lookups = self.0.lock();
        if let Some(last) = lookups.get(&index).filter(|last| stamp.confirms(&last.stamp) && last.wanted == wanted) {
            return last.found.clone();
        }
        let found = git_index::find(&index, hash_bytes, &wanted).unwrap_or_default();
        lookups.insert(index, Lookup { stamp, wanted, found: found.clone() });
        found
    }
}

/// Git may have put CRLF in the place of LF when it checked the file out.
fn has_content(file: &Path, object: &[u8]) -> bool {
    let Some(bytes) = git_config::bytes(file) else { return false };
    let with_lf = || String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
    is_object(&bytes, object) || is_object(with_lf().as_bytes(), object)
}

fn is_object(content: &[u8], object: &[u8]) -> bool {
    let blob = [format!("blob {}\0", content.len()).as_bytes(), content].concat();
    match object.len() {
        SHA256_BYTES => Sha256::digest(&blob)[..] == *object,
        _ => sha1_smol::Sha1::from(&blob).digest().bytes()[..] == *object,
    }
}

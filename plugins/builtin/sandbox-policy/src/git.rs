//! The files from which a plain `git status` or `git commit`, outside the sandbox, would take a command to run.

use crate::draft::Draft;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use tenon_harness::paths;
use tenon_harness::prelude::*;
use tenon_harness::sandbox::Access;

const REASON: &str = "git runs commands from there, outside the sandbox";
const MAX_CONFIG_BYTES: u64 = 1 << 20;

/// All of `.git` is protected unless `is_writable`, since a new `commondir` in it would lead git to other hooks.
pub fn protect(draft: &mut Draft, workspace: &Path, is_writable: bool) -> Result<()> {
    let (root, mut places) = (paths::project_root(workspace), Vec::new());
    let git = root.join(".git");
    if is_writable && !git.is_file() {
        places.extend(["hooks", "config", "config.worktree", "commondir", "modules"].map(|name| git.join(name)));
    } else {
        places.extend([git.clone(), workspace.join(".git")]);
    }
    places.extend(values(&git, "gitdir", ':').map(|folder| root.join(folder)));
    places.extend(values(&git.join("config"), "hooksPath", '=').map(|folder| root.join(folder)));
    let modules = root.join(".gitmodules");
    places.extend(values(&modules, "path", '=').map(|module| root.join(module).join(".git")));
    places.extend(modules.exists().then_some(modules));
    places.iter().try_for_each(|place| draft.limit(place, Access::Read, REASON))
}

/// The values of the lines that set `key`, in any section.
fn values(file: &Path, key: &str, separator: char) -> impl Iterator<Item = PathBuf> {
    let read = || io::read_to_string(File::open(file)?.take(MAX_CONFIG_BYTES));
    let text = if file.is_file() { read().unwrap_or_default() } else { String::new() };
    let settings = text.lines().filter_map(|line| line.split_once(separator));
    let found = settings.filter(|(name, _)| name.trim().eq_ignore_ascii_case(key));
    Vec::from_iter(found.map(|(_, value)| value.trim().trim_matches('"').into())).into_iter()
}

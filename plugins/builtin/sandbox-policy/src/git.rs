//! The files from which a plain `git status` or `git commit`, outside the sandbox, would take a command to run.

use crate::draft::Draft;
use crate::sources::entries;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use tenon_harness::paths;
use tenon_harness::prelude::*;
use tenon_harness::sandbox::Access;

const REASON: &str = "git runs commands from there, outside the sandbox";
const MAX_CONFIG_BYTES: u64 = 1 << 20;
/// Each costs every command two mounts.
const MAX_REPOSITORIES: usize = 100;

/// Protects the workspace's repository, those in its folders and, if it has none itself, those one level deeper.
pub fn protect(draft: &mut Draft, workspace: &Path, is_writable: bool) -> Result<()> {
    let root = paths::project_root(workspace);
    if root != workspace {
        draft.limit(&workspace.join(".git"), Access::Read, REASON)?;
    }
    protect_repository(draft, root, is_writable)?;
    if draft.policy.access(workspace) != Access::Write {
        return Ok(());
    }
    let has_git = |folder: &Path| folder.join(".git").exists();
    let (mut nested, others): (Vec<_>, Vec<_>) = folders_in(workspace).partition(|folder| has_git(folder));
    if !has_git(root) {
        nested.extend(others.iter().flat_map(|folder| folders_in(folder)).filter(|folder| has_git(folder)));
    }
    if nested.len() > MAX_REPOSITORIES {
        draft.note_loophole(format!("the workspace has over {MAX_REPOSITORIES} repositories, whose hooks git runs"));
    }
    nested.iter().take(MAX_REPOSITORIES).try_for_each(|folder| protect_repository(draft, folder, is_writable))
}

fn folders_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    entries(folder).filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path())
}

/// All of `.git` is protected unless `is_writable`, since a new `commondir` in it would lead git to other hooks.
fn protect_repository(draft: &mut Draft, root: &Path, is_writable: bool) -> Result<()> {
    let (git, mut places) = (root.join(".git"), Vec::new());
    // In a submodule or a linked worktree `.git` is a file, and in the latter it leads on to the main repository.
    let own = values(&git, "gitdir", ':').next().map_or_else(|| git.clone(), |folder| root.join(folder));
    let common = text(&own.join("commondir")).lines().next().map_or_else(|| own.clone(), |folder| own.join(folder));
    if is_writable && !git.is_file() {
        places.extend(["hooks", "config", "config.worktree", "commondir", "modules"].map(|name| git.join(name)));
    } else {
        places.extend([git, own]);
    }
    let configured = values(&common.join("config"), "hooksPath", '=').map(|folder| root.join(folder));
    for hooks in configured.chain([common.join("hooks")]) {
        let links = entries(&hooks).filter(|hook| hook.file_type().is_ok_and(|kind| kind.is_symlink()));
        places.extend(links.map(|link| link.path()));
        // Husky's hooks only run their namesakes one folder up.
        places.push(hooks.parent().filter(|_| hooks.ends_with(".husky/_")).unwrap_or(&hooks).into());
    }
    let modules = root.join(".gitmodules");
    places.extend(values(&modules, "path", '=').map(|module| root.join(module).join(".git")));
    places.extend(modules.exists().then_some(modules));
    places.iter().try_for_each(|place| draft.limit(place, Access::Read, REASON))
}

fn text(file: &Path) -> String {
    let read = || io::read_to_string(File::open(file)?.take(MAX_CONFIG_BYTES));
    if file.is_file() { read().unwrap_or_default() } else { String::new() }
}

/// The values of the lines that set `key`, in any section.
fn values(file: &Path, key: &str, separator: char) -> impl Iterator<Item = PathBuf> + use<> {
    let text = text(file);
    let settings = text.lines().filter_map(|line| line.split_once(separator));
    let found = settings.filter(|(name, _)| name.trim().eq_ignore_ascii_case(key));
    Vec::from_iter(found.map(|(_, value)| value.trim().trim_matches('"').into())).into_iter()
}

//! The files from which a plain `git status` or `git commit`, outside the sandbox, would take a command to run.

use crate::draft::{CLOSED, Draft};
use crate::git_config::{self, text};
use crate::survey::{entries, is_denied, may_exist};
use std::path::{Path, PathBuf};
use std::{env, fs};
use tenon_harness::paths;
use tenon_harness::prelude::*;
use tenon_harness::sandbox::Access;

const REASON: &str = "git runs commands from there, outside the sandbox";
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
    let has_git = |folder: &Path| may_exist(&folder.join(".git"));
    let (mut nested, others): (Vec<_>, Vec<_>) = folders_in(draft, workspace)?.partition(|folder| has_git(folder));
    if !has_git(root) {
        for folder in others {
            nested.extend(folders_in(draft, &folder)?.filter(|folder| has_git(folder)));
        }
    }
    if nested.len() > MAX_REPOSITORIES {
        draft.note_loophole(format!("the workspace has over {MAX_REPOSITORIES} repositories, whose hooks git runs"));
    }
    nested.iter().take(MAX_REPOSITORIES).try_for_each(|folder| protect_repository(draft, folder, is_writable))
}

/// A folder that cannot be listed is protected whole.
fn folders_in(draft: &mut Draft, folder: &Path) -> Result<impl Iterator<Item = PathBuf> + use<>> {
    let listed = fs::read_dir(folder);
    if is_denied(&listed) {
        draft.limit(folder, Access::Read, CLOSED)?;
    }
    let entries = listed.into_iter().flatten().flatten();
    Ok(entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path()))
}

/// All of `.git` is protected unless `is_writable`, since a new `commondir` in it would lead git to other hooks.
fn protect_repository(draft: &mut Draft, root: &Path, is_writable: bool) -> Result<()> {
    let git = root.join(".git");
    // In a submodule or a linked worktree `.git` is a file, and in the latter it leads on to the main repository.
    let own = text(&git).strip_prefix("gitdir:").map_or_else(|| git.clone(), |folder| root.join(folder.trim()));
    let common = text(&own.join("commondir")).lines().next().map_or_else(|| own.clone(), |folder| own.join(folder));
    let mut places = match is_writable && !git.is_file() {
        true => Vec::from(["hooks", "config", "config.worktree", "commondir", "modules"].map(|name| git.join(name))),
        false => vec![git, own.clone()],
    };
    let modules = root.join(".gitmodules");
    places
        .extend(git_config::paths(&text(&modules), "submodule", "path", root).iter().map(|module| module.join(".git")));
    places.extend(modules.exists().then_some(modules));
    places.iter().try_for_each(|place| draft.limit(place, Access::Read, REASON))?;
    if !common.is_dir() {
        return Ok(());
    }

    let (mut hooks, configs) = (vec![common.join("hooks")], [common.join("config"), own.join("config.worktree")]);
    for (file, text) in
        git_config::with_included(shared_configs().chain(configs.into_iter().filter(|file| file.exists())))
    {
        hooks.extend(git_config::paths(&text, "core", "hooksPath", root));
        draft.reserve_file(&file, REASON)?;
    }
    for folder in hooks {
        let mut links = entries(&folder).filter(|hook| hook.file_type().is_ok_and(|kind| kind.is_symlink()));
        links.try_for_each(|link| draft.limit(&link.path(), Access::Read, REASON))?;
        // Husky's hooks only run their namesakes one folder up.
        draft.reserve(folder.parent().filter(|_| folder.ends_with(".husky/_")).unwrap_or(&folder), REASON)?;
    }
    Ok(())
}

/// The system's and the user's. One that a variable names counts even if it does not exist yet.
fn shared_configs() -> impl Iterator<Item = PathBuf> {
    let named = |variable| std::path::absolute(env::var_os(variable)?).ok();
    let users =
        env::home_dir().into_iter().flat_map(|user| [".gitconfig", ".config/git/config"].map(|it| user.join(it)));
    let moved = named("XDG_CONFIG_HOME").map(|folder| folder.join("git/config"));
    let usual = users.chain(moved).chain(["/etc/gitconfig".into()]).filter(|file| file.exists());
    usual.chain(["GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"].into_iter().filter_map(named))
}

//! The files from which a plain `git status` or `git commit`, outside the sandbox, would take a command to run.

use crate::draft::Draft;
use crate::git_config::{self, text};
use crate::survey::{entries, may_exist};
use crate::tree::Finding;
use std::env;
use std::path::{Path, PathBuf};
use tenon_harness::paths;
use tenon_harness::prelude::*;
use tenon_harness::sandbox::Access;

const REASON: &str = "git runs commands from there, outside the sandbox";
/// Each costs every command a mount.
const MAX_REPOSITORIES: usize = 500;

/// Where a repository keeps its data. In a submodule or a linked worktree `.git` is a file that names a folder.
pub struct GitFolders {
    /// The one with the index.
    pub own: PathBuf,
    /// The one with the hooks and the configuration. Only a linked worktree's is another.
    pub common: PathBuf,
}

impl GitFolders {
    pub fn of(root: &Path) -> Self {
        let git = root.join(".git");
        let own = text(&git).strip_prefix("gitdir:").map_or_else(|| git.clone(), |folder| root.join(folder.trim()));
        let common = text(&own.join("commondir")).lines().next().map_or_else(|| own.clone(), |folder| own.join(folder));
        Self { own, common }
    }
}

/// Protects the workspace's repository, and those that were found in it.
pub fn protect(draft: &mut Draft, workspace: &Path, findings: &[Finding], is_writable: bool) -> Result<()> {
    let root = paths::project_root(workspace);
    if root != workspace {
        draft.limit(&workspace.join(".git"), Access::Read, REASON)?;
    }
    protect_repository(draft, root, is_writable)?;
    let is_open = |folder: &Path| draft.policy.access(folder) == Access::Write;
    let nested = Vec::from_iter(findings.iter().filter_map(|finding| match finding {
        Finding::Repository(folder) if folder != root && is_open(folder) => Some((folder, false)),
        Finding::BareRepository(folder) if is_open(folder) => Some((folder, true)),
        _ => None,
    }));
    if nested.len() > MAX_REPOSITORIES {
        draft.note_loophole(format!("the workspace has over {MAX_REPOSITORIES} repositories, whose hooks git runs"));
    }
    for (folder, is_bare) in nested.into_iter().take(MAX_REPOSITORIES) {
        if is_bare {
            protect_hooks(draft, folder, &GitFolders { own: folder.clone(), common: folder.clone() })?;
        } else if may_exist(&folder.join(".git")) {
            protect_repository(draft, folder, is_writable)?;
        }
    }
    Ok(())
}

/// All of `.git` is protected unless `is_writable`, since a new `commondir` in it would lead git to other hooks.
fn protect_repository(draft: &mut Draft, root: &Path, is_writable: bool) -> Result<()> {
    let (git, folders) = (root.join(".git"), GitFolders::of(root));
    let mut places = match is_writable && !git.is_file() {
        true => Vec::from(["hooks", "config", "config.worktree", "commondir", "modules"].map(|name| git.join(name))),
        false => vec![git, folders.own.clone()],
    };
    let modules = root.join(".gitmodules");
    places
        .extend(git_config::paths(&text(&modules), "submodule", "path", root).iter().map(|module| module.join(".git")));
    places.extend(modules.exists().then_some(modules));
    places.iter().try_for_each(|place| draft.limit(place, Access::Read, REASON))?;
    if folders.common.is_dir() { protect_hooks(draft, root, &folders) } else { Ok(()) }
}

/// The hooks, and the configuration that could name others.
fn protect_hooks(draft: &mut Draft, root: &Path, GitFolders { own, common }: &GitFolders) -> Result<()> {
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

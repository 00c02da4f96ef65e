//! Which places a call may read and write.

use crate::dotenv::Dotenvs;
use crate::draft::{CLOSED, Draft};
use crate::known::{USERS_STARTUP, dotenvs, keys};
use crate::links::HardLinks;
use crate::store::{self, DAY, older_than};
use crate::survey::may_exist;
use crate::tree::{Extent, Finding, Trees};
use crate::{Settings, git, sources};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, io};
use tenon_harness::paths;
use tenon_harness::prelude::*;
use tenon_harness::sandbox::{Access, Mode, Policy, TEMP, resolve};

/// The folders of one caller.
pub struct Folders {
    pub cwd: PathBuf,
    pub workspace: PathBuf,
    pub temp: PathBuf,
    pub spill: PathBuf,
    /// Where conversations are kept. A log holds its mode and its grants.
    pub logs: Option<PathBuf>,
}

impl Folders {
    pub fn without_conversation(cwd: PathBuf) -> Result<Self> {
        let home = paths::home()?;
        let temp = home.join("tmp").join(store::name_for(&cwd));
        let spill = home.join("spill");
        // No conversation's end deletes these.
        let _ = File::open(&temp).and_then(|used| used.set_modified(SystemTime::now()));
        older_than(DAY, &spill, is_spill).for_each(|file| drop(fs::remove_file(file)));
        older_than(10 * DAY, &home.join("tmp"), store::is_made_name)
            .for_each(|folder| drop(fs::remove_dir_all(folder)));
        Ok(Self { workspace: cwd.clone(), cwd, temp, spill, logs: None })
    }
}

fn is_spill(name: &str) -> bool {
    let random = name.strip_prefix("bash-").and_then(|rest| rest.strip_suffix(".txt"));
    random.is_some_and(|random| random.len() == 6 && random.bytes().all(|byte| byte.is_ascii_alphanumeric()))
}

pub struct Planner {
    pub settings: Settings,
    /// Kept as a path, since the folder may be deleted or moved away, and made anew.
    start: Option<PathBuf>,
    hard_links: HardLinks,
    trees: Trees,
    dotenvs: Dotenvs,
}

impl Planner {
    pub fn new(settings: Settings) -> Self {
        let (hard_links, trees, dotenvs) = Default::default();
        Self { settings, start: paths::working_folder().ok(), hard_links, trees, dotenvs }
    }

    /// The folder in which the host was started.
    pub fn start(&self) -> Result<PathBuf> {
        self.start.clone().map_or_else(paths::working_folder, Ok)
    }

    /// `sources` are the paths from which the host takes code or configuration.
    pub fn policy(&self, mode: Mode, folders: Folders, sources: &[PathBuf]) -> Result<Policy> {
        let (cwd, spill, network) = (find(&folders.cwd)?, find(&folders.spill)?, self.settings.network);
        let (rules, kept, loopholes) = Default::default();
        let mut draft = Draft::new(Policy { mode, cwd, rules, temp: None, kept, network, loopholes, spill });
        if mode != Mode::DangerFullAccess {
            let workspace = find(&folders.workspace)?;
            self.open(&mut draft, &workspace)?;
            // Commands can run `tenon`, also one that was unpacked in the temporary folder.
            if let Some(program) = env::current_exe().ok().filter(|program| program.starts_with(TEMP)) {
                draft.grant(&program, Access::Read)?;
            }
            self.protect(&mut draft, &workspace, sources)?;
            self.hide(&mut draft, &workspace, folders.logs.as_deref())?;
            self.limit_findings(&mut draft, &workspace)?;
            draft.close_links(&self.hard_links)?;
            self.make_exceptions(&mut draft, &workspace, &folders.temp)?;
        }
        Ok(draft.policy)
    }

    fn open(&self, draft: &mut Draft, workspace: &Path) -> Result<()> {
        draft.grant(workspace, Access::Write)?;
        for folder in configured(&self.settings.writable, workspace) {
            draft.grant(&folder?, Access::Write)?;
        }
        if !cfg!(target_os = "linux") {
            draft.grant(&env::temp_dir(), Access::Write)?;
        }
        Ok(())
    }

    fn protect(&self, draft: &mut Draft, workspace: &Path, sources: &[PathBuf]) -> Result<()> {
        sources::protect(draft, sources)?;
        if let Some(user) = env::home_dir().and_then(|user| resolve(&user).ok()) {
            if draft.policy.access(&user) == Access::Write {
                let loophole =
                    "your home folder can be written, so a command could create start-up files or keys there";
                draft.note_loophole(format!("{loophole}; start in a project's folder"));
            }
            for path in USERS_STARTUP.iter().map(|name| user.join(name)) {
                if draft.policy.access(&path) == Access::Write && !workspace.starts_with(&path) {
                    draft.limit(&path, Access::Read, "programs outside the sandbox run what is there")?;
                }
            }
        }
        draft.limit(Path::new("/sys"), Access::Read, "it controls the system")?;
        configured(&self.settings.protected, workspace)
            .try_for_each(|path| draft.reserve(&path?, "the configuration protects it"))
    }

    fn hide(&self, draft: &mut Draft, workspace: &Path, logs: Option<&Path>) -> Result<()> {
        let home = paths::home()?;
        draft.limit(&home, Access::None, "it is Tenon's home, which holds credentials, plugins and configuration")?;
        logs.map(|logs| draft.limit(logs, Access::None, "it holds Tenon's conversations")).transpose()?;
        for file in [home.join(".credentials.yaml"), home.join(".env")].iter().filter(|file| may_exist(file)) {
            draft.limit(file, Access::None, "it holds credentials")?;
        }
        for path in keys() {
            if may_exist(&path) || draft.policy.access(&path) == Access::Write {
                draft.limit(&path, Access::None, "it holds keys")?;
            }
        }
        draft.limit(Path::new("/proc"), Access::None, "it shows the host's memory and environment")?;
        configured(&self.settings.hidden, workspace)
            .try_for_each(|path| draft.limit(&path?, Access::None, "the configuration hides it"))
    }

    /// Limits what has to be searched for. It comes after [`Self::hide`], since hidden folders need no search.
    fn limit_findings(&self, draft: &mut Draft, workspace: &Path) -> Result<()> {
        let root = project(workspace);
        let hidden = draft.policy.rules.iter().filter(|rule| rule.access == Access::None).map(|rule| rule.path.clone());
        let skipped = hidden.chain(["/dev", "/sys"].map(PathBuf::from)).filter(|path| path.starts_with(root)).collect();
        let findings = self.trees.findings(&Extent { root: root.into(), skipped })?;
        git::protect(draft, workspace, &findings, self.settings.write_git)?;

        let mut files =
            Vec::from_iter(self.start.iter().filter(|start| !start.starts_with(root)).flat_map(|start| dotenvs(start)));
        for finding in findings {
            match finding {
                Finding::Dotenv(file) => files.push(file),
                Finding::Closed(folder) => draft.limit(&folder, Access::None, CLOSED)?,
                Finding::Repository(_) | Finding::BareRepository(_) => {}
            }
        }
        self.dotenvs.hide(draft, root, files)
    }

    fn make_exceptions(&self, draft: &mut Draft, workspace: &Path, temp: &Path) -> Result<()> {
        let shown =
            [paths::home()?.join("skills"), draft.policy.spill.clone()].into_iter().filter(|path| path.exists());
        for path in shown.map(Ok).chain(configured(&self.settings.readable, workspace)) {
            draft.grant(&path?, Access::Read)?;
        }
        if cfg!(target_os = "linux") && !Path::new(TEMP).starts_with(workspace) {
            prepare_temp(temp).with_context(|| format!("cannot use {} as the sandbox's {TEMP}", temp.display()))?;
            draft.use_as_temp(find(temp)?);
        }
        Ok(())
    }
}

fn find(folder: &Path) -> Result<PathBuf> {
    resolve(folder).with_context(|| format!("cannot find {}", folder.display()))
}

/// The work tree that the workspace is part of. A repository of the whole home folder is no project.
fn project(workspace: &Path) -> &Path {
    let root = paths::project_root(workspace);
    let holds_home = env::home_dir().and_then(|user| resolve(&user).ok()).is_some_and(|user| user.starts_with(root));
    if holds_home { workspace } else { root }
}

/// Creates it, or opens it again after a command has closed it with `chmod`.
fn prepare_temp(folder: &Path) -> io::Result<()> {
    paths::create_private_folder(folder)?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        if folder.metadata()?.permissions().mode() & 0o700 != 0o700 {
            fs::set_permissions(folder, fs::Permissions::from_mode(0o700))?;
        }
    }
    Ok(())
}

fn configured(list: &[PathBuf], workspace: &Path) -> impl Iterator<Item = Result<PathBuf>> {
    list.iter().map(move |path| starting_from(workspace, path))
}

pub fn starting_from(folder: &Path, path: &Path) -> Result<PathBuf> {
    if path.starts_with("~") { paths::expand(path) } else { Ok(folder.join(path)) }
}

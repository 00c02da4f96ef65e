//! `tenon plugin`.
//!
//! An added plugin is a folder with a copy of its library and a receipt. Each change is checked on the configuration as
//! it would be, is made under the home's lock, and takes effect with one rename.

mod add;
mod fetch;
mod install;
mod list;
mod remove;
mod source;
mod switch;

pub use remove::recover;

use crate::boot::{Launch, Tree, TreeOptions};
use crate::control::{self, Record, Request, Unresponsive};
use crate::profile::{Profile, ProfileOptions};
use crate::receipt::Receipt;
use crate::{home, output};
use anyhow::{Context, Result};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use tenon_loader::LibraryFile;
use tenon_runtime::{BootError, Builder, Problem, Runtime, Status};

#[derive(clap::Args)]
#[command(mut_arg("profile", |arg| arg.global(true)), mut_arg("trusted_folders", |arg| arg.global(true)))]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    profile: ProfileOptions,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Add or update a plugin
    Add(add::Args),
    /// Remove a plugin that was added, with the patches for its rows
    Remove {
        /// The plugin's name
        name: String,
    },
    /// List the profile's rows
    List(list::Args),
    /// Switch a row on
    Enable {
        /// The row's id, which for a library is its plugin's name
        id: String,
    },
    /// Switch a row off
    Disable {
        /// The row's id, which for a library is its plugin's name
        id: String,
    },
}

pub fn run(Args { action, profile }: Args) -> Result<ExitCode> {
    let open = || Profile::open(&profile);
    match action {
        Action::Add(args) => add::run(&Change::begin(Profile::named(&profile)?)?, &args),
        Action::Remove { name } => remove::run(&Change::begin(open()?)?, &name),
        Action::List(args) => list::run(open()?, &args),
        Action::Enable { id } => switch::run(&Change::begin(open()?)?, &id, false),
        Action::Disable { id } => switch::run(&Change::begin(open()?)?, &id, true),
    }?;
    Ok(ExitCode::SUCCESS)
}

/// Switches a row on or off, for the host that runs `tree`.
pub fn set_enabled(tree: Tree, id: &str, enabled: bool) -> Result<()> {
    switch::set(&Change::begin_in(tree)?, id, !enabled).map(drop)
}

/// Changes keys of a row's config, for the host that runs `tree`. Gives the file that holds the change.
pub fn configure(tree: Tree, id: &str, merge: &serde_json::Value) -> Result<PathBuf> {
    switch::configure(&Change::begin_in(tree)?, id, merge)
}

/// A change that was not made, because of these problems.
#[derive(Debug)]
pub struct Refused {
    reason: &'static str,
    pub cause: BootError,
}

impl std::fmt::Display for Refused {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "nothing was changed, because {}:\n{}", self.reason, self.cause)
    }
}

impl std::error::Error for Refused {}

/// Adds a library for a running host, and takes it out again unless it starts there.
pub fn install(profile: Profile, library: &LibraryFile, runtime: &Runtime) -> Result<()> {
    install::run(&Change::begin(profile)?, library, runtime)
}

/// Where the later builds appear of the crates that were added to any of the home's profiles.
pub fn followed_builds(profile: &Profile) -> Vec<PathBuf> {
    let profiles = profile.all_names().into_iter().map(|name| Profile { name, ..profile.clone() });
    let folders = profiles.map(|profile| profile.built()).chain([profile.home.built().join("rows")]);
    let receipts =
        folders.flat_map(|parent| home::entries(&parent)).filter_map(|folder| Receipt::read(&folder).ok()?);
    receipts.flat_map(|receipt| receipt.follows).filter_map(|library| library.parent().map(Path::to_owned)).collect()
}

/// The right to change a profile. One command in a home has it at a time.
struct Change {
    profile: Profile,
    /// That of the host which asks, with the layers of its command line.
    host: Option<Tree>,
    _lock: File,
}

impl Change {
    fn begin(profile: Profile) -> Result<Self> {
        home::create_private(profile.home.path())?;
        profile.check_trusted(&profile.folder())?;
        let path = profile.home.path().join("plugin.lock");
        let lock = File::create(&path).with_context(|| format!("cannot write {}", path.display()))?;
        if lock.try_lock().is_err() {
            output::note("waiting for another `tenon plugin` command");
            lock.lock().with_context(|| format!("cannot lock {}", path.display()))?;
        }
        let change = Self { profile, host: None, _lock: lock };
        change.sweep();
        remove::finish(&change)?;
        Ok(change)
    }

    fn begin_in(host: Tree) -> Result<Self> {
        let mut change = Self::begin(host.profile.clone())?;
        change.host = Some(host);
        Ok(change)
    }

    /// Where things are put together. What was built here is kept apart, since it needs no signature.
    fn scratch(&self, built_here: bool) -> PathBuf {
        if built_here { self.profile.home.built().join("tmp") } else { self.profile.home.path().join("incoming") }
    }

    fn sweep(&self) {
        crate::files::remove_partials(&self.profile.folder(), std::time::Duration::ZERO);
        for built_here in [false, true] {
            let _ = fs::remove_dir_all(self.scratch(built_here));
        }
    }

    fn tree(&self) -> Tree {
        Tree::of(self.profile.clone(), TreeOptions::default())
    }

    /// Patches may be waiting for plugins that are yet to be added.
    fn builder(&self) -> Builder {
        self.host.clone().unwrap_or_else(|| self.tree()).builder(Launch::default()).forgiving()
    }

    /// The profile has to boot with the edit both as the host runs it, and without the host's own layers.
    fn check_edit(&self, file: &Path, contents: &[u8], id: &str) -> Result<()> {
        self.check(self.builder().assume_file(file, contents), Some(id))?;
        if self.host.as_ref().is_some_and(Tree::has_own_layers) {
            let plain = || self.tree().builder(Launch::default()).forgiving();
            Self::check_against(plain, plain().assume_file(file, contents), None)?;
        }
        Ok(())
    }

    /// Refuses a change that brings a new problem. What is wrong with other plugins already does not hold it up.
    fn check(&self, changed: Builder, plugin: Option<&str>) -> Result<()> {
        Self::check_against(|| self.builder(), changed, plugin)
    }

    fn check_against(unchanged: impl FnOnce() -> Builder, changed: Builder, plugin: Option<&str>) -> Result<()> {
        let Err(BootError { mut problems }) = changed.check() else { return Ok(()) };
        let before =
            tracing::subscriber::with_default(tracing::subscriber::NoSubscriber::new(), || unchanged().check());
        let before = before.err().map_or(Vec::new(), |error| error.problems);
        let is_old = |problem: &Problem| {
            let is_of_another = problem.plugin.as_deref().map_or(problem.file.is_some(), |id| Some(id) != plugin);
            let is_same = |old: &Problem| {
                (&old.plugin, &old.file, &old.cause) == (&problem.plugin, &problem.file, &problem.cause)
            };
            is_of_another && before.iter().any(is_same)
        };
        problems.retain(|problem| !is_old(problem));
        if problems.is_empty() {
            return Ok(());
        }
        Err(Refused { reason: "the profile would not boot", cause: BootError { problems } }.into())
    }

    fn hosts(&self) -> impl Iterator<Item = Record> {
        control::hosts(&self.profile.home).into_iter().flatten().filter(|host| host.profile == self.profile.name)
    }

    /// Returns once the profile's running hosts have taken the change in, and gives the id and status of each.
    fn rescan_hosts(&self) -> Vec<(u32, Status)> {
        let mut statuses = Vec::new();
        let own = self.host.as_ref().and_then(Tree::runtime);
        if let Some(runtime) = &own {
            runtime.rescan();
            statuses.push((std::process::id(), runtime.status()));
        }
        for host in self.hosts().filter(|host| own.is_none() || host.pid != std::process::id()) {
            let answer = host.ask_once(&Request::Rescan).and_then(|_| host.ask_once(&Request::Status));
            if let Some(silence) = answer.as_ref().err().filter(|error| error.is::<Unresponsive>()) {
                output::note(format_args!("warning: {silence}\n  = it takes the change in once it runs again"));
            }
            let status = answer.ok().and_then(|json| serde_json::from_str(&json).ok());
            statuses.extend(status.map(|status| (host.pid, status)));
        }
        statuses
    }

    fn announce(&self, done: String) -> Result<()> {
        announce(self.rescan_hosts(), done)
    }
}

/// Only a host finds out whether a plugin's `apply` works.
fn announce(hosts: Vec<(u32, Status)>, done: String) -> Result<()> {
    for (pid, status) in hosts {
        for problem in status.problems {
            output::note(format_args!("warning: in the host {pid}: {}", problem.text.trim_start_matches("error: ")));
        }
    }
    output::print(done)
}

impl Drop for Change {
    fn drop(&mut self) {
        self.sweep();
    }
}

/// The folder and receipt of each plugin that was added.
fn added(profile: &Profile) -> Result<Vec<(PathBuf, Receipt)>> {
    let folders = [profile.plugins(), profile.built()].into_iter().flat_map(|parent| home::entries(&parent));
    folders.filter_map(|folder| Receipt::read(&folder).map(|found| Some((folder, found?))).transpose()).collect()
}

/// A file of patches that is missing is empty.
fn read_patches(file: &Path) -> Result<Vec<u8>> {
    match fs::read(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        read => read.with_context(|| format!("cannot read {}", file.display())),
    }
}

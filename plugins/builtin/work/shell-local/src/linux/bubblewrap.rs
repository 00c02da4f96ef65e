//! A policy as bubblewrap's arguments.

use super::guarded::{Guarded, pin};
use super::remedy::Obstacle;
use super::restrict::Restrict;
use super::seccomp::{self, Allowed};
use super::{probe, rulesets, steers_loader};
use crate::running::{Launch, Variable};
use parking_lot::Mutex;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use tenon_harness::prelude::*;
use tenon_harness::sandbox::{Access, Mode, Policy, TEMP};

/// Bubblewrap takes 9,000 arguments, and a mount needs up to three.
const MAX_MOUNTS: usize = 2500;

pub struct Finder {
    name: PathBuf,
    /// The one that has been seen to work.
    proven: Mutex<Option<Bubblewrap>>,
}

impl Finder {
    pub fn new(name: PathBuf) -> Self {
        Self { name, proven: Mutex::default() }
    }

    /// The program, if it works here. It runs outside the sandbox, so one that a command could write is passed over.
    pub async fn find(&self, policy: &Policy) -> Result<Bubblewrap, Obstacle> {
        let is_safe = |program: &PathBuf| policy.access(program) != Access::Write;
        if let Some(proven) = self.proven.lock().clone().filter(|proven| is_safe(&proven.program)) {
            return Ok(proven);
        }
        let path = std::env::var_os("PATH").unwrap_or_default();
        let named = std::env::split_paths(&path).map(|folder| folder.join(&self.name));
        let named = Vec::from_iter(named.filter(|program| program.is_absolute() && program.exists()));
        let mut resolved =
            named.iter().filter(|program| is_safe(program)).filter_map(|program| program.canonicalize().ok());
        let Some(program) = resolved.find(is_safe) else {
            return Err(named
                .first()
                .cloned()
                .map_or_else(|| Obstacle::Missing(self.name.clone()), Obstacle::Writable));
        };

        let mut bubblewrap = Bubblewrap { program, has_own_sockets: rulesets::can_keep_sockets_apart() };
        let mut outcome = bubblewrap.probe().await;
        // A system can forbid running a program from memory.
        if outcome.is_err() && bubblewrap.has_own_sockets {
            bubblewrap.has_own_sockets = false;
            outcome = bubblewrap.probe().await;
        }
        match outcome {
            Ok(()) => Ok(self.proven.lock().insert(bubblewrap).clone()),
            Err(error) => Err(Obstacle::Fails { program: bubblewrap.program, said: format!("{error:#}") }),
        }
    }
}

#[derive(Clone)]
pub struct Bubblewrap {
    program: PathBuf,
    /// Whether Landlock keeps the host's Unix sockets out of reach, so that a command may make some.
    pub has_own_sockets: bool,
}

impl Bubblewrap {
    async fn probe(&self) -> Result<()> {
        let mut launch = self.isolate(Access::Read, false, &BTreeSet::new())?;
        launch.bind(Path::new("/etc"), Path::new("/etc"), Access::Read)?;
        self.end_options(&mut launch, Vec::new())?;
        probe(launch).await
    }

    /// Runs `shell` in `folder` under `policy`. The shell's arguments are yet to be added.
    pub fn confine(&self, policy: &Policy, folder: &Path, shell: &Path, variables: Vec<Variable>) -> Result<Launch> {
        let (only_inside, others): (Vec<_>, Vec<_>) = variables.into_iter().partition(|(name, _)| steers_loader(name));
        let mut mounts = mounts(policy);
        let fixed = fixed_folders(policy, &mounts);
        ensure!(
            mounts.len() + fixed.len() <= MAX_MOUNTS,
            "the sandbox would need over {MAX_MOUNTS} mounts; list folders with many repositories or `.env` files in \
             `hidden` of the row `sandbox-policy`"
        );
        let mut launch = self.isolate(policy.access(Path::new("/")), policy.network, &fixed)?.with(others);
        if let Some(temp) = &policy.temp {
            for kept in policy.kept.iter().filter(|kept| kept.exists()) {
                let point = temp.join(kept.strip_prefix(TEMP)?);
                make_mount_point(&point, kept.is_dir())
                    .with_context(|| format!("cannot create {}", point.display()))?;
                mounts.entry(kept).or_insert(policy.access(kept));
            }
            mounts.retain(|path, _| !path.starts_with(TEMP) || policy.kept.iter().any(|kept| path.starts_with(kept)));
            mounts.remove(temp.as_path());
            launch.bind(temp, Path::new(TEMP), policy.access(temp))?;
        }
        launch.mount(policy, mounts)?;

        let in_temp = policy.temp.as_ref().and_then(|temp| folder.strip_prefix(temp).ok());
        let folder = in_temp.map_or_else(|| folder.into(), |rest| Path::new(TEMP).join(rest));
        launch.command.env("TMPDIR", if policy.mode == Mode::ReadOnly { "/dev/shm" } else { TEMP });
        launch.command.arg("--chdir").arg(folder);
        self.end_options(&mut launch, only_inside)?;
        launch.command.arg(shell);
        Ok(launch)
    }

    /// The keeper, not `--die-with-parent`, ends the sandbox, which leaves its processes time to clean up. The keeper has
    /// also left the terminal's session, so no `--new-session` is needed.
    fn isolate(&self, root: Access, network: bool, fixed: &BTreeSet<&Path>) -> Result<Launch> {
        let mut launch = Launch::outside(&self.program);
        let allowed = Allowed {
            unix_sockets: self.has_own_sockets,
            internet: true,
            other_processes: true,
            file_attributes: true,
        };
        let filter = launch.inherit(seccomp::filter(allowed)?);
        launch.command.args(["--unshare-all", "--cap-drop", "ALL", "--seccomp", &filter]);
        launch.command.args(network.then_some("--share-net"));
        launch.command.args([if root == Access::Write { "--bind" } else { "--ro-bind" }, "/", "/"]);
        // A folder cannot be renamed while anything is mounted on it, even out of sight. These mounts are covered by that
        // of the writable folder around them, so files still move in and out. Nothing covers a writable root, so there
        // they go on a second view of it, which `/dev` covers.
        let mut view = Path::new("/");
        if root == Access::Write {
            view = Path::new("/dev");
            launch.command.args(["--ro-bind", "/"]).arg(view);
        }
        for folder in fixed.iter().rev() {
            launch.command.arg("--tmpfs").arg(view.join(folder.strip_prefix("/")?));
        }
        launch.command.args(["--dev", "/dev", "--proc", "/proc"]);
        Ok(launch)
    }

    /// What follows is the confined program, which alone gets `variables`.
    fn end_options(&self, launch: &mut Launch, variables: Vec<Variable>) -> Result<()> {
        if self.has_own_sockets {
            let restrict = Restrict::new()?;
            launch.command.arg("--").arg(restrict.path());
            restrict.add_arguments(launch, Some(rulesets::own_sockets()?), None, variables);
            return Ok(());
        }
        for (name, value) in variables.into_iter().filter_map(|(name, value)| Some((name, value?))) {
            launch.command.arg("--setenv").arg(name).arg(value);
        }
        launch.command.arg("--");
        Ok(())
    }
}

/// What to mount where, outer paths first.
fn mounts(policy: &Policy) -> BTreeMap<&Path, Access> {
    // One that cannot be reached stays, and fails to be mounted: a job may have closed a folder since the policy was made.
    let may_exist =
        |path: &Path| path.try_exists().unwrap_or_else(|error| error.kind() == io::ErrorKind::PermissionDenied);
    let rules = policy.rules.iter().filter(|rule| !rule.path.starts_with("/proc") && may_exist(&rule.path));
    let rules = rules.filter(|rule| rule.path.parent().is_some_and(|parent| policy.access(parent) != rule.access));
    rules.map(|rule| (rule.path.as_path(), rule.access)).collect()
}

/// The writable folders above mounts, which a command could otherwise rename and replace.
fn fixed_folders<'a>(policy: &Policy, mounts: &BTreeMap<&'a Path, Access>) -> BTreeSet<&'a Path> {
    let mut fixed = BTreeSet::new();
    for path in mounts.keys() {
        for folder in path.ancestors().skip(1) {
            let is_movable = folder.parent().is_some() && !mounts.contains_key(folder);
            if !is_movable || policy.access(folder) != Access::Write || !fixed.insert(folder) {
                break;
            }
        }
    }
    fixed
}

/// Bubblewrap could not make it in a folder that is read-only. A command may have left something else in its place.
fn make_mount_point(point: &Path, is_folder: bool) -> io::Result<()> {
    if point.is_symlink() || (is_folder && point.exists() && !point.is_dir()) {
        fs::remove_file(point)?;
    }
    if is_folder {
        return fs::create_dir_all(point);
    }
    drop(File::create_new(point));
    Ok(())
}

impl Launch {
    fn bind(&mut self, source: &Path, target: &Path, access: Access) -> Result<()> {
        let source = self.inherit(pin(source)?);
        self.command.args([if access == Access::Write { "--bind-fd" } else { "--ro-bind-fd" }, &source]).arg(target);
        Ok(())
    }

    fn mount(&mut self, policy: &Policy, mounts: BTreeMap<&Path, Access>) -> Result<()> {
        let mut covered = Vec::new();
        for (path, access) in mounts {
            match access {
                Access::None if path.is_dir() => {
                    self.command.arg("--tmpfs").arg(path);
                    covered.push(path);
                }
                // The mount allows no devices, so opening this fails.
                Access::None => drop(self.command.args(["--ro-bind", "/dev/null"]).arg(path)),
                _ => self.bind(path, path, access)?,
            }
            if path.parent().is_some_and(|parent| policy.access(parent) > access) {
                self.guarded.push(Guarded::new(path)?);
            }
        }
        for path in covered {
            self.command.arg("--remount-ro").arg(path);
        }
        Ok(())
    }
}

//! A policy as bubblewrap's arguments.

use crate::running::{Launch, Variable};
use crate::seccomp;
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use tenon_harness::prelude::*;
use tenon_harness::sandbox::{Access, Mode, Policy, TEMP};
use tenon_spawn::Process;

pub struct Bubblewrap {
    name: PathBuf,
    /// The program that has been seen to work.
    proven: Mutex<Option<PathBuf>>,
}

impl Bubblewrap {
    pub fn new(name: PathBuf) -> Self {
        Self { name, proven: Mutex::default() }
    }

    /// The program, if it works here. It runs outside the sandbox, so one that a command could write is passed over.
    pub async fn find(&self, policy: &Policy) -> Result<PathBuf> {
        let is_safe = |program: &PathBuf| policy.access(program) != Access::Write;
        if let Some(program) = self.proven.lock().clone().filter(is_safe) {
            return Ok(program);
        }
        let path = std::env::var_os("PATH").unwrap_or_default();
        let named = std::env::split_paths(&path).map(|folder| folder.join(&self.name));
        let named = named.filter(|program| program.is_absolute() && is_safe(program));
        let program = named.filter_map(|program| program.canonicalize().ok()).find(is_safe);
        let program = program.with_context(|| format!("{} was not found; install bubblewrap", self.name.display()))?;
        probe(&program).await.with_context(|| format!("{} does not work here", program.display()))?;
        Ok(self.proven.lock().insert(program).clone())
    }
}

async fn probe(program: &Path) -> Result<()> {
    let mut launch = isolate(program, Access::Read, false)?;
    launch.bind(Path::new("/etc"), Path::new("/etc"), Access::Read)?;
    launch.command.args(["/bin/sh", "-c", ":"]).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
    let mut process = Process::spawn_with(launch.command, &launch.inherited)?;
    let status = process.wait().await?;
    let said = process.stderr.take().map(io::read_to_string).transpose()?.unwrap_or_default();
    ensure!(!said.contains("Unknown option"), "it is too old; install bubblewrap 0.10 or later");
    ensure!(status.success(), "{}", said.lines().next().map_or_else(|| status.to_string(), Into::into));
    Ok(())
}

/// Bubblewrap itself runs outside, and such a variable could make it load a library that a command wrote. One that is
/// named like a secret is not the loader's, and stays off the command line, which other users can read.
fn steers_loader(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b"LD_") && !tenon_spawn::is_secret(name)
}

/// The keeper, not `--die-with-parent`, ends the sandbox, which leaves its processes time to clean up. The keeper has
/// also left the terminal's session, so no `--new-session` is needed.
fn isolate(program: &Path, root: Access, network: bool) -> Result<Launch> {
    let withheld = std::env::vars_os().filter(|(name, _)| steers_loader(name)).map(|(name, _)| (name, None));
    let mut launch = Launch::of(tenon_spawn::command(program)).with(withheld);
    let (filter, mut writer) = io::pipe()?;
    writer.write_all(&seccomp::filter()?)?;
    let filter = launch.inherit(OwnedFd::from(filter).into());
    launch.command.args(["--unshare-all", "--cap-drop", "ALL", "--seccomp", &filter]);
    launch.command.args(network.then_some("--share-net"));
    launch.command.args([if root == Access::Write { "--bind" } else { "--ro-bind" }, "/", "/"]);
    launch.command.args(["--dev", "/dev", "--proc", "/proc"]);
    Ok(launch)
}

/// Runs `shell` in `folder` under `policy`. The shell's arguments are yet to be added.
pub fn confine(
    program: &Path,
    policy: &Policy,
    folder: &Path,
    shell: &Path,
    variables: Vec<Variable>,
) -> Result<Launch> {
    let (only_inside, others): (Vec<_>, Vec<_>) = variables.into_iter().partition(|(name, _)| steers_loader(name));
    let mut launch = isolate(program, policy.access(Path::new("/")), policy.network)?.with(others);
    for (name, value) in only_inside.into_iter().filter_map(|(name, value)| Some((name, value?))) {
        launch.command.arg("--setenv").arg(name).arg(value);
    }
    let mut mounts = mounts(policy);
    if let Some(temp) = &policy.temp {
        for kept in policy.kept.iter().filter(|kept| kept.exists()) {
            let point = temp.join(kept.strip_prefix(TEMP)?);
            // A command may have left a link where the mount point is to be made.
            if point.is_symlink() {
                fs::remove_file(&point)?;
            }
            // Bubblewrap could not make it in a folder that is read-only.
            if kept.is_dir() {
                fs::create_dir_all(&point)?
            } else {
                drop(File::create_new(&point))
            }
            mounts.entry(kept).or_insert(policy.access(kept));
        }
        mounts.retain(|path, _| !path.starts_with(TEMP) || policy.kept.iter().any(|kept| path.starts_with(kept)));
        mounts.remove(temp.as_path());
        launch.bind(temp, Path::new(TEMP), policy.access(temp))?;
    }
    let mut covered = Vec::new();
    for (path, access) in mounts {
        match access {
            Access::None if path.is_dir() => {
                launch.command.arg("--tmpfs").arg(path);
                covered.push(path);
            }
            // The mount allows no devices, so opening this fails.
            Access::None => drop(launch.command.args(["--ro-bind", "/dev/null"]).arg(path)),
            _ => launch.bind(path, path, access)?,
        }
        if path.parent().is_some_and(|parent| policy.access(parent) > access) {
            launch.guarded.push(Guarded { path: path.into(), file: pin(path)? });
        }
    }
    for path in covered {
        launch.command.arg("--remount-ro").arg(path);
    }
    let in_temp = policy.temp.as_ref().and_then(|temp| folder.strip_prefix(temp).ok());
    let folder = in_temp.map_or_else(|| folder.into(), |rest| Path::new(TEMP).join(rest));
    launch.command.env("TMPDIR", if policy.mode == Mode::ReadOnly { "/dev/shm" } else { TEMP });
    launch.command.arg("--chdir").arg(folder).arg("--").arg(shell);
    Ok(launch)
}

/// What to mount where, outer paths first.
fn mounts(policy: &Policy) -> BTreeMap<&Path, Access> {
    // One that cannot be reached stays, and fails to be mounted: a job may have closed a folder since the policy was made.
    let may_exist =
        |path: &Path| path.try_exists().unwrap_or_else(|error| error.kind() == io::ErrorKind::PermissionDenied);
    let mut mounts = BTreeMap::new();
    for rule in policy.rules.iter().filter(|rule| !rule.path.starts_with("/proc") && may_exist(&rule.path)) {
        if rule.path.parent().is_none_or(|parent| policy.access(parent) == rule.access) {
            continue;
        }
        mounts.insert(rule.path.as_path(), rule.access);
        // A writable folder above it could be renamed and replaced, unless it is a mount too.
        let above = rule.path.ancestors().skip(1).take_while(|folder| policy.access(folder) == Access::Write);
        mounts.extend(above.filter(|folder| folder.parent().is_some()).map(|folder| (folder, Access::Write)));
    }
    mounts
}

/// Opens a resolved path, unless a link has been put in its way since.
fn pin(path: &Path) -> Result<File> {
    let file = File::options().read(true).custom_flags(libc::O_PATH).open(path);
    let file = file.with_context(|| format!("cannot open {}", path.display()))?;
    let place = fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()))?;
    ensure!(place == path, "{} was moved while the sandbox was being made", path.display());
    Ok(file)
}

impl Launch {
    fn inherit(&mut self, file: File) -> String {
        let number = file.as_raw_fd().to_string();
        self.inherited.push(file);
        number
    }

    fn bind(&mut self, source: &Path, target: &Path, access: Access) -> Result<()> {
        let source = self.inherit(pin(source)?);
        self.command.args([if access == Access::Write { "--bind-fd" } else { "--ro-bind-fd" }, &source]).arg(target);
        Ok(())
    }
}

/// A path that a mount protects. Replacing it from outside, as an editor's save does, takes the mount away.
pub struct Guarded {
    pub path: PathBuf,
    /// While it is open, no other file gets its number.
    file: File,
}

impl Guarded {
    pub fn is_replaced(&self) -> bool {
        let identity = |found: io::Result<fs::Metadata>| found.ok().map(|found| (found.dev(), found.ino()));
        identity(self.file.metadata()) != identity(self.path.symlink_metadata())
    }
}

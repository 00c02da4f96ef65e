//! Landlock's rulesets. A ruleset only allows, and what it allows in a folder it allows in all that is below.

use super::guarded::pin;
use landlock::{ABI, Access as _, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, Scope, make_bitflags};
use landlock::{Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr};
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use tenon_harness::prelude::*;
use tenon_harness::sandbox::{Access, Mode, Policy, TEMP};

const READ: BitFlags<AccessFs> = make_bitflags!(AccessFs::{ReadFile | Execute});
const WRITE: BitFlags<AccessFs> = make_bitflags!(AccessFs::{
    WriteFile | Truncate | RemoveFile | RemoveDir | MakeReg | MakeDir | MakeSym | MakeFifo | MakeSock | Refer
});
const USE_DEVICE: BitFlags<AccessFs> = make_bitflags!(AccessFs::{ReadFile | WriteFile | Truncate | IoctlDev});
/// No terminal is among them, since the user's own are in the same folder.
const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];
pub const SHARED_MEMORY: &str = "/dev/shm";

fn strict() -> Ruleset {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement)
}

pub fn has_landlock() -> bool {
    strict().handle_access(AccessFs::ReadFile).is_ok()
}

/// From ABI 3.
pub fn can_stop_truncation() -> bool {
    strict().handle_access(AccessFs::Truncate).is_ok()
}

/// From ABI 6.
pub fn can_stop_signals() -> bool {
    strict().scope(Scope::Signal).is_ok()
}

/// From ABI 9.
pub fn can_keep_sockets_apart() -> bool {
    strict().handle_access(AccessFs::ResolveUnix).is_ok()
}

/// Leaves a command only the Unix sockets that it makes itself.
pub fn own_sockets() -> Result<File> {
    // Any ruleset about files forbids moving one to another folder, unless it allows that.
    let ruleset = strict().handle_access(AccessFs::ResolveUnix | AccessFs::Refer)?.scope(Scope::AbstractUnixSocket)?;
    let ruleset = ruleset.create()?.add_rule(PathBeneath::new(pin(Path::new("/"))?, AccessFs::Refer))?;
    into_file(ruleset).context("the kernel has no Landlock")
}

/// As much of `policy` as this kernel's Landlock can express, if it has Landlock.
pub fn of_policy(policy: &Policy) -> Result<Option<File>> {
    let ruleset = Ruleset::default().handle_access(AccessFs::from_all(ABI::V9))?.scope(Scope::from_all(ABI::V9))?;
    let mut grants = Grants { ruleset: ruleset.create()?, closed: closed(policy) };
    // A folder that could not be listed because of what lies below it would break too many programs.
    grants.allow_if_there(Path::new("/"), AccessFs::ReadDir.into());
    grants.allow_reading(Path::new("/"));
    // Landlock itself keeps the memory, environment and descriptors of other processes from a command.
    grants.allow_if_there(Path::new("/proc"), READ);
    for device in DEVICES {
        grants.allow_if_there(Path::new(device), USE_DEVICE);
    }
    if policy.mode != Mode::ReadOnly {
        grants.allow_if_there(Path::new(SHARED_MEMORY), READ | WRITE);
    }
    for kept in policy.kept.iter().filter(|kept| policy.access(kept) != Access::None) {
        grants.allow_reading(kept);
    }
    for rule in policy.rules.iter().filter(|rule| rule.path.exists()) {
        match rule.access {
            Access::None => {}
            Access::Read => grants.allow_reading(&rule.path),
            Access::Write => grants.allow(pin(&rule.path)?, READ | WRITE)?,
        }
    }
    Ok(into_file(grants.ruleset))
}

/// What must not be read.
fn closed(policy: &Policy) -> BTreeSet<PathBuf> {
    let hidden = policy.rules.iter().filter(|rule| rule.access == Access::None).map(|rule| rule.path.clone());
    let hosts_temp = policy.temp.as_ref().map(|_| TEMP.into());
    hidden.chain(hosts_temp).chain(["/dev".into()]).collect()
}

fn into_file(ruleset: RulesetCreated) -> Option<File> {
    Option::<OwnedFd>::from(ruleset).map(File::from)
}

struct Grants {
    ruleset: RulesetCreated,
    closed: BTreeSet<PathBuf>,
}

impl Grants {
    fn allow(&mut self, file: File, rights: BitFlags<AccessFs>) -> Result<()> {
        (&mut self.ruleset).add_rule(PathBeneath::new(file, rights))?;
        Ok(())
    }

    /// Follows no link: a command may have just made it, and what it leads to has a rule of its own if it needs one.
    fn allow_if_there(&mut self, path: &Path, rights: BitFlags<AccessFs>) {
        if let Ok(file) = pin(path) {
            // What cannot be allowed stays denied.
            let _ = self.allow(file, rights);
        }
    }

    /// A folder with something closed below it is allowed piece by piece.
    fn allow_reading(&mut self, path: &Path) {
        if self.closed.contains(path) {
            return;
        }
        let below = self.closed.range(path.to_owned()..).map_while(|closed| closed.strip_prefix(path).ok());
        let mut parts = BTreeSet::from_iter(below.filter_map(|rest| Some(path.join(rest.iter().next()?))));
        if parts.is_empty() {
            return self.allow_if_there(path, READ);
        }
        let entries = fs::read_dir(path).into_iter().flatten().flatten();
        parts
            .extend(entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink())).map(|it| it.path()));
        for part in parts {
            self.allow_reading(&part);
        }
    }
}

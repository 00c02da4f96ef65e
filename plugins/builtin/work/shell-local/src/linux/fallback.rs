//! Confinement without namespaces, by Landlock and seccomp, and what that leaves open.

use super::restrict::Restrict;
use super::rulesets::{self, SHARED_MEMORY};
use super::seccomp::{self, Allowed};
use super::steers_loader;
use crate::running::{Launch, Variable};
use std::fs::File;
use std::path::Path;
use tenon_harness::prelude::*;
use tenon_harness::sandbox::{Access, Mode, Policy};

/// The user is shown no more paths of one kind.
const MAX_NAMED: usize = 5;

pub fn confine(policy: &Policy, shell: &Path, variables: Vec<Variable>) -> Result<Launch> {
    let allowed = Allowed {
        unix_sockets: rulesets::can_keep_sockets_apart(),
        internet: policy.network,
        other_processes: false,
        // A filter cannot see paths, and no build runs without these calls.
        file_attributes: policy.mode != Mode::ReadOnly,
    };
    let mut launch = restricted(rulesets::of_policy(policy)?, allowed, variables)?;
    if let Some(temp) = &policy.temp {
        launch.command.env("TMPDIR", temp);
    }
    launch.command.arg(shell);
    Ok(launch)
}

/// For a probe, whose program is yet to be added.
pub fn trial() -> Result<Launch> {
    restricted(None, Allowed::default(), Vec::new())
}

fn restricted(ruleset: Option<File>, allowed: Allowed, variables: Vec<Variable>) -> Result<Launch> {
    let (only_inside, others): (Vec<_>, Vec<_>) = variables.into_iter().partition(|(name, _)| steers_loader(name));
    let restrict = Restrict::new()?;
    let mut launch = Launch::outside(restrict.path()).with(others);
    restrict.add_arguments(&mut launch, ruleset, Some(seccomp::filter(allowed)?), only_inside);
    Ok(launch)
}

/// What a command could do against `policy`, as clauses that begin with a verb.
pub fn gaps(policy: &Policy) -> Vec<String> {
    if !rulesets::has_landlock() {
        return vec!["read and write all that you can, and take over your other processes".into()];
    }
    let mut gaps = Vec::new();
    gaps.extend(within_writable(policy, Access::None).map(|paths| format!("read {paths}")));
    gaps.extend(within_writable(policy, Access::Read).map(|paths| format!("write {paths}")));
    if policy.mode != Mode::ReadOnly {
        gaps.push("change the mode and times of any file of yours".into());
        gaps.push(format!("use your files in {SHARED_MEMORY}"));
    }
    if !rulesets::can_stop_truncation() {
        gaps.push("empty any file of yours".into());
    }
    if !rulesets::can_stop_signals() {
        gaps.push("signal your other processes".into());
    }
    gaps
}

/// The paths that allow only `access` but lie in a writable folder, where Landlock can make no exception.
fn within_writable(policy: &Policy, access: Access) -> Option<String> {
    let writable = Vec::from_iter(policy.rules.iter().filter(|rule| rule.access == Access::Write));
    let limits = policy.rules.iter().filter(|rule| rule.access == access && rule.path.exists());
    let open = Vec::from_iter(limits.filter(|limit| writable.iter().any(|rule| limit.path.starts_with(&rule.path))));
    let mut names = Vec::from_iter(open.iter().take(MAX_NAMED).map(|rule| rule.path.display().to_string()));
    if open.len() > MAX_NAMED {
        names.push(format!("and {} more", open.len() - MAX_NAMED));
    }
    (!names.is_empty()).then(|| names.join(", "))
}

//! A policy in the making. Only [`Draft::grant`] widens it.

use crate::links::{self, HardLinks};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use tenon_harness::paths;
use tenon_harness::prelude::*;
use tenon_harness::sandbox::{Access, Mode, Policy, Rule, TEMP, resolve};

pub const CLOSED: &str = "a folder there is closed to you, and may hold what has to be protected";

pub struct Draft {
    pub policy: Policy,
    /// Each limit that was asked for, with the path as it was named, also where the policy was that narrow already.
    limits: Vec<(PathBuf, Rule)>,
}

impl Draft {
    pub fn new(policy: Policy) -> Self {
        Self { policy, limits: Vec::new() }
    }

    fn set(&mut self, rule: Rule) {
        match self.policy.rules.binary_search_by(|other| other.path.cmp(&rule.path)) {
            Ok(at) => self.policy.rules[at] = rule,
            Err(at) => self.policy.rules.insert(at, rule),
        }
    }

    fn widen(&mut self, path: PathBuf, access: Access) {
        let access = if self.policy.mode == Mode::ReadOnly { Access::Read } else { access };
        if self.policy.access(&path) < access {
            self.set(Rule { path, access, reason: "it can only be read".into() });
        }
    }

    fn narrow(&mut self, limit: &Rule) {
        for rule in &mut self.policy.rules {
            if rule.path.starts_with(&limit.path) && rule.access > limit.access {
                (rule.access, rule.reason) = (limit.access, limit.reason.clone());
            }
        }
        if self.policy.access(&limit.path) > limit.access {
            self.set(limit.clone());
        }
    }

    /// A link on the way to `path` that a confined command could point elsewhere.
    fn loose_link(&self, path: &Path) -> Option<PathBuf> {
        links::follow(path).0.into_iter().find(|link| self.policy.access(link) == Access::Write)
    }

    /// Allows `access`, unless a command may have chosen where `path` leads.
    pub fn grant(&mut self, path: &Path, access: Access) -> Result<()> {
        if self.loose_link(path).is_none() {
            let path = resolve(path).with_context(|| format!("cannot find {}", path.display()))?;
            let top = path.ancestors().find(|folder| folder.parent() == Some(Path::new(TEMP)));
            if let Some(top) = top.filter(|top| !self.policy.kept.iter().any(|kept| kept == top)) {
                self.policy.kept.push(top.into());
            }
            self.widen(path, access);
        }
        Ok(())
    }

    pub fn note_loophole(&mut self, loophole: String) {
        if !self.policy.loopholes.contains(&loophole) {
            self.policy.loopholes.push(loophole);
        }
    }

    pub fn use_as_temp(&mut self, folder: PathBuf) {
        self.widen(folder.clone(), Access::Write);
        self.policy.temp = Some(folder);
    }

    /// Allows no more than `access` at `path` and below. A command can still create a path that does not exist.
    pub fn limit(&mut self, path: &Path, access: Access, reason: &str) -> Result<()> {
        let (resolved, reason) = match resolve(path) {
            Ok(resolved) => (resolved, reason),
            Err(error) if error.kind() == ErrorKind::NotADirectory => (path.into(), reason),
            // A command could open the folder that is in the way, so the limit is put on that.
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                let closed = links::follow(path).1.ancestors().find_map(|folder| folder.canonicalize().ok());
                (closed.ok_or(error)?, CLOSED)
            }
            Err(error) => return Err(error).with_context(|| format!("cannot protect {}", path.display())),
        };
        let rule = Rule { path: resolved, access, reason: reason.into() };
        self.narrow(&rule);
        self.limits.push((path.into(), rule));
        Ok(())
    }

    /// Makes `path` read-only. Only what exists can be, so a missing folder is created.
    pub fn reserve(&mut self, path: &Path, reason: &str) -> Result<()> {
        if let Some(place) = self.creatable(path).filter(|place| place.extension().is_none()) {
            // If this fails, it is still missing below.
            let _ = paths::create_private_folder(&place);
        }
        self.reserve_file(path, reason)
    }

    /// Makes `path` read-only, or notes that a command could create it.
    pub fn reserve_file(&mut self, path: &Path, reason: &str) -> Result<()> {
        if let Some(place) = self.creatable(path) {
            self.note_loophole(format!("a command could create {}, and {reason}", place.display()));
        }
        self.limit(path, Access::Read, reason)
    }

    fn creatable(&self, path: &Path) -> Option<PathBuf> {
        (!path.exists()).then(|| resolve(path).ok())?.filter(|place| self.policy.access(place) == Access::Write)
    }

    /// Extends the limits to hard links, and notes the symbolic links that would get a command past them.
    pub fn close_links(&mut self, hard_links: &HardLinks) -> Result<()> {
        for (named, limit) in std::mem::take(&mut self.limits) {
            if let Some(link) = (named != limit.path).then(|| self.loose_link(&named)).flatten() {
                self.note_loophole(format!(
                    "a command could replace the link {}, and {}",
                    link.display(),
                    limit.reason
                ));
            }
            for path in hard_links.other_names(&limit.path, &self.policy) {
                self.limit(&path, limit.access, &limit.reason)?;
            }
        }
        Ok(())
    }
}

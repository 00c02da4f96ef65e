//! A policy in the making. Only [`Draft::grant`] widens it.

use crate::links::{self, HardLinks};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use tenon_harness::paths;
use tenon_harness::prelude::*;
use tenon_harness::sandbox::{Access, Mode, Policy, Rule, TEMP, resolve};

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
        links::on_the_way(path).into_iter().find(|link| self.policy.access(link) == Access::Write)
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
        let resolved = match resolve(path) {
            Ok(resolved) => resolved,
            // What the host cannot reach, nothing that it starts can.
            Err(error) if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::NotADirectory) => path.into(),
            Err(error) => return Err(error).with_context(|| format!("cannot protect {}", path.display())),
        };
        let rule = Rule { path: resolved, access, reason: reason.into() };
        self.narrow(&rule);
        self.limits.push((path.into(), rule));
        Ok(())
    }

    /// Makes `path` read-only. Only what exists can be, so a missing folder is created.
    pub fn reserve(&mut self, path: &Path, reason: &str) -> Result<()> {
        let is_open = |place: &PathBuf| self.policy.access(place) == Access::Write;
        if let Some(place) = (!path.exists()).then(|| resolve(path).ok()).flatten().filter(is_open)
            && (place.extension().is_some() || paths::create_private_folder(&place).is_err())
        {
            self.note_loophole(format!("a command could create {}, and {reason}", place.display()));
        }
        self.limit(path, Access::Read, reason)
    }

    /// Extends the limits to hard links, and notes the symbolic links that would get a command past them.
    pub fn close_links(&mut self, hard_links: &HardLinks) {
        for (named, limit) in std::mem::take(&mut self.limits) {
            if let Some(link) = (named != limit.path).then(|| self.loose_link(&named)).flatten() {
                self.note_loophole(format!(
                    "a command could replace the link {}, and {}",
                    link.display(),
                    limit.reason
                ));
            }
            for path in hard_links.other_names(&limit.path, &self.policy) {
                self.narrow(&Rule { path, ..limit.clone() });
            }
        }
    }
}

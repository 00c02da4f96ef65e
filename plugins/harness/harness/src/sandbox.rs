//! What commands and file tools may touch. This service decides, and the providers of `shell` and `fs` enforce.

mod any_path;

use crate::agent::Agent;
use crate::record::Logged;
use crate::tools::ToolCall;
use std::path::{Component, Path, PathBuf};
use std::{fmt, fs, io};
use tenon_sdk::Service;
use tenon_sdk::prelude::*;

/// Where confined calls find their private temporary folder.
pub const TEMP: &str = "/tmp";

/// Decides what a call may do.
#[tenon_sdk::service(name = "sandbox", rebindable)]
pub trait SandboxService {
    /// The mode of an agent, which is never wider than that of one that delegated to it; with none, the default.
    fn mode(&self, agent: Option<Agent>) -> Result<Mode>;
    /// Sets a conversation's mode. This is the user's to call, never a tool's.
    fn set_mode(&self, session: &str, mode: Mode) -> Result<()>;
    /// The policy of one call. If `escalation` asks for more than the caller's mode, the user has to approve.
    async fn policy(&self, call: ToolCall, escalation: Escalation) -> Result<Policy>;
    /// Fails unless the user approves of the call, for a reason that takes it past the sandbox. It always fails for an
    /// agent that was delegated to.
    async fn approve(&self, call: ToolCall, reason: String) -> Result<()>;
}

impl Sandbox {
    /// Keeps confined calls from writing `path`, for a plugin that takes commands or configuration from there.
    pub fn protect(&self, path: &Path) -> Result<()> {
        crate::foreign::protect(self.context(), &std::path::absolute(path)?)
    }
}

/// See [`Sandbox::protect`].
#[derive(Serialize, Deserialize, Entry)]
#[entry(registry = "sandbox/protected")]
pub struct Protected {
    /// An absolute path.
    pub path: PathBuf,
}

/// How much a call may do, narrowest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    /// Write nothing.
    ReadOnly,
    /// Write the workspace and temporary files.
    #[default]
    WorkspaceWrite,
    /// Anything that the user may.
    DangerFullAccess,
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A conversation's mode was set.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ModeSet {
    /// The mode from now on.
    pub mode: Mode,
}

impl Logged for ModeSet {
    const TYPE: &'static str = "sandbox/mode";
}

/// The arguments by which a call asks for more. Flatten it into a tool's own.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Escalation {
    /// Only to repeat a call that the sandbox denied: a wider mode for this one call. The user is asked.
    #[schemars(schema_with = "wider_modes")]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sandbox_permissions: Option<Mode>,
    /// With `sandbox_permissions`: one sentence that tells the user why.
    pub justification: Option<String>,
}

fn wider_modes(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": ["string", "null"], "enum": [Mode::WorkspaceWrite, Mode::DangerFullAccess, null]})
}

/// What one call may do.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Policy {
    /// Its mode. With [`Mode::DangerFullAccess`] nothing is confined.
    pub mode: Mode,
    /// What relative paths start from.
    pub cwd: PathBuf,
    /// Sorted by path. The deepest rule above a path decides; with none, it can only be read.
    pub rules: Vec<Rule>,
    /// The folder that stands in for [`TEMP`].
    pub temp: Option<PathBuf>,
    /// The folders in the real [`TEMP`] that stay in sight, since they hold the workspace or the like.
    pub kept: Vec<PathBuf>,
    /// Whether commands reach the network.
    pub network: bool,
    /// How a process could get around the rules, such as by a link to a protected file. File tools cannot.
    pub loopholes: Vec<String>,
    /// A private folder for output that is too long. It can be read under this policy.
    pub spill: PathBuf,
}

/// What may be done at a path and below it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Rule {
    /// The path, [resolved](resolve). It need not exist.
    #[serde(serialize_with = "any_path::serialize", deserialize_with = "any_path::deserialize")]
    pub path: PathBuf,
    /// What may be done.
    pub access: Access,
    /// Why no more, as a clause for an error.
    pub reason: String,
}

/// What may be done with a path, least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Access {
    /// Nothing.
    None,
    /// Reading.
    Read,
    /// Reading and writing.
    Write,
}

impl Policy {
    /// The rule that decides on a [resolved](resolve) path.
    pub fn rule(&self, path: &Path) -> Option<&Rule> {
        self.rules.iter().rfind(|rule| path.starts_with(&rule.path))
    }

    /// What may be done with a [resolved](resolve) path.
    pub fn access(&self, path: &Path) -> Access {
        match self.mode {
            Mode::DangerFullAccess => Access::Write,
            _ => self.rule(path).map_or(Access::Read, |rule| rule.access),
        }
    }

    /// The [resolved](resolve) place of a path that a model wrote, if `wanted` is allowed there.
    pub fn locate(&self, path: &Path, wanted: Access) -> Result<PathBuf> {
        ensure!(!path.as_os_str().is_empty(), "the path is empty");
        let named = if path.starts_with("~") { crate::paths::expand(path)? } else { self.cwd.join(path) };
        let place = resolve(&self.in_temp(&named).unwrap_or(named));
        let place = place.with_context(|| format!("cannot find {}", path.display()))?;
        // Rules name only the repositories that exist.
        let is_in_git = wanted == Access::Write
            && self.mode != Mode::DangerFullAccess
            && place.iter().any(|name| name.eq_ignore_ascii_case(".git"));
        if self.access(&place) >= wanted && !is_in_git {
            return Ok(place);
        }
        let reason = match self.rule(&place) {
            _ if is_in_git => "git runs commands from there, outside the sandbox",
            Some(rule) if rule.access == Access::None || self.mode != Mode::ReadOnly => &rule.reason,
            _ if self.mode == Mode::ReadOnly => "nothing can be written in this mode",
            _ => "it is outside the workspace",
        };
        let verb = if wanted == Access::Write { "writing" } else { "reading" };
        bail!("the sandbox ({}) denies {verb} {}: {reason}", self.mode, place.display())
    }

    /// A file that only the real temporary folder has is the one meant, so that the user can point to it.
    fn in_temp(&self, path: &Path) -> Option<PathBuf> {
        let private = self.temp.as_ref()?.join(path.strip_prefix(TEMP).ok()?);
        let is_real = self.kept.iter().any(|kept| path.starts_with(kept))
            || path.components().any(|part| part == Component::ParentDir)
            || (!private.exists() && path.exists());
        (!is_real).then_some(private)
    }
}

/// An absolute path without links or `..`. Unlike with [`fs::canonicalize`], its end need not exist.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    match (fs::canonicalize(path), path.parent(), path.file_name()) {
        (Err(error), Some(parent), Some(name)) if error.kind() == io::ErrorKind::NotFound => {
            let parent = resolve(parent)?;
            // A cycle of links is not `NotFound`, so this ends.
            fs::read_link(path).map_or_else(|_| Ok(parent.join(name)), |target| resolve(&parent.join(target)))
        }
        (resolved, ..) => resolved,
    }
}

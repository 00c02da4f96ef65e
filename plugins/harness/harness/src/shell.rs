//! Running commands.

use crate::sandbox::Policy;
use std::path::PathBuf;
use tenon_sdk::prelude::*;

/// Runs commands under a policy.
#[tenon_sdk::service(name = "shell", rebindable)]
pub trait ShellService {
    /// Why the policy cannot be enforced in full, if it cannot.
    async fn shortfall(&self, policy: Policy) -> Result<Option<String>>;
    /// Runs a command. It starts when the stream is first polled, and dropping that stops it and all that it started.
    fn run(&self, command: ShellCommand) -> Result<Stream<ShellEvent>>;
}

/// A command to run.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ShellCommand {
    /// Text for `bash -c`.
    pub script: String,
    /// Where it starts; by default in the policy's folder.
    pub workdir: Option<PathBuf>,
    /// When to stop it.
    pub timeout_ms: Option<u64>,
    /// What it may do.
    pub policy: Policy,
    /// The [shortfall](Shell::shortfall) that the user has accepted. With any other, the command does not run.
    pub accepted_shortfall: Option<String>,
}

/// What a command does. Bytes that are not UTF-8 come as U+FFFD.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ShellEvent {
    /// It printed this.
    Stdout(String),
    /// It printed this as an error.
    Stderr(String),
    /// It has ended, and so has all that it started. This comes last.
    Exit(Exit),
}

/// How a command ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Exit {
    /// Its exit code, unless a signal ended it.
    pub exit_code: Option<i32>,
    /// That signal, such as `SIGTERM`.
    pub signal: Option<String>,
    /// Whether it was stopped because its time was up.
    pub timed_out: bool,
}

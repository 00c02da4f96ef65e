//! The tree of plugins, as a plugin sees it.

use serde_json::Value;
use std::path::PathBuf;
use tenon_sdk::prelude::*;

/// The `tenon` binary provides this. All but `check_trusted` fail until the host has
/// [booted](crate::launcher::LauncherService::booted), so call them from a task or a tool, not from `apply`.
#[tenon_sdk::service(name = "host")]
pub trait HostService {
    /// What `tenon status --json` prints.
    fn status(&self) -> Result<Value>;
    /// Has an item at once, and another whenever the status may have changed. A slow reader gets one for several.
    fn changes(&self) -> Result<Stream<()>>;
    /// The text of a file that the running build of `plugin` embeds with `assets(…)`.
    fn asset(&self, plugin: &str, name: &str) -> Result<Option<String>>;
    /// The files and folders from which this host, or the next, takes code or configuration. Some may not exist.
    fn protected_paths(&self) -> Result<Vec<PathBuf>>;
    /// Fails, and says how to mend it, if other users can change `path`.
    fn check_trusted(&self, path: PathBuf) -> Result<()>;
    /// Switches a row of the profile on or off for good, as `tenon plugin enable` does. It takes effect, or is not saved.
    async fn set_enabled(&self, id: String, enabled: bool) -> Result<()>;
    /// The JSON Schema of a row's config, if its plugin is loaded and takes one.
    fn config_schema(&self, id: &str) -> Result<Option<Value>>;
    /// Applies a JSON Merge Patch to a row's config for good, and gives the file that holds it. All of it takes effect,
    /// or none is saved.
    async fn configure(&self, id: String, merge: Value) -> Result<PathBuf>;
    /// Reads a library's manifest, without running it.
    async fn inspect(&self, file: PathBuf) -> Result<Inspection>;
    /// Adds a library to the profile, if it still has the `hash` that was inspected, and returns once it runs. One that
    /// does not start is taken out again.
    async fn install(&self, file: PathBuf, hash: String) -> Result<()>;
}

/// What a library says of itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Inspection {
    /// The plugin's name.
    pub name: String,
    /// The plugin's version.
    pub version: String,
    /// The file's BLAKE3 hash, in hex.
    pub hash: String,
    /// The services that it injects.
    pub inject: Vec<String>,
    /// The services that it provides.
    pub provides: Vec<String>,
    /// The waterfalls that it intercepts.
    pub intercepts: Vec<String>,
    /// The changes of configuration that it bundles.
    pub patch: Option<String>,
    /// Whether it would take the place of a running plugin.
    pub replaces: bool,
}

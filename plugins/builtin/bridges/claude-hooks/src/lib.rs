//! Runs the command hooks of a Claude Code settings file.

mod answer;
mod calls;
mod dialect;
mod file;
mod idle;
mod matcher;
mod process;
mod runner;
mod turns;

use runner::Runner;
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::sync::{Arc, Once};
use tenon_harness::agent::PreStep;
use tenon_harness::approval::ApprovalRequest;
use tenon_harness::host::Host;
use tenon_harness::launcher::Launcher;
use tenon_harness::prelude::*;
use tenon_harness::tools::{Execute, Prepare};
use tenon_harness::{foreign, paths};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Settings {
    /// A `settings.json`, or a Claude Code plugin's `hooks.json`.
    file: PathBuf,
    /// `CLAUDE_PLUGIN_ROOT`, for a plugin's hooks.
    plugin_root: Option<PathBuf>,
    /// `CLAUDE_PROJECT_DIR`. By default it is the project that has the file in its `.claude`, or else the conversation's.
    project_dir: Option<PathBuf>,
    /// The time limit of a hook that sets none; by default Claude Code's.
    default_timeout_ms: Option<NonZeroU64>,
    /// Variables that hooks inherit although their names suggest a secret.
    #[serde(default)]
    keep_env: Vec<String>,
}

#[tenon_sdk::plugin(name = "claude-hooks", intercepts(Prepare, ApprovalRequest, Execute, PostExecute, PreStep))]
fn apply(
    ctx: Context,
    host: Optional<Host>,
    launcher: Optional<Launcher>,
    sessions: Optional<Sessions>,
    agents: Optional<Agents>,
    credentials: Optional<Credentials>,
    Config(mut settings): Config<Settings>,
) -> Result<()> {
    let file: file::File = foreign::read_settings(&ctx, host.get(), &settings.file)?;
    let hooks = file.hooks(&settings).with_context(|| format!("in {}", settings.file.display()))?;
    idle::warn_of_events(&hooks, &settings.file);
    for folder in [&mut settings.plugin_root, &mut settings.project_dir].into_iter().flatten() {
        *folder = paths::expand(folder)?;
    }
    let path = paths::expand(&settings.file)?;
    let own_folder = path.parent().filter(|folder| folder.ends_with(".claude"));
    // The scripts usually lie beside the file, and run outside the sandbox.
    own_folder
        .into_iter()
        .chain(settings.plugin_root.as_deref())
        .try_for_each(|folder| foreign::protect(&ctx, folder))?;
    let project =
        own_folder.and_then(|folder| folder.parent()).filter(|it| std::env::home_dir().as_deref() != Some(it));
    settings.project_dir = settings.project_dir.or(project.map(Into::into));

    let id = ctx.id()?;
    let plugin_data = settings.plugin_root.as_ref().map(|_| paths::home()).transpose()?;
    let plugin_data = plugin_data.map(|home| home.join("claude-hooks").join(id.replace(['/', '\\', ':', '.'], "-")));
    let first_call = Once::new();
    let runner = Arc::new(Runner { id, ctx, hooks, settings, plugin_data, sessions, agents, credentials, first_call });
    runner.protect_scripts(&runner::cwd(None))?;
    calls::listen(&runner)?;
    turns::listen(&runner, launcher)
}

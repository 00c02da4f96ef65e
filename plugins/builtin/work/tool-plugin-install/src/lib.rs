//! The tool `plugin_install`, by which the agent extends itself. A plugin is never confined, so the user is always asked.

use std::path::{Path, PathBuf};
use tenon_harness::host::{Host, Inspection};
use tenon_harness::prelude::*;
use tenon_harness::sandbox::{Access, Escalation, Sandbox};

/// Install a Tenon plugin that you have built, or a new build of one.
/// The user is asked first. Its tools can be called as soon as this returns.
#[derive(Deserialize, JsonSchema)]
struct Install {
    /// The built library, such as `target/debug/libname.so`.
    file_path: PathBuf,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Installed {
    plugin: Inspection,
    /// The tools that were not there before, or not like this.
    new_tools: Vec<String>,
}

#[tenon_sdk::plugin(name = "tool-plugin-install")]
fn apply(tools: Tools, host: Host, sandbox: Sandbox) -> Result<()> {
    let catalogue = tools.clone();
    let tool = Tool::with_call("plugin_install", async move |Install { file_path }, call: Call| {
        let file = sandbox.policy((*call).clone(), Escalation::default()).await?.locate(&file_path, Access::Read)?;
        let plugin = host.inspect(file.clone()).await?;
        sandbox.approve((*call).clone(), question(&file, &plugin)).await?;
        let before = catalogue.list(call.agent.clone())?;
        host.install(file, plugin.hash.clone()).await?;
        let new_tools = catalogue.list(call.agent.clone())?.into_iter().filter(|tool| !before.contains(tool));
        Ok(Installed { plugin, new_tools: new_tools.map(|tool| tool.name).collect() })
    });
    let tool = tool.call_card(|install| Card::titled(format!("Install {}", install.file_path.display())));
    tools.register(tool.render(|_, Installed { plugin, new_tools }| {
        format!("{} {} is installed and running. New tools: {}.", plugin.name, plugin.version, list(new_tools))
    }))
}

/// It has the hash, so that a grant for the conversation covers no other build.
fn question(file: &Path, plugin: &Inspection) -> String {
    let Inspection { name, version, hash, inject, provides, intercepts, patch, replaces } = plugin;
    let mut lines = vec![
        format!("install the plugin {name} {version}, which runs outside the sandbox, now and at every start"),
        // Quoted, since the agent chose the name, and a line break in it could pass for more of this text.
        format!("file: {:?}", file.to_string_lossy()),
        format!("BLAKE3: {hash}"),
        format!("uses: {}", list(inject)),
        format!("provides: {}", list(provides)),
        format!("intercepts: {}", list(intercepts)),
    ];
    lines.extend(replaces.then(|| format!("replaces the running plugin {name}")));
    lines.extend(patch.iter().map(|patch| format!("changes the configuration:\n{patch}")));
    lines.join("\n")
}

fn list(names: &[String]) -> String {
    if names.is_empty() { "none".into() } else { names.join(", ") }
}

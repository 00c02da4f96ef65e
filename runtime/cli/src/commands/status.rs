//! `tenon status`.

use super::dev::progress;
use crate::control::{HostOptions, Request};
use crate::home::Home;
use crate::output;
use anyhow::{Context, Result};
use std::collections::BTreeMap;
use std::process::ExitCode;
use tenon_runtime::{EffectStatus, FiberState, MappedLibrary, PluginStatus, Status};

#[derive(clap::Args)]
pub struct Args {
    /// Print everything as JSON
    #[arg(long)]
    json: bool,
    /// List the healthy built-in plugins too
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    host: HostOptions,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let host = args.host.require()?;
    let json = host.ask_once(&Request::Status)?;
    let dev = progress::all(&Home::find()?).into_iter().find(|dev| dev.pid == host.pid);
    if args.json {
        let mut status: serde_json::Map<_, _> = serde_json::from_str(&json)?;
        status.extend(dev.map(|dev| ("dev".to_owned(), serde_json::json!(dev))));
        output::print(serde_json::to_string(&status)?)?;
    } else {
        let status = serde_json::from_str(&json).context("cannot read this host's status; try --json")?;
        output::print(format_args!("host {}, profile {}", host.pid, host.profile))?;
        output::print(describe(&status, args.all).join("\n"))?;
        dev.into_iter().try_for_each(output::print)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn describe(status: &Status, all: bool) -> Vec<String> {
    let is_folded = |plugin: &&PluginStatus| !all && plugin.linked && plugin.state == FiberState::Active;
    let (folded, shown): (Vec<_>, Vec<_>) = status.plugins.iter().partition(is_folded);
    let mut lines = Vec::new();
    for (headline, plugin) in output::table(&Vec::from_iter(shown.iter().copied().map(cells))).into_iter().zip(shown) {
        lines.push(headline);
        lines.extend(plugin.waits_for.iter().map(|wait| format!("  waits for {wait}")));
        lines
            .extend(plugin.failure.iter().map(|failure| format!("  failed at {}: {}", failure.stage, failure.message)));
        lines.extend(plugin.stops_first.iter().map(|reason| format!("  a swap stops it first: {reason}")));
        if plugin.running_calls > 0 {
            lines.push(format!("  waits for its running calls and streams: {}", plugin.running_calls));
        }
        list_effects(&plugin.effects, 1, &mut lines);
    }
    if !folded.is_empty() {
        lines.push(format!("active built-in plugins: {} (--all lists them)", folded.len()));
    } else if status.plugins.is_empty() {
        lines.push("no plugins".into());
    }
    if !status.disabled.is_empty() {
        lines.push(format!("disabled: {}", status.disabled.join(", ")));
    }
    lines.extend(still_mapped(&status.still_mapped));
    lines.extend(status.problems.iter().map(|problem| problem.text.clone()));
    lines.extend(status.warnings.iter().map(|text| format!("warning: {}", text.trim_start_matches("warning: "))));
    lines
}

/// One line for the builds of each plugin that stay for one reason.
fn still_mapped(libraries: &[MappedLibrary]) -> Vec<String> {
    let mut groups: BTreeMap<(&str, &str), Vec<&str>> = BTreeMap::new();
    for MappedLibrary { library, reason, .. } in libraries {
        let (plugin, build) = library.split_once(' ').unwrap_or((library, ""));
        groups.entry((plugin, reason)).or_default().push(build);
    }
    let line = |((plugin, reason), builds): ((&str, &str), Vec<&str>)| match builds[..] {
        [only] => format!("still mapped: {plugin} {only}: {reason}"),
        _ => format!("still mapped: {} builds of {plugin}: {reason}", builds.len()),
    };
    groups.into_iter().map(line).collect()
}

fn cells(plugin: &PluginStatus) -> [String; 5] {
    let code = format!("{} {}", plugin.name, plugin.version);
    let file = plugin.file.as_ref().map(|file| file.display().to_string()).unwrap_or_default();
    [plugin.id.clone(), plugin.state.to_string(), code, plugin.build.clone(), file]
}

fn list_effects(effects: &[EffectStatus], depth: usize, lines: &mut Vec<String>) {
    for effect in effects {
        lines.push(format!("{}{}", "  ".repeat(depth), effect.label));
        list_effects(&effect.members, depth + 1, lines);
    }
}

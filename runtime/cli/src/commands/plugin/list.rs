//! `tenon plugin list`.

use super::added;
use crate::boot::{Launch, Tree, TreeOptions};
use crate::output;
use crate::profile::Profile;
use anyhow::Result;
use serde::Serialize;
use tenon_runtime::RowInfo;

#[derive(clap::Args)]
pub struct Args {
    /// Print every row as JSON
    #[arg(long)]
    json: bool,
    /// List the enabled built-in plugins too
    #[arg(long)]
    all: bool,
}

#[derive(Serialize)]
struct Listed {
    #[serde(flatten)]
    row: RowInfo,
    /// Where it was added from.
    source: Option<String>,
}

pub(super) fn run(profile: Profile, args: &Args) -> Result<()> {
    let added = added(&profile)?;
    let tree = Tree::of(profile, TreeOptions { dump_config: true, ..TreeOptions::default() });
    let rows = Vec::from_iter(tree.builder(Launch::default()).forgiving().rows()?.into_iter().map(|row| {
        let receipt = added.iter().find(|(folder, _)| row.file.as_ref().is_some_and(|file| file.starts_with(folder)));
        Listed { source: receipt.map(|(_, receipt)| receipt.source.clone()), row }
    }));
    if args.json {
        return output::print(serde_json::to_string(&rows)?);
    }
    let shown = rows.iter().filter(|Listed { row, .. }| args.all || row.disabled || !(row.linked || row.group));
    let lines = output::table(&Vec::from_iter(shown.map(cells)));
    if lines.is_empty() {
        output::note(format_args!("the profile {} has no plugins of its own", tree.profile.name));
    }
    lines.iter().try_for_each(output::print)
}

fn cells(Listed { row, source }: &Listed) -> [String; 4] {
    let file = row.file.as_ref().map(|file| file.display().to_string());
    let otherwise = match row {
        RowInfo { linked: true, .. } => "built in",
        RowInfo { group: true, .. } => "group",
        _ => "no library",
    };
    let state = if row.disabled { "disabled" } else { "enabled" };
    let origin = source.clone().or(file).unwrap_or_else(|| otherwise.into());
    [row.id.clone(), state.into(), row.version.clone().unwrap_or_default(), origin]
}

//! `tenon plugin enable` and `disable`, and a running host's changes to its own rows.
//!
//! Each is one patch, which is marked `mayBeAbsent` so that it outlives its row. It is saved only if it takes effect.

use super::{Change, Refused, announce, read_patches};
use crate::files;
use crate::output::did_you_mean;
use anyhow::{Result, bail};
use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};
use tenon_compose::edit::{allow_absence, clear_disabled, merge_config, set_disabled};
use tenon_runtime::{BootError, Problem, RowInfo, Status};

pub(super) fn run(change: &Change, id: &str, disabled: bool) -> Result<()> {
    let hosts = set(change, id, disabled)?;
    announce(hosts, format!("{id} is {} in the profile {}", word_for(disabled), change.profile.name))
}

fn word_for(disabled: bool) -> &'static str {
    if disabled { "disabled" } else { "enabled" }
}

/// Gives the running hosts as they then are.
pub(super) fn set(change: &Change, id: &str, disabled: bool) -> Result<Vec<(u32, Status)>> {
    let (file, rows) = (change.profile.patch_file(), change.builder().rows()?);
    let row = find(change, &rows, id)?;
    let state = word_for(disabled);
    let group = rows.iter().find(|group| row.parent.as_ref() == Some(&group.id));
    if let Some(group) = group.filter(|group| group.disabled && !disabled) {
        bail!("`{id}` cannot be {state}: the group `{}` around it is disabled", group.id);
    }
    if let Some(plugin) = row.plugin.as_deref().filter(|_| !disabled) {
        crate::child::forgive(&change.profile.home, plugin)?;
    }

    let (label, old) = (file.to_string_lossy(), read_patches(&file)?);
    // The least that does it, so that enabling leaves the file as it was before disabling.
    let mut new = if row.disabled == disabled { old.clone() } else { clear_disabled(&label, &old, id)? };
    if row_with(change, id, &file, &new)?.disabled != disabled {
        new = set_disabled(&label, &allow_absence(&label, &old, id)?, id, disabled)?;
        let row = row_with(change, id, &file, &new)?;
        if row.disabled != disabled {
            bail!("`{id}` cannot be {state} here: {}", who_decides(&row, &file));
        }
    }
    // With no file changed, a crash may still have been forgiven.
    if new == old { have_hosts_accept(change) } else { commit(change, id, &file, &new) }
}

/// Applies a JSON Merge Patch to a row's config, and gives the file that holds it. That is the profile's, unless the
/// home's would hide the change.
pub(super) fn configure(change: &Change, id: &str, merge: &Value) -> Result<PathBuf> {
    find(change, &change.builder().rows()?, id)?;
    let mut refusal = String::new();
    for file in [change.profile.patch_file(), change.profile.home.patch_file()] {
        let new = merge_config(&file.to_string_lossy(), &read_patches(&file)?, id, merge)?;
        let row = row_with(change, id, &file, &new)?;
        if has_merged(&row.config, merge) {
            commit(change, id, &file, &new)?;
            return Ok(file);
        }
        refusal = who_decides(&row, &file);
    }
    bail!("the config of `{id}` cannot be changed here: {refusal}")
}

fn has_merged(config: &Value, merge: &Value) -> bool {
    match merge {
        Value::Object(changes) => changes.iter().all(|(key, change)| has_merged(&config[key], change)),
        value => config == value,
    }
}

fn find<'a>(change: &Change, rows: &'a [RowInfo], id: &str) -> Result<&'a RowInfo> {
    if let Some(row) = rows.iter().find(|row| row.id == id) {
        return Ok(row);
    }
    let of_plugin = rows.iter().find(|row| row.plugin.as_deref() == Some(id));
    let hint = of_plugin.map(|row| format!("; that plugin's row is `{}`", row.id));
    let hint = hint.unwrap_or_else(|| did_you_mean(id, rows.iter().map(|row| row.id.as_str())));
    bail!("the profile {} has no row `{id}`{hint}", change.profile.name)
}

/// The row as it would be if `file` held `contents`.
fn row_with(change: &Change, id: &str, file: &Path, contents: &[u8]) -> Result<RowInfo> {
    find(change, &change.builder().assume_file(file, contents).rows()?, id).cloned()
}

/// Names the layers after `file` that patch the row. If `file` is not among its layers, a later one has added the row.
fn who_decides(row: &RowInfo, file: &Path) -> String {
    let later = row.layers.rsplit(|layer| Path::new(layer) == file).next().unwrap_or_default();
    format!("{} decides that, since it is applied after {}", later.join(" or "), file.display())
}

/// Only a host finds out whether a plugin's `apply` works. An edit that one refuses is taken back, since it would hold up
/// all later edits there, and then take effect at the next start.
fn commit(change: &Change, id: &str, file: &Path, new: &[u8]) -> Result<Vec<(u32, Status)>> {
    change.check_edit(file, new, id)?;
    let old = file.exists().then(|| read_patches(file)).transpose()?;
    files::replace(file, new)?;
    let outcome = have_hosts_accept(change);
    if outcome.is_err() {
        match old {
            Some(old) => files::replace(file, &old)?,
            None => fs::remove_file(file)?,
        }
        change.rescan_hosts();
    }
    outcome
}

/// Fails unless each running host has the files in effect as they are now.
fn have_hosts_accept(change: &Change) -> Result<Vec<(u32, Status)>> {
    let hosts = change.rescan_hosts();
    let problems: Vec<Problem> = hosts.iter().flat_map(|(_, status)| status.refused_edit.clone()).collect();
    if problems.is_empty() {
        return Ok(hosts);
    }
    Err(Refused { reason: "a running host refuses the configuration", cause: BootError { problems } }.into())
}

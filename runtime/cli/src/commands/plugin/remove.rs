//! `tenon plugin remove`.
//!
//! The library and the patches for its rows have to go together. So the plugin's folder gets a list of those rows and is
//! renamed, and whoever finds it under that name finishes the job.

use super::{Change, added, read_patches};
use crate::files;
use crate::output::{self, did_you_mean};
use crate::profile::Profile;
use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use std::fs;
use std::path::PathBuf;
use tenon_compose::edit::drop_patches;

const PLAN: &str = "removal-v1.json";

/// The ids to take out of the files of patches.
#[derive(Serialize, Deserialize)]
struct Plan {
    profile: Vec<String>,
    home: Vec<String>,
}

impl Plan {
    /// The files that change, with their new contents.
    fn edits(&self, profile: &Profile) -> Result<Vec<(PathBuf, Vec<u8>)>> {
        let mut edits = Vec::new();
        for (file, ids) in [(profile.patch_file(), &self.profile), (profile.home.patch_file(), &self.home)] {
            let old = read_patches(&file)?;
            let new = drop_patches(&file.to_string_lossy(), &old, &Vec::from_iter(ids.iter().map(String::as_str)))?;
            edits.extend((new != old).then_some((file, new)));
        }
        Ok(edits)
    }
}

pub(super) fn run(change: &Change, name: &str) -> Result<()> {
    let (profile, added, before) = (&change.profile, added(&change.profile)?, change.builder().rows()?);
    let Some((folder, _)) = added.iter().find(|(_, receipt)| receipt.plugin == name) else {
        let Some(row) = before.iter().find(|row| row.id == name || row.plugin.as_deref() == Some(name)) else {
            let hint = did_you_mean(name, added.iter().map(|(_, receipt)| receipt.plugin.as_str()));
            bail!("no plugin `{name}` was added to the profile {}{hint}", profile.name);
        };
        let or_delete = row.file.as_ref().map(|file| format!(", or delete {}", file.display())).unwrap_or_default();
        bail!("`{name}` was not added with this command; run `tenon plugin disable {}`{or_delete}", row.id);
    };

    let without = || change.builder().assume_absent(folder);
    let after = without().rows()?;
    let is_lost = |id: &&String| {
        let row = after.iter().find(|row| row.id == **id);
        row.is_none_or(|row| row.plugin.as_deref() == Some(name) && row.file.is_none() && !row.linked)
    };
    let lost = Vec::from_iter(before.iter().map(|row| &row.id).filter(is_lost).cloned());
    let is_elsewhere = change.tree().is_id_elsewhere();
    let plan = Plan { home: lost.iter().filter(|id| !is_elsewhere(id)).cloned().collect(), profile: lost };
    let edits = plan.edits(profile)?;
    change.check(edits.iter().fold(without(), |builder, (file, new)| builder.assume_file(file, new)), None)?;

    files::replace(&folder.join(PLAN), &serde_json::to_vec(&plan)?)?;
    // A host that saw one go without the other would warn of the patches, or run the plugin without them.
    let held = Vec::from_iter(change.hosts().filter_map(|host| host.hold().ok()));
    fs::rename(folder, leaving(profile)).with_context(|| format!("cannot remove {}", folder.display()))?;
    finish(change)?;
    drop(held);
    change.announce(format!("removed {name} from the profile {}", profile.name))
}

fn leaving(profile: &Profile) -> PathBuf {
    profile.folder().join("leaving")
}

/// Completes a removal that was interrupted.
pub fn recover(profile: &Profile) -> Result<()> {
    if leaving(profile).exists() { Change::begin(profile.clone()).map(drop) } else { Ok(()) }
}

pub(super) fn finish(change: &Change) -> Result<()> {
    let folder = leaving(&change.profile);
    if let Ok(plan) = fs::read(folder.join(PLAN)) {
        let plan: Plan = serde_json::from_slice(&plan).with_context(|| format!("cannot read {}", folder.display()))?;
        for (file, new) in plan.edits(&change.profile)? {
            let backup = file.with_extension("yml.bak");
            files::replace(&backup, &read_patches(&file)?)?;
            files::replace(&file, &new)?;
            output::note(format_args!(
                "took the plugin's patches out of {}; {} has them",
                file.display(),
                backup.display()
            ));
        }
    }
    if folder.exists() {
        fs::remove_dir_all(&folder).with_context(|| format!("cannot remove {}", folder.display()))?;
    }
    Ok(())
}

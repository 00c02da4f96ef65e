//! `tenon plugin enable` and `disable`.

use super::{Change, read_patches};
use crate::files;
use crate::output::did_you_mean;
use anyhow::{Result, bail};
use tenon_compose::edit::{clear_disabled, set_disabled};

pub(super) fn run(change: &Change, id: &str, disabled: bool) -> Result<()> {
    set(change, id, disabled)?;
    change.announce(format!("{id} is {} in the profile {}", word_for(disabled), change.profile.name))
}

fn word_for(disabled: bool) -> &'static str {
    if disabled { "disabled" } else { "enabled" }
}

pub(super) fn set(change: &Change, id: &str, disabled: bool) -> Result<()> {
    let (file, rows) = (change.profile.patch_file(), change.builder().rows()?);
    let state = word_for(disabled);
    let Some(row) = rows.iter().find(|row| row.id == id) else {
        let of_plugin = rows.iter().find(|row| row.plugin.as_deref() == Some(id));
        let hint = of_plugin.map(|row| format!("; that plugin's row is `{}`", row.id));
        let hint = hint.unwrap_or_else(|| did_you_mean(id, rows.iter().map(|row| row.id.as_str())));
        bail!("the profile {} has no row `{id}`{hint}", change.profile.name);
    };

    let (label, old) = (file.to_string_lossy(), read_patches(&file)?);
    let with = |contents: &[u8]| change.builder().assume_file(&file, contents);
    let works = |contents: &[u8]| -> Result<bool> {
        Ok(with(contents).rows()?.iter().any(|row| row.id == id && row.disabled == disabled))
    };
    if let Some(plugin) = row.plugin.as_deref().filter(|_| !disabled) {
        crate::child::forgive(&change.profile.home, plugin)?;
    }
    // The least that does it, so that enabling leaves the file as it was before disabling.
    let mut new = if row.disabled == disabled { old.clone() } else { clear_disabled(&label, &old, id)? };
    if !works(&new)? {
        new = set_disabled(&label, &old, id, disabled)?;
    }
    if !works(&new)? {
        let home = change.profile.home.patch_file();
        bail!("`{id}` cannot be {state} in this profile: a group around it or {} decides that", home.display());
    }
    if new != old {
        change.check(with(&new), Some(id))?;
        files::replace(&file, &new)?;
    }
    Ok(())
}

//! Adds a library on behalf of the running host, which says whether it starts.

use super::Change;
use super::add::{self, Staged};
use crate::home;
use crate::receipt::Receipt;
use anyhow::{Result, anyhow};
use std::env::consts::DLL_SUFFIX;
use tenon_loader::LibraryFile;
use tenon_runtime::{FiberState, Runtime};

/// Only these bytes are taken, and nothing that lies beside them but a signature.
pub(super) fn run(change: &Change, library: &LibraryFile, runtime: &Runtime) -> Result<()> {
    let (folder, plugin) = (change.scratch(false).join("plugin"), &library.manifest().name);
    home::create_private(&folder)?;
    add::copy_signed(library.path(), library.bytes(), &folder.join(format!("plugin{DLL_SUFFIX}")))?;
    let receipt = Receipt::new(plugin, library.path().display().to_string(), Vec::new());
    let placed = add::place(change, Staged { folder, receipt, built_here: false })?;
    runtime.rescan();

    let (status, build) = (runtime.status(), library.hash().short());
    let instance = status.plugins.iter().find(|it| it.name == *plugin && it.build == build);
    if instance.is_some_and(|it| it.state == FiberState::Active) {
        return Ok(());
    }
    let is_about_it = |file: &std::path::Path| file.starts_with(&placed.folder);
    let problem = status.problems.iter().find(|problem| problem.file.as_deref().is_some_and(is_about_it));
    let wait = instance.and_then(|it| it.waits_for.first()).map(|wait| format!("it waits for {wait}"));
    let cause = problem.map(|problem| problem.cause.clone()).or(wait);
    placed.undo()?;
    runtime.rescan();
    let cause = cause.unwrap_or_else(|| "its row is disabled, or another library of that name goes first".into());
    Err(anyhow!("{plugin} was not installed: {cause}"))
}

//! The places from which the host takes code or configuration, and what leads into them.

use crate::draft::Draft;
use crate::survey::entries;
use std::path::{Path, PathBuf};
use tenon_harness::paths;
use tenon_harness::prelude::*;
use tenon_harness::sandbox::Access;

const REASON: &str = "Tenon takes code or configuration from there";
/// Cargo looks for these in every folder above a crate.
const STEERS_CARGO: [&str; 4] = [".cargo", "Cargo.toml", "rust-toolchain", "rust-toolchain.toml"];

pub fn protect(draft: &mut Draft, named: &[PathBuf]) -> Result<()> {
    let home = paths::home()?;
    let profiles = entries(&home.join("profiles")).map(|profile| profile.path()).chain([home]);
    let mut sources = Vec::from_iter(profiles.flat_map(|folder| [folder.join("plugins"), folder]));
    sources.extend_from_slice(named);
    // Outer ones first, so that nothing is created inside them.
    sources.sort();
    sources.dedup();
    for source in &sources {
        draft.reserve(source, REASON)?;
        // What such a folder holds may have another name in the workspace.
        let mut files = entries(source).filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_dir()));
        files.try_for_each(|file| draft.reserve(&file.path(), REASON))?;
    }
    let mut crates = sources.iter().filter(|source| source.join("Cargo.toml").is_file());
    crates.try_for_each(|folder| protect_above_crate(draft, &folder.canonicalize()?))
}

fn protect_above_crate(draft: &mut Draft, folder: &Path) -> Result<()> {
    let above = Vec::from_iter(folder.ancestors().filter(|above| draft.policy.access(above) == Access::Write));
    if let Some(open) = above.last() {
        let (folder, open) = (folder.display(), open.display());
        draft.note_loophole(format!("Tenon builds {folder}, and a command could put settings for cargo in {open}"));
    }
    let mut files = above.iter().flat_map(|above| STEERS_CARGO.map(|name| above.join(name)));
    files.try_for_each(|file| draft.limit(&file, Access::Read, "it steers a build that runs outside the sandbox"))
}

//! A large tree is kept on disk, so that the next host has only to compare each folder's stamp.

use super::{Extent, Tree};
use crate::store::{self, DAY};
use std::fs;
use std::path::PathBuf;
use tenon_harness::paths;
use tenon_harness::prelude::*;

fn folder() -> Result<PathBuf> {
    Ok(paths::home()?.join("workspaces"))
}

/// Another version may look for other things.
fn file(extent: &Extent) -> Result<PathBuf> {
    Ok(folder()?.join(store::name_for((extent, env!("CARGO_PKG_VERSION")))))
}

pub fn load(extent: &Extent) -> Result<Tree> {
    Ok(rmp_serde::from_slice(&fs::read(file(extent)?)?)?)
}

pub fn save(extent: &Extent, tree: &Tree) -> Result<()> {
    store::older_than(10 * DAY, &folder()?, store::is_made_name).for_each(|old| drop(fs::remove_file(old)));
    Ok(store::replace(&file(extent)?, &rmp_serde::to_vec(tree)?)?)
}

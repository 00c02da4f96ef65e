//! `.env` files. Values are taken literally: `${OTHER}` would let a project's file send off another secret as its key.

use crate::file::read_text;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use tenon_harness::prelude::*;

/// Lines that are no `NAME=value` are passed over, since other programs read the file too.
pub fn read(path: &Path) -> Result<BTreeMap<String, String>> {
    // It is often a folder, for Python.
    if !path.is_file() {
        return Ok(BTreeMap::new());
    }
    let text = File::open(path).map_err(Error::from).and_then(read_text).map(|(text, _)| text);
    Ok(text.with_context(|| format!("cannot read {}", path.display()))?.lines().filter_map(assignment).collect())
}

/// A folder's `.env.local` and its kin, without the patterns to copy. They are the files that the sandbox hides.
pub fn variants(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let is_variant = |name: &str| {
        name.starts_with(".env.") && ![".example", ".sample", ".template"].iter().any(|end| name.ends_with(end))
    };
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(move |entry| is_variant(&entry.file_name().to_string_lossy())).map(|entry| entry.path())
}

fn assignment(line: &str) -> Option<(String, String)> {
    let (name, value) = line.trim().trim_start_matches("export ").split_once('=')?;
    let value = match value.trim_start().chars().next() {
        Some(quote @ ('"' | '\'')) => value.trim_start()[1..].split_once(quote)?.0,
        _ => value.split(" #").next()?.split("\t#").next()?,
    };
    Some((name.trim().into(), value.trim().into()))
}

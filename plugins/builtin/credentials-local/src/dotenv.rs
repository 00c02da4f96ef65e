//! `.env` files. Values are taken literally: `${OTHER}` would let a project's file send off another secret as its key.

use crate::file::read_text;
use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;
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

fn assignment(line: &str) -> Option<(String, String)> {
    let (name, value) = line.trim().trim_start_matches("export ").split_once('=')?;
    let value = match value.trim_start().chars().next() {
        Some(quote @ ('"' | '\'')) => value.trim_start()[1..].split_once(quote)?.0,
        _ => value.split(" #").next()?.split("\t#").next()?,
    };
    Some((name.trim().into(), value.trim().into()))
}

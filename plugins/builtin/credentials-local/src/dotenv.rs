//! `.env` files. Values are taken literally: `${OTHER}` would let a project's file send off another secret as its key.

use std::collections::BTreeMap;
use std::path::Path;
use tenon_harness::prelude::*;

/// Lines that are no `NAME=value` are passed over, since other programs read the file too.
pub fn read(path: &Path) -> Result<BTreeMap<String, String>> {
    // It is often a folder, for Python.
    if !path.is_file() {
        return Ok(BTreeMap::new());
    }
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(decode(&bytes).lines().filter_map(assignment).collect())
}

/// Windows PowerShell writes UTF-16.
fn decode(bytes: &[u8]) -> String {
    match bytes.strip_prefix(b"\xff\xfe") {
        Some(wide) => {
            let units = wide.chunks_exact(2).map(|pair| u16::from_le_bytes([pair[0], pair[1]]));
            String::from_utf16_lossy(&Vec::from_iter(units))
        }
        None => String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').into(),
    }
}

fn assignment(line: &str) -> Option<(String, String)> {
    let (name, value) = line.trim().trim_start_matches("export ").split_once('=')?;
    let value = match value.trim_start().chars().next() {
        Some(quote @ ('"' | '\'')) => value.trim_start()[1..].split_once(quote)?.0,
        _ => value.split(" #").next()?.split("\t#").next()?,
    };
    Some((name.trim().into(), value.trim().into()))
}

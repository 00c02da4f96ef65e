//! What git's configuration says. Conditions are ignored, which errs towards protecting more.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use tenon_harness::paths;

const MAX_BYTES: u64 = 1 << 20;
/// Files may include each other.
const MAX_FILES: usize = 64;

/// The first mebibyte of a regular file.
pub fn bytes(file: &Path) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    file.is_file().then(|| File::open(file))?.ok()?.take(MAX_BYTES).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

/// The text of a regular file, or none. Git takes any bytes, such as a name in Latin-1.
pub fn text(file: &Path) -> String {
    String::from_utf8_lossy(&bytes(file).unwrap_or_default()).into()
}

/// These files and those that they include, each with its text.
pub fn with_included(files: impl Iterator<Item = PathBuf>) -> impl Iterator<Item = (PathBuf, String)> {
    let mut pending = Vec::from_iter(files);
    let next = move || {
        let file = pending.pop()?;
        let text = text(&file);
        pending.extend(paths(&text, "include", "path", file.parent().unwrap_or(&file)));
        Some((file, text))
    };
    std::iter::from_fn(next).take(MAX_FILES)
}

/// The [`values`] as paths. Relative ones start from `base`.
pub fn paths(text: &str, section: &str, key: &str, base: &Path) -> Vec<PathBuf> {
    let place = |value: String| match value.starts_with("~/") {
        true => paths::expand(value.as_ref()).ok(),
        false => Some(base.join(value)),
    };
    values(text, section, key).into_iter().filter_map(place).collect()
}

/// The values of `key` in the sections whose names start with `section`.
pub fn values(text: &str, section: &str, key: &str) -> Vec<String> {
    let (mut values, mut is_in_section) = (Vec::new(), false);
    for mut line in text.trim_start_matches('\u{feff}').lines() {
        if let Some((header, rest)) = line.trim_start().strip_prefix('[').and_then(|line| line.split_once(']')) {
            (is_in_section, line) = (header.to_ascii_lowercase().starts_with(section), rest);
        }
        let setting = line.split_once('=').filter(|(name, _)| is_in_section && name.trim().eq_ignore_ascii_case(key));
        values.extend(setting.map(|(_, value)| unquoted(value)).filter(|value| !value.is_empty()));
    }
    values
}

fn unquoted(value: &str) -> String {
    let (mut plain, mut is_quoted, mut characters) = (String::new(), false, value.chars());
    while let Some(character) = characters.next() {
        match character {
            '"' => is_quoted = !is_quoted,
            '#' | ';' if !is_quoted => break,
            '\\' => plain.extend(characters.next()),
            other => plain.push(other),
        }
    }
    plain.trim().into()
}

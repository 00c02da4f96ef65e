//! The manifest and the embedded files of an ELF file whose section headers were removed, as `sstrip` does.
//!
//! Both are still in the file, and are found by how they start.

use crate::error::{ErrorKind, Fault};
use memchr::memmem;
use std::ops::Range;
use tenon_abi::embedded::{self, ASSET_PREFIX, CONFIG_SCHEMA, PATCH};
use tenon_abi::manifest::{self, MAX_LEN, Manifest};

/// A child plugin has a manifest too, but the library does not export its entry point.
pub(super) fn find_manifest(bytes: &[u8], exports: &[String]) -> Result<Option<Vec<u8>>, Fault> {
    let starts = memmem::find_iter(bytes, manifest::MAGIC);
    let texts = starts.map(|start| manifest_text(&bytes[start..bytes.len().min(start + MAX_LEN)]));
    let mut found = texts.filter(|text| Manifest::parse(text).is_ok_and(|it| exports.contains(&it.entry)));
    match (found.next(), found.next()) {
        (Some(one), Some(other)) if one != other => Err(ambiguous("manifests")),
        (first, _) => Ok(first.map(<[u8]>::to_vec)),
    }
}

/// The magic line, and the `key=value` lines that follow it.
fn manifest_text(bytes: &[u8]) -> &[u8] {
    let is_setting = |line: &&[u8]| {
        let setting = str::from_utf8(line).ok().and_then(|line| line.strip_suffix(['\n', '\0'])?.split_once('='));
        setting.is_some_and(|(key, _)| !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_lowercase()))
    };
    let rest = bytes.get(manifest::MAGIC.len() + 1..).unwrap_or_default();
    let lines = rest.split_inclusive(|byte| matches!(byte, b'\n' | 0)).take_while(is_setting);
    &bytes[..bytes.len() - rest.len() + lines.map(<[u8]>::len).sum::<usize>()]
}

/// The one run of records that there is.
pub(super) fn find_embedded(bytes: &[u8]) -> Result<Range<usize>, Fault> {
    let mut run: Option<Range<usize>> = None;
    for start in memmem::find_iter(bytes, embedded::MAGIC) {
        let is_inside_run = run.as_ref().is_some_and(|run| run.contains(&start));
        let Some(length) = record_len(&bytes[start..]).filter(|_| !is_inside_run) else { continue };
        let run = run.get_or_insert(start..start);
        if bytes[run.end..start].iter().any(|byte| *byte != 0) {
            return Err(ambiguous("sets of embedded files"));
        }
        run.end = start + length;
    }
    Ok(run.unwrap_or_default())
}

fn record_len(bytes: &[u8]) -> Option<usize> {
    const HEADER: usize = 12;
    let length = |at: usize| Some(u32::from_le_bytes(bytes.get(at..at + 4)?.try_into().ok()?) as usize);
    let (name_len, contents_len) = (length(4)?, length(8)?);
    let record = bytes.get(HEADER..)?.get(..name_len.checked_add(contents_len)?)?;
    let name = &record[..name_len];
    let is_known =
        [PATCH, CONFIG_SCHEMA].map(str::as_bytes).contains(&name) || name.starts_with(ASSET_PREFIX.as_bytes());
    is_known.then_some(HEADER + record.len())
}

fn ambiguous(what: &str) -> Fault {
    let cause = format!("its section headers were removed, and only they tell which of several {what} counts");
    Fault::new(ErrorKind::BadManifest, cause, "shrink it with plain `strip`, which keeps them")
}

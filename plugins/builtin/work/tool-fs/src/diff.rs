//! What a change did to a file, for its card. The whole texts are compared; only what is shown of that has a limit.

use crate::text::BOM;
use similar::{Algorithm, Change, ChangeTag, capture_diff_slices_deadline, group_diff_ops};
use std::path::Path;
use std::time::{Duration, Instant};
use tenon_harness::prelude::*;
use tenon_harness::tools::Diff;

const CONTEXT_LINES: usize = 3;
/// The hunks go into the log.
const MAX_SHOWN_BYTES: usize = 128 << 10;
const MAX_HUNKS: usize = 500;
/// A longer line that has not changed is shown as an ellipsis.
const MAX_CONTEXT_LINE_BYTES: usize = 2000;
/// Comparing takes memory for each line, however short.
const MAX_LINES: usize = 1_000_000;
/// After this the diff is still right, but may not be the shortest.
const PATIENCE: Duration = Duration::from_secs(2);

/// The figures of a whole change.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Lines {
    /// How many were added.
    added: usize,
    /// How many were removed.
    removed: usize,
    /// How many of those are in no diff, for want of room.
    omitted: usize,
    /// For each diff, the number of its first line before and after.
    starts: Vec<[usize; 2]>,
}

/// One [`Diff`] for each run of changed lines, with a few lines around it; nothing for a text of too many lines.
pub fn hunks(path: &Path, old: Option<&str>, new: &str) -> Option<(Vec<Diff>, Lines)> {
    let (before, after) = (split(old.unwrap_or_default())?, split(new)?);
    let ops = capture_diff_slices_deadline(Algorithm::Myers, &before, &after, Some(Instant::now() + PATIENCE));
    let (mut diffs, mut lines) = (Vec::new(), Lines::default());
    let mut shown_bytes = 0;
    for group in group_diff_ops(ops, CONTEXT_LINES) {
        let (mut old_text, mut new_text) = (String::new(), String::new());
        for change in group.iter().flat_map(|op| op.iter_changes(&before, &after)) {
            let (tag, line) = (change.tag(), shown(&change));
            lines.added += usize::from(tag == ChangeTag::Insert);
            lines.removed += usize::from(tag == ChangeTag::Delete);
            shown_bytes += line.len();
            if shown_bytes > MAX_SHOWN_BYTES || diffs.len() == MAX_HUNKS {
                lines.omitted += usize::from(tag != ChangeTag::Equal);
                continue;
            }
            if tag != ChangeTag::Insert {
                old_text += line;
            }
            if tag != ChangeTag::Delete {
                new_text += line;
            }
        }
        if old_text != new_text {
            diffs.push(Diff { path: path.into(), old_text: old.and(Some(old_text)), new_text });
            lines.starts.push([group[0].old_range().start + 1, group[0].new_range().start + 1]);
        }
    }
    Some((diffs, lines))
}

/// Lines keep their ends, so that a change of one counts.
fn split(text: &str) -> Option<Vec<&str>> {
    let mut lines = text.trim_start_matches(BOM).split_inclusive('\n');
    let first = Vec::from_iter(lines.by_ref().take(MAX_LINES));
    lines.next().is_none().then_some(first)
}

fn shown<'a>(change: &Change<&'a str>) -> &'a str {
    let is_long_context = change.tag() == ChangeTag::Equal && change.value().len() > MAX_CONTEXT_LINE_BYTES;
    if is_long_context { "…\n" } else { change.value() }
}

//! Turns the two texts of each change in a diff card into the lines that the page shows.

use similar::{Algorithm, ChangeTag, DiffOp, capture_diff_slices_deadline, group_diff_ops};
use std::time::{Duration, Instant};
use tenon_harness::prelude::*;
use tenon_harness::record::{Logged, Record, ToolAnswered, ToolCalled};

const CONTEXT_LINES: usize = 3;
/// For one card. After this its diffs are still right, but may not be the shortest.
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Serialize)]
struct Hunk {
    /// How many lines of the old text and of the new come before it.
    after: [usize; 2],
    /// Each starts with `+`, `-` or a space, and keeps its line ending.
    lines: Vec<String>,
}

/// Gives each of the diffs in the record's card its `hunks`.
pub fn add_hunks(record: &mut Record) {
    if ![ToolCalled::TYPE, ToolAnswered::TYPE].contains(&record.kind.as_str()) {
        return;
    }
    let Some(Value::Array(diffs)) = record.data.pointer_mut("/card/diffs") else { return };
    let deadline = Instant::now() + PATIENCE;
    for diff in diffs.iter_mut().filter(|diff| diff.is_object()) {
        let lines_of = |side: &str| Vec::from_iter(diff[side].as_str().unwrap_or_default().split_inclusive('\n'));
        let (old, new) = (lines_of("oldText"), lines_of("newText"));
        let ops = capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(deadline));
        let hunks = Vec::from_iter(group_diff_ops(ops, CONTEXT_LINES).iter().map(|group| hunk(group, &old, &new)));
        diff["hunks"] = json!(hunks);
    }
}

fn hunk(group: &[DiffOp], old: &[&str], new: &[&str]) -> Hunk {
    let lines = group.iter().flat_map(|op| op.iter_changes(old, new)).map(|change| {
        let sign = match change.tag() {
            ChangeTag::Equal => ' ',
            ChangeTag::Delete => '-',
            ChangeTag::Insert => '+',
        };
        format!("{sign}{}", change.value())
    });
    Hunk { after: [group[0].old_range().start, group[0].new_range().start], lines: lines.collect() }
}

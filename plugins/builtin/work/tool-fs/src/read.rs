//! The tool `read`.

use crate::{Files, card};
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use tenon_harness::fs::{Lines, Window};
use tenon_harness::prelude::*;

const MAX_LINES: usize = 2000;

/// Read a text file. Each line comes after its number and a tab, which are not part of the file.
#[derive(Deserialize, JsonSchema)]
struct Read {
    /// The file.
    file_path: PathBuf,
    /// The first line to read, counted from 1.
    offset: Option<NonZeroU64>,
    /// How many lines; at most 2000.
    limit: Option<NonZeroUsize>,
}

impl Read {
    fn window(&self) -> Window {
        let limit = self.limit.map_or(MAX_LINES, Into::into).min(MAX_LINES);
        Window { offset: self.offset.map_or(1, Into::into), limit, max_line_chars: 2000, max_bytes: 51_200 }
    }
}

pub fn register(tools: &Tools, files: Files) -> Result<()> {
    let tool = Tool::with_call("read", async move |read: Read, call: Call| {
        let lines = files.fs.read_lines(files.policy(&call).await?, read.file_path.clone(), read.window()).await?;
        files.note(&call, lines.version.clone());
        Ok(lines)
    });
    let tool = tool.call_card(|read| card("read", format!("Read {}", read.file_path.display()), None));
    tools.register(tool.render(render).parallel().never_spill())
}

fn render(read: &Read, Lines { lines, more, lossy, .. }: &Lines) -> String {
    let first = read.window().offset;
    let numbered = (first..).zip(lines).map(|(number, line)| format!("{number}\t{line}"));
    let notes = [
        lines.is_empty().then(|| "(the file is empty)".into()),
        lossy.then(|| "[\u{fffd} stands for bytes that are not UTF-8]".into()),
        more.then(|| format!("[more follows; go on with offset {}]", first + lines.len() as u64)),
    ];
    Vec::from_iter(numbered.chain(notes.into_iter().flatten())).join("\n")
}

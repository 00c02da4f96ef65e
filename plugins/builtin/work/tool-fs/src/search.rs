//! The tools `glob` and `grep`.

use crate::{Files, card};
use std::path::PathBuf;
use std::time::Duration;
use tenon_harness::fs::{FileSearch, MatchedLine, Matches};
use tenon_harness::prelude::*;

const TIMEOUT: Duration = Duration::from_secs(30);

/// Find files by name. It gives the 100 that were changed last, hidden and ignored ones included.
#[derive(Deserialize, JsonSchema)]
struct Glob {
    /// A glob such as `src/**/*.rs`. One without `/` matches at any depth.
    #[schemars(length(min = 1))]
    pattern: String,
    /// The folder to search; by default the working directory.
    path: Option<PathBuf>,
}

/// Search the contents of files. It gives the first 250 lines as `path:number:text`, and skips what git ignores.
#[derive(Deserialize, JsonSchema)]
struct Grep {
    /// A regular expression in ripgrep's syntax; `(?i)` ignores case.
    #[schemars(length(min = 1))]
    pattern: String,
    /// The folder or file to search; by default the working directory.
    path: Option<PathBuf>,
    /// Search only files that match this glob, such as `*.{ts,tsx}`.
    include: Option<String>,
}

pub fn register(tools: &Tools, files: Files) -> Result<()> {
    let for_grep = files.clone();
    let glob = Tool::with_call("glob", async move |Glob { pattern, path }, call: Call| {
        files.fs.glob(files.policy(&call).await?, FileSearch { pattern, path, include: None, limit: 100 }).await
    });
    let glob = glob.call_card(|glob| card("search", format!("Find {}", glob.pattern), None));
    let glob = glob.render(|_, found| render(found, |path| path.display().to_string()));
    tools.register(glob.parallel().timeout(TIMEOUT))?;

    let grep = Tool::with_call("grep", async move |Grep { pattern, path, include }, call: Call| {
        for_grep.fs.grep(for_grep.policy(&call).await?, FileSearch { pattern, path, include, limit: 250 }).await
    });
    let grep = grep.call_card(|grep| card("search", format!("Search for {}", grep.pattern), None));
    let show = |MatchedLine { path, line, text }: &MatchedLine| format!("{}:{line}:{text}", path.display());
    tools.register(grep.render(move |_, found| render(found, show)).parallel().timeout(TIMEOUT))
}

fn render<T>(Matches { matches, more, unreadable }: &Matches<T>, show: impl Fn(&T) -> String) -> String {
    let notes = [
        matches.is_empty().then(|| "(no matches)".into()),
        more.then(|| format!("[there are more than these {}; narrow the search]", matches.len())),
        (*unreadable > 0).then(|| format!("[files or folders that could not be searched: {unreadable}]")),
    ];
    Vec::from_iter(matches.iter().map(show).chain(notes.into_iter().flatten())).join("\n")
}

//! Shows the model `AGENTS.md`: the home folder's, then each from the project's root down to the working directory.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use tenon_harness::paths;
use tenon_harness::prelude::*;
use tenon_harness::prompt::{Fact, Situation};

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Settings {
    /// The first of these that a folder has is read.
    files: Vec<String>,
    /// The most that is shown of all files together. The nearest file is served first.
    max_bytes: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self { files: vec!["AGENTS.md".into(), "CLAUDE.md".into()], max_bytes: 65_536 }
    }
}

#[tenon_sdk::plugin(name = "agent-instructions")]
fn apply(facts: Registry<Fact>, Config(settings): Config<Settings>) -> Result<()> {
    let home = paths::home()?;
    let text = Callback::new(move |situation: Situation| settings.instructions(&home, &situation.agent.cwd));
    let when_gone = "<system-reminder>\nThe instruction files shown earlier no longer apply.\n</system-reminder>";
    facts.add("agent-instructions", Fact { text, when_gone: Some(when_gone.into()) }).map(drop)
}

impl Settings {
    fn find(&self, folder: &Path) -> Option<PathBuf> {
        self.files.iter().map(|name| folder.join(name)).find(|path| path.is_file())
    }

    fn instructions(&self, home: &Path, cwd: &Path) -> Result<Option<String>> {
        let root = paths::project_root(cwd);
        // A project's file that links to one outside it would send that file to the provider.
        let is_inside = |file: &PathBuf| match (fs::canonicalize(file), fs::canonicalize(root)) {
            (Ok(file), Ok(root)) => file.starts_with(root),
            _ => false,
        };
        let folders = cwd.ancestors().take_while(|folder| folder.starts_with(root)).filter(|folder| *folder != home);
        let files = folders.filter_map(|folder| self.find(folder)).filter(is_inside).chain(self.find(home));
        let (mut parts, mut budget) = (Vec::new(), self.max_bytes);
        for path in files {
            let mut bytes = Vec::new();
            let read = File::open(&path).and_then(|file| file.take(budget.saturating_add(1)).read_to_end(&mut bytes));
            let is_cut = read.with_context(|| format!("cannot read {}", path.display()))? as u64 > budget;
            bytes.truncate(bytes.len() - usize::from(is_cut));
            budget -= bytes.len() as u64;
            let text = String::from_utf8_lossy(&bytes);
            let (text, end) =
                (text.trim_start_matches('\u{feff}').trim(), if is_cut { "\n[the rest is left out]" } else { "" });
            if is_cut || !text.is_empty() {
                parts.insert(0, format!("From {}:\n\n{text}{end}", path.display()));
            }
        }
        let lead = "Follow these instructions. They replace any shown earlier, and later files win.";
        Ok((!parts.is_empty())
            .then(|| format!("<system-reminder>\n{lead}\n\n{}\n</system-reminder>", parts.join("\n\n"))))
    }
}

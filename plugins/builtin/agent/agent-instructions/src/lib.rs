//! Shows the model `AGENTS.md`: the home folder's, then each from the project's root down to the working directory.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use tenon_harness::paths;
use tenon_harness::prelude::*;
use tenon_harness::prompt::{Fact, Situation};
use tenon_harness::recent::Recent;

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
    let reader = Reader { settings, home: paths::home()?, roots: Recent::default(), warnings: Mutex::default() };
    let text = Callback::new(move |situation: Situation| reader.instructions(&situation.agent));
    let when_gone = "<system-reminder>\nThe instruction files shown earlier no longer apply.\n</system-reminder>";
    facts.add("agent-instructions", Fact { text, when_gone: Some(when_gone.into()) }).map(drop)
}

struct Reader {
    settings: Settings,
    home: PathBuf,
    /// The root of each conversation's project.
    roots: Recent<PathBuf>,
    /// Those that have been given, since the files are read before each step.
    warnings: Mutex<HashSet<String>>,
}

impl Reader {
    fn warn(&self, path: &Path, problem: &str) {
        let warning = format!("{} {problem}", path.display());
        if self.warnings.lock().unwrap_or_else(PoisonError::into_inner).insert(warning.clone()) {
            warn!("{warning}");
        }
    }

    fn find(&self, folder: &Path) -> Option<PathBuf> {
        self.settings.files.iter().map(|name| folder.join(name)).find(|path| path.is_file())
    }

    /// A project's file that links to one outside it would send that file to the provider.
    fn is_inside(&self, file: &Path, root: &Path) -> bool {
        let is_inside =
            fs::canonicalize(file).is_ok_and(|file| fs::canonicalize(root).is_ok_and(|root| file.starts_with(root)));
        if !is_inside {
            self.warn(file, "is not shown to the model, since it links out of the project");
        }
        is_inside
    }

    /// As much of the file as `budget` allows, which that is then taken from.
    fn read(&self, path: &Path, budget: &mut u64) -> Option<String> {
        let mut bytes = Vec::new();
        let read = File::open(path).and_then(|file| file.take(budget.saturating_add(1)).read_to_end(&mut bytes));
        let is_cut =
            read.inspect_err(|error| self.warn(path, &format!("cannot be read: {error}"))).ok()? as u64 > *budget;
        bytes.truncate(bytes.len() - usize::from(is_cut));
        *budget -= bytes.len() as u64;
        let (text, _, is_garbled) = encoding_rs::UTF_8.decode(&bytes);
        if is_cut {
            self.warn(
                path,
                &format!(
                    "is cut short: all instructions together may have {} bytes (`maxBytes`)",
                    self.settings.max_bytes
                ),
            );
        } else if is_garbled {
            self.warn(path, "is not UTF-8, so the model cannot read all of it");
        }
        let (text, end) = (text.trim(), if is_cut { "\n[the rest is left out]" } else { "" });
        (is_cut || !text.is_empty()).then(|| format!("From {}:\n\n{text}{end}", path.display()))
    }

    fn instructions(&self, Agent { session, cwd, .. }: &Agent) -> Result<Option<String>> {
        let root = self.roots.get(session, || Ok(paths::project_root(cwd).into()))?;
        let folders =
            cwd.ancestors().take_while(|folder| folder.starts_with(&*root)).filter(|folder| *folder != self.home);
        let files = folders.filter_map(|folder| self.find(folder)).filter(|file| self.is_inside(file, &root));
        let mut budget = self.settings.max_bytes;
        let mut parts =
            Vec::from_iter(files.chain(self.find(&self.home)).filter_map(|file| self.read(&file, &mut budget)));
        parts.reverse();
        let lead = "Follow these instructions. They replace any shown earlier, and later files win.";
        Ok((!parts.is_empty())
            .then(|| format!("<system-reminder>\n{lead}\n\n{}\n</system-reminder>", parts.join("\n\n"))))
    }
}

//! Hides a project's `.env` files, except those that git tracks.
//!
//! A command can remove a link, and can list a file in the index of a repository that it makes. So a file that has been
//! hidden is remembered, and stays hidden until git has its very content, which only someone who can read it can bring about.

use crate::draft::Draft;
use crate::store;
use crate::survey::is_denied;
use crate::tracked::{Indexes, Tracking};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use tenon_harness::paths;
use tenon_harness::prelude::*;
use tenon_harness::sandbox::Access;

const REASON: &str = "it holds credentials";
/// In Tenon's home.
const RECORD: &str = "hidden-files.json";

/// Each file that has been hidden, with the name by which it was found: its own, or a link's.
type Record = BTreeMap<String, String>;

#[derive(Default)]
pub struct Dotenvs {
    indexes: Indexes,
    recording: Mutex<()>,
}

impl Dotenvs {
    /// Hides what `names` lead to, and what links in `root` have led to before.
    pub fn hide(&self, draft: &mut Draft, root: &Path, mut names: Vec<PathBuf>) -> Result<()> {
        let record_file = paths::home()?.join(RECORD);
        let before = read(&record_file);
        let former_links = before.iter().filter(|(file, name)| file != name && Path::new(name).starts_with(root));
        names.extend(former_links.map(|(file, _)| PathBuf::from(file)));

        let mut files = BTreeMap::new();
        for name in &names {
            let file = fs::canonicalize(name);
            if is_denied(&file) {
                draft.limit(name, Access::None, REASON)?;
            }
            if let Some(file) = file.ok().filter(|file| may_hold_secrets(file)) {
                files.entry(file).or_insert(name);
            }
        }

        let tracked = self.indexes.tracked(files.keys().map(PathBuf::as_path));
        let (mut hidden, mut shown) = (Record::new(), Vec::new());
        for (file, name) in &files {
            let key = file.to_string_lossy().into_owned();
            let earlier_name = before.get(&key);
            match (tracked.get(file.as_path()), earlier_name) {
                (Some(Tracking::Changed | Tracking::Unchanged), None) => continue,
                (Some(Tracking::Unchanged), Some(_)) => {
                    shown.push(key);
                    continue;
                }
                _ => {}
            }
            let name = match earlier_name {
                Some(earlier) if file == *name => earlier.clone(),
                _ => name.to_string_lossy().into_owned(),
            };
            let reason = if name == key { REASON.into() } else { format!("{REASON}, since {name} has led to it") };
            draft.limit(file, Access::None, &reason)?;
            if earlier_name != Some(&name) {
                hidden.insert(key, name);
            }
        }
        if hidden.is_empty() && shown.is_empty() {
            return Ok(());
        }
        self.update(&record_file, hidden, &shown).with_context(|| format!("cannot write {}", record_file.display()))
    }

    fn update(&self, record_file: &Path, hidden: Record, shown: &[String]) -> Result<()> {
        let _recording = self.recording.lock();
        let mut record = read(record_file);
        // A name that was not UTF-8 cannot be looked for.
        let is_gone = |file: &str| !file.contains('\u{fffd}') && Path::new(file).try_exists().is_ok_and(|is| !is);
        record.retain(|file, _| !shown.contains(file) && !is_gone(file));
        record.extend(hidden);
        Ok(store::replace(record_file, &serde_json::to_vec_pretty(&record)?)?)
    }
}

fn read(record_file: &Path) -> Record {
    fs::read(record_file).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
}

/// A link may lead to a Python environment, to `/dev/null` or to `.env.example`. Some password managers serve a pipe.
fn may_hold_secrets(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default();
    let is_pattern = name.as_encoded_bytes().starts_with(b".env.") && !paths::is_dotenv(name);
    let is_device = file.starts_with("/dev") && !file.is_file();
    !is_pattern && !is_device && !file.is_dir()
}

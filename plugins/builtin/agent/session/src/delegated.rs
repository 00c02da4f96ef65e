//! Which sessions a session has delegated to, directly or not, so that deleting it need not read every log.
//!
//! Each folder's `delegated` has an id on each line, and is only appended to. The headers stay the truth.

use crate::file::Folder;
use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use tenon_harness::prelude::*;
use tenon_harness::session::Header;

const FILE: &str = "delegated";
/// The line that says that no id is missing. Folders of release 0.1.0 lack it until they are surveyed.
const COMPLETE: &str = "*";

/// Each write starts a new line, since the last may have been cut short.
fn append(folder: &Folder, lines: &[&str]) -> io::Result<File> {
    let mut file = File::options().create(true).append(true).open(folder.file(FILE))?;
    file.write_all(format!("\n{}\n", lines.join("\n")).as_bytes())?;
    Ok(file)
}

/// Enters a session with its ancestors. This comes before it is created, so that it is never missed.
pub fn register(root: &Path, header: &Header) -> Result<()> {
    for ancestor in &header.ancestors {
        match append(&Folder::new(root, ancestor)?, &[&header.id]).and_then(|file| file.sync_data()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            written => written.with_context(|| format!("cannot write to the session {ancestor}"))?,
        }
    }
    Ok(())
}

/// Says that a new session has delegated to nobody. If that fails, it is surveyed when the time comes.
pub fn begin(folder: &Folder) {
    let _ = append(folder, &[COMPLETE]);
}

/// Nothing if the list is not known to be complete.
fn listed(folder: &Folder) -> Option<BTreeSet<String>> {
    let text = fs::read_to_string(folder.file(FILE)).ok()?;
    let mut ids = BTreeSet::from_iter(text.split_whitespace().map(String::from));
    ids.remove(COMPLETE).then_some(ids)
}

/// The sessions that `folder` has delegated to, and that still exist. `all` is asked only if its list is incomplete.
pub fn of(root: &Path, folder: &Folder, all: impl FnOnce() -> Result<Vec<Header>>) -> Result<Vec<String>> {
    let Some(ids) = listed(folder) else { return survey(root, &folder.id, &all()?) };
    // A folder that was copied has the list of its original.
    let is_own = |id: &String| {
        let header = Folder::new(root, id).and_then(|other| other.header());
        header.is_ok_and(|header| header.ancestors.contains(&folder.id))
    };
    Ok(ids.into_iter().filter(is_own).collect())
}

/// Completes every list, and gives that of `session`.
fn survey(root: &Path, session: &str, all: &[Header]) -> Result<Vec<String>> {
    let mut delegated = HashMap::<&str, Vec<&str>>::new();
    for header in all {
        for ancestor in &header.ancestors {
            delegated.entry(ancestor).or_default().push(&header.id);
        }
    }
    let of = |id: &str| delegated.get(id).cloned().unwrap_or_default();
    for header in all {
        let folder = Folder::new(root, &header.id)?;
        if listed(&folder).is_none() {
            // A list that cannot be written is made again the next time.
            let _ = append(&folder, &[of(&header.id), vec![COMPLETE]].concat());
        }
    }
    Ok(of(session).into_iter().map(String::from).collect())
}

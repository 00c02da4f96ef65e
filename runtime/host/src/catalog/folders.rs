//! Plugin folders that cannot be listed. To the watcher they are empty, and a gate in one would be missing unnoticed.

use crate::{Failure, Problem, Stage};
use std::path::{Path, PathBuf};
use std::{fs, io};

/// The root of a volume has this folder, which only root can read.
const OF_THE_FILE_SYSTEM: &str = "lost+found";

/// A problem for each of `folders` and their direct subfolders that is there and cannot be listed.
pub(crate) fn unlistable(folders: &[PathBuf]) -> Vec<Problem> {
    let mut problems = Vec::new();
    let mut list = |folder: &Path| fs::read_dir(folder).map_err(|error| problems.extend(problem(folder, &error))).ok();
    for folder in folders {
        for entry in list(folder).into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) && entry.file_name() != OF_THE_FILE_SYSTEM {
                list(&entry.path());
            }
        }
    }
    problems
}

fn problem(folder: &Path, error: &io::Error) -> Option<Problem> {
    let failure = Failure::new(Stage::Read, format!("the folder cannot be listed: {error}"));
    let subject = format!("nothing in {} was loaded", folder.display());
    (error.kind() != io::ErrorKind::NotFound).then(|| Problem::about(subject, None, Some(folder.into()), &failure))
}

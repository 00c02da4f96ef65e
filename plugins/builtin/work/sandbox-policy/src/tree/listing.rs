//! What one folder holds.

use crate::survey::Stamp;
use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::{fs, panic, thread};
use tenon_harness::paths;
use tenon_harness::prelude::*;

/// Fewer are not worth a thread.
const FOLDERS_PER_THREAD: usize = 64;
const MAX_THREADS: usize = 8;

#[derive(Clone, Serialize, Deserialize)]
pub enum Finding {
    /// A `.env` or the like, which may be a link.
    Dotenv(PathBuf),
    /// A folder that has a `.git`.
    Repository(PathBuf),
    BareRepository(PathBuf),
    /// A folder that cannot be listed.
    Closed(PathBuf),
}

#[derive(Default)]
pub struct Listing {
    /// None if the folder could not be listed.
    pub stamp: Option<Stamp>,
    /// Sorted, and without `.git` and links.
    pub subfolders: Vec<PathBuf>,
    pub findings: Vec<Finding>,
}

/// Whether something of this name that is no folder can change a listing.
pub fn matters(name: &OsStr) -> bool {
    name == ".git" || name == "HEAD" || paths::is_dotenv(name)
}

/// For each folder its listing, or none if its stamp is still the given one.
pub fn of_changed(folders: &[(PathBuf, Option<Stamp>)]) -> Vec<Option<Listing>> {
    let in_turn = |share: &[(PathBuf, Option<Stamp>)]| {
        Vec::from_iter(share.iter().map(|(folder, stamp)| if_changed(folder, *stamp)))
    };
    if folders.len() < 2 * FOLDERS_PER_THREAD {
        return in_turn(folders);
    }
    let threads = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    let shares = folders.chunks(folders.len().div_ceil(threads).max(FOLDERS_PER_THREAD));
    thread::scope(|scope| {
        let workers = Vec::from_iter(shares.map(|share| scope.spawn(move || in_turn(share))));
        workers.into_iter().flat_map(|worker| worker.join().unwrap_or_else(|it| panic::resume_unwind(it))).collect()
    })
}

fn if_changed(folder: &Path, earlier: Option<Stamp>) -> Option<Listing> {
    let listing = match fs::symlink_metadata(folder) {
        Ok(found) if found.is_dir() => {
            let stamp = Stamp::of(&found);
            if earlier.is_some_and(|earlier| stamp.confirms(&earlier)) {
                return None;
            }
            list(folder, stamp)
        }
        Ok(_) => Ok(Listing::default()),
        Err(error) => Err(error),
    };
    Some(listing.unwrap_or_else(|error| match error.kind() {
        // It is gone, too deep to be named, or a mount whose server has gone.
        ErrorKind::NotFound
        | ErrorKind::NotADirectory
        | ErrorKind::InvalidFilename
        | ErrorKind::NotConnected
        | ErrorKind::StaleNetworkFileHandle => Listing::default(),
        _ => Listing { findings: vec![Finding::Closed(folder.into())], ..Listing::default() },
    }))
}

fn list(folder: &Path, stamp: Stamp) -> io::Result<Listing> {
    let (mut subfolders, mut findings, mut has_head) = (Vec::new(), Vec::new(), false);
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name();
        if name == ".git" {
            findings.push(Finding::Repository(folder.into()));
        } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            subfolders.push(PathBuf::from(name));
        } else if name == "HEAD" {
            has_head = true;
        } else if matters(&name) {
            findings.push(Finding::Dotenv(entry.path()));
        }
    }
    if has_head && ["objects", "refs"].iter().all(|part| subfolders.iter().any(|name| name.as_os_str() == *part)) {
        findings.push(Finding::BareRepository(folder.into()));
    }
    subfolders.sort_unstable();
    Ok(Listing { stamp: Some(stamp), subfolders, findings })
}

//! One look at a watched file.

use super::subscriptions::Subscriptions;
use crate::file::is_library_name;
use crate::route::Route;
use crate::signature::signature_path;
use std::fs::Metadata;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// The ways to a file and to its signature.
pub(super) struct Look {
    file: Route,
    signature: Option<Route>,
}

impl Look {
    pub fn at(path: &Path, subscriptions: &mut Subscriptions) -> Self {
        let file = subscriptions.follow(path);
        let signature = signature_path(path);
        let is_signed = is_library_name(path) && signature.symlink_metadata().is_ok();
        Self { file, signature: is_signed.then(|| subscriptions.follow(&signature)) }
    }

    fn routes(&self) -> impl Iterator<Item = &Route> {
        [&self.file].into_iter().chain(&self.signature)
    }

    /// The paths whose events concern the file.
    pub fn places(&self) -> Vec<PathBuf> {
        let steps = self.routes().flat_map(|route| route.steps.iter().map(|step| &step.path).chain([&route.end]));
        steps.cloned().collect()
    }

    /// Whether nothing at all has the file's name, not even a dangling link.
    pub fn is_vacant(&self, path: &Path) -> bool {
        self.file.found.is_err() && !path.is_symlink()
    }

    pub fn is_empty(&self) -> bool {
        self.file.found.as_ref().is_ok_and(|found| found.len() == 0)
    }

    pub fn has_changed_since(&self, time: SystemTime) -> bool {
        self.routes().any(|route| route.found.as_ref().ok().and_then(changed_at) >= Some(time))
    }

    /// Differs whenever a report is due. None unless there is a regular file.
    pub fn fingerprint(&self) -> Option<u64> {
        self.file.found.as_ref().ok().filter(|found| found.is_file())?;
        let mut hasher = DefaultHasher::new();
        for route in self.routes() {
            route.found.as_ref().ok().map(contents).hash(&mut hasher);
            route.steps.iter().for_each(|step| access(&step.metadata).hash(&mut hasher));
        }
        Some(hasher.finish())
    }

    /// Whether the file or its signature is open for writing, or has changed since this look. None if unknown.
    pub fn has_writer(&self) -> Option<bool> {
        let files = self.routes().filter_map(|route| Some((&route.end, route.found.as_ref().ok()?)));
        let mut answers = files.filter(|(_, seen)| seen.is_file()).map(|(path, seen)| has_writer(path, seen));
        answers.try_fold(false, |any, answer| Some(any | answer?))
    }
}

/// When a file last changed. Unlike the time of the last write, a rename sets this too.
#[cfg(unix)]
pub fn changed_at(file: &Metadata) -> Option<SystemTime> {
    use std::os::unix::fs::MetadataExt;
    let since_1970 = std::time::Duration::new(file.ctime().try_into().ok()?, file.ctime_nsec().try_into().ok()?);
    SystemTime::UNIX_EPOCH.checked_add(since_1970)
}

/// When a file was last written.
#[cfg(not(unix))]
pub fn changed_at(file: &Metadata) -> Option<SystemTime> {
    file.modified().ok()
}

#[cfg(unix)]
fn contents(file: &Metadata) -> impl Hash + PartialEq + use<> {
    use std::os::unix::fs::MetadataExt;
    (file.dev(), file.ino(), file.len(), file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec())
}

#[cfg(not(unix))]
fn contents(file: &Metadata) -> impl Hash + PartialEq + use<> {
    (file.len(), file.modified().ok(), file.created().ok())
}

#[cfg(unix)]
fn access(file: &Metadata) -> impl Hash {
    use std::os::unix::fs::MetadataExt;
    (file.mode(), file.uid(), file.gid())
}

#[cfg(not(unix))]
fn access(file: &Metadata) -> impl Hash {
    file.permissions().readonly()
}

/// Linux grants a read lease, to a file's owner, only while nobody has it open for writing.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn has_writer(path: &Path, seen: &Metadata) -> Option<bool> {
    use std::os::fd::AsRawFd;
    const F_SETSIG: libc::c_int = 10;
    let file = crate::file::open_without_blocking(path).ok()?;
    let control = |command: libc::c_int, argument: libc::c_int| {
        // SAFETY: the descriptor is open, and these commands take a number.
        let failed = unsafe { libc::fcntl(file.as_raw_fd(), command, argument) } != 0;
        if failed { Err(std::io::Error::last_os_error().kind()) } else { Ok(()) }
    };
    // A writer that arrives during the lease raises a signal. SIGIO would end the process; SIGURG is ignored.
    control(F_SETSIG, libc::SIGURG).ok()?;
    match control(libc::F_SETLEASE, libc::F_RDLCK) {
        Ok(()) => {
            let now = file.metadata();
            // A child that is being spawned shares the descriptor, so closing it might not end the lease.
            let _ = control(libc::F_SETLEASE, libc::F_UNLCK);
            Some(contents(&now.ok()?) != contents(seen))
        }
        // NFS and SMB refuse every lease that their server has not delegated.
        Err(std::io::ErrorKind::WouldBlock) => (!super::silent::is_nfs_or_smb(path)).then_some(true),
        Err(_) => None,
    }
}

/// Windows refuses to open a file without sharing it with writers while there is one.
#[cfg(windows)]
fn has_writer(path: &Path, _: &Metadata) -> Option<bool> {
    use std::os::windows::fs::OpenOptionsExt;
    const SHARE_READ_AND_DELETE: u32 = 1 | 4;
    const ERROR_SHARING_VIOLATION: i32 = 32;
    match std::fs::File::options().read(true).share_mode(SHARE_READ_AND_DELETE).open(path) {
        Ok(_) => Some(false),
        Err(error) => (error.raw_os_error() == Some(ERROR_SHARING_VIOLATION)).then_some(true),
    }
}

#[cfg(not(any(target_os = "linux", windows)))]
fn has_writer(_: &Path, _: &Metadata) -> Option<bool> {
    None
}

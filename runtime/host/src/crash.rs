//! Builds that have crashed the host. Each has a record, named by its hash, which keeps it from being mapped again.

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
mod handler;

use std::path::{Path, PathBuf};
use std::{fs, io};
use tenon_kernel::{Failure, Stage};
use tenon_loader::LibraryFile;

#[cfg(target_os = "linux")]
pub(crate) use handler::Suspect;

/// The first line of a record. `key=value` lines follow.
const FORMAT: &str = "tenon-crash 1";

/// Where crashes are recorded.
#[derive(Clone)]
pub(crate) struct Records {
    pub folder: PathBuf,
    /// How the user has a build tried again, with `NAME` for its plugin.
    pub remedy: String,
}

impl Records {
    /// Refuses a build that has a record. Otherwise watches it, starting with the initialisers that this thread runs next.
    pub fn admit(&self, file: &LibraryFile) -> Result<Suspect, Failure> {
        let (name, build, path) =
            (&file.manifest().name, file.hash().short(), self.folder.join(file.hash().to_string()));
        let remedy =
            format!("replace the file, give its row `process: true`, or {}", self.remedy.replace("NAME", name));
        // A record in format 1 may be named by the hash of the plugin without its helpers.
        let by_own_hash = |_| fs::read_to_string(self.folder.join(file.own_hash().to_string()));
        if let Ok(record) = fs::read_to_string(&path).or_else(by_own_hash)
            && field(&record, "plugin").is_some()
        {
            let signal = field(&record, "signal").unwrap_or("a signal");
            let cause = format!("build {build} crashed the host with {signal} and has been set aside; {remedy}");
            return Err(Failure::new(Stage::Load, cause));
        }
        let mut folder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        // Without the folder, a crash still names the plugin, and says that it could not be recorded.
        let _ = folder.recursive(true).create(&self.folder);
        Ok(Suspect::new(Charge {
            headline: format!("error: plugin `{name}` (build {build}) crashed the host with "),
            note: format!("\n  = this build is set aside at the next start; {remedy}\n"),
            path,
            record: format!("{FORMAT}\nplugin={name}\nsignal="),
        }))
    }
}

/// All that a signal handler has to write, but for the signal's name, which follows `headline` and `record`.
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) struct Charge {
    headline: String,
    note: String,
    path: PathBuf,
    record: String,
}

/// On other systems no crash is attributed.
#[cfg(not(target_os = "linux"))]
pub(crate) struct Suspect;

#[cfg(not(target_os = "linux"))]
impl Suspect {
    fn new(_: Charge) -> Self {
        Self
    }

    pub fn locate(&self, _: Vec<std::ops::Range<usize>>) {}
}

fn field<'a>(record: &'a str, key: &str) -> Option<&'a str> {
    record.strip_prefix(FORMAT)?.strip_prefix('\n')?.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('='))
}

/// Removes the records that [`Builder::record_crashes`](crate::Builder::record_crashes) has made in `folder` of the
/// plugin with this name, so that its builds load again. Says whether there were any.
pub fn forget_crashes(folder: impl AsRef<Path>, plugin: &str) -> io::Result<bool> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
        entries => entries?,
    };
    let mut any = false;
    for entry in entries {
        let path = entry?.path();
        if fs::read_to_string(&path).is_ok_and(|record| field(&record, "plugin") == Some(plugin)) {
            fs::remove_file(path)?;
            any = true;
        }
    }
    Ok(any)
}

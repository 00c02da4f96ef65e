//! Which hosts run under a home. Each has a record there, which it keeps locked for as long as it lives.

use super::VERSION;
use super::transport::{self, Address, Listener, Stream};
use crate::home::{self, Home};
use crate::profile::Profile;
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub version: u32,
    pub pid: u32,
    pub profile: String,
    address: Address,
    #[serde(skip)]
    path: PathBuf,
}

impl Record {
    pub fn connect(&self) -> io::Result<Stream> {
        transport::connect(&socket_of(&self.path), &self.address)
    }
}

/// This process's entry in the directory. Dropping it takes the entry out.
pub struct Endpoint {
    pub(super) listener: Option<Listener>,
    pub(super) home: Home,
    pub(super) record: Record,
    _lock: File,
}

impl Endpoint {
    pub fn open(profile: &Profile) -> Result<Self> {
        let (folder, pid) = (profile.home.hosts(), std::process::id());
        home::create_private(&folder)?;
        make_private(&folder)?;
        // Hosts in different containers can share a home and a process id.
        let path = folder.join(format!("{pid}-{:08x}.json", getrandom::u32().unwrap_or_default()));
        let publish = || -> Result<_> {
            // Hosts share this lock while they have a socket or a temporary file but no record yet.
            let _publishing = File::open(&folder).and_then(|lock| lock.lock_shared().map(|()| lock));
            let (listener, address) = transport::listen(&socket_of(&path))?;
            let record = Record { version: VERSION, pid, profile: profile.name.clone(), address, path: path.clone() };
            let mut file = tempfile::NamedTempFile::new_in(&folder)?;
            file.write_all(&serde_json::to_vec(&record)?)?;
            // On Windows, an exclusive lock would keep readers out.
            file.as_file().lock_shared()?;
            Ok((listener, record, file.persist(&path)?))
        };
        let (listener, record, lock) = publish().with_context(|| format!("cannot listen in {}", folder.display()))?;
        Ok(Self { listener: Some(listener), home: profile.home.clone(), record, _lock: lock })
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        remove(&self.record.path);
    }
}

/// The hosts that are alive. What dead ones have left is removed.
pub fn hosts(home: &Home) -> Result<Vec<Record>> {
    let folder = home.hosts();
    if folder.exists() {
        make_private(&folder)?;
    }
    let read = |path: PathBuf| {
        let file = File::open(&path).ok()?;
        if file.try_lock().is_ok() {
            remove(&path);
            return None;
        }
        let record: Record = serde_json::from_reader(io::BufReader::new(file)).ok()?;
        Some(Record { path, ..record })
    };
    let records = home::entries(&folder).into_iter().filter(|path| path.extension().is_some_and(|end| end == "json"));
    let records = records.filter_map(read).collect();
    sweep(&folder);
    Ok(records)
}

/// Removes what a host has left that was killed before it had a record. It does nothing where folders cannot be locked.
fn sweep(folder: &Path) {
    let Some(_alone) = File::open(folder).ok().filter(|lock| lock.try_lock().is_ok()) else { return };
    for path in home::entries(folder) {
        let is_temporary = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".tmp"));
        if is_temporary || (socket_of(&path) == path && !path.with_extension("json").exists()) {
            let _ = fs::remove_file(path);
        }
    }
}

fn socket_of(record: &Path) -> PathBuf {
    record.with_extension("sock")
}

fn remove(record: &Path) {
    let _ = fs::remove_file(socket_of(record));
    let _ = fs::remove_file(record);
}

#[cfg(unix)]
fn make_private(folder: &Path) -> Result<()> {
    use std::os::unix::fs::{MetadataExt, PermissionsExt};
    let found = fs::metadata(folder)?;
    anyhow::ensure!(found.uid() == rustix::process::geteuid().as_raw(), "{} is another user's", folder.display());
    if found.mode() & 0o077 != 0 {
        fs::set_permissions(folder, fs::Permissions::from_mode(0o700))?;
    }
    Ok(())
}

/// A folder in the user's profile inherits its access list.
#[cfg(not(unix))]
fn make_private(_: &Path) -> Result<()> {
    Ok(())
}

//! Replaces a file in one step.

use crate::folder::Folder;
use crate::read;
use parking_lot::Mutex;
use std::ffi::{OsStr, OsString};
use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use tenon_harness::fs::{MAX_TEXT_BYTES, Version};
use tenon_harness::prelude::*;

pub fn atomically(path: PathBuf, text: &str, over: Option<&str>, writing: &Mutex<()>) -> Result<Version> {
    ensure!(text.len() <= MAX_TEXT_BYTES, "the text is over {} MiB", MAX_TEXT_BYTES >> 20);
    let (folder, name) = path.parent().zip(path.file_name()).context("it is a folder")?;
    let old = read::open(&path)?;
    let permissions = old.as_ref().map(|old| old.metadata().map(|found| found.permissions())).transpose()?;
    let folder = Folder::open(folder, over.is_none())?;
    if let Some(permissions) = &permissions {
        ensure!(!permissions.readonly(), "it is marked read-only");
        folder.expect_writable(name)?;
    }
    let partial = OsString::from(format!(".tenon-{:016x}.tmp", fastrand::u64(..)));
    let mut file = folder.create(&partial, old.as_ref())?;
    drop(old);
    let replace = || {
        file.write_all(text.as_bytes())?;
        permissions.map(|permissions| file.set_permissions(permissions)).transpose()?;
        file.sync_all()?;
        drop(file);
        let _writing = writing.lock();
        ensure!(content(&folder, name)?.as_deref() == over, "it has changed since it was read; read it again");
        Ok(folder.rename(&partial, name)?)
    };
    replace().inspect_err(|_| drop(folder.remove(&partial)))?;
    Ok(Version { file: path, content: read::fingerprint(text.as_bytes()) })
}

fn content(folder: &Folder, name: &OsStr) -> Result<Option<String>> {
    match folder.read(name) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        file => Ok(Some(read::fingerprint(&read::bytes(&file?)?.context("it is too long to be replaced")?))),
    }
}

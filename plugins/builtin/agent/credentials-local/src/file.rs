//! The credentials file. No error quotes it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::PathBuf;
use tenon_harness::paths;
use tenon_harness::prelude::*;

const VERSION: u32 = 1;
const MAX_MIB: u64 = 1;

type Secrets = BTreeMap<String, String>;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Contents {
    version: u32,
    #[serde(default)]
    refs: Secrets,
}

/// The part that every version of the format has.
#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

/// UTF-8, or the UTF-16 that Windows PowerShell writes, and whether U+FFFD stands for bytes that are neither.
pub fn read_text(file: File) -> Result<(String, bool)> {
    let mut bytes = Vec::new();
    ensure!(
        file.take((MAX_MIB << 20) + 1).read_to_end(&mut bytes)? as u64 <= MAX_MIB << 20,
        "it may be {MAX_MIB} MiB at most"
    );
    let (text, _, is_lossy) = encoding_rs::UTF_8.decode(&bytes);
    Ok((text.into(), is_lossy))
}

pub struct CredentialsFile(pub PathBuf);

impl CredentialsFile {
    pub fn read(&self) -> Result<Secrets> {
        let path = self.0.display();
        let file = match File::open(&self.0) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Secrets::new()),
            file => file.with_context(|| format!("cannot read {path}"))?,
        };
        #[cfg(unix)]
        ensure!(
            std::os::unix::fs::MetadataExt::mode(&file.metadata()?) & 0o077 == 0,
            "other users have access to {path}; run `chmod 600 {path}`"
        );
        let (text, is_lossy) = read_text(file).with_context(|| format!("cannot read {path}"))?;
        ensure!(!is_lossy, "{path} is not valid text; save it as UTF-8");
        if text.trim().is_empty() {
            return Ok(Secrets::new());
        }
        let invalid = |error: serde_yaml::Error| {
            let line = error.location().map_or(1, |location| location.line());
            anyhow!(
                "line {line} of {path} is not valid; expected `version: {VERSION}` and `refs:` with `NAME: value` lines"
            )
        };
        let Versioned { version } = serde_yaml::from_str(&text).map_err(invalid)?;
        ensure!(version == VERSION, "{path} has version {version} of the format, and this build reads {VERSION}");
        Ok(serde_yaml::from_str::<Contents>(&text).map_err(invalid)?.refs)
    }

    /// Replaces the file whole, and one process at a time.
    pub fn change<T>(&self, change: impl FnOnce(&mut Secrets) -> T) -> Result<()> {
        let write = || -> Result<()> {
            let folder = self.0.parent().context("it is in no folder")?;
            paths::create_private_folder(folder)?;
            let lock = File::create(self.0.with_extension("lock"))?;
            lock.lock()?;
            let mut refs = self.read()?;
            change(&mut refs);
            // Always the same name, so that no copy of the secrets that a killed writer left outlives the next change.
            let partial = self.0.with_extension("partial");
            let _ = std::fs::remove_file(&partial);
            let name = partial.file_name().unwrap_or_default();
            let mut file = tempfile::Builder::new().prefix(name).rand_bytes(0).tempfile_in(folder)?;
            file.write_all(serde_yaml::to_string(&Contents { version: VERSION, refs })?.as_bytes())?;
            file.as_file().sync_all()?;
            file.persist(&self.0)?;
            #[cfg(unix)]
            File::open(folder)?.sync_all()?;
            Ok(())
        };
        write().with_context(|| format!("cannot change {}", self.0.display()))
    }
}

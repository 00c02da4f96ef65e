//! The credentials file. No error quotes it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use tenon_harness::paths;
use tenon_harness::prelude::*;

const VERSION: u32 = 1;

type Secrets = BTreeMap<String, String>;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Contents {
    version: u32,
    #[serde(default)]
    refs: Secrets,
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
        let text = io::read_to_string(file).with_context(|| format!("cannot read {path}"))?;
        if text.trim().is_empty() {
            return Ok(Secrets::new());
        }
        let Contents { version, refs } = serde_yaml::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| {
            let line = error.location().map_or(1, |location| location.line());
            anyhow!("line {line} of {path} is not valid; expected `version: {VERSION}` and `refs:` with `NAME: value` lines")
        })?;
        ensure!(version == VERSION, "{path} has version {version} of the format, and this build reads {VERSION}");
        Ok(refs)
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
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(serde_yaml::to_string(&Contents { version: VERSION, refs })?.as_bytes())?;
            file.as_file().sync_all()?;
            file.persist(&self.0)?;
            Ok(())
        };
        write().with_context(|| format!("cannot change {}", self.0.display()))
    }
}

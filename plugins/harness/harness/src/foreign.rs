//! Other programs' settings files, which a row names and which say what to run.

use crate::host::Host;
use crate::paths;
use crate::sandbox::Protected;
use serde::de::DeserializeOwned;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use tenon_sdk::prelude::*;

const MAX_MIB: u64 = 64;
const SCRIPTS: [&str; 15] =
    ["sh", "bash", "zsh", "py", "js", "mjs", "cjs", "ts", "mts", "rb", "pl", "php", "lua", "ps1", "jar"];

/// Reads a JSON file that only its user can change, and keeps the agent from changing it.
///
/// A relative path is refused, since it would take commands from whichever folder the host is started in.
pub fn read_settings<T: DeserializeOwned>(ctx: &Context, host: Option<&Host>, file: &Path) -> Result<T> {
    ensure!(
        file.is_absolute() || file.starts_with("~"),
        "the path {} must be absolute, or start with `~`",
        file.display()
    );
    let file = paths::expand(file)?;
    let read = || {
        let metadata = fs::metadata(&file)?;
        ensure!(metadata.is_file(), "it is not a file");
        ensure!(metadata.len() <= MAX_MIB << 20, "it may be {MAX_MIB} MiB at most");
        host.map(|host| host.check_trusted(file.clone())).transpose()?;
        let text = String::from_utf8(fs::read(&file)?).context("it is not UTF-8")?;
        Ok(serde_json::from_str(text.trim_start_matches('\u{feff}'))?)
    };
    let settings = read().with_context(|| format!("cannot use {}", file.display()))?;
    protect(ctx, &file).map(|()| settings)
}

/// Keeps confined calls from writing the absolute `path`, whether or not there is a sandbox yet.
pub fn protect(ctx: &Context, path: &Path) -> Result<()> {
    let (key, protected) = (format!("{}:{}", ctx.id()?, path.display()), ctx.registry()?);
    match protected.add(&key, Protected { path: path.into() }) {
        Err(error) if protected.get(&key)?.is_none() => Err(error),
        _ => Ok(()),
    }
}

/// [Protects](protect) the programs and scripts among the words of a command that runs unconfined in `cwd`. Other files
/// are left alone, since a command may well read what the agent is there to write.
pub fn protect_scripts(ctx: &Context, cwd: &Path, words: impl IntoIterator<Item = String>) -> Result<()> {
    for word in words.into_iter().filter(|word| !word.contains(['$', '*', '?', '=']) && !word.contains("://")) {
        let path = paths::expand(&if word.starts_with("~/") { word.as_str().into() } else { cwd.join(&word) })?;
        let is_script = SCRIPTS.iter().any(|extension| path.extension() == Some(extension.as_ref()));
        let is_code = match fs::metadata(&path) {
            Ok(metadata) => metadata.is_file() && (is_script || is_executable(&metadata)),
            // The agent could create it.
            Err(error) => error.kind() == ErrorKind::NotFound && is_script && word.contains('/'),
        };
        if is_code {
            protect(ctx, &path)?;
        }
    }
    Ok(())
}

#[cfg(unix)]
fn is_executable(metadata: &fs::Metadata) -> bool {
    std::os::unix::fs::MetadataExt::mode(metadata) & 0o111 != 0
}

#[cfg(not(unix))]
fn is_executable(_: &fs::Metadata) -> bool {
    false
}

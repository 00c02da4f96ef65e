//! Other programs' settings files, which a row names and which say what to run.

use crate::host::Host;
use crate::paths;
use crate::sandbox::Protected;
use serde::de::DeserializeOwned;
use std::fs;
use std::path::Path;
use tenon_sdk::prelude::*;

const MAX_MIB: u64 = 64;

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
    ctx.registry()?.add(&format!("{}:{}", ctx.id()?, path.display()), Protected { path: path.into() }).map(drop)
}

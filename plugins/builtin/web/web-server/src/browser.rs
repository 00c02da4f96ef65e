//! Opens the user's browser.
//!
//! Every user of the machine can read a command line, so the browser is given a private file that leads to the
//! address. What that file holds works once.

use crate::access::Access;
use std::env;
use std::ffi::OsString;
use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;
use tenon_harness::paths;
use tenon_harness::prelude::*;

/// How long a browser may take to start.
const PATIENCE: Duration = Duration::from_secs(60);

pub async fn open(access: Arc<Access>) -> Result<()> {
    let Some(opener) = opener() else { return Ok(()) };
    if let Err(error) = open_with(opener, &access).await {
        warn!("no browser was opened, so open the address yourself: {error:#}");
    }
    Ok(())
}

/// With no desktop, `xdg-open` would start a browser in the terminal.
fn opener() -> Option<OsString> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
    variable("BROWSER").or_else(|| match env::consts::OS {
        "macos" => Some("open".into()),
        "windows" => Some("explorer".into()),
        _ => variable("DISPLAY").or(variable("WAYLAND_DISPLAY")).map(|_| "xdg-open".into()),
    })
}

async fn open_with(opener: OsString, access: &Access) -> Result<()> {
    let (home, (address, used)) = (paths::home()?, access.ticket()?);
    paths::create_private_folder(&home)?;
    let mut file = tempfile::Builder::new().prefix("open-").suffix(".html").tempfile_in(&home)?;
    write!(file, r#"<!doctype html><title>Tenon</title><meta http-equiv="refresh" content="0; url={address}">"#)?;

    let mut command = Command::new(&opener);
    command.arg(file.path()).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    // Ctrl-C is for Tenon, not for the browser.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    let mut child = command.spawn().with_context(|| format!("cannot run {}", opener.display()))?;
    std::thread::Builder::new().name("browser".into()).spawn(move || child.wait())?;
    let _ = tokio::time::timeout(PATIENCE, used).await;
    Ok(())
}

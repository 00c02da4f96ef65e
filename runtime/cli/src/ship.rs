//! The commands that ship a plugin and accept one.

mod keys;
mod pack;
pub mod trust;

use anyhow::{Context, Result};
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Build a crate into one stripped file to hand to others
    Pack(pack::Args),
    /// Make a key pair for signing
    Keygen(keys::KeygenArgs),
    /// Write FILE.minisig beside each file
    Sign(keys::SignArgs),
    /// Say whose signatures this home accepts
    #[command(subcommand)]
    Trust(trust::Command),
}

pub fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Pack(args) => pack::run(&args),
        Command::Keygen(args) => keys::keygen(&args),
        Command::Sign(args) => keys::sign(&args),
        Command::Trust(command) => trust::run(command),
    }?;
    Ok(ExitCode::SUCCESS)
}

/// The file appears whole or not at all, and has its Unix `mode` from the start.
#[cfg_attr(not(unix), expect(unused_variables, unused_mut))]
fn write_whole(path: &Path, bytes: &[u8], mode: u32, may_replace: bool) -> Result<()> {
    let write = || {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(mode));
        let mut file = builder.tempfile_in(std::path::absolute(path)?.with_file_name(""))?;
        file.write_all(bytes).and_then(|()| file.as_file().sync_all())?;
        let persisted = if may_replace { file.persist(path) } else { file.persist_noclobber(path) };
        persisted.map(drop).map_err(|failure| failure.error)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

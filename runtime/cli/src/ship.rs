//! The commands that ship a plugin and accept one.

mod keys;
mod pack;
pub mod trust;

use anyhow::Result;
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

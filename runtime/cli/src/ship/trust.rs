//! `tenon trust`: each trusted key is one file, `NAME.pub`, in a folder of the home.

use crate::files;
use crate::home::{self, Home};
use crate::output::{self, Usage};
use anyhow::{Context, Error, Result, bail, ensure};
use std::fs;
use std::path::{Path, PathBuf};
use tenon_loader::PublicKey;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Trust a key. From the first one on, only libraries that a trusted key has signed are loaded
    Add {
        /// A minisign public key: its file, or its line that starts with `RW`
        key: String,
        /// What to call it [default: the file's name, or the key's id]
        #[arg(long)]
        name: Option<String>,
    },
    /// Stop trusting a key
    Remove {
        /// Its name or id
        key: String,
    },
    /// Show the trusted keys
    List,
}

pub fn folder(home: &Home) -> PathBuf {
    home.path().join("trusted-keys")
}

pub fn keys(home: &Home) -> Result<Vec<PublicKey>> {
    let files = PublicKey::files_in(&folder(home));
    files.and_then(|files| files.iter().map(|file| PublicKey::read(file)).collect()).map_err(Error::msg)
}

pub fn run(command: Command) -> Result<()> {
    let home = Home::find()?;
    match command {
        Command::Add { key, name } => add(&home, &key, name),
        Command::Remove { key } => remove(&home, &key),
        Command::List => list(&home),
    }
}

fn add(home: &Home, given: &str, name: Option<String>) -> Result<()> {
    let mut key = match PublicKey::parse("", given) {
        Ok(key) => key,
        Err(cause) if !Path::new(given).exists() => bail!("there is no file `{given}`, and {cause}"),
        Err(_) => PublicKey::read(Path::new(given)).map_err(Error::msg)?,
    };
    key.name = name.unwrap_or_else(|| if key.name.is_empty() { key.id().to_string() } else { key.name.clone() });
    let is_plain = |c: char| c.is_alphanumeric() || "-_.@ ".contains(c);
    ensure!(
        key.name.starts_with(char::is_alphanumeric) && key.name.chars().all(is_plain),
        Usage(format!("{:?} cannot name a key; give --name with letters, digits, `-`, `_`, `.` or `@`", key.name))
    );
    let known = keys(home)?;
    if let Some(same) = known.iter().find(|known| known.base64() == key.base64()) {
        return output::print(format_args!("{same} is trusted already"));
    }
    if let Some(other) = known.iter().find(|known| known.name == key.name) {
        bail!("another key has that name: {other}; remove it, or give --name");
    }
    home::create_private(&folder(home))?;
    let text = format!("untrusted comment: minisign public key {}\n{}\n", key.id(), key.base64());
    files::create(&folder(home).join(format!("{}.pub", key.name)), text.as_bytes(), 0o644, false)?;
    if known.is_empty() {
        output::note("From now on only signed libraries are loaded. What is running goes on until its host restarts.");
    }
    output::print(format_args!("trusting {key}"))
}

/// Goes by files and not by keys, so that a damaged one can be removed too.
fn remove(home: &Home, given: &str) -> Result<()> {
    let files = PublicKey::files_in(&folder(home)).map_err(Error::msg)?;
    let names = Vec::from_iter(files.iter().map(|file| file.file_stem().unwrap_or_default().to_string_lossy()));
    let has_id = |file: &Path| PublicKey::read(file).is_ok_and(|key| key.id().to_string().eq_ignore_ascii_case(given));
    let Some((file, name)) = files.iter().zip(&names).find(|(file, name)| *name == given || has_id(file)) else {
        bail!("no trusted key is called `{given}`{}", output::did_you_mean(given, names.iter().map(AsRef::as_ref)));
    };
    fs::remove_file(file).with_context(|| format!("cannot remove {}", file.display()))?;
    output::note(match files.len() {
        1 => "That was the last key, so libraries now load WITHOUT a signature.",
        _ => "What it signed and is running goes on until its host restarts.",
    });
    output::print(format_args!("no longer trusting {name}"))
}

fn list(home: &Home) -> Result<()> {
    let rows =
        Vec::from_iter(keys(home)?.iter().map(|key| [key.name.clone(), key.id().to_string(), key.base64().into()]));
    if rows.is_empty() {
        output::note("No key is trusted, so libraries load without a signature.");
    }
    output::table(&rows).iter().try_for_each(output::print)
}

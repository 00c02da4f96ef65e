//! Provides `credentials`: from the environment, the home's `.credentials.yaml`, the home's `.env` and `./.env`.
//!
//! A `.env` is only ever asked for a secret by name. Nothing in it reaches the environment, so it cannot change where
//! a key is sent or what is loaded.

mod dotenv;
mod file;

use dotenv::{Dotenv, Lookup};
use file::CredentialsFile;
use parking_lot::RwLock;
use std::collections::BTreeSet;
use std::env;
use std::path::PathBuf;
use tenon_harness::credentials::{CredentialsService, Origin, Secret};
use tenon_harness::paths;
use tenon_harness::prelude::*;

const ENVIRONMENT: &str = "environment";
/// A shorter value is a placeholder, and hiding it would garble ordinary text.
const MIN_SECRET: usize = 8;

#[tenon_sdk::plugin(name = "credentials-local", provides(Credentials))]
fn apply(ctx: Context) -> Result<()> {
    let home = paths::home()?;
    // The user's own comes first, or a cloned repository could choose the account.
    let mut dotenvs = Vec::from_iter([home.clone()].into_iter().chain(env::current_dir()).map(|it| it.join(".env")));
    dotenvs.dedup();
    let store = Store { file: CredentialsFile(home.join(".credentials.yaml")), dotenvs, known: RwLock::default() };
    let mut files = Vec::new();
    for path in &store.dotenvs {
        files.extend(Dotenv::read(path).inspect(Dotenv::warn_of_flaws).inspect_err(|error| warn!("{error:#}")));
    }
    // Keys that no request has needed yet are hidden from tools' results too.
    files.extend(paths::dotenv_variants(".".as_ref()).filter_map(|path| Dotenv::read(&path).ok()));
    let variables = env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let variables = variables.chain(files.into_iter().flat_map(Dotenv::into_variables));
    let keys = variables.filter(|(name, _)| name.to_ascii_uppercase().ends_with("_API_KEY"));
    keys.chain(store.file.read().unwrap_or_default()).for_each(|(_, value)| store.remember(value.trim()));
    Credentials::provide(&ctx, store).map(drop)
}

struct Store {
    file: CredentialsFile,
    dotenvs: Vec<PathBuf>,
    known: RwLock<BTreeSet<String>>,
}

impl Store {
    fn remember(&self, secret: &str) {
        if secret.len() >= MIN_SECRET {
            self.known.write().insert(secret.into());
        }
    }

    /// The search ends at a line that cannot be read, since the next place may have the key of another account.
    fn find(&self, name: &str) -> Result<Search> {
        expect_name(name)?;
        let filled =
            |value: Option<String>| value.map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
        if let Some(value) = filled(env::var(name).ok()) {
            return Ok(Search::Found { value, source: ENVIRONMENT.into() });
        }
        if let Some(value) = filled(self.file.read()?.remove(name)) {
            return Ok(Search::Found { value, source: self.file.0.display().to_string() });
        }
        for path in &self.dotenvs {
            match Dotenv::read(path)?.get(name) {
                Lookup::Value(value) if !value.is_empty() => {
                    return Ok(Search::Found { value, source: path.display().to_string() });
                }
                Lookup::Unreadable(problem) => return Ok(Search::Unreadable(problem)),
                _ => {}
            }
        }
        Ok(Search::Absent)
    }
}

enum Search {
    Found { value: String, source: String },
    Unreadable(String),
    Absent,
}

/// The error does not repeat the name, which may be a key that was put in its place.
fn expect_name(name: &str) -> Result<()> {
    let is_name = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    ensure!(is_name, "a secret's name has only letters, digits and `_`");
    Ok(())
}

impl CredentialsService for Store {
    fn resolve(&self, name: &str) -> Result<Option<Secret>> {
        match self.find(name)? {
            Search::Found { value, .. } => {
                self.remember(&value);
                Ok(Some(Secret::new(value)))
            }
            Search::Unreadable(problem) => bail!(problem),
            Search::Absent => Ok(None),
        }
    }

    fn describe(&self, name: &str) -> Result<Origin> {
        let home_dotenv = self.file.0.with_file_name(".env");
        let advice =
            format!("Run `export {name}=…`, or put the line `{name}=…` in ./.env or {}.", home_dotenv.display());
        let (source, advice) = match self.find(name)? {
            Search::Found { source, .. } => (Some(source), advice),
            Search::Unreadable(problem) => (None, format!("{problem}.")),
            Search::Absent => (None, advice),
        };
        Ok(Origin { writable: source.as_deref() != Some(ENVIRONMENT), source, advice })
    }

    fn set(&self, name: &str, value: Secret) -> Result<()> {
        let value = value.expose().trim();
        ensure!(self.describe(name)?.writable, "{name} is set in the environment, which would hide the stored value");
        ensure!(!value.is_empty(), "the value is empty");
        self.remember(value);
        self.file.change(|secrets| secrets.insert(name.into(), value.into()))
    }

    fn unset(&self, name: &str) -> Result<()> {
        expect_name(name)?;
        self.file.change(|secrets| secrets.remove(name))
    }

    fn redact(&self, text: &str) -> Option<String> {
        let known = self.known.read();
        let mut found = Vec::from_iter(known.iter().filter(|secret| text.contains(secret.as_str())));
        // One secret may be part of another.
        found.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        (!found.is_empty())
            .then(|| found.iter().fold(text.to_owned(), |text, secret| text.replace(*secret, "[redacted]")))
    }
}

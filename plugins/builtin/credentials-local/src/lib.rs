//! Provides `credentials`: from the environment, the home's `.credentials.yaml`, the home's `.env` and `./.env`.
//!
//! A `.env` is only ever asked for a secret by name. Nothing in it reaches the environment, so it cannot change where
//! a key is sent or what is loaded.

mod dotenv;
mod file;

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
    let dotenvs = [home.clone()].into_iter().chain(env::current_dir()).map(|folder| folder.join(".env")).collect();
    let store = Store { file: CredentialsFile(home.join(".credentials.yaml")), dotenvs, known: RwLock::default() };
    // Keys that no request has needed yet are hidden from tools' results too.
    let variables = env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let files = store.dotenvs.iter().cloned().chain(paths::dotenv_variants(".".as_ref()));
    let variables = variables.chain(files.flat_map(|path| dotenv::read(&path).unwrap_or_default()));
    let keys = variables.filter(|(name, _)| name.ends_with("_API_KEY"));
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

    /// The secret and its source.
    fn find(&self, name: &str) -> Result<Option<(String, String)>> {
        expect_name(name)?;
        let filled =
            |value: Option<String>| value.map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
        if let Some(value) = filled(env::var(name).ok()) {
            return Ok(Some((value, ENVIRONMENT.into())));
        }
        if let Some(value) = filled(self.file.read()?.remove(name)) {
            return Ok(Some((value, self.file.0.display().to_string())));
        }
        for path in &self.dotenvs {
            if let Some(value) = filled(dotenv::read(path)?.remove(name)) {
                return Ok(Some((value, path.display().to_string())));
            }
        }
        Ok(None)
    }
}

/// The error does not repeat the name, which may be a key that was put in its place.
fn expect_name(name: &str) -> Result<()> {
    let is_name = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    ensure!(is_name, "a secret's name has only letters, digits and `_`");
    Ok(())
}

impl CredentialsService for Store {
    fn resolve(&self, name: &str) -> Result<Option<Secret>> {
        Ok(self.find(name)?.inspect(|(value, _)| self.remember(value)).map(|(value, _)| Secret::new(value)))
    }

    fn describe(&self, name: &str) -> Result<Origin> {
        let source = self.find(name)?.map(|(_, source)| source);
        let home_dotenv = self.file.0.with_file_name(".env");
        let advice =
            format!("Run `export {name}=…`, or put the line `{name}=…` in ./.env or {}.", home_dotenv.display());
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

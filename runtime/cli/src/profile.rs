//! A profile: a name, the bundles that it starts from, and a folder under the home.

use crate::agent::{PROFILES, Shipped};
use crate::home::{self, Home, PATCH_FILE};
use crate::output::did_you_mean;
use anyhow::{Result, anyhow, bail};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// The options that every command on a profile takes.
#[derive(clap::Args, Clone, Default, PartialEq)]
pub struct ProfileOptions {
    /// The profile to use [default: default]
    #[arg(long = "profile", id = "profile", value_name = "NAME", value_parser = parse_name)]
    pub name: Option<String>,
    /// Allow code and configuration from a folder that other users can write to
    #[arg(long = "trust-folder", value_name = "DIR")]
    pub trusted_folders: Vec<PathBuf>,
}

fn parse_name(name: &str) -> Result<String, &'static str> {
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
    let is_valid = is_plain && (1..=128).contains(&name.len()) && !name.starts_with('.');
    is_valid.then(|| name.to_owned()).ok_or("expected up to 128 letters, digits, `-`, `_` or `.`, and no `.` first")
}

#[derive(Clone)]
pub struct Profile {
    pub home: Home,
    pub name: String,
    pub trusted_folders: Vec<PathBuf>,
}

impl Profile {
    /// The profile that the options name, whether or not there is one.
    pub fn named(options: &ProfileOptions) -> Result<Self> {
        let name = options.name.as_deref().unwrap_or(PROFILES[0].name).to_owned();
        let trusted_folders = options.trusted_folders.iter().map(std::path::absolute).collect::<Result<_, _>>()?;
        Ok(Self { home: Home::find()?, name, trusted_folders })
    }

    /// A profile that exists, or a shipped one, whose folder is then made.
    pub fn open(options: &ProfileOptions) -> Result<Self> {
        let profile = Self::named(options)?;
        let Self { name, .. } = &profile;
        if !profile.folder().is_dir() {
            if profile.shipped().name != name {
                let hint = did_you_mean(name, profile.all_names().iter().map(String::as_str));
                bail!(
                    "there is no profile `{name}`{hint}\n  = to make it, run `tenon plugin add --profile {name} …` \
                     or create {}",
                    profile.folder().display()
                );
            }
            profile.create()?;
        }
        crate::commands::plugin::recover(&profile)?;
        Ok(profile)
    }

    /// Refuses a path that other users can change.
    pub fn check_trusted(&self, path: &Path) -> Result<()> {
        tenon_loader::check_trusted(path, &self.trusted_folders).map_err(|refusal| anyhow!("{refusal}"))
    }

    pub fn create(&self) -> Result<()> {
        home::create_private(&self.home.plugins())?;
        home::create_private(&self.plugins())
    }

    /// The shipped profile that it is, or that it takes its bundles from.
    pub fn shipped(&self) -> &'static Shipped {
        PROFILES.iter().find(|shipped| shipped.name == self.name).unwrap_or(&PROFILES[0])
    }

    /// The names of all the home's profiles.
    pub fn all_names(&self) -> BTreeSet<String> {
        let folders = home::entries(&self.home.profiles()).into_iter().filter(|folder| folder.is_dir());
        let made = folders.filter_map(|folder| parse_name(folder.file_name()?.to_str()?).ok());
        made.chain(PROFILES.iter().map(|shipped| shipped.name.to_owned())).collect()
    }

    pub fn folder(&self) -> PathBuf {
        self.home.profiles().join(&self.name)
    }

    /// The libraries that were dropped in or added.
    pub fn plugins(&self) -> PathBuf {
        self.folder().join("plugins")
    }

    /// The libraries of the crates that were added.
    pub fn built(&self) -> PathBuf {
        self.folder().join("built")
    }

    pub fn patch_file(&self) -> PathBuf {
        self.folder().join(PATCH_FILE)
    }
}

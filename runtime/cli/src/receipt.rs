//! The record, beside a copied library, of where it came from.

use crate::files;
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use std::fs;
use std::path::{Path, PathBuf};

const FILE: &str = "source.json";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Receipt {
    version: u32,
    /// The name in the library's manifest.
    pub plugin: String,
    /// A path or a URL, for people.
    pub source: String,
    /// Where a crate's later builds appear.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub follows: Vec<PathBuf>,
}

impl Receipt {
    pub fn new(plugin: &str, source: String, follows: Vec<PathBuf>) -> Self {
        Self { version: VERSION, plugin: plugin.to_owned(), source, follows }
    }

    /// `None` if the folder has none.
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(FILE);
        let read = || -> Result<Self> {
            let json: serde_json::Value = serde_json::from_slice(&fs::read(&path)?)?;
            ensure!(json["version"] == VERSION, "its version is {}, and this tenon reads {VERSION}", json["version"]);
            Ok(serde_json::from_value(json)?)
        };
        path.exists().then(read).transpose().with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        files::replace(&folder.join(FILE), &serde_json::to_vec_pretty(self)?)
    }
}

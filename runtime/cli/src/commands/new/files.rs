//! The files of a new plugin.

use super::Kind;
use crate::cargo::MANIFEST;
use anyhow::{Context, Result, anyhow, ensure};
use clap::ValueEnum;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

/// From `build.rs`. Nothing reads these pages of the binary until a plugin is made.
static ARCHIVE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/scaffold.deflate"));
/// A fresh repository often has these, and then keeps its own.
const OPTIONAL: [&str; 2] = [".gitignore", "README.md"];
/// What `cargo init` has written by the time a member's files are.
const OF_CARGO: [&str; 2] = [MANIFEST, "src/lib.rs"];

/// Contents by relative path.
pub struct Files {
    texts: BTreeMap<String, String>,
    is_member: bool,
}

fn unpack() -> Result<BTreeMap<String, String>> {
    let bytes = miniz_oxide::inflate::decompress_to_vec(ARCHIVE).map_err(|error| anyhow!("{error}"))?;
    let text = String::from_utf8(bytes)?;
    let mut parts = text.split('\0').map(String::from);
    Ok(std::iter::from_fn(|| parts.next().zip(parts.next())).collect())
}

pub fn is_in_sdk(package: &str) -> Result<bool> {
    let Some(name) = package.strip_prefix("tenon-") else { return Ok(false) };
    Ok(unpack()?.contains_key(&format!("sdk/{name}/{MANIFEST}")))
}

/// The templates are those of a plugin named `my-plugin`.
pub fn fill(template: &str, name: &str) -> String {
    let parts = template.split("my-plugin").map(|part| part.replace("my_plugin", &name.replace('-', "_")));
    Vec::from_iter(parts).join(name)
}

impl Files {
    pub fn of(kind: Kind, name: &str, with_sdk: bool) -> Result<Self> {
        let archive = unpack()?;
        let under = |folder: &str| {
            let inside = archive.iter().filter_map(|(path, text)| Some((path.strip_prefix(folder)?, text.clone())));
            Vec::from_iter(inside.map(|(path, text)| (path.to_owned(), text)))
        };
        let template = |name: &str| archive[&format!("templates/{name}")].clone();
        let kind_name = kind.to_possible_value().context("the kind has no name")?;
        let own = under(&format!("templates/{}/", kind_name.get_name()));
        // In the templates, a `Cargo.toml` would make cargo take the folder for a package.
        let mut texts =
            BTreeMap::from_iter(own.into_iter().map(|(path, text)| (path.replace("package.toml", MANIFEST), text)));

        let add = if kind == Kind::C { "tenon plugin add build/my-plugin.so" } else { "tenon plugin add ." };
        texts.insert(
            "README.md".into(),
            template("README.md").replace("COMMANDS", &kind.commands()).replace("ADD", add),
        );
        texts.insert(".gitignore".into(), template("gitignore"));
        if kind != Kind::C {
            let more = match kind {
                Kind::Service => "my-plugin-api = { path = \"api\" }\n",
                Kind::Loop => "tenon-steps.workspace = true\n",
                _ => "",
            };
            let package =
                template("package.toml").replace("\n[dev-dependencies]", &format!("{more}\n[dev-dependencies]"));
            texts.insert(MANIFEST.into(), if with_sdk { package + &template("workspace.toml") } else { package });
        }
        texts.values_mut().for_each(|text| *text = fill(text, name));

        let copied: &[(&str, &str)] = match kind {
            Kind::C => &[("include/", "sdk/include/"), ("sdk/docs/", "sdk/docs/")],
            _ if with_sdk => &[("sdk/", "sdk/"), ("Cargo.lock", "Cargo.lock")],
            _ => &[],
        };
        for (from, to) in copied {
            texts.extend(under(from).into_iter().map(|(path, text)| (format!("{to}{path}"), text)));
        }
        Ok(Self { texts, is_member: !with_sdk })
    }

    /// Fails if one of them is in `folder` already.
    pub fn missing_from(mut self, folder: &Path) -> Result<Self> {
        let exists = |path: &str| folder.join(path).symlink_metadata().is_ok();
        self.texts.retain(|path, _| !(OPTIONAL.contains(&path.as_str()) && exists(path)));
        if let Some(taken) = self.texts.keys().find(|path| exists(path)) {
            anyhow::bail!("{} is there already; nothing was written", folder.join(taken).display());
        }
        Ok(self)
    }

    /// Writes all of them, or leaves none.
    pub fn write(&self, folder: &Path) -> Result<()> {
        let mut made = Vec::new();
        let written = self.texts.iter().try_for_each(|(path, text)| {
            let (file, replaces) = (folder.join(path), self.is_member && OF_CARGO.contains(&path.as_str()));
            create(&file, text, replaces, &mut made).with_context(|| format!("cannot write {}", file.display()))
        });
        if written.is_err() {
            made.iter().rev().for_each(|path| _ = fs::remove_file(path).or_else(|_| fs::remove_dir(path)));
        }
        written
    }
}

/// Adds each folder and file that it makes to `made`.
fn create(file: &Path, text: &str, replaces: bool, made: &mut Vec<PathBuf>) -> Result<()> {
    let missing = Vec::from_iter(file.ancestors().skip(1).take_while(|folder| !folder.exists()));
    for folder in missing.into_iter().rev() {
        fs::create_dir(folder)?;
        made.push(folder.to_owned());
    }
    ensure!(file.parent().is_some_and(Path::is_dir), "a file has the name of its folder");
    let mut opened = if replaces { File::create(file) } else { File::create_new(file) }?;
    made.push(file.to_owned());
    Ok(opened.write_all(text.as_bytes())?)
}

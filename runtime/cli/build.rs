//! Packs what `tenon new` writes: the templates, and the SDK that matches this build.
//!
//! `sdk/` holds links into the workspace, which `cargo package` replaces with copies. It would leave out a folder that
//! has a `Cargo.toml`, so each crate has two links: `NAME` to its `src`, and `NAME.toml`.
//!
//! The archive is deflated text: a path, a NUL, that file's contents, a NUL, and so on.

mod layout;

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};
use toml_edit::visit_mut::VisitMut;
use toml_edit::{Array, DocumentMut, Item, KeyMut, value};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[derive(Default)]
struct Archive(BTreeMap<String, String>);

fn main() -> Result<()> {
    layout::arrange()?;
    let mut archive = Archive::default();
    archive.add("templates", Path::new("templates"))?;
    for name in ["docs", "LICENSE-APACHE", "LICENSE-MIT"] {
        archive.add(&format!("sdk/{name}"), &follow(name)?)?;
    }
    archive.add("include", &follow("include")?)?;

    let mut crates = BTreeSet::new();
    let mut unvisited = Vec::from(["adapter", "harness", "http", "sdk", "spawn", "steps", "testing"].map(String::from));
    while let Some(name) = unvisited.pop() {
        if crates.insert(name.clone()) {
            unvisited.extend(archive.add_crate(&name)?);
        }
    }
    archive.0.insert("sdk/Cargo.toml".into(), workspace(&crates)?);
    archive.0.insert("Cargo.lock".into(), lock_file()?);

    let text = String::from_iter(archive.0.iter().flat_map(|(path, contents)| [path, "\0", contents, "\0"]));
    let file = Path::new(&env::var("OUT_DIR")?).join("scaffold.deflate");
    Ok(fs::write(file, miniz_oxide::deflate::compress_to_vec(text.as_bytes(), 6))?)
}

impl Archive {
    /// Adds a text file, or all those in a folder.
    fn add(&mut self, name: &str, path: &Path) -> Result<()> {
        println!("cargo::rerun-if-changed={}", path.display());
        if path.is_dir() {
            for entry in fs::read_dir(path)? {
                let entry = entry?;
                self.add(&format!("{name}/{}", entry.file_name().to_string_lossy()), &entry.path())?;
            }
        } else if let Ok(text) = String::from_utf8(fs::read(path)?)
            && !text.contains('\0')
        {
            self.0.insert(name.into(), text);
        }
        Ok(())
    }

    /// Adds the library of `tenon-NAME`, and names the crates of the workspace that it needs.
    fn add_crate(&mut self, name: &str) -> Result<Vec<String>> {
        let mut manifest = read_toml(&format!("crates/{name}.toml"))?;
        manifest.retain(|key, _| !["dev-dependencies", "test", "bench", "example"].contains(&key));
        self.add(&format!("sdk/{name}/src"), &follow(&format!("crates/{name}"))?)?;
        let mut needed = Dependencies::default();
        needed.visit_document_mut(&mut manifest);
        self.0.insert(format!("sdk/{name}/Cargo.toml"), manifest.to_string());
        Ok(needed.0)
    }
}

/// Collects a manifest's dependencies on Tenon's crates, and points those that have a path at a sibling.
#[derive(Default)]
struct Dependencies(Vec<String>);

impl VisitMut for Dependencies {
    fn visit_table_like_kv_mut(&mut self, key: KeyMut<'_>, item: &mut Item) {
        let Some(name) = key.get().strip_prefix("tenon-") else { return self.visit_item_mut(item) };
        if item.get("path").is_some() {
            item["path"] = value(format!("../{name}"));
        }
        self.0.push(name.into());
    }
}

/// Where a link in `sdk/` leads. Where git cannot make links, it writes each as a file that holds its target.
fn follow(name: &str) -> Result<PathBuf> {
    let link = Path::new("sdk").join(name);
    if !link.exists() {
        return Err(format!("the SDK needs the link {}; see build.rs", link.display()).into());
    }
    println!("cargo::rerun-if-changed={}", link.display());
    let target = fs::read_to_string(&link).ok().filter(|text| text.starts_with("../"));
    Ok(target.map_or(link.clone(), |target| link.with_file_name(target)))
}

fn read_toml(name: &str) -> Result<DocumentMut> {
    let file = follow(name)?;
    println!("cargo::rerun-if-changed={}", file.display());
    Ok(fs::read_to_string(file)?.parse()?)
}

/// The root manifest, with only these crates as its members.
fn workspace(crates: &BTreeSet<String>) -> Result<String> {
    let mut root = read_toml("workspace.toml")?;
    root.retain(|key, _| key == "workspace");
    let workspace = root["workspace"].as_table_mut().ok_or("there is no [workspace]")?;
    workspace.remove("exclude");
    workspace["members"] = value(Array::from_iter(crates));
    let dependencies = workspace["dependencies"].as_table_mut().ok_or("there are no [workspace.dependencies]")?;
    dependencies.retain(|key, dependency| match key.strip_prefix("tenon-").filter(|name| crates.contains(*name)) {
        Some(name) => {
            dependency["path"] = value(name);
            true
        }
        None => dependency.get("path").is_none(),
    });
    Ok(root.to_string())
}

/// The versions that this build was tested with. Cargo keeps those that a crate needs.
fn lock_file() -> Result<String> {
    let mut lock = read_toml("workspace.lock")?;
    let packages = lock["package"].as_array_of_tables_mut().ok_or("the lock file has no packages")?;
    packages.retain(|package| package.contains_key("source"));
    Ok(lock.to_string())
}

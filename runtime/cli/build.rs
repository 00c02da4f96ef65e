//! Packs what `tenon new` writes: the templates, and the SDK that matches this build.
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

/// The crates that a new plugin may use. What they need is packed with them.
const OFFERED: [&str; 7] = ["adapter", "harness", "http", "sdk", "spawn", "steps", "testing"];

#[derive(Default)]
struct Archive(BTreeMap<String, String>);

/// The repository's sources.
struct Workspace {
    root: PathBuf,
    manifest: DocumentMut,
}

fn main() -> Result<()> {
    layout::arrange()?;
    let workspace = Workspace::find()?;
    let mut archive = Archive::default();
    archive.add("templates", Path::new("templates"))?;
    for name in ["docs", "LICENSE-APACHE", "LICENSE-MIT"] {
        archive.add(&format!("sdk/{name}"), &workspace.root.join(name))?;
    }
    archive.add("include", &workspace.root.join("plugin-sdk/abi/include"))?;

    let mut crates = BTreeSet::new();
    let mut unvisited = Vec::from(OFFERED.map(|name| Dependency { name: name.into(), folder: None }));
    while let Some(Dependency { name, folder }) = unvisited.pop() {
        if crates.insert(name.clone()) {
            let folder = folder.map_or_else(|| workspace.folder_of(&name), Ok)?;
            unvisited.extend(archive.add_crate(&name, &folder)?);
        }
    }
    archive.0.insert("sdk/Cargo.toml".into(), workspace.manifest_for(&crates)?);
    archive.0.insert("Cargo.lock".into(), workspace.lock_file()?);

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

    /// Adds the library of `tenon-NAME`, and returns the crates of the workspace that it needs.
    fn add_crate(&mut self, name: &str, folder: &Path) -> Result<Vec<Dependency>> {
        let mut manifest = read_toml(&folder.join("Cargo.toml"))?;
        manifest.retain(|key, _| !["dev-dependencies", "test", "bench", "example"].contains(&key));
        self.add(&format!("sdk/{name}/src"), &folder.join("src"))?;
        let mut dependencies = Dependencies { folder, found: Vec::new() };
        dependencies.visit_document_mut(&mut manifest);
        self.0.insert(format!("sdk/{name}/Cargo.toml"), manifest.to_string());
        Ok(dependencies.found)
    }
}

struct Dependency {
    /// Without `tenon-`.
    name: String,
    /// None if it is the workspace that says where.
    folder: Option<PathBuf>,
}

/// Collects a manifest's dependencies on Tenon's crates, and points those that have a path at a sibling.
struct Dependencies<'a> {
    folder: &'a Path,
    found: Vec<Dependency>,
}

impl VisitMut for Dependencies<'_> {
    fn visit_table_like_kv_mut(&mut self, key: KeyMut<'_>, item: &mut Item) {
        let Some(name) = key.get().strip_prefix("tenon-") else { return self.visit_item_mut(item) };
        let folder = item.get("path").and_then(Item::as_str).map(|path| self.folder.join(path));
        if folder.is_some() {
            item["path"] = value(format!("../{name}"));
        }
        self.found.push(Dependency { name: name.into(), folder });
    }
}

impl Workspace {
    /// A packaged crate has no repository around it, so `.ci/package` gives it a copy.
    fn find() -> Result<Self> {
        let root = PathBuf::from(if Path::new("workspace").is_dir() { "workspace" } else { "../.." });
        Ok(Self { manifest: read_toml(&root.join("Cargo.toml"))?, root })
    }

    fn folder_of(&self, name: &str) -> Result<PathBuf> {
        let dependency = self.manifest["workspace"]["dependencies"].get(format!("tenon-{name}"));
        let path = dependency.and_then(|dependency| dependency.get("path")?.as_str());
        Ok(self.root.join(path.ok_or(format!("the workspace has no path for tenon-{name}"))?))
    }

    /// The root manifest, with only these crates as its members.
    fn manifest_for(&self, crates: &BTreeSet<String>) -> Result<String> {
        let mut root = self.manifest.clone();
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
    fn lock_file(&self) -> Result<String> {
        let mut lock = read_toml(&self.root.join("Cargo.lock"))?;
        let packages = lock["package"].as_array_of_tables_mut().ok_or("the lock file has no packages")?;
        packages.retain(|package| package.contains_key("source"));
        Ok(lock.to_string())
    }
}

fn read_toml(file: &Path) -> Result<DocumentMut> {
    println!("cargo::rerun-if-changed={}", file.display());
    let text = fs::read_to_string(file).map_err(|error| format!("cannot read {}: {error}", file.display()))?;
    Ok(text.parse()?)
}

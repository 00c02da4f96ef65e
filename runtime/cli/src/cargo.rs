//! Asks cargo about plugins' crates, and has them built. What it and the compiler say goes to stderr.

mod build;

pub use build::{Built, Running};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use std::collections::BTreeSet;
use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub const MANIFEST: &str = "Cargo.toml";
const NO_CARGO: &str = "cannot run `cargo`; building a crate needs Rust";

/// A folder with a `Cargo.toml`.
pub struct Crate {
    pub folder: PathBuf,
    pub running: Running,
}

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
    workspace_root: PathBuf,
}

#[derive(Deserialize)]
struct Package {
    id: String,
    manifest_path: PathBuf,
    targets: Vec<Target>,
    dependencies: Vec<Dependency>,
}

#[derive(Deserialize)]
struct Target {
    name: String,
    crate_types: Vec<String>,
}

#[derive(Deserialize)]
struct Dependency {
    name: String,
    path: Option<PathBuf>,
    kind: Option<String>,
}

/// What plugins are built from and into.
#[derive(Default)]
pub struct Layout {
    /// Cargo's ids of the plugins' packages.
    pub plugins: Vec<String>,
    /// The names of their libraries' files.
    pub libraries: Vec<String>,
    /// Their folders, and those of their path dependencies.
    pub packages: BTreeSet<PathBuf>,
    /// The manifests of those folders' workspaces.
    pub workspaces: BTreeSet<PathBuf>,
}

impl Target {
    fn is_plugin(&self) -> bool {
        self.crate_types.iter().any(|kind| kind == "cdylib")
    }
}

impl Package {
    fn is_in(&self, folder: &Path) -> bool {
        is_manifest_of(&self.manifest_path, folder)
    }

    fn folder(&self) -> &Path {
        self.manifest_path.parent().unwrap_or(&self.manifest_path)
    }

    fn library(&self) -> Option<String> {
        let target = self.targets.iter().find(|target| target.is_plugin())?;
        Some(format!("{DLL_PREFIX}{}{DLL_SUFFIX}", target.name.replace('-', "_")))
    }

    /// A workspace may have libraries for other purposes too.
    fn is_plugin(&self) -> bool {
        self.library().is_some() && self.dependencies.iter().any(|dependency| dependency.name == "tenon-sdk")
    }
}

impl Crate {
    pub fn at(folder: &Path) -> Result<Self> {
        ensure!(folder.join(MANIFEST).is_file(), "{} is no crate: it has no {MANIFEST}", folder.display());
        Ok(Self { folder: real_path(folder)?, running: Running::default() })
    }

    /// That of the one plugin in its folder.
    pub fn layout(&self) -> Result<Layout> {
        let found = metadata(&self.folder)?;
        let own = self.own_among(&found.packages)?.id.clone();
        Ok(layout_of(found, |package| package.id == own))
    }

    /// At the root of a workspace, that of all its plugins.
    pub fn whole_layout(&self) -> Result<Layout> {
        let found = metadata(&self.folder)?;
        let is_root = is_manifest_of(&found.workspace_root.join(MANIFEST), &self.folder);
        let is_wanted = |package: &Package| {
            (is_root && package.is_plugin()) || (package.is_in(&self.folder) && package.library().is_some())
        };
        if !found.packages.iter().any(is_wanted) {
            self.own_among(&found.packages)?;
        }
        Ok(layout_of(found, is_wanted))
    }

    fn own_among<'a>(&self, packages: &'a [Package]) -> Result<&'a Package> {
        let (folder, needs) = (self.folder.display(), "needs `crate-type = [\"cdylib\"]` under `[lib]`");
        let Some(package) = packages.iter().find(|package| package.is_in(&self.folder)) else {
            let plugins = packages.iter().filter(|package| package.is_plugin());
            let listed: String = plugins.map(|package| format!("\n  {}", package.folder().display())).collect();
            ensure!(
                !listed.is_empty(),
                "the workspace {folder} has no plugin; one depends on `tenon-sdk`, and {needs}"
            );
            bail!("{folder} is a workspace; name the folder of one plugin{listed}");
        };
        ensure!(package.library().is_some(), "{folder} builds no plugin; its {MANIFEST} {needs}");
        Ok(package)
    }
}

fn layout_of(Metadata { mut packages, workspace_root }: Metadata, is_wanted: impl Fn(&Package) -> bool) -> Layout {
    let (mut layout, mut unvisited) = (Layout::default(), Vec::new());
    layout.workspaces.insert(workspace_root.join(MANIFEST));
    for package in packages.iter().filter(|package| is_wanted(package)) {
        layout.plugins.push(package.id.clone());
        layout.libraries.extend(package.library());
        unvisited.push(package.folder().to_owned());
    }
    while let Some(folder) = unvisited.pop() {
        if !layout.packages.insert(folder.clone()) {
            continue;
        }
        // A dependency with a broken manifest is still watched, and the build says what is wrong.
        if !packages.iter().any(|package| package.is_in(&folder))
            && let Ok(found) = metadata(&folder)
        {
            packages.extend(found.packages);
            layout.workspaces.insert(found.workspace_root.join(MANIFEST));
        }
        let package = packages.iter().find(|package| package.is_in(&folder));
        let dependencies = package.into_iter().flat_map(|package| &package.dependencies);
        let built = dependencies.filter(|dependency| dependency.kind.as_deref() != Some("dev"));
        unvisited.extend(built.filter_map(|dependency| dependency.path.clone()));
    }
    layout
}

/// Has cargo start a library in `folder`, and list it in the workspace around it.
pub fn add_member(folder: &Path, name: &str) -> Result<()> {
    let existing = folder.ancestors().find(|above| above.is_dir()).unwrap_or(folder);
    let verb = if existing == folder { "init" } else { "new" };
    stdout(cargo(existing).args([verb, "--lib", "--vcs=none", "--name", name]).arg(folder)).map(drop)
}

/// Cargo does not take the verbatim paths that Windows gives as canonical.
pub fn real_path(path: &Path) -> std::io::Result<PathBuf> {
    if cfg!(windows) { std::path::absolute(path) } else { path.canonicalize() }
}

fn is_manifest_of(manifest: &Path, folder: &Path) -> bool {
    let is_alias =
        |parent: &Path| parent.canonicalize().is_ok_and(|real| folder.canonicalize().is_ok_and(|it| it == real));
    manifest.parent().is_some_and(|parent| parent == folder || is_alias(parent))
}

/// It runs in the crate's folder, which decides the toolchain and cargo's configuration.
fn cargo(folder: &Path) -> Command {
    let mut command = Command::new("cargo");
    command.current_dir(folder).stdin(Stdio::null());
    command
}

fn stdout(cargo: &mut Command) -> Result<Vec<u8>> {
    let output = cargo.output().context(NO_CARGO)?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim_end());
    Ok(output.stdout)
}

fn metadata(folder: &Path) -> Result<Metadata> {
    let json = stdout(cargo(folder).args(["metadata", "--no-deps", "--format-version=1"]))?;
    serde_json::from_slice(&json).context("cannot read cargo's metadata")
}

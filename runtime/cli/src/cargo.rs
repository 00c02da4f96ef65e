//! Asks cargo about a plugin's crate, and has it built. Cargo's own messages go straight to stderr.

use crate::stop::Stop;
use anyhow::{Context, Result, bail, ensure};
use parking_lot::Mutex;
use serde::Deserialize;
use std::collections::BTreeSet;
use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

pub const MANIFEST: &str = "Cargo.toml";
const NO_CARGO: &str = "cannot run `cargo`; building a crate needs Rust";

/// A folder with a `Cargo.toml`.
pub struct Crate {
    pub folder: PathBuf,
    running: Arc<Mutex<Option<Child>>>,
}

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
    workspace_root: PathBuf,
}

#[derive(Deserialize)]
struct Package {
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
    path: Option<PathBuf>,
    kind: Option<String>,
}

#[derive(Deserialize)]
struct Artifact {
    manifest_path: PathBuf,
    target: Target,
    filenames: Vec<PathBuf>,
}

/// What a crate is built from and into.
#[derive(Default)]
pub struct Layout {
    /// The name of its library's file.
    pub library: String,
    /// Its folder, and those of its path dependencies.
    pub packages: BTreeSet<PathBuf>,
    /// The manifests of their workspaces.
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
}

impl Crate {
    pub fn at(folder: &Path) -> Result<Self> {
        ensure!(folder.join(MANIFEST).is_file(), "{} is no crate: it has no {MANIFEST}", folder.display());
        // Cargo does not take the verbatim paths that Windows gives as canonical.
        let folder = if cfg!(windows) { std::path::absolute(folder) } else { folder.canonicalize() }?;
        Ok(Self { folder, running: Arc::default() })
    }

    /// Ends the build that is running when `stop` is requested.
    pub fn stop_with(&self, stop: &Stop) {
        let running = self.running.clone();
        stop.on_request(move || running.lock().iter_mut().for_each(|cargo| drop(cargo.kill())));
    }

    pub fn layout(&self) -> Result<Layout> {
        let Metadata { mut packages, workspace_root } = metadata(&self.folder)?;
        let mut layout = Layout { library: self.library_among(&packages)?, ..Layout::default() };
        layout.workspaces.insert(workspace_root.join(MANIFEST));
        let mut unvisited = vec![self.folder.clone()];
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
        Ok(layout)
    }

    fn library_among(&self, packages: &[Package]) -> Result<String> {
        let folder = self.folder.display();
        let Some(package) = packages.iter().find(|package| package.is_in(&self.folder)) else {
            let plugins = packages.iter().filter(|package| package.targets.iter().any(Target::is_plugin));
            let folders = plugins.filter_map(|package| package.manifest_path.parent());
            let listed: String = folders.map(|folder| format!("\n  {}", folder.display())).collect();
            bail!("{folder} is a workspace; name the folder of one plugin{listed}");
        };
        let target = package.targets.iter().find(|target| target.is_plugin()).with_context(|| {
            format!("{folder} builds no plugin; its {MANIFEST} needs `crate-type = [\"cdylib\"]` under `[lib]`")
        })?;
        Ok(format!("{DLL_PREFIX}{}{DLL_SUFFIX}", target.name.replace('-', "_")))
    }

    /// Builds the library, and gives its path.
    pub fn build(&self, arguments: &[&str]) -> Result<PathBuf> {
        let mut command = cargo(&self.folder);
        command.args(["build", "--lib", "--message-format=json-render-diagnostics"]).args(arguments);
        let mut child = command.stdout(Stdio::piped()).spawn().context(NO_CARGO)?;
        let messages = BufReader::new(child.stdout.take().expect("it is piped")).lines().map_while(Result::ok);
        *self.running.lock() = Some(child);
        let artifacts = messages.filter(|line| line.contains("cdylib")).flat_map(|line| serde_json::from_str(&line));
        let library = artifacts
            .filter(|built: &Artifact| built.target.is_plugin() && is_manifest_of(&built.manifest_path, &self.folder))
            .flat_map(|built| built.filenames)
            .filter(|file| tenon_loader::is_library_name(file))
            .last();
        let status = self.running.lock().take().expect("one build runs at a time").wait()?;
        ensure!(status.success(), "cargo could not build {}", self.folder.display());
        library.with_context(|| format!("cargo built no library from {}", self.folder.display()))
    }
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

fn metadata(folder: &Path) -> Result<Metadata> {
    let output = cargo(folder).args(["metadata", "--no-deps", "--format-version=1"]).output().context(NO_CARGO)?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim_end());
    serde_json::from_slice(&output.stdout).context("cannot read cargo's metadata")
}

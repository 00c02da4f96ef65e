//! `tenon pack`: a crate as one stripped file that tells nothing of the machine that built it.

mod build;

use crate::files;
use crate::home::PATCH_FILE;
use crate::output;
use anyhow::{Context, Result, bail, ensure};
use build::{Package, Release};
use std::fs;
use std::path::{Path, PathBuf};
use tenon_loader::{LibraryFile, signature_path};
use tenon_runtime::Runtime;

#[derive(clap::Args)]
pub struct Args {
    /// The plugin's crate
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// The Rust target to build for [default: this machine's]
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
    /// The folder to put the file in [default: dist in the crate]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Pack it even if it mentions a folder of this machine
    #[arg(long)]
    allow_paths: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let package = Package::at(&args.dir)?;
    let mut release = Release::of(&package);
    // Only the plugin's own code knows its schema, so a first build runs here, and a second one carries the answer.
    let mut file = release.build()?;
    (release.config_schema, release.target) = (config_schema(&file)?, args.target.clone());
    if release.config_schema.is_some() || release.target.is_some() {
        file = release.build()?;
    }
    check(&file, &release)?;
    if let Some(path) = package.path_in(file.bytes()).filter(|_| !args.allow_paths) {
        bail!(
            "the library mentions {}; look for `env!(\"CARGO_MANIFEST_DIR\")` and the like, build C with \
             `-ffile-prefix-map`, or give --allow-paths",
            path.display()
        );
    }

    let folder = args.out.clone().unwrap_or_else(|| args.dir.join("dist"));
    let packed = folder.join(file_name(&file));
    fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let is_news = fs::read(&packed).map_or(true, |old| old != file.bytes());
    files::create(&packed, file.bytes(), 0o644, true)?;
    if is_news && signature_path(&packed).exists() {
        output::note(format_args!("{} is for the previous file; sign again", signature_path(&packed).display()));
    }
    let glibc = file.glibc().map(|version| format!(", glibc {version} or later")).unwrap_or_default();
    output::note(format_args!("{} KiB, for {}{glibc}", file.bytes().len().div_ceil(1024), file.platform()));
    output::print(packed.display())
}

fn config_schema(file: &LibraryFile) -> Result<Option<String>> {
    let folder = file.path().parent().unwrap_or(Path::new("."));
    let runtime = Runtime::builder().trust_folder(folder).start()?;
    Ok(runtime.load(file.path())?.config_schema().map(str::to_owned))
}

fn check(file: &LibraryFile, release: &Release<'_>) -> Result<()> {
    let embedded = file.embedded();
    ensure!(!file.manifest().panic_aborts, "it is built with `panic=abort`, which no host loads; see RUSTFLAGS");
    ensure!(
        embedded.config_schema == release.config_schema.as_deref(),
        "the library did not take its config schema; build it with `#[tenon_sdk::plugin]` of a newer SDK"
    );
    ensure!(
        embedded.patch.is_some() || !release.package.folder.join(PATCH_FILE).exists(),
        "{PATCH_FILE} is newer than the build; add `patch = \"{PATCH_FILE}\"` to the plugin's attribute"
    );
    Ok(())
}

/// Such as `acme-1.2.0-x86_64-linux.so`.
fn file_name(file: &LibraryFile) -> String {
    let (manifest, extension) = (file.manifest(), file.path().extension().unwrap_or_default().display());
    let stem = format!("{}-{}-{}", manifest.name.trim_start_matches('@'), manifest.version, file.platform());
    format!("{}.{extension}", stem.replace(['/', '\\'], "-"))
}

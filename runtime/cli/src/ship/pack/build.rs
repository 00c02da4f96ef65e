//! The cargo builds that `tenon pack` makes.

use crate::home;
use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use tenon_abi::embedded::CONFIG_SCHEMA_VARIABLE;
use tenon_loader::{LibraryFile, is_library_name};

/// Each is given as `--config profile.release.…`. The rest of that profile is the author's.
const PROFILE: [&str; 3] = ["strip=true", "debug=false", "panic=\"unwind\""];

pub struct Package {
    pub folder: PathBuf,
    id: String,
    target_folder: PathBuf,
    /// Folders of this machine, each after those that contain it, and what the library calls them instead.
    private: Vec<(PathBuf, String)>,
}

impl Package {
    pub fn at(folder: &Path) -> Result<Self> {
        ensure!(folder.join("Cargo.toml").is_file(), "{} is no crate: it has no Cargo.toml", folder.display());
        let metadata: Value = serde_json::from_slice(&stdout(cargo(folder).args(["metadata", "--format-version=1"]))?)?;
        let path = |value: &Value| PathBuf::from(value.as_str().unwrap_or_default());
        let folder_of = |package: &Value| path(&package["manifest_path"]).parent().map(Path::to_owned);
        let packages = || metadata["packages"].as_array().into_iter().flatten();
        let package = packages().find(|package| package["id"] == metadata["resolve"]["root"]);
        let package =
            package.with_context(|| format!("{} is a workspace; name one of its crates", folder.display()))?;
        let mut kinds =
            package["targets"].as_array().into_iter().flatten().filter_map(|it| it["crate_types"].as_array());
        ensure!(
            kinds.any(|kinds| kinds.contains(&json!("cdylib"))),
            "{} builds no plugin; put `crate-type = [\"cdylib\"]` under `[lib]` in its Cargo.toml",
            folder.display()
        );

        let target_folder = path(&metadata["target_directory"]).join("tenon-pack");
        let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or_else(|| "rustc".into()));
        let sysroot = String::from_utf8(stdout(rustc.arg("--print=sysroot").current_dir(folder))?)?;
        let general = [
            (home::user_home(), "home"),
            (env::var_os("CARGO_HOME").map(PathBuf::from).or(home::user_home().map(|it| it.join(".cargo"))), "cargo"),
            (Some(sysroot.trim_end().into()), "rust"),
            (Some(path(&metadata["workspace_root"])), "workspace"),
            (Some(target_folder.clone()), "target"),
        ];
        let local = packages().filter(|package| package["source"].is_null());
        let local = local.map(|package| (folder_of(package), package["name"].as_str().unwrap_or_default()));
        let mut private = Vec::from_iter(general.into_iter().chain(local).filter_map(|(folder, name)| {
            Some((folder.filter(|folder| folder.is_absolute() && folder.parent().is_some())?, name.to_owned()))
        }));
        private.sort_by_key(|(folder, _)| folder.components().count());
        let id = package["id"].as_str().unwrap_or_default().to_owned();
        Ok(Self { folder: folder_of(package).unwrap_or_default(), id, target_folder, private })
    }

    /// A folder of this machine that `bytes` mention. One as short as `/src` or `/root` is a part of too many harmless
    /// texts to be sought.
    pub fn path_in(&self, bytes: &[u8]) -> Option<&Path> {
        let mut telling =
            self.private.iter().rev().map(|(folder, _)| folder.as_path()).filter(|it| it.iter().count() > 2);
        telling.find(|folder| memchr::memmem::find(bytes, folder.as_os_str().as_encoded_bytes()).is_some())
    }
}

pub struct Release<'a> {
    pub package: &'a Package,
    pub target: Option<String>,
    pub config_schema: Option<String>,
}

impl<'a> Release<'a> {
    pub fn of(package: &'a Package) -> Self {
        Self { package, target: None, config_schema: None }
    }

    /// Cargo takes flags from the `target` tables of its configuration or, if those have none, from `build`. Only the
    /// result tells which of them the author uses, and so which ours have to join.
    pub fn build(&self) -> Result<LibraryFile> {
        let file = self.build_with_flags_in("build")?;
        file.check_reloadable()?;
        if self.package.path_in(file.bytes()).is_none() {
            return Ok(file);
        }
        self.build_with_flags_in("target.'cfg(all())'")
    }

    fn build_with_flags_in(&self, table: &str) -> Result<LibraryFile> {
        let Package { folder, id, target_folder, .. } = self.package;
        let mut cargo = cargo(folder);
        cargo.args(["rustc", "--release", "--lib", "--message-format=json-render-diagnostics", "--target-dir"]);
        cargo.arg(target_folder).args(self.target.iter().map(|target| format!("--target={target}")));
        cargo.args(PROFILE.map(|setting| format!("--config=profile.release.{setting}")));
        cargo.env_remove(CONFIG_SCHEMA_VARIABLE).envs(self.config_schema.iter().map(|it| (CONFIG_SCHEMA_VARIABLE, it)));
        self.hide_paths(&mut cargo, table);
        if self.target.as_ref().map_or(cfg!(target_vendor = "apple"), |target| target.contains("-apple-")) {
            // A Mach-O library names itself, by default with the path that it was linked at.
            cargo.args(["--", "-Clink-arg=-install_name", "-Clink-arg=@rpath/plugin.dylib"]);
        }
        let messages = stdout(&mut cargo)?;
        let messages = serde_json::Deserializer::from_slice(&messages).into_iter::<Value>().map_while(Result::ok);
        let files = messages.filter(|it| it["package_id"] == **id).filter_map(|it| it["filenames"].as_array().cloned());
        let library =
            files.flatten().filter_map(|file| file.as_str().map(PathBuf::from)).find(|it| is_library_name(it));
        Ok(LibraryFile::read(library.context("cargo has built no library")?)?)
    }

    /// Adds to the author's compiler flags, wherever cargo takes them from.
    fn hide_paths(&self, cargo: &mut Command, table: &str) {
        let remap = |(folder, name): &(PathBuf, String)| format!("--remap-path-prefix={}={name}", folder.display());
        let flags = Vec::from_iter(self.package.private.iter().map(remap));
        let encoded = env::var("CARGO_ENCODED_RUSTFLAGS");
        match encoded.or_else(|_| env::var("RUSTFLAGS").map(|flags| flags.replace(char::is_whitespace, "\x1f"))) {
            Ok(own) => {
                let all = own.split('\x1f').filter(|flag| !flag.is_empty()).chain(flags.iter().map(String::as_str));
                cargo.env("CARGO_ENCODED_RUSTFLAGS", Vec::from_iter(all).join("\x1f"))
            }
            Err(_) => cargo.arg(format!("--config={table}.rustflags={}", json!(flags))),
        };
    }
}

fn cargo(folder: &Path) -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.current_dir(folder);
    cargo
}

fn stdout(command: &mut Command) -> Result<Vec<u8>> {
    let program = command.get_program().display().to_string();
    let output = command.stderr(Stdio::inherit()).output().with_context(|| format!("cannot run {program}"))?;
    ensure!(output.status.success(), "{program} failed, so nothing was packed");
    Ok(output.stdout)
}

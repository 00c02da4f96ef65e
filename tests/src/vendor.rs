//! Builds as a vendor makes them: outside this workspace, and by other compilers.

use crate::{checkout, skip};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// A folder with `bin/cargo` and `bin/rustc`.
pub struct Toolchain(PathBuf);

impl Toolchain {
    /// The one that an environment variable names. Without it the test is skipped.
    pub fn named(variable: &str) -> Option<Self> {
        let toolchain = std::env::var_os(variable).map(|folder| Self(folder.into()));
        if toolchain.is_none() {
            skip(&format!("{variable} names no Rust toolchain; see .ci/install.d/shipping.sh"));
        }
        toolchain
    }

    /// The one that built the tests.
    pub fn of_host() -> Self {
        Self(Path::new(env!("CARGO")).ancestors().nth(2).expect("cargo is in a `bin` folder").into())
    }

    /// Its `rustc`.
    pub fn rustc(&self) -> Command {
        Command::new(self.0.join("bin/rustc"))
    }

    /// Its `cargo`, which uses its `rustc`.
    pub fn cargo(&self) -> Command {
        let mut cargo = Command::new(self.0.join("bin/cargo"));
        cargo.env("RUSTC", self.rustc().get_program());
        cargo
    }

    /// 88 for Rust 1.88.
    pub fn minor_version(&self) -> u32 {
        let version = self.rustc().arg("--version").output().expect("rustc runs").stdout;
        String::from_utf8_lossy(&version).split('.').nth(1).and_then(|minor| minor.parse().ok()).expect("a version")
    }
}

/// Makes `folder` a crate of its own with the source of `fixture-vendor`. `more` continues its `[dependencies]`.
pub fn vendor_crate(folder: &Path, more: &str) -> PathBuf {
    let (sdk, stamp) = (checkout().join("plugin-sdk/sdk"), checkout().join("tests/fixtures/stamp"));
    let manifest = format!(
        "[package]\nname = \"vendor\"\nversion = \"1.2.3\"\nedition = \"2024\"\n[lib]\ncrate-type = [\"cdylib\"]\n\
         [workspace]\n[dependencies]\ntenon-sdk.path = {sdk:?}\nfixture-stamp.path = {stamp:?}\n{more}"
    );
    fs::create_dir_all(folder.join("src")).expect("the folder is writable");
    fs::write(folder.join("Cargo.toml"), manifest).expect("the folder is writable");
    for file in ["src/lib.rs", "src/allocator.rs", "cordis.patch.yml", "client.js"] {
        fs::copy(checkout().join("tests/fixtures/vendor").join(file), folder.join(file)).expect("the fixture exists");
    }
    folder.to_owned()
}

use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use tempfile::TempDir;
use tenon_tests::vendor::{Toolchain, vendor_crate};

/// A working folder with a home in it.
pub struct Desk(TempDir);

impl Desk {
    pub fn new() -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        fs::create_dir_all(desk.path("home/plugins")).unwrap();
        desk
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn command(&self, program: &str, words: &str) -> Command {
        let mut command = Command::new(program);
        command.args(words.split_whitespace()).current_dir(&self.0).stdin(Stdio::null());
        command.env("TENON_HOME", self.path("home")).env_remove("TENON_KEY_PASSWORD");
        command
    }

    pub fn tenon(&self, words: &str) -> Command {
        self.command(env!("CARGO_BIN_EXE_tenon"), words)
    }

    pub fn inspect(&self, file: impl AsRef<Path>) -> Value {
        serde_json::from_str(&self.tenon("inspect --json").arg(file.as_ref()).succeeds()).unwrap()
    }

    /// `tenon pack` on the vendor's crate, into `dist`.
    pub fn pack(&self, vendor: &Vendor, words: &str) -> Command {
        let mut pack = self.tenon(&format!("pack --out dist {words}"));
        pack.arg(&vendor.folder).env("CARGO_TARGET_DIR", vendor.folder.join("target"));
        pack.env("CARGO", vendor.toolchain.cargo().get_program()).env("RUSTC", vendor.toolchain.rustc().get_program());
        pack
    }
}

/// The vendor's crate. The tests share its builds, so one has it at a time.
pub struct Vendor {
    pub folder: PathBuf,
    pub toolchain: Toolchain,
    _turn: MutexGuard<'static, ()>,
}

impl Vendor {
    pub fn take() -> Option<Self> {
        static TURN: Mutex<()> = Mutex::new(());
        let (toolchain, _turn) =
            (Toolchain::named("TENON_CROSS_RUST")?, TURN.lock().unwrap_or_else(PoisonError::into_inner));
        // Unoptimised only to be quick. `pack` has to overrule the other two settings.
        let more = "serde = \"1\"\n[profile.release]\nopt-level = 0\ndebug = true\npanic = \"abort\"";
        Some(Self { folder: vendor_crate(&scratch().join("packed"), more), toolchain, _turn })
    }

    /// A cargo command on the `tenon` program, without its optional parts, for another system.
    pub fn cargo_on_host(&self, verb: &str, target: &str) -> Command {
        let mut cargo = self.toolchain.cargo();
        cargo.args([verb, "--package=tenon-cli", "--no-default-features", "--target", target, "--target-dir"]);
        cargo.arg(scratch().join("cross")).env("CARGO_PROFILE_DEV_DEBUG", "false").env("CARGO_INCREMENTAL", "0");
        cargo
    }
}

pub fn scratch() -> &'static Path {
    Path::new(env!("CARGO_TARGET_TMPDIR"))
}

pub fn is_installed(program: &str) -> bool {
    let found = std::env::split_paths(&std::env::var_os("PATH").unwrap()).any(|folder| folder.join(program).exists());
    if !found {
        tenon_tests::skip(&format!("{program} is not installed"));
    }
    found
}

pub trait Outcome {
    /// Its stdout, trimmed.
    fn succeeds(&mut self) -> String;
    fn fails_with(&mut self, cause: &str);
}

impl Outcome for Command {
    #[track_caller]
    fn succeeds(&mut self) -> String {
        let output = self.output().unwrap();
        assert!(output.status.success(), "{self:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    #[track_caller]
    fn fails_with(&mut self, cause: &str) {
        let output = self.output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && errors.contains(cause), "{self:?} lacks {cause:?}: {errors}");
    }
}

#[track_caller]
pub fn assert_describes_the_vendor(facts: &Value, target: &str) {
    assert_eq!([&facts["name"], &facts["version"], &facts["target"]], ["vendor", "1.2.3", target]);
    assert_eq!(facts["config"]["properties"]["currency"]["description"], "What prices are in.");
    assert_eq!(facts["patch"], include_str!("../../../../tests/fixtures/vendor/cordis.patch.yml"));
    assert_eq!(facts["assets"]["client.js"], include_bytes!("../../../../tests/fixtures/vendor/client.js").len());
}

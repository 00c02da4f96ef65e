//! Real libraries, built by cargo when a test first asks for them.

use fixture_stamp::{CAPACITY, MARKER};
use std::collections::BTreeMap;
use std::env::consts::DLL_EXTENSION;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, PoisonError};

/// The root of the workspace.
pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the tests are inside the workspace")
}

/// One cargo build of one of the workspace's packages.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cargo(Vec<String>);

impl Cargo {
    /// A debug build of `package`.
    pub fn package(package: &str) -> Self {
        Self(["build", "--package", package].map(String::from).into())
    }

    /// A debug build of a package that is a plain `lib`, such as a built-in plugin, as a `cdylib`.
    pub fn builtin(package: &str) -> Self {
        Self(["rustc", "--package", package, "--crate-type", "cdylib"].map(String::from).into())
    }

    /// Adds arguments, such as `--features x`. They are split at spaces.
    pub fn with(mut self, arguments: &str) -> Self {
        self.0.extend(arguments.split_whitespace().map(String::from));
        self
    }

    /// Builds the package's `cdylib`, once in each process.
    pub fn library(self) -> Library {
        static BUILT: Mutex<BTreeMap<Cargo, Library>> = Mutex::new(BTreeMap::new());
        let mut built = BUILT.lock().unwrap_or_else(PoisonError::into_inner);
        built.entry(self).or_insert_with_key(Self::build).clone()
    }

    /// Builds the package's binary, and gives its path.
    pub fn program(self) -> PathBuf {
        let executable = |message: serde_json::Value| message["executable"].as_str().map(PathBuf::from);
        self.messages().into_iter().filter_map(executable).next_back().expect("the package has a binary")
    }

    fn build(&self) -> Library {
        // Builds of one package with other features have the same path, so none may run until this one is read.
        let lock = File::create(std::env::current_exe().expect("a test has a path").with_file_name("fixtures.lock"))
            .expect("the target folder is writable");
        lock.lock().expect("the target folder supports locks");
        let files = self.messages().into_iter().filter_map(|message| message["filenames"].as_array().cloned());
        let files = files.flatten().filter_map(|file| file.as_str().map(PathBuf::from));
        let library = files.rev().find(|file| file.extension() == Some(DLL_EXTENSION.as_ref()));
        Library::from_bytes(fs::read(library.expect("the package is a cdylib")).expect("cargo has built it"))
    }

    fn messages(&self) -> Vec<serde_json::Value> {
        let mut cargo = Command::new(env!("CARGO"));
        let output = cargo
            .args([&self.0[0], "--message-format=json-render-diagnostics"])
            .args(&self.0[1..])
            .current_dir(checkout())
            .output()
            .expect("cargo runs");
        assert!(
            output.status.success(),
            "cargo {} failed:\n{}",
            self.0.join(" "),
            String::from_utf8_lossy(&output.stderr)
        );
        serde_json::Deserializer::from_slice(&output.stdout).into_iter().flatten().collect()
    }
}

/// The bytes of a library.
#[derive(Clone)]
pub struct Library(Arc<[u8]>);

impl Library {
    /// The debug build of one of the workspace's packages.
    pub fn of(package: &str) -> Self {
        Cargo::package(package).library()
    }

    /// Any bytes, sound or not.
    pub fn from_bytes(bytes: Vec<u8>) -> Self {
        Self(bytes.into())
    }

    /// The bytes.
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// Another build, in which `fixture_stamp::stamp()` is `text`.
    pub fn stamped(&self, text: &str) -> Self {
        assert!(text.len() <= CAPACITY, "the stamp is too long");
        let blank = [MARKER.as_slice(), &[0; CAPACITY]].concat();
        let mut stamp = [MARKER.as_slice(), text.as_bytes()].concat();
        stamp.resize(blank.len(), 0);
        self.patched(&blank, &stamp)
    }

    /// Another build, in which each `from` is `to`, which is as long.
    pub fn patched(&self, from: impl AsRef<[u8]>, to: impl AsRef<[u8]>) -> Self {
        let (from, to, mut bytes) = (from.as_ref(), to.as_ref(), self.0.to_vec());
        let places = Vec::from_iter(memchr::memmem::find_iter(&self.0, from));
        assert!(!places.is_empty(), "the library has no {:?}", String::from_utf8_lossy(from));
        places.into_iter().for_each(|at| bytes[at..at + from.len()].copy_from_slice(to));
        Self::from_bytes(bytes)
    }

    /// Renames it into `folder` as the library `stem`, and returns its path.
    pub fn drop_into(&self, folder: impl AsRef<Path>, stem: &str) -> PathBuf {
        let path = folder.as_ref().join(format!("{stem}.{DLL_EXTENSION}"));
        let partial = path.with_extension("partial");
        fs::write(&partial, &self.0).and_then(|()| fs::rename(&partial, &path)).expect("the folder is writable");
        path
    }
}

//! Builds real libraries with the C compiler.
#![allow(dead_code, unsafe_code)]

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{fs, ptr};
use tempfile::TempDir;
use tenon_loader::{Loader, Mapped, Options};

pub const PATIENCE: Duration = Duration::from_secs(20);
pub const MANIFEST: &str = r"tenon-plugin\nabi=1\nname=sample\n";

pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// A path inside, whose parent exists.
    pub fn path(&self, name: &str) -> PathBuf {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::write(&path, contents).unwrap();
        path
    }

    /// Compiles in the scratch folder, so `flags` may hold relative paths.
    pub fn library(&self, name: &str, source: &str, flags: &[&str]) -> PathBuf {
        let (source, library) = (self.write("source.c", source), self.path(name));
        run(Command::new("cc")
            .current_dir(&self.0)
            .args(["-shared", "-fPIC", "-o"])
            .args([&library, &source])
            .args(flags));
        library
    }

    /// A plugin whose entry point returns `answer`.
    pub fn plugin(&self, name: &str, definitions: &str, answer: &str, flags: &[&str]) -> PathBuf {
        self.library(name, &source(MANIFEST, definitions, answer), flags)
    }

    pub fn loader(&self) -> Loader {
        Loader::new(Options { copies_in: Some(self.path("copies")), ..Options::default() })
    }
}

pub fn source(manifest: &str, definitions: &str, answer: &str) -> String {
    format!(
        "__attribute__((used, section(\".tenon\"))) static const char manifest[] = \"{manifest}\";
         {definitions}
         unsigned tenon_plugin(void *host, void *module, void *library) {{ return {answer}; }}"
    )
}

pub fn run(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}

pub fn answer(mapped: &Mapped) -> u32 {
    // SAFETY: these plugins ignore their arguments.
    unsafe { mapped.entry()(ptr::null(), ptr::null(), ptr::null_mut()) }.0
}

pub fn is_mapped(path: &Path) -> bool {
    fs::read_to_string("/proc/self/maps").unwrap().contains(path.to_str().unwrap())
}

pub fn chmod(path: &Path, mode: u32) {
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(mode)).unwrap();
}

pub fn count(folder: impl AsRef<Path>) -> usize {
    fs::read_dir(folder).unwrap().count()
}

#[track_caller]
pub fn assert_mentions(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    assert!(parts.iter().all(|part| text.contains(part)), "{parts:?} is not all in: {text}");
}

//! A sandbox in which scaffolds are made and built.

use crate::support::{Ran, Sandbox, assert_says};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

/// Its builds share the workspace's target folder, and so the dependencies that have been compiled there.
pub fn studio() -> Sandbox {
    let mut sandbox = Sandbox::new();
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    sandbox.environment.extend([("CARGO_TARGET_DIR", target.into()), ("CARGO_NET_OFFLINE", "true".into())]);
    sandbox.environment.push(("TENON", sandbox.command("").get_program().into()));
    sandbox
}

pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

pub fn has(program: &str) -> bool {
    Command::new(program).arg("--version").output().is_ok()
}

impl Sandbox {
    #[track_caller]
    pub fn scaffold(&self, folder: &str, kind: &str) {
        self.ok(&format!("new {folder} --kind {kind}"));
        self.share_sdk(folder);
    }

    /// Dates the SDK as the `tenon` that wrote it, so that cargo compiles it once for all scaffolds.
    pub fn share_sdk(&self, folder: &str) {
        let made = fs::metadata(self.command("").get_program()).unwrap().modified().unwrap();
        for file in files_under(&self.path(folder).join("sdk")) {
            File::options().write(true).open(file).unwrap().set_modified(made).unwrap();
        }
    }

    /// Runs a program, whose words are split at spaces, and gives all that it printed.
    #[track_caller]
    pub fn shell(&self, folder: &str, words: &str) -> String {
        let (program, arguments) = words.split_once(' ').unwrap();
        let mut command = Command::new(program);
        command.args(arguments.split(' ')).current_dir(self.path(folder)).envs(self.environment.iter().cloned());
        let Ran { code, stdout, stderr } = command.output().unwrap().into();
        assert_eq!(code, Some(0), "{words}\n{stdout}\n{stderr}");
        stdout + &stderr
    }

    #[track_caller]
    pub fn passes_its_test(&self, folder: &str) {
        let printed = self.shell(folder, "cargo test");
        assert_says(&printed, &["1 passed"]);
        assert!(!printed.contains("warning"), "{printed}");
    }

    #[track_caller]
    pub fn change(&self, file: &str, from: &str, to: &str) {
        let text = self.read(file);
        assert_says(&text, &[from]);
        self.write(file, text.replace(from, to));
    }
}

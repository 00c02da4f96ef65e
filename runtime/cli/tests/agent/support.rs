//! A home, a working directory and a model server for the binary.

use crate::server::Server;
use serde_json::Value;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use tempfile::{NamedTempFile, TempDir};
use tenon_tests::{Library, checkout, wait_for};

pub const TENON: &str = env!("CARGO_BIN_EXE_tenon");
pub const KEY: &str = "sk-test-0123456789";
pub const ADA: &str = r#"{"name":"Ada"}"#;
const QUICK_RETRIES: &str = "- { id: llm-retry, config: { initialDelayMs: 1 } }\n";

pub struct Sandbox {
    pub model: Server,
    pub root: PathBuf,
    _folder: TempDir,
}

impl Sandbox {
    /// One with these example plugins in its home.
    pub fn with(examples: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let sandbox = Self { model: Server::start(), root: folder.path().canonicalize().unwrap(), _folder: folder };
        ["home/plugins", "work/.git"].iter().for_each(|name| fs::create_dir_all(sandbox.root.join(name)).unwrap());
        examples.iter().for_each(|name| sandbox.add(name, &Library::of(name)));
        sandbox.patch("");
        sandbox
    }

    pub fn add(&self, name: &str, library: &Library) {
        library.drop_into(self.root.join("home/plugins"), name);
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) -> PathBuf {
        let (path, partial) = (self.root.join(name), self.root.join("partial"));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&partial, text).and_then(|()| fs::rename(&partial, &path)).unwrap();
        path
    }

    pub fn patch(&self, yaml: &str) {
        self.write("home/cordis.patch.yml", format!("{QUICK_RETRIES}{yaml}\n"));
    }

    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.root.join("work")).stdin(Stdio::null()).env_remove("TENON_LOG");
        command.env("TENON_HOME", self.root.join("home")).env("HOME", &self.root);
        command.env("DEEPSEEK_API_KEY", KEY).env("DEEPSEEK_BASE_URL", &self.model.url);
        command
    }

    pub fn headless(&self, args: &[&str]) -> Command {
        let mut command = self.program(TENON);
        command.args(["--profile", "headless"]).args(args);
        command
    }

    pub fn start(&self, args: &[&str]) -> Running {
        Running::of(&mut self.headless(args))
    }

    pub fn tool(&self, args: &[&str]) -> Running {
        Running::of(self.program(TENON).arg("tool").args(args))
    }

    /// The log of the only conversation.
    pub fn log(&self) -> PathBuf {
        let folders = Vec::from_iter(fs::read_dir(self.root.join("home/sessions")).unwrap());
        assert_eq!(folders.len(), 1);
        folders[0].as_ref().unwrap().path().join("log.jsonl")
    }

    pub fn records(&self) -> Vec<Value> {
        fs::read_to_string(self.log())
            .unwrap()
            .lines()
            .skip(1)
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    pub fn logged(&self, kind: &str) -> Vec<Value> {
        self.records().iter().filter(|record| record["type"] == kind).map(|record| record["data"].clone()).collect()
    }

    /// Resumes the conversation, and gives the texts that the model then sees.
    pub fn resume(&self) -> Vec<String> {
        let run = self.start(&["--resume", "last", "again"]);
        let texts = self.model.next().say("resumed").texts();
        assert_eq!(run.succeeds(), "resumed\n");
        texts
    }
}

/// A process, which is killed if the test ends first.
pub struct Running {
    pub child: Child,
    outputs: [NamedTempFile; 2],
}

impl Running {
    pub fn of(command: &mut Command) -> Self {
        let outputs = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let [stdout, stderr] = outputs.each_ref().map(|file| File::options().append(true).open(file).unwrap());
        Self { child: command.stdout(stdout).stderr(stderr).spawn().unwrap(), outputs }
    }

    pub fn stdout(&self) -> String {
        fs::read_to_string(&self.outputs[0]).unwrap()
    }

    pub fn stderr(&self) -> String {
        fs::read_to_string(&self.outputs[1]).unwrap()
    }

    pub fn signal(&self, name: &str) {
        assert!(
            Command::new("sh").args(["-c", &format!("kill -{name} {}", self.child.id())]).status().unwrap().success()
        );
    }

    #[track_caller]
    pub fn exits(&mut self, code: i32) {
        let status = wait_for("the process to end", || self.child.try_wait().unwrap());
        assert_eq!(status.code(), Some(code), "{}", self.stderr());
    }

    #[track_caller]
    pub fn succeeds(mut self) -> String {
        self.exits(0);
        self.stdout()
    }

    #[track_caller]
    pub fn fails(mut self, code: i32, cause: &str) -> String {
        self.exits(code);
        assert_contains(&self.stderr(), cause);
        self.stderr()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("its stderr: {}", self.stderr());
        }
        let _ = (self.child.kill(), self.child.wait());
    }
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in {text:?}");
}

/// Real replies are not in the repository, for the sake of their licences.
pub fn recorded(name: &str) -> Option<String> {
    let path = checkout().join(Path::new("../shared/recorded")).join(name);
    let missing = |_: &_| drop(writeln!(std::io::stderr(), "SKIPPED: there is no recording {}", path.display()));
    fs::read_to_string(&path).inspect_err(missing).ok()
}

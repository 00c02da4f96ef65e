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
    /// Comes before each patch.
    preamble: String,
    _folder: TempDir,
}

impl Sandbox {
    /// One with these example plugins in its home.
    pub fn with(examples: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let (root, preamble) = (folder.path().canonicalize().unwrap(), QUICK_RETRIES.into());
        let sandbox = Self { model: Server::start(), root, preamble, _folder: folder };
        ["home/plugins", "work/.git"].iter().for_each(|name| fs::create_dir_all(sandbox.root.join(name)).unwrap());
        examples.iter().for_each(|name| sandbox.add(name, &Library::of(name)));
        sandbox.patch("");
        sandbox
    }

    /// Like `with`, but `skill` is the only built-in tool and no skill is built in, so that whole requests can be compared.
    pub fn plain(examples: &[&str]) -> Self {
        let mut sandbox = Self::with(examples);
        let bundles = ["base", "work", "develop", "bridges"].map(|name| format!("runtime/cli/bundles/{name}.yml"));
        let rows = String::from_iter(bundles.map(|bundle| fs::read_to_string(checkout().join(bundle)).unwrap()));
        let names = rows.lines().filter_map(|line| line.trim().strip_prefix("- name: "));
        let extras =
            names.filter(|name| name.starts_with("tool-") && *name != "tool-skill" || name.starts_with("skill-plugin"));
        sandbox.preamble.extend(extras.map(|name| format!("- {{ id: {name}, disabled: true }}\n")));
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
        self.write("home/cordis.patch.yml", format!("{}{yaml}\n", self.preamble));
    }

    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.root.join("work")).stdin(Stdio::null()).env_remove("TENON_LOG");
        command.env("TENON_HOME", self.root.join("home")).env("HOME", &self.root);
        command.env("DEEPSEEK_API_KEY", KEY).env("DEEPSEEK_BASE_URL", &self.model.url);
        command.env("ANTHROPIC_API_KEY", KEY).env("ANTHROPIC_BASE_URL", &self.model.url);
        for provider in ["openai", "gemini", "openrouter"] {
            let (prefix, url) = (provider.to_uppercase(), format!("{}/{provider}", self.model.url));
            command.env(format!("{prefix}_API_KEY"), KEY).env(format!("{prefix}_BASE_URL"), url);
        }
        command.env("OLLAMA_HOST", self.model.url.trim_start_matches("http://")).env_remove("OLLAMA_API_KEY");
        command.env_remove("BRAVE_API_KEY").env_remove("SEARXNG_URL");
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

    /// Starts a task whose host reports its swaps.
    pub fn start_verbose(&self, args: &[&str]) -> Running {
        Running::of(self.headless(args).env("TENON_LOG", "info"))
    }

    pub fn tool(&self, args: &[&str]) -> Running {
        Running::of(self.program(TENON).arg("tool").args(args))
    }

    /// The logs, oldest first.
    pub fn logs(&self) -> Vec<PathBuf> {
        let folders = fs::read_dir(self.root.join("home/sessions")).unwrap();
        let mut logs = Vec::from_iter(folders.map(|folder| folder.unwrap().path().join("log.jsonl")));
        logs.sort();
        logs
    }

    /// The log of the only conversation that was not delegated to.
    pub fn log(&self) -> PathBuf {
        let is_own = |log: &PathBuf| !fs::read_to_string(log).unwrap().lines().next().unwrap().contains("ancestors");
        let mut logs = Vec::from_iter(self.logs().into_iter().filter(is_own));
        assert_eq!(logs.len(), 1);
        logs.remove(0)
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

    /// Makes a change, and waits until the host reports one to the row `id`.
    pub fn swap(&self, id: &str, change: impl FnOnce()) {
        let before = self.stderr().len();
        change();
        wait_for(id, || self.stderr()[before..].contains(id).then_some(()));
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

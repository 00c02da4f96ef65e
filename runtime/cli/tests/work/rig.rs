//! A scratch user with a home and a workspace, and a turn in which the test makes the model's calls.

use crate::server::{Request, Server};
pub use crate::support::{KEY, Running, TENON, assert_contains};
pub use serde_json::{Value, json};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use tempfile::TempDir;
use tenon_tests::{Library, wait_for, wait_until};

pub const FULL_ACCESS: &str = "- { id: sandbox-policy, config: { mode: danger-full-access } }";
/// Starts a daemon and a child in a group of its own, and waits. All of them hold the lock on `alive`.
pub const LINGERS: &str = "exec 9>alive; flock 9; (setsid sleep 600 &); timeout 600 sleep 600 & touch started; wait";

pub fn has_bubblewrap() -> bool {
    let probe =
        Command::new("bwrap").args(["--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"]).output();
    probe.is_ok_and(|probe| probe.status.success())
}

pub struct Rig {
    pub model: Server,
    /// The user's home folder, with the workspace `work` in it.
    pub root: PathBuf,
    /// Tenon's.
    pub home: PathBuf,
    _folder: TempDir,
}

impl Rig {
    /// One outside `/tmp`, which the sandbox replaces.
    pub fn new() -> Self {
        Self::at("/var/tmp", "home")
    }

    pub fn at(parent: &str, home: &str) -> Self {
        let folder = tempfile::tempdir_in(parent).unwrap();
        let root = folder.path().canonicalize().unwrap();
        let rig = Self { model: Server::start(), home: root.join(home), root, _folder: folder };
        [rig.home.join("plugins"), rig.path("")].iter().for_each(|folder| fs::create_dir_all(folder).unwrap());
        rig
    }

    pub fn patched(yaml: &str) -> Self {
        let rig = Self::new();
        rig.patch(yaml);
        rig
    }

    /// Lets [`Turn::question`] and [`Turn::decide`] play the user.
    pub fn with_user(self) -> Self {
        // For a run as a user who cannot build it.
        let built = std::env::var_os("TENON_APPROVER").map(|file| Library::from_bytes(fs::read(file).unwrap()));
        self.add("approver", &built.unwrap_or_else(|| Library::of("fixture-approver")));
        self
    }

    pub fn add(&self, name: &str, library: &Library) {
        library.drop_into(self.home.join("plugins"), name);
    }

    pub fn patch(&self, yaml: &str) {
        self.write(self.home.join("cordis.patch.yml"), yaml);
    }

    /// Relative paths start from the workspace.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root.join("work").join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
        let (path, partial) = (self.path(name), self.root.join("partial"));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&partial, bytes).and_then(|()| fs::rename(&partial, &path)).unwrap();
    }

    pub fn read(&self, name: impl AsRef<Path>) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn link(&self, name: impl AsRef<Path>, target: impl AsRef<Path>) {
        std::os::unix::fs::symlink(target, self.path(name)).unwrap();
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.path("")).stdin(Stdio::null()).env("TENON_LOG", "info");
        command.env("TENON_HOME", &self.home).env("HOME", &self.root);
        command.env("DEEPSEEK_API_KEY", KEY).env("DEEPSEEK_BASE_URL", &self.model.url);
        command
    }

    /// Runs a script in the workspace, outside any sandbox.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        Running::of(self.command("sh").args(["-ec", script])).succeeds()
    }

    pub fn tool(&self, name: &str, arguments: Value) -> Running {
        Running::of(self.command(TENON).args(["tool", name, &arguments.to_string()]))
    }

    /// A turn of a user whom permissions bind, as they do not bind root.
    pub fn turn_as_user(&self) -> Turn<'_> {
        if self.sh("id -u") != "0\n" {
            return self.turn();
        }
        self.turn_through(self.in_user_namespace("--uid 1000 --gid 1000"))
    }

    /// A command that runs its arguments in a user namespace, which these options of bubblewrap describe.
    pub fn in_user_namespace(&self, options: &str) -> Command {
        let mut command = self.command("bwrap");
        command.args("--dev-bind / / --die-with-parent --unshare-user".split(' ')).args(options.split(' '));
        command
    }

    /// A turn of a host that `wrapper` starts.
    pub fn turn_through(&self, mut wrapper: Command) -> Turn<'_> {
        let run = Running::of(wrapper.args([TENON, "--profile", "headless", "go"]));
        Turn { rig: self, request: Some(self.model.next()), run }
    }

    pub fn turn(&self) -> Turn<'_> {
        self.turn_with(|_| {})
    }

    pub fn turn_with(&self, adjust: impl FnOnce(&mut Command)) -> Turn<'_> {
        let mut command = self.command(TENON);
        adjust(command.args(["--profile", "headless"]));
        let run = Running::of(command.arg("go"));
        Turn { rig: self, request: Some(self.model.next()), run }
    }

    /// The data of the records of one type, in the only conversation.
    pub fn logged(&self, kind: &str) -> Vec<Value> {
        let folder = fs::read_dir(self.home.join("sessions")).unwrap().next().unwrap().unwrap().path();
        let log = self.read(folder.join("log.jsonl"));
        let records = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        records.filter(|record| record["type"] == kind).map(|record| record["data"].clone()).collect()
    }

    /// Waits until [`LINGERS`] is running.
    pub fn wait_for_start(&self) {
        wait_until("the command to start", || self.path("started").exists());
        assert!(File::open(self.path("alive")).unwrap().try_lock().is_err());
    }

    /// Waits until nothing of [`LINGERS`] is left.
    #[track_caller]
    pub fn wait_for_deaths(&self) {
        let alive = File::open(self.path("alive")).unwrap();
        wait_until("all processes to end", || alive.try_lock().is_ok());
        fs::remove_file(self.path("started")).unwrap();
    }
}

pub struct Turn<'a> {
    rig: &'a Rig,
    /// The request that the model has yet to answer.
    pub request: Option<Request>,
    pub run: Running,
}

impl Turn<'_> {
    pub fn begin(&mut self, tool: &str, arguments: Value) {
        self.request.take().unwrap().call(&[(tool, &arguments.to_string())]);
    }

    /// The text of the call that was begun.
    #[track_caller]
    pub fn result(&mut self) -> String {
        let body = self.request.insert(self.rig.model.next()).json();
        let last = body["messages"].as_array().unwrap().iter().rfind(|message| message["role"] == "tool");
        last.map_or("", |message| message["content"].as_str().unwrap()).into()
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> String {
        self.begin(tool, arguments);
        self.result()
    }

    #[track_caller]
    pub fn bash(&mut self, command: &str) -> String {
        self.call("bash", json!({"command": command}))
    }

    #[track_caller]
    pub fn read(&mut self, file: &str) -> String {
        self.call("read", json!({"file_path": file}))
    }

    #[track_caller]
    pub fn write(&mut self, file: &str, content: &str) -> String {
        self.call("write", json!({"file_path": file, "content": content}))
    }

    #[track_caller]
    pub fn edit(&mut self, file: &str, old: &str, new: &str) -> String {
        self.call("edit", json!({"file_path": file, "old_string": old, "new_string": new}))
    }

    /// What the user is being asked.
    #[track_caller]
    pub fn question(&self) -> String {
        let file = self.rig.home.join("question");
        let question = wait_for("a question", || fs::read_to_string(&file).ok());
        fs::remove_file(file).unwrap();
        question
    }

    /// Answers that, and gives the call's text.
    #[track_caller]
    pub fn decide(&mut self, verdict: &str) -> String {
        self.rig.write(self.rig.home.join("verdict"), verdict);
        self.result()
    }

    /// Makes a change, and waits until the host reports one to the row `id`.
    #[track_caller]
    pub fn swap(&self, id: &str, change: impl FnOnce()) {
        let before = self.run.stderr().len();
        change();
        wait_until(id, || self.run.stderr()[before..].contains(id));
    }

    #[track_caller]
    pub fn end(mut self) {
        self.request.take().unwrap().say("done");
        assert_eq!(self.run.succeeds(), "done\n");
    }
}

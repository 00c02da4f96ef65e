//! A home folder of a test's own, commands in it, and hosts that run there.

use serde_json::Value;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};
use tenon_tests::{Library, wait_for};

pub const PROFILE_PATCH: &str = "home/profiles/default/cordis.patch.yml";
pub const HOME_PATCH: &str = "home/cordis.patch.yml";

/// A wait may take in a cargo build, which may have to queue behind others.
const BUILD_PATIENCE: Duration = Duration::from_secs(600);

/// A folder that commands run in, with Tenon's home inside it. Paths are relative to it.
pub struct Sandbox {
    root: tempfile::TempDir,
    pub home: PathBuf,
    pub environment: Vec<(&'static str, std::ffi::OsString)>,
    /// Options of the shell's `ulimit`, for every command.
    pub caps: &'static [&'static str],
}

impl Sandbox {
    pub fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let environment = vec![("DEEPSEEK_BASE_URL", "http://127.0.0.1:9".into())];
        Self { home: root.path().join("home"), root, environment, caps: &[] }
    }

    /// With the libraries of these packages in the home's `plugins`.
    pub fn with(packages: &[&str]) -> Self {
        let sandbox = Self::new();
        packages.iter().for_each(|package| _ = sandbox.place(&Library::of(package), "home/plugins", package));
        sandbox
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.root.path().join(path)
    }

    pub fn place(&self, library: &Library, folder: &str, stem: &str) -> PathBuf {
        fs::create_dir_all(self.path(folder)).unwrap();
        library.drop_into(self.path(folder), stem)
    }

    /// Saves by rename.
    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path.with_extension("saving"), contents).unwrap();
        fs::rename(path.with_extension("saving"), path).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    /// `tenon` with arguments that are split at spaces. `TENON_BIN` names another build of it.
    pub fn command(&self, arguments: &str) -> Command {
        let tenon = std::env::var_os("TENON_BIN").unwrap_or(env!("CARGO_BIN_EXE_tenon").into());
        let mut command = Command::new(if self.caps.is_empty() { tenon.as_os_str() } else { "sh".as_ref() });
        if !self.caps.is_empty() {
            let caps = String::from_iter(self.caps.iter().map(|cap| format!("ulimit {cap} && ")));
            command.args(["-c", &(caps + r#"exec "$0" "$@""#)]).arg(tenon);
        }
        command.args(arguments.split_whitespace()).current_dir(self.root.path()).stdin(Stdio::null());
        command.env("TENON_HOME", &self.home).env_remove("TENON_LOG").env_remove("DEEPSEEK_API_KEY");
        command.envs(self.environment.iter().cloned());
        command
    }

    pub fn run(&self, arguments: &str) -> Ran {
        self.command(arguments).output().unwrap().into()
    }

    /// The stdout of a command that has to succeed.
    #[track_caller]
    pub fn ok(&self, arguments: &str) -> String {
        let ran = self.run(arguments);
        assert_eq!(ran.code, Some(0), "tenon {arguments}\n{}", ran.stderr);
        ran.stdout
    }

    /// The stderr of a command that has to exit with 1 and say all of `words`.
    #[track_caller]
    pub fn fails(&self, arguments: &str, words: &[&str]) -> String {
        let ran = self.run(arguments);
        assert_eq!((ran.code, ran.stdout.as_str()), (Some(1), ""), "tenon {arguments}\n{}", ran.stderr);
        assert_says(&ran.stderr, words);
        ran.stderr
    }

    pub fn spawn(&self, arguments: &str) -> Host<'_> {
        let (log, path) = tempfile::NamedTempFile::new_in(self.root.path()).unwrap().keep().unwrap();
        let child = self.command(arguments).stdout(Stdio::null()).stderr(log).spawn().unwrap();
        Host { sandbox: self, child, log: path, seen: 0 }
    }

    /// Starts a host, and waits until it has booted.
    #[track_caller]
    pub fn start(&self, arguments: &str) -> Host<'_> {
        let mut host = self.spawn(arguments);
        host.expect(&format!("host {} ", host.pid()));
        host
    }

    /// A host of these rows, which are in `cordis.yml`.
    #[track_caller]
    pub fn host(&self, rows: &str) -> Host<'_> {
        self.write("cordis.yml", rows);
        self.start("run --config cordis.yml")
    }
}

pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

#[track_caller]
pub fn assert_says(text: &str, words: &[&str]) {
    words.iter().for_each(|word| assert!(text.contains(word), "expected {word:?} in:\n{text}"));
}

/// A `tenon` in the background. Dropping it kills it.
pub struct Host<'a> {
    sandbox: &'a Sandbox,
    child: Child,
    log: PathBuf,
    seen: usize,
}

impl Host<'_> {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// All of its stderr so far.
    pub fn log(&self) -> String {
        let mut bytes = Vec::new();
        std::io::copy(&mut File::open(&self.log).unwrap(), &mut bytes).unwrap();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// Waits for `text` to be logged after what the last wait found, and gives all that has been logged since then.
    #[track_caller]
    pub fn expect(&mut self, text: &str) -> String {
        self.expect_within(tenon_tests::PATIENCE.max(self.patience()), text)
    }

    fn patience(&self) -> Duration {
        let builds = self.sandbox.environment.iter().any(|(name, _)| *name == "CARGO_TARGET_DIR");
        if builds { BUILD_PATIENCE } else { Duration::ZERO }
    }

    #[track_caller]
    fn expect_within(&mut self, patience: Duration, text: &str) -> String {
        let deadline = Instant::now() + patience;
        loop {
            let (ended, log) = (self.child.try_wait().unwrap().is_some(), self.log());
            let news = &log[self.seen..];
            if let Some(at) = news.find(text) {
                self.seen += at + text.len();
                return news.to_owned();
            }
            assert!(!ended && Instant::now() < deadline, "expected {text:?} after byte {} of:\n{log}", self.seen);
            std::thread::sleep(Duration::from_millis(3));
        }
    }

    /// The result of `tenon call ARGUMENTS`.
    #[track_caller]
    pub fn call(&self, arguments: &str) -> String {
        self.sandbox.ok(&format!("call --host {} {arguments}", self.pid())).trim_end().to_owned()
    }

    #[track_caller]
    pub fn status(&self) -> Value {
        serde_json::from_str(&self.sandbox.ok(&format!("status --json --host {}", self.pid()))).unwrap()
    }

    /// Each row that is not built in, in one line: a note as `ID=TEXT`, another active row as `ID`, else `ID:STATE`.
    #[track_caller]
    pub fn tree(&self) -> String {
        let status = self.status();
        let mut rows = BTreeMap::new();
        for row in status["plugins"].as_array().unwrap().iter().filter(|row| row["linked"] == false) {
            let mut labels = row["effects"].as_array().unwrap().iter().filter_map(|effect| effect["label"].as_str());
            let state = row["state"].as_str().unwrap().to_lowercase();
            let detail = match labels.find_map(|label| label.split_once("text ")) {
                _ if state != "active" => format!(":{state}"),
                Some((_, text)) => format!("={text}"),
                None => String::new(),
            };
            rows.entry(row["id"].as_str().unwrap()).or_insert_with(String::new).push_str(&detail);
        }
        Vec::from_iter(rows.into_iter().map(|(id, detail)| format!("{id}{detail}"))).join(" ")
    }

    /// Waits until the [`tree`](Self::tree) is `wanted`.
    #[track_caller]
    pub fn becomes(&self, wanted: &str) {
        let deadline = Instant::now() + tenon_tests::PATIENCE;
        while self.tree() != wanted && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(5));
        }
        assert_eq!(self.tree(), wanted, "\n{}", self.log());
    }

    /// Saves `cordis.yml`, and waits for that tree.
    #[track_caller]
    pub fn edit(&self, rows: &str, tree: &str) {
        self.sandbox.write("cordis.yml", rows);
        self.becomes(tree);
    }

    /// How often the note with this id has been applied.
    pub fn starts(&self, id: &str) -> usize {
        self.log().matches(&format!("[note] up {id} ")).count()
    }

    #[cfg(unix)]
    pub fn signal(&self, signal: rustix::process::Signal) {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        wait_for("the host to exit", || self.child.try_wait().unwrap()).code()
    }
}

impl Drop for Host<'_> {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

/// A build of the plugin `note` that bundles this patch.
pub fn note_bundling(patch: &str) -> Library {
    let blank = include_str!("../../../../tests/fixtures/note/cordis.patch.yml").trim_end();
    Library::of("fixture-note").patched(blank, format!("{patch:0$}", blank.len()))
}

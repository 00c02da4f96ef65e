//! Crashes through the binary: in a child process, and in the host itself.
#![cfg(target_os = "linux")]

use rustix::process::{Pid, Signal, kill_process};
use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus};
use tempfile::TempDir;
use tenon_tests::{Library, wait_for, wait_until};

const IN_A_CHILD: &str = "- {id: subject, process: true}";

/// A home with the subject in its plugin folder.
struct Home(TempDir);

/// A `tenon run`, which is killed if the test fails.
struct Host<'a>(Child, &'a Home);

impl Home {
    fn new(stamp: &str) -> Self {
        let home = Self(tempfile::tempdir().unwrap());
        fs::create_dir(home.0.path().join("plugins")).unwrap();
        home.build(stamp);
        home
    }

    fn build(&self, stamp: &str) {
        Library::of("fixture-subject").stamped(stamp).drop_into(self.0.path().join("plugins"), "subject");
    }

    fn patch(&self, yaml: &str) {
        fs::write(self.0.path().join("cordis.patch.yml"), yaml).unwrap();
    }

    fn command(&self, args: &[&str]) -> Command {
        let (mut command, folder) = (Command::new(env!("CARGO_BIN_EXE_tenon")), self.0.path());
        command.args(args).env("TENON_HOME", folder).env("TMPDIR", folder).env_remove("TENON_LOG").current_dir(folder);
        command
    }

    /// Standard output if it succeeds, else standard error.
    fn tenon(&self, args: &[&str]) -> Result<String, String> {
        let output = self.command(args).output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
        if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
    }

    fn fault(&self, method: &str, fault: &str) -> Result<String, String> {
        self.tenon(&["call", &format!("subject.{method}"), &format!(r#"{{"fault":"{fault}"}}"#)])
    }

    fn pid(&self) -> Option<u32> {
        self.tenon(&["call", "subject.pid"]).ok()?.parse().ok()
    }

    fn spawn(&self) -> Host<'_> {
        let [out, err] = ["stdout", "stderr"].map(|name| File::create(self.0.path().join(name)).unwrap());
        Host(self.command(&["run"]).stdout(out).stderr(err).spawn().unwrap(), self)
    }

    fn run(&self) -> Host<'_> {
        let mut host = self.spawn();
        wait_until("the host", || {
            assert_eq!(host.0.try_wait().unwrap(), None, "{}", self.read("stderr"));
            self.tenon(&["status"]).is_ok()
        });
        host
    }

    fn read(&self, stream: &str) -> String {
        fs::read_to_string(self.0.path().join(stream)).unwrap()
    }

    fn records(&self) -> Vec<String> {
        let entries = fs::read_dir(self.0.path().join("crashes")).into_iter().flatten();
        entries.map(|entry| fs::read_to_string(entry.unwrap().path()).unwrap()).collect()
    }
}

impl Host<'_> {
    /// How it ended, and what it wrote to standard error.
    fn end(mut self) -> (ExitStatus, String) {
        (wait_for("the host's end", || self.0.try_wait().unwrap()), self.1.read("stderr"))
    }
}

impl Drop for Host<'_> {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

fn signal(pid: u32, signal: Signal) {
    kill_process(Pid::from_raw(pid as i32).unwrap(), signal).unwrap();
}

/// An orphan's zombie is for the system to reap, which a container may never do.
fn is_running(pid: u32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/status")).is_ok_and(|status| !status.contains("(zombie)"))
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "expected {parts:?} in: {text}");
}

#[test]
fn a_child_crashes_restarts_and_swaps_while_the_host_goes_on() {
    let home = Home::new("one");
    home.patch(IN_A_CHILD);
    let host = home.run();
    let first = home.pid().unwrap();
    assert_has(&home.tenon(&["status"]).unwrap(), &[&format!("child process {first}")]);
    home.tenon(&["call", "subject.say", r#"{"text":"printed"}"#]).unwrap();

    assert_has(&home.fault("fault", "segv").unwrap_err(), &["plugin `subject`", "SIGSEGV"]);
    assert_ne!(wait_for("a restart", || home.pid()), first);
    home.build("init:abort");
    wait_until("the refusal", || home.read("stderr").contains("subject was not reloaded"));
    assert_eq!(home.tenon(&["call", "subject.identity"]).unwrap(), r#""/one""#);
    home.build("two");
    wait_until("the swap", || home.tenon(&["call", "subject.identity"]).unwrap() == r#""/two""#);

    let last = home.pid().unwrap();
    signal(host.0.id(), Signal::TERM);
    assert_has(&host.end().1, &["\nprinted\n", "it will be started again"]);
    assert!(!is_running(last));
    assert_eq!((home.read("stdout"), home.records()), (String::new(), Vec::new()));
}

#[test]
fn a_child_runs_only_what_is_signed_and_restarts_with_those_bytes() {
    let home = Home::new("signed");
    home.patch(IN_A_CHILD);
    home.tenon(&["keygen", "--no-password"]).unwrap();
    home.tenon(&["trust", "add", "signing.pub"]).unwrap();
    assert_has(&home.tenon(&["check"]).unwrap_err(), &["it is not signed"]);
    home.tenon(&["sign", "plugins/subject.so"]).unwrap();
    let host = home.run();
    let first = home.pid().unwrap();
    assert_ne!(first, host.0.id());

    home.build("forged");
    wait_until("the refusal", || home.read("stderr").contains("does not match its bytes"));
    signal(first, Signal::KILL);
    wait_until("a restart", || home.pid().is_some_and(|pid| pid != first));
    assert_eq!(home.tenon(&["call", "subject.identity"]).unwrap(), r#""/signed""#);
}

#[test]
fn children_die_with_a_host_that_is_killed() {
    for stopped in [false, true] {
        let home = Home::new("one");
        home.patch(IN_A_CHILD);
        let host = home.run();
        let child = home.pid().unwrap();
        if stopped {
            signal(child, Signal::STOP);
        }
        signal(host.0.id(), Signal::KILL);
        wait_until("the child's end", || !is_running(child));
    }
}

#[test]
fn a_crash_in_the_host_names_the_plugin_and_its_build() {
    let home = Home::new("one");
    for (method, fault, signal) in [
        ("fault", "segv", "SIGSEGV"),
        ("fault", "libc", "SIGSEGV"),
        ("fault", "stray", "SIGSEGV"),
        ("fault", "bus", "SIGBUS"),
        ("fault", "ill", "SIGILL"),
        ("fault", "fpe", "SIGFPE"),
        ("fault", "abort", "SIGABRT"),
        ("fault", "overflow", "SIGSEGV"),
        ("fault_in_timer", "segv", "SIGSEGV"),
        ("fault_in_timer", "overflow", "SIGSEGV"),
    ] {
        let host = home.run();
        let status: serde_json::Value = serde_json::from_str(&home.tenon(&["status", "--json"]).unwrap()).unwrap();
        let subject = status["plugins"].as_array().unwrap().iter().find(|plugin| plugin["id"] == "subject").unwrap();
        let _ = home.fault(method, fault);
        let (ended, stderr) = host.end();
        assert!(ended.signal().is_some(), "{method} {fault}: {ended}");
        let build = subject["build"].as_str().unwrap();
        let blame = format!("error: plugin `subject` (build {build}) crashed the host with {signal}\n");
        assert_eq!(stderr.matches(&blame).count(), 1, "{method} {fault}: {stderr}");
        assert_eq!(home.records(), [format!("tenon-crash 1\nplugin=subject\nsignal={signal}\n")]);
        fs::remove_dir_all(home.0.path().join("crashes")).unwrap();
    }
}

#[test]
fn a_build_that_crashed_is_set_aside_until_its_file_changes() {
    for stamp in ["init:segv", "apply:abort"] {
        let home = Home::new(stamp);
        assert_has(&home.spawn().end().1, &["plugin `subject`", "crashed the host"]);

        home.patch("- {id: subject, config: {label: named}}\n- insert: [{id: second, name: subject}]");
        let (ended, stderr) = home.spawn().end();
        assert_eq!(ended.code(), Some(1), "a row that the configuration names stops the boot: {stderr}");
        assert_has(&stderr, &["set aside"]);

        home.patch("");
        let _host = home.run();
        assert_has(&home.read("stderr"), &["set aside", "tenon plugin enable subject"]);
        assert_has(&home.tenon(&["status"]).unwrap(), &["FAILED", "set aside"]);
        home.build("mended");
        wait_for("the new build", || home.pid());
    }
}

#[test]
fn a_build_that_was_set_aside_runs_in_a_child_or_once_it_is_enabled() {
    let home = Home::new("one");
    let host = home.run();
    home.fault("fault", "segv").unwrap_err();
    host.end();

    home.patch(IN_A_CHILD);
    let host = home.run();
    assert_ne!(home.pid().unwrap(), host.0.id());
    drop(host);

    home.patch("");
    let host = home.run();
    assert_eq!(home.pid(), None);
    home.tenon(&["plugin", "enable", "subject"]).unwrap();
    assert_eq!(home.records(), [""; 0]);
    assert_eq!(wait_for("the build", || home.pid()), host.0.id());
}

#[test]
fn a_host_that_is_killed_blames_no_plugin() {
    let home = Home::new("apply:hang");
    for sent in [Signal::KILL, Signal::ABORT, Signal::SEGV] {
        let host = home.spawn();
        // The signal should meet a thread that is inside the plugin, so it goes to the one that runs `apply`.
        let applying = wait_for("the thread that applies", || {
            let mapped = fs::read_to_string(format!("/proc/{}/maps", host.0.id())).ok()?.contains("/subject.");
            let mut threads = fs::read_dir(format!("/proc/{}/task", host.0.id())).ok()?.flatten();
            let is_worker = |name: String| mapped && name.trim() == "tenon-swap";
            threads.find(|thread| fs::read_to_string(thread.path().join("comm")).is_ok_and(is_worker))
        });
        std::thread::sleep(std::time::Duration::from_millis(200));
        signal(applying.file_name().to_str().unwrap().parse().unwrap(), sent);
        let (ended, stderr) = host.end();
        assert_eq!(ended.signal(), Some(sent.as_raw()));
        assert!(!stderr.contains("crashed") && home.records().is_empty(), "{stderr}");
    }
}

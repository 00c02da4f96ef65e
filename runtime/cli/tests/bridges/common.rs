//! The peers, the docs' examples, and a process that is spoken to in lines.

use crate::support::Sandbox;
use serde_json::Value;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use tempfile::NamedTempFile;
use tenon_tests::{PATIENCE, checkout, wait_for};

pub fn peer(name: &str) -> PathBuf {
    checkout().join("runtime/cli/tests/bridges/peers").join(name)
}

/// Whether the test has to be skipped.
pub fn lacks_peers() -> bool {
    let is_missing =
        !peer("node_modules/@modelcontextprotocol").exists() || Command::new("node").arg("-v").output().is_err();
    if is_missing {
        tenon_tests::skip("it needs Node.js, and `npm install` in runtime/cli/tests/bridges/peers");
    }
    is_missing
}

/// The code block number `index` of a page of the docs.
pub fn example(page: &str, index: usize) -> String {
    let text = fs::read_to_string(checkout().join("docs").join(page)).unwrap();
    text.split("```").nth(2 * index + 1).unwrap().split_once('\n').unwrap().1.into()
}

pub fn remove(sandbox: &Sandbox, library: &str) {
    fs::remove_file(sandbox.root.join("home/plugins").join(library).with_extension(std::env::consts::DLL_EXTENSION))
        .unwrap();
}

pub struct Talk {
    child: Child,
    lines: Receiver<String>,
    errors: NamedTempFile,
}

impl Talk {
    pub fn to(command: &mut Command) -> Self {
        let errors = NamedTempFile::new().unwrap();
        let stderr = fs::File::options().append(true).open(&errors).unwrap();
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr).spawn().unwrap();
        let (stdout, (sender, lines)) = (BufReader::new(child.stdout.take().unwrap()), channel());
        std::thread::spawn(move || stdout.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Self { child, lines, errors }
    }

    pub fn send(&mut self, line: impl AsRef<[u8]>) {
        self.child.stdin.as_mut().unwrap().write_all(&[line.as_ref(), b"\n"].concat()).unwrap();
    }

    #[track_caller]
    pub fn hear(&self) -> Value {
        serde_json::from_str(&self.lines.recv_timeout(PATIENCE).expect("a line")).unwrap()
    }

    #[track_caller]
    pub fn ask(&mut self, message: Value) -> Value {
        self.send(message.to_string());
        self.hear()
    }

    pub fn stderr(&self) -> String {
        fs::read_to_string(&self.errors).unwrap()
    }

    /// Closes its input, and gives its exit code.
    pub fn finish(&mut self) -> Option<i32> {
        self.child.stdin = None;
        wait_for("the process to end", || self.child.try_wait().unwrap()).code()
    }
}

impl Drop for Talk {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("its stderr: {}", self.stderr());
        }
        let _ = (self.child.kill(), self.child.wait());
    }
}

pub fn is_alive(pid: &str) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", pid.trim()]).output().unwrap().stdout;
    state.trim_ascii().first().is_some_and(|state| *state != b'Z')
}

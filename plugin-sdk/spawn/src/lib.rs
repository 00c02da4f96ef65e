//! Child processes for plugins. They get no secrets, and nothing that they start outlives their [`Process`] or the host.
//!
//! It installs no signal handler, unlike `tokio::process`, so a plugin that uses it can still be unloaded. The pipes
//! are the standard library's: read them with [`chunks`].
//!
//! ```
//! # futures_lite::future::block_on(async {
//! let mut command = tenon_spawn::command("sh");
//! command.args(["-c", "echo hello"]).stdout(std::process::Stdio::piped());
//! let mut process = tenon_spawn::Process::spawn(command)?;
//!
//! let (mut chunks, mut output) = (tenon_spawn::chunks(process.stdout.take().unwrap())?, Vec::new());
//! while let Some(chunk) = chunks.recv().await {
//!     output.extend(chunk);
//! }
//! assert!(process.wait().await?.success());
//! assert_eq!(output, b"hello\n");
//! # std::io::Result::Ok(()) }).unwrap();
//! ```

#[cfg(unix)]
#[allow(unsafe_code)]
mod keeper;
#[cfg(not(unix))]
#[path = "plain.rs"]
mod keeper;

use std::ffi::OsStr;
use std::process::{ChildStderr, ChildStdin, ChildStdout, Command, ExitStatus};
use std::{env, fs::File, io, thread};
use tokio::sync::{mpsc, watch};

const SECRET_WORDS: [&str; 7] = ["KEY", "SECRET", "TOKEN", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL"];
/// Elsewhere in a name these are harmless, as in `PATH` and `SSH_AUTH_SOCK`.
const SECRET_ENDINGS: [&str; 6] = ["_PASS", "_PWD", "_PAT", "_AUTH", "_COOKIE", "_JWT"];

/// A command that inherits no variable whose name suggests a secret. What is then set on it is passed on.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    for (name, _) in env::vars_os().filter(|(name, _)| is_secret(name)) {
        command.env_remove(name);
    }
    command
}

/// Whether a variable's name suggests a secret.
pub fn is_secret(name: &OsStr) -> bool {
    let name = name.to_string_lossy().to_ascii_uppercase();
    let is_suspect = SECRET_WORDS.iter().any(|word| name.contains(word))
        || SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending));
    // Git refuses to run if `GIT_CONFIG_COUNT` promises one of these and it is missing.
    is_suspect && !name.starts_with("GIT_CONFIG_KEY_")
}

/// Stops ignoring SIGCHLD, which a process can inherit from its parent, and which makes every wait for a child fail.
///
/// This is for an application's `main`. A [`Process`] gets its program's status either way.
pub fn keep_exit_statuses() {
    keeper::keep_exit_statuses();
}

/// Reads `pipe` on a thread until it ends, and no faster than the receiver takes. It needs no runtime.
pub fn chunks(mut pipe: impl io::Read + Send + 'static) -> io::Result<mpsc::Receiver<Vec<u8>>> {
    let (sender, receiver) = mpsc::channel(4);
    thread::Builder::new().name("tenon-pipe".into()).spawn(move || {
        let mut buffer = vec![0; 64 << 10];
        loop {
            match pipe.read(&mut buffer) {
                Ok(count @ 1..) if sender.blocking_send(buffer[..count].to_vec()).is_ok() => {}
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                _ => return,
            }
        }
    })?;
    Ok(receiver)
}

/// A running program, in a process group of its own and without a terminal. Dropping it [stops](Self::stop) it.
///
/// When the program ends, whatever it has left running is killed: on Linux every descendant, on other Unix systems its
/// process group. The death of the host, even by SIGKILL, stops it too. On Windows its tree is killed when it is
/// stopped, and at no other time.
pub struct Process {
    /// Its input, if that is piped.
    pub stdin: Option<ChildStdin>,
    /// Its output, if that is piped.
    pub stdout: Option<ChildStdout>,
    /// Its errors, if they are piped.
    pub stderr: Option<ChildStderr>,
    lifeline: keeper::Lifeline,
    status: watch::Receiver<Option<ExitStatus>>,
}

impl Process {
    /// Starts `command`.
    pub fn spawn(command: Command) -> io::Result<Self> {
        Self::spawn_with(command, &[])
    }

    /// Starts `command`, which on Unix inherits the descriptors of `files` under the numbers that they have here.
    pub fn spawn_with(command: Command, files: &[File]) -> io::Result<Self> {
        let (mut child, lifeline) = keeper::spawn(command, files)?;
        let (sender, status) = watch::channel(None);
        let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let process = Self { stdin, stdout, stderr, lifeline: lifeline.clone(), status };
        let wait = move || lifeline.wait(child, |status| _ = sender.send(status.ok()));
        thread::Builder::new().name("tenon-wait".into()).spawn(wait)?;
        Ok(process)
    }

    /// Sends it and its descendants SIGTERM, and after three seconds SIGKILL. It returns at once.
    pub fn stop(&self) {
        self.lifeline.cut();
    }

    /// Like [`stop`](Self::stop), but with SIGKILL at once.
    pub fn kill(&self) {
        self.lifeline.kill();
    }

    /// Waits until it and all that it started have ended. The future needs no runtime.
    pub fn wait(&self) -> impl Future<Output = io::Result<ExitStatus>> + Send + use<> {
        let mut status = self.status.clone();
        async move {
            let ended = status.wait_for(Option::is_some).await.ok().and_then(|status| *status);
            ended.ok_or_else(|| io::Error::other("the exit status was lost"))
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stop();
    }
}

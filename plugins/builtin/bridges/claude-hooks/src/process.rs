//! A hook's process.
//!
//! Scripts start sounds and uploads with `&` and exit. So unlike the agent's own commands, a hook that ends in time may
//! leave processes running.

use crate::file::{Hook, Shell};
use std::io::{Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;
use tenon_harness::prelude::*;
use tenon_sdk::futures_lite::future;
use tenon_sdk::tokio::sync::oneshot;
use tenon_sdk::tokio::time::{sleep, timeout};

const MAX_OUTPUT_MIB: usize = 16;
/// How long after its exit its pipes are still read, if something that it started holds them open.
const LINGER: Duration = Duration::from_millis(250);

pub struct Exit {
    /// Nothing if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// `variables` are also filled in where no shell would do it.
pub fn command(hook: &Hook, cwd: &Path, variables: &[(&str, &Path)], keep: &[String]) -> Command {
    let fill = |text: &String| {
        variables
            .iter()
            .fold(text.clone(), |text, (name, path)| text.replace(&format!("${{{name}}}"), &path.to_string_lossy()))
    };
    let (program, args) = match &hook.args {
        Some(args) => (fill(&hook.command), args.iter().map(fill).collect()),
        None if hook.shell == Some(Shell::Powershell) => {
            ("powershell".into(), vec!["-NoProfile".into(), "-Command".into(), hook.command.clone()])
        }
        None => {
            let shell = if cfg!(windows) || hook.shell == Some(Shell::Bash) { "bash" } else { "sh" };
            (shell.into(), vec!["-c".into(), hook.command.clone()])
        }
    };
    let mut command = tenon_spawn::command(program);
    command.args(args).current_dir(cwd).envs(variables.iter().copied());
    command.envs(keep.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    command
}

/// The words of its command, as far as they can be known without running it.
pub fn words(hook: &Hook, variables: &[(&str, &Path)]) -> Vec<String> {
    let words = match &hook.args {
        Some(args) => [std::slice::from_ref(&hook.command), args].concat(),
        None => shlex::Shlex::new(&hook.command.replace([';', '&', '|', '(', ')', '<', '`'], " ")).collect(),
    };
    let fill = |word: String, (name, path): &(&str, &Path)| {
        let path = path.to_string_lossy();
        word.replace(&format!("${{{name}}}"), &path).replace(&format!("${name}"), &path)
    };
    words.into_iter().map(|word| variables.iter().fold(word, fill)).collect()
}

/// Dropping the future kills the hook with all that it has started.
pub async fn run(mut command: Command, input: String, limit: Duration) -> Result<Exit> {
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.spawn().context("it did not start")?;
    let mut group = Group(Some(child.id()));
    let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
    let ((mut stdin, stdout), stderr) = pipes.context("it has no pipes")?;
    let (report, status) = oneshot::channel();
    thread::Builder::new().name("tenon-wait".into()).spawn(move || report.send(child.wait()))?;
    // A hook need not read its input.
    thread::Builder::new().name("tenon-pipe".into()).spawn(move || stdin.write_all(input.as_bytes()))?;

    let (mut out, mut err, mut exit) = (Vec::new(), Vec::new(), None);
    let (drained, is_drained) = oneshot::channel::<()>();
    let reading = async {
        future::try_zip(read(stdout, &mut out), read(stderr, &mut err)).await?;
        drop(drained);
        future::pending().await
    };
    let ending = async {
        let status = timeout(limit, status).await.map_err(|_| anyhow!("it timed out after {limit:?}"))?;
        (exit, group.0) = (status??.code(), None);
        future::or(async { drop(is_drained.await) }, sleep(LINGER)).await;
        Ok::<_, Error>(())
    };
    future::or(reading, ending).await?;
    // What is left of JSON would pass for plain text, and its decision would be lost.
    ensure!(out.len() <= MAX_OUTPUT_MIB << 20 || exit == Some(2), "it printed over {MAX_OUTPUT_MIB} MiB");
    let [stdout, stderr] =
        [out, err].map(|bytes| String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').trim().into());
    Ok(Exit { code: exit, stdout, stderr })
}

async fn read(pipe: impl Read + Send + 'static, bytes: &mut Vec<u8>) -> Result<()> {
    let mut chunks = tenon_spawn::chunks(pipe)?;
    // The rest is read and dropped, so that a wordy hook's exit code still counts.
    while let Some(chunk) = chunks.recv().await {
        bytes.extend_from_slice(&chunk[..chunk.len().min((MAX_OUTPUT_MIB << 20) + 1 - bytes.len())]);
    }
    Ok(())
}

/// The id of a hook that has not been seen to end.
struct Group(Option<u32>);

impl Drop for Group {
    fn drop(&mut self) {
        let Some(id) = self.0 else { return };
        #[cfg(unix)]
        if let Some(leader) = rustix::process::Pid::from_raw(id.cast_signed()) {
            let _ = rustix::process::kill_process_group(leader, rustix::process::Signal::KILL);
        }
        #[cfg(not(unix))]
        let _ = Command::new("taskkill").args(["/T", "/F", "/PID", &id.to_string()]).output();
    }
}

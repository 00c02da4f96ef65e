//! A server that is a child process.

use crate::config::{Address, expand, own_folder};
use parking_lot::Mutex;
use std::io::Write;
use std::process::{ChildStdin, Stdio};
use std::sync::Arc;
use std::time::Duration;
use tenon_harness::paths;
use tenon_harness::prelude::*;
use tenon_spawn::Process;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::task::JoinHandle;

/// The names of the servers that this process runs inside. A file that lists `tenon mcp` would otherwise start it
/// without end.
const INSIDE: &str = "TENON_INSIDE_MCP_SERVERS";
const BUFFER: usize = 64 << 10;
const KEPT_ERROR_BYTES: usize = 1000;
/// How long a server that has closed its output is given to exit, so that the reason can be told.
const LAST_WORDS: Duration = Duration::from_millis(500);

pub struct Child {
    process: Process,
    errors: Arc<Mutex<Vec<u8>>>,
    errors_read: JoinHandle<()>,
}

pub fn is_ancestor(name: &str) -> bool {
    std::env::var(INSIDE).is_ok_and(|names| names.lines().any(|ancestor| ancestor == name))
}

impl Child {
    /// The process, its output and its input.
    pub fn start(
        name: &str,
        program: &str,
        address: &Address,
        secrets: Option<&Credentials>,
    ) -> Result<(Self, DuplexStream, DuplexStream)> {
        let program = expand(program, None)?;
        let mut command = tenon_spawn::command(if program.starts_with('~') {
            paths::expand(program.as_ref())?
        } else {
            (&program).into()
        });
        command.args(address.args.iter().map(|arg| expand(arg, None)).collect::<Result<Vec<_>>>()?);
        for (variable, value) in &address.env {
            command.env(variable, expand(value, secrets)?);
        }
        let cwd = match address.folder()? {
            Some(named) => named,
            None => own_folder().and_then(|own| Ok(paths::create_private_folder(&own).map(|()| own)?))?,
        };
        ensure!(cwd.is_dir(), "its `cwd`, {}, is no folder", cwd.display());
        command.current_dir(&cwd);
        command.env(INSIDE, format!("{}\n{name}", std::env::var(INSIDE).unwrap_or_default()));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut process =
            Process::spawn(command).with_context(|| format!("cannot run `{program}` in {}", cwd.display()))?;
        let pipes = process.stdin.take().zip(process.stdout.take()).zip(process.stderr.take());
        let ((stdin, stdout), stderr) = pipes.context("it has no pipes")?;

        let ((output, mut sink), mut chunks) = (tokio::io::duplex(BUFFER), tenon_spawn::chunks(stdout)?);
        tokio::spawn(async move {
            while let Some(chunk) = chunks.recv().await
                && sink.write_all(&chunk).await.is_ok()
            {}
        });
        let (input, source) = tokio::io::duplex(BUFFER);
        std::thread::Builder::new().name("tenon-pipe".into()).spawn(move || feed(source, stdin))?;

        let (errors, mut chunks, name) =
            (Arc::<Mutex<Vec<u8>>>::default(), tenon_spawn::chunks(stderr)?, name.to_owned());
        let tail = errors.clone();
        let errors_read = tokio::spawn(async move {
            while let Some(chunk) = chunks.recv().await {
                debug!("`{name}`: {}", String::from_utf8_lossy(&chunk).trim_end());
                let mut tail = tail.lock();
                tail.extend(chunk);
                let excess = tail.len().saturating_sub(KEPT_ERROR_BYTES);
                tail.drain(..excess);
            }
        });
        Ok((Self { process, errors, errors_read }, output, input))
    }

    /// How it ended, if it has, and the end of its stderr.
    pub async fn last_words(mut self) -> String {
        let ended = async {
            let status = self.process.wait().await;
            let _ = (&mut self.errors_read).await;
            status
        };
        let status = tokio::time::timeout(LAST_WORDS, ended).await.ok().and_then(Result::ok);
        let status = status.map(|status| format!("; it ended with {status}")).unwrap_or_default();
        let errors = self.errors.lock();
        match Vec::from_iter(String::from_utf8_lossy(&errors).split_whitespace()).join(" ") {
            errors if errors.is_empty() => status,
            errors => format!("{status}; its stderr ends: {}", errors.replace(char::is_control, "")),
        }
    }
}

fn feed(mut source: DuplexStream, mut stdin: ChildStdin) {
    let mut buffer = vec![0; BUFFER];
    while let Ok(count @ 1..) = tenon_sdk::block_on(source.read(&mut buffer))
        && stdin.write_all(&buffer[..count]).is_ok()
    {}
}

//! A process as a series of events.

use crate::system::Guarded;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::process::{Command, ExitStatus};
use std::time::Duration;
use tenon_harness::prelude::*;
use tenon_harness::shell::{Exit, ShellEvent};
use tenon_sdk::futures_lite::future;
use tenon_sdk::tokio::sync::mpsc::Receiver;
use tenon_sdk::tokio::time::{self, Instant};
use tenon_spawn::Process;

/// How often the clock and the guarded paths are looked at.
const TICK: Duration = Duration::from_millis(50);
/// How long a pipe may stay silent and open after the exit. Only a process that got away can hold it.
const LINGER: Duration = Duration::from_secs(1);
/// More than two pipes can hold at the exit.
const MAX_CHUNKS_AFTER_EXIT: usize = 64;

/// A name in a command's environment, with no value if it is withheld.
pub type Variable = (OsString, Option<OsString>);

/// A command, and what has to stay open for it.
pub struct Launch {
    pub command: Command,
    pub inherited: Vec<File>,
    pub guarded: Vec<Guarded>,
}

impl Launch {
    pub fn of(command: Command) -> Self {
        Self { command, inherited: Vec::new(), guarded: Vec::new() }
    }

    pub fn with(mut self, variables: impl IntoIterator<Item = Variable>) -> Self {
        for (name, value) in variables {
            match value {
                Some(value) => self.command.env(name, value),
                None => self.command.env_remove(name),
            };
        }
        self
    }
}

pub struct Running {
    process: Process,
    stdout: Pipe,
    stderr: Pipe,
    guarded: Vec<Guarded>,
    deadline: Option<Instant>,
    next_tick: Instant,
    timed_out: bool,
    status: Option<ExitStatus>,
    chunks_after_exit: usize,
}

enum Step {
    Tick,
    Exited(io::Result<ExitStatus>),
    Printed(ShellEvent),
}

impl Running {
    pub fn start(Launch { command, inherited, guarded }: Launch, timeout_ms: Option<u64>) -> Result<Self> {
        let program = command.get_program().to_owned();
        let mut process =
            Process::spawn_with(command, &inherited).with_context(|| format!("cannot start {}", program.display()))?;
        let now = Instant::now();
        Ok(Self {
            stdout: Pipe::of(process.stdout.take())?,
            stderr: Pipe::of(process.stderr.take())?,
            process,
            guarded,
            deadline: timeout_ms.and_then(|limit| now.checked_add(Duration::from_millis(limit))),
            next_tick: now + TICK,
            timed_out: false,
            status: None,
            chunks_after_exit: 0,
        })
    }

    pub async fn next(&mut self) -> Result<ShellEvent> {
        loop {
            if let Some(status) = self.status {
                return Ok(self.drain().await.unwrap_or_else(|| ShellEvent::Exit(exit(status, self.timed_out))));
            }
            let (next_tick, exited) = (self.next_tick, self.process.wait());
            let tick = async move {
                time::sleep_until(next_tick).await;
                Step::Tick
            };
            let printed = async {
                let Some(event) = self.printed().await else { return future::pending().await };
                Step::Printed(event)
            };
            match future::or(async { Step::Exited(exited.await) }, future::or(tick, printed)).await {
                Step::Tick => {
                    if let Some(notice) = self.tick() {
                        return Ok(ShellEvent::Stderr(notice));
                    }
                }
                Step::Exited(status) => self.status = Some(status?),
                Step::Printed(event) => return Ok(event),
            }
        }
    }

    /// Stops the command if it has to, and gives a notice unless that is for its time.
    fn tick(&mut self) -> Option<String> {
        let now = Instant::now();
        self.next_tick = now + TICK;
        if self.deadline.is_some_and(|deadline| now >= deadline) {
            self.timed_out = true;
            self.process.stop();
        }
        let replaced = self.guarded.iter().find(|guarded| guarded.is_replaced())?.path.display().to_string();
        self.process.kill();
        self.guarded.clear();
        Some(format!(
            "\n[killed, since {replaced} was replaced from outside and so lost its protection; run it again]\n"
        ))
    }

    /// The next output, or nothing once both pipes have ended.
    async fn printed(&mut self) -> Option<ShellEvent> {
        while self.stdout.chunks.is_some() || self.stderr.chunks.is_some() {
            let stdout = async { self.stdout.text().await.map(ShellEvent::Stdout) };
            let event = future::race(stdout, async { self.stderr.text().await.map(ShellEvent::Stderr) }).await;
            if event.is_some() {
                return event;
            }
        }
        None
    }

    async fn drain(&mut self) -> Option<ShellEvent> {
        self.chunks_after_exit += 1;
        if self.chunks_after_exit > MAX_CHUNKS_AFTER_EXIT {
            return None;
        }
        time::timeout(LINGER, self.printed()).await.ok()?
    }
}

struct Pipe {
    chunks: Option<Receiver<Vec<u8>>>,
    /// The start of a character whose rest is yet to come.
    partial: Vec<u8>,
}

impl Pipe {
    fn of(pipe: Option<impl Read + Send + 'static>) -> Result<Self> {
        Ok(Self { chunks: pipe.map(tenon_spawn::chunks).transpose()?, partial: Vec::new() })
    }

    /// The text of the next chunk, if it has any. After the end it never returns.
    async fn text(&mut self) -> Option<String> {
        let Some(chunks) = &mut self.chunks else { return future::pending().await };
        let chunk = chunks.recv().await;
        let mut bytes = std::mem::take(&mut self.partial);
        match chunk {
            Some(chunk) => {
                bytes = if bytes.is_empty() { chunk } else { [bytes, chunk].concat() };
                let is_partial = |at: &usize| {
                    str::from_utf8(&bytes[*at..]).is_err_and(|cut| cut.valid_up_to() == 0 && cut.error_len().is_none())
                };
                let end = (bytes.len().saturating_sub(3)..bytes.len()).find(is_partial).unwrap_or(bytes.len());
                self.partial = bytes.split_off(end);
            }
            None => self.chunks = None,
        }
        let text = String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into());
        (!text.is_empty()).then_some(text)
    }
}

fn exit(status: ExitStatus, timed_out: bool) -> Exit {
    #[cfg(unix)]
    let signal = std::os::unix::process::ExitStatusExt::signal(&status);
    #[cfg(not(unix))]
    let signal = None::<i32>;
    // These have the same numbers on every Unix.
    let names = [(1, "HUP"), (2, "INT"), (3, "QUIT"), (4, "ILL"), (6, "ABRT"), (8, "FPE"), (9, "KILL"), (11, "SEGV")];
    let name = |signal| {
        let known = names.into_iter().chain([(13, "PIPE"), (14, "ALRM"), (15, "TERM")]).find(|pair| pair.0 == signal);
        known.map_or_else(|| format!("signal {signal}"), |(_, name)| format!("SIG{name}"))
    };
    Exit { exit_code: status.code(), signal: signal.map(name), timed_out }
}

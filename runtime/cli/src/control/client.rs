//! A command's side: choosing a host, and asking it.

use super::directory::{self, Record};
use super::transport::Stream;
use super::{Envelope, Reply, Request, VERSION, receive, send};
use crate::commands::dev::progress;
use crate::home::Home;
use crate::output;
use anyhow::{Context, Result, bail};
use std::io::{self, BufReader, Read};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{fmt, thread};

/// How long a host has to answer a ping, and the pause between pings during a long request.
const PING_PATIENCE: Duration = Duration::from_secs(3);

/// A host that holds its socket and does not run, as after Ctrl-Z.
#[derive(Debug)]
pub struct Unresponsive {
    pid: u32,
    profile: String,
}

impl fmt::Display for Unresponsive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { pid, profile } = self;
        write!(f, "the host {pid} (profile {profile}) does not answer")?;
        if cfg!(unix) {
            write!(f, "; if it is suspended, resume it with `fg` or `kill -CONT {pid}`")?;
        }
        Ok(())
    }
}

impl std::error::Error for Unresponsive {}

/// The option of every command that talks to a running host.
#[derive(clap::Args)]
pub struct HostOptions {
    /// Which host, when several run under this home
    #[arg(long = "host", value_name = "PID")]
    pid: Option<u32>,
}

impl HostOptions {
    /// Whether `--host` was given.
    pub fn is_named(&self) -> bool {
        self.pid.is_some()
    }

    /// The host that is meant, or `None` if none is named, none runs and none is about to.
    pub fn find(&self, home: &Home) -> Result<Option<Record>> {
        let mut hosts = directory::hosts(home)?;
        let listed: String = hosts.iter().map(|host| format!("\n  {} (profile {})", host.pid, host.profile)).collect();
        hosts.retain(|host| self.pid.is_none_or(|pid| pid == host.pid));
        let is_meant = |dev: &progress::Progress| self.pid.is_none_or(|pid| pid == dev.pid);
        if hosts.is_empty()
            && let Some(dev) = progress::all(home).into_iter().find(is_meant)
        {
            bail!("the host {} has not started yet: {dev}", dev.pid);
        }
        match (self.pid, hosts.len()) {
            (Some(pid), 0) => bail!("no host under {} has the process id {pid}{listed}", home.path().display()),
            (_, 0 | 1) => Ok(hosts.pop()),
            _ => bail!("several hosts are running; choose one with `--host PID`:{listed}"),
        }
    }

    /// The host that is meant.
    pub fn require(&self) -> Result<Record> {
        let home = Home::find()?;
        let hint = "start one with `tenon run` or `tenon dev DIR`";
        self.find(&home)?.with_context(|| format!("no host is running under {}; {hint}", home.path().display()))
    }
}

impl Record {
    /// Other failures are left for the request itself to report.
    fn ping(&self) -> Result<(), Unresponsive> {
        let Ok(mut replies) = self.send(&Request::Ping) else { return Ok(()) };
        let answer = replies.get_ref().limit_reads(PING_PATIENCE).and_then(|()| replies.read_exact(&mut [0]));
        match answer.map_err(|error| error.kind()) {
            Err(io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut) => {
                Err(Unresponsive { pid: self.pid, profile: self.profile.clone() })
            }
            _ => Ok(()),
        }
    }

    /// Fails unless the host runs, so that no request is left for it to carry out unseen. Then, until the result is
    /// dropped, tells the user if it stops running.
    fn watch(&self) -> Result<mpsc::Sender<()>> {
        self.ping()?;
        let (waiting, finished) = mpsc::channel();
        let host = self.clone();
        thread::Builder::new().name("tenon-ping".into()).spawn(move || {
            while finished.recv_timeout(PING_PATIENCE) == Err(RecvTimeoutError::Timeout) {
                if let Err(silence) = host.ping() {
                    output::note(format_args!("still waiting: {silence}"));
                    return;
                }
            }
        })?;
        Ok(waiting)
    }

    fn send(&self, request: &Request) -> Result<BufReader<Stream>> {
        let mut stream = self.connect().with_context(|| format!("cannot reach the host {}", self.pid))?;
        send(&mut stream, &Envelope { version: VERSION, request }).context("cannot send the request")?;
        Ok(BufReader::new(stream))
    }

    /// Keeps the host from taking in changes to files until the result is dropped.
    pub fn hold(&self) -> Result<BufReader<Stream>> {
        let _watched = self.watch()?;
        let mut replies = self.send(&Request::Hold)?;
        receive(&mut replies).map(|_| replies)
    }

    /// Gives the result as JSON. A stream's items go to `on_item`, and the result is then `None`.
    pub fn ask(&self, request: &Request, mut on_item: impl FnMut(String) -> Result<()>) -> Result<Option<String>> {
        let pid = self.pid;
        let _watched = self.watch()?;
        let mut replies = self.send(request)?;
        loop {
            let line = receive(&mut replies).with_context(|| format!("the host {pid} did not answer"))?;
            match serde_json::from_slice(&line).with_context(|| format!("cannot read the answer of the host {pid}"))? {
                Reply::Item(item) => on_item(item)?,
                Reply::Done(result) => return Ok(result),
                Reply::Failed(cause) => bail!(cause),
            }
        }
    }

    /// For a request that has exactly one result.
    pub fn ask_once(&self, request: &Request) -> Result<String> {
        self.ask(request, |_| Ok(()))?.context("the host gave no result")
    }
}

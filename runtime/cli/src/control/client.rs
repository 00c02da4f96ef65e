//! A command's side: choosing a host, and asking it.

use super::directory::{self, Record};
use super::transport::Stream;
use super::{Envelope, Reply, Request, VERSION, receive, send};
use crate::commands::dev::progress;
use crate::home::Home;
use anyhow::{Context, Result, bail};
use std::io::BufReader;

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
    fn send(&self, request: &Request) -> Result<BufReader<Stream>> {
        let mut stream = self.connect().with_context(|| format!("cannot reach the host {}", self.pid))?;
        send(&mut stream, &Envelope { version: VERSION, request }).context("cannot send the request")?;
        Ok(BufReader::new(stream))
    }

    /// Keeps the host from taking in changes to files until the result is dropped.
    pub fn hold(&self) -> Result<BufReader<Stream>> {
        let mut replies = self.send(&Request::Hold)?;
        receive(&mut replies).map(|_| replies)
    }

    /// Gives the result as JSON. A stream's items go to `on_item`, and the result is then `None`.
    pub fn ask(&self, request: &Request, mut on_item: impl FnMut(String) -> Result<()>) -> Result<Option<String>> {
        let pid = self.pid;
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

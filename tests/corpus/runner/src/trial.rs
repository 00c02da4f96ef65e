//! Runs one plugin's hosts, and judges what they leave behind.

use crate::case::{Case, Kind};
use crate::host::{Job, Outcome, SWAPPING};
use crate::https;
use crate::load::ACKNOWLEDGED;
use anyhow::{Context, Result, ensure};
use corpus_api::Rows;
use serde::de::DeserializeOwned;
use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

/// How often a store's host is killed, each time at a later point of a swap.
const KILLS: u32 = 8;
const SIGKILL: i32 = 9;
/// More than any one host writes.
const ROWS_FOR_EACH_HOST: u64 = 10_000_000;
/// A host that takes longer counts as hung.
const DEADLINE: Duration = Duration::from_secs(300);
const LOG: &str = "host.log";

pub fn run(case: &Case) -> Result<Outcome> {
    let folder = tempfile::tempdir()?;
    let server = (case.kind == Kind::Https).then(|| https::Server::start(folder.path())).transpose()?;
    let port = match &server {
        Some(server) => server.port,
        None => TcpListener::bind("127.0.0.1:0")?.local_addr()?.port(),
    };
    let trial = Trial { case, folder: folder.path(), port };
    trial.run().map_err(|error| anyhow::anyhow!("{error:#}\n{}", trial.end_of_log()))
}

struct Trial<'a> {
    case: &'a Case,
    /// The working directory of each host, and so where a store is.
    folder: &'a Path,
    port: u16,
}

impl Trial<'_> {
    fn run(&self) -> Result<Outcome> {
        let outcome = self.finish(Job::Measure)?;
        if let (Kind::Store, Outcome::Swapped(report)) = (self.case.kind, &outcome) {
            self.audit().context("after the swaps")?;
            for kill in 1..=KILLS {
                self.kill_in_a_swap(kill, report.elapsed * kill / (KILLS + 1))?;
                self.audit().with_context(|| format!("after kill {kill}"))?;
            }
        }
        Ok(outcome)
    }

    fn spawn(&self, job: Job, output: Stdio) -> Result<Child> {
        let host = Command::new(std::env::current_exe()?)
            .args(["--host", self.case.name, &serde_json::to_string(&job)?])
            .current_dir(self.folder)
            .env("CORPUS_PORT", self.port.to_string())
            .env("SSL_CERT_FILE", self.folder.join(https::CERTIFICATE))
            .env("no_proxy", "127.0.0.1")
            .env("NO_PROXY", "127.0.0.1")
            // A backtrace in each error would load the library's symbols, and count as its memory.
            .env("RUST_LIB_BACKTRACE", "0")
            // Otherwise glibc keeps freed buffers of a library's size, one in each of its arenas.
            .env("MALLOC_MMAP_THRESHOLD_", "131072")
            .stdout(output)
            .stderr(File::create(self.folder.join(LOG))?)
            .spawn()?;
        Ok(host)
    }

    /// Runs a host to its end, which must be a clean one, and reads what it printed.
    fn finish<T: DeserializeOwned>(&self, job: Job) -> Result<T> {
        let output = self.folder.join("host.json");
        let mut host = self.spawn(job, File::create(&output)?.into())?;
        let started = Instant::now();
        while host.try_wait()?.is_none() && started.elapsed() < DEADLINE {
            thread::sleep(Duration::from_millis(10));
        }
        host.kill()?;
        let status = host.wait()?;
        ensure!(started.elapsed() < DEADLINE, "the host hung");
        ensure!(status.success(), "the host ended with {status}");
        Ok(serde_json::from_slice(&fs::read(output)?)?)
    }

    /// Kills a host `delay` after its third swap has begun.
    fn kill_in_a_swap(&self, kill: u32, delay: Duration) -> Result<()> {
        let first_row = u64::from(kill) * ROWS_FOR_EACH_HOST;
        let mut host = self.spawn(Job::SwapUntilKilled { first_row }, Stdio::piped())?;
        let lines = BufReader::new(host.stdout.take().context("it has no output")?).lines();
        let mut swaps = lines.map_while(Result::ok).filter(|line| line == SWAPPING);
        if swaps.nth(2).is_some() {
            thread::sleep(delay);
            host.kill()?;
        }
        let status = host.wait()?;
        ensure!(status.signal() == Some(SIGKILL), "before kill {kill}, the host ended with {status}");
        Ok(())
    }

    /// Has a new process open the store, and looks in it for every row that was ever acknowledged.
    fn audit(&self) -> Result<()> {
        let rows: Rows = self.finish(Job::Audit)?;
        let wrong = rows.iter().find(|(n, square)| n.checked_mul(*n) != Some(*square));
        ensure!(wrong.is_none(), "the store has a wrong row: {wrong:?}");

        let stored: HashSet<u64> = rows.iter().map(|(n, _)| *n).collect();
        let acknowledged = fs::read(self.folder.join(ACKNOWLEDGED))?;
        let (acknowledged, _) = acknowledged.as_chunks();
        ensure!(!acknowledged.is_empty(), "no row was acknowledged");
        let lost = acknowledged.iter().filter(|n| !stored.contains(&u64::from_le_bytes(**n))).count();
        ensure!(lost == 0, "{lost} of {} acknowledged rows are lost", acknowledged.len());
        Ok(())
    }

    fn end_of_log(&self) -> String {
        let log = fs::read_to_string(self.folder.join(LOG)).unwrap_or_default();
        let lines: Vec<String> = log.lines().map(|line| format!("    {line}")).collect();
        lines[lines.len().saturating_sub(12)..].join("\n")
    }
}

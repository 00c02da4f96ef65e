//! The embedding application: one plugin, in the working directory, with default options.

use crate::case::{Case, Kind};
use crate::load::Load;
use crate::usage::{self, Usage};
use anyhow::{Context, Result, bail, ensure};
use corpus_api::Subject;
use serde::{Deserialize, Serialize};
use std::fs;
use std::sync::mpsc::Receiver;
use std::time::Duration;
use tenon_runtime::{Event, Runtime, Summary};
use tenon_tests::{Library, PATIENCE};

const SWAPS: u32 = 100;
/// What these first swaps cost once, such as caches that fill, is left out of the figures.
const WARM_UP: u32 = 10;
/// The number of the build whose `apply` fails. No answer may have it.
const BAD_BUILD: u32 = 999_999;
/// How long a library gets to be unmapped, and its threads to end, before it counts as staying.
const GRACE: Duration = Duration::from_secs(3);
/// Printed just before each swap of [`Job::SwapUntilKilled`].
pub const SWAPPING: &str = "swapping";

/// What a host is started for.
#[derive(Serialize, Deserialize)]
pub enum Job {
    /// Prints an [`Outcome`].
    Measure,
    /// Writes rows from `first_row` on.
    SwapUntilKilled { first_row: u64 },
    /// Prints the store's rows.
    Audit,
}

#[derive(Serialize, Deserialize)]
pub enum Outcome {
    /// The first build was, with this error.
    Refused(String),
    Swapped(Report),
}

/// What the swaps of one plugin came to.
#[derive(Serialize, Deserialize)]
pub struct Report {
    pub calls: u64,
    pub stops_first: Option<String>,
    pub stays_mapped: Option<String>,
    /// The medians of what the runtime reports.
    pub elapsed: Duration,
    pub paused: Duration,
    /// The growth for each swap.
    pub cost: Usage,
}

pub fn run(case: &Case, job: Job) -> Result<()> {
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    let host = Host::start(case)?;
    if let Some(problem) = host.runtime.status().problems.first() {
        ensure!(matches!(job, Job::Measure), "the store did not open: {problem}");
        return print(&Outcome::Refused(problem.text.clone()));
    }
    match job {
        Job::Measure => print(&Outcome::Swapped(host.measure()?)),
        Job::SwapUntilKilled { first_row } => host.swap_until_killed(first_row),
        Job::Audit => print(&host.runtime.get::<Subject>()?.audit()?),
    }
}

fn print(value: &impl Serialize) -> Result<()> {
    println!("{}", serde_json::to_string(value)?);
    Ok(())
}

struct Host {
    runtime: Runtime,
    events: Receiver<Event>,
    library: Library,
    is_store: bool,
}

impl Host {
    /// Starts with build 0.
    fn start(case: &Case) -> Result<Self> {
        let path = case.library()?;
        let library = Library::from_bytes(fs::read(&path).with_context(|| format!("{} is missing", path.display()))?);
        fs::create_dir_all("plugins")?;
        library.stamped("0").drop_into("plugins", "subject");
        let runtime = Runtime::builder().folder("plugins").copies_in(usage::COPIES).unwatched().start()?;
        Ok(Self { events: runtime.events(), runtime, library, is_store: case.kind == Kind::Store })
    }

    fn measure(&self) -> Result<Report> {
        let load = Load::start(self.runtime.get()?, self.is_store.then_some(1))?;
        load.wait_for_answers()?;
        for build in 1..=WARM_UP {
            self.swap(build, &load, || ())?;
        }
        let before = load.while_idle(|| self.settled_usage())?;
        let mut summaries = Vec::new();
        for build in WARM_UP + 1..=SWAPS {
            summaries.push(self.swap(build, &load, || ())?);
        }
        let after = load.while_idle(|| self.settled_usage())?;

        let status = self.runtime.status();
        let stops_first = status.plugin("subject").context("the plugin is gone")?.stops_first.clone();
        let stays_mapped = status.still_mapped.last().map(|library| library.reason.clone());
        let old_builds = usage::mapped_builds()? - 1;
        ensure!(
            (old_builds > 0) == stays_mapped.is_some(),
            "the process maps {old_builds} old builds, but the status says {stays_mapped:?}"
        );

        self.roll_back(&load).context("in the rollback")?;
        self.swap(SWAPS + 1, &load, || ()).context("after the rollback")?;
        Ok(Report {
            calls: load.stop()?,
            stops_first,
            stays_mapped,
            elapsed: median(summaries.iter().map(|summary| summary.elapsed)),
            paused: median(summaries.iter().map(|summary| summary.paused)),
            cost: after.growth_since(&before, SWAPS - WARM_UP),
        })
    }

    fn swap_until_killed(&self, first_row: u64) -> Result<()> {
        let load = Load::start(self.runtime.get()?, Some(first_row))?;
        for build in 1..=SWAPS {
            self.swap(build, &load, || println!("{SWAPPING}"))?;
        }
        bail!("the host was not killed")
    }

    /// Swaps to `build`, and waits until each caller has had an answer from it.
    fn swap(&self, build: u32, load: &Load, on_start: impl FnOnce()) -> Result<Summary> {
        load.offered(build);
        let event = self.offer(&build.to_string(), on_start)?;
        let Event::Changed(summary) = event else { bail!("build {build} was refused: {event}") };
        ensure!(summary.swapped == ["subject"], "build {build} was not swapped in: {summary}");
        load.swapped(build);
        load.wait_for_answers()?;
        Ok(summary)
    }

    fn roll_back(&self, load: &Load) -> Result<()> {
        let event = self.offer(&format!("{BAD_BUILD} fails"), || ())?;
        let Event::Failed(problem) = event else { bail!("the bad build was accepted: {event}") };
        ensure!(problem.cause.contains("stamped to fail"), "it failed before its `apply` had done its work: {problem}");
        // What the bad build leaves may do its harm only as it is unloaded.
        self.runtime.settle(GRACE);
        load.wait_for_answers()
    }

    fn offer(&self, stamp: &str, on_start: impl FnOnce()) -> Result<Event> {
        self.library.stamped(stamp).drop_into("plugins", "subject");
        on_start();
        self.runtime.rescan();
        loop {
            match self.events.recv_timeout(PATIENCE).with_context(|| format!("nothing came of build {stamp}"))? {
                // A build that had stopped first is started again when its successor fails.
                Event::Changed(summary) if summary.swapped.is_empty() && summary.restarted == ["subject"] => {}
                event => return Ok(event),
            }
        }
    }

    fn settled_usage(&self) -> Result<Usage> {
        self.runtime.settle(GRACE);
        Usage::now()
    }
}

fn median(times: impl Iterator<Item = Duration>) -> Duration {
    let mut times: Vec<Duration> = times.collect();
    times.sort();
    times[times.len() / 2]
}

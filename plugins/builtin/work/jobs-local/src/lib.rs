//! Provides `jobs`: it drives each job, keeps its unread output, and tells its owner when it ends.

mod notice;
mod table;

use notice::Notices;
use std::sync::Arc;
use std::time::Duration;
use table::{Job, Table};
use tenon_harness::agent::Status;
use tenon_harness::jobs::{JobInfo, JobOutput, JobState, Jobs, JobsService, NewJob, Progress};
use tenon_harness::prelude::*;
use tenon_harness::session::Deleted;
use tenon_sdk::futures_lite::future;
use tenon_sdk::tokio::sync::watch;
use tenon_sdk::tokio::time;

const READER: &str = "job_output";
const MARK: &str = "running";

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Settings {
    /// How many jobs one conversation may have running.
    max_running: usize,
    /// How much of the end of a job's unread output is kept.
    max_output_bytes: usize,
    /// How many turns jobs may start between two messages of the user.
    max_wakes: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self { max_running: 10, max_output_bytes: 64_000, max_wakes: 3 }
    }
}

/// A job holds this entry of its own plugin and so counts as a running call: a swap waits until no job runs.
#[derive(Serialize, Deserialize, Entry)]
#[entry(registry = "jobs/marks")]
struct Mark {}

#[tenon_sdk::plugin(name = "jobs-local", provides(Jobs))]
fn apply(
    ctx: Context,
    tools: Tools,
    agents: Optional<Agents>,
    sessions: Optional<Sessions>,
    table: State<Table>,
    Config(settings): Config<Settings>,
) -> Result<()> {
    let (marks, notices) = (ctx.registry()?, Notices { agents, sessions, max_wakes: settings.max_wakes });
    marks.add(MARK, Mark {})?;
    let ends = watch::Sender::new(());
    let runner = Arc::new(Runner { ctx: ctx.clone(), tools, marks, table, ends, notices, settings });
    let (on_delete, on_idle) = (runner.clone(), runner.clone());
    ctx.on(move |Deleted(session)| {
        on_delete.forget(&session);
        Ok(())
    })?;
    // A subagent that is idle has given its answer, and nobody could read its jobs.
    ctx.on(move |Status { agent, running }| {
        if !running && !agent.ancestors.is_empty() {
            on_idle.forget(&agent.session);
        }
        Ok(())
    })?;
    Jobs::provide(&ctx, Service(runner)).map(drop)
}

struct Runner {
    ctx: Context,
    tools: Tools,
    marks: Registry<Mark>,
    table: State<Table>,
    /// Some job has ended.
    ends: watch::Sender<()>,
    notices: Notices,
    settings: Settings,
}

/// A job's owner, or nothing, and its id.
struct Key(String, String);

impl Runner {
    fn with<T>(&self, Key(owner, id): &Key, act: impl FnOnce(&mut Job) -> T) -> Result<T> {
        self.table.lock().find(owner, id).map(act)
    }

    fn forget(&self, owner: &str) {
        self.table.lock().forget(owner);
        self.ends.send_replace(());
    }

    /// Ends a job that is running, and gives it and whether a reader waits for it.
    fn end(&self, key: &Key, state: JobState, detail: Option<String>) -> Result<Option<(JobInfo, bool)>> {
        let ended = self.with(key, |job| job.end(state, detail).then(|| (job.info.clone(), job.is_awaited())))?;
        if let Some((job, _)) = &ended {
            self.notices.log(&key.0, job);
        }
        self.ends.send_replace(());
        Ok(ended)
    }

    async fn ended(&self, key: &Key) {
        let mut ends = self.ends.subscribe();
        while self.with(key, |job| job.is_running()).unwrap_or(false) && ends.changed().await.is_ok() {}
    }

    /// Returns when this plugin has been removed, which its jobs would otherwise hold up.
    async fn removed(&self) {
        while let Some(version) = self.marks.entries().ok().filter(|marks| !marks.is_empty()).map(|it| it.version()) {
            if self.marks.changed(version).await.is_err() {
                return;
            }
        }
    }

    async fn drive(&self, key: Key, owner: Option<Agent>, mut progress: Stream<Progress>) -> Result<()> {
        let work = async {
            while let Some(step) = progress.try_next().await? {
                self.with(&key, |job| job.record(step, self.settings.max_output_bytes))?;
                future::yield_now().await;
            }
            Ok::<_, Error>(())
        };
        let stopped = async {
            future::or(self.ended(&key), self.removed()).await;
            None
        };
        let outcome = future::or(stopped, async { Some(work.await) }).await;
        drop(progress);
        let ended = match outcome {
            Some(Ok(())) => self.end(&key, JobState::Completed, None),
            Some(Err(error)) => self.end(&key, JobState::Failed, Some(format!("{error:#}"))),
            // One that still runs is ending with this plugin or the host, which nobody asked of it.
            None => self.end(&key, JobState::Killed, None).map(|cut_off| {
                if let Some((JobInfo { id, label, .. }, _)) = cut_off {
                    warn!("the background job {id} ({label:?}) was stopped before it had finished");
                }
                None
            }),
        };
        match (ended, owner) {
            (Ok(Some((job, false))), Some(owner)) => self.notices.tell(&owner, &job),
            _ => Ok(()),
        }
    }
}

struct Service(Arc<Runner>);

impl JobsService for Service {
    fn start(&self, NewJob { kind, label, owner, progress }: NewJob) -> Result<String> {
        let runner = self.0.clone();
        let can_read = runner.tools.list(owner.clone())?.iter().any(|tool| tool.name == READER);
        ensure!(can_read, "a job could not be read, since the tool `{READER}` is not there");
        let (mark, session) = (runner.marks.get(MARK)?, owner.as_ref().map_or("", |owner| &owner.session).to_owned());
        let id = runner.table.lock().add(&session, &kind, label, runner.settings.max_running)?;
        let key = Key(session, id.clone());
        runner.notices.log(&key.0, &runner.with(&key, |job| job.info.clone())?);
        self.0.ctx.spawn(async move {
            let _mark = mark;
            runner.drive(key, owner, progress).await
        })?;
        Ok(id)
    }

    fn list(&self, owner: Option<String>) -> Vec<JobInfo> {
        self.0.table.lock().list(&owner.unwrap_or_default())
    }

    async fn read(&self, owner: Option<String>, id: String, wait_ms: u64) -> Result<JobOutput> {
        let key = Key(owner.unwrap_or_default(), id);
        let waiting = self.0.with(&key, |job| job.wait())?;
        if wait_ms > 0 {
            let _ = time::timeout(Duration::from_millis(wait_ms), self.0.ended(&key)).await;
        }
        // Under one lock, so that an end is either in this answer or announced.
        self.0.with(&key, |job| {
            drop(waiting);
            job.take_output()
        })
    }

    fn kill(&self, owner: Option<String>, id: String, reason: Option<String>) -> Result<bool> {
        Ok(self.0.end(&Key(owner.unwrap_or_default(), id), JobState::Killed, reason)?.is_some())
    }
}

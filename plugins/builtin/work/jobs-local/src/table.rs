//! What is known of each owner's jobs. It is handed to the next build.

use std::collections::HashMap;
use std::mem::take;
use std::sync::Arc;
use tenon_harness::jobs::{JobInfo, JobOutput, JobState, Progress};
use tenon_harness::prelude::*;

/// For each owner; older ones are forgotten.
const MAX_ENDED: usize = 50;

#[derive(Default, Serialize, Deserialize)]
pub struct Table(HashMap<String, Owned>);

#[derive(Default, Serialize, Deserialize)]
struct Owned {
    started: u64,
    jobs: Vec<Job>,
}

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub info: JobInfo,
    unread: String,
    dropped_bytes: u64,
    /// Each reader that waits holds a clone.
    #[serde(skip)]
    readers: Arc<()>,
}

impl Table {
    pub fn add(&mut self, owner: &str, kind: &str, label: String, max_running: usize) -> Result<String> {
        let Owned { started, jobs } = self.0.entry(owner.into()).or_default();
        let running = jobs.iter().filter(|job| job.is_running()).count();
        ensure!(running < max_running, "no more than {max_running} jobs can run at once; wait for one, or kill it");
        if let Some(oldest) =
            jobs.iter().position(|job| !job.is_running()).filter(|_| jobs.len() - running >= MAX_ENDED)
        {
            jobs.remove(oldest);
        }
        *started += 1;
        let info = JobInfo { id: format!("{kind}-{started}"), label, state: JobState::Running, detail: None };
        jobs.push(Job { info: info.clone(), unread: String::new(), dropped_bytes: 0, readers: Arc::default() });
        Ok(info.id)
    }

    pub fn find(&mut self, owner: &str, id: &str) -> Result<&mut Job> {
        let found = self.0.get_mut(owner).and_then(|owned| owned.jobs.iter_mut().find(|job| job.info.id == id));
        found.with_context(|| format!("there is no job `{id}`"))
    }

    pub fn list(&self, owner: &str) -> Vec<JobInfo> {
        self.0.get(owner).iter().flat_map(|owned| &owned.jobs).map(|job| job.info.clone()).collect()
    }

    pub fn forget(&mut self, owner: &str) {
        self.0.remove(owner);
    }
}

impl Job {
    pub fn is_running(&self) -> bool {
        self.info.state == JobState::Running
    }

    /// Counts the caller as a reader that waits, until it drops the result.
    pub fn wait(&self) -> Arc<()> {
        self.readers.clone()
    }

    pub fn is_awaited(&self) -> bool {
        Arc::strong_count(&self.readers) > 1
    }

    pub fn record(&mut self, progress: Progress, max_bytes: usize) {
        match progress {
            Progress::Detail(detail) if self.is_running() => self.info.detail = Some(detail),
            Progress::Detail(_) => {}
            Progress::Output(text) => {
                self.unread.push_str(&text);
                let excess = self.unread.len().saturating_sub(max_bytes);
                let start = (excess..).find(|at| self.unread.is_char_boundary(*at)).unwrap_or(0);
                self.unread.drain(..start);
                self.dropped_bytes += start as u64;
            }
        }
    }

    /// Says whether it was running.
    pub fn end(&mut self, state: JobState, detail: Option<String>) -> bool {
        let was_running = self.is_running();
        if was_running {
            (self.info.state, self.info.detail) = (state, detail.or(self.info.detail.take()));
        }
        was_running
    }

    pub fn take_output(&mut self) -> JobOutput {
        JobOutput { job: self.info.clone(), text: take(&mut self.unread), dropped_bytes: take(&mut self.dropped_bytes) }
    }
}

//! Work that goes on after the call that started it.

use crate::agent::Agent;
use crate::record::Logged;
use tenon_sdk::futures_lite::stream;
use tenon_sdk::prelude::*;

/// Runs jobs and keeps their output. A job is seen only by its owner, a session; those with no owner belong together.
#[tenon_sdk::service(name = "jobs", rebindable)]
pub trait JobsService {
    /// Starts a job, and gives its id: `<kind>-N`. It fails if the owner has too many, or no tool to read them with.
    fn start(&self, job: NewJob) -> Result<String>;
    /// The owner's jobs, oldest first.
    fn list(&self, owner: Option<String>) -> Vec<JobInfo>;
    /// Takes the output that has not been read, after waiting up to `wait_ms` for the job to end.
    async fn read(&self, owner: Option<String>, id: String, wait_ms: u64) -> Result<JobOutput>;
    /// Stops a job, and says whether it was still running.
    fn kill(&self, owner: Option<String>, id: String, reason: Option<String>) -> Result<bool>;
}

/// A job to start.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct NewJob {
    /// A word such as `bash`.
    pub kind: String,
    /// One line on what it does.
    pub label: String,
    /// Who is told when it ends. It ends with that conversation.
    pub owner: Option<Agent>,
    /// The work, which should begin only when this is first polled. An error fails the job, and a kill drops this.
    pub progress: Stream<Progress>,
}

impl NewJob {
    /// A job whose only output is the text that `work` ends with.
    pub fn from_future(
        kind: &str,
        label: &str,
        owner: Option<Agent>,
        work: impl Future<Output = Result<String>> + Send + 'static,
    ) -> Self {
        let progress = Stream::new(stream::once_future(work).map(|text| text.map(Progress::Output)));
        Self { kind: kind.into(), label: label.into(), owner, progress }
    }
}

/// What a job reports. It has completed when it reports no more.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Progress {
    /// More output.
    Output(String),
    /// A few words for its status line, such as its exit code.
    Detail(String),
}

/// A job as its owner sees it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct JobInfo {
    /// Its id.
    pub id: String,
    /// What it does.
    pub label: String,
    /// How far it is.
    pub state: JobState,
    /// Its last [`Progress::Detail`], its error, or why it was killed.
    pub detail: Option<String>,
}

/// In its owner's log: a job as it starts, and again as it ends.
impl Logged for JobInfo {
    const TYPE: &'static str = "job/state";
}

impl JobInfo {
    /// Its state and detail.
    pub fn status(&self) -> String {
        let state = match self.state {
            JobState::Running => "running",
            JobState::Completed => "completed",
            JobState::Killed => "killed",
            JobState::Failed => "failed",
        };
        self.detail.as_ref().map_or_else(|| state.into(), |detail| format!("{state}, {detail}"))
    }
}

/// How far a job is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum JobState {
    /// It has not ended.
    Running,
    /// It came to its end.
    Completed,
    /// It was stopped.
    Killed,
    /// It ended with an error.
    Failed,
}

/// What [`Jobs::read`] gives.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct JobOutput {
    /// The job.
    pub job: JobInfo,
    /// Its output since the last read.
    pub text: String,
    /// How much came before `text` and was not kept.
    pub dropped_bytes: u64,
}

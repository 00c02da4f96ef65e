//! One task without a user interface.

use tenon_sdk::prelude::*;

/// What `tenon --profile headless` calls.
#[tenon_sdk::service(name = "headless", rebindable)]
pub trait HeadlessService {
    /// Runs the task and says what to print. Dropping the stream cancels the task.
    fn run(&self, task: Task) -> Result<Stream<Output>>;
}

/// A task.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Task {
    /// The prompt.
    pub prompt: String,
    /// The session to go on with, or `last` for the newest in the working directory.
    pub resume: Option<String>,
    /// Whether to print the log's records instead of the answer.
    pub json: bool,
    /// Whether someone watches stderr.
    pub progress: bool,
}

/// What to do for a task.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Output {
    /// Note the session that it runs in.
    Session(String),
    /// Write this to stdout.
    Stdout(String),
    /// Write this to stderr.
    Stderr(String),
    /// Exit with this code.
    Exit(u8),
}

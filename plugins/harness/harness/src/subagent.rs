//! Subagents: a task that is delegated to a conversation of its own.
//!
//! ```
//! use tenon_harness::prelude::*;
//! use tenon_harness::subagent::{Delegation, Subagents};
//!
//! async fn review(subagents: &Subagents, parent: Agent) -> Result<String> {
//!     let (description, prompt) = ("Review".into(), "Review the last commit.".into());
//!     let report = subagents.run(Delegation { parent, call_id: None, provider: None, description, prompt }).await?;
//!     report.end.problem().map_or(Ok(report.output), |problem| Err(anyhow!(problem)))
//! }
//! ```

use crate::agent::{Agent, TurnEnd};
use crate::record::Logged;
use tenon_sdk::Service;
use tenon_sdk::prelude::*;

/// Runs delegated tasks. A subagent has its parent's folder, model and scope, and cannot ask the user.
#[tenon_sdk::service(name = "subagents", rebindable)]
pub trait SubagentsService {
    /// Runs a task to its end. Dropping the call cancels the subagent.
    async fn run(&self, task: Delegation) -> Result<Report>;
}

impl Subagents {
    /// Adds a way to begin a subagent's conversation.
    pub fn register_provider(&self, name: &str, provider: SubagentProvider) -> Result<()> {
        self.context().registry()?.add(name, provider).map(drop)
    }
}

/// Decides what a subagent knows at first. Its key is its name.
#[derive(Serialize, Deserialize, Entry)]
#[entry(registry = "subagents/providers")]
pub struct SubagentProvider {
    /// Makes a session whose `parent` is the task's, in the same folder, and gives its id.
    pub open: Callback<Delegation, String>,
}

/// A task for a subagent.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Delegation {
    /// Who delegates.
    pub parent: Agent,
    /// The tool call that does.
    pub call_id: Option<String>,
    /// A provider's name; by default the configured one.
    pub provider: Option<String>,
    /// A few words, which become the conversation's title.
    pub description: String,
    /// What to do.
    pub prompt: String,
}

/// What became of a task.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    /// The subagent.
    pub agent: Agent,
    /// How its last turn ended.
    pub end: TurnEnd,
    /// The last text that it wrote.
    pub output: String,
}

/// A subagent is about to get its task. Listeners can set up its [scope](Agent::scope) or inject context.
#[derive(Serialize, Deserialize, Event)]
#[event(name = "subagent/start", parallel)]
pub struct SubagentStart {
    /// The subagent.
    pub agent: Agent,
    /// The task.
    pub task: Delegation,
}

/// A subagent has finished, failed or been cancelled.
#[derive(Clone, Serialize, Deserialize, Event)]
#[event(name = "subagent/end")]
pub struct SubagentEnd(pub Report);

/// In the parent's log: a task was delegated.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Delegated {
    /// The tool call that did so.
    pub call_id: Option<String>,
    /// The subagent's conversation.
    pub session: String,
    /// The provider that began it.
    pub provider: String,
}

impl Logged for Delegated {
    const TYPE: &'static str = "subagent/started";
}

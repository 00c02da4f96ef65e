//! The tool pipeline. To write a tool, see [`Tool`].
//!
//! A call's arguments are validated; then come [`PreExecute`], approval, [`Guard`], [`Execute`], [`PostExecute`] and
//! [`Finished`].

use crate::agent::Agent;
use crate::message::{Message, RequestedCall};
use crate::tool::Tool;
use serde_json::Value;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use tenon_sdk::Service;
use tenon_sdk::prelude::*;

/// Lists and runs tools.
#[tenon_sdk::service(name = "tools", rebindable)]
pub trait ToolsService {
    /// The tools that `agent` sees, or the global ones, by name.
    fn list(&self, agent: Option<Agent>) -> Result<Vec<ToolSpec>>;
    /// Runs calls through the pipeline, at once where their tools allow it, and gives their results in order. For an
    /// agent they are logged, as made by the call `parent` if given. It fails only if the log does.
    async fn execute(
        &self,
        calls: Vec<RequestedCall>,
        agent: Option<Agent>,
        parent: Option<String>,
    ) -> Result<Vec<ToolResult>>;
}

impl Tools {
    /// Adds a tool, for as long as the plugin or [scope](Agent::scope) that this handle came from.
    pub fn register<A, R>(&self, tool: Tool<A, R>) -> Result<()> {
        let (name, entry) = tool.into_entry()?;
        self.context().registry()?.add(&name, entry).map(drop)
    }

    /// Hides global tools from the agent whose [scope](Agent::scope) this handle came from. Restrictions add up.
    pub fn restrict(&self, restriction: Restriction) -> Result<Effect> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let (ctx, Restriction { allow, deny }) = (self.context(), &restriction);
        ensure!(allow.is_some() || !deny.is_empty(), "a restriction needs `allow` or `deny`");
        let tools = ctx.registry::<ToolEntry>()?;
        for name in allow.iter().flatten().chain(deny) {
            ensure!(tools.get(name)?.is_some(), "cannot restrict `{name}`: there is no such tool");
        }
        let (key, restrictions) = (format!("{}#{}", ctx.id()?, COUNT.fetch_add(1, Ordering::Relaxed)), ctx.registry()?);
        let effect = restrictions.add(&key, restriction)?;
        if restrictions.get(&key)?.is_some_and(|added| added.tag.is_empty()) {
            effect.dispose();
            bail!("`restrict` needs an agent's scope; get `Tools` from the context of `Agent::scope`");
        }
        Ok(effect)
    }

    /// Runs one call that belongs to no conversation.
    pub async fn call(&self, name: &str, arguments: &str) -> Result<ToolResult> {
        let call = RequestedCall { id: "call".into(), name: name.into(), arguments: arguments.into() };
        self.execute(vec![call], None, None).await?.pop().context("the call got no result")
    }
}

/// A tool as the host keeps it, under its name. [`Tool`] makes one.
#[derive(Serialize, Deserialize, Entry)]
#[entry(registry = "tools")]
#[serde(rename_all = "camelCase")]
pub struct ToolEntry {
    /// For the model.
    pub description: String,
    /// The text of the arguments' JSON Schema.
    pub parameters: String,
    /// The text of the value's JSON Schema.
    pub output: Option<String>,
    /// How long the body may take.
    pub timeout_ms: Option<u64>,
    /// Whether its text reaches the model whole, however long.
    #[serde(default)]
    pub never_spills: bool,
    /// Looks at arguments that fit the schema. An error makes them invalid.
    pub plan: Option<Callback<Value, Plan>>,
    /// The body.
    pub execute: Callback<ToolCall, Returned>,
    /// Presents arguments and a value. Without it, the text is the string, or else the JSON.
    pub present: Option<Callback<(Value, Value), Presentation>>,
}

/// What a tool says of a call before it runs.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Plan {
    /// Whether it may run beside other such calls.
    pub parallel: bool,
    /// How to show it.
    pub card: Option<Card>,
}

/// What a tool's body gives.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Returned {
    /// Its one value.
    pub value: Value,
    /// See [`ToolResult::context`].
    pub context: Vec<Message>,
    /// See [`ToolResult::concludes_turn`].
    pub concludes_turn: bool,
}

/// What a tool makes of its value.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Presentation {
    /// For the model.
    pub text: Option<String>,
    /// For the tool's own view.
    pub meta: Option<Value>,
    /// For a front end.
    pub card: Option<Card>,
}

/// What the model is told of a tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ToolSpec {
    /// Its name.
    pub name: String,
    /// What it does.
    pub description: String,
    /// The text of its arguments' JSON Schema, which is sent byte for byte.
    pub parameters: String,
}

/// Which global tools an agent sees.
#[derive(Default, Serialize, Deserialize, Entry)]
#[entry(registry = "tools/restrictions")]
pub struct Restriction {
    /// Only these, if given.
    pub allow: Option<Vec<String>>,
    /// Not these.
    pub deny: Vec<String>,
}

/// A call with valid arguments.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ToolCall {
    /// Unique within its step.
    pub id: String,
    /// The tool.
    pub name: String,
    /// Its arguments.
    pub arguments: Value,
    /// Who calls, unless it belongs to no conversation.
    pub agent: Option<Agent>,
    /// The call that made this one.
    pub parent: Option<String>,
}

/// How a call ended.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ToolResult {
    /// What the model reads.
    pub text: String,
    /// The tool's value. It is not logged.
    pub value: Value,
    /// The code of its error, such as `INVALID_ARGS`.
    pub error: Option<String>,
    /// For the tool's own view, never for the model.
    pub meta: Option<Value>,
    /// For a front end, never for the model.
    pub card: Option<Card>,
    /// Messages that follow the last result of the step.
    pub context: Vec<Message>,
    /// Whether the turn ends after this step.
    pub concludes_turn: bool,
}

impl ToolResult {
    /// A failure. The model reads the message, and the log has the code too.
    pub fn error(code: &str, message: impl std::fmt::Display) -> Self {
        Self { text: format!("Error: {message:#}"), error: Some(code.into()), ..Self::default() }
    }
}

/// How a front end should show a call or its result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "card", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub enum Card {
    /// A title and some text.
    Generic {
        /// One line.
        title: String,
        /// `read`, `edit`, `delete`, `move`, `search`, `execute` or `fetch`, for an icon.
        kind: Option<String>,
        /// The body.
        content: Option<String>,
    },
    /// A command.
    Terminal {
        /// The command line.
        title: String,
        /// What it is for.
        description: Option<String>,
        /// Where it runs.
        cwd: Option<PathBuf>,
        /// What it printed.
        output: Option<String>,
        /// Its exit code.
        exit_code: Option<i32>,
        /// The signal that ended it.
        signal: Option<String>,
    },
    /// Changes to files.
    Diff {
        /// One line.
        title: String,
        /// The changes.
        diffs: Vec<Diff>,
    },
}

impl Card {
    /// A generic card with only a title.
    pub fn titled(title: impl Into<String>) -> Self {
        Self::Generic { title: title.into(), kind: None, content: None }
    }
}

/// A change to one file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Diff {
    /// The file.
    pub path: PathBuf,
    /// The text before; nothing for a new file.
    pub old_text: Option<String>,
    /// The text after.
    pub new_text: String,
}

/// May this call run? By default it may.
#[derive(Serialize, Deserialize, Event)]
#[event(name = "tools/pre-execute", waterfall = Decision)]
pub struct PreExecute(pub ToolCall);

/// The answer to [`PreExecute`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Decision {
    /// It may.
    Allow,
    /// It may not, for this reason.
    Deny(String),
    /// It may if the user, who is shown this reason, approves.
    Ask(String),
}

/// The last check, after any approval. A reason is a refusal that nothing overrides.
#[derive(Serialize, Deserialize, Event)]
#[event(name = "tools/guard", bail = String)]
pub struct Guard(pub ToolCall);

/// Wraps the body, to time, cache or stand in for it. The body gets the approved arguments, whatever is passed on.
#[derive(Serialize, Deserialize, Event)]
#[event(name = "tools/execute", waterfall = ToolResult)]
pub struct Execute(pub ToolCall);

/// A call has run or was denied. Listeners can change its result; a new `value` is validated and presented again.
#[derive(Serialize, Deserialize, Event)]
#[event(name = "tools/post-execute", waterfall = ToolResult)]
pub struct PostExecute {
    /// The call.
    pub call: ToolCall,
    /// Its result so far.
    pub result: ToolResult,
}

/// A call has its final result.
#[derive(Serialize, Deserialize, Event)]
#[event(name = "tools/result")]
pub struct Finished {
    /// The call. Arguments that were no JSON are a string.
    pub call: ToolCall,
    /// The result.
    pub result: ToolResult,
}

//! The tool pipeline. To write a tool, see [`Tool`].
//!
//! A call's arguments are validated; then come [`Prepare`], [`PreExecute`], approval, [`Guard`], [`Execute`],
//! [`PostExecute`] and [`Finished`].

mod card;
mod events;

pub use card::{Card, Diff};
pub use events::*;

use crate::agent::Agent;
use crate::message::{Message, RequestedCall};
use crate::tool::Tool;
use serde_json::Value;
use std::sync::atomic::{AtomicU64, Ordering};
use tenon_sdk::Service;
use tenon_sdk::prelude::*;

/// The tool through which, in Code Mode, the model calls the others.
pub const RUN_CODE: &str = "run_code";

/// Lists and runs tools.
#[tenon_sdk::service(name = "tools", rebindable)]
pub trait ToolsService {
    /// The tools that are offered to `agent`, or the global ones, by name.
    fn list(&self, agent: Option<Agent>) -> Result<Vec<ToolSpec>>;
    /// The names of those, and of the tools that it can only call from inside [`RUN_CODE`].
    fn names(&self, agent: Option<Agent>) -> Result<Vec<String>>;
    /// A number that differs whenever `list` or `names` for `agent` would.
    fn version(&self, agent: Option<Agent>) -> Result<u64>;
    /// The global tools with the schemas of their values, by name.
    fn declarations(&self) -> Result<Vec<Declaration>>;
    /// The global tools, once those that were [on their way](Discover) have come.
    async fn discover(&self) -> Result<Vec<ToolSpec>>;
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
    /// For [`RUN_CODE`]: makes the rest of its description from the tools that it can call.
    #[serde(default)]
    pub describe: Option<Callback<Vec<Declaration>, String>>,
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
    /// In place of a value, an error's code and message.
    pub failure: Option<(String, String)>,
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
    /// The text of its arguments' JSON Schema, which is sent byte for byte unless a provider would refuse it.
    pub parameters: String,
}

/// What a program needs to know of a tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Declaration {
    /// What the model is told.
    pub spec: ToolSpec,
    /// The text of its value's JSON Schema.
    pub output: Option<String>,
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

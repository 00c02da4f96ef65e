//! The pipeline's events, in the order in which a call meets them.

use super::{ToolCall, ToolResult};
use crate::message::Message;
use crate::record::Logged;
use serde_json::Value;
use tenon_sdk::prelude::*;

/// A tool was added, removed or swapped. One event may stand for several changes.
#[derive(Serialize, Deserialize, Event)]
#[event(name = "tools/change")]
pub struct ToolsChanged;

/// Somebody asks for a tool that is not there. A listener that may be about to add it returns when it knows.
#[derive(Serialize, Deserialize, Event)]
#[event(name = "tools/discover", parallel)]
pub struct Discover {
    /// The tool, or nothing for all.
    pub name: Option<String>,
}

/// The only place where arguments can be rewritten. New ones are validated, and every gate sees only those.
#[derive(Serialize, Deserialize, Event)]
#[event(name = "tools/prepare", waterfall = Prepared)]
pub struct Prepare {
    /// The call.
    pub call: ToolCall,
    /// After a rewrite the event comes a second time, with its [author](Rewrite::by), so that the other listeners can
    /// judge the new arguments. Only their decision counts then.
    pub rewritten_by: Option<String>,
}

/// The answer to [`Prepare`].
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Prepared {
    /// Other arguments for the call.
    pub rewrite: Option<Rewrite>,
    /// An objection. Allowing overrides no gate.
    pub decision: Decision,
    /// See [`ToolResult::context`].
    pub context: Vec<Message>,
}

/// Arguments that replace those of a call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rewrite {
    /// All of them.
    pub arguments: Value,
    /// Their author, by a name that it knows again.
    pub by: String,
}

/// The record of a rewrite.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolRewritten {
    /// The call.
    pub call_id: String,
    /// What it goes on with.
    #[serde(flatten)]
    pub rewrite: Rewrite,
}

impl Logged for ToolRewritten {
    const TYPE: &'static str = "tool/rewritten";
}

/// May this call run? By default it may.
///
/// ```
/// # use tenon_harness::prelude::*;
/// #[tenon_sdk::plugin(name = "careful", intercepts(PreExecute))]
/// fn apply(ctx: Context) -> Result<()> {
///     ctx.intercept(async |event: PreExecute, next| match next.run(&event).await? {
///         Decision::Allow if event.0.name == "deploy" => Ok(Decision::Ask("it changes production".into())),
///         decision => Ok(decision),
///     })?;
///     Ok(())
/// }
/// ```
#[derive(Serialize, Deserialize, Event)]
#[event(name = "tools/pre-execute", waterfall = Decision)]
pub struct PreExecute(pub ToolCall);

/// The answer to [`PreExecute`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Decision {
    /// It may.
    #[default]
    Allow,
    /// It may not, for this reason.
    Deny(String),
    /// It may if the user, who is shown this reason, approves.
    Ask(String),
}

impl Decision {
    /// The stricter of two. Two questions become one with both reasons, so that a grant for one does not answer the other.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Ask(one), Self::Ask(other)) if one != other => Self::Ask(format!("{one}; {other}")),
            (strict @ Self::Deny(_), _) | (strict, Self::Allow) | (_, strict) => strict,
        }
    }
}

/// The last check, after any approval. A reason is a refusal that nothing overrides. Name it in `intercepts`.
#[derive(Serialize, Deserialize, Event)]
#[event(name = "tools/guard", bail = String, gate)]
pub struct Guard(pub ToolCall);

/// Wraps the body, to time, cache or stand in for it. The body gets the approved arguments, whatever is passed on.
#[derive(Serialize, Deserialize, Event)]
#[event(name = "tools/execute", waterfall = ToolResult)]
pub struct Execute(pub ToolCall);

/// A call has run or was denied. Listeners can change its result; a new `value` is validated and presented again.
///
/// Code Mode and MCP clients read the value, so a listener that hides something has to change more than the text.
///
/// ```
/// # use tenon_harness::prelude::*;
/// #[tenon_sdk::plugin(name = "tidy", intercepts(PostExecute))]
/// fn apply(ctx: Context) -> Result<()> {
///     ctx.intercept(async |event: PostExecute, next| {
///         let result = next.run(&event).await?;
///         Ok(ToolResult { text: result.text.replace("\r\n", "\n"), ..result })
///     })?;
///     Ok(())
/// }
/// ```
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

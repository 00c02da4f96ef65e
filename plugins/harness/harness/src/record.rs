//! The records of a session's log. A plugin adds a type by implementing [`Logged`].
//!
//! ```
//! use tenon_harness::prelude::*;
//! use tenon_harness::record::Logged;
//!
//! #[derive(Serialize, Deserialize)]
//! struct Bookmark {
//!     note: String,
//! }
//!
//! impl Logged for Bookmark {
//!     const TYPE: &'static str = "bookmarks/added";
//! }
//!
//! fn last_note(sessions: &Sessions, agent: &Agent) -> Result<Option<String>> {
//!     Ok(sessions.last::<Bookmark>(&agent.session)?.map(|bookmark| bookmark.note))
//! }
//! ```

use crate::agent::{Delivery, TurnEnd};
use crate::approval::{ApprovalRequest, Verdict};
use crate::llm::{Failure, ModelSettings, RequestHeader, Usage};
use crate::message::Message;
use crate::tools::Card;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tenon_sdk::prelude::*;

/// The data of one type of record.
pub trait Logged: Serialize + DeserializeOwned {
    /// The type's name, such as `todo/list`.
    const TYPE: &'static str;
}

/// A record that is yet to be appended.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Draft {
    /// Its type.
    #[serde(rename = "type")]
    pub kind: String,
    /// Its data.
    pub data: Value,
    /// For a message, the first and last record of those that it hides from the model.
    #[serde(default)]
    pub replaces: Option<[u64; 2]>,
}

impl Draft {
    /// A record of `data`.
    pub fn of<T: Logged>(data: &T) -> Result<Self> {
        Ok(Self { kind: T::TYPE.into(), data: serde_json::to_value(data)?, replaces: None })
    }
}

/// One line of a log.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Record {
    /// Its type.
    #[serde(rename = "type")]
    pub kind: String,
    /// Its number. They count from 0, without gaps.
    pub seq: u64,
    /// Milliseconds since 1970.
    pub time: u64,
    /// Its data.
    pub data: Value,
    /// See [`Draft::replaces`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replaces: Option<[u64; 2]>,
}

impl Record {
    /// Its data, if it is of type `T`.
    pub fn parse<T: Logged>(&self) -> Result<Option<T>> {
        let data = (self.kind == T::TYPE).then(|| T::deserialize(&self.data));
        data.transpose().with_context(|| format!("record {} is no valid `{}`", self.seq, T::TYPE))
    }
}

macro_rules! logged {
    ($($kind:literal => $data:ty,)*) => {$(
        impl Logged for $data {
            const TYPE: &'static str = $kind;
        }
    )*};
}

logged! {
    "turn/start" => TurnStarted,
    "turn/end" => TurnEnded,
    "step/start" => StepStarted,
    "step/end" => StepEnded,
    "user/message" => UserMessage,
    "assistant/message" => AssistantMessage,
    "tool/call" => ToolCalled,
    "tool/result" => ToolAnswered,
    "request/header" => RequestHeader,
    "llm/retry" => Retrying,
    "agent/model" => ModelSettings,
    "inbox/added" => InboxAdded,
    "inbox/removed" => InboxRemoved,
    "inbox/held" => InboxHeld,
    "inbox/withdrawn" => InboxWithdrawn,
    "approval/asked" => ApprovalRequest,
    "approval/decided" => ApprovalDecided,
    "session/title" => Title,
}

/// A turn began.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TurnStarted {
    /// Counts from 1.
    pub turn: u64,
}

/// A turn ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TurnEnded {
    /// Its number.
    pub turn: u64,
    /// How.
    #[serde(flatten)]
    pub end: TurnEnd,
}

/// A step began: one request and its tool calls.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StepStarted {
    /// Counts from 1 in each turn.
    pub step: u64,
}

/// A step ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StepEnded {
    /// Its number.
    pub step: u64,
}

/// The model is shown input or context.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UserMessage {
    /// The message.
    pub message: Message,
}

/// The model replied.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AssistantMessage {
    /// The message.
    pub message: Message,
    /// What it cost, if the provider said.
    pub usage: Option<Usage>,
    /// From the request to the first chunk.
    pub first_token_ms: u64,
    /// From the request to the last chunk.
    pub duration_ms: u64,
    /// Whether a cancel cut it short.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub interrupted: bool,
}

/// A call entered the pipeline.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolCalled {
    /// Unique within its step.
    pub call_id: String,
    /// The tool.
    pub name: String,
    /// As they were written.
    pub arguments: String,
    /// The call that made this one, if the model did not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    /// How to show it while it runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub card: Option<Card>,
}

/// A call has its result.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolAnswered {
    /// The call.
    pub call_id: String,
    /// What the model reads.
    pub text: String,
    /// The code of its error.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The call that made this one. With one, the model does not see the result.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    /// For the tool's own view.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub meta: Option<Value>,
    /// How to show it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub card: Option<Card>,
}

/// A request failed and will be made again.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Retrying {
    /// The attempt that failed, from 1.
    pub attempt: u32,
    /// The wait before the next.
    pub delay_ms: u64,
    /// Why.
    pub failure: Failure,
}

/// Input was queued.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InboxAdded {
    /// When it is due.
    pub delivery: Delivery,
    /// The input.
    pub message: Message,
}

/// Queued input was taken or discarded.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InboxRemoved {
    /// The numbers of its `inbox/added` records.
    pub seqs: Vec<u64>,
    /// No input from before this record is still queued.
    #[serde(default)]
    pub settled: u64,
}

/// Input of the user's left the queue unread, because the turn that it waited for was stopped or cut off. It never runs
/// by itself. A front end offers it until it is [withdrawn](InboxWithdrawn).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InboxHeld {
    /// The numbers of its `inbox/added` records.
    pub seqs: Vec<u64>,
}

/// Queued or held input was taken back.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InboxWithdrawn {
    /// The number of its `inbox/added` record.
    pub seq: u64,
}

/// A request for approval was answered.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ApprovalDecided {
    /// The call.
    pub call_id: String,
    /// What was asked; see [`ApprovalRequest::grant`].
    pub grant: String,
    /// The answer.
    pub verdict: Verdict,
}

/// The conversation got a title.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Title {
    /// The title.
    pub title: String,
}

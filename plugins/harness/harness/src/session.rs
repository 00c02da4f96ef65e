//! Conversations, each an append-only log of [records](crate::record).

use crate::agent::{Agent, TurnEnd};
use crate::message::Message;
use crate::record::{AssistantMessage, Draft, Logged, Record};
use std::collections::BTreeMap;
use std::path::PathBuf;
use tenon_sdk::prelude::*;

/// Keeps the logs.
#[tenon_sdk::service(name = "sessions", rebindable)]
pub trait SessionsService {
    /// Starts a conversation in `cwd`, by default the host's. `parent` is the session that delegates to it.
    fn create(&self, cwd: Option<PathBuf>, parent: Option<String>) -> Result<Header>;
    /// All conversations, the last changed first.
    fn list(&self) -> Result<Vec<Summary>>;
    /// One conversation.
    fn describe(&self, session: &str) -> Result<Summary>;
    /// Locks the log against other processes, until the stream, which has no items, is dropped.
    /// A turn that a crash left open is closed first. Other methods that write hold it for their own duration.
    fn hold(&self, session: &str) -> Result<Stream<()>>;
    /// Writes all of `records` or none, and returns the number that the next record will have.
    fn append(&self, session: &str, records: Vec<Draft>) -> Result<u64>;
    /// Waits until all that was appended is on the disk, and returns the number that the next record will have.
    fn sync(&self, session: &str) -> Result<u64>;
    /// Ends the open turn and syncs, after giving each of its calls a result and ending its step.
    fn end_turn(&self, session: &str, end: TurnEnd) -> Result<()>;
    /// The records from number `from` on; only those of `types`, if given.
    fn read(&self, session: &str, from: u64, types: Option<Vec<String>>) -> Result<Vec<Record>>;
    /// The records from number `from` on, a few MiB at a time.
    fn page(&self, session: &str, from: u64) -> Result<Page>;
    /// The last record of a type.
    fn latest(&self, session: &str, kind: &str) -> Result<Option<Record>>;
    /// What the model sees of the records `from..until`.
    fn history(&self, session: &str, from: u64, until: u64) -> Result<History>;
    /// The last message from `source` that the model still sees.
    fn last_message(&self, session: &str, source: &str) -> Result<Option<Message>>;
    /// For each source, the number of that message's record.
    fn sources(&self, session: &str) -> Result<BTreeMap<String, u64>>;
    /// About how many tokens the next request has: the provider's last count, and an estimate of what has changed.
    fn context_tokens(&self, session: &str) -> Result<u64>;
    /// Copies a conversation through a record that is outside any turn; by default the last such.
    fn fork(&self, session: &str, through: Option<u64>, parent: Option<String>) -> Result<Header>;
    /// Deletes a conversation that is in no turn, and those that it delegated to. One that is held goes once it is
    /// let go of.
    fn delete(&self, session: &str) -> Result<()>;
}

impl Sessions {
    /// Appends one record, and returns its number.
    ///
    /// ```
    /// # use tenon_harness::prelude::*;
    /// # use tenon_harness::record::Title;
    /// fn rename(sessions: &Sessions, agent: &Agent, title: String) -> Result<u64> {
    ///     sessions.log(&agent.session, &Title { title })
    /// }
    /// ```
    pub fn log(&self, session: &str, data: &impl Logged) -> Result<u64> {
        Ok(self.append(session, vec![Draft::of(data)?])? - 1)
    }

    /// The last text that the model wrote in the records from number `from` on.
    pub fn last_answer(&self, session: &str, from: u64) -> Result<Option<String>> {
        let answer = |record: &Record| {
            let text = record.parse::<AssistantMessage>().ok()??.message.text();
            (record.seq >= from && !text.trim().is_empty()).then_some(text)
        };
        match self.latest(session, AssistantMessage::TYPE)?.as_ref().and_then(answer) {
            None => {
                Ok(self.read(session, from, Some(vec![AssistantMessage::TYPE.into()]))?.iter().rev().find_map(answer))
            }
            found => Ok(found),
        }
    }

    /// The data of the last record of type `T`.
    pub fn last<T: Logged>(&self, session: &str) -> Result<Option<T>> {
        self.latest(session, T::TYPE)?.map_or(Ok(None), |record| record.parse())
    }
}

/// Finds conversations by what was said in them.
#[tenon_sdk::service(name = "session-search", rebindable)]
pub trait SessionSearchService {
    /// The conversations whose prompts and replies have every word of `query`, in any letter case: at most `limit`, the
    /// last changed first. Those of subagents are left out.
    fn search(&self, query: &str, limit: usize) -> Result<Vec<Match>>;
}

/// A conversation that a search has found.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Match {
    /// Its id.
    pub session: String,
    /// The text around the first word of the query.
    pub excerpt: String,
}

/// The first line of a log.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Header {
    /// The version of the format.
    pub version: u32,
    /// The session's id, which is never used again.
    pub id: String,
    /// Milliseconds since 1970.
    pub created_at: u64,
    /// Where its tools work.
    pub cwd: PathBuf,
    /// The sessions that delegated to it, outermost first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ancestors: Vec<String>,
    /// The session that it was forked from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub forked_from: Option<String>,
    /// How many records were copied from that.
    #[serde(default)]
    pub seed_length: u64,
}

impl Header {
    /// The agent of this conversation.
    pub fn agent(&self) -> Agent {
        Agent { session: self.id.clone(), cwd: self.cwd.clone(), ancestors: self.ancestors.clone() }
    }
}

/// A conversation in a list.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    /// Its header.
    pub header: Header,
    /// Its last [`Title`](crate::record::Title).
    pub title: Option<String>,
    /// The start of its first prompt.
    pub prompt: Option<String>,
    /// When it last changed, in milliseconds since 1970.
    pub updated_at: u64,
    /// A private folder that is deleted with it.
    pub folder: PathBuf,
}

/// A stretch of a log.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Page {
    /// At least one, if the log has any.
    pub records: Vec<Record>,
    /// Whether the log goes on.
    pub more: bool,
}

/// A stretch of what the model sees.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct History {
    /// Whether these are all messages, as when earlier ones have been replaced.
    pub from_start: bool,
    /// The messages.
    pub messages: Vec<Visible>,
    /// The `from` that goes on from here.
    pub next: u64,
}

/// A message that the model sees.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Visible {
    /// The number of its record.
    pub seq: u64,
    /// The message.
    pub message: Message,
}

/// A record was appended. A session's records come in order.
#[derive(Clone, Serialize, Deserialize, Event)]
#[event(name = "session/event")]
pub struct Appended {
    /// Whose.
    pub session: String,
    /// The record.
    pub record: Record,
}

/// A conversation was created or forked.
#[derive(Serialize, Deserialize, Event)]
#[event(name = "session/created")]
pub struct Created(pub Header);

/// The conversation with this id was deleted.
#[derive(Serialize, Deserialize, Event)]
#[event(name = "session/deleted")]
pub struct Deleted(pub String);

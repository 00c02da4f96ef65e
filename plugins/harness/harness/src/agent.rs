//! Agents: input, turns, and the events of the loop.

use crate::llm::{Chunk, Failure, ModelSettings};
use crate::message::Message;
use crate::session::Deleted;
use std::path::PathBuf;
use tenon_sdk::prelude::*;

/// Takes a conversation's input and runs its turns, one at a time. Any session can be sent to, which resumes it.
#[tenon_sdk::service(name = "agents", version = "1.1", rebindable)]
pub trait AgentsService {
    /// Logs `message` as queued, and starts a turn if it is due.
    fn send(&self, session: &str, delivery: Delivery, message: Message) -> Result<()>;
    /// Aborts the running turn and empties the queue, unless `keep_inbox`; what the user had queued is
    /// [held](crate::record::InboxHeld). An idle agent is left as it is. `cause` is logged: `user`, `parent`, `hook` or
    /// another word.
    fn cancel(&self, session: &str, cause: &str, keep_inbox: bool) -> Result<()>;
    /// Takes back the queued or held input of the record `seq`. It fails if a turn has taken that.
    fn withdraw(&self, session: &str, seq: u64) -> Result<()> {
        bail!("this provider of `agents` cannot withdraw record {seq} of {session}")
    }
    /// Runs `work` while no turn does, and fails if one is running. Meanwhile the agent counts as running: input
    /// waits, and a cancel drops the work.
    async fn between_turns(&self, session: &str, work: Callback<(), ()>) -> Result<()>;
    /// The sessions that are not idle.
    fn running(&self) -> Vec<String>;
    /// Waits until no turn runs or is due, and says how the last one ended.
    async fn when_idle(&self, session: &str) -> Result<Option<TurnEnd>>;
}

impl Agents {
    /// Queues the user's prompt for a turn of its own.
    ///
    /// ```
    /// # use tenon_harness::prelude::*;
    /// # use tenon_harness::agent::TurnEnd;
    /// async fn run_task(sessions: &Sessions, agents: &Agents, task: &str) -> Result<Option<TurnEnd>> {
    ///     let session = sessions.create(None, None)?.id;
    ///     agents.followup(&session, task)?;
    ///     agents.when_idle(&session).await
    /// }
    /// ```
    pub fn followup(&self, session: &str, text: &str) -> Result<()> {
        self.send(session, Delivery::Followup, Message::user(text))
    }

    /// Gives `message` to the next step, and starts a turn if none runs.
    pub fn steer(&self, session: &str, message: Message) -> Result<()> {
        self.send(session, Delivery::Steer, message)
    }

    /// Gives `message` to the next step, whenever that comes.
    pub fn inject(&self, session: &str, message: Message) -> Result<()> {
        self.send(session, Delivery::Inject, message)
    }
}

/// Runs one turn. `agents` logs the turn's start and end, and cancels it by dropping the call.
#[tenon_sdk::service(name = "agentLoop", rebindable)]
pub trait AgentLoopService {
    /// Runs steps until the turn is over.
    async fn run_turn(&self, turn: Turn) -> Result<TurnEnd>;
}

/// A turn to run.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Turn {
    /// Whose.
    pub agent: Agent,
    /// Counts from 1.
    pub number: u64,
    /// The input of its first step.
    pub input: Vec<Message>,
    /// Takes the input that has come for its next step. It fails once the turn is cancelled.
    pub claim: Callback<(), Vec<Message>>,
}

/// On whose behalf something is done.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Agent {
    /// The id of its conversation.
    pub session: String,
    /// Where its tools work.
    pub cwd: PathBuf,
    /// The sessions that delegated to it, outermost first.
    pub ancestors: Vec<String>,
}

impl Agent {
    fn tag(&self) -> String {
        self.ancestors.iter().chain([&self.session]).fold("agent".to_owned(), |tag, session| tag + "/" + session)
    }

    /// Runs `setup` with a context whose tools, sections, skills and listeners apply only to this agent and those that
    /// it delegates to, and hide global namesakes. They go with the plugin, the effect or the conversation.
    pub fn scope(&self, ctx: &Context, setup: impl FnOnce(&Context) -> Result<()>) -> Result<Effect> {
        let mut group = None;
        let effect = ctx.effect("agent scope", |inner| setup(&group.insert(inner.clone()).tagged(&self.tag())?))?;
        let (session, scope) = (self.session.clone(), effect.clone());
        group.context("the scope was not set up")?.on(move |Deleted(deleted)| {
            if deleted == session {
                scope.dispose();
            }
            Ok(())
        })?;
        Ok(effect)
    }

    /// A context whose events and registries reach what is global or in the scope of `agent`.
    pub fn view(agent: Option<&Self>, ctx: &Context) -> Result<Context> {
        ctx.only_tag(&agent.map_or_else(|| "agent".into(), Self::tag))
    }
}

/// When input is due.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Delivery {
    /// In a turn of its own.
    Followup,
    /// In the next step; it wakes an idle agent.
    Steer,
    /// In the next step; it wakes nobody.
    Inject,
}

/// How a turn ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "reason", rename_all = "kebab-case")]
pub enum TurnEnd {
    /// The model was done.
    Completed,
    /// It was cancelled.
    Aborted {
        /// By whom.
        cause: String,
    },
    /// A plugin rejected a step.
    Blocked {
        /// Why.
        message: String,
    },
    /// A reply ran out of tokens.
    MaxTokens,
    /// A request or plugin failed, or a limit was reached.
    Error(Failure),
    /// The host died, and the log was repaired later.
    Interrupted,
}

impl TurnEnd {
    /// A code and a cause, unless the turn completed.
    pub fn problem(&self) -> Option<String> {
        Some(match self {
            Self::Completed => return None,
            Self::Error(failure) => format!("{}: {}", failure.code, failure.message),
            Self::Blocked { message } => format!("BLOCKED: {message}"),
            Self::Aborted { cause } => format!("ABORTED: the turn was cancelled ({cause})"),
            Self::MaxTokens => "MAX_TOKENS: the reply was cut short at its limit of tokens".into(),
            Self::Interrupted => "INTERRUPTED: the turn did not finish".into(),
        })
    }
}

/// An agent began to run turns, or went idle.
#[derive(Clone, Serialize, Deserialize, Event)]
#[event(name = "agent/status")]
pub struct Status {
    /// Which.
    pub agent: Agent,
    /// Whether it runs.
    pub running: bool,
}

/// A turn is about to begin. Listeners can set up the agent's [scope](Agent::scope) or inject context.
#[derive(Serialize, Deserialize, Event)]
#[event(name = "agent/turn-starting", parallel)]
pub struct TurnStarting {
    /// Whose.
    pub agent: Agent,
    /// Counts from 1.
    pub turn: u64,
}

/// A step is about to begin. Listeners can add to its input, change it or reject it.
#[derive(Serialize, Deserialize, Event)]
#[event(name = "agent/pre-step", waterfall = Admission)]
pub struct PreStep {
    /// Whose.
    pub agent: Agent,
    /// Counts from 1.
    pub turn: u64,
    /// Counts from 1 in each turn.
    pub step: u64,
    /// The new input, which is not yet in the history.
    pub messages: Vec<Message>,
    /// The names of the tools on offer.
    pub tools: Vec<String>,
}

/// The answer to [`PreStep`].
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Admission {
    /// Log these messages and make the request.
    Enter(Vec<Message>),
    /// Drop the input and end the turn, for this reason.
    Reject(String),
}

/// A request is about to be made. Listeners can choose the model and its settings.
#[derive(Serialize, Deserialize, Event)]
#[event(name = "agent/request", waterfall = ModelSettings)]
pub struct ChooseModel {
    /// Whose.
    pub agent: Agent,
    /// Counts from 1 in each step.
    pub attempt: u32,
    /// The conversation's choice, or else the defaults.
    pub settings: ModelSettings,
}

/// A piece of the reply arrived. Pieces are not logged; the whole message is.
#[derive(Clone, Serialize, Deserialize, Event)]
#[event(name = "agent/chunk")]
pub struct Streamed {
    /// Whose.
    pub session: String,
    /// The piece.
    pub chunk: Chunk,
}

/// A request failed. The first listener to answer decides; with no answer the turn fails.
#[derive(Serialize, Deserialize, Event)]
#[event(name = "agent/request-error", serial = Recovery)]
pub struct RequestFailed {
    /// Whose.
    pub agent: Agent,
    /// Counts from 1 in each step.
    pub attempt: u32,
    /// Why.
    pub failure: Failure,
}

/// The answer to [`RequestFailed`].
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Recovery {
    /// Make it again now, with the history as it then is.
    Retry,
    /// End the turn.
    Fail,
}

/// The turn is about to end. A listener forces another step by [steering](Agents::steer).
#[derive(Serialize, Deserialize, Event)]
#[event(name = "agent/turn-stopping", serial)]
pub struct TurnStopping {
    /// Whose.
    pub agent: Agent,
    /// Counts from 1.
    pub turn: u64,
    /// How often input has already kept this turn from ending.
    pub continuations: u32,
}

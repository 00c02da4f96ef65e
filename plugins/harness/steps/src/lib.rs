//! The steps of a turn, for a plugin that provides `agentLoop`. They fire the events and write the records that other
//! plugins count on, which leaves a loop only the choice of what to ask for next.
//!
//! ```
//! use tenon_harness::agent::{AgentLoopService, Turn, TurnEnd};
//! use tenon_harness::prelude::*;
//! use tenon_steps::{Outcome, Steps};
//!
//! /// Has the model check each answer once.
//! struct Careful(Steps);
//!
//! impl AgentLoopService for Careful {
//!     async fn run_turn(&self, turn: Turn) -> Result<TurnEnd> {
//!         let mut run = self.0.begin(turn)?;
//!         if let Outcome::Ended(end) = run.until_answered().await? {
//!             return Ok(end);
//!         }
//!         run.tell(Message::context("careful", "Check that, and give your final answer."));
//!         run.finish().await
//!     }
//! }
//! ```

mod progress;
mod request;

use std::num::NonZeroU64;
use tenon_harness::agent::{Admission, PreStep, Turn, TurnEnd, TurnStopping};
use tenon_harness::llm::{Failure, Finish, RequestHeader};
use tenon_harness::message::RequestedCall;
use tenon_harness::prelude::*;
use tenon_harness::record::{Draft, Logged, StepEnded, StepStarted, ToolAnswered, UserMessage};
use tenon_harness::tools::ToolSpec;

/// The limits of one turn.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Limits {
    /// The most steps in one turn; by default 2,000.
    max_steps: Option<NonZeroU64>,
    /// No step begins once the turn has used this many tokens; by default there is no limit.
    max_turn_tokens: Option<NonZeroU64>,
}

/// What steps are made with: the parameters of a loop's `apply`.
#[expect(missing_docs, reason = "the types say it all")]
pub struct Steps {
    pub ctx: Context,
    pub sessions: Sessions,
    pub llm: Llm,
    pub tools: Tools,
    pub prompt: SystemPrompt,
    pub limits: Limits,
}

/// One turn under way.
pub struct Run<'a> {
    /// While this is set, calls are not run, and the model is given this reason.
    pub refusal: Option<&'a str>,
    parts: &'a Steps,
    /// Its `input` is that of the next step.
    turn: Turn,
    /// Reaches the listeners that apply to this agent.
    events: Context,
    offer: Offer,
    /// The last `request/header` and its number, as long as it has the tools of `offer`.
    logged_header: Option<(u64, RequestHeader)>,
    step: u64,
    tokens: u64,
    was_cut_short: bool,
}

/// The agent's tools at one version, so that they are fetched only when they change.
#[derive(Default)]
struct Offer {
    version: Option<u64>,
    names: Vec<String>,
    specs: Vec<ToolSpec>,
}

/// Why the model has stopped.
pub enum Outcome {
    /// It replied without a call.
    Answered(Message),
    /// A tool asked for the turn to end.
    Concluded,
    /// The turn cannot go on.
    Ended(TurnEnd),
}

impl Steps {
    /// Begins a turn.
    pub fn begin(&self, turn: Turn) -> Result<Run<'_>> {
        let events = Agent::view(Some(&turn.agent), &self.ctx)?;
        let logged_header = match self.sessions.latest(&turn.agent.session, RequestHeader::TYPE)? {
            Some(record) => record.parse()?.map(|header| (record.seq, header)),
            None => None,
        };
        Ok(Run {
            refusal: None,
            parts: self,
            turn,
            events,
            offer: Offer::default(),
            logged_header,
            step: 0,
            tokens: 0,
            was_cut_short: false,
        })
    }
}

impl Run<'_> {
    /// Adds to the input of the next step.
    pub fn tell(&mut self, message: Message) {
        self.turn.input.push(message);
    }

    /// Runs steps, with the input that comes meanwhile, until the model stops.
    pub async fn until_answered(&mut self) -> Result<Outcome> {
        loop {
            if self.step > 0 {
                self.claim()?;
            }
            if let Some(outcome) = self.step().await? {
                return Ok(outcome);
            }
        }
    }

    /// Runs steps until the model stops and nobody has more to say.
    pub async fn finish(mut self) -> Result<TurnEnd> {
        match self.until_answered().await? {
            Outcome::Ended(end) => Ok(end),
            _ => self.wind_up().await,
        }
    }

    /// Ends the turn, after any more steps that waiting input or `agent/turn-stopping` asks for.
    pub async fn wind_up(mut self) -> Result<TurnEnd> {
        for continuations in 0.. {
            if !self.claim()? {
                let stopping = TurnStopping { agent: self.turn.agent.clone(), turn: self.turn.number, continuations };
                self.events.serial(&stopping).await?;
                if !self.claim()? {
                    break;
                }
            }
            if let Outcome::Ended(end) = self.until_answered().await? {
                return Ok(end);
            }
        }
        Ok(if self.was_cut_short { TurnEnd::MaxTokens } else { TurnEnd::Completed })
    }

    /// Takes the input that has come, and says whether the next step has any.
    fn claim(&mut self) -> Result<bool> {
        self.turn.input.extend(self.turn.claim.call(())?);
        Ok(!self.turn.input.is_empty())
    }

    /// It looks again after fetching, since the tools may have changed meanwhile.
    fn update_offer(&mut self) -> Result<()> {
        let (tools, agent) = (&self.parts.tools, || Some(self.turn.agent.clone()));
        loop {
            let version = Some(tools.version(agent())?);
            if version == self.offer.version {
                return Ok(());
            }
            self.offer = Offer { version, names: tools.names(agent())?, specs: tools.list(agent())? };
            self.logged_header.take_if(|(_, logged)| logged.tools != self.offer.specs);
        }
    }

    fn limit(&self) -> Option<Failure> {
        let Limits { max_steps, max_turn_tokens } = self.parts.limits;
        let max_steps = max_steps.map_or(2000, NonZeroU64::get);
        let reached = |code, limit, unit, key| {
            let advice = format!("resume it to go on, or raise `{key}` in the config of `agent-loop`");
            Failure::new(code, format!("the turn reached its limit of {limit} {unit}; {advice}"))
        };
        let steps = (self.step > max_steps).then(|| reached("STEP_LIMIT", max_steps, "steps", "maxSteps"));
        let spent = max_turn_tokens.map(NonZeroU64::get).filter(|limit| self.tokens >= *limit);
        steps.or_else(|| spent.map(|limit| reached("TOKEN_LIMIT", limit, "tokens", "maxTurnTokens")))
    }

    /// One request and its calls. It has no outcome if the model has yet to see their results.
    async fn step(&mut self) -> Result<Option<Outcome>> {
        self.step += 1;
        self.update_offer()?;
        let (sessions, agent, step) = (&self.parts.sessions, self.turn.agent.clone(), self.step);
        let ended = |end| Ok(Some(Outcome::Ended(end)));
        let (messages, names) = (std::mem::take(&mut self.turn.input), self.offer.names.clone());
        let pre_step = PreStep { agent: agent.clone(), turn: self.turn.number, step, messages, tools: names };
        let admit = async |event: PreStep| Ok(Admission::Enter(event.messages));
        let input = match self.events.waterfall(&pre_step, admit).await? {
            Admission::Reject(message) => return ended(TurnEnd::Blocked { message }),
            Admission::Enter(input) if input.is_empty() && step == 1 => return ended(TurnEnd::Completed),
            Admission::Enter(input) => input.into_iter().map(|message| Draft::of(&UserMessage { message })),
        };
        if let Some(limit) = self.limit() {
            // The input has left the inbox, so it is kept in the history for the next turn.
            sessions.append(&agent.session, input.collect::<Result<_>>()?)?;
            return ended(TurnEnd::Error(limit));
        }
        let opening = [Draft::of(&StepStarted { step })].into_iter().chain(input);
        sessions.append(&agent.session, opening.collect::<Result<_>>()?)?;

        let (message, finish) = match self.request().await? {
            Ok(reply) => reply,
            Err(failure) => return ended(TurnEnd::Error(failure)),
        };
        self.was_cut_short |= finish == Finish::MaxTokens;
        let calls = Vec::from_iter(message.calls().cloned());
        let outcome = if calls.is_empty() { Some(Outcome::Answered(message)) } else { self.call(calls).await? };
        sessions.log(&agent.session, &StepEnded { step })?;
        Ok(outcome)
    }

    async fn call(&self, calls: Vec<RequestedCall>) -> Result<Option<Outcome>> {
        let (Steps { sessions, tools, .. }, agent) = (self.parts, &self.turn.agent);
        let Some(reason) = self.refusal else {
            let results = tools.execute(calls, Some(agent.clone()), None).await?;
            return Ok(results.iter().any(|result| result.concludes_turn).then_some(Outcome::Concluded));
        };
        let refuse = |call: RequestedCall| {
            let ToolResult { text, error, .. } = ToolResult::error("DENIED", reason);
            Draft::of(&ToolAnswered { call_id: call.id, text, error, parent: None, meta: None, card: None })
        };
        sessions.append(&agent.session, calls.into_iter().map(refuse).collect::<Result<_>>()?)?;
        Ok(None)
    }
}

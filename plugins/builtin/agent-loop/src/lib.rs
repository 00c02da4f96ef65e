//! Provides `agentLoop`: a request, its tool calls, and again, until the model is done.

mod request;

use std::num::NonZeroU64;
use tenon_harness::agent::{Admission, AgentLoop, AgentLoopService, PreStep, Turn, TurnEnd, TurnStopping};
use tenon_harness::llm::{Failure, Finish, RequestHeader};
use tenon_harness::prelude::*;
use tenon_harness::record::{Draft, StepEnded, StepStarted, UserMessage};
use tenon_sdk::futures_lite::future;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Settings {
    /// The most steps in one turn; by default 2,000.
    max_steps: Option<NonZeroU64>,
    /// No step begins once the turn has used this many tokens; by default there is no limit.
    max_turn_tokens: Option<NonZeroU64>,
}

#[tenon_sdk::plugin(name = "agent-loop", provides(AgentLoop))]
fn apply(
    ctx: Context,
    sessions: Sessions,
    llm: Llm,
    tools: Tools,
    prompt: SystemPrompt,
    Config(settings): Config<Settings>,
) -> Result<()> {
    let max_steps = settings.max_steps.map_or(2000, NonZeroU64::get);
    let max_tokens = settings.max_turn_tokens.map_or(u64::MAX, NonZeroU64::get);
    let parts = Loop { ctx: ctx.clone(), sessions, llm, tools, prompt, max_steps, max_tokens };
    AgentLoop::provide(&ctx, parts).map(drop)
}

struct Loop {
    ctx: Context,
    sessions: Sessions,
    llm: Llm,
    tools: Tools,
    prompt: SystemPrompt,
    max_steps: u64,
    max_tokens: u64,
}

/// One turn under way.
struct Run<'a> {
    parts: &'a Loop,
    turn: &'a Turn,
    /// Reaches the listeners that apply to this agent.
    events: Context,
    logged_header: Option<RequestHeader>,
    tokens: u64,
    was_cut_short: bool,
}

enum After {
    ToolsRan,
    Answered,
    Ended(TurnEnd),
}

impl AgentLoopService for Loop {
    async fn run_turn(&self, mut turn: Turn) -> Result<TurnEnd> {
        let mut input = std::mem::take(&mut turn.input);
        let events = Agent::view(Some(&turn.agent), &self.ctx)?;
        let logged_header = self.sessions.last(&turn.agent.session)?;
        let mut run = Run { parts: self, turn: &turn, events, logged_header, tokens: 0, was_cut_short: false };
        let (mut step, mut continuations) = (0, 0);
        loop {
            step += 1;
            match run.step(step, input).await? {
                After::Ended(end) => return Ok(end),
                After::ToolsRan => input = turn.claim.call(())?,
                After::Answered => {
                    input = run.last_input(continuations).await?;
                    if input.is_empty() {
                        return Ok(if run.was_cut_short { TurnEnd::MaxTokens } else { TurnEnd::Completed });
                    }
                    continuations += 1;
                }
            }
            // A step in which nothing has to wait would otherwise give a cancel no chance.
            future::yield_now().await;
        }
    }
}

impl Run<'_> {
    fn limit(&self, step: u64) -> Option<Failure> {
        let Loop { max_steps, max_tokens, .. } = *self.parts;
        let reached = |code, limit, unit, key| {
            let advice = format!("resume it to go on, or raise `{key}` in the config of `agent-loop`");
            Failure::new(code, format!("the turn reached its limit of {limit} {unit}; {advice}"))
        };
        let steps = (step > max_steps).then(|| reached("STEP_LIMIT", max_steps, "steps", "maxSteps"));
        steps.or_else(|| {
            (self.tokens >= max_tokens).then(|| reached("TOKEN_LIMIT", max_tokens, "tokens", "maxTurnTokens"))
        })
    }

    async fn step(&mut self, step: u64, input: Vec<Message>) -> Result<After> {
        let (Loop { sessions, tools, .. }, agent) = (self.parts, &self.turn.agent);
        let offered = tools.list(Some(agent.clone()))?;
        let names = offered.iter().map(|tool| tool.name.clone()).collect();
        let pre_step = PreStep { agent: agent.clone(), turn: self.turn.number, step, messages: input, tools: names };
        let admit = async |event: PreStep| Ok(Admission::Enter(event.messages));
        let input = match self.events.waterfall(&pre_step, admit).await? {
            Admission::Reject(message) => return Ok(After::Ended(TurnEnd::Blocked { message })),
            Admission::Enter(input) if input.is_empty() && step == 1 => return Ok(After::Ended(TurnEnd::Completed)),
            Admission::Enter(input) => input.into_iter().map(|message| Draft::of(&UserMessage { message })),
        };
        if let Some(limit) = self.limit(step) {
            // The input has left the inbox, so it is kept in the history for the next turn.
            sessions.append(&agent.session, input.collect::<Result<_>>()?)?;
            return Ok(After::Ended(TurnEnd::Error(limit)));
        }
        let opening = [Draft::of(&StepStarted { step })].into_iter().chain(input);
        sessions.append(&agent.session, opening.collect::<Result<_>>()?)?;

        let (message, finish) = match self.request(offered).await? {
            Ok(reply) => reply,
            Err(failure) => return Ok(After::Ended(TurnEnd::Error(failure))),
        };
        self.was_cut_short |= finish == Finish::MaxTokens;
        let calls = Vec::from_iter(message.calls().cloned());
        let goes_on = !calls.is_empty()
            && !tools.execute(calls, Some(agent.clone()), None).await?.iter().any(|result| result.concludes_turn);
        sessions.log(&agent.session, &StepEnded { step })?;
        Ok(if goes_on { After::ToolsRan } else { After::Answered })
    }

    /// The input that keeps the turn from ending.
    async fn last_input(&self, continuations: u32) -> Result<Vec<Message>> {
        let waiting = self.turn.claim.call(())?;
        if !waiting.is_empty() {
            return Ok(waiting);
        }
        self.events
            .serial(&TurnStopping { agent: self.turn.agent.clone(), turn: self.turn.number, continuations })
            .await?;
        self.turn.claim.call(())
    }
}

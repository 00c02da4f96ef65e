//! An agent loop: a request, its tool calls, and again, until the model is done.
//!
//! The built-in loop, in `sdk/agent-loop`, also retries, streams to front ends and lets plugins choose the model.

#[cfg(test)]
mod tests;

use tenon_harness::agent::{Admission, AgentLoop, AgentLoopService, PreStep, Turn, TurnEnd};
use tenon_harness::llm::{Failure, Finish, HistoryRef, Reply, Request, RequestHeader};
use tenon_harness::prelude::*;
use tenon_harness::prompt::Audience;
use tenon_harness::record::{AssistantMessage, StepEnded, StepStarted, UserMessage};

const MAX_STEPS: u64 = 50;

struct Loop {
    ctx: Context,
    sessions: Sessions,
    llm: Llm,
    tools: Tools,
    prompt: SystemPrompt,
}

#[tenon_sdk::plugin(provides(AgentLoop))]
fn apply(
    ctx: Context,
    sessions: Sessions,
    llm: Llm,
    tools: Tools,
    prompt: SystemPrompt,
) -> Result<()> {
    let parts = Loop {
        ctx: ctx.clone(),
        sessions,
        llm,
        tools,
        prompt,
    };
    AgentLoop::provide(&ctx, parts)?;
    Ok(())
}

impl AgentLoopService for Loop {
    async fn run_turn(&self, turn: Turn) -> Result<TurnEnd> {
        let (agent, session) = (&turn.agent, &turn.agent.session);
        for step in 1..=MAX_STEPS {
            let input = match self.admit(&turn, step).await? {
                Admission::Enter(input) => input,
                Admission::Reject(message) => return Ok(TurnEnd::Blocked { message }),
            };
            self.sessions.log(session, &StepStarted { step })?;
            for message in input {
                self.sessions.log(session, &UserMessage { message })?;
            }
            let (message, finish) = match self.ask(agent).await? {
                Ok(reply) => reply,
                Err(failure) => return Ok(TurnEnd::Error(failure)),
            };
            let calls = message.calls().cloned().collect();
            let results = self.tools.execute(calls, Some(agent.clone()), None).await?;
            self.sessions.log(session, &StepEnded { step })?;
            if finish == Finish::MaxTokens {
                return Ok(TurnEnd::MaxTokens);
            }
            if results.is_empty() || results.iter().any(|result| result.concludes_turn) {
                return Ok(TurnEnd::Completed);
            }
        }
        let cause = format!("the turn reached {MAX_STEPS} steps");
        Ok(TurnEnd::Error(Failure::new("STEP_LIMIT", cause)))
    }
}

impl Loop {
    /// Lets other plugins add to a step's input, or reject it.
    async fn admit(&self, turn: &Turn, step: u64) -> Result<Admission> {
        let offered = self.tools.list(Some(turn.agent.clone()))?;
        let event = PreStep {
            agent: turn.agent.clone(),
            turn: turn.number,
            step,
            messages: match step {
                1 => turn.input.clone(),
                _ => turn.claim.call(())?,
            },
            tools: offered.into_iter().map(|tool| tool.name).collect(),
        };
        let enter = async |event: PreStep| Ok(Admission::Enter(event.messages));
        let listeners = Agent::view(Some(&turn.agent), &self.ctx)?;
        listeners.waterfall(&event, enter).await
    }

    /// Makes one request, and logs the reply.
    async fn ask(&self, agent: &Agent) -> Result<Result<(Message, Finish), Failure>> {
        let request = self.request(agent).await?;
        let (began, mut first_token_ms) = (std::time::Instant::now(), None);
        let mut chunks = self.llm.stream(request).await?;
        let mut reply = Reply::default();
        while let Some(chunk) = chunks.try_next().await? {
            first_token_ms.get_or_insert(began.elapsed().as_millis() as u64);
            reply.push(chunk);
        }
        let finish = match reply.end.clone().context("the reply has no end")? {
            Ok(finish) => finish,
            Err(failure) => return Ok(Err(failure)),
        };
        let logged = AssistantMessage {
            usage: reply.usage,
            message: reply.into_message(),
            first_token_ms: first_token_ms.unwrap_or_default(),
            duration_ms: began.elapsed().as_millis() as u64,
            interrupted: false,
        };
        self.sessions.log(&agent.session, &logged)?;
        Ok(Ok((logged.message, finish)))
    }

    async fn request(&self, agent: &Agent) -> Result<Request> {
        let chosen = self.sessions.last(&agent.session)?.unwrap_or_default();
        let settings = self.llm.resolve(chosen)?;
        let tools = self.tools.list(Some(agent.clone()))?;
        let audience = Audience {
            agent: agent.clone(),
            settings: settings.clone(),
            tools: tools.iter().map(|tool| tool.name.clone()).collect(),
        };
        let header = RequestHeader {
            system: self.prompt.assemble(audience).await?,
            settings,
            tools,
        };
        if self.sessions.last(&agent.session)?.as_ref() != Some(&header) {
            self.sessions.log(&agent.session, &header)?;
        }
        let history = HistoryRef {
            agent: agent.clone(),
            until: self.sessions.sync(&agent.session)?,
        };
        Ok(Request {
            header,
            history: Some(history),
            ..Request::default()
        })
    }
}

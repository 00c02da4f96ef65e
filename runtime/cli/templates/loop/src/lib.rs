//! An agent loop that has the model check its work before the turn ends.
//!
//! `Steps` makes the requests, runs the tools and keeps the log, so a loop only chooses what to ask for next.

#[cfg(test)]
mod tests;

use tenon_harness::agent::{AgentLoop, AgentLoopService, Turn, TurnEnd};
use tenon_harness::prelude::*;
use tenon_steps::{Limits, Outcome, Steps};

const REVIEW: &str = "Check your work, fix what is wrong, and give your final answer.";

struct Loop(Steps);

impl AgentLoopService for Loop {
    async fn run_turn(&self, turn: Turn) -> Result<TurnEnd> {
        let mut run = self.0.begin(turn)?;
        match run.until_answered().await? {
            Outcome::Answered(_) => {
                run.tell(Message::context("review", REVIEW));
                run.finish().await
            }
            Outcome::Concluded => run.wind_up().await,
            Outcome::Ended(end) => Ok(end),
        }
    }
}

#[tenon_sdk::plugin(provides(AgentLoop))]
fn apply(
    ctx: Context,
    sessions: Sessions,
    llm: Llm,
    tools: Tools,
    prompt: SystemPrompt,
    Config(limits): Config<Limits>,
) -> Result<()> {
    let steps = Steps {
        ctx: ctx.clone(),
        sessions,
        llm,
        tools,
        prompt,
        limits,
    };
    AgentLoop::provide(&ctx, Loop(steps))?;
    Ok(())
}

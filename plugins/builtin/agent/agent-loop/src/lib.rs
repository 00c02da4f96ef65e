//! Provides `agentLoop`: a request, its tool calls, and again, until the model is done.

use tenon_harness::agent::{AgentLoop, AgentLoopService, Turn, TurnEnd};
use tenon_harness::prelude::*;
use tenon_steps::{Limits, Steps};

#[tenon_sdk::plugin(name = "agent-loop", provides(AgentLoop))]
fn apply(
    ctx: Context,
    sessions: Sessions,
    llm: Llm,
    tools: Tools,
    prompt: SystemPrompt,
    Config(limits): Config<Limits>,
) -> Result<()> {
    AgentLoop::provide(&ctx, Loop(Steps { ctx: ctx.clone(), sessions, llm, tools, prompt, limits })).map(drop)
}

struct Loop(Steps);

impl AgentLoopService for Loop {
    async fn run_turn(&self, turn: Turn) -> Result<TurnEnd> {
        self.0.begin(turn)?.finish().await
    }
}

//! An agent loop that plans first, and then does one item at a time. It has the built-in loop's name, so it takes that
//! one's place while it is in a plugin folder.

use tenon_harness::agent::{AgentLoop, AgentLoopService, Turn, TurnEnd};
use tenon_harness::prelude::*;
use tenon_steps::{Limits, Outcome, Steps};

const SOURCE: &str = "plan-loop";
const PLAN: &str = "Call no tool yet. If this needs work, reply only with a plan: a numbered list of at most 7 items, \
one on each line. Otherwise just answer, without a numbered list.";

#[tenon_sdk::plugin(name = "agent-loop", provides(AgentLoop))]
fn apply(
    ctx: Context,
    sessions: Sessions,
    llm: Llm,
    tools: Tools,
    prompt: SystemPrompt,
    Config(limits): Config<Limits>,
) -> Result<()> {
    AgentLoop::provide(&ctx, Planner(Steps { ctx: ctx.clone(), sessions, llm, tools, prompt, limits })).map(drop)
}

struct Planner(Steps);

impl AgentLoopService for Planner {
    async fn run_turn(&self, turn: Turn) -> Result<TurnEnd> {
        let mut run = self.0.begin(turn)?;
        run.tell(Message::context(SOURCE, PLAN));
        run.refusal = Some("no tool runs until there is a plan");
        let plan = match run.until_answered().await? {
            Outcome::Answered(reply) => Vec::from_iter(reply.text().lines().filter_map(item)),
            Outcome::Concluded => Vec::new(),
            Outcome::Ended(end) => return Ok(end),
        };
        run.refusal = None;
        if plan.is_empty() {
            return run.wind_up().await;
        }
        for (number, item) in (1..).zip(&plan) {
            run.tell(Message::context(SOURCE, format!("Do item {number} of {}, and only that: {item}", plan.len())));
            match run.until_answered().await? {
                Outcome::Answered(_) => {}
                Outcome::Concluded => return run.wind_up().await,
                Outcome::Ended(end) => return Ok(end),
            }
        }
        run.tell(Message::context(SOURCE, "The plan is done. Give the user your answer."));
        run.finish().await
    }
}

/// The text of a line such as `2. Run the tests`.
fn item(line: &str) -> Option<String> {
    let (number, text) = line.split_once(". ").or(line.split_once('、'))?;
    number.parse::<u8>().is_ok().then(|| text.trim().into())
}

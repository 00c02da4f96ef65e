//! Provides `subagents`: it runs a delegated task in a conversation that a provider has begun.

use parking_lot::Mutex;
use std::collections::HashMap;
use tenon_harness::agent::TurnEnd;
use tenon_harness::llm::ModelSettings;
use tenon_harness::prelude::*;
use tenon_harness::record::Title;
use tenon_harness::subagent::*;

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Settings {
    /// The provider of a task that names none.
    provider: String,
    /// How many levels of subagents there may be.
    max_depth: usize,
    /// How many may run at once for one conversation, on all levels together.
    max_running: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self { provider: "spawn".into(), max_depth: 3, max_running: 32 }
    }
}

#[tenon_sdk::plugin(name = "subagent", provides(Subagents))]
fn apply(ctx: Context, sessions: Sessions, agents: Agents, Config(settings): Config<Settings>) -> Result<()> {
    Subagents::provide(&ctx, Service { ctx: ctx.clone(), sessions, agents, settings, running: Mutex::default() })
        .map(drop)
}

struct Service {
    ctx: Context,
    sessions: Sessions,
    agents: Agents,
    settings: Settings,
    /// By outermost conversation.
    running: Mutex<HashMap<String, usize>>,
}

impl SubagentsService for Service {
    async fn run(&self, mut task: Delegation) -> Result<Report> {
        ensure!(!task.prompt.trim().is_empty(), "the prompt is empty");
        task.parent = self.sessions.describe(&task.parent.session)?.header.agent();
        let _slot = self.admit(&task.parent)?;
        let provider = task.provider.get_or_insert_with(|| self.settings.provider.clone()).clone();
        let agent = self.open(&provider, &task).await?;
        let (Self { sessions, agents, .. }, session) = (self, agent.session.clone());
        let _hold = sessions.hold(&session)?;
        let from = sessions.log(&session, &Title { title: task.description.clone() })?;
        if let Some(model) = sessions.last::<ModelSettings>(&task.parent.session)? {
            sessions.log(&session, &model)?;
        }
        let delegated = Delegated { call_id: task.call_id.clone(), session: session.clone(), provider };
        sessions.log(&task.parent.session, &delegated)?;

        let (events, prompt) = (Agent::view(Some(&agent), &self.ctx)?, task.prompt.clone());
        let mut child = Child { agents, events, agent: agent.clone(), report: None };
        child.events.parallel(&SubagentStart { agent: agent.clone(), task }).await?;
        // Not as the user's own words, which could load what only the user may.
        agents.send(&session, tenon_harness::agent::Delivery::Followup, Message::context("parent", prompt))?;
        let end = agents.when_idle(&session).await?.context("the subagent did not run")?;
        let output = sessions.last_answer(&session, from)?.unwrap_or_default();
        Ok(child.report.insert(Report { agent, end, output }).clone())
    }
}

impl Service {
    /// A task over a limit is refused, since one that waited could be waiting for its own ancestors.
    fn admit(&self, parent: &Agent) -> Result<Slot<'_>> {
        let Settings { max_depth, max_running, .. } = self.settings;
        ensure!(
            parent.ancestors.len() < max_depth,
            "subagents may nest {max_depth} deep at most; do the task yourself"
        );
        let (root, mut running) = (parent.ancestors.first().unwrap_or(&parent.session).clone(), self.running.lock());
        let count = running.get(&root).copied().unwrap_or(0);
        ensure!(count < max_running, "{max_running} subagents are running already; do the task yourself, or later");
        running.insert(root.clone(), count + 1);
        Ok(Slot { running: &self.running, root })
    }

    async fn open(&self, name: &str, task: &Delegation) -> Result<Agent> {
        let providers = Agent::view(Some(&task.parent), &self.ctx)?.registry::<SubagentProvider>()?.entries()?;
        let provider = providers.iter().find(|provider| provider.key == name).with_context(|| {
            let known = Vec::from_iter(providers.iter().map(|provider| provider.key.as_str())).join(", ");
            format!("there is no subagent provider `{name}` (there are: {known})")
        })?;
        let agent = self.sessions.describe(&provider.open.call_async(task.clone()).await?)?.header.agent();
        // Its scope, its sandbox and the refusal of its approvals all follow from these two.
        let is_child = agent.ancestors.last() == Some(&task.parent.session) && agent.cwd == task.parent.cwd;
        ensure!(is_child, "the provider `{name}` gave a conversation that is not its parent's child, in its folder");
        Ok(agent)
    }
}

/// Counts a subagent as running.
struct Slot<'a> {
    running: &'a Mutex<HashMap<String, usize>>,
    root: String,
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        let mut running = self.running.lock();
        if let Some(count @ 2..) = running.remove(&self.root) {
            running.insert(std::mem::take(&mut self.root), count - 1);
        }
    }
}

/// Announces a subagent's end, and cancels one that is given up on.
struct Child<'a> {
    agents: &'a Agents,
    events: Context,
    agent: Agent,
    report: Option<Report>,
}

impl Drop for Child<'_> {
    fn drop(&mut self) {
        let report = self.report.take().unwrap_or_else(|| {
            if let Err(error) = self.agents.cancel(&self.agent.session, "parent", false) {
                warn!("a subagent was not cancelled: {error:#}");
            }
            Report {
                agent: self.agent.clone(),
                end: TurnEnd::Aborted { cause: "parent".into() },
                output: String::new(),
            }
        });
        if let Err(error) = self.events.emit(&SubagentEnd(report)) {
            warn!("{error:#}");
        }
    }
}

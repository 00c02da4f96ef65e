//! Provides `tools`: it lists the registered tools, and runs their calls through the pipeline.

mod batch;
mod body;
mod outgoing;
mod schema;

use batch::Batch;
use std::num::{NonZeroU16, NonZeroU64};
use tenon_harness::approval::Approval;
use tenon_harness::message::RequestedCall;
use tenon_harness::prelude::*;
use tenon_harness::tool::is_tool_name;
use tenon_harness::tools::{Restriction, ToolEntry, ToolSpec, ToolsService};
use tenon_sdk::{Entries, Found};

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Settings {
    /// How many bodies of one step may run at once.
    max_parallel_tool_calls: NonZeroU16,
    /// The time limit of a tool that sets none itself; by default there is none.
    timeout_ms: Option<NonZeroU64>,
    /// Longer text goes to a file, and the model gets its start and end.
    spill_bytes: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self { max_parallel_tool_calls: const { NonZeroU16::new(10).unwrap() }, timeout_ms: None, spill_bytes: 50_000 }
    }
}

#[tenon_sdk::plugin(name = "tools", provides(Tools))]
fn apply(
    ctx: Context,
    sessions: Optional<Sessions>,
    approval: Optional<Approval>,
    credentials: Optional<Credentials>,
    Config(settings): Config<Settings>,
) -> Result<()> {
    let schemas = schema::Schemas::default();
    Tools::provide(&ctx, Pipeline { ctx: ctx.clone(), sessions, approval, credentials, settings, schemas }).map(drop)
}

struct Pipeline {
    ctx: Context,
    sessions: Optional<Sessions>,
    approval: Optional<Approval>,
    credentials: Optional<Credentials>,
    settings: Settings,
    schemas: schema::Schemas,
}

impl ToolsService for Pipeline {
    fn list(&self, agent: Option<Agent>) -> Result<Vec<ToolSpec>> {
        Catalogue::seen_from(&Agent::view(agent.as_ref(), &self.ctx)?)?.list()
    }

    async fn execute(
        &self,
        calls: Vec<RequestedCall>,
        agent: Option<Agent>,
        parent: Option<String>,
    ) -> Result<Vec<ToolResult>> {
        Batch::new(self, agent, parent)?.run(calls).await
    }
}

/// The tools that one agent sees.
struct Catalogue {
    tools: Registry<ToolEntry>,
    restrictions: Entries<Restriction>,
}

impl Catalogue {
    fn seen_from(view: &Context) -> Result<Self> {
        Ok(Self { tools: view.registry()?, restrictions: view.registry()?.entries()? })
    }

    /// A restriction hides what comes from further out than its own scope.
    fn shows(&self, tool: &Found<ToolEntry>) -> bool {
        let permits = |restriction: &Found<Restriction>| {
            let is_allowed = restriction.allow.as_ref().is_none_or(|allow| allow.contains(&tool.key));
            tool.tag.len() >= restriction.tag.len().max(1) || (is_allowed && !restriction.deny.contains(&tool.key))
        };
        is_tool_name(&tool.key) && self.restrictions.iter().all(permits)
    }

    fn get(&self, name: &str) -> Result<Option<Found<ToolEntry>>> {
        Ok(self.tools.get(name)?.filter(|tool| self.shows(tool)))
    }

    fn list(&self) -> Result<Vec<ToolSpec>> {
        let spec = |Found { key: name, value: ToolEntry { description, parameters, .. }, .. }| ToolSpec {
            name,
            description,
            parameters,
        };
        let mut specs = Vec::from_iter(self.tools.entries()?.into_iter().filter(|tool| self.shows(tool)).map(spec));
        specs.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(specs)
    }

    fn unknown(&self, name: &str) -> ToolResult {
        let known = self.list().unwrap_or_default();
        let likeness = |tool: &ToolSpec| (strsim::jaro_winkler(&name.to_lowercase(), &tool.name) * 100.0) as u32;
        let nearest = known.iter().filter(|tool| likeness(tool) >= 80).max_by_key(|tool| likeness(tool));
        let hint = nearest.map(|tool| format!("; did you mean `{}`?", tool.name)).unwrap_or_default();
        ToolResult::error("UNKNOWN_TOOL", format!("there is no tool `{name}`{hint}"))
    }
}

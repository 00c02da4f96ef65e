//! Provides `tools`: it lists the registered tools, and runs their calls through the pipeline.

mod batch;
mod body;
mod catalogue;
mod gates;
mod listings;
mod outgoing;
mod schema;
mod view;

use batch::Batch;
use catalogue::Mode;
use listings::{Listing, Listings};
use std::num::{NonZeroU16, NonZeroU64};
use std::sync::Arc;
use tenon_harness::approval::Approval;
use tenon_harness::message::RequestedCall;
use tenon_harness::prelude::*;
use tenon_harness::tools::{Declaration, Discover, ToolSpec, ToolsService};
use view::Views;

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Settings {
    /// Whether the model calls tools itself (`native`), from inside `run_code` (`code`), or as it likes (`both`).
    mode: Mode,
    /// How many bodies of one step may run at once.
    max_parallel_tool_calls: NonZeroU16,
    /// The time limit of a tool that sets none itself; by default there is none.
    timeout_ms: Option<NonZeroU64>,
    /// In a conversation, longer text goes to a file, and the model gets its start and end.
    spill_bytes: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            mode: Mode::Native,
            max_parallel_tool_calls: const { NonZeroU16::new(10).unwrap() },
            timeout_ms: None,
            spill_bytes: 50_000,
        }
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
    listings::announce_changes(&ctx)?;
    let (schemas, listings) = (schema::Schemas::default(), Listings::new(settings.mode));
    Tools::provide(
        &ctx,
        Pipeline { views: Views::new(ctx.clone()), sessions, approval, credentials, settings, schemas, listings },
    )
    .map(drop)
}

struct Pipeline {
    views: Views,
    sessions: Optional<Sessions>,
    approval: Optional<Approval>,
    credentials: Optional<Credentials>,
    settings: Settings,
    schemas: schema::Schemas,
    listings: Listings,
}

impl Pipeline {
    fn listing(&self, agent: Option<&Agent>) -> Result<Arc<Listing>> {
        self.listings.of(agent, &*self.views.of(agent)?)
    }
}

impl ToolsService for Pipeline {
    fn list(&self, agent: Option<Agent>) -> Result<Vec<ToolSpec>> {
        let listing = self.listing(agent.as_ref())?;
        let offered = listing.tools.iter().filter(|tool| self.settings.mode.offers(&tool.spec.name, agent.as_ref()));
        Ok(offered.map(|tool| tool.spec.clone()).collect())
    }

    fn names(&self, agent: Option<Agent>) -> Result<Vec<String>> {
        Ok(self.listing(agent.as_ref())?.tools.iter().map(|tool| tool.spec.name.clone()).collect())
    }

    fn version(&self, agent: Option<Agent>) -> Result<u64> {
        Ok(self.listing(agent.as_ref())?.version)
    }

    fn declarations(&self) -> Result<Vec<Declaration>> {
        Ok(self.listing(None)?.tools.clone())
    }

    async fn discover(&self) -> Result<Vec<ToolSpec>> {
        self.views.of(None)?.events.parallel(&Discover { name: None }).await?;
        self.list(None)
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

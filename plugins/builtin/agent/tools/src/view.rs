//! The events and registries that reach one agent. Opening them costs more than using them, so they are kept.

use crate::listings::Listed;
use std::sync::Arc;
use tenon_harness::prelude::*;
use tenon_harness::recent::Recent;
use tenon_harness::tools::{Restriction, ToolEntry};

pub struct View {
    pub events: Context,
    pub tools: Registry<ToolEntry>,
    pub restrictions: Registry<Restriction>,
    pub listed: Listed,
}

impl View {
    /// Whether anybody listens. Most calls have nobody at most stages, and each event would copy the whole call.
    pub async fn hears<E: Event>(&self) -> Result<bool> {
        self.events.has_listeners_async::<E>().await
    }
}

pub struct Views {
    ctx: Context,
    by_session: Recent<View>,
}

impl Views {
    pub fn new(ctx: Context) -> Self {
        Self { ctx, by_session: Recent::default() }
    }

    pub fn of(&self, agent: Option<&Agent>) -> Result<Arc<View>> {
        self.by_session.get(agent.map_or("", |agent| &agent.session), || {
            let events = Agent::view(agent, &self.ctx)?;
            Ok(View { tools: events.registry()?, restrictions: events.registry()?, events, listed: Listed::default() })
        })
    }
}

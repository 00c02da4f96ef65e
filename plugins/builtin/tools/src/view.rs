//! The events and registries that reach one agent. Opening them costs more than using them, so they are kept.

use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;
use tenon_harness::prelude::*;
use tenon_harness::tools::{Restriction, ToolEntry};

/// Those of agents that are long gone are forgotten when there are this many.
const REMEMBERED: usize = 64;

pub struct View {
    pub events: Context,
    pub tools: Registry<ToolEntry>,
    pub restrictions: Registry<Restriction>,
}

impl View {
    /// Whether anybody listens. Most calls have nobody at most stages, and each event would copy the whole call.
    pub fn hears<E: Event>(&self) -> Result<bool> {
        self.events.has_listeners::<E>()
    }
}

pub struct Views {
    ctx: Context,
    by_session: Mutex<HashMap<String, Arc<View>>>,
}

impl Views {
    pub fn new(ctx: Context) -> Self {
        Self { ctx, by_session: Mutex::default() }
    }

    pub fn of(&self, agent: Option<&Agent>) -> Result<Arc<View>> {
        let session = agent.map_or("", |agent| &agent.session);
        if let Some(view) = self.by_session.lock().get(session) {
            return Ok(view.clone());
        }
        let events = Agent::view(agent, &self.ctx)?;
        let view = Arc::new(View { tools: events.registry()?, restrictions: events.registry()?, events });
        let mut known = self.by_session.lock();
        let forgotten = (known.len() >= REMEMBERED).then(|| std::mem::take(&mut *known));
        known.insert(session.into(), view.clone());
        drop((known, forgotten));
        Ok(view)
    }
}

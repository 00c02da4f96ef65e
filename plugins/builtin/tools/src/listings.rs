//! Each agent's list of tools, kept until a tool or a restriction changes.

use crate::catalogue::{Catalogue, Mode};
use crate::view::View;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;
use tenon_harness::prelude::*;
use tenon_harness::tools::{Declaration, RUN_CODE, ToolEntry, ToolsChanged};
use tenon_sdk::futures_lite::future;

/// The lists of agents that are long gone are forgotten when there are this many.
const REMEMBERED: usize = 4096;

pub struct Listings {
    mode: Mode,
    known: Mutex<Known>,
}

#[derive(Default)]
pub struct Listing {
    pub tools: Vec<Declaration>,
    /// Made from the content, so that it stays true across a swap of this plugin.
    pub version: u64,
}

/// It holds no entry, which would keep a swapped tool's library from retiring.
#[derive(Default)]
struct Known {
    versions: [u64; 2],
    by_session: HashMap<String, Arc<Listing>>,
    /// Most agents see the same tools, and share one list.
    latest: Arc<Listing>,
}

impl Listings {
    pub fn new(mode: Mode) -> Self {
        Self { mode, known: Mutex::default() }
    }

    pub fn of(&self, agent: Option<&Agent>, view: &View) -> Result<Arc<Listing>> {
        let session = agent.map_or("", |agent| &agent.session);
        let remembered = {
            let known = self.known.lock();
            known.by_session.get(session).map(|listing| (listing.clone(), known.versions))
        };
        if let Some((listing, [tools, restrictions])) = remembered
            && is_at(&view.tools, tools)
            && is_at(&view.restrictions, restrictions)
        {
            return Ok(listing);
        }
        let (listing, versions) = Catalogue::seen_from(view, self.mode)?.list()?;
        ensure!(
            self.mode == Mode::Native || agent.is_none() || listing.iter().any(|tool| tool.spec.name == RUN_CODE),
            "the `mode` of `tools` needs the tool `{RUN_CODE}`; enable the row `code-mode`"
        );
        let mut known = self.known.lock();
        if known.versions != versions || known.by_session.len() >= REMEMBERED {
            known.by_session.clear();
            known.versions = versions;
        }
        if known.latest.tools != listing {
            let specs =
                listing.iter().map(|Declaration { spec, .. }| (&spec.name, &spec.description, &spec.parameters));
            let version = BuildHasherDefault::<DefaultHasher>::new().hash_one((self.mode, Vec::from_iter(specs)));
            known.latest = Arc::new(Listing { tools: listing, version });
        }
        let listing = known.latest.clone();
        known.by_session.insert(session.into(), listing.clone());
        Ok(listing)
    }
}

fn is_at<T: Entry>(registry: &Registry<T>, version: u64) -> bool {
    tenon_sdk::block_on(future::poll_once(registry.changed(version))).is_none()
}

pub fn announce_changes(ctx: &Context) -> Result<()> {
    let (events, tools) = (ctx.clone(), ctx.registry::<ToolEntry>()?);
    let mut version = tools.entries()?.version();
    ctx.spawn(async move {
        loop {
            version = tools.changed(version).await?;
            if let Err(error) = events.emit(&ToolsChanged) {
                warn!("{error:#}");
            }
        }
    })
    .map(drop)
}

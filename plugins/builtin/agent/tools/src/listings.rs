//! Each agent's list of tools, kept until a tool or a restriction changes.

use crate::catalogue::{Catalogue, Mode};
use crate::view::View;
use parking_lot::Mutex;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;
use tenon_harness::prelude::*;
use tenon_harness::recent::is_at;
use tenon_harness::tools::{Declaration, RUN_CODE, ToolEntry, ToolsChanged};

pub struct Listings {
    mode: Mode,
    /// Most agents see the same tools, and share one list.
    latest: Mutex<Arc<Listing>>,
}

#[derive(Default)]
pub struct Listing {
    pub tools: Vec<Declaration>,
    /// Made from the content, so that it stays true across a swap of this plugin.
    pub version: u64,
}

/// One agent's list, and the versions of its tools and restrictions. It holds no entry, which would keep a swapped
/// tool's library from retiring.
pub type Listed = Mutex<Option<(Arc<Listing>, [u64; 2])>>;

impl Listings {
    pub fn new(mode: Mode) -> Self {
        Self { mode, latest: Mutex::default() }
    }

    pub fn of(&self, agent: Option<&Agent>, view: &View) -> Result<Arc<Listing>> {
        let remembered = view.listed.lock().clone();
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
        let mut latest = self.latest.lock();
        if latest.tools != listing {
            let specs =
                listing.iter().map(|Declaration { spec, .. }| (&spec.name, &spec.description, &spec.parameters));
            let version = BuildHasherDefault::<DefaultHasher>::new().hash_one((self.mode, Vec::from_iter(specs)));
            *latest = Arc::new(Listing { tools: listing, version });
        }
        *view.listed.lock() = Some((latest.clone(), versions));
        Ok(latest.clone())
    }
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

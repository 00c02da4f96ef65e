//! A server's tools, as entries in the registry.

use crate::content::{self, Output};
use crate::server::Server;
use rmcp::model::{JsonObject, Tool as Listed};
use std::collections::BTreeMap;
use std::sync::Arc;
use tenon_harness::prelude::*;
use tenon_harness::tool::is_tool_name;
use tenon_harness::tools::ToolEntry;

/// What is left of a name that gets a hash, so that both fit in 64 bytes.
const KEPT_OF_NAME: usize = 51;

pub struct Catalogue {
    registry: Registry<ToolEntry>,
    /// By the server's own names. One that could not be added has no effect.
    tools: BTreeMap<String, (Listed, Option<Effect>)>,
}

impl Catalogue {
    pub fn new(registry: Registry<ToolEntry>) -> Self {
        Self { registry, tools: BTreeMap::new() }
    }

    /// Leaves alone the tools that have not changed. One that is at fault does not take the others with it.
    pub fn replace(&mut self, server: &Arc<Server>, tools: Vec<Listed>) {
        let mut wanted = BTreeMap::from_iter(tools.into_iter().map(|tool| (tool.name.to_string(), tool)));
        self.tools.retain(|name, (listed, effect)| {
            let stays = wanted.get(name) == Some(listed);
            if let Some(effect) = effect.as_ref().filter(|_| !stays) {
                effect.dispose();
            }
            stays
        });
        wanted.retain(|name, _| !self.tools.contains_key(name));
        for (name, listed) in wanted {
            let added = entry(server.clone(), &listed).and_then(|(key, entry)| self.registry.add(&key, entry));
            let added =
                added.inspect_err(|error| warn!("the tool {name:?} of `{}` is left out: {error:#}", server.name));
            self.tools.insert(name, (listed, added.ok()));
        }
    }
}

fn entry(server: Arc<Server>, listed: &Listed) -> Result<(String, ToolEntry)> {
    let (name, limit, own_name) = (name(&server.name, &listed.name), server.timing.call, listed.name.to_string());
    let is_read_only = listed.annotations.as_ref().and_then(|hints| hints.read_only_hint) == Some(true);
    Tool::new(&name, async move |args: JsonObject| Output::of(server.call(own_name, args).await?))
        .description(listed.description.as_deref().or(listed.title.as_deref()).unwrap_or_default())
        .parameters(listed.schema_as_json_value())
        .output(content::schema(listed.output_schema.as_deref()))
        .parallel_if(move |_| is_read_only)
        .render(|_, output| output.text())
        .timeout(limit)
        .into_entry()
}

fn legal(text: &str) -> String {
    text.chars().map(|it| if it.is_ascii_alphanumeric() || it == '-' { it } else { '_' }).take(KEPT_OF_NAME).collect()
}

/// A name that has to be changed gets a hash of the true one, so that it stays apart from the others and stays the same.
fn name(server: &str, tool: &str) -> String {
    let whole = format!("mcp__{server}__{tool}");
    if is_tool_name(&whole) {
        return whole;
    }
    format!("{}_{}", legal(&whole), &blake3::hash(format!("{server}\0{tool}").as_bytes()).to_hex()[..12])
}

/// Whether `tool` could be one of this server's.
pub fn is_of(server: &str, tool: &str) -> bool {
    tool.starts_with(&legal(&format!("mcp__{server}__")))
}

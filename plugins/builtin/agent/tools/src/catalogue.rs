//! The tools that one agent sees.

use crate::view::View;
use tenon_harness::prelude::*;
use tenon_harness::tool::is_tool_name;
use tenon_harness::tools::{Declaration, RUN_CODE, Restriction, ToolEntry, ToolSpec};
use tenon_sdk::{Entries, Found};

#[derive(Clone, Copy, PartialEq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    Native,
    Code,
    Both,
}

impl Mode {
    /// Whether a visible tool can be called from outside any other call. Only a model is held to writing code.
    pub fn offers(self, name: &str, agent: Option<&Agent>) -> bool {
        self != Self::Code || agent.is_none() || name == RUN_CODE
    }
}

pub struct Catalogue<'a> {
    mode: Mode,
    tools: &'a Registry<ToolEntry>,
    restrictions: Entries<Restriction>,
}

impl<'a> Catalogue<'a> {
    pub fn seen_from(view: &'a View, mode: Mode) -> Result<Self> {
        Ok(Self { mode, tools: &view.tools, restrictions: view.restrictions.entries()? })
    }

    /// A restriction hides what comes from further out than its own scope. `run_code` can do nothing but call what is
    /// visible, so only the mode hides it.
    fn shows(&self, tool: &Found<ToolEntry>) -> bool {
        if tool.key == RUN_CODE {
            return self.mode != Mode::Native;
        }
        let permits = |restriction: &Found<Restriction>| {
            let is_allowed = restriction.allow.as_ref().is_none_or(|allow| allow.contains(&tool.key));
            tool.tag.len() >= restriction.tag.len().max(1) || (is_allowed && !restriction.deny.contains(&tool.key))
        };
        is_tool_name(&tool.key) && self.restrictions.iter().all(permits)
    }

    pub fn get(&self, name: &str) -> Result<Option<Found<ToolEntry>>> {
        Ok(self.tools.get(name)?.filter(|tool| self.shows(tool)))
    }

    /// The tools by name, with the versions of the two registries that they were made from.
    pub fn list(&self) -> Result<(Vec<Declaration>, [u64; 2])> {
        let entries = self.tools.entries()?;
        let declare = |tool: &Found<ToolEntry>| {
            let (name, description, parameters) = (tool.key.clone(), tool.description.clone(), tool.parameters.clone());
            Declaration { spec: ToolSpec { name, description, parameters }, output: tool.output.clone() }
        };
        let (runners, others): (Vec<_>, Vec<_>) =
            entries.iter().filter(|tool| self.shows(tool)).partition(|tool| tool.key == RUN_CODE);
        let mut listing = Vec::from_iter(others.into_iter().map(declare));
        listing.sort_by(|a, b| a.spec.name.cmp(&b.spec.name));
        if let Some(runner) = runners.first() {
            let mut declared = declare(runner);
            declared.spec.description.extend(runner.describe.as_ref().map(|it| it.call(listing.clone())).transpose()?);
            listing.insert(listing.partition_point(|tool| tool.spec.name.as_str() < RUN_CODE), declared);
        }
        Ok((listing, [entries.version(), self.restrictions.version()]))
    }
}

pub fn unknown(name: &str, known: &[Declaration]) -> ToolResult {
    let hint = tenon_suggest::did_you_mean(name, known.iter().map(|tool| tool.spec.name.as_str()));
    ToolResult::error("UNKNOWN_TOOL", format!("there is no tool `{name}`{hint}"))
}

//! A tool's argument whose name servers refuse, such as `$filter`, has an alias on the wire. The log and the tool see
//! only the true name.

use crate::schema::{self, Renames};
use crate::{Events, MAX_HELD};
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use tenon_harness::llm::{Chunk, Failure, Finish};
use tenon_harness::message::RequestedCall;
use tenon_harness::prelude::*;
use tenon_harness::tools::ToolSpec;
use tenon_http::EventReader;

/// By the name of each tool that has any.
pub struct Aliases(BTreeMap<String, OfTool>);

struct OfTool {
    to_wire: Renames,
    from_wire: Renames,
}

impl Aliases {
    /// Puts the schemas of `tools` in a form that every server accepts.
    pub fn mend(tools: &mut [ToolSpec]) -> Self {
        let mut aliases = BTreeMap::new();
        for tool in tools {
            let to_wire = schema::mend(&mut tool.parameters);
            if !to_wire.is_empty() {
                let from_wire = to_wire.iter().map(|(name, alias)| (alias.clone(), name.clone())).collect();
                aliases.insert(tool.name.clone(), OfTool { to_wire, from_wire });
            }
        }
        Self(aliases)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn apply(&self, call: &mut RequestedCall) {
        if let Some(tool) = self.0.get(&call.name) {
            rename_arguments(call, &tool.to_wire);
        }
    }

    fn undo(&self, call: &mut RequestedCall) {
        if let Some(tool) = self.0.get(&call.name) {
            rename_arguments(call, &tool.from_wire);
        }
    }
}

fn rename_arguments(call: &mut RequestedCall, renames: &Renames) {
    if let Ok(arguments) = serde_json::from_str(&call.arguments) {
        call.arguments = renamed(arguments, renames).to_string();
    }
}

fn renamed(value: Value, renames: &Renames) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(|item| renamed(item, renames)).collect(),
        Value::Object(fields) => {
            let field =
                |(key, value): (String, Value)| (renames.get(&key).cloned().unwrap_or(key), renamed(value, renames));
            fields.into_iter().map(field).collect()
        }
        other => other,
    }
}

/// Where there are aliases, it holds the arguments of a reply's calls back until they are whole, and gives them their
/// true names.
pub struct Restoring<E> {
    events: E,
    aliases: Arc<Aliases>,
    held: BTreeMap<usize, RequestedCall>,
    held_bytes: usize,
}

impl<E> Restoring<E> {
    pub fn new(events: E, aliases: Arc<Aliases>) -> Self {
        Self { events, aliases, held: BTreeMap::new(), held_bytes: 0 }
    }

    fn hold(&mut self, chunks: &mut VecDeque<Chunk>, from: usize) {
        if self.aliases.is_empty() || self.held_bytes > MAX_HELD {
            return;
        }
        for chunk in chunks.range_mut(from..) {
            let Chunk::ToolCall { index, part } = chunk else { continue };
            let call = self.held.entry(*index).or_default();
            if call.name.is_empty() {
                call.name.clone_from(&part.name);
            }
            self.held_bytes += part.arguments.len();
            call.arguments += &std::mem::take(&mut part.arguments);
        }
    }
}

impl<E: Events> Events for Restoring<E> {
    fn read(&mut self, event: &Value, chunks: &mut VecDeque<Chunk>) -> bool {
        let old = chunks.len();
        let is_last = self.events.read(event, chunks);
        self.hold(chunks, old);
        is_last
    }

    fn ending(&self) -> Option<Result<Finish, Failure>> {
        self.events.ending()
    }

    fn close(&mut self, chunks: &mut VecDeque<Chunk>) {
        let old = chunks.len();
        self.events.close(chunks);
        self.hold(chunks, old);
        for (index, mut part) in std::mem::take(&mut self.held) {
            self.aliases.undo(&mut part);
            chunks.push_back(Chunk::ToolCall { index, part });
        }
    }

    fn reader(&self) -> EventReader {
        self.events.reader()
    }
}

//! The flat list of wanted rows.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::node::Value;
use crate::syntax::Realm;
use crate::tree::{Entry, ROOT, Tree};
use crate::{Config, Environment, Position, Source, limits};

/// One wanted row, with everything that it inherits from its groups folded in.
///
/// `==` compares what decides how the row runs, so it ignores `parent`, `implicit`, `origin`, `layers` and the
/// positions in `config`. Expressions in `config` compare by their text.
#[derive(Clone, Debug)]
pub struct Row {
    /// Unique in the tree.
    pub id: String,
    /// What it runs.
    pub source: Source,
    /// Its config, unevaluated.
    pub config: Config,
    /// Services to wait for, beside those that the plugin injects.
    pub inject: BTreeSet<String>,
    /// Service → realm: `private:ID` after the row or group that declares it, or `shared:LABEL`.
    pub isolate: BTreeMap<String, String>,
    /// Whether it, or a group around it, is switched off.
    pub disabled: bool,
    /// Whether the boot may go on without it.
    pub optional: bool,
    /// Whether it runs in a child process.
    pub process: bool,
    /// The id of the group or include that holds it.
    pub parent: Option<String>,
    /// Whether it is only a dropped or added library, which no row or patch of the configuration names.
    pub implicit: bool,
    /// Its `name`, or for a library's row the first patch that targets it. `None` if it is implicit.
    pub origin: Option<Position>,
    /// The label of the layer, included file or library that made it, then of those that patched it.
    pub layers: Vec<Arc<str>>,
}

impl PartialEq for Row {
    fn eq(&self, other: &Self) -> bool {
        (&self.id, &self.source, &self.config) == (&other.id, &other.source, &other.config)
            && (&self.inject, &self.isolate) == (&other.inject, &other.isolate)
            && (self.disabled, self.optional, self.process) == (other.disabled, other.optional, other.process)
    }
}

impl Eq for Row {}

impl Tree {
    /// Lists every row, each group before its children. It evaluates `disabled`, except under a disabled group.
    pub fn rows(&self, environment: &Environment) -> Result<Vec<Row>> {
        let mut flat = Flat { tree: self, environment, rows: Vec::with_capacity(self.entries.len()), service_bytes: 0 };
        flat.add_children(&self.entries[ROOT], None)?;
        Ok(flat.rows)
    }
}

struct Flat<'a> {
    tree: &'a Tree,
    environment: &'a Environment,
    rows: Vec<Row>,
    /// Each row has its own copy of what it inherits, so a small file could otherwise fill the memory.
    service_bytes: usize,
}

impl Flat<'_> {
    fn add_children(&mut self, group: &Entry, at: Option<usize>) -> Result<()> {
        for entry in self.tree.children(group) {
            let row = resolve(entry, at.map(|at| &self.rows[at]), self.environment)?;
            let realms = row.isolate.iter().map(|(service, realm)| service.len() + realm.len());
            self.service_bytes += row.inject.iter().map(String::len).chain(realms).map(|len| len + 16).sum::<usize>();
            if self.service_bytes > limits::SERVICE_BYTES {
                let limit = format!("with this row they pass the limit of {} MiB", limits::SERVICE_BYTES >> 20);
                return Err(Error::at(row.origin.as_ref(), "the rows inject and isolate too many services", limit));
            }
            self.rows.push(row);
            self.add_children(entry, Some(self.rows.len() - 1))?;
        }
        Ok(())
    }
}

fn resolve(entry: &Entry, parent: Option<&Row>, environment: &Environment) -> Result<Row> {
    let settings = &entry.settings;
    let disabled = match settings.disabled.as_ref().map(|node| (&node.value, &node.position)) {
        _ if parent.is_some_and(|parent| parent.disabled) => true,
        Some((Value::Expression(code), position)) => environment.condition(code, position)?,
        written => matches!(written, Some((Value::Bool(true), _))),
    };
    let (mut inject, mut isolate) = parent.map(|row| (row.inject.clone(), row.isolate.clone())).unwrap_or_default();
    inject.extend(settings.inject.iter().flatten().cloned());
    isolate.extend(settings.isolate.iter().flatten().map(|(service, realm)| match realm {
        Realm::Private => (service.clone(), format!("private:{}", entry.id)),
        Realm::Shared(label) => (service.clone(), format!("shared:{label}")),
    }));
    Ok(Row {
        id: entry.id.clone(),
        source: entry.source.clone(),
        config: Config::new(entry.config.clone()),
        inject,
        isolate,
        disabled,
        optional: settings.optional.or(parent.map(|parent| parent.optional)).unwrap_or(false),
        process: settings.process.or(parent.map(|parent| parent.process)).unwrap_or(false),
        parent: parent.map(|parent| parent.id.clone()),
        implicit: entry.implicit,
        origin: entry.origin.clone(),
        layers: entry.layers.clone(),
    })
}

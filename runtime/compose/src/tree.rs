//! The composed tree, before anything is evaluated.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use crate::node::Node;
use crate::syntax::Settings;
use crate::{Diagnostic, Position, Source};

/// The result of [`compose`](crate::compose()).
pub struct Tree {
    /// Every entry ever added, by index. Only those that [`ROOT`] leads to are wanted.
    pub(crate) entries: Vec<Entry>,
    /// The files that went into it or would if they existed, includes too: what to watch.
    pub files: BTreeSet<PathBuf>,
    /// The ids that patches were allowed to miss, with a warning.
    pub missed: BTreeSet<String>,
    /// Patches that were allowed to have no effect, but look like mistakes.
    pub warnings: Vec<Diagnostic>,
}

pub(crate) const ROOT: usize = 0;

pub(crate) struct Entry {
    pub id: String,
    pub source: Source,
    pub config: Option<Node>,
    pub settings: Settings,
    pub origin: Option<Position>,
    pub layers: Vec<Arc<str>>,
    pub implicit: bool,
    pub children: Vec<usize>,
    pub removed: bool,
}

impl Entry {
    pub fn new(id: String, source: Source, layer: Arc<str>) -> Self {
        Self {
            id,
            source,
            config: None,
            settings: Settings::default(),
            origin: None,
            layers: vec![layer],
            implicit: false,
            children: Vec::new(),
            removed: false,
        }
    }
}

impl Tree {
    /// The id of every row, evaluating nothing.
    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.entries[ROOT + 1..].iter().filter(|entry| !entry.removed).map(|entry| entry.id.as_str())
    }

    pub(crate) fn children<'a>(&'a self, parent: &'a Entry) -> impl Iterator<Item = &'a Entry> {
        parent.children.iter().map(|child| &self.entries[*child]).filter(|entry| !entry.removed)
    }
}

impl fmt::Debug for Tree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.dump())
    }
}

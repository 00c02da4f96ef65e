//! Changes to the wanted rows, and what came of them.

use crate::{Circumstances, Failure, FiberState, Row};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use std::time::Duration;

/// One change to the wanted rows.
#[derive(Clone)]
pub enum Change {
    /// Adds the row, or replaces the one with its id.
    Put(Row),
    /// Removes the row with this id.
    Remove(Arc<str>),
}

/// Changes that are tried together. Each id may appear once.
#[derive(Clone, Default)]
pub struct Batch {
    /// The changes.
    pub changes: Vec<Change>,
    /// All of them take effect or none. Otherwise as many as can do, and the removals always.
    pub atomic: bool,
}

/// What became of one row.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// It is new, and active or waiting for a service.
    Added(FiberState),
    /// It took the place of the row with its id.
    Swapped(FiberState),
    /// It is gone.
    Removed,
    /// It has failed, and no earlier row runs in its place.
    Failed(Failure),
    /// It was not accepted, and the row is as it was.
    Refused(Failure),
    /// A fiber that had to pause for it stayed busy. [`Notice::Idle`](crate::Notice::Idle) says when to try again.
    Deferred(String),
    /// It was fine, but another change in its atomic batch was not.
    Undone,
}

impl Verdict {
    /// Whether the change took effect as asked.
    pub fn is_accepted(&self) -> bool {
        matches!(self, Self::Added(_) | Self::Swapped(_) | Self::Removed)
    }
}

/// What became of one change.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RowReport {
    /// The row's id.
    pub id: Arc<str>,
    /// What became of it.
    pub verdict: Verdict,
    /// What it depended on, if it was refused.
    #[serde(skip)]
    pub circumstances: Option<Arc<Circumstances>>,
}

impl RowReport {
    pub(crate) fn new(id: Arc<str>, verdict: Verdict) -> Self {
        Self { id, verdict, circumstances: None }
    }
}

/// What became of a batch, or of a change that plugins made themselves.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    /// One for each change.
    pub rows: Vec<RowReport>,
    /// Other plugins that were applied again.
    pub restarted: Vec<Arc<str>>,
    /// Other plugins that had been waiting and are now active.
    pub started: Vec<Arc<str>>,
    /// Other plugins that are now waiting.
    pub stopped: Vec<Arc<str>>,
    /// Other plugins that have now failed.
    pub failed: Vec<(Arc<str>, Failure)>,
    /// For how long calls were held, in all.
    pub paused: Duration,
}

impl Report {
    /// Whether nothing happened.
    pub fn is_empty(&self) -> bool {
        let lists = [&self.restarted, &self.started, &self.stopped];
        self.rows.is_empty() && self.failed.is_empty() && lists.iter().all(|list| list.is_empty())
    }

    /// Adds a later report. Its verdict on a row replaces an earlier one.
    pub fn absorb(&mut self, later: Self) {
        let decided: std::collections::HashSet<_> = later.rows.iter().map(|row| &row.id).collect();
        self.rows.retain(|row| !decided.contains(&row.id));
        self.rows.extend(later.rows);
        self.restarted.extend(later.restarted);
        self.started.extend(later.started);
        self.stopped.extend(later.stopped);
        self.failed.extend(later.failed);
        self.paused += later.paused;
    }
}

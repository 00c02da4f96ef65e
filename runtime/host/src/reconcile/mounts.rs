//! Changes to the rows that the application mounts from code. They are not remembered, and not tried again.

use super::{Reconciler, summarise};
use crate::{Edit, Event, Failure, Problem, Stage, Summary};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;
use tenon_kernel::{Batch, Change, Report, Verdict};

pub(crate) struct Mounting {
    pub summary: Summary,
    /// What failed because of it. `None` if it has touched no other row.
    pub aftermath: Option<Vec<Event>>,
}

impl Reconciler {
    /// Makes all the edits or none.
    pub fn mount(&mut self, edits: Vec<Edit>, began: Instant) -> Result<Mounting, Box<Problem>> {
        let (mut files, mut changes) = (HashMap::new(), Vec::new());
        for edit in edits {
            let (id, file): (Arc<str>, _) = match &edit {
                Edit::Mount(mount) => (mount.id.as_str().into(), mount.code.file()),
                Edit::Unmount(id) => (id.as_str().into(), None),
            };
            let refuse = |failure| Box::new(Problem::about(format!("{id} was not changed"), Some(&id), None, &failure));
            if id.is_empty() || self.manages(&id) || files.insert(id.clone(), file).is_some() {
                return Err(refuse(Failure::new(
                    Stage::Config,
                    "its id is empty, appears twice, or belongs to a file",
                )));
            }
            changes.push(match edit {
                Edit::Mount(mount) => Change::Put(self.maker.mounted(mount).map_err(refuse)?),
                Edit::Unmount(_) => Change::Remove(id),
            });
        }

        let report = self.kernel.apply(Batch { changes, atomic: true });
        let mut failed = report.failed.clone();
        for row in &report.rows {
            let refusal = match &row.verdict {
                Verdict::Refused(failure) => failure.clone(),
                Verdict::Deferred(cause) => Failure::new(Stage::State, cause.clone()),
                Verdict::Failed(failure) => {
                    failed.push((row.id.clone(), failure.clone()));
                    continue;
                }
                _ => continue,
            };
            let file = files.remove(&row.id).flatten();
            return Err(Problem::about(format!("{} was not mounted", row.id), Some(&row.id), file, &refusal).into());
        }
        let summary = summarise(&report, began);
        let touches_others = !(failed.is_empty() && report.started.is_empty() && report.stopped.is_empty());
        let aftermath = touches_others.then(|| {
            let mut events = self.absorb(Report { rows: Vec::new(), failed, ..report }, began);
            events.retain(|event| matches!(event, Event::Failed(_)));
            events
        });
        Ok(Mounting { summary, aftermath })
    }
}

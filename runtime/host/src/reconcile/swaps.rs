//! Gives the kernel the rows that differ from what it runs, and keeps the books of its verdicts.

use super::Reconciler;
use crate::wanted::Wanted;
use std::collections::BTreeMap;
use std::sync::Arc;
use tenon_kernel::{Batch, Change, Failure, Report, Verdict};

/// A row as the kernel has it.
pub(super) struct Running {
    pub wanted: Wanted,
    pub failed: bool,
}

/// A row that is not running as the files have it.
pub(super) struct Refusal {
    pub wanted: Wanted,
    pub verdict: Verdict,
}

impl Reconciler {
    /// Swaps in the libraries that have changed; with `retry`, also those that were refused. Says whether it passed
    /// over any of those.
    pub(super) fn load_libraries(&mut self, retry: bool) -> bool {
        let wanted = self.wants.resolve(&self.composition);
        self.refused.retain(|id, _| wanted.contains_key(id));
        let removes: Vec<String> = self.running.keys().filter(|id| !wanted.contains_key(*id)).cloned().collect();
        let (mut puts, mut passed_over) = (Vec::new(), false);
        for (id, wanted) in wanted {
            let refusal = self
                .refused
                .get(&id)
                .filter(|old| old.wanted.code.is_same_reading(&wanted.code) && old.wanted.has_same_settings(&wanted));
            if let Some(running) = self.running.get_mut(&id).filter(|running| running.satisfies(&wanted)) {
                running.wanted.row = wanted.row;
                if running.wanted.code.file() != wanted.code.file() {
                    self.maker.moved(&running.wanted.code, &wanted.code);
                    running.wanted.code = wanted.code;
                }
                self.refused.remove(&id);
            } else if refusal.is_none_or(|refusal| retry && !refusal.is_hung()) {
                puts.push(wanted);
            } else {
                passed_over = true;
            }
        }
        self.submit(puts, removes, false);
        self.fall_back();
        passed_over
    }

    /// Finds the best that will run for each row whose wanted build does not. A build whose file was removed never stays.
    fn fall_back(&mut self) {
        let refused = self.refused.iter().filter(|(_, refusal)| !matches!(refusal.verdict, Verdict::Deferred(_)));
        for (id, wanted) in Vec::from_iter(refused.map(|(id, refusal)| (id.clone(), refusal.wanted.clone()))) {
            let mut refusal = self.refused.remove(&id);
            for code in self.wants.fallbacks(&wanted.code) {
                let lower = Wanted { code, ..wanted.clone() };
                if self.running.get(&id).is_some_and(|running| running.satisfies(&lower))
                    || self.submit(vec![lower], Vec::new(), false)
                {
                    break;
                }
            }
            let file =
                self.running.get(&id).filter(|running| !running.failed).and_then(|running| running.wanted.code.file());
            if file.is_some_and(|file| {
                self.wants.catalog.get(file).is_none_or(|build| build.hash.is_none() && !file.exists())
            }) {
                self.submit(Vec::new(), vec![id.clone()], false);
                self.submit(vec![wanted], Vec::new(), false);
                refusal = self.refused.remove(&id);
            }
            self.refused.extend(refusal.map(|refusal| (id, refusal)));
        }
    }

    /// Gives the kernel one batch, and says whether all of it took effect; of an atomic one, whether it committed.
    pub(super) fn submit(&mut self, puts: Vec<Wanted>, removes: Vec<String>, atomic: bool) -> bool {
        if puts.is_empty() && removes.is_empty() {
            return true;
        }
        let removals = removes.iter().map(|id| Change::Remove(id.as_str().into()));
        let changes = self.maker.rows(&puts).into_iter().map(Change::Put).chain(removals).collect();
        let mut report = self.kernel.apply(Batch { changes, atomic });
        let mut puts: BTreeMap<String, Wanted> =
            puts.into_iter().map(|wanted| (wanted.row.id.clone(), wanted)).collect();
        let mut complete = true;
        for row in &report.rows {
            let (id, verdict) = (row.id.to_string(), &row.verdict);
            let failed = matches!(verdict, Verdict::Failed(_));
            complete &= verdict.is_accepted() || (atomic && failed);
            self.refused.remove(&id);
            let Some(wanted) = puts.remove(&id) else {
                if *verdict == Verdict::Removed {
                    self.running.remove(&id);
                }
                continue;
            };
            if verdict.is_accepted() || failed {
                self.running.insert(id.clone(), Running { wanted: wanted.clone(), failed });
            }
            if !verdict.is_accepted() && *verdict != Verdict::Undone {
                self.refused.insert(id, Refusal { wanted, verdict: verdict.clone() });
            }
        }
        report.rows.retain(|row| row.verdict.is_accepted());
        self.note_failed(&report.failed);
        self.note_recovered(&report);
        self.report.absorb(report);
        complete
    }

    /// Rows that had been accepted and then failed are tried again like refused ones.
    pub(super) fn note_failed(&mut self, failures: &[(Arc<str>, Failure)]) {
        for (id, failure) in failures {
            if let Some(running) = self.running.get_mut(&**id) {
                running.failed = true;
                self.refused.insert(
                    id.to_string(),
                    Refusal { wanted: running.wanted.clone(), verdict: Verdict::Failed(failure.clone()) },
                );
            }
        }
    }

    pub(super) fn note_recovered(&mut self, report: &Report) {
        for id in report.started.iter().chain(&report.stopped) {
            if let Some(running) = self.running.get_mut(&**id).filter(|running| running.failed) {
                running.failed = false;
                self.refused.retain(|other, refusal| *other != **id || !running.is(&refusal.wanted));
            }
        }
    }
}

impl Running {
    pub fn is(&self, wanted: &Wanted) -> bool {
        self.wanted.code.is_same(&wanted.code) && self.wanted.has_same_settings(wanted)
    }

    fn satisfies(&self, wanted: &Wanted) -> bool {
        !self.failed && self.is(wanted)
    }
}

impl Refusal {
    pub fn is_hung(&self) -> bool {
        matches!(&self.verdict, Verdict::Failed(failure) | Verdict::Refused(failure) if failure.hung)
    }
}

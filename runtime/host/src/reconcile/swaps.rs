//! Gives the kernel the rows that differ from what it runs, and keeps the books of its verdicts.

use super::Reconciler;
use super::retries::{Grounds, Refusal};
use crate::wanted::Wanted;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use tenon_kernel::{Batch, Change, Failure, Report, Verdict};

/// A row as the kernel has it.
pub(super) struct Running {
    pub wanted: Wanted,
    pub failed: bool,
}

impl Reconciler {
    /// Swaps in the libraries that have changed, and those of `retries`, which were refused.
    pub(super) fn load_libraries(&mut self, retries: &BTreeSet<String>) {
        let wanted = self.wants.resolve(&self.composition);
        self.refused.retain(|id, _| wanted.contains_key(id));
        let removes: Vec<String> = self.running.keys().filter(|id| !wanted.contains_key(*id)).cloned().collect();
        let (mut puts, mut passed_over) = (Vec::new(), Vec::new());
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
            } else if refusal.is_none() || retries.contains(&id) {
                puts.push(wanted);
            } else {
                passed_over.push(wanted);
            }
        }
        passed_over.retain(|wanted| self.refused[&wanted.row.id].may_go_with(&puts));
        puts.extend(passed_over);
        self.submit(puts, removes, false);
        self.fall_back();
    }

    /// Finds the best that will run for each row whose wanted build does not. A build whose file was removed never stays.
    fn fall_back(&mut self) {
        let refused = self.refused.iter().filter(|(_, refusal)| !matches!(refusal.verdict, Verdict::Deferred(_)));
        for (id, wanted) in Vec::from_iter(refused.map(|(id, refusal)| (id.clone(), refusal.wanted.clone()))) {
            let mut refusal = self.refused.remove(&id);
            for code in self.wants.fallbacks(&wanted.code) {
                let lower = Wanted { code: code.clone(), ..wanted.clone() };
                let is_known = |refusal: &Refusal| refusal.refused_fallbacks.iter().any(|it| it.is_same_reading(&code));
                if self.running.get(&id).is_some_and(|running| running.satisfies(&lower)) {
                    break;
                } else if refusal.as_ref().is_some_and(is_known) {
                    continue;
                } else if self.submit(vec![lower], Vec::new(), false) {
                    break;
                }
                refusal.iter_mut().for_each(|refusal| refusal.refused_fallbacks.push(code.clone()));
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
                let grounds = row.circumstances.clone().map(|circumstances| Grounds::now(&self.kernel, circumstances));
                let mut refusal = Refusal::new(wanted, verdict.clone(), grounds);
                if refusal.has_failed_in_apply() && !failed {
                    refusal.holders = self.holders();
                }
                self.refused.insert(id, refusal);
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
                let (wanted, verdict) = (running.wanted.clone(), Verdict::Failed(failure.clone()));
                self.refused.insert(id.to_string(), Refusal::new(wanted, verdict, None));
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

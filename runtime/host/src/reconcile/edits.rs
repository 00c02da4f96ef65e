//! Changes to the layers, each of which is one transaction: an edited file, or a build that bundles another patch.

use super::retries::Grounds;
use super::{Reconciler, Refusal};
use crate::Problem;
use crate::catalog::Build;
use crate::configuration::Layers;
use crate::wanted::{Code, Composition, Wanted};
use std::sync::Arc;
use tenon_compose::{Diagnostic, Error};

/// How each problem of an edit ends.
pub(super) const NOT_IN_EFFECT: &str = "\n  = no part of this edit is in effect";

/// Layers that were read and are not in effect.
pub(super) struct Edit {
    layers: Result<Layers, Error>,
    rejection: Box<Rejection>,
}

/// Why some layers are not in effect.
#[derive(Clone, Default)]
pub(super) struct Rejection {
    pub problems: Vec<Problem>,
    /// The files that it names have to be watched, since mending one may let it through.
    pub composition: Option<Composition>,
    /// Each try would leave another thread stuck.
    hung: bool,
    /// What its refused rows depended on. Empty if any try may come out differently.
    grounds: Vec<Grounds>,
}

impl Reconciler {
    pub(super) fn read_edit(&mut self) {
        self.edit = Some(Edit { layers: self.wants.read_layers(), rejection: Box::default() });
    }

    /// Whether another try would only pause the running plugins again.
    fn is_hopeless(&self, rejection: &Rejection) -> bool {
        let is_same = |grounds: &Grounds| !grounds.have_changed(&self.kernel) && !self.has_fresh_refusal_among(grounds);
        rejection.hung || (!rejection.grounds.is_empty() && rejection.grounds.iter().all(is_same))
    }

    /// Says whether an edit was waiting, and has now changed some row.
    pub(super) fn apply_edit(&mut self) -> bool {
        let is_due = self.edit.as_ref().is_some_and(|edit| !self.is_hopeless(&edit.rejection));
        let Some(edit) = self.edit.take_if(|_| is_due) else { return false };
        let composed = edit.layers.clone().and_then(|layers| self.wants.compose_after(&self.composition, layers));
        let mut rejection = match self.switch_to(composed) {
            Ok(touched) => return touched,
            Err(rejection) => rejection,
        };
        rejection.problems.iter_mut().for_each(|problem| problem.text += NOT_IN_EFFECT);
        self.edit = Some(Edit { rejection, ..edit });
        false
    }

    /// Keeps each running build whose successor bundles another patch, until [`upgrade`](Self::upgrade) replaces both.
    pub(super) fn hold_back_new_patches(&mut self) {
        let serving = self.running.values().filter(|running| !running.failed);
        self.wants.hold(serving.filter_map(|running| match &running.wanted.code {
            Code::File(build) => Some(build),
            _ => None,
        }));
        self.upgrades.retain(|plugin, _| self.wants.held.contains_key(plugin));
    }

    /// Tries the builds that were held back, all together and then each alone. Says whether any took effect.
    pub(super) fn upgrade(&mut self) -> bool {
        let mut candidates: Vec<(String, Arc<Build>)> =
            self.wants.held.iter().map(|(plugin, held)| (plugin.clone(), held.successor.clone())).collect();
        let is_passed_over = |(plugin, build): &(String, Arc<Build>)| {
            let tried = self.upgrades.get(plugin).filter(|(tried, _)| Arc::ptr_eq(tried, build));
            // It may need an edit that is waiting, or another build that is.
            let is_alone = self.edit.is_none() && self.wants.held.len() == 1;
            tried.is_some_and(|(_, rejection)| rejection.hung || (is_alone && self.is_hopeless(rejection)))
        };
        candidates.retain(|candidate| !is_passed_over(candidate));
        if candidates.len() > 1 && self.upgrade_together(&candidates) {
            return true;
        }
        candidates.chunks(1).filter(|candidate| self.upgrade_together(candidate)).count() > 0
    }

    fn upgrade_together(&mut self, candidates: &[(String, Arc<Build>)]) -> bool {
        let held = Vec::from_iter(candidates.iter().filter_map(|(plugin, _)| self.wants.held.remove_entry(plugin)));
        let mut outcome = self.upgrade_with(self.composition.layers.clone(), candidates);
        // An edit and a build may each need the other.
        let edited = self.edit.as_ref().filter(|edit| !edit.rejection.hung).and_then(|edit| edit.layers.clone().ok());
        if let Some(layers) = edited.filter(|_| outcome.is_err()) {
            outcome = outcome.or_else(|rejection| self.upgrade_with(layers, candidates).map_err(|_| rejection));
            self.edit.take_if(|_| outcome.is_ok());
        }
        for (plugin, build) in candidates {
            match &outcome {
                Ok(()) => self.upgrades.remove(plugin),
                Err(rejection) => self.upgrades.insert(plugin.clone(), (build.clone(), rejection.clone())),
            };
        }
        self.wants.held.extend(held.into_iter().filter(|_| outcome.is_err()));
        outcome.is_ok()
    }

    fn upgrade_with(&mut self, layers: Layers, candidates: &[(String, Arc<Build>)]) -> Result<(), Box<Rejection>> {
        let composed = self.wants.compose_after(&self.composition, layers);
        let is_candidate = |misfit: &&Problem| candidates.iter().any(|(name, _)| misfit.plugin.as_ref() == Some(name));
        let misfits = composed.iter().flat_map(|composition| &composition.misfits).filter(is_candidate);
        let problems = Vec::from_iter(misfits.cloned());
        let outcome = if problems.is_empty() {
            self.switch_to(composed).map(drop)
        } else {
            Err(Rejection { problems, ..<_>::default() }.into())
        };
        outcome.map_err(|mut rejection| {
            let names = Vec::from_iter(candidates.iter().map(|(plugin, _)| plugin.as_str())).join(", ");
            let note =
                format!("\n  = the new build of {names} and its bundled patch are not in effect; the old ones are");
            rejection.problems.iter_mut().for_each(|problem| problem.text += &note);
            rejection
        })
    }

    /// Tries a composition with the builds that are running, and then with those that were refused. Says whether it
    /// changed any row.
    fn switch_to(&mut self, composed: Result<Composition, Error>) -> Result<bool, Box<Rejection>> {
        let composition = composed.map_err(|error| Rejection {
            problems: vec![Problem::of_configuration(Diagnostic::from(error))],
            ..Rejection::default()
        })?;
        let on_disk = self.wants.resolve(&composition);
        let mut as_running = on_disk.clone();
        let mut differs = false;
        for (id, wanted) in &mut as_running {
            let is_refused =
                self.refused.get(id).is_some_and(|refusal| refusal.wanted.code.is_same_reading(&wanted.code));
            if let Some(running) = self.running.get(id).filter(|running| is_refused && !running.failed) {
                differs |= !running.wanted.code.is_same(&wanted.code);
                wanted.code = running.wanted.code.clone();
            }
        }
        let refused_before = std::mem::take(&mut self.refused);
        let mut rejection = Rejection::default();
        for wanted in [Some(as_running), differs.then_some(on_disk)].into_iter().flatten() {
            let removes = Vec::from_iter(self.running.keys().filter(|id| !wanted.contains_key(*id)).cloned());
            // A row that had failed and is not touched by the edit does not hold it up.
            let is_touched =
                |wanted: &Wanted| self.running.get(&wanted.row.id).is_none_or(|running| !running.is(wanted));
            let puts = Vec::from_iter(wanted.into_values().filter(is_touched));
            let touched = !puts.is_empty() || !removes.is_empty();
            if self.submit(puts, removes, true) {
                let refused_now = std::mem::replace(&mut self.refused, refused_before);
                self.refused.extend(refused_now);
                self.composition = composition;
                return Ok(touched);
            }
            if rejection.problems.is_empty() {
                rejection.hung = self.refused.values().any(Refusal::is_hung);
                rejection.grounds = self.lasting_grounds();
                rejection.problems = self.row_problems();
            }
            self.refused.clear();
        }
        self.refused = refused_before;
        Err(Rejection { composition: Some(composition), ..rejection }.into())
    }

    pub(super) fn refused_edit(&self) -> Vec<Problem> {
        self.edit.iter().flat_map(|edit| &edit.rejection.problems).cloned().collect()
    }

    pub(super) fn rejections(&self) -> impl Iterator<Item = &Rejection> + Clone {
        self.edit.iter().map(|edit| &*edit.rejection).chain(self.upgrades.values().map(|(_, rejection)| &**rejection))
    }
}

//! Which refused changes are worth another try. A try may pause the build that serves, so it needs a reason.

use super::Reconciler;
use crate::wanted::{Code, Wanted};
use std::collections::BTreeSet;
use std::sync::Arc;
use tenon_kernel::{Circumstances, Failure, Kernel, Stage, Verdict};

/// A row that is not running as the files have it.
pub(super) struct Refusal {
    pub wanted: Wanted,
    pub verdict: Verdict,
    /// None if nothing serves in its place.
    pub grounds: Option<Grounds>,
    /// It was refused since the last conclusion.
    pub is_fresh: bool,
    /// The rows that held a port or a lock when its `apply` failed, which may be why.
    pub holders: Vec<String>,
    /// The lower versions that were refused in its place.
    pub refused_fallbacks: Vec<Code>,
}

/// What a refusal depended on, and how that stood then.
#[derive(Clone)]
pub(super) struct Grounds {
    circumstances: Arc<Circumstances>,
    fingerprint: u64,
}

impl Grounds {
    pub fn now(kernel: &Kernel, circumstances: Arc<Circumstances>) -> Self {
        Self { fingerprint: kernel.fingerprint(&circumstances), circumstances }
    }

    pub fn have_changed(&self, kernel: &Kernel) -> bool {
        kernel.fingerprint(&self.circumstances) != self.fingerprint
    }

    pub fn are_related_to(&self, other: &Self) -> bool {
        self.circumstances.is_related_to(&other.circumstances)
    }
}

impl Refusal {
    pub fn new(wanted: Wanted, verdict: Verdict, grounds: Option<Grounds>) -> Self {
        Self { wanted, verdict, grounds, is_fresh: true, holders: Vec::new(), refused_fallbacks: Vec::new() }
    }

    fn failure(&self) -> Option<&Failure> {
        match &self.verdict {
            Verdict::Failed(failure) | Verdict::Refused(failure) => Some(failure),
            _ => None,
        }
    }

    pub fn is_hung(&self) -> bool {
        self.failure().is_some_and(|failure| failure.hung)
    }

    /// Whether a new build of one of its dependents may be what it has been waiting for.
    pub fn may_go_with(&self, puts: &[Wanted]) -> bool {
        let is_dependent =
            |put: &Wanted| self.grounds.as_ref().is_some_and(|it| it.circumstances.involves(&put.row.id));
        self.failure().is_some_and(|it| it.stage == Stage::Contract) && puts.iter().any(is_dependent)
    }

    pub fn has_failed_in_apply(&self) -> bool {
        self.failure().is_some_and(|failure| failure.stage == Stage::Apply)
    }

    pub fn awaits_room(&self) -> bool {
        self.failure().is_some_and(|failure| failure.lacked_room)
    }

    /// Whether its cause may have gone with no change in the tree, and trying it disturbs nothing that serves.
    pub fn is_always_due(&self) -> bool {
        let is_early = |it: &Failure| matches!(it.stage, Stage::Trust | Stage::Read | Stage::Load);
        self.grounds.is_none() || self.failure().is_none_or(is_early)
    }
}

impl Reconciler {
    /// The rows to try again. With `is_asked_for` that is all of them.
    pub(super) fn due_retries(&self, is_asked_for: bool) -> BTreeSet<String> {
        if is_asked_for {
            return self.refused.iter().filter(|(_, refusal)| !refusal.is_fresh).map(|(id, _)| id.clone()).collect();
        }
        let candidates = || self.refused.iter().filter(|(_, refusal)| !refusal.is_hung());
        let has_changed = |refusal: &Refusal| refusal.grounds.as_ref().is_some_and(|it| it.have_changed(&self.kernel));
        let (mut due, mut news) = (BTreeSet::new(), Vec::new());
        for (id, refusal) in candidates() {
            let has_changed = has_changed(refusal);
            if has_changed
                || self.has_lost_a_holder(refusal)
                || (refusal.is_always_due() && (!refusal.is_fresh || self.has_changed_rows()))
            {
                due.insert(id.clone());
            }
            if has_changed || refusal.is_fresh {
                news.push((id, refusal));
            }
        }
        // Builds that need each other are accepted only together.
        let mut waiting = Vec::from_iter(candidates().filter(|(_, it)| !it.is_fresh && !has_changed(it)));
        while let Some((id, refusal)) = news.pop() {
            let is_related = |(_, other): &mut (&String, &Refusal)| match (&refusal.grounds, &other.grounds) {
                (Some(one), Some(other)) => one.are_related_to(other),
                _ => false,
            };
            for (other_id, other) in Vec::from_iter(waiting.extract_if(.., is_related)) {
                due.extend([id.clone(), other_id.clone()]);
                news.push((other_id, other));
            }
        }
        due
    }

    /// Those of all refusals, or none if any of them is always due.
    pub(super) fn lasting_grounds(&self) -> Vec<Grounds> {
        let grounds = self.refused.values().map(|it| it.grounds.clone().filter(|_| !it.is_always_due()));
        grounds.collect::<Option<_>>().unwrap_or_default()
    }

    pub(super) fn has_fresh_refusal_among(&self, grounds: &Grounds) -> bool {
        let mut fresh = self.refused.values().filter(|refusal| refusal.is_fresh).flat_map(|refusal| &refusal.grounds);
        fresh.any(|other| other.are_related_to(grounds))
    }

    /// The running rows whose plugins hold a port or a lock.
    pub(super) fn holders(&self) -> Vec<String> {
        let plugins = self.maker.mapper.holders();
        let holds =
            |code: &Code| matches!(code, Code::File(build) if plugins.iter().any(|it| build.name() == Some(it)));
        self.running.iter().filter(|(_, running)| holds(&running.wanted.code)).map(|(id, _)| id.clone()).collect()
    }

    /// Whether one of its holders has been removed. This gives that one the time to let go.
    fn has_lost_a_holder(&self, refusal: &Refusal) -> bool {
        let is_lost = refusal.holders.iter().any(|id| !self.manages(id));
        let patience = self.wants.options.deadlines.drain;
        if is_lost && self.kernel.settle(patience) {
            self.maker.mapper.loader.wait_idle(patience);
        }
        is_lost
    }

    fn has_changed_rows(&self) -> bool {
        !self.report.rows.is_empty()
    }

    /// Whether some build is waiting for another to be unmapped.
    pub fn awaits_room(&self) -> bool {
        self.refused.values().any(Refusal::awaits_room)
    }
}

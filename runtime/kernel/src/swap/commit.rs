//! The two ends of a transaction.

use super::plan::{Cause, Changes};
use super::transaction::{Successor, Transaction};
use crate::collection::View;
use crate::effect::Runner;
use crate::state::{Record, State, Visibility};
use crate::{Fiber, FiberState, Report, RowReport, Verdict};
use rustc_hash::FxHashSet;
use std::collections::BTreeSet;
use std::sync::Arc;

impl Transaction<'_> {
    /// Publishes the successors and takes out what they replace, in one step under the lock.
    pub fn commit(self, report: &mut Report) {
        let shared = self.shared;
        let mut state = shared.lock();
        self.describe(&state, report);
        let keys: FxHashSet<_> =
            self.leaving.keys().chain(self.staged.keys()).flat_map(|uid| state.keys_of(*uid)).cloned().collect();
        let old_services: Vec<_> = self.leaving.keys().flat_map(|uid| state.record(*uid).services()).cloned().collect();

        self.settle_states(&mut state);
        let mut retiring = Vec::new();
        for &uid in self.leaving.keys() {
            let record = state.record(uid);
            let (id, parent) = (record.fiber.id.clone(), record.parent());
            if parent.is_none() {
                state.rows.remove(&id);
            }
            // A parent disposes its children in their turn among its effects.
            if state.dismiss(uid) && parent.is_none_or(|parent| !self.leaving.contains_key(&parent)) {
                retiring.push(uid);
            }
        }
        for &uid in self.staged.keys() {
            let record = state.record_mut(uid);
            record.visibility = Visibility::Live;
            record.sync_flags();
            if record.parent().is_none() {
                let id = record.fiber.id.clone();
                state.rows.insert(id, uid);
            }
            state.tell_outcome(uid);
        }
        old_services.iter().for_each(|entry| state.pin_stranded(entry));
        for key in &keys {
            state.publish(key);
            // A provider that was stopped first and could not be restored leaves running consumers behind.
            if !self.stopped.is_empty() && key.is_service() && state.provider(key, View::Live).is_none() {
                state.inbox.services.insert(key.clone());
            }
        }
        report.paused += state.resume();
        state.drop_later(old_services);
        drop(state);
        retiring.into_iter().rev().for_each(|uid| shared.retire(uid, Runner::Worker));
    }

    /// Seals what was copied, parks what no successor took, and forgets the state of what was removed.
    fn settle_states(&self, state: &mut State) {
        for uid in state.pause.fibers.clone() {
            state.supersede(uid);
            if let Some(record) = state.fibers.get_mut(&uid).filter(|_| !self.states.is_empty()) {
                record.sealed = true;
            }
        }
        state.parked.extend(self.states.iter().map(|(id, copy)| (id.clone(), copy.clone())));
        for (uid, cause) in &self.leaving {
            let record = state.record_mut(*uid);
            let id = record.fiber.id.clone();
            record.hands_over_state = record.keeper.is_some() && !cause.removed && !self.states.contains_key(&id);
            if cause.removed {
                state.forget_state(&id);
            }
        }
        for uid in self.staged.keys() {
            let record = state.record(*uid);
            if record.is_active() && record.fiber.manifest.state {
                let id = record.fiber.id.clone();
                state.parked.remove(&id);
            }
        }
    }

    fn describe(&self, state: &State, report: &mut Report) {
        let removed = self.changes.removes.iter().map(|id| RowReport::new(id.clone(), Verdict::Removed));
        report.rows.extend(removed);
        for (uid, &Successor { put, predecessor }) in &self.staged {
            let Record { fiber, state: now, failure, spec, .. } = state.record(*uid);
            let (id, before) = (fiber.id.clone(), predecessor.map(|uid| self.former_state(state, uid)));
            let is_row = spec.as_ref().is_some_and(|spec| spec.parent.is_none());
            match (put, failure, before, now) {
                (Some(_), Some(failure), ..) => report.rows.push(RowReport::new(id, Verdict::Failed(failure.clone()))),
                (Some(_), None, None | Some(FiberState::Failed), _) => {
                    report.rows.push(RowReport::new(id, Verdict::Added(*now)))
                }
                (Some(_), None, ..) => report.rows.push(RowReport::new(id, Verdict::Swapped(*now))),
                (None, Some(failure), ..)
                    if predecessor.is_none_or(|uid| state.record(uid).failure.as_ref() != Some(failure)) =>
                {
                    report.failed.push((id, failure.clone()));
                }
                (None, None, Some(FiberState::Active), FiberState::Active) if is_row => report.restarted.push(id),
                (None, None, Some(FiberState::Active | FiberState::Failed), FiberState::Pending) => {
                    report.stopped.push(id)
                }
                (None, None, Some(FiberState::Pending | FiberState::Failed), FiberState::Active) => {
                    report.started.push(id)
                }
                _ => {}
            }
        }
    }

    /// Disposes the successors and lets the old fibers go on. Those that were stopped first are applied again.
    pub async fn roll_back(mut self, report: &mut Report) {
        let shared = self.shared;
        let started = {
            let state = &mut *shared.lock();
            let staged = Vec::from_iter(self.staged.keys().copied());
            let started = self.withdraw(state, &staged);
            for uid in self.leaving.keys() {
                state.record_mut(*uid).visibility = Visibility::Live;
            }
            if self.stopped.is_empty() {
                report.paused += state.resume();
            }
            started
        };
        self.dispose(started).await;
        if self.stopped.is_empty() {
            return;
        }

        let nothing = Changes::default();
        let mut restore = Transaction::new(shared, &nothing);
        {
            let state = &mut *shared.lock();
            // The rest of the paused fibers go on as they were, with their own state.
            state
                .pause
                .fibers
                .clone()
                .into_iter()
                .filter(|uid| !self.stopped.contains_key(uid))
                .for_each(|uid| state.thaw(uid));
            state.pause.fibers.retain(|uid| self.stopped.contains_key(uid));
            restore.depart(state, self.stopped.keys().map(|uid| (*uid, Cause::default())).collect());
            self.states.retain(|id, _| restore.predecessors.contains_key(id));
            let outermost = restore.leaving.keys().map(|uid| state.record(*uid));
            let outermost =
                outermost.filter(|record| record.parent().is_none_or(|parent| !restore.leaving.contains_key(&parent)));
            let specs: Vec<_> = outermost.map(|record| record.spec().clone()).collect();
            specs.into_iter().for_each(|spec| restore.stage(state, spec, None));
        }
        (restore.states, restore.stopped) = (self.states, self.stopped);
        // Whatever cannot start now stays pending or failed; there is nothing left to fall back on.
        while restore.start_ready(None).await.is_err() {}
        restore.commit(report);
    }

    /// Takes staged fibers out of the transaction, and returns those that have something to dispose.
    pub fn withdraw(&mut self, state: &mut State, fibers: &[u64]) -> Vec<Arc<Fiber>> {
        state.pin_within(fibers);
        let mut started = Vec::new();
        for &uid in fibers {
            self.staged.remove(&uid);
            let fiber = state.record(uid).fiber.clone();
            started.extend(state.dismiss(uid).then_some(fiber));
        }
        state.release_held();
        started
    }

    /// Disposes fibers and waits for it, so that what they held is free for whatever starts next.
    pub async fn dispose(&self, fibers: Vec<Arc<Fiber>>) {
        let shared = self.shared;
        let uids: BTreeSet<u64> = fibers.iter().map(|fiber| fiber.uid).collect();
        for fiber in fibers.iter().rev() {
            let parent = shared.lock().fibers.get(&fiber.uid).and_then(Record::parent);
            if parent.is_none_or(|parent| !uids.contains(&parent)) {
                shared.retire(fiber.uid, Runner::Swap);
            }
        }
        let deadline = shared.executor.now() + 2 * shared.deadlines.dispose;
        for fiber in &fibers {
            shared.executor.until(deadline, fiber.disposed()).await;
        }
    }
}

impl State {
    /// Forgets the state of a removed row and of its children, also where a retiring fiber has yet to park it.
    fn forget_state(&mut self, id: &Arc<str>) {
        let belongs = |other: &str| {
            other
                .strip_prefix(&**id)
                .is_some_and(|rest| rest.is_empty() || (rest.starts_with('/') && rest.contains('#')))
        };
        let parked =
            self.parked.range(id.clone()..).map(|(other, _)| other).take_while(|other| other.starts_with(&**id));
        for other in Vec::from_iter(parked.filter(|other| belongs(other)).cloned()) {
            self.parked.remove(&other);
        }
        let retiring = self.retiring.range((id.clone(), 0)..).take_while(|(other, _)| other.starts_with(&**id));
        for uid in retiring.filter(|(other, _)| belongs(other)).map(|(_, uid)| *uid).collect::<Vec<_>>() {
            self.record_mut(uid).hands_over_state = false;
        }
    }

    fn thaw(&mut self, uid: u64) {
        if let Some(record) =
            self.fibers.get_mut(&uid).filter(|record| record.admission == crate::admission::Admission::Frozen)
        {
            record.admission = crate::admission::Admission::Open;
            record.sync_flags();
        }
    }
}

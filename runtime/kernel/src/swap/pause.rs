//! The two kinds of plugin that cannot overlap with their successor: those that hand over state, and those that
//! [stop first](super::overlap).

use super::transaction::{Abort, Transaction};
use crate::admission::Admission;
use crate::state::{Shared, State, Visibility};
use crate::{Fiber, FiberState};
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Instant;

impl Transaction<'_> {
    /// Holds the callers of such plugins, waits for their calls to end, copies their state and stops those that are in the way.
    pub async fn pause(&mut self) -> Result<(), Abort> {
        let shared = self.shared;
        let exclusive = self.in_the_way().await;
        let (keepers, paused) = {
            let state = &mut *shared.lock();
            let keepers = self.keepers(state);
            let paused = state.hold(keepers.iter().chain(&exclusive).copied().collect());
            (keepers, paused)
        };
        if paused.is_empty() {
            return Ok(());
        }
        let drained = async {
            while !shared.lock().try_freeze() {
                if let Some(busy) = paused.iter().find(|fiber| !fiber.is_idle()) {
                    shared.wait(&busy.changed, |state| (busy.is_idle() || state.pause.frozen).then_some(())).await;
                }
            }
        };
        if shared.executor.until(shared.executor.now() + shared.deadlines.drain, drained).await.is_none() {
            let busy: Vec<_> = paused.iter().filter(|fiber| !fiber.is_idle()).cloned().collect();
            return Err(Abort::Busy(if busy.is_empty() { paused } else { busy }));
        }
        for fiber in paused.iter().filter(|fiber| keepers.contains(&fiber.uid)) {
            let copy = fiber.copy_state().await.map_err(|failure| self.blame(fiber.uid, failure))?;
            self.states.extend(copy.map(|copy| (fiber.id.clone(), copy)));
        }
        if !exclusive.is_empty() {
            self.check_states().await?;
            self.stop_first(exclusive).await;
        }
        Ok(())
    }

    /// The leaving fibers whose state is needed.
    fn keepers(&self, state: &State) -> BTreeSet<u64> {
        let has_state = |uid: &u64| state.record(*uid).is_active() && state.record(*uid).keeper.is_some();
        self.leaving.iter().filter(|(uid, cause)| !cause.lost && has_state(uid)).map(|(uid, _)| *uid).collect()
    }

    /// Stopping cannot be taken back, so each successor reads its state first.
    async fn check_states(&self) -> Result<(), Abort> {
        for (&uid, successor) in &self.staged {
            let spec = self.shared.lock().record(uid).spec().clone();
            if let (Some(predecessor), Some(copy)) = (successor.predecessor, self.states.get(&spec.row.id)) {
                super::check(self.shared, &spec.row, Some(copy.clone()))
                    .await
                    .map_err(|failure| self.blame(predecessor, failure))?;
            }
        }
        Ok(())
    }

    async fn stop_first(&mut self, exclusive: BTreeSet<u64>) {
        let stopping: Vec<Arc<Fiber>> = {
            let state = &mut *self.shared.lock();
            let stopping = state.with_dependents(exclusive);
            state.pin_within(&stopping);
            for &uid in &stopping {
                state.supersede(uid);
                // Its disposers may wait for its tasks, and all that those change is copied afterwards.
                let is_copied_last =
                    state.lineage(uid).any(|it| it.is_copied_last() && stopping.binary_search(&it.fiber.uid).is_ok());
                let record = state.record_mut(uid);
                if record.visibility == Visibility::Leaving {
                    self.stopped.insert(uid, record.state);
                }
                record.sealed = !self.states.is_empty() && !is_copied_last;
                record.hands_over_state |= record.visibility == Visibility::Leaving && record.keeper.is_some();
                if record.admission == Admission::Frozen {
                    record.admission = Admission::Open;
                }
                // Not open for a moment, even before its disposal begins.
                record.watchers += 1;
                record.sync_flags();
            }
            state.release_held();
            stopping
                .iter()
                .map(|uid| state.record(*uid))
                .filter(|record| state.effects.contains_key(&record.fiber.uid))
                .map(|record| record.fiber.clone())
                .collect()
        };
        self.dispose(stopping).await;
        // Their own and their consumers' disposers may have changed the state since it was first copied.
        let state = &mut *self.shared.lock();
        for &uid in self.stopped.keys() {
            let record = state.record_mut(uid);
            let id = record.fiber.id.clone();
            if std::mem::take(&mut record.hands_over_state) {
                self.states.extend(state.parked.remove_entry(&id));
            }
        }
    }

    /// The state that `fiber` starts with. One that cannot overlap waits for an earlier fiber that is still retiring.
    pub async fn inheritance(&self, fiber: &Arc<Fiber>) -> Result<Option<Arc<[u8]>>, Abort> {
        let shared = self.shared;
        for old in self.still_in_the_way(fiber).await {
            let calls_ended = shared.wait(&old.changed, |_| (old.calls() == 0).then_some(()));
            let in_time =
                shared.executor.until(shared.executor.now() + shared.deadlines.drain, calls_ended).await.is_some()
                    && shared
                        .executor
                        .until(shared.executor.now() + shared.deadlines.dispose, old.disposed())
                        .await
                        .is_some();
            if !in_time {
                return Err(Abort::Busy(vec![old]));
            }
        }
        if !fiber.manifest.state {
            return Ok(None);
        }
        Ok(self.states.get(&fiber.id).cloned().or_else(|| shared.lock().parked.get(&fiber.id).cloned()))
    }
}

impl State {
    /// Starts to drain `fibers`, and all that would call them on the way to finishing a call of their own.
    fn hold(&mut self, fibers: BTreeSet<u64>) -> Vec<Arc<Fiber>> {
        self.pause.fibers = self.with_dependents(fibers);
        self.pause.began = (!self.pause.fibers.is_empty()).then(Instant::now);
        self.move_paused(Admission::Open, Admission::Draining);
        let fibers = self.pause.fibers.clone();
        for key in fibers
            .iter()
            .filter(|uid| self.record(**uid).is_published())
            .flat_map(|uid| self.keys_of(*uid).cloned())
            .collect::<BTreeSet<_>>()
        {
            // Also wakes whoever holds a registry's entries while waiting for them to change.
            self.publish(&key);
            self.pause.keys.insert(key);
        }
        fibers.iter().map(|uid| self.record(*uid).fiber.clone()).collect()
    }

    /// The fibers with their children and the consumers that stay with them, retiring ones included.
    fn with_dependents(&self, mut fibers: BTreeSet<u64>) -> Vec<u64> {
        let mut pending = Vec::from_iter(fibers.iter().copied());
        while let Some(uid) = pending.pop() {
            let record = self.record(uid);
            pending.extend(record.children.iter().chain(&record.dependents).filter(|uid| fibers.insert(**uid)));
        }
        Vec::from_iter(fibers)
    }

    /// Makes fibers that stop together stay with each other's services, so that consumers stop first.
    pub(super) fn pin_within(&mut self, fibers: &[u64]) {
        let services = fibers.iter().flat_map(|uid| self.record(*uid).services());
        let providers: HashMap<_, _> = services.map(|entry| (entry.collection.clone(), entry.clone())).collect();
        for &uid in fibers {
            let following = self.record(uid).edges.iter().filter(|edge| edge.pin.is_none());
            let pins: Vec<_> = following.filter_map(|edge| providers.get(&edge.key)).cloned().collect();
            pins.into_iter().for_each(|entry| self.pin(uid, &entry.collection.clone(), Some(entry)));
        }
    }

    fn watch(&mut self, uid: u64, watching: bool) {
        let Some(record) = self.fibers.get_mut(&uid) else { return };
        record.watchers = if watching { record.watchers + 1 } else { record.watchers - 1 };
        record.sync_flags();
        BTreeSet::from_iter(self.keys_of(uid).cloned()).iter().for_each(|key| self.invalidate(key));
    }
}

/// Calls `then` once each of the fibers has been idle or, if it is retiring, has been disposed.
pub(super) fn when_idle(shared: &Arc<Shared>, fibers: Vec<Arc<Fiber>>, then: impl FnOnce(&Shared) + Send + 'static) {
    let owner = shared.clone();
    let watch = async move {
        for fiber in fibers {
            owner.lock().watch(fiber.uid, true);
            let idle = |state: &mut State| {
                let record = state.fibers.get(&fiber.uid);
                record.is_none_or(|record| record.state != FiberState::Unloading && fiber.is_idle()).then_some(())
            };
            owner.wait(&fiber.changed, idle).await;
            owner.lock().watch(fiber.uid, false);
        }
        then(&owner);
    };
    shared.executor.spawn(watch).detach();
}

//! How a fiber stops: after its consumers and its running calls, and without holding up any swap.

use crate::admission::Admission;
use crate::collection::View;
use crate::effect::{self, Runner};
use crate::plugin::Spec;
use crate::state::{Record, Shared, State, Visibility};
use crate::{Entry, Failure, Fiber, FiberState, Request, Stage, Value, invoke};
use std::sync::Arc;

impl Shared {
    /// Starts to dispose a fiber that nobody new can reach, unless that has begun.
    pub fn retire(&self, uid: u64, runner: Runner) {
        let mut state = self.lock();
        let Some(record) = state.fibers.get_mut(&uid).filter(|record| !record.retire_started) else { return };
        record.retire_started = true;
        record.state = FiberState::Unloading;
        record.sync_flags();
        let fiber = record.fiber.clone();
        drop(state);
        self.executor.spawn(fiber.stop(runner)).detach();
    }
}

impl Fiber {
    async fn stop(self: Arc<Self>, runner: Runner) {
        let shared = &self.shared;
        loop {
            let next = {
                let state = shared.lock();
                state.record(self.uid).dependents.first().map(|uid| state.record(*uid).fiber.clone())
            };
            let Some(dependent) = next else { break };
            shared.retire(dependent.uid, runner);
            dependent.disposed().await;
        }
        // A child's calls may use what its parent is about to dispose.
        let children = shared.lock().descendants(self.uid);
        for child in children {
            shared.wait(&child.changed, |state| (child.calls() == 0 || state.impatient).then_some(())).await;
        }
        let hands_over_state = shared.wait(&self.changed, |state| state.try_close(self.uid)).await;
        if hands_over_state {
            if shared.lock().record(self.uid).is_copied_last() {
                effect::dispose_plugins_own(shared, self.uid, runner).await;
            }
            self.park_state().await;
        }
        effect::dispose(shared.clone(), self.uid, runner).await;
        shared.lock().finish(self.uid);
    }

    pub(crate) async fn disposed(&self) {
        let done =
            |state: &mut State| state.fibers.get(&self.uid).is_none_or(|record| record.state == FiberState::Disposed);
        self.shared.wait(&self.changed, |state| done(state).then_some(())).await;
    }

    /// Asks the plugin for the state that it hands over.
    pub(crate) async fn copy_state(&self) -> Result<Option<Arc<[u8]>>, Failure> {
        let keeper = self.shared.lock().record(self.uid).keeper.clone();
        let Some(keeper) = keeper else { return Ok(None) };
        let copy = async move { invoke(&*keeper.callback, Request::new("", &Value::default())).await };
        let cause = match self.shared.executor.bounded(self.shared.deadlines.dispose, copy).await {
            Some(Ok(state)) => return Ok(Some(state.bytes.as_slice().into())),
            Some(Err(fault)) => fault.message,
            None => "it did not answer in time".into(),
        };
        Err(Failure::new(Stage::State, format!("{self} could not hand over its state: {cause}")))
    }

    async fn park_state(&self) {
        match self.copy_state().await {
            Ok(copy) => {
                let mut state = self.shared.lock();
                if let Some(copy) = copy.filter(|_| state.record(self.uid).hands_over_state) {
                    state.parked.insert(self.id.clone(), copy);
                }
            }
            Err(failure) => tracing::error!("{}", failure.message),
        }
    }
}

/// Dropped after a forgotten fiber's record, which happens outside the lock.
struct Parting(Arc<Fiber>);

impl Drop for Parting {
    fn drop(&mut self) {
        let shared = &self.0.shared;
        let mut state = shared.lock();
        state.parting -= 1;
        if state.all_retired() {
            state.notify_later(&shared.settled);
        }
    }
}

impl State {
    /// Closes a fiber whose calls have ended, and says whether its state is to be parked.
    fn try_close(&mut self, uid: u64) -> Option<bool> {
        let impatient = self.impatient;
        let record = self.record_mut(uid);
        let quiet = record.fiber.calls() == 0 && (!record.hands_over_state || record.fiber.is_idle());
        if !quiet && !impatient {
            return None;
        }
        record.admission = Admission::Closed;
        record.sealed |= record.hands_over_state && !record.is_copied_last();
        record.sync_flags();
        Some(record.hands_over_state)
    }

    /// Lets go of all that a stopped fiber held. One that a swap stopped first stays listed until that swap ends.
    fn finish(&mut self, uid: u64) {
        let keys: Vec<_> = self.record(uid).edges.iter().map(|edge| edge.key.clone()).collect();
        keys.iter().for_each(|key| self.pin(uid, key, None));
        let record = self.record_mut(uid);
        record.state = FiberState::Disposed;
        let (fiber, keeper, caches) = (record.fiber.clone(), record.keeper.take(), std::mem::take(&mut record.caches));
        self.drop_later(keeper);
        self.clear_caches(&caches);
        if self.record(uid).visibility == Visibility::Gone {
            self.forget(uid);
        }
        self.notify_later(&fiber.changed);
    }

    /// Takes a fiber out of the tree, and says whether it has anything to dispose.
    pub fn dismiss(&mut self, uid: u64) -> bool {
        let started = self.effects.contains_key(&uid);
        let record = self.record_mut(uid);
        record.visibility = Visibility::Gone;
        record.sync_flags();
        let stopping = record.retire_started && record.state != FiberState::Disposed;
        if started || stopping {
            let id = record.fiber.id.clone();
            if !record.retire_started {
                record.state = FiberState::Unloading;
            }
            self.retiring.insert((id, uid));
        } else {
            self.forget(uid);
        }
        started
    }

    fn forget(&mut self, uid: u64) {
        let Some(record) = self.fibers.remove(&uid) else { return };
        let spec = record.spec();
        for key in &spec.needs {
            self.collection_mut(key).wanters.remove(&uid);
        }
        for key in &spec.declares {
            self.collection_mut(key).declarers.remove(&uid);
        }
        if let Some(parent) = spec.parent.and_then(|parent| self.fibers.get_mut(&parent)) {
            parent.children.remove(&uid);
        }
        spec.fibers.lock().retain(|other| *other != uid);
        let fiber = record.fiber.clone();
        self.drop_later(record);
        if self.retiring.remove(&(fiber.id.clone(), uid)) {
            self.parting += 1;
            self.drop_later(Parting(fiber));
        }
    }

    /// Whether every old fiber is disposed, and its plugin let go of.
    pub fn all_retired(&self) -> bool {
        self.retiring.is_empty() && self.parting == 0
    }

    /// Makes the consumers that follow `entry`'s service stay with it, so that they stop before it does.
    pub fn pin_stranded(&mut self, entry: &Arc<Entry>) {
        let key = &entry.collection;
        for uid in self.wanters(key) {
            let consumer = self.record(uid);
            let follows =
                consumer.state != FiberState::Disposed && consumer.edge(key).is_some_and(|edge| edge.pin.is_none());
            let view = View::of(consumer);
            let sees_it = self
                .fibers
                .get(&entry.fiber.uid)
                .is_some_and(|owner| view.includes(owner) || owner.visibility == Visibility::Gone);
            if follows && sees_it && self.provider(key, view).is_none() {
                self.pin(uid, key, Some(entry.clone()));
            }
        }
    }

    pub fn descendants(&self, uid: u64) -> Vec<Arc<Fiber>> {
        let mut found = Vec::new();
        let mut pending = vec![uid];
        while let Some(uid) = pending.pop() {
            let children = &self.record(uid).children;
            found.extend(children.iter().map(|child| self.record(*child).fiber.clone()));
            pending.extend(children);
        }
        found
    }

    pub fn fibers_of(&self, spec: &Spec) -> impl Iterator<Item = &Record> + use<'_> {
        let uids = spec.fibers.lock().clone();
        uids.into_iter().filter_map(|uid| self.fibers.get(&uid))
    }
}

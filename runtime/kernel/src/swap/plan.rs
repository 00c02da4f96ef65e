//! Which fibers a change replaces, and all that can be known against their successors before any of them runs.

use super::transaction::{Successor, Transaction};
use crate::collection::{Key, View};
use crate::plugin::Spec;
use crate::state::{Record, State, Visibility};
use crate::{Failure, Fiber, FiberState, Service, Stage};
use rustc_hash::FxHashSet;
use std::collections::BTreeSet;
use std::sync::Arc;

/// What one transaction is asked to do.
#[derive(Default)]
pub(super) struct Changes {
    pub puts: Vec<Arc<Spec>>,
    pub removes: Vec<Arc<str>>,
    pub atomic: bool,
    pub mounts: Vec<Arc<Spec>>,
    pub unmounts: Vec<Arc<Spec>>,
    /// Services that may have come.
    pub services: BTreeSet<Key>,
    /// Services that may have gone.
    pub lost: BTreeSet<Key>,
    /// Fibers that have crashed, or whose pause after a crash is over.
    pub restarts: Vec<(u64, Cause)>,
}

/// Why a fiber leaves.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Cause {
    /// The put that it leaves for.
    pub blame: Option<usize>,
    /// Someone removed or rewired what it depends on, so it may end up waiting.
    pub deliberate: bool,
    /// It certainly will not start again, and neither will any of its consumers.
    pub lost: bool,
    /// Its row or mount is gone, and its state with it.
    pub removed: bool,
}

impl Cause {
    pub const LOST: Self = Self { blame: None, deliberate: true, lost: true, removed: false };
    const REMOVED: Self = Self { removed: true, ..Self::LOST };

    fn merge(self, other: Self) -> Self {
        Self {
            blame: self.blame.or(other.blame),
            deliberate: self.deliberate || other.deliberate,
            lost: self.lost || other.lost,
            removed: self.removed || other.removed,
        }
    }
}

impl Transaction<'_> {
    /// Marks the fibers that leave, and stages their successors. `stranded` fibers are known to lose a service.
    pub fn plan(&mut self, state: &mut State, stranded: &[u64]) {
        let changes = self.changes;
        let mut seeds: Vec<(u64, Cause)> = stranded.iter().map(|uid| (*uid, Cause::LOST)).collect();
        seeds.extend(&changes.restarts);
        seeds.extend(changes.removes.iter().filter_map(|id| state.rows.get(id)).map(|uid| (*uid, Cause::REMOVED)));
        let unmounted = changes.unmounts.iter().flat_map(|spec| state.fibers_of(spec));
        seeds.extend(unmounted.map(|record| (record.fiber.uid, Cause::REMOVED)));
        for key in &changes.lost {
            let cut_off = state.wanters(key).into_iter().filter(|uid| state.is_cut_off(state.record(*uid), key));
            seeds.extend(cut_off.map(|uid| (uid, Cause::LOST)));
        }
        for (index, spec) in changes.puts.iter().enumerate() {
            if let Some(&uid) = state.rows.get(&spec.row.id) {
                let old = &state.record(uid).spec().row;
                let deliberate = old.realms != spec.row.realms || old.inject != spec.row.inject;
                seeds.push((uid, Cause { blame: Some(index), deliberate, ..Cause::default() }));
            }
        }
        self.depart(state, seeds);

        let replaced: FxHashSet<&Arc<str>> = changes.puts.iter().map(|spec| &spec.row.id).collect();
        let restarts = self.leaving.iter().filter(|(uid, cause)| {
            let record = state.record(**uid);
            let goes_with_parent = record.parent().is_some_and(|parent| self.leaving.contains_key(&parent));
            !cause.removed && !goes_with_parent && !replaced.contains(&record.fiber.id)
        });
        let restarts: Vec<Arc<Spec>> = restarts.map(|(uid, _)| state.record(*uid).spec().clone()).collect();
        // Of two providers of one service, the one that was there wins, and of two new ones the first by id.
        let mut puts: Vec<(usize, &Arc<Spec>)> = changes.puts.iter().enumerate().collect();
        let is_serving =
            |spec: &Spec| state.rows.get(&spec.row.id).is_some_and(|uid| state.record(*uid).failure.is_none());
        puts.sort_by_key(|(_, spec)| (!is_serving(spec), &spec.row.id));

        restarts.into_iter().for_each(|spec| self.stage(state, spec, None));
        puts.into_iter().for_each(|(index, spec)| self.stage(state, spec.clone(), Some(index)));
        changes.mounts.iter().for_each(|spec| self.stage_child(state, spec.clone()));
        changes.services.iter().for_each(|key| self.wake_wanters(state, key));
        self.check_contracts(state);
    }

    /// Marks the seeds as leaving, and with them their children and the consumers that cannot follow to a successor.
    pub fn depart(&mut self, state: &mut State, mut pending: Vec<(u64, Cause)>) {
        let redeclared: FxHashSet<&Key> = self.changes.puts.iter().flat_map(|spec| &spec.declares).collect();
        while let Some((uid, cause)) = pending.pop() {
            let Some(record) = state.fibers.get(&uid).filter(|record| record.is_published()) else { continue };
            let known = self.leaving.get(&uid).copied();
            let cause = known.map_or(cause, |known| known.merge(cause));
            if known == Some(cause) {
                continue;
            }
            self.leaving.insert(uid, cause);
            self.predecessors.insert(record.fiber.id.clone(), uid);
            pending.extend(record.children.iter().map(|child| (*child, cause)));
            // One that still holds a service which was withdrawn a moment ago is in no collection's list.
            let dependent = Cause { lost: false, removed: false, ..cause };
            pending.extend(record.dependents.iter().map(|uid| (*uid, dependent)));
            for key in record.services().map(|entry| &entry.collection) {
                let cause = Cause { lost: cause.lost && !redeclared.contains(key), removed: false, ..cause };
                let affected = |consumer: &Record| match consumer.edge(key) {
                    Some(edge) => cause.lost || edge.pin.is_some(),
                    None => consumer.failure.as_ref().is_some_and(|failure| cause.lost || !failure.hung),
                };
                pending.extend(
                    state.wanters(key).into_iter().filter(|uid| affected(state.record(*uid))).map(|uid| (uid, cause)),
                );
            }
            state.record_mut(uid).visibility = Visibility::Leaving;
        }
    }

    /// Adds a fiber for `spec` that only this transaction sees.
    pub fn stage(&mut self, state: &mut State, spec: Arc<Spec>, put: Option<usize>) {
        let predecessor = self.predecessors.get(&spec.row.id).copied();
        let crashed = predecessor.filter(|uid| self.changes.restarts.contains(&(*uid, Cause::LOST)));
        let crash = crashed.and_then(|uid| state.record(uid).crash.clone());
        let failure = crash.or_else(|| spec.defect.clone()).or_else(|| state.objection(&spec, predecessor));
        let uid = self.visibility(state, spec, put, failure);
        self.consider(state, uid);
    }

    pub fn stage_child(&mut self, state: &mut State, spec: Arc<Spec>) {
        let parent = spec.parent.and_then(|uid| state.fibers.get(&uid));
        if parent.is_some_and(Record::is_staying) && !spec.is_unmounted() {
            self.stage(state, spec, None);
        } else {
            state.notify_later(&spec.settled);
            state.drop_later(spec);
        }
    }

    pub fn visibility(
        &mut self,
        state: &mut State,
        spec: Arc<Spec>,
        put: Option<usize>,
        failure: Option<Failure>,
    ) -> u64 {
        let uid = crate::fiber::next_uid();
        let fiber = Fiber::new(uid, spec.row.id.clone(), spec.manifest().clone(), self.shared.clone());
        for key in &spec.needs {
            state.collection_mut(key).wanters.insert(uid);
        }
        for key in &spec.declares {
            state.collection_mut(key).declarers.insert(uid);
        }
        if let Some(parent) = spec.parent {
            state.record_mut(parent).children.insert(uid);
        }
        spec.fibers.lock().push(uid);
        let predecessor = self.predecessors.get(&spec.row.id).copied();
        let stage = if failure.is_some() { FiberState::Failed } else { FiberState::Pending };
        state.fibers.insert(uid, Record { failure, ..Record::new(fiber, Some(spec), stage, Visibility::Staged) });
        self.staged.insert(uid, Successor { put, predecessor });
        uid
    }

    /// Gives those who wait for a service that has come their turn.
    pub fn wake_wanters(&mut self, state: &mut State, key: &Key) {
        for uid in state.wanters(key) {
            let record = state.record(uid);
            let waiting = record.state == FiberState::Pending;
            if record.visibility == Visibility::Staged {
                self.consider(state, uid);
            } else if record.visibility == Visibility::Live
                && (waiting || record.failure.as_ref().is_some_and(|failure| !failure.hung))
                && state.missing(record, View::Staged).next().is_none()
            {
                let spec = record.spec().clone();
                self.depart(state, vec![(uid, Cause::default())]);
                self.stage(state, spec, None);
            }
        }
    }

    /// Fails the successors that cannot work with the providers and consumers that they declare.
    fn check_contracts(&mut self, state: &mut State) {
        let mut failures = Vec::new();
        for record in self.staged.keys().map(|uid| state.record(*uid)).filter(|record| record.failure.is_none()) {
            let spec = record.spec();
            let as_provider = spec
                .declares
                .iter()
                .filter(|key| key.is_service())
                .find_map(|key| state.clash(key, Service::contract_in(&spec.manifest().provides, &key.name)?));
            // A consumer that has nothing to lose is judged when its turn comes, as it would be at a fresh start.
            let was_active =
                self.staged[&record.fiber.uid].predecessor.is_some_and(|uid| state.record(uid).is_active());
            let as_consumer = || spec.needs.iter().filter(|_| was_active).find_map(|key| state.mismatch(spec, key));
            failures.extend(as_provider.or_else(as_consumer).map(|cause| (record.fiber.uid, cause)));
        }
        for (uid, cause) in failures {
            let record = state.record_mut(uid);
            (record.state, record.failure) = (FiberState::Failed, Some(Failure::new(Stage::Contract, cause)));
        }
    }
}

impl State {
    /// Whether a fiber has lost a service that it needs, or failed with one that is now gone.
    fn is_cut_off(&self, consumer: &Record, key: &Key) -> bool {
        let provider = self.provider(key, View::Live);
        match consumer.edge(key).and_then(|edge| edge.pin.as_ref()) {
            Some(pin) => provider.is_none_or(|provider| !Arc::ptr_eq(provider, pin)),
            None => provider.is_none() && consumer.state != FiberState::Pending,
        }
    }

    fn objection(&self, spec: &Spec, predecessor: Option<u64>) -> Option<Failure> {
        let holds_state =
            predecessor.is_some_and(|uid| self.record(uid).keeper.is_some()) || self.parked.contains_key(&spec.row.id);
        if holds_state && !spec.manifest().state {
            let cause =
                "it does not take the state that the last build hands over; to discard that, remove the plugin first";
            return Some(Failure::new(Stage::State, cause));
        }
        spec.declares.iter().filter(|key| key.is_service() && spec.parent.is_none()).find_map(|key| {
            let rows =
                self.declarers(key, View::Staged).filter(|other| other.parent().is_none() && other.failure.is_none());
            let rival = rows
                .map(|other| &other.fiber)
                .chain(self.provider(key, View::Staged).map(|entry| &entry.fiber))
                .next()?;
            Some(Failure::new(Stage::Order, format!("service {key} is already provided by {rival}")))
        })
    }

    /// Why `spec` could not use the provider that `key` has or is about to have.
    pub(super) fn mismatch(&self, spec: &Spec, key: &Key) -> Option<String> {
        let used = Service::contract_in(&spec.manifest().inject, &key.name)?;
        let offered = match self.provider(key, View::Staged) {
            Some(entry) => entry.contract.as_ref()?,
            None => {
                let declarer = self.declarers(key, View::Staged).find(|record| record.failure.is_none())?;
                Service::contract_in(&declarer.fiber.manifest.provides, &key.name)?
            }
        };
        used.served_by(offered).err()
    }
}

//! One attempt at a set of changes: plan, pause, apply, judge, and then commit or roll back.

use super::plan::{Cause, Changes};
use super::start::Turn;
use crate::collection::{Key, View};
use crate::state::{Record, Shared, State, Visibility};
use crate::{Failure, Fiber, FiberState, Notice, Report, Stage, Verdict};
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub(super) struct Transaction<'a> {
    pub shared: &'a Arc<Shared>,
    pub changes: &'a Changes,
    pub leaving: BTreeMap<u64, Cause>,
    /// The leaving fibers by id.
    pub predecessors: FxHashMap<Arc<str>, u64>,
    pub staged: BTreeMap<u64, Successor>,
    pub ready: BTreeSet<Turn>,
    /// What the paused fibers handed over, by id.
    pub states: FxHashMap<Arc<str>, Arc<[u8]>>,
    /// The leaving fibers that were stopped first, and the state that each had.
    pub stopped: BTreeMap<u64, FiberState>,
}

#[derive(Clone, Copy)]
pub(super) struct Successor {
    /// Which put it is.
    pub put: Option<usize>,
    pub predecessor: Option<u64>,
}

pub(super) enum Abort {
    /// Each failure with the put that is to blame, if one is.
    Refused(Vec<(Option<usize>, Failure)>),
    /// These did not fall idle in time.
    Busy(Vec<Arc<Fiber>>),
}

impl Abort {
    /// A verdict for each put that is to blame. Where none is in particular, all are.
    pub fn verdicts(self, shared: &Arc<Shared>, changes: &Changes) -> Vec<Option<Verdict>> {
        let mut verdicts = vec![None; changes.puts.len()];
        match self {
            Self::Busy(fibers) => {
                let names: Vec<String> = fibers.iter().map(ToString::to_string).collect();
                let cause =
                    format!("calls into {} were still running after {:?}", names.join(", "), shared.deadlines.drain);
                super::pause::when_idle(shared, fibers, |shared| (shared.observer)(Notice::Idle));
                verdicts.fill(Some(Verdict::Deferred(cause)));
            }
            Self::Refused(causes) => {
                for (blame, failure) in causes.into_iter().rev() {
                    let blamed = blame.map_or(0..verdicts.len(), |index| index..index + 1);
                    verdicts[blamed].fill(Some(Verdict::Refused(failure)));
                }
            }
        }
        verdicts
    }
}

/// Makes the changes and adds them to `report`, or leaves the tree as it was.
pub(super) async fn attempt(shared: &Arc<Shared>, changes: &Changes, report: &mut Report) -> Result<(), Abort> {
    let mut stranded = Vec::new();
    shared.lock().circumstances = Default::default();
    loop {
        let mut transaction = Transaction::new(shared, changes);
        match transaction.prepare(&stranded).await {
            Ok(more) if more.is_empty() => {
                transaction.commit(report);
                return Ok(());
            }
            Ok(more) => {
                transaction.roll_back(report).await;
                stranded.extend(more);
            }
            Err(abort) => {
                transaction.note_rows();
                transaction.roll_back(report).await;
                return Err(abort);
            }
        }
    }
}

impl<'a> Transaction<'a> {
    pub fn new(shared: &'a Arc<Shared>, changes: &'a Changes) -> Self {
        let (leaving, predecessors, staged, ready, states, stopped) = Default::default();
        Self { shared, changes, leaving, predecessors, staged, ready, states, stopped }
    }

    /// Brings the successors up. Returns the running fibers that turn out to lose a service to a deliberate change;
    /// if there are any, the transaction has to be planned again with them.
    async fn prepare(&mut self, stranded: &[u64]) -> Result<Vec<u64>, Abort> {
        {
            let state = &mut *self.shared.lock();
            self.plan(state, stranded);
            let mut causes = self.regressions(state, false);
            self.stranded(state, false, &mut causes);
            refuse(causes)?;
        }
        self.pause().await?;
        self.start_ready(None).await?;
        let state = &*self.shared.lock();
        let mut causes = self.regressions(state, true);
        let stranded = self.stranded(state, true, &mut causes);
        refuse(causes)?;
        Ok(stranded)
    }

    fn note_rows(&self) {
        let state = &mut *self.shared.lock();
        for uid in self.leaving.keys().chain(self.staged.keys()) {
            state.circumstances.add_row(state.fibers[uid].spec());
        }
        state.add_indirect_uses();
    }

    pub fn blame(&self, leaving: u64, failure: Failure) -> Abort {
        Abort::Refused(vec![(self.leaving.get(&leaving).and_then(|cause| cause.blame), failure)])
    }

    /// The state that a leaving fiber had when the transaction began.
    pub fn former_state(&self, state: &State, uid: u64) -> FiberState {
        self.stopped.get(&uid).copied().unwrap_or(state.record(uid).state)
    }

    /// The successors that are worse off than what they replace; before they have `applied`, those that are sure to be.
    /// Failures come before the waiting that they cause, and a put's own waiting before its dependents'.
    fn regressions(&self, state: &State, applied: bool) -> Vec<(Option<usize>, Failure)> {
        let (mut failed, mut waiting, mut dependents) = (Vec::new(), Vec::new(), Vec::new());
        for (uid, successor) in &self.staged {
            let record = state.record(*uid);
            let before = successor.predecessor.map(|uid| self.former_state(state, uid));
            let cause = successor.predecessor.map(|uid| self.leaving[&uid]).unwrap_or_default();
            let blame = successor.put.or(cause.blame);
            let was_active = before == Some(FiberState::Active);
            let as_seen_by_put = |failure: Failure| match successor.put {
                Some(_) => failure,
                None => {
                    let relation = if record.parent().is_some() { "child" } else { "dependent" };
                    Failure {
                        message: format!("its {relation} {} failed: {}", record.fiber, failure.message),
                        path: Vec::new(),
                        ..failure
                    }
                }
            };
            if let Some(failure) = record.failure.as_ref().or(record.crash.as_ref()) {
                let must_start = successor.put.is_some()
                    && (before == Some(FiberState::Pending) || (self.changes.atomic && !record.spec().row.optional));
                if (was_active || must_start)
                    && (blame.is_some() || (self.changes.atomic && !self.changes.puts.is_empty()))
                {
                    failed.push((blame, as_seen_by_put(failure.clone())));
                }
            } else if was_active
                && !record.is_active()
                && !cause.deliberate
                && !record.spec().is_unmounted()
                && (applied || state.missing(record, View::Staged).any(|key| state.is_undeclared(key)))
            {
                let waits: Vec<String> = state.waits(record, View::Staged).iter().map(ToString::to_string).collect();
                let failure = Failure::new(Stage::Order, format!("it would wait for {}", waits.join(" and ")));
                let list = if successor.put.is_some() { &mut waiting } else { &mut dependents };
                list.extend(blame.map(|blame| (Some(blame), as_seen_by_put(failure))));
            }
        }
        [failed, waiting, dependents].concat()
    }

    /// Looks after the consumers that keep running while their provider is replaced.
    fn stranded(&self, state: &State, applied: bool, causes: &mut Vec<(Option<usize>, Failure)>) -> Vec<u64> {
        let mut stranded = Vec::new();
        for (uid, cause) in &self.leaving {
            for key in state
                .record(*uid)
                .spec()
                .declares
                .iter()
                .chain(state.record(*uid).services().map(|entry| &entry.collection))
            {
                let followers = state.wanters(key).into_iter().map(|uid| state.record(uid));
                let mut followers =
                    followers.filter(|record| record.visibility == Visibility::Live && record.is_active()).peekable();
                let Some(first) = followers.peek().map(|record| record.fiber.clone()) else { continue };
                match state.provider(key, View::Staged) {
                    _ if !applied && !state.is_undeclared(key) => {}
                    Some(entry) => {
                        let cycle = cycle_through(state, state.record(entry.fiber.uid));
                        let blame =
                            self.staged.get(&entry.fiber.uid).and_then(|successor| successor.put).or(cause.blame);
                        causes.extend(cycle.filter(|_| !self.changes.puts.is_empty()).map(|cycle| (blame, cycle)));
                    }
                    None if cause.deliberate || cause.blame.is_none() => {
                        stranded.extend(followers.map(|record| record.fiber.uid))
                    }
                    None => {
                        let failure =
                            Failure::new(Stage::Order, format!("it does not provide {key}, which {first} needs"));
                        causes.push((cause.blame, failure));
                    }
                }
            }
        }
        stranded
    }
}

impl State {
    /// Whether no `apply` of the running swap could provide this service. In a realm, one that is undeclared can.
    fn is_undeclared(&self, key: &Key) -> bool {
        key.realm.is_none() && self.declarers(key, View::Staged).next().is_none()
    }
}

/// A new provider can start on the services of one of its own running consumers. A fresh start could not.
fn cycle_through<'a>(state: &'a State, provider: &'a Record) -> Option<Failure> {
    let providers = |record: &'a Record| {
        let entries = record.edges.iter().filter_map(|edge| state.provider(&edge.key, View::Staged));
        entries.map(|entry| entry.fiber.uid).chain(record.parent()).map(|uid| state.record(uid)).collect()
    };
    let ids = crate::status::cycle(provider, providers(provider), usize::MAX, providers)?;
    Some(Failure::new(Stage::Order, format!("it would close a cycle: {} → {}", ids.join(" → "), ids[0])))
}

fn refuse(causes: Vec<(Option<usize>, Failure)>) -> Result<(), Abort> {
    if causes.is_empty() { Ok(()) } else { Err(Abort::Refused(causes)) }
}

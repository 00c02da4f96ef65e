//! Applies the staged fibers one at a time, each once its services are active.

use super::transaction::{Abort, Transaction};
use crate::collection::View;
use crate::effect::Node;
use crate::state::{Edge, State};
use crate::{BoxFuture, Config, Context, Failure, Fiber, FiberState, Service, Stage};
use futures_lite::FutureExt;
use std::sync::Arc;

/// The order in which ready fibers start: gates first, so that an `apply` can use their waterfalls, then by id.
pub(super) type Turn = (bool, Arc<str>, u64);

impl Transaction<'_> {
    /// Queues a staged fiber if it has all that it needs.
    pub fn consider(&mut self, state: &State, uid: u64) {
        let record = state.record(uid);
        if record.state == FiberState::Pending && state.missing(record, View::Staged).next().is_none() {
            self.ready.insert((record.fiber.manifest.intercepts.is_empty(), record.fiber.id.clone(), uid));
        }
    }

    /// Starts all that can start; with `below`, only that fiber's descendants.
    pub fn start_ready(&mut self, below: Option<u64>) -> BoxFuture<'_, Result<(), Abort>> {
        Box::pin(async move {
            while let Some(fiber) = self.next_turn(below) {
                let inherited = self.inheritance(&fiber).await?;
                let outcome = self.apply(&fiber, inherited).await?;
                self.conclude(&fiber, outcome).await;
            }
            Ok(())
        })
    }

    fn next_turn(&mut self, below: Option<u64>) -> Option<Arc<Fiber>> {
        let state = &mut *self.shared.lock();
        let is_ours = |parent: Option<u64>| parent.is_some_and(|parent| self.staged.contains_key(&parent));
        let (ours, later) =
            std::mem::take(&mut state.inbox.mounts).into_iter().partition::<Vec<_>, _>(|spec| is_ours(spec.parent));
        state.inbox.mounts = later;
        ours.into_iter().for_each(|spec| self.stage_child(state, spec));
        loop {
            let in_scope =
                |uid: u64| below.is_none_or(|ancestor| state.lineage(uid).any(|record| record.fiber.uid == ancestor));
            let turn = match below {
                None => self.ready.pop_first()?,
                Some(_) => self.ready.take(&self.ready.iter().find(|turn| in_scope(turn.2))?.clone())?,
            };
            let Some(record) = state.fibers.get(&turn.2).filter(|_| self.staged.contains_key(&turn.2)) else {
                continue;
            };
            if record.state == FiberState::Pending && !record.spec().is_unmounted() {
                return Some(record.fiber.clone());
            }
        }
    }

    /// Gives the fiber its services. `None` means that one has gone since it was queued.
    fn connect(state: &mut State, fiber: &Arc<Fiber>) -> Option<Result<Context, Failure>> {
        let spec = state.record(fiber.uid).spec().clone();
        let providers: Vec<_> =
            spec.needs.iter().map(|key| state.provider(key, View::Staged).cloned()).collect::<Option<_>>()?;
        if let Some(cause) = spec.needs.iter().find_map(|key| state.mismatch(&spec, key)) {
            return Some(Err(Failure::new(Stage::Contract, cause)));
        }
        for provider in providers {
            let key = provider.collection.clone();
            let rebindable = matches!(spec.row.config, Config::Json(_))
                && provider.contract.as_ref().is_some_and(|offered| offered.is_rebindable())
                && Service::contract_in(&fiber.manifest.inject, &key.name).is_none_or(|used| used.is_rebindable());
            state.record_mut(fiber.uid).edges.push(Edge { key: key.clone(), rebindable, pin: None });
            state.pin(fiber.uid, &key, (!rebindable).then_some(provider));
        }
        state.record_mut(fiber.uid).state = FiberState::Loading;
        state.effects.insert(fiber.uid, Node::root(fiber.clone()));
        Some(Ok(Context::new(fiber.clone(), spec.row.realms.clone(), spec.tag.clone())))
    }

    async fn apply(
        &mut self,
        fiber: &Arc<Fiber>,
        inherited: Option<Arc<[u8]>>,
    ) -> Result<Option<Result<(), Failure>>, Abort> {
        let shared = self.shared;
        let (connected, spec) = {
            let mut state = shared.lock();
            (Self::connect(&mut state, fiber), state.record(fiber.uid).spec().clone())
        };
        let context = match connected {
            Some(Ok(context)) => context,
            other => return Ok(other.map(|refused| refused.map(drop))),
        };
        let mut apply = shared.executor.spawn(super::inside_swap(async move {
            let config = match &spec.row.config {
                Config::Json(config) => config.clone(),
                Config::Computed(compute) => {
                    let config = compute(&context)?;
                    spec.row.plugin.check(&config, None).await?;
                    config.into()
                }
            };
            if inherited.is_some() {
                spec.row.plugin.check(&config, inherited.as_deref()).await?;
            }
            spec.row
                .plugin
                .apply(context, &config, inherited.as_deref())
                .await
                .map_err(|fault| apply_failure(fault.message))
        }));
        let deadline = shared.executor.now() + shared.deadlines.apply;
        loop {
            let awaited = shared
                .wait(&shared.inbox_changed, |state| std::mem::take(&mut state.inbox.child_awaited).then_some(None));
            match shared.executor.until(deadline, async { Some((&mut apply).await) }.or(awaited)).await {
                Some(Some(outcome)) => return Ok(Some(outcome)),
                Some(None) => {
                    self.start_ready(Some(fiber.uid)).await?;
                    let mut state = shared.lock();
                    state.descendants(fiber.uid).iter().for_each(|child| state.tell_outcome(child.uid));
                }
                None => {
                    let cause = format!("it did not finish within {:?}", shared.deadlines.apply);
                    return Ok(Some(Err(Failure { hung: true, ..Failure::new(Stage::Apply, cause) })));
                }
            }
        }
    }

    async fn conclude(&mut self, fiber: &Arc<Fiber>, outcome: Option<Result<(), Failure>>) {
        match outcome {
            None => {}
            Some(Ok(())) => {
                let state = &mut *self.shared.lock();
                state.record_mut(fiber.uid).state = FiberState::Active;
                let provided: Vec<_> =
                    state.record(fiber.uid).services().map(|entry| entry.collection.clone()).collect();
                provided.iter().for_each(|key| self.wake_wanters(state, key));
            }
            Some(Err(failure)) => {
                // What it registered goes, with its children and whoever has started on their services. Those
                // consumers wait again, and a fiber that never ran stands for the failure.
                let started = {
                    let state = &mut *self.shared.lock();
                    let fallen = state.fallen_with(fiber.uid);
                    let survivors = fallen
                        .iter()
                        .filter(|uid| state.record(**uid).parent().is_none_or(|parent| !fallen.contains(&parent)));
                    let again: Vec<_> =
                        survivors.map(|uid| (*uid, state.record(*uid).spec().clone(), self.staged[uid].put)).collect();
                    let started = self.withdraw(state, &Vec::from_iter(fallen));
                    for (uid, spec, put) in again {
                        self.visibility(state, spec, put, (uid == fiber.uid).then(|| failure.clone()));
                    }
                    started
                };
                self.dispose(started).await;
            }
        }
    }
}

fn apply_failure(mut cause: String) -> Failure {
    let lower = cause.to_lowercase();
    if lower.contains("address already in use") || lower.contains("address in use") || lower.contains("os error 10048")
    {
        cause += "; if the last build holds that address, declare the plugin `exclusive`, so that it stops first";
    }
    Failure::new(Stage::Apply, cause)
}

impl State {
    /// A staged fiber with its descendants and the staged consumers of any of them.
    fn fallen_with(&self, uid: u64) -> std::collections::BTreeSet<u64> {
        let mut fallen = std::collections::BTreeSet::new();
        let mut pending = vec![uid];
        while let Some(uid) = pending.pop() {
            let record = self.record(uid);
            if record.visibility == crate::state::Visibility::Staged && fallen.insert(uid) {
                pending.extend(&record.children);
                for key in record.services().map(|entry| &entry.collection) {
                    pending.extend(self.wanters(key).into_iter().filter(|uid| self.record(*uid).edge(key).is_some()));
                }
            }
        }
        fallen
    }

    /// Answers whoever waits for this fiber's child handle.
    pub(super) fn tell_outcome(&mut self, uid: u64) {
        let record = self.record(uid);
        if record.parent().is_some() && record.is_staying() && record.state != FiberState::Loading {
            let spec = record.spec().clone();
            *spec.outcome.lock() = Some(record.failure.clone().map_or(Ok(record.state), Err));
            self.notify_later(&spec.settled);
        }
    }
}

//! Effects: the tree of all that a fiber has registered, and its disposal, newest first.

use crate::plugin::Spec;
use crate::state::{Shared, State, Visibility};
use crate::{BoxFuture, Context, Entry, Fault, FaultKind, Fiber, Handle, Request, Value, invoke};
use event_listener::Event;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{self, Waker};

/// One effect. A fiber's root effect has the fiber's uid as its id.
pub(crate) struct Node {
    pub fiber: Arc<Fiber>,
    pub label: String,
    parent: Option<u64>,
    pub members: BTreeSet<u64>,
    /// Taken when disposal begins, which also closes a group to new members.
    cleanup: Option<Cleanup>,
    /// Made by the first who waits for a disposal that someone else began.
    disposed: Option<Arc<Event>>,
}

pub(crate) enum Cleanup {
    Group,
    Call(Handle, Disposer),
    Entry(Arc<Entry>),
    Child(Arc<Spec>),
}

/// What a disposer is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Disposer {
    /// It is the plugin's own code, which may change its state.
    Plugins,
    /// It only cancels a task or a timer.
    Cancels,
    /// It ends what the fiber runs in. It has to be the fiber's first effect, and runs after its state has been copied.
    Hosts,
}

impl Node {
    pub fn root(fiber: Arc<Fiber>) -> Self {
        let cleanup = Some(Cleanup::Group);
        Self { fiber, label: String::new(), parent: None, members: BTreeSet::new(), cleanup, disposed: None }
    }
}

/// A registration. Dropping this leaves it in place until its fiber goes.
#[derive(Clone)]
pub struct Effect {
    pub(crate) shared: Arc<Shared>,
    pub(crate) id: u64,
}

impl Effect {
    /// Disposes it, unless that has begun. Whatever needs no waiting is done before this returns; the rest goes on
    /// whether or not the future is awaited.
    pub fn dispose(&self) -> impl Future<Output = ()> + Send + use<> {
        let mut disposal = dispose(self.shared.clone(), self.id, Runner::Caller);
        if disposal.as_mut().poll(&mut task::Context::from_waker(Waker::noop())).is_pending() {
            self.shared.executor.spawn(disposal).detach();
        }
        let (shared, id) = (self.shared.clone(), self.id);
        async move { disposed(&shared, id).await }
    }
}

impl Context {
    pub(crate) fn add_effect(
        &self,
        state: &mut State,
        label: String,
        cleanup: impl FnOnce() -> Cleanup,
    ) -> Result<Effect, Fault> {
        self.add_effect_as(state, crate::fiber::next_uid(), label, cleanup)
    }

    pub(crate) fn add_effect_as(
        &self,
        state: &mut State,
        id: u64,
        label: String,
        cleanup: impl FnOnce() -> Cleanup,
    ) -> Result<Effect, Fault> {
        let Some(group) = state.effects.get_mut(&self.group).filter(|group| group.cleanup.is_some()) else {
            let message = format!("{} cannot register `{label}`: its context has been disposed", self.fiber);
            return Err(Fault::new(FaultKind::Disposed, message));
        };
        group.members.insert(id);
        let node = Node { label, parent: Some(self.group), cleanup: Some(cleanup()), ..Node::root(self.fiber.clone()) };
        state.effects.insert(id, node);
        Ok(Effect { shared: self.shared().clone(), id })
    }
}

/// Which thread runs the disposers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Runner {
    /// The one that asked, so that synchronous clean-up is over when its call returns.
    Caller,
    /// A worker that can be left behind if one hangs.
    Worker,
    /// The same, on behalf of the running swap.
    Swap,
}

pub(crate) fn dispose(shared: Arc<Shared>, id: u64, runner: Runner) -> BoxFuture<'static, ()> {
    Box::pin(async move {
        let begun =
            shared.lock().effects.get_mut(&id).and_then(|node| Some((node.cleanup.take()?, node.fiber.clone())));
        let Some((cleanup, fiber)) = begun else { return disposed(&shared, id).await };
        match cleanup {
            Cleanup::Group => dispose_members(&shared, id, runner).await,
            Cleanup::Child(spec) => unmount(&shared, spec, runner).await,
            Cleanup::Call(disposer, kind) => {
                if let Some(record) = shared.lock().fibers.get_mut(&fiber.uid) {
                    record.disposers -= usize::from(kind == Disposer::Plugins);
                }
                let call = async move { invoke(&*disposer, Request::new("", &Value::default())).await.map(drop) };
                run(&fiber, id, runner, call).await;
            }
            Cleanup::Entry(entry) => {
                withdraw(&shared, &entry).await;
                // This drops the plugin's own object, which is as much its code as a disposer is.
                run(&fiber, id, runner, async move {
                    if entry.fiber.is_superseded() {
                        entry.value.handles.iter().for_each(|callback| callback.supersede());
                    }
                    drop(entry);
                    Ok(())
                })
                .await;
            }
        }
        let mut state = shared.lock();
        let Some(node) = state.effects.remove(&id) else { return };
        if let Some(parent) = node.parent.and_then(|parent| state.effects.get_mut(&parent)) {
            parent.members.remove(&id);
        }
        node.disposed.iter().for_each(|event| state.notify_later(event));
    })
}

pub(crate) async fn dispose_members(shared: &Arc<Shared>, group: u64, runner: Runner) {
    let newest = || shared.lock().effects.get(&group)?.members.last().copied();
    while let Some(member) = newest() {
        dispose(shared.clone(), member, runner).await;
    }
}

/// Disposes all of a fiber's effects but [the host's](Disposer::Hosts).
pub(crate) async fn dispose_plugins_own(shared: &Arc<Shared>, fiber: u64, runner: Runner) {
    let newest = || {
        let state = shared.lock();
        let is_own = |id: &u64| !matches!(state.effects[id].cleanup, Some(Cleanup::Call(_, Disposer::Hosts)));
        state.effects.get(&fiber)?.members.last().copied().filter(is_own)
    };
    // Without its clean-up it takes no new members.
    let root = shared.lock().effects.get_mut(&fiber).and_then(|root| root.cleanup.take());
    while let Some(member) = newest() {
        dispose(shared.clone(), member, runner).await;
    }
    if let Some(node) = shared.lock().effects.get_mut(&fiber) {
        node.cleanup = root;
    }
}

async fn disposed(shared: &Shared, id: u64) {
    let event = shared.lock().effects.get_mut(&id).map(|node| node.disposed.get_or_insert_default().clone());
    if let Some(event) = event {
        shared.wait(&event, |state| (!state.effects.contains_key(&id)).then_some(())).await;
    }
}

/// Runs one piece of a plugin's clean-up within its deadline. A failure is logged and stops nothing.
async fn run(
    fiber: &Fiber,
    id: u64,
    runner: Runner,
    cleanup: impl Future<Output = Result<(), Fault>> + Send + 'static,
) {
    let shared = &fiber.shared;
    let limit = shared.deadlines.dispose;
    let outcome = match runner {
        Runner::Caller => shared.executor.until(shared.executor.now() + limit, cleanup).await,
        Runner::Worker => shared.executor.bounded(limit, cleanup).await,
        Runner::Swap => shared.executor.bounded(limit, crate::swap::inside_swap(cleanup)).await,
    };
    let cause = match outcome {
        Some(Ok(())) => return,
        // What a crashed plugin would have cleaned up is gone with it.
        Some(Err(_)) if shared.lock().fibers.get(&fiber.uid).is_some_and(|record| record.crash.is_some()) => return,
        Some(Err(fault)) => fault.message,
        None => format!("it did not finish within {limit:?}"),
    };
    let label = shared.lock().effects.get(&id).map(|node| node.label.clone()).unwrap_or_default();
    tracing::error!("{fiber} failed to dispose `{label}`: {cause}");
}

/// Takes an entry out of its collection. The consumers of a service keep it until they have stopped.
async fn withdraw(shared: &Arc<Shared>, entry: &Arc<Entry>) {
    let key = &entry.collection;
    let consumers: Vec<Arc<Fiber>> = {
        let mut state = shared.lock();
        let provided =
            state.fibers.get(&entry.fiber.uid).is_some_and(|owner| owner.is_active() && !owner.retire_started);
        state.remove_entry(entry);
        if !provided || !key.is_service() {
            return;
        }
        if state.record(entry.fiber.uid).visibility != Visibility::Gone {
            state.pin_stranded(entry);
            state.inbox.services.insert(key.clone());
            state.notify_later(&shared.inbox_changed);
        }
        state.record(entry.fiber.uid).dependents.iter().map(|uid| state.record(*uid).fiber.clone()).collect()
    };
    for consumer in consumers {
        let released = |state: &mut State| {
            let pin = state.fibers.get(&consumer.uid).and_then(|record| record.edge(key)?.pin.as_ref());
            pin.is_none_or(|pin| !Arc::ptr_eq(pin, entry)).then_some(())
        };
        shared.wait(&consumer.changed, released).await;
    }
}

async fn unmount(shared: &Arc<Shared>, spec: Arc<Spec>, runner: Runner) {
    let started: Vec<(Arc<Fiber>, bool)> = {
        let mut state = shared.lock();
        spec.unmounted.store(true, Ordering::Relaxed);
        state.notify_later(&spec.settled);
        let Some(parent) = spec.parent.and_then(|uid| state.fibers.get(&uid)) else { return };
        let with_parent = parent.retire_started;
        let fibers = state.fibers_of(&spec).filter(|record| state.effects.contains_key(&record.fiber.uid));
        let started = fibers.map(|record| (record.fiber.clone(), with_parent)).collect();
        if !with_parent {
            state.inbox.unmounts.push(spec.clone());
            state.notify_later(&shared.inbox_changed);
        }
        started
    };
    for (child, with_parent) in started {
        if with_parent {
            shared.retire(child.uid, if runner == Runner::Swap { runner } else { Runner::Worker });
        }
        child.disposed().await;
    }
}

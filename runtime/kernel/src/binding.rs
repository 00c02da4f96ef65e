//! How a caller reaches a collection: a binding resolves to a snapshot, or is held during a swap.

use crate::admission::Admission;
use crate::collection::{Key, User, View};
use crate::fiber::LeaseKind;
use crate::state::{Record, State, Visibility};
use crate::{Context, Entry, Fault, FaultKind, Kind, Lease, did_you_mean};
use smallvec::SmallVec;
use std::sync::{Arc, Weak};
use std::task::{Poll, Waker};

/// The entries that one call or dispatch meets, in order. Their fibers keep running for as long as it exists.
pub struct Snapshot {
    // Declared first, so that it is dropped first: an entry must be gone by the time its fiber is disposed.
    entries: SmallVec<[Arc<Entry>; 1]>,
    leases: SmallVec<[Lease; 1]>,
    pub(crate) name: Arc<str>,
    version: u64,
}

impl Snapshot {
    /// The entries, by priority (highest first), then row id, then order within their fiber.
    pub fn entries(&self) -> &[Arc<Entry>] {
        &self.entries
    }

    /// The collection's version; see [`Binding::changed`].
    pub fn version(&self) -> u64 {
        self.version
    }

    /// One for each fiber that it keeps running.
    pub fn leases(&self) -> &[Lease] {
        &self.leases
    }

    /// Whether a swap is waiting for this to be dropped.
    pub fn is_awaited(&self) -> bool {
        self.leases.iter().any(|lease| lease.fiber().is_paused())
    }
}

/// Keeps a binding's snapshot, so that calls need no lock. Both methods run under the kernel's lock.
pub trait Cache: Send + Sync {
    /// Keeps `snapshot` until it is cleared, and says so, unless it has one already.
    fn fill(&self, snapshot: &Arc<Snapshot>) -> bool;
    /// Stops new calls from using the snapshot. The kernel drops the result once it has released its lock.
    fn clear(&self) -> Option<Box<dyn Send>>;
}

/// What the calling thread is in the middle of. Holding such a call could deadlock the swap that holds it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nesting {
    /// Nothing that a swap waits for.
    Outside,
    /// Likewise, but it cannot do anything else while the call is held.
    Blocking,
    /// A call that a swap is waiting for.
    Awaited,
}

/// One context's way to one collection.
pub struct Binding {
    pub(crate) context: Context,
    pub(crate) key: Key,
    /// The fiber, this one or an ancestor, that injected the service.
    pub(crate) injector: Option<u64>,
    pub(crate) _user: Option<Arc<User>>,
}

impl Binding {
    /// Clears `cache` when this binding's fiber is disposed. Call it once, before the cache is first offered.
    pub fn attach(&self, cache: Weak<dyn Cache>) {
        if let Some(record) = self.context.shared().lock().fibers.get_mut(&self.context.fiber.uid) {
            record.caches.push(cache);
        }
    }

    /// Finds what a call meets now: all entries, or in a registry the one under `key`. When the call is held,
    /// `waker` is woken after the swap. `cache` gets the snapshot if it is good for later calls too.
    pub fn resolve(
        &self,
        key: Option<&str>,
        nesting: Nesting,
        waker: &Waker,
        cache: Option<&Arc<dyn Cache>>,
    ) -> Poll<Result<Arc<Snapshot>, Fault>> {
        let mut waiter = None;
        loop {
            let mut state = self.context.shared().lock();
            let Some(entries) = self.select(&mut state, key, nesting)? else {
                if let Some(waiter) = waiter.take() {
                    state.held.push(waiter);
                    return Poll::Pending;
                }
                drop(state);
                waiter = Some(waker.clone());
                continue;
            };
            // A plugin that holds only entries of its own says thereby that it is busy, so a pause waits for it.
            let is_own = |entry: &Arc<Entry>| Arc::ptr_eq(&entry.fiber, &self.context.fiber);
            let is_reading = self.key.kind == Kind::Registry && !entries.iter().all(is_own);
            let kind = if is_reading { LeaseKind::Reading } else { LeaseKind::Call };
            let mut leases: SmallVec<[Lease; 1]> = SmallVec::new();
            for entry in &entries {
                if leases.last().is_none_or(|lease| lease.fiber().uid != entry.fiber.uid) {
                    leases.push(entry.fiber.lease(kind));
                }
            }
            let lasting = self.context.fiber.is_open()
                && !state.pause.keys.contains(&self.key)
                && !crate::swap::is_inside_swap()
                && leases.iter().all(|lease| lease.fiber().is_open());
            let collection = state.collection_mut(&self.key);
            let snapshot =
                Arc::new(Snapshot { entries, leases, name: self.key.name.clone(), version: collection.version });
            if let Some(cache) = cache.filter(|cache| lasting && cache.fill(&snapshot)) {
                collection.caches.push(Arc::downgrade(cache));
            }
            return Poll::Ready(Ok(snapshot));
        }
    }

    /// Whether the service has a provider, or will have one again when the running swap ends.
    pub fn is_available(&self) -> bool {
        let state = self.context.shared().lock();
        let Some(viewer) = state.fibers.get(&self.context.fiber.uid) else { return false };
        let view = View::of(viewer);
        state.provider(&self.key, view).is_some() || (view == View::Live && state.pause.keys.contains(&self.key))
    }

    /// Waits until the collection's version is no longer `seen`, and returns the new one.
    pub fn changed(&self, seen: u64) -> impl Future<Output = u64> + Send + use<> {
        let (shared, key) = (self.context.shared().clone(), self.key.clone());
        let event = shared.lock().collection_mut(&key).changed.clone();
        async move { shared.wait(&event, |state| Some(state.collection_mut(&key).version).filter(|now| *now != seen)).await }
    }

    /// `None` means that the call is held.
    fn select(
        &self,
        state: &mut State,
        key: Option<&str>,
        nesting: Nesting,
    ) -> Result<Option<SmallVec<[Arc<Entry>; 1]>>, Fault> {
        let fiber = &self.context.fiber;
        if fiber.is_paused() && fiber.is_idle() {
            state.try_freeze();
        }
        state.note_use_by(fiber.uid, &self.key);
        let viewer = state.fibers.get(&fiber.uid).ok_or_else(|| Fault::disposed(fiber))?;
        let is_reading = self.key.kind == Kind::Registry;
        let awaited = !state.pause.frozen && (is_reading || fiber.is_paused() || state.lets_into_drain(nesting));

        let edge = self.injector.and_then(|uid| state.fibers.get(&uid)?.edge(&self.key));
        if let Some(entry) = edge.and_then(|edge| edge.pin.as_ref()).filter(|pin| !state.has_heir(pin)) {
            let provider = state.fibers.get(&entry.fiber.uid).ok_or_else(|| Fault::disposed(&entry.fiber))?;
            return Ok(admits_dependent(provider, viewer, awaited)?.then(|| [entry.clone()].into()));
        }

        let mut view = View::of(viewer);
        let mut include_loading = false;
        if view == View::Live && !awaited && state.pause.keys.contains(&self.key) {
            if !crate::swap::is_inside_swap() {
                return Ok(None);
            }
            (view, include_loading) = (View::Staged, true);
        }
        let admitted = |entry: &&Arc<Entry>| self.context.admits(entry);
        Ok(Some(match (self.key.kind, key) {
            (Kind::Service, _) => {
                let usable = |entry: &&Arc<Entry>| {
                    include_loading || state.record(entry.fiber.uid).is_active() || Arc::ptr_eq(&entry.fiber, fiber)
                };
                [state.entries(&self.key, view).find(usable).ok_or_else(|| self.unavailable(state))?.clone()].into()
            }
            (Kind::Registry, Some(key)) => {
                let namesakes = state.collections.get(&self.key).and_then(|collection| collection.by_key.get(key));
                let visible =
                    namesakes.into_iter().flatten().filter(|entry| view.includes(state.record(entry.fiber.uid)));
                visible
                    .filter(admitted)
                    .max_by_key(|entry| self.context.closeness(entry))
                    .cloned()
                    .into_iter()
                    .collect()
            }
            (Kind::Event | Kind::Registry, _) => {
                state.check_gates(&self.key, view)?;
                state.entries(&self.key, view).filter(admitted).cloned().collect()
            }
        }))
    }

    fn unavailable(&self, state: &State) -> Fault {
        let cause = match state.declarers(&self.key, View::Live).next() {
            Some(Record { fiber, failure: Some(failure), .. }) => format!(": {fiber} has failed ({failure})"),
            Some(record) if record.is_active() => format!(": {} has not provided it", record.fiber),
            Some(record) => format!(": {} is {}", record.fiber, record.state),
            None => did_you_mean(&self.key.name, state.service_names()),
        };
        Fault::new(FaultKind::Unavailable, format!("service {} has no active provider{cause}", self.key))
    }
}

impl State {
    /// Whether the provider's state now lives in a successor. Its consumers' last calls, such as those of their
    /// disposers, then go there, or their updates would be lost.
    fn has_heir(&self, pin: &Entry) -> bool {
        let handed_over =
            |record: &Record| record.sealed && record.visibility == Visibility::Gone && record.keeper.is_some();
        self.lineage(pin.fiber.uid).any(handed_over) && self.provider(&pin.collection, View::Live).is_some()
    }
}

/// Whether a consumer that stays with `provider` may call it now. Its disposers always may: it stops first.
fn admits_dependent(provider: &Record, consumer: &Record, awaited: bool) -> Result<bool, Fault> {
    match provider.admission {
        Admission::Closed => Err(Fault::disposed(&provider.fiber)),
        Admission::Open => Ok(true),
        Admission::Draining => Ok(awaited || consumer.admission == Admission::Closed),
        Admission::Frozen => Ok(false),
    }
}

/// Weak references that prune themselves as they grow.
pub(crate) struct WeakList<T: ?Sized>(Vec<Weak<T>>);

impl<T: ?Sized> Default for WeakList<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: ?Sized> WeakList<T> {
    pub fn push(&mut self, item: Weak<T>) {
        if self.0.len() == self.0.capacity() {
            self.0.retain(|item| item.strong_count() > 0);
            self.0.reserve(self.0.len());
        }
        self.0.push(item);
    }

    pub fn iter(&self) -> impl Iterator<Item = Arc<T>> {
        self.0.iter().filter_map(Weak::upgrade)
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|item| item.strong_count() == 0)
    }
}

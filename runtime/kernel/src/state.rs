//! Everything that the kernel's one lock protects.
//!
//! Plugin code never runs under that lock. Dropping a handle and waking a waker are plugin code, so both are put off
//! until the lock is released.

use crate::admission::{Admission, Pause};
use crate::binding::{Cache, WeakList};
use crate::collection::{Collection, Entry, Key};
use crate::effect::Node;
use crate::executor::Executor;
use crate::plugin::Spec;
use crate::swap::{Circumstances, Inbox};
use crate::{Deadlines, Failure, Fiber, FiberState, Handle, Notice};
use event_listener::Event;
use parking_lot::{Mutex, MutexGuard};
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::task::Waker;

pub(crate) struct Shared {
    pub state: Mutex<State>,
    pub executor: Executor,
    pub deadlines: Deadlines,
    pub observer: Box<dyn Fn(Notice) + Send + Sync>,
    /// Notified when the [`Inbox`] has something new.
    pub inbox_changed: Arc<Event>,
    /// Notified when the last change has been made and the last old fiber is disposed.
    pub settled: Arc<Event>,
}

#[derive(Default)]
pub(crate) struct State {
    /// Every fiber that is staged, live or not yet disposed.
    pub fibers: FxHashMap<u64, Record>,
    /// The live fiber of each row.
    pub rows: BTreeMap<Arc<str>, u64>,
    pub collections: FxHashMap<Key, Collection>,
    pub effects: FxHashMap<u64, Node>,
    /// Fibers that have left the tree and are not yet disposed, by id.
    pub retiring: BTreeSet<(Arc<str>, u64)>,
    /// How many have been disposed, and have yet to let go of their plugin.
    pub parting: usize,
    /// The state of plugins that wait for a service to come back, by id.
    pub parked: BTreeMap<Arc<str>, Arc<[u8]>>,
    pub pause: Pause,
    /// Callers and timers that wait for the running swap to end.
    pub held: Vec<Waker>,
    pub inbox: Inbox,
    /// Those of the latest attempt at a change.
    pub circumstances: Circumstances,
    /// The host is shutting down, and has waited long enough for running calls.
    pub impatient: bool,
    deferred: Vec<Deferred>,
}

/// Who can see a fiber's registrations.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Visibility {
    /// Only the running swap.
    Staged,
    /// Everyone.
    Live,
    /// Everyone but the running swap, which replaces it.
    Leaving,
    /// Nobody new.
    Gone,
}

pub(crate) struct Record {
    pub fiber: Arc<Fiber>,
    /// The host's own fiber has none.
    pub spec: Option<Arc<Spec>>,
    pub state: FiberState,
    pub visibility: Visibility,
    pub admission: Admission,
    pub failure: Option<Failure>,
    /// Why its code has died while it was running. Its successor stands for that failure.
    pub crash: Option<Failure>,
    /// The services that it injected, once it has started.
    pub edges: Vec<Edge>,
    /// The fibers whose edges are pinned to it, and that therefore stop before it.
    pub dependents: BTreeSet<u64>,
    pub children: BTreeSet<u64>,
    /// Its registrations, by effect.
    pub entries: BTreeMap<u64, Arc<Entry>>,
    pub keeper: Option<Keeper>,
    /// How many [disposers of its own](crate::Disposer::Plugins) it has.
    pub disposers: usize,
    /// State that it can reach has been copied, so its tasks, timers and callbacks no longer run.
    pub sealed: bool,
    /// Its state is to be parked when its calls have ended.
    pub hands_over_state: bool,
    /// How many wait for it to fall idle. Nothing is cached meanwhile, since a cache looks like a running call.
    pub watchers: usize,
    pub retire_started: bool,
    /// How many children and private realms of each name it has made.
    pub counts: BTreeMap<String, u32>,
    pub caches: WeakList<dyn Cache>,
}

/// Returns the state to hand over.
#[derive(Clone)]
pub(crate) struct Keeper {
    pub callback: Handle,
    /// It may be called after the fiber's disposers, and so sees what they change.
    pub is_after_disposers: bool,
}

pub(crate) struct Edge {
    pub key: Key,
    /// Whether it follows the service to each new provider.
    pub rebindable: bool,
    /// The provider that it stays with: always if not rebindable, otherwise only once there is no other.
    pub pin: Option<Arc<Entry>>,
}

impl Record {
    pub fn new(fiber: Arc<Fiber>, spec: Option<Arc<Spec>>, state: FiberState, visibility: Visibility) -> Self {
        Self {
            fiber,
            spec,
            state,
            visibility,
            admission: Admission::Open,
            failure: None,
            crash: None,
            edges: Vec::new(),
            dependents: BTreeSet::new(),
            children: BTreeSet::new(),
            entries: BTreeMap::new(),
            keeper: None,
            disposers: 0,
            sealed: false,
            hands_over_state: false,
            watchers: 0,
            retire_started: false,
            counts: BTreeMap::new(),
            caches: WeakList::default(),
        }
    }

    /// The spec of any fiber but the host's.
    pub fn spec(&self) -> &Arc<Spec> {
        self.spec.as_ref().expect("the host's fiber is never staged or replaced")
    }

    pub fn parent(&self) -> Option<u64> {
        self.spec.as_ref()?.parent
    }

    pub fn is_active(&self) -> bool {
        self.state == FiberState::Active
    }

    pub fn is_published(&self) -> bool {
        matches!(self.visibility, Visibility::Live | Visibility::Leaving)
    }

    /// Whether it will be in the tree if the running swap commits.
    pub fn is_staying(&self) -> bool {
        matches!(self.visibility, Visibility::Live | Visibility::Staged)
    }

    pub fn edge(&self, key: &Key) -> Option<&Edge> {
        self.edges.iter().find(|edge| edge.key == *key)
    }

    /// Whether its state can be copied after its disposers have run.
    pub fn is_copied_last(&self) -> bool {
        self.keeper.as_ref().is_some_and(|keeper| keeper.is_after_disposers)
    }

    pub fn services(&self) -> impl Iterator<Item = &Arc<Entry>> {
        self.entries.values().filter(|entry| entry.collection.is_service())
    }

    /// Brings the flags that callers read without the lock up to date.
    pub fn sync_flags(&self) {
        self.fiber.paused.store(matches!(self.admission, Admission::Draining | Admission::Frozen), SeqCst);
        let open =
            self.is_published() && self.admission == Admission::Open && self.watchers == 0 && !self.retire_started;
        self.fiber.call_count.set_open(open && !self.sealed && !self.fiber.is_superseded());
    }

    pub fn count(&mut self, name: &str) -> u32 {
        let count = self.counts.entry(name.to_owned()).or_default();
        *count += 1;
        *count
    }
}

enum Deferred {
    Drop(#[expect(dead_code, reason = "held until it can be dropped")] Box<dyn Send>),
    Notify(Arc<Event>),
    Wake(Vec<Waker>),
}

impl State {
    pub fn record(&self, uid: u64) -> &Record {
        &self.fibers[&uid]
    }

    pub fn record_mut(&mut self, uid: u64) -> &mut Record {
        self.fibers.get_mut(&uid).expect("a fiber is forgotten only after it has left the tree")
    }

    /// A fiber, then its parent, and so on.
    pub fn lineage(&self, uid: u64) -> impl Iterator<Item = &Record> {
        std::iter::successors(self.fibers.get(&uid), |record| self.fibers.get(&record.parent()?))
    }

    /// Notes that the outcome of the running swap may depend on a collection, if it is a staged fiber that uses it.
    pub fn note_use_by(&mut self, uid: u64, key: &Key) {
        if self.fibers.get(&uid).is_some_and(|record| record.visibility == Visibility::Staged) {
            self.circumstances.add_use(key);
        }
    }

    pub fn drop_later(&mut self, value: impl Send + 'static) {
        self.deferred.push(Deferred::Drop(Box::new(value)));
    }

    pub fn notify_later(&mut self, event: &Arc<Event>) {
        self.deferred.push(Deferred::Notify(event.clone()));
    }

    pub fn release_held(&mut self) {
        let held = std::mem::take(&mut self.held);
        self.deferred.push(Deferred::Wake(held));
    }

    /// Makes `consumer` stay with `provider`'s service, or with none follow whoever provides it.
    pub fn pin(&mut self, consumer: u64, key: &Key, provider: Option<Arc<Entry>>) {
        let Some(record) = self.fibers.get_mut(&consumer) else { return };
        let Some(edge) = record.edges.iter_mut().find(|edge| edge.key == *key) else { return };
        let new_owner = provider.as_ref().map(|entry| entry.fiber.uid);
        let previous = std::mem::replace(&mut edge.pin, provider);
        if let Some(previous) = previous {
            let owner = previous.fiber.uid;
            let still_pinned = record.edges.iter().flat_map(|edge| &edge.pin).any(|pin| pin.fiber.uid == owner);
            let changed = record.fiber.changed.clone();
            if let Some(owner) = self.fibers.get_mut(&owner).filter(|_| !still_pinned) {
                owner.dependents.remove(&consumer);
            }
            self.notify_later(&changed);
            self.drop_later(previous);
        }
        if let Some(owner) = new_owner {
            self.record_mut(owner).dependents.insert(consumer);
        }
    }
}

pub(crate) struct Locked<'a>(Option<MutexGuard<'a, State>>);

impl Shared {
    pub fn lock(&self) -> Locked<'_> {
        Locked(Some(self.state.lock()))
    }

    /// Waits until `ready` has an answer, asking again whenever `event` is notified.
    pub async fn wait<T>(&self, event: &Event, mut ready: impl FnMut(&mut State) -> Option<T>) -> T {
        let mut listener = None;
        loop {
            if let Some(answer) = ready(&mut self.lock()) {
                return answer;
            }
            match listener.take() {
                Some(listener) => listener.await,
                None => listener = Some(event.listen()),
            }
        }
    }
}

impl Deref for Locked<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        self.0.as_ref().expect("held until dropped")
    }
}

impl DerefMut for Locked<'_> {
    fn deref_mut(&mut self) -> &mut State {
        self.0.as_mut().expect("held until dropped")
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        let deferred = std::mem::take(&mut self.deferred);
        self.0 = None;
        for work in deferred {
            match work {
                Deferred::Drop(_) => {}
                Deferred::Notify(event) => drop(event.notify(usize::MAX)),
                Deferred::Wake(wakers) => wakers.into_iter().for_each(Waker::wake),
            }
        }
    }
}

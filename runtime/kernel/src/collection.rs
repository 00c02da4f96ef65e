//! Keyed collections: the one mechanism behind services, listeners and registries.

use crate::binding::{Cache, WeakList};
use crate::state::{Record, State, Visibility};
use crate::{Contract, Fault, FaultKind, Fiber, FiberState, Handle, Realms, Value};
use event_listener::Event;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

/// What a collection holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// At most one provider.
    Service,
    /// Listeners.
    Event,
    /// Values, each under its own key.
    Registry,
}

#[derive(Clone, Debug, Eq, PartialOrd, Ord)]
pub(crate) struct Key {
    pub kind: Kind,
    pub name: Arc<str>,
    /// Only services have realms.
    pub realm: Option<Arc<str>>,
    /// Of all the above: a swap looks each key up many times.
    hash: u64,
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.hash == other.hash && self.kind == other.kind && self.name == other.name && self.realm == other.realm
    }
}

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.hash);
    }
}

impl Key {
    pub fn new(kind: Kind, name: &str, realms: &Realms) -> Self {
        let realm: Option<Arc<str>> =
            realms.get(name).filter(|_| kind == Kind::Service).map(|realm| realm.as_str().into());
        Self { hash: FxBuildHasher.hash_one((kind, name, &realm)), kind, name: name.into(), realm }
    }

    pub fn service(name: &str, realms: &Realms) -> Self {
        Self::new(Kind::Service, name, realms)
    }

    pub fn event(name: &str) -> Self {
        Self::new(Kind::Event, name, &Realms::new())
    }

    pub fn is_service(&self) -> bool {
        self.kind == Kind::Service
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", self.name)?;
        self.realm.iter().try_for_each(|realm| write!(f, " in realm `{realm}`"))
    }
}

/// One registration.
pub struct Entry {
    pub(crate) effect: u64,
    pub(crate) fiber: Arc<Fiber>,
    pub(crate) collection: Key,
    pub(crate) key: Arc<str>,
    pub(crate) priority: i32,
    /// The service or listener.
    pub(crate) target: Option<Handle>,
    pub(crate) value: Value,
    pub(crate) contract: Option<Arc<Contract>>,
    pub(crate) realms: Arc<Realms>,
    pub(crate) tag: Arc<str>,
    /// For a listener that runs once, whether it has.
    pub(crate) spent: Option<AtomicBool>,
    /// For a listener, whether it was registered for a waterfall, and so had to be declared.
    pub(crate) intercepts: bool,
}

impl Entry {
    /// Its key in a registry.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// Its value in a registry.
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// The service or listener.
    pub fn target(&self) -> Option<&Handle> {
        self.target.as_ref()
    }

    /// The fiber that it belongs to.
    pub fn owner(&self) -> &Arc<Fiber> {
        &self.fiber
    }

    /// The tag of the context that registered it.
    pub fn tag(&self) -> &str {
        &self.tag
    }

    /// What a service says about its methods.
    pub fn contract(&self) -> Option<&Arc<Contract>> {
        self.contract.as_ref()
    }

    pub(crate) fn rank(&self) -> Rank {
        (Reverse(self.priority), self.fiber.id.clone(), self.effect)
    }
}

type Rank = (Reverse<i32>, Arc<str>, u64);

#[derive(Default)]
pub(crate) struct Collection {
    pub entries: BTreeMap<Rank, Arc<Entry>>,
    /// Services and registry entries by key. One key has several only under different tags, or during a swap.
    pub by_key: HashMap<Arc<str>, SmallVec<[Arc<Entry>; 1]>>,
    /// The fibers that inject this service.
    pub wanters: BTreeSet<u64>,
    /// The fibers that declare that they provide this service or intercept this waterfall.
    pub declarers: BTreeSet<u64>,
    /// What the holders of handles to this service expect of it.
    pub users: WeakList<User>,
    pub caches: WeakList<dyn Cache>,
    /// Changes whenever the live entries may have.
    pub version: u64,
    pub changed: Arc<Event>,
}

pub(crate) struct User {
    pub fiber: u64,
    pub contract: Arc<Contract>,
}

/// Which side of the running swap someone looks at.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum View {
    Live,
    Staged,
}

impl View {
    pub fn of(viewer: &Record) -> Self {
        if viewer.visibility == Visibility::Staged { Self::Staged } else { Self::Live }
    }

    pub fn includes(self, record: &Record) -> bool {
        match self {
            Self::Live => record.is_published(),
            Self::Staged => record.is_staying(),
        }
    }
}

impl State {
    pub fn collection_mut(&mut self, key: &Key) -> &mut Collection {
        if self.collections.len() == self.collections.capacity() && !self.collections.contains_key(key) {
            self.collections.retain(|_, collection| collection.is_used());
            self.collections.reserve(self.collections.len());
        }
        self.collections.entry(key.clone()).or_default()
    }

    pub fn entries(&self, key: &Key, view: View) -> impl Iterator<Item = &Arc<Entry>> + use<'_> {
        let entries = self.collections.get(key).into_iter().flat_map(|collection| collection.entries.values());
        entries.filter(move |entry| view.includes(self.record(entry.fiber.uid)))
    }

    /// The entry of the service's active provider.
    pub fn provider(&self, key: &Key, view: View) -> Option<&Arc<Entry>> {
        self.entries(key, view).find(|entry| self.record(entry.fiber.uid).is_active())
    }

    pub fn wanters(&self, key: &Key) -> Vec<u64> {
        self.collections.get(key).map(|collection| collection.wanters.iter().copied().collect()).unwrap_or_default()
    }

    pub fn declarers(&self, key: &Key, view: View) -> impl Iterator<Item = &Record> + use<'_> {
        let declarers = self.collections.get(key).into_iter().flat_map(|collection| &collection.declarers);
        declarers.map(|uid| self.record(*uid)).filter(move |record| view.includes(record))
    }

    /// A waterfall does not go on without a plugin that declares it.
    pub fn check_gates(&self, key: &Key, view: View) -> Result<(), Fault> {
        let absent = |record: &&Record| {
            !matches!(record.state, FiberState::Active | FiberState::Loading)
                && !self
                    .lineage(record.fiber.uid)
                    .any(|record| record.spec.as_ref().is_some_and(|spec| spec.row.optional))
        };
        let Some(gate) = self.declarers(key, view).find(absent) else { return Ok(()) };
        let cause =
            gate.failure.as_ref().map_or("is waiting for a service".into(), |why| format!("has failed ({why})"));
        Err(Fault::new(FaultKind::Unavailable, format!("{key} cannot go on without {}, which {cause}", gate.fiber)))
    }

    /// Why a provider with this contract would break someone who holds a handle to the service and keeps running.
    pub fn clash(&self, key: &Key, contract: &Contract) -> Option<String> {
        self.collections.get(key)?.users.iter().find_map(|user| {
            let holder = self.fibers.get(&user.fiber).filter(|record| record.is_staying())?;
            let cause = user.contract.served_by(contract).err()?;
            Some(format!("it would break {}: {cause}", holder.fiber))
        })
    }

    /// The entry that already has the key that `owner` wants, now or once the running swap commits.
    pub fn rival(&self, owner: &Record, key: &Key, name: &str, tag: &str) -> Option<&Arc<Entry>> {
        self.collections.get(key)?.by_key.get(name)?.iter().find(|entry| {
            let other = self.record(entry.fiber.uid);
            let coexist = (owner.is_staying() && other.is_staying()) || (owner.is_published() && other.is_published());
            (coexist || entry.fiber.uid == owner.fiber.uid) && (key.is_service() || *entry.tag == *tag)
        })
    }

    pub fn insert_entry(&mut self, entry: &Arc<Entry>) {
        let collection = self.collection_mut(&entry.collection);
        collection.entries.insert(entry.rank(), entry.clone());
        if entry.collection.kind != Kind::Event {
            collection.by_key.entry(entry.key.clone()).or_default().push(entry.clone());
        }
        let owner = self.record_mut(entry.fiber.uid);
        owner.entries.insert(entry.effect, entry.clone());
        if owner.is_published() {
            self.publish(&entry.collection);
        }
    }

    /// The caller keeps `entry`, so nothing is dropped under the lock.
    pub fn remove_entry(&mut self, entry: &Arc<Entry>) {
        let collection = self.collection_mut(&entry.collection);
        collection.entries.remove(&entry.rank());
        if let Some(namesakes) = collection.by_key.get_mut(&entry.key) {
            namesakes.retain(|other| !Arc::ptr_eq(other, entry));
            if namesakes.is_empty() {
                collection.by_key.remove(&entry.key);
            }
        }
        let Some(owner) = self.fibers.get_mut(&entry.fiber.uid) else { return };
        owner.entries.remove(&entry.effect);
        if owner.is_published() {
            self.publish(&entry.collection);
        }
    }

    /// Tells the collection's users that its live entries have changed.
    pub fn publish(&mut self, key: &Key) {
        self.invalidate(key);
        let Some(collection) = self.collections.get_mut(key) else { return };
        collection.version = crate::fiber::next_uid();
        if Arc::strong_count(&collection.changed) > 1 {
            let changed = collection.changed.clone();
            self.notify_later(&changed);
        }
    }

    /// Sends the collection's next callers to the lock, and so ends the leases that caches hold.
    pub fn invalidate(&mut self, key: &Key) {
        if let Some(collection) = self.collections.get_mut(key) {
            let caches = std::mem::take(&mut collection.caches);
            self.clear_caches(&caches);
        }
    }

    pub fn clear_caches(&mut self, caches: &WeakList<dyn Cache>) {
        for cache in caches.iter() {
            let stale = cache.clear();
            self.drop_later((stale, cache));
        }
    }

    /// The collections that a fiber has entries in or declares, some more than once.
    pub fn keys_of(&self, uid: u64) -> impl Iterator<Item = &Key> {
        let record = self.record(uid);
        let declared = record.spec.iter().flat_map(|spec| &spec.declares);
        record.entries.values().map(|entry| &entry.collection).chain(declared)
    }

    /// The names of the services that are provided or declared, for suggestions.
    pub fn service_names(&self) -> impl Iterator<Item = &str> {
        let known = |collection: &Collection| !collection.entries.is_empty() || !collection.declarers.is_empty();
        self.collections.iter().filter(move |(key, all)| key.is_service() && known(all)).map(|(key, _)| &*key.name)
    }
}

impl Collection {
    fn is_used(&self) -> bool {
        let watched = Arc::strong_count(&self.changed) > 1 || !self.users.is_empty() || !self.caches.is_empty();
        watched || !self.entries.is_empty() || !self.wanters.is_empty() || !self.declarers.is_empty()
    }
}

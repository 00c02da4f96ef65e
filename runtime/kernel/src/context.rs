//! A fiber's way to register things and to reach what others have registered.

use crate::collection::{Key, User, View};
use crate::effect::Cleanup;
use crate::plugin::Spec;
use crate::state::{Keeper, Record, Shared, State, Visibility};
use crate::{Binding, Config, Contract, Effect, Entry, Failure, Fault, FaultKind, Fiber, FiberState, Handle, Kind};
use crate::{Disposer, Plugin, Realms, Row, Value, did_you_mean};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

/// Each listener of a waterfall adds stack frames to every dispatch.
const MAX_INTERCEPTORS: usize = 128;
/// A plugin that mounts itself must not go on for ever.
const MAX_CHILD_DEPTH: usize = 32;

/// Which listeners and entries a context's dispatches and reads reach.
#[derive(Clone)]
pub enum Filter {
    /// Those without a tag, and those whose tag is this one or a `/`-separated prefix of it.
    Tag(Arc<str>),
    /// Those registered in the same realm of this service.
    Realm(Arc<str>),
}

/// A fiber, the effect that its registrations go into, and its realms, tag and filter.
#[derive(Clone)]
pub struct Context {
    pub(crate) fiber: Arc<Fiber>,
    pub(crate) group: u64,
    pub(crate) realms: Arc<Realms>,
    pub(crate) tag: Arc<str>,
    pub(crate) filter: Option<Filter>,
}

/// Something to put into a collection.
pub enum Registration<'a> {
    /// A service.
    Service {
        /// What answers its methods.
        object: Handle,
        /// What it says about them.
        contract: Option<Arc<Contract>>,
    },
    /// A listener.
    Listener {
        /// What is called.
        callback: Handle,
        /// Higher runs earlier.
        priority: i32,
        /// It is removed just before its first call.
        once: bool,
        /// The event is a waterfall or another gate, which the plugin must declare.
        intercepts: bool,
    },
    /// An entry of a registry.
    Value {
        /// Unique among the entries with the same tag.
        key: &'a str,
        /// What readers get.
        value: Value,
        /// Higher comes earlier.
        priority: i32,
    },
}

impl Context {
    pub(crate) fn new(fiber: Arc<Fiber>, realms: Arc<Realms>, tag: Arc<str>) -> Self {
        Self { group: fiber.uid, fiber, realms, tag, filter: None }
    }

    /// The fiber that it belongs to.
    pub fn fiber(&self) -> &Arc<Fiber> {
        &self.fiber
    }

    pub(crate) fn shared(&self) -> &Arc<Shared> {
        &self.fiber.shared
    }

    /// A context in which `service` lives in another realm: a shared one by `label`, or else a private one.
    pub fn isolate(&self, service: &str, label: Option<&str>) -> Result<Self, Fault> {
        let realm = match label {
            Some(label) => crate::shared_realm(label),
            None => format!("private:{}#{}", self.fiber.id, self.own_record(&mut self.shared().lock())?.count("")),
        };
        let mut isolated = self.clone();
        Arc::make_mut(&mut isolated.realms).insert(service.to_owned(), realm);
        Ok(isolated)
    }

    /// A context whose listeners, entries and children carry `tag`.
    pub fn tagged(&self, tag: &str) -> Self {
        Self { tag: tag.into(), ..self.clone() }
    }

    /// A context whose dispatches and reads pass `filter`.
    pub fn filtered(&self, filter: Filter) -> Self {
        Self { filter: Some(filter), ..self.clone() }
    }

    pub(crate) fn admits(&self, entry: &Entry) -> bool {
        match &self.filter {
            None => true,
            Some(Filter::Realm(service)) => self.realms.get(&**service) == entry.realms.get(&**service),
            Some(Filter::Tag(tag)) => {
                let rest = tag.strip_prefix(&*entry.tag);
                entry.tag.is_empty() || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
            }
        }
    }

    /// Of entries with one key, the nearest tag shadows the others; without a tag filter, the untagged one does.
    pub(crate) fn closeness(&self, entry: &Entry) -> isize {
        let length = entry.tag.len() as isize;
        if matches!(self.filter, Some(Filter::Tag(_))) { length } else { -length }
    }

    /// Starts an effect that owns whatever is registered through the returned context.
    pub fn group(&self, label: &str) -> Result<(Self, Effect), Fault> {
        let effect = self.add_effect(&mut self.shared().lock(), label.into(), || Cleanup::Group)?;
        Ok((Self { group: effect.id, ..self.clone() }, effect))
    }

    /// Calls `disposer` when this context's effect or fiber is disposed.
    pub fn defer(&self, label: &str, disposer: Handle, kind: Disposer) -> Result<Effect, Fault> {
        let mut state = self.shared().lock();
        let effect = self.add_effect(&mut state, label.into(), || Cleanup::Call(disposer.clone(), kind))?;
        self.own_record(&mut state)?.disposers += usize::from(kind == Disposer::Plugins);
        Ok(effect)
    }

    /// The folder of the file that its row's code came from.
    pub fn folder(&self) -> Option<std::path::PathBuf> {
        let row = self.shared().lock().lineage(self.fiber.uid).filter_map(|record| record.spec.clone()).last()?;
        row.row.plugin.folder()
    }

    /// Names the callback that returns the state to hand to the next build. With `is_after_disposers` it may be called
    /// once those have run, and a fiber that has any stops before its successor starts.
    pub fn keep(&self, callback: Handle, is_after_disposers: bool) -> Result<(), Fault> {
        let mut state = self.shared().lock();
        let record = self.own_record(&mut state)?;
        if !record.fiber.manifest.state || record.keeper.is_some() {
            return Err(invalid(format!("{} can hand over one state, and must declare that it does", self.fiber)));
        }
        record.keeper = Some(Keeper { callback: callback.clone(), is_after_disposers });
        Ok(())
    }

    /// Adds to the service, event or registry `name`.
    pub fn register(&self, name: &str, registration: Registration<'_>) -> Result<Effect, Fault> {
        let (kind, needs_declaring, label) = match &registration {
            Registration::Service { .. } => (Kind::Service, true, format!("service {name}")),
            Registration::Listener { intercepts: true, .. } => (Kind::Event, true, format!("interceptor {name}")),
            Registration::Listener { .. } => (Kind::Event, false, format!("listener {name}")),
            Registration::Value { key, .. } => (Kind::Registry, false, format!("entry {name}[{key}]")),
        };
        let entry = Arc::new(self.entry(Key::new(kind, name, &self.realms), registration));
        let key = &entry.collection;

        let mut state = self.shared().lock();
        self.own_record(&mut state)?;
        let owner = state.record(self.fiber.uid);
        if needs_declaring {
            self.check_declared(&state, key)?;
        }
        if let Some(rival) = state.rival(owner, key, &entry.key, &entry.tag) {
            let cause = match kind {
                Kind::Service => format!("service {key} is already provided by {}", rival.fiber),
                _ => format!("{key} already has an entry `{}`, from {}", entry.key, rival.fiber),
            };
            state.note_use_by(self.fiber.uid, key);
            return Err(invalid(cause));
        }
        if let Some(cause) =
            entry.contract.as_ref().filter(|_| owner.is_staying()).and_then(|own| state.clash(key, own))
        {
            return Err(invalid(format!("cannot provide {key}: {cause}")));
        }
        if kind == Kind::Event && needs_declaring && state.entries(key, View::of(owner)).count() >= MAX_INTERCEPTORS {
            state.note_use_by(self.fiber.uid, key);
            return Err(invalid(format!("{key} already has {MAX_INTERCEPTORS} interceptors, which is the limit")));
        }
        let effect = self.add_effect_as(&mut state, entry.effect, label, || Cleanup::Entry(entry.clone()))?;
        state.insert_entry(&entry);
        if self.fiber.is_paused() {
            state.pause.keys.insert(key.clone());
        }
        if kind == Kind::Service {
            self.shared().announce(&mut state, &entry);
        }
        Ok(effect)
    }

    fn entry(&self, collection: Key, registration: Registration<'_>) -> Entry {
        let blank = Entry {
            effect: crate::fiber::next_uid(),
            fiber: self.fiber.clone(),
            collection,
            key: Arc::default(),
            priority: 0,
            target: None,
            value: Value::default(),
            contract: None,
            realms: self.realms.clone(),
            tag: self.tag.clone(),
            spent: None,
            intercepts: false,
        };
        match registration {
            Registration::Service { object, contract } => Entry { target: Some(object), contract, ..blank },
            Registration::Listener { callback, priority, once, intercepts } => {
                Entry { target: Some(callback), priority, spent: once.then(AtomicBool::default), intercepts, ..blank }
            }
            Registration::Value { key, value, priority } => Entry { key: key.into(), value, priority, ..blank },
        }
    }

    /// A library's manifest must tell all that it can do to others, so a row declares for its children too. What
    /// stays in a realm that the plugin made itself needs no declaring, and neither does a child's own service: an inner
    /// block has nowhere to declare one.
    fn check_declared(&self, state: &State, key: &Key) -> Result<(), Fault> {
        for record in state.lineage(self.fiber.uid) {
            let Some(spec) = &record.spec else { break };
            let outside = key.is_service() && Key::service(&key.name, &spec.row.realms) != *key;
            if outside || spec.declares.contains(key) || (key.is_service() && spec.parent.is_some()) {
                continue;
            }
            let (verb, attribute) =
                if key.is_service() { ("provide", "provides") } else { ("intercept", "intercepts") };
            let near = did_you_mean(&key.name, spec.declares.iter().map(|declared| &*declared.name));
            let fiber = &record.fiber;
            return Err(invalid(format!(
                "{fiber} may not {verb} {key}: it is not in the plugin's `{attribute}`{near}"
            )));
        }
        Ok(())
    }

    /// Opens an event or a registry.
    pub fn open(&self, kind: Kind, name: &str) -> Binding {
        Binding { context: self.clone(), key: Key::new(kind, name, &self.realms), injector: None, _user: None }
    }

    /// Opens a service that this fiber or an ancestor injected or provides; if `optional`, any service, present or not.
    pub fn service(&self, name: &str, contract: Option<Arc<Contract>>, optional: bool) -> Result<Binding, Fault> {
        let mut binding = self.open(Kind::Service, name);
        let key = &binding.key;
        let mut state = self.shared().lock();
        let view = View::of(self.own_record(&mut state)?);
        state.note_use_by(self.fiber.uid, key);
        let lineage = || state.lineage(self.fiber.uid);
        let injector = lineage().find(|record| record.edge(key).is_some()).map(|record| record.fiber.uid);
        let own = |record: &Record| record.services().any(|entry| entry.collection == *key);
        if injector.is_none() && !optional && !self.fiber.id.is_empty() && !lineage().any(own) {
            let injected = lineage().flat_map(|record| &record.edges).map(|edge| &*edge.key.name);
            return Err(invalid(format!("{} does not inject {key}{}", self.fiber, did_you_mean(name, injected))));
        }
        if let Some(contract) = contract {
            let pinned = injector.and_then(|uid| state.record(uid).edge(key)?.pin.as_ref());
            if let Some(offered) = pinned.or(state.provider(key, view)).and_then(|entry| entry.contract.as_ref()) {
                contract.served_by(offered).map_err(invalid)?;
            }
            let user = Arc::new(User { fiber: self.fiber.uid, contract });
            state.collection_mut(key).users.push(Arc::downgrade(&user));
            binding._user = Some(user);
        }
        drop(state);
        binding.injector = injector;
        Ok(binding)
    }

    /// Mounts a child, which starts after this call has returned and goes with this context's effect or fiber.
    pub fn mount(&self, plugin: Arc<dyn Plugin>, config: &str) -> Result<Child, Fault> {
        let mut state = self.shared().lock();
        let name = &plugin.manifest().name;
        let id = format!("{}/{name}#{}", self.fiber.id, self.own_record(&mut state)?.count(name));
        if state.lineage(self.fiber.uid).count() > MAX_CHILD_DEPTH {
            return Err(invalid(format!("cannot mount `{name}`: children nest at most {MAX_CHILD_DEPTH} deep")));
        }
        let row =
            Row { config: Config::Json(config.into()), realms: self.realms.clone(), ..Row::new(&id, plugin.clone()) };
        let spec = Spec::new(row, Some(self.fiber.uid), self.tag.clone(), None);
        let effect = self.add_effect(&mut state, format!("child {id}"), || Cleanup::Child(spec.clone()))?;
        state.inbox.mounts.push(spec.clone());
        state.notify_later(&self.shared().inbox_changed);
        Ok(Child { effect, spec: Arc::downgrade(&spec) })
    }

    fn own_record<'a>(&self, state: &'a mut State) -> Result<&'a mut Record, Fault> {
        state.fibers.get_mut(&self.fiber.uid).ok_or_else(|| Fault::disposed(&self.fiber))
    }
}

fn invalid(message: String) -> Fault {
    Fault::new(FaultKind::Invalid, message)
}

/// A mounted child plugin.
pub struct Child {
    /// Disposing this unmounts it.
    pub effect: Effect,
    spec: std::sync::Weak<Spec>,
}

impl Child {
    /// Waits until the child has started, has failed, or has nothing to do but wait for a service.
    pub fn ready(&self) -> impl Future<Output = Result<FiberState, Failure>> + Send + use<> {
        let (shared, spec) = (self.effect.shared.clone(), self.spec.upgrade());
        async move {
            let Some(spec) = spec else { return Ok(FiberState::Disposed) };
            let settled = |state: &mut State| {
                let parent = spec
                    .parent
                    .and_then(|uid| state.fibers.get(&uid))
                    .filter(|parent| parent.visibility != Visibility::Gone);
                let Some(parent) = parent.filter(|_| !spec.is_unmounted()) else {
                    return Some(Ok(FiberState::Disposed));
                };
                let outcome = spec.outcome.lock().clone();
                if outcome.is_none() && parent.state == FiberState::Loading {
                    state.inbox.child_awaited = true;
                    state.notify_later(&shared.inbox_changed);
                }
                outcome
            };
            shared.wait(&spec.settled, settled).await
        }
    }
}

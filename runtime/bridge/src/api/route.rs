//! Handles to services, events and registries.

use super::{holding, once_admitted, unknown_method};
use crate::codec::{self, Ref};
use crate::hazard::{self, Cached, Hold};
use crate::object::Object;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use std::task::Waker;
use tenon_kernel::{Binding, Cache, Callable, Entry, Fault, Handle, Mode, Outcome, Request, Snapshot, Step, Value};

pub(crate) struct Route {
    pub cached: Cached,
    pub binding: Binding,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Service,
    Event(Mode),
    Registry,
}

impl Route {
    pub fn service(binding: Binding) -> Self {
        Self { cached: Cached::new(), binding, kind: Kind::Service }
    }

    pub fn event(binding: Binding, mode: Mode) -> Self {
        Self { kind: Kind::Event(mode), ..Self::service(binding) }
    }

    pub fn registry(binding: Binding) -> Self {
        Self { kind: Kind::Registry, ..Self::service(binding) }
    }

    pub fn into_handle(self) -> Handle {
        let object = Arc::new(Object::Route(self));
        if let Object::Route(route) = &*object {
            route.binding.attach(Arc::downgrade(&(object.clone() as Arc<dyn Cache>)));
        }
        object
    }

    pub fn is_service(&self) -> bool {
        self.kind == Kind::Service
    }

    #[inline]
    pub fn mode(&self) -> Option<Mode> {
        if let Kind::Event(mode) = self.kind { Some(mode) } else { None }
    }

    /// Whether each call goes to a snapshot of the whole collection, which can then be cached.
    #[inline]
    pub fn takes_snapshots(&self) -> bool {
        self.kind != Kind::Registry
    }

    /// Starts a call without the cache. `default` ends a waterfall.
    pub fn start(&self, request: &Request<'_>, default: Option<Handle>, waker: &Waker) -> Step {
        if self.kind == Kind::Registry {
            return self.read_registry(request, waker).unwrap_or_else(|fault| Step::Done(Err(fault)));
        }
        self.with_snapshot(None, waker, |snapshot| {
            holding(Hold::Snapshot(snapshot.clone()), || self.call_on(&snapshot, request, default, waker))
        })
    }

    /// Calls the service or dispatches the event.
    #[inline]
    pub fn call_on(
        &self,
        snapshot: &Arc<Snapshot>,
        request: &Request<'_>,
        default: Option<Handle>,
        waker: &Waker,
    ) -> Step {
        match (self.kind, snapshot.entries().first().and_then(|entry| entry.target())) {
            (Kind::Event(mode), _) if request.method.is_empty() => snapshot.dispatch(mode, request, default, waker),
            (Kind::Event(_), first) => Step::Done(match request.method {
                "heard" => Ok(codec::encode(&first.is_some(), Vec::new())),
                other => Err(unknown_method("an event", other, &["heard"])),
            }),
            (_, Some(provider)) => provider.call(request, waker),
            (_, None) => Step::Done(Err(codec::invalid("the service has nothing to call"))),
        }
    }

    fn with_snapshot(&self, key: Option<&str>, waker: &Waker, then: impl FnOnce(Arc<Snapshot>) -> Step) -> Step {
        once_admitted(self.binding.resolve(key, hazard::nesting(), waker, None), then)
    }

    fn read_registry(&self, request: &Request<'_>, waker: &Waker) -> Result<Step, Fault> {
        #[derive(Deserialize)]
        struct Read<'a> {
            key: Option<&'a str>,
        }
        #[derive(Deserialize)]
        struct Changed {
            version: u64,
        }
        Ok(match request.method {
            "read" => {
                let key = codec::decode::<Option<Read<'_>>>(request.bytes)?.and_then(|read| read.key);
                self.with_snapshot(key, waker, |snapshot| Step::Done(Ok(Reading(snapshot).into_value())))
            }
            "changed" => {
                let changed = self.binding.changed(codec::decode::<Changed>(request.bytes)?.version);
                Step::start(waker, async move { Ok(codec::encode(&changed.await, Vec::new())) })
            }
            other => return Err(unknown_method("a registry", other, &["read", "changed"])),
        })
    }
}

/// The entries that one read found. Their owners keep running until it is released, so their handles work.
struct Reading(Arc<Snapshot>);

impl Reading {
    fn into_value(self) -> Value {
        #[derive(Serialize)]
        struct Listed<'a> {
            key: &'a str,
            owner: &'a str,
            tag: &'a str,
        }
        #[derive(Serialize)]
        struct Found<'a> {
            version: u64,
            entries: Vec<Listed<'a>>,
            values: Ref,
        }
        fn listed(entry: &Arc<Entry>) -> Listed<'_> {
            Listed { key: entry.key(), owner: entry.owner().id(), tag: entry.tag() }
        }
        let snapshot = self.0.clone();
        let entries = snapshot.entries().iter().map(listed).collect();
        codec::encode(&Found { version: snapshot.version(), entries, values: Ref { index: 0 } }, vec![Arc::new(self)])
    }

    fn value(&self, request: &Request<'_>) -> Outcome {
        let index: usize = codec::decode(request.bytes)?;
        let entry = self.0.entries().get(index).ok_or_else(|| codec::invalid(format!("there is no entry {index}")))?;
        Ok(entry.value().clone())
    }
}

impl Callable for Reading {
    fn call(&self, request: &Request<'_>, _: &Waker) -> Step {
        Step::Done(self.value(request))
    }
}

//! The context's methods, and the effects that they return.

use super::{Borrowed, Route, unknown_method};
use crate::codec::{self, Ref, invalid};
use crate::foreign::Foreign;
use crate::module::{Code, Module};
use crate::object::Object;
use crate::plugin::ForeignPlugin;
use serde::{Deserialize, Serialize};
use std::sync::{Arc, Weak};
use std::task::Waker;
use tenon_abi::manifest::{Manifest, NAME_RULE, is_name};
use tenon_kernel::{
    Callable, Child, Context, Contract, Disposer, Effect, Fault, FaultKind, Filter, Handle, Kind, Mode,
};
use tenon_kernel::{Outcome, Registration, Request, Step, Value};

/// A kernel context in the hands of one library. It does not keep that library, which may well keep it in a static.
#[derive(Clone)]
pub(crate) struct PluginContext {
    pub inner: Context,
    pub module: Weak<Module>,
    pub code: Weak<Code>,
}

const METHODS: &[&str] = &[
    "provide",
    "listen",
    "add",
    "defer",
    "keep",
    "mount",
    "group",
    "service",
    "available",
    "event",
    "registry",
    "isolate",
    "tag",
    "filter",
    "adopt",
    "id",
    "folder",
];

/// The arguments of all the context's methods. Each takes a few.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Args<'a> {
    name: &'a str,
    label: Option<&'a str>,
    key: &'a str,
    tag: Option<&'a str>,
    realm: Option<&'a str>,
    mode: Option<EventMode>,
    contract: Option<&'a str>,
    manifest: &'a str,
    config: Option<&'a str>,
    priority: i32,
    once: bool,
    gate: bool,
    cancels: bool,
    last: bool,
    optional: bool,
    rebindable: bool,
    object: Option<Ref>,
    value: Option<rmpv::Value>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum EventMode {
    Emit,
    Parallel,
    Serial,
    Bail,
    Waterfall,
}

impl<'a> Args<'a> {
    fn name(&self) -> Result<&'a str, Fault> {
        Some(self.name)
            .filter(|name| is_name(name))
            .ok_or_else(|| invalid(format!("{:?} is no name; expected {NAME_RULE}", self.name)))
    }

    fn object(&self, request: &Request<'_>) -> Result<Handle, Fault> {
        self.object.ok_or_else(|| invalid(format!("`{}` needs an `object`", request.method)))?.get(request)
    }

    fn contract(&self) -> Option<Arc<Contract>> {
        let described = self.contract.is_some() || self.rebindable;
        described.then(|| crate::schemas::contract(self.contract.unwrap_or("null"), self.rebindable))
    }
}

impl PluginContext {
    pub fn new(inner: Context, module: &Arc<Module>) -> Self {
        Self { inner, module: Arc::downgrade(module), code: module.code() }
    }

    pub fn into_handle(self) -> Handle {
        Arc::new(Object::Context(self))
    }

    fn derived(&self, inner: Context) -> Handle {
        Self { inner, module: self.module.clone(), code: self.code.clone() }.into_handle()
    }

    /// The object that a registration is about.
    fn registered(&self, args: &Args<'_>, request: &Request<'_>) -> Result<Handle, Fault> {
        let object = args.object(request)?;
        let own = object.owner().is_none_or(|owner| Arc::ptr_eq(owner, self.inner.fiber()));
        Ok(if own { object } else { Arc::new(Borrowed(object)) })
    }

    pub fn call(&self, request: &Request<'_>) -> Outcome {
        let context = &self.inner;
        let args = codec::decode::<Option<Args<'_>>>(request.bytes)?.unwrap_or_default();
        let Args { priority, once, .. } = args;
        let register = |registration| {
            context.register(args.name()?, registration).map(|effect| Registered::Effect(effect).into_handle())
        };
        Ok(codec::handle(match request.method {
            "provide" => {
                register(Registration::Service { object: self.registered(&args, request)?, contract: args.contract() })?
            }
            "listen" => {
                let (callback, intercepts) =
                    (self.registered(&args, request)?, args.gate || args.mode == Some(EventMode::Waterfall));
                register(Registration::Listener { callback, priority, once, intercepts })?
            }
            "add" if request.handles.iter().any(|handle| Foreign::of(handle).is_some_and(Foreign::is_running)) => {
                return Err(invalid(
                    "an entry cannot hold a stream, or its plugin could never retire; hold a callback that returns one",
                ));
            }
            "add" => {
                let value = args.value.as_ref().unwrap_or(&rmpv::Value::Nil);
                let handles = super::entry::callbacks(context, args.name, args.key, value, request.handles);
                register(Registration::Value { key: args.key, value: codec::encode(value, handles), priority })?
            }
            "defer" => {
                let kind = if args.cancels { Disposer::Cancels } else { Disposer::Plugins };
                let effect = context.defer(args.label.unwrap_or("disposer"), self.registered(&args, request)?, kind)?;
                Registered::Effect(effect).into_handle()
            }
            "mount" => Registered::Child(self.mount(&args, request)?).into_handle(),
            "service" => Route::service(context.service(args.name()?, args.contract(), args.optional)?).into_handle(),
            "registry" => Route::registry(context.open(Kind::Registry, args.name()?)).into_handle(),
            "event" => {
                let mode = match args.mode.unwrap_or(EventMode::Emit) {
                    EventMode::Emit => Mode::Emit,
                    EventMode::Parallel => Mode::Parallel,
                    EventMode::Serial | EventMode::Bail => Mode::FirstAnswer,
                    EventMode::Waterfall => Mode::Waterfall,
                };
                Route::event(context.open(Kind::Event, args.name()?), mode).into_handle()
            }
            "isolate" => self.derived(context.isolate(args.name()?, args.label)?),
            "tag" => self.derived(context.tagged(args.tag.unwrap_or_default())),
            "filter" => self.derived(context.filtered(match args.realm {
                Some(service) => Filter::Realm(service.into()),
                None => Filter::Tag(args.tag.unwrap_or_default().into()),
            })),
            "adopt" => match Object::of(&args.object(request)?) {
                Some(Object::Context(caller)) => self.derived(caller.inner.clone()),
                _ => return Err(invalid("only a context can be adopted")),
            },
            _ => return self.answer(&args, request),
        }))
    }

    /// The methods whose result is not just one handle.
    fn answer(&self, args: &Args<'_>, request: &Request<'_>) -> Outcome {
        #[derive(Serialize)]
        struct Group {
            context: Ref,
            effect: Ref,
        }
        match request.method {
            "group" => {
                let (context, effect) = self.inner.group(args.label.unwrap_or("effect"))?;
                let handles = vec![self.derived(context), Registered::Effect(effect).into_handle()];
                Ok(codec::encode(&Group { context: Ref { index: 0 }, effect: Ref { index: 1 } }, handles))
            }
            "keep" => self.inner.keep(self.registered(args, request)?, args.last).map(|()| Value::default()),
            "available" => match Object::of(&args.object(request)?) {
                Some(Object::Route(route)) => Ok(codec::encode(&route.binding.is_available(), Vec::new())),
                _ => Err(invalid("only a service can be available")),
            },
            "id" => Ok(codec::encode(&self.inner.fiber().id(), Vec::new())),
            "folder" => {
                let folder = self.inner.folder().ok_or_else(|| {
                    Fault::new(FaultKind::Unavailable, "a plugin that is linked into its host has no folder")
                })?;
                let text = folder.to_str().ok_or_else(|| invalid(format!("{} is not UTF-8", folder.display())))?;
                Ok(codec::encode(&text, Vec::new()))
            }
            other => Err(unknown_method("a context", other, METHODS)),
        }
    }

    fn mount(&self, args: &Args<'_>, request: &Request<'_>) -> Result<Child, Fault> {
        let manifest = Manifest::parse(args.manifest.as_bytes())
            .map_err(|error| invalid(format!("that is no plugin: {error}")))?;
        let module =
            self.module.upgrade().ok_or_else(|| Fault::new(FaultKind::Disposed, "the library is being unloaded"))?;
        let plugin = ForeignPlugin::child(args.object(request)?, module, &manifest);
        self.inner.mount(Arc::new(plugin), args.config.unwrap_or("null"))
    }
}

enum Registered {
    Effect(Effect),
    Child(Child),
}

impl Registered {
    fn into_handle(self) -> Handle {
        Arc::new(self)
    }
}

impl Callable for Registered {
    fn call(&self, request: &Request<'_>, waker: &Waker) -> Step {
        match (request.method, self) {
            ("dispose", Self::Effect(effect) | Self::Child(Child { effect, .. })) => {
                let disposed = effect.dispose();
                Step::start(waker, async move {
                    disposed.await;
                    Ok(Value::default())
                })
            }
            ("ready", Self::Child(child)) => {
                let ready = child.ready();
                Step::start(waker, async move {
                    let state = ready.await.map_err(|failure| Fault::new(FaultKind::Failed, failure.message))?;
                    Ok(codec::encode(&state, Vec::new()))
                })
            }
            (other, _) => Step::Done(Err(unknown_method("an effect", other, &["dispose", "ready"]))),
        }
    }
}

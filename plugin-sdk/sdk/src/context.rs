//! The context: a plugin's way to register things and to reach other plugins.

use crate::error::error;
use crate::raw::handle::Handle;
use crate::raw::outgoing::{Method, Remote};
use crate::{ErrorKind, Result, Service};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

/// A plugin's way to register things and to reach other plugins. Clones are cheap and may go to any thread.
///
/// Whatever is registered through it belongs to the plugin, and is disposed with it, newest first.
///
/// ```
/// # use tenon_sdk::prelude::*;
/// #[tenon_sdk::plugin(name = "heartbeat")]
/// fn apply(ctx: Context) -> Result<()> {
///     ctx.interval(std::time::Duration::from_secs(60), || {
///         info!("still here");
///         Ok(())
///     })?;
///     ctx.defer(|| {
///         info!("gone");
///         Ok(())
///     })?;
///     Ok(())
/// }
/// ```
#[derive(Clone)]
pub struct Context(Arc<Inner>);

struct Inner {
    handle: Handle,
    plugin: &'static str,
    events: OnceLock<Box<OpenEvent>>,
    /// For the context of an async effect: its disposal is waiting for the set-up to stop.
    interrupted: Option<Arc<AtomicBool>>,
}

/// A list that only grows, so that it is read without a lock.
struct OpenEvent {
    key: u64,
    handle: Handle,
    next: OnceLock<Box<OpenEvent>>,
}

/// The arguments of the context's methods in the ABI. Each takes a few.
#[derive(Default, Serialize)]
pub(crate) struct Args<'a> {
    #[serde(skip_serializing_if = "str::is_empty")]
    pub name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub object: Option<&'a Handle>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tag: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub realm: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<&'a str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub cancels: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub last: bool,
}

impl Context {
    pub(crate) fn new(handle: Handle, plugin: &'static str) -> Self {
        Self::interruptible(handle, plugin, None)
    }

    pub(crate) fn interruptible(handle: Handle, plugin: &'static str, interrupted: Option<Arc<AtomicBool>>) -> Self {
        Self(Arc::new(Inner { handle, plugin, events: OnceLock::new(), interrupted }))
    }

    #[inline(always)]
    pub(crate) fn handle(&self) -> &Handle {
        &self.0.handle
    }

    #[inline(always)]
    pub(crate) fn plugin_name(&self) -> &'static str {
        self.0.plugin
    }

    pub(crate) fn is_interrupted(&self) -> bool {
        self.0.interrupted.as_ref().is_some_and(|flag| flag.load(std::sync::atomic::Ordering::Relaxed))
    }

    /// Calls one of the context's own methods.
    pub(crate) fn ask<T: DeserializeOwned>(&self, method: &'static str, args: &impl Serialize) -> Result<T> {
        self.call(self.handle(), &Method::named(method), args)
    }

    pub(crate) fn open(&self, method: &'static str, args: &impl Serialize) -> Result<Remote> {
        Ok(Remote { handle: self.ask(method, args)?, context: self.clone() })
    }

    /// The handle of an event, opened on first use. `key` stands for its name and mode.
    #[inline]
    pub(crate) fn event(&self, key: u64, name: &str, mode: &str) -> Result<&Handle> {
        let mut slot = &self.0.events;
        loop {
            match slot.get() {
                Some(event) if event.key == key => return Ok(&event.handle),
                Some(event) => slot = &event.next,
                None => self.open_event(slot, key, name, mode)?,
            }
        }
    }

    #[cold]
    fn open_event(&self, slot: &OnceLock<Box<OpenEvent>>, key: u64, name: &str, mode: &str) -> Result<()> {
        let handle = self.ask("event", &Args { name, mode: Some(mode), ..Args::default() })?;
        slot.get_or_init(|| Box::new(OpenEvent { key, handle, next: OnceLock::new() }));
        Ok(())
    }

    fn derive(&self, method: &'static str, args: Args<'_>) -> Result<Self> {
        Ok(Self::interruptible(self.ask(method, &args)?, self.plugin_name(), self.0.interrupted.clone()))
    }

    /// The id of the plugin's row, or of a child its parent's with `/name#n`. The host's own is empty.
    pub fn id(&self) -> Result<String> {
        self.ask("id", &())
    }

    /// The folder that the plugin's library lies in, for the files that are shipped beside it. It fails for a plugin
    /// that is linked into its host.
    pub fn folder(&self) -> Result<std::path::PathBuf> {
        self.ask("folder", &())
    }

    /// A context with a private realm for the service `S`. Children mounted through it see only a provider that is
    /// mounted through it too.
    pub fn isolate<S: Service>(&self) -> Result<Self> {
        self.derive("isolate", Args { name: S::NAME, ..Args::default() })
    }

    /// Like [`isolate`](Self::isolate), but all contexts that use the same `label` share the realm.
    pub fn isolate_as<S: Service>(&self, label: &str) -> Result<Self> {
        self.derive("isolate", Args { name: S::NAME, label: Some(label), ..Args::default() })
    }

    /// A context whose listeners, entries and children carry `tag`, such as `agent/7`.
    pub fn tagged(&self, tag: &str) -> Result<Self> {
        self.derive("tag", Args { tag: Some(tag), ..Args::default() })
    }

    /// A context whose events and registries reach only what has no tag, or has `tag` or a `/`-separated prefix of it.
    /// Of a registry's entries with one key, the one with the longest such tag is found.
    pub fn only_tag(&self, tag: &str) -> Result<Self> {
        self.derive("filter", Args { tag: Some(tag), ..Args::default() })
    }

    /// A context whose events and registries reach only what was registered in its own realm of the service `S`.
    pub fn only_realm<S: Service>(&self) -> Result<Self> {
        self.derive("filter", Args { realm: Some(S::NAME), ..Args::default() })
    }
}

/// Who is calling. A service's method gets it by taking a parameter of this type, which callers do not pass.
///
/// ```
/// # use tenon_sdk::prelude::*;
/// #[tenon_sdk::service(name = "audit")]
/// pub trait AuditService {
///     fn note(&self, caller: Caller, text: &str) -> Result<()> {
///         info!("{}: {text}", caller.context()?.id()?);
///         Ok(())
///     }
/// }
/// ```
pub struct Caller {
    pub(crate) callee: Option<Context>,
    pub(crate) caller: Option<Handle>,
}

impl Caller {
    /// The caller's context. What the method registers through it belongs to the caller, and goes when that does.
    /// It outlasts a swap of this plugin, so it must reach this plugin's `State` through a service's handle.
    pub fn context(&self) -> Result<Context> {
        let (Some(callee), Some(caller)) = (&self.callee, &self.caller) else {
            return Err(error(ErrorKind::Unavailable, "this call was not made by a plugin"));
        };
        callee.derive("adopt", Args { object: Some(caller), ..Args::default() })
    }
}

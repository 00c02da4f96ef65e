//! What the host's table does for a plugin, in the kernel's terms, for one that is in another process.

use super::{holding, once_admitted};
use crate::hazard::Hold;
use crate::log::Logger;
use crate::object::Object;
use crate::{ForeignPlugin, Module};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::task::Waker;
use tenon_abi::manifest::Manifest;
use tenon_kernel::{Callable, Failure, Fiber, Handle, Lease, Next, Request, Step};

/// Asks a plugin object to describe itself.
pub fn describe(object: Handle, manifest: &Manifest, build: &str) -> Result<ForeignPlugin, Failure> {
    ForeignPlugin::describe(object, Module::linked(), manifest, build)
}

/// Starts a plugin's call on `target`, once that admits it. `default` ends a waterfall.
pub fn start(target: &Handle, request: &Request<'_>, default: Option<Handle>, waker: &Waker) -> Step {
    match &*Object::wrap(target) {
        Object::Route(route) => route.start(request, default, waker),
        object => once_admitted(object.admit(waker), |hold| holding(hold, || object.call(request, waker))),
    }
}

/// Runs `step` as work of the leased fiber, so that a swap which waits for it does not hold its calls.
pub fn during<T>(lease: Lease, step: impl FnOnce() -> T) -> T {
    Hold::Lease(lease).during(step)
}

/// The rest of a waterfall as a handle.
pub fn next_handle(next: &Next) -> Handle {
    Arc::new(Object::Next(crate::waterfall::Waterfall::new(next.clone())))
}

/// The fiber of a handle that is a context.
pub fn fiber_of(context: &Handle) -> Option<Arc<Fiber>> {
    Some(Object::of(context)?.as_context()?.inner.fiber().clone())
}

/// A handle as it was before it passed through a plugin.
pub fn unwrapped(handle: &Handle) -> &Handle {
    if let Some(Object::Other(original)) = Object::of(handle) { original } else { handle }
}

/// Logs under a plugin's name.
pub struct Log(Logger);

impl Log {
    /// The log of the plugin with this name.
    pub fn of(plugin: &str) -> Self {
        Self(Logger::named(plugin))
    }

    /// Whether records of this level are wanted.
    pub fn enabled(&self, level: u32) -> bool {
        self.0.enabled(level)
    }

    /// Logs one record. A subscriber that panics does not unwind into the caller.
    pub fn record(&self, level: u32, module: &str, message: &str) {
        let _ = catch_unwind(AssertUnwindSafe(|| self.0.log(level, module, message)));
    }
}

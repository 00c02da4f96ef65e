//! The callbacks in a registry's entry. Each follows a swap that pauses its plugin, to its place in the new entry.

use super::{holding, once_admitted};
use crate::hazard::{self, Hold};
use parking_lot::RwLock;
use rmpv::Value as Data;
use std::any::Any;
use std::sync::Arc;
use std::task::Waker;
use tenon_kernel::{Callable, Callee, Context, Fault, FaultKind, Handle, Request, Step};

struct EntryCallback {
    /// None once its calls go to a successor, so that a reader keeps nothing of the old build alive.
    target: RwLock<Option<Handle>>,
    entry: Arc<Address>,
    /// The keys and indices that lead to it in the entry's value. Another build may number its handles differently.
    path: String,
}

struct Address {
    context: Context,
    registry: String,
    key: String,
}

/// The handles to keep with `value`, in place of those that `context`'s plugin gave.
pub(super) fn callbacks(context: &Context, registry: &str, key: &str, value: &Data, given: &[Handle]) -> Vec<Handle> {
    let mut handles = given.to_vec();
    if handles.is_empty() {
        return handles;
    }
    let entry = Arc::new(Address { context: context.clone(), registry: registry.into(), key: key.into() });
    visit_handles(value, &mut String::new(), &mut |index, path| {
        let is_own = |handle: &&mut Handle| handle.owner().is_some_and(|owner| Arc::ptr_eq(owner, context.fiber()));
        if let Some(handle) = handles.get_mut(index).filter(is_own) {
            let target = RwLock::new(Some(handle.clone()));
            *handle = Arc::new(EntryCallback { target, entry: entry.clone(), path: path.into() });
        }
    });
    handles
}

fn visit_handles(value: &Data, path: &mut String, visit: &mut impl FnMut(usize, &str)) {
    use std::fmt::Write;
    if let Some([(key, index)]) = value.as_map().map(Vec::as_slice)
        && let (Some("$handle"), Some(index)) = (key.as_str(), index.as_u64())
    {
        return visit(index as usize, path);
    }
    let mut descend = |step: &dyn std::fmt::Display, inner: &Data| {
        if inner.is_map() || inner.is_array() {
            let length = path.len();
            let _ = write!(path, "[{step}]");
            visit_handles(inner, path, visit);
            path.truncate(length);
        }
    };
    match value {
        Data::Map(fields) => fields.iter().for_each(|(key, inner)| descend(key, inner)),
        Data::Array(items) => items.iter().enumerate().for_each(|(index, inner)| descend(&index, inner)),
        _ => {}
    }
}

impl EntryCallback {
    fn call_successor(&self, request: &Request<'_>, waker: &Waker) -> Step {
        let Address { context, registry, key } = &*self.entry;
        once_admitted(context.successor_entry(registry, key, waker), |entry| {
            let mut callbacks =
                entry.value().handles.iter().filter_map(|it| (&**it as &dyn Any).downcast_ref::<Self>());
            match callbacks.find(|callback| callback.path == self.path) {
                Some(successor) => successor.call(request, waker),
                None => {
                    let cause = format!("the new `{key}` in `{registry}` has no callback at {}", self.path);
                    Step::Done(Err(Fault::new(FaultKind::Disposed, cause)))
                }
            }
        })
    }
}

impl Callable for EntryCallback {
    fn call(&self, request: &Request<'_>, waker: &Waker) -> Step {
        once_admitted(self.entry.context.fiber().admit_entry_call(hazard::nesting, waker), |callee| {
            let target = self.target.read().clone();
            match (callee, target) {
                (Callee::Owner(lease), Some(target)) => {
                    holding(Hold::Lease(lease), move || target.call(request, waker))
                }
                _ => self.call_successor(request, waker),
            }
        })
    }

    fn supersede(&self) {
        let target = self.target.write().take();
        drop(target);
    }
}

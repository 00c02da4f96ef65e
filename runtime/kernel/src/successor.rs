//! Calls of the callbacks in a registry's entry.
//!
//! A swap that pauses a plugin does not wait for those who have only read its entries: under load there is always
//! one. It waits for calls. A callback that is called after that swap runs in the entry that took its place.

use crate::admission::Admission;
use crate::collection::{Key, View};
use crate::fiber::LeaseKind;
use crate::swap::is_inside_swap;
use crate::{Context, Entry, Fault, FaultKind, Fiber, Kind, Lease, Nesting, Work};
use std::sync::Arc;
use std::task::{Poll, Waker};

/// Where a call of an entry's callback runs.
pub enum Callee {
    /// In the fiber that added the entry.
    Owner(Lease),
    /// In [the entry that has taken its place](Context::successor_entry).
    Successor,
}

impl Fiber {
    /// Asks to call a callback in one of this fiber's entries. When it is held, `waker` is woken after the swap.
    pub fn admit_entry_call(
        self: &Arc<Self>,
        nesting: impl FnOnce() -> Nesting,
        waker: &Waker,
    ) -> Poll<Result<Callee, Fault>> {
        if let Some(lease) = self.lease_if_open(LeaseKind::Call) {
            return Poll::Ready(Ok(Callee::Owner(lease)));
        }
        let (nesting, waiter) = (nesting(), waker.clone());
        let mut state = self.shared.lock();
        let admission = state.fibers.get(&self.uid).filter(|record| !record.sealed).map(|record| record.admission);
        // The disposers of those who stop with it may still need it.
        let is_last_call = admission == Some(Admission::Open) && is_inside_swap();
        if self.is_superseded() && !is_last_call {
            return Poll::Ready(Ok(Callee::Successor));
        }
        if admission == Some(Admission::Frozen)
            || (admission == Some(Admission::Draining) && !state.lets_into_drain(nesting))
        {
            state.held.push(waiter);
            return Poll::Pending;
        }
        drop(state);
        match self.admit(Work::Callback, waker) {
            Poll::Ready(Err(_)) if self.is_superseded() => Poll::Ready(Ok(Callee::Successor)),
            admission => admission.map_ok(Callee::Owner),
        }
    }
}

impl Context {
    /// The entry that this context's row has under `key` now. While its swap lasts, `waker` is woken after that.
    pub fn successor_entry(&self, registry: &str, key: &str, waker: &Waker) -> Poll<Result<Arc<Entry>, Fault>> {
        let (collection, waiter) = (Key::new(Kind::Registry, registry, &self.realms), waker.clone());
        let mut state = self.shared().lock();
        if state.pause.frozen && state.pause.keys.contains(&collection) && !is_inside_swap() {
            state.held.push(waiter);
            return Poll::Pending;
        }
        let view = if is_inside_swap() { View::Staged } else { View::Live };
        let namesakes = state.collections.get(&collection).and_then(|collection| collection.by_key.get(key));
        let is_successor = |entry: &&Arc<Entry>| {
            let is_same_place = entry.fiber.id == self.fiber.id && entry.tag == self.tag;
            is_same_place && !entry.fiber.is_superseded() && view.includes(state.record(entry.fiber.uid))
        };
        let gone = || {
            let cause = format!("{} has been replaced, and no longer has `{key}` in {collection}", self.fiber);
            Fault::new(FaultKind::Disposed, cause)
        };
        Poll::Ready(namesakes.into_iter().flatten().find(is_successor).cloned().ok_or_else(gone))
    }
}
